"""A kernel's dependence on each row, against kernels that are fitted again."""

import numpy as np
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen._model.decision import posterior
from parzen._model.influence import KernelInfluence
from parzen.smoothing import Smoothing


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "tophat", "biweight"])
@pytest.mark.parametrize("ridge", [None, 0.1])
@pytest.mark.parametrize("query", [[0.3, -0.2, 1, 0], [0.3, np.nan, 1, 0]])
def test_a_regression_is_its_weights_times_the_targets(table, rng, kernel, ridge, query):
    X, weights = table[0], rng.random(150)
    if np.isnan(query).any() and kernel != "gaussian":
        query = np.nan_to_num(query) + 50  # where a compact kernel reaches no row
    smoothing = Smoothing(0.7, np.corrcoef(X.T), ridge=ridge)
    model = GRNNRegressor(smoothing, kernel=kernel, degree=int(bool(ridge)))
    own = model.fit(X, y := rng.normal(size=150), weights)._model
    found = KernelInfluence(own.placement, own.rows, ridge).weights(np.array([query]))
    assert found @ y == pytest.approx(model.predict([query])[0], abs=1e-6)


def test_a_relabelled_row_takes_its_new_classs_width_and_pull(table):
    X, y, queries = table
    for pull, tolerance in (0.6, 2e-3), (0.0, 1e-9):
        smoothing = Smoothing(0.8, pull=pull, widths={0: 0.7, 2: 1.3}, offsets={1: 0.4})
        own = PNNClassifier(smoothing).fit(X, y)._model
        moved = KernelInfluence(own.placement, own.rows, None).relabelled(queries[:1])
        rows = np.argsort(np.square(X - queries[0]).sum(axis=1))[[0, 1, 149]]
        found = moved(rows, np.eye(3)[(y[rows] + 1) % 3] - np.eye(3)[y[rows]])
        for row, each in zip(rows, posterior(found).T, strict=True):
            other = PNNClassifier(smoothing).fit(X, (y + (np.arange(150) == row)) % 3)
            np.testing.assert_allclose(each, other.predict_proba(queries[:1])[0], atol=tolerance)

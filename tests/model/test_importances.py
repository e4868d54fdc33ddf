import numpy as np
import pandas as pd
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen.search import Committee, Gradient


@pytest.mark.parametrize("sigma", [Committee(steps=10), Gradient()])
def test_they_are_the_columns_shares_of_the_variance(rng, sigma):
    X = rng.normal(size=(300, 4))
    model = GRNNRegressor(sigma).fit(X, rng.normal(X @ [3, -2, 1, 0], 0.3))
    np.testing.assert_allclose(model.feature_importances_, np.array([9, 4, 1, 0]) / 14, atol=0.06)
    model.feature_importances_[:] = 0
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_two_strong_columns_lead_a_wide_table(rng):
    X = rng.normal(size=(150, 70))
    model = PNNClassifier(Committee(steps=10)).fit(X, rng.logistic(3 * X[:, 20] - 3 * X[:, 50]) > 0)
    assert set(model.feature_importances_.argsort()[-2:]) == {20, 50}


def test_neither_order_nor_units_nor_repeats_in_place_of_weights_matter(table):
    X, y, _ = table
    counts, Y = 1 + y, np.c_[X[:, 0], X[:, 1]]
    found = GRNNRegressor(0.5).fit(X, Y, counts).feature_importances_
    other = GRNNRegressor(0.5).fit(
        X.repeat(counts, 0)[::-1], (Y * [1, 1e6]).repeat(counts, 0)[::-1]
    )
    np.testing.assert_allclose(other.feature_importances_, found, atol=1e-3)


def test_a_dates_readings_count_as_one_column_and_a_constant_model_has_no_favourite(rng):
    when = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(10**7, size=200), "s")
    X = pd.DataFrame({"when": when, "noise": rng.normal(size=200)})
    model = GRNNRegressor(Committee(steps=10)).fit(X, rng.normal(when.hour))
    assert model.feature_importances_[0] > 0.97
    assert GRNNRegressor(1.0).fit(X, np.ones(200)).feature_importances_.tolist() == [0.5, 0.5]


def test_a_model_that_recalls_its_rows_gives_noise_no_importance_for_that(rng):
    X = rng.normal(size=(300, 4))
    model = GRNNRegressor(Committee(steps=10)).fit(
        np.tile(X, (12, 1)), np.tile(rng.normal(X[:, 0]), 12)
    )
    assert model._model.learned.short
    assert model.feature_importances_[0] > 0.85

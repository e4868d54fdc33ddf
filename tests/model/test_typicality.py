import numpy as np
import pytest
from scipy.special import logsumexp

from parzen import GRNNRegressor, PNNClassifier

import oracles

both = pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])


@both
def test_it_ranks_a_query_among_rows_that_do_not_count_themselves(table, kind):
    X, y, queries = table
    own = oracles.log_kernel(X, X, 0.7) + np.where(np.eye(150), -np.inf, 0)
    references = logsumexp(own, axis=1) - np.log(150)
    model = kind(0.7).fit(X, y)
    for rows, scores in ((queries, oracles.log_density(queries, X, 0.7)), (X, references)):
        np.testing.assert_allclose(model.typicality(rows), (references <= scores[:, None]).mean(1))
    gapped = np.c_[queries[:, :3], np.full(40, np.nan)]
    expected = kind(0.7).fit(X[:, :3], y).typicality(queries[:, :3])
    np.testing.assert_allclose(model.typicality(gapped), expected)


def false_alarms(model, X, y, n=1500, **others):
    return np.mean(model.fit(X[:n], y[:n], **others).typicality(X[n:]) < 0.05)


@both
@pytest.mark.parametrize("sigma", ["auto", 0.2])
def test_one_new_row_in_twenty_is_below_a_twentieth(clinic, rng, kind, sigma):
    X, y = clinic(5000)
    X = X.assign(name=[f"n{i}" for i in range(5000)], bed=[f"b{i}" for i in rng.zipf(1.5, 5000)])
    assert 0.03 < false_alarms(kind(sigma), X, y) < 0.07
    X = rng.standard_t(2, size=(5000, 4))
    X[1500:][rng.random((3500, 4)) < 0.2] = np.nan
    assert 0.03 < false_alarms(kind(sigma), X, y) < 0.07


@pytest.mark.parametrize("sigma", ["auto", 0.2])
def test_copies_weights_and_groups_do_not_vouch_for_a_row(rng, sigma):
    X, y = rng.normal(size=(4000, 5)), np.arange(4000) % 2
    thrice = np.r_[np.arange(1000).repeat(3), 1000:4000]
    assert 0.03 < false_alarms(PNNClassifier(sigma), X[thrice], y[thrice], 3000) < 0.07
    assert (
        0.03
        < false_alarms(PNNClassifier(sigma), X, y, sample_weight=rng.integers(500, 3000, 1500))
        < 0.07
    )
    again = rng.normal(X[thrice], 0.05)
    assert (
        0.03
        < false_alarms(PNNClassifier(sigma), again, y[thrice], 3000, groups=thrice[:3000])
        < 0.07
    )


@pytest.mark.parametrize("sigma", ["auto", 0.2])
@pytest.mark.parametrize(("levels", "p"), [(1, 1), (2, 3), (5, 3), (6, 4), (4, 7)])
def test_rows_that_tie_raise_no_more_alarms(rng, sigma, levels, p):
    X = rng.integers(levels, size=(5000, p))
    assert false_alarms(PNNClassifier(sigma), X, X[:, 0] % 2) < 0.07


def test_a_rare_value_is_atypical_and_a_spike_is_not(rng):
    X = (np.arange(1000) < 10)[:, None]
    np.testing.assert_allclose(
        PNNClassifier().fit(X, np.arange(1000) % 2).typicality([[1], [0]]), [0.01, 1]
    )
    X = np.r_[np.full((300, 2), 9.0), rng.normal(size=(700, 2))]
    assert PNNClassifier(0.3).fit(X, np.arange(1000) % 2).typicality([[9, 9]]) == 1


@pytest.mark.parametrize(
    "model", [PNNClassifier(), GRNNRegressor(), PNNClassifier(0.1, kernel="tophat")], ids=str
)
def test_a_strange_value_shows_even_in_a_feature_that_predicts_nothing(rng, model):
    X = np.c_[rng.normal(size=(1000, 4)), np.zeros(1000)]
    model.fit(X, X[:, 0] > 0)
    assert model.typicality([[0, 0, 0, 8, 0], [0, 0, 0, 0, 5], [1e200] * 5]).max() < 0.005

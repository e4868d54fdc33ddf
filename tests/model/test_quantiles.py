import numpy as np
import pytest

from parzen import GRNNRegressor

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def draw(seed, n):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 2))
    return X, 3 * X[:, 1] + rng.normal(0, 0.05 + 0.5 * X[:, 0])


@pytest.fixture(scope="module")
def model():
    return GRNNRegressor().fit(*draw(0, 500))


def test_they_cover_what_they_claim_and_never_cross(model):
    X, y = draw(1, 4000)
    found = model.predict_quantiles(X, LEVELS)
    np.testing.assert_allclose((y[:, None] < found).mean(axis=0), LEVELS, atol=0.045)
    assert (np.diff(model.predict_quantiles(X * 9 - 4, np.linspace(0.001, 0.999, 50))) >= 0).all()


def test_they_widen_with_the_noise_and_far_from_the_data(model):
    queries = [[0.05, 0.5], [0.95, 0.5], [0.05, 30]]
    quiet, noisy, far = np.diff(model.predict_quantiles(queries, [0.05, 0.95]))[:, 0]
    assert 2.5 * quiet < noisy < far


@pytest.mark.parametrize("options", [{}, {"sigma": 0.2}, {"degree": 1}, {"kernel": "biweight"}])
@pytest.mark.parametrize("n", [3, 40])
def test_several_targets_of_a_short_table(options, n):
    X, y = draw(0, n)
    model = GRNNRegressor(**options).fit(X, np.c_[y, 1000 * y, 0 * y + 7])
    found = model.predict_quantiles(X[:2] + 0.01, LEVELS)
    assert found.shape == (2, 5, 3)
    assert (np.diff(found, axis=1) >= 0).all()
    assert 500 < np.ptp(found[..., 1]) / np.ptp(found[..., 0]) < 2000
    np.testing.assert_allclose(found[..., 2], 7)


def test_a_mixed_table_with_unknown_cells(clinic):
    X, y = clinic(90)
    model = GRNNRegressor().fit(X, y + X["age"] / 10)
    found = model.predict_quantiles(X[:5].assign(ward="annex", age=np.nan), LEVELS)
    assert np.isfinite(found).all()


@pytest.mark.parametrize("levels", [[], [0], [0.5, 1], [5, 95], [np.nan], "median"])
def test_bad_levels_are_refused(model, levels):
    with pytest.raises((ValueError, TypeError), match="quantiles"):
        model.predict_quantiles([[0, 0]], levels)


def test_one_row_has_no_errors_to_measure():
    with pytest.raises(ValueError, match="two distinct training rows"):
        GRNNRegressor().fit([[0]], [1]).predict_quantiles([[0]], 0.5)

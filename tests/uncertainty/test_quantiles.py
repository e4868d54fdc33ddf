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
    assert (np.diff(found) >= 0).all()


@pytest.mark.parametrize("levels", [[], [0], [0.5, 1], [5, 95], [np.nan], "median"])
def test_bad_levels_are_refused(model, levels):
    with pytest.raises((ValueError, TypeError), match="quantiles"):
        model.predict_quantiles([[0, 0]], levels)


def test_one_row_has_no_errors_to_measure():
    with pytest.raises(ValueError, match="two distinct training rows"):
        GRNNRegressor().fit([[0]], [1]).predict_quantiles([[0]], 0.5)


@pytest.mark.parametrize(("n_places", "jitter"), [(2, 0), (4, 0), (30, 0), (8, 1e-3), (30, 1e-3)])
def test_a_known_place_is_as_sure_as_its_replicates(n_places, jitter, rng):
    places, means = rng.normal(size=(n_places, 2)), rng.normal(0, 10, n_places)
    which = np.arange(240) % n_places
    X = places[which] + rng.normal(0, jitter, (240, 2))
    model = GRNNRegressor().fit(X, rng.normal(means[which], 0.3))
    low, median, high = model.predict_quantiles(places, [0.05, 0.5, 0.95]).T
    assert abs(median - means).mean() < 0.3
    assert 0.7 < np.median(high - low) < 2


@pytest.mark.parametrize(("n_places", "seed"), [(4, 0), (8, 4)])
def test_no_place_borrows_the_targets_of_another_or_the_gap_between_them(n_places, seed):
    rng, which = np.random.default_rng(seed), np.arange(240) % n_places
    places, means = rng.normal(size=(n_places, 2)), rng.normal(0, 10, n_places)
    model = GRNNRegressor().fit(places[which], rng.normal(means[which], 0.3))
    assert np.diff(model.predict_quantiles(places, [0.05, 0.95])).max() < 1.6


def test_they_stop_where_targets_pile_up(rng):
    X = rng.normal(size=(400, 3))
    y = (rng.logistic(size=400) < X[:, 0] - 2) * rng.gamma(1, 100, 400)
    assert GRNNRegressor().fit(X[:200], y[:200]).predict_quantiles(X[200:], 0.05).min() == 0


def test_they_do_not_cross_when_most_replicates_weigh_nothing(rng):
    X = (np.arange(240) % 4)[:, None]
    weights = np.where(np.arange(240) < 40, 1, 1e-9)
    model = GRNNRegressor().fit(X, rng.normal(10 * X[:, 0], 0.3), weights)
    assert (np.diff(model.predict_quantiles(X[:4], LEVELS)) >= 0).all()


def test_they_cover_new_replicates_at_known_places(rng):
    X = rng.normal(size=(100, 2)).repeat(3, axis=0)
    y, *new = rng.normal(X[:, 0], np.exp(X[:, 1] / 2), (21, 300))
    low, high = GRNNRegressor().fit(X, y).predict_quantiles(X, [0.05, 0.95]).T
    assert np.mean((new > low) & (new < high)) == pytest.approx(0.9, abs=0.03)


def test_a_row_does_not_vouch_for_itself_among_its_replicates(rng):
    X, effects = rng.normal(size=(150, 2)).repeat(2, axis=0), rng.normal(0, 5, 150).repeat(2)
    y, *new = rng.normal(effects, 1, (21, 300))
    low, high = GRNNRegressor().fit(X, y).predict_quantiles(X, [0.05, 0.95]).T
    assert 0.86 < np.mean((new > low) & (new < high)) < 0.98

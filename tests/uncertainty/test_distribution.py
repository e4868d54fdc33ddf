"""The shapes that a predictive distribution takes, and when it widens."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from parzen import GRNNRegressor
from parzen._committee.cross_fit import CrossFit
from parzen._uncertainty.anchors import Sample
from parzen._uncertainty.distribution import Distribution, _least_far
from parzen._uncertainty.support import Support
from parzen.search import Committee, Gradient

QUICK = Committee(steps=10)
LEVELS = np.arange(1, 20) / 20


def interval(model, X):
    return model.predict_quantiles(X, [0.05, 0.95]).T


def covered(model, X, y):
    low, high = interval(model, X)
    return np.mean((low <= y) & (y <= high))


def width(model, X):
    return np.diff(interval(model, X), axis=0).mean()


@pytest.fixture
def X(rng):
    return rng.normal(size=(1500, 2))


TARGETS = {
    "smooth": lambda rng, x: rng.normal(x, np.exp(x / 3)),
    "prices": lambda rng, x: rng.lognormal(8 + 1.5 * x, 0.4),
    "counts": lambda rng, x: rng.poisson(np.exp(x)),
    "costs": lambda rng, x: (rng.logistic(x) > 1) * rng.gamma(2, 100, len(x)),
    "hours": lambda rng, x: np.where(rng.random(len(x)) < 0.4, 37.7, rng.normal(40 + 5 * x, 8)),
}


@pytest.mark.parametrize("name", TARGETS)
def test_quantiles_invert_the_cdf_which_is_calibrated(rng, X, name):
    y = TARGETS[name](rng, X[:, 0])
    model = GRNNRegressor(QUICK).fit(X[:400], y[:400])
    for query in X[400:405, None]:
        (found,) = model.predict_quantiles(query, LEVELS)
        assert (model.predict_cdf(query, found) >= LEVELS - 1e-6).all()
        assert (model.predict_cdf(query, found - 1e-7 * y.std()) <= LEVELS + 1e-6).all()
    values = np.quantile(y, LEVELS[1::4], method="lower")
    chances = model.predict_cdf(X[400:], values)
    np.testing.assert_allclose(chances.mean(0), (y[400:, None] <= values).mean(0), atol=0.06)
    assert (model.predict_cdf(X[:9], [-np.inf, -1e300, 1e300, np.inf]) == [0, 0, 1, 1]).all()
    if name == "counts":
        assert set(model.predict_quantiles(X, LEVELS).ravel()) <= set(range(100))
    if name == "hours":  # an atom that is not at an end
        below, at = model.predict_cdf(X[400:], [37.699, 37.7]).mean(axis=0)
        assert at - below == pytest.approx(0.4, abs=0.06)
        assert (model.predict_quantiles(X[400:], 0.45) == 37.7).mean() > 0.6


def test_mostly_zero_costs_have_a_median_of_zero(rng, X):
    y = (rng.random(1500) < 0.08) * rng.gamma(1, 2000, 1500)
    model = GRNNRegressor(QUICK).fit(X[:500], y[:500])
    assert (model.predict_quantiles(X[500:], [0.5, 0.75]) > 0).mean() < 0.01
    assert np.median(model.predict_quantiles(X[500:], 0.98)) > 1000


def test_two_branches_leave_their_middle_empty(rng, X):
    y = rng.normal(np.where(rng.random(1500) < stats.norm.cdf(X[:, 0]), 5, -5), 0.5)
    found = GRNNRegressor(QUICK).fit(X[:500], y[:500]).predict_quantiles(X[500:], LEVELS)
    assert (abs(found) < 3).mean() < 0.04


def test_whole_numbers_with_little_noise_stay_sharp(rng, X):
    y = np.round(rng.normal(10 * X[:, 0], 0.5))
    model = GRNNRegressor(QUICK).fit(X[:400], y[:400])
    assert width(model, X[400:]) < 2.6
    assert covered(model, X[400:], y[400:]) > 0.9


def test_an_extreme_that_errors_never_passed_is_a_bound_until_a_slope_passes_it(rng):
    X = rng.uniform(-3, 3, (400, 1))
    y = np.minimum(rng.normal(X[:, 0]), 2.5 - rng.random(400) / 1e3)
    assert GRNNRegressor(QUICK).fit(X, y).predict_quantiles(X, 0.9999).max() <= y.max()
    days = np.arange(200.0)[:, None]
    model = GRNNRegressor(QUICK).fit(days, np.round(rng.normal(days[:, 0] / 20, 0.2)))
    np.testing.assert_allclose(model.predict_quantiles([[400]], 0.5), 20, atol=2)


@pytest.mark.parametrize(("n_past", "n_ties", "bound"), [(5, 0, np.inf), (9, 0, 9), (5, 2, 9)])
def test_a_few_missed_rows_do_not_make_a_bound(n_past, n_ties, bound):
    y = np.r_[np.arange(10.0), [9] * n_ties]
    support = Support.of(y, np.ones(len(y)), np.inf)
    assert support.bounded(y, np.array([0, n_past])).bounds[1] == bound


def test_the_width_follows_a_column_that_the_mean_ignores(rng, X):
    y = rng.normal(X[:, 0], np.exp(X[:, 1]))
    model = GRNNRegressor(QUICK).fit(X[:500], y[:500])
    assert width(model, [[0, 1.0]]) > 3 * width(model, [[0, -1.0]])


def test_unseen_levels_and_unknown_cells_widen_it(rng, X):
    shop = np.r_[rng.integers(20, size=400), rng.integers(20, 500, 1100)]
    frame = pd.DataFrame({"x": X[:, 0], "shop": pd.Categorical(shop)})
    y = rng.normal(2 * X[:, 0] + rng.normal(0, 2, 500)[shop], 0.3)
    model = GRNNRegressor(QUICK).fit(frame[:400], y[:400])
    assert width(model, frame[:400]) < 1.5
    assert 0.78 < covered(model, frame[400:], y[400:]) < 0.98
    assert 0.8 < covered(model, frame[:400].assign(x=np.nan), y[:400]) < 0.98


def test_new_subjects_widen_it_and_known_ones_do_not(rng):
    subjects, which = rng.normal(size=(1040, 4)), np.r_[np.arange(40).repeat(12), 40:1040]
    X, y = rng.normal(subjects[which], 0.05), subjects[which, 0] + rng.normal(size=1040)[which]
    model = GRNNRegressor(QUICK).fit(X[:480], (y := rng.normal(y, 0.2))[:480])
    assert covered(model, X[480:], y[480:]) > 0.78
    assert width(model, rng.normal(subjects[:40], 0.05)) < 1


def test_a_stranger_gets_a_blind_guess_only_if_clumps_are_recalled(rng):
    def sample(size, worth=1.0):
        errors, weights = rng.normal(0, size, 2000), np.full(2000, worth)
        return Sample(
            errors, errors, rng.normal(0, 0.5, 2000), 0 * errors, weights, np.arange(2000)
        )

    assert _least_far(sample(0.02), sample(0.5, worth=0.05)) == pytest.approx(1.2, abs=0.05)
    assert _least_far(sample(0.2), sample(0.5, worth=0.05)) < 0.01
    assert _least_far(sample(0.02), sample(0.5)) == 0


def test_later_times_widen_it_but_a_serial_number_does_not(rng, X):
    steps = np.c_[X[:, 0], np.arange(1500)]
    y = rng.normal(np.sin(3 * X[:, 0]), 0.1)
    model = GRNNRegressor(QUICK).fit(steps[:300], y[:300])
    later, at_edge = (np.c_[X[300:, 0], np.full(1200, at)] for at in (1e4, 299))
    np.testing.assert_allclose(model.predict(later), model.predict(at_edge))
    assert width(model, later) == pytest.approx(width(model, at_edge))

    model = GRNNRegressor(QUICK).fit(steps[:300], rng.normal(y + steps[:, 1] / 100, 0.3)[:300])
    assert width(model, [[0, 2000]]) > 1.5 * width(model, [[0, 150]])


def test_a_small_but_sure_slope_is_still_heeded(rng):
    X = rng.random((200, 2))
    model = GRNNRegressor(QUICK).fit(X, rng.normal(X @ [100, 1], 0.01))
    assert model.predict([[0.5, 2]]) - model.predict([[0.5, 1]]) == pytest.approx(1, abs=0.2)


def test_a_pure_model_widens_by_the_targets_own_spread_far_away(rng, X):
    model = GRNNRegressor(0.2).fit(X[:300], y := rng.normal(X[:300, 0], 0.1))
    assert width(model, [[0, 50]]) == pytest.approx(3.3 * y.std(), rel=0.2)


@pytest.mark.parametrize("sigma", [QUICK, Gradient()])
def test_it_is_saved_and_not_learned_again(rng, X, sigma, monkeypatch):
    model = GRNNRegressor(sigma).fit(X[:80], rng.normal(X[:80, 0]))
    saved = pickle.dumps(model) if sigma is QUICK else None
    expected = model.predict_quantiles(X[:9], LEVELS)
    for owner, name in (Distribution, "learned"), (CrossFit, "__init__"):
        monkeypatch.setattr(owner, name, lambda *arguments: pytest.fail("Something was fitted."))
    loaded = pickle.loads(saved or pickle.dumps(model))
    np.testing.assert_array_equal(loaded.predict_quantiles(X[:9], LEVELS), expected)


def test_with_no_usable_column_it_is_the_targets_own(rng):
    model = GRNNRegressor().fit(np.ones((400, 1)), y := rng.exponential(size=400))
    np.testing.assert_allclose(
        model.predict_quantiles([[1]], LEVELS)[0], np.quantile(y, LEVELS), atol=0.15
    )
    assert model.condense(3).predict([[1]]) == pytest.approx(y.mean(), abs=0.05)


@pytest.mark.parametrize("values", [[np.nan], "high", [], [[0], [1]]])
def test_bad_values_are_refused(X, values):
    with pytest.raises((ValueError, TypeError), match="values"):
        GRNNRegressor(1.0).fit(X[:20], X[:20, 0]).predict_cdf(X[:2], values)

"""The default regressor beyond its rows, on skewed targets, and beside errors of entry."""

import numpy as np
import pytest

from parzen import GRNNRegressor
from parzen._data.rows import Rows
from parzen._data.slips import trust

AHEAD = np.array([[12.0, 0], [15, 0], [20, 0]])


def fitted(curve, rng, noise=0.3, n=300):
    X = np.c_[rng.uniform(0, 10, n), rng.normal(size=n)]
    return GRNNRegressor().fit(X, curve(X[:, 0]) + rng.normal(0, noise, n))


@pytest.mark.parametrize(
    "curve", [lambda x: 2 * x - 5, lambda x: 5 - x, lambda x: 2 * abs(x - 5) - 3]
)
def test_a_slope_goes_on(curve, rng):
    np.testing.assert_allclose(fitted(curve, rng).predict(AHEAD), curve(AHEAD[:, 0]), rtol=0.1)


@pytest.mark.parametrize("curve", [lambda x: 2 * np.minimum(x, 6), lambda x: 12 * np.tanh(x / 2)])
def test_a_curve_that_has_levelled_off_stays_level(curve, rng):
    np.testing.assert_allclose(fitted(curve, rng).predict(AHEAD), 12, atol=0.6)


def test_a_slope_that_noise_may_have_made_is_doubted(rng):
    rises = [
        np.diff(fitted(lambda x: 3 * np.minimum(x, 5), rng, 1.5, 100).predict(AHEAD[::2]))
        for _ in range(4)
    ]
    assert np.mean(np.abs(rises)) < 1.8  # the slope before it levelled would give 24


def test_a_step_that_a_columns_close_partners_do_not_take_is_a_slip(rng):
    X = rng.normal(rng.uniform(4, 9, (400, 1)), 0.1, (400, 3))
    model = GRNNRegressor().fit(X, rng.normal(X.sum(axis=1), 0.1))
    usual, slip, larger = model.predict([[7, 7, 7], [7, 70, 7], [12, 12, 12]])
    assert (slip, larger) == (pytest.approx(usual, abs=4), pytest.approx(36, abs=1))


def test_targets_that_pile_up_at_a_bound_are_not_passed(rng):
    X = rng.normal(size=(900, 3))
    y = (X.sum(axis=1) + rng.normal(0, 0.2, 900)).clip(-1, 1)
    assert abs(GRNNRegressor().fit(X[:400], y[:400]).predict(2 * X[400:])).max() < 1.02


def prices(rng):
    X = rng.normal(size=(3800, 4))
    logs = 8 + X[:, :3] @ [1, 0.8, 0.6]
    return X, rng.lognormal(logs, 0.6), np.exp(logs + 0.18)


def test_prices_are_fitted_on_a_log_scale_and_still_give_the_mean(rng):
    X, y, means = prices(rng)
    ratios = GRNNRegressor().fit(X[:800], y[:800]).predict(X[800:]) / means[800:]
    assert np.median(abs(ratios - 1)[means[800:] < np.quantile(means, 0.25)]) < 0.2
    assert np.median(ratios) == pytest.approx(1, abs=0.08)  # their median would give 0.84


def test_the_tip_of_a_long_tail_is_not_passed(rng):
    X, y, _ = prices(rng)
    model = GRNNRegressor().fit(X[:300], y[:300])
    assert model.predict([[6, 6, 6, 0]]) < 1.5 * y[:300].max()
    assert model.predict_quantiles(2 * X[:300], 0.01).min() >= 0


def test_skewed_targets_that_add_up_get_no_link(rng):
    X = rng.exponential(size=(300, 3))
    assert (
        not GRNNRegressor()
        .fit(X, 1 + X.sum(axis=1) + rng.normal(0, 0.2, 300))
        .smoothing_.committee["links"]
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("curve", [lambda x: 30 - 2 * x, lambda x: 2 + np.exp(x / 2)])
def test_a_target_keeps_its_sign_and_stays_finite_however_far(curve, sign, rng):
    queries = np.outer([-1.7e308, -1e30, -1e3, 25, 1e3, 1e30, 1.7e308], [1, -1])
    found = sign * fitted(lambda x: sign * curve(x), rng, n=100).predict(queries)
    assert ((found > 0) & np.isfinite(found)).all()


@pytest.mark.parametrize(("n", "n_slips"), [(15, 1), (40, 2), (99, 1), (100, 1), (600, 5)])
def test_slips_are_set_aside_at_any_size(n, n_slips, rng):
    x = np.linspace(0, 6, n)[:, None]
    y = np.sin(x[:, 0]) + rng.normal(0, 0.1, n)
    y[np.linspace(0, n, n_slips + 2)[1:-1].astype(int)] = 9999
    assert np.median(abs(GRNNRegressor().fit(x, y).predict(x) - np.sin(x[:, 0]))) < 0.15


@pytest.mark.parametrize(("n_rare", "effect"), [(2, 80), (3, 80), (4, 80), (3, -8000)])
def test_rows_that_agree_are_no_slips(n_rare, effect, rng):
    X = np.c_[np.arange(300) < n_rare, rng.normal(size=(300, 3))]
    y = effect * X[:, 0] + X[:, 1] + rng.normal(size=300)
    y[-1] = 1e6
    assert GRNNRegressor().fit(X, y).predict([[1, 0, 0, 0]]) == pytest.approx(effect, rel=0.05)


def factors(X, y, coded=()):
    return trust(Rows(X, y[:, None], np.ones(len(y))), coded)


def test_a_level_or_a_gap_can_single_rows_out_and_a_copy_cannot(rng):
    X, y = np.c_[rng.integers(9, size=200), rng.normal(size=200)], rng.normal(size=200)
    y[:3] = 500
    for cells in ([4.5, 1], [1, np.nan]):
        marked = X.copy()
        marked[:3] = np.where(np.equal(cells, 1), X[:3], cells)
        assert factors(marked, y, [0]).min() > 0.99
    X[1:3] = X[0]
    assert factors(X, y, [0])[:3].max() < 1e-9


def test_trust_falls_with_no_step_and_long_tails_keep_it(rng):
    X, y = rng.normal(size=(80, 2)), rng.normal(size=79)
    found = [factors(X, np.r_[value, y])[0] for value in np.geomspace(3, 300, 300)]
    assert (found[0], round(found[-1], 9)) == (1, 0)
    assert -0.05 < np.diff(found).min() <= np.diff(found).max() <= 0
    assert np.mean([factors(X, own).min() for own in rng.lognormal(0, 1.5, (100, 80))]) > 0.93

import itertools

import numpy as np
import pytest
from scipy.integrate import trapezoid
from sklearn.datasets import load_wine, make_moons
from sklearn.metrics import log_loss

from parzen import GRNNRegressor, PNNClassifier
from parzen._data.holdout import make_folds
from parzen._data.rows import Rows
from parzen._gradient.metric import Metric, MetricLoss
from parzen.kernels import Sharpened
from parzen.search import Gradient, Grid


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("criterion", ["brier", "log_loss", "squared_error"])
def test_the_gradient_matches_finite_differences(table, rng, full, criterion, monkeypatch):
    monkeypatch.setattr("parzen._gradient.metric.HELD_MOMENTS", 1)  # several runs of queries
    X, y, _ = table
    k, labels = (1, None) if criterion == "squared_error" else (3, [0, 1, 2])
    y = y if labels else np.sin(X[:, :2])
    codes = rng.integers(3, size=(150, 2))
    rows = Rows(np.c_[X, codes], y, rng.random(150), rng.integers(60, size=150))
    loss = MetricLoss(make_folds(rows, "loo")[0], criterion, None, 2, np.float64)
    matrix = np.eye(4) + 0.2 * rng.normal(size=(4, 4)) if full else rng.uniform(1, 2, 4)
    metric = Metric(
        matrix,
        0.8 if labels else 1.0,
        *(0.2 * rng.normal(size=(2, k)) * (k > 1)),
        np.array([0.7, 1.4]),
    )
    gradient = loss(metric)[1]
    gradient = gradient._replace(code_scales=gradient.code_scales / metric.code_scales)
    for field in Metric._fields if labels else ["matrix", "code_scales"]:
        value = getattr(metric, field)
        step = 1e-4 * rng.normal(size=np.shape(value))
        up, down = (loss(metric._replace(**{field: value + s}), False)[0] for s in (step, -step))
        assert np.vdot(getattr(gradient, field), step) == pytest.approx((up - down) / 2, rel=1e-4)


def test_the_last_score_is_the_fitted_models_leave_one_out_score(table):
    X, y = table[0][:60] * [1, 100, 1e-3, 1], table[1][:60]
    model = PNNClassifier(Gradient()).fit(X, y)
    refit = PNNClassifier(model.smoothing_)
    held_out = np.vstack(
        [refit.fit(X, y, 1 - np.eye(60)[i]).predict_proba(X[[i]]) for i in range(60)]
    )
    brier = np.square(held_out - np.eye(3)[y]).sum(axis=1).mean()
    assert model.search_results_["score"][-1] == pytest.approx(brier, rel=1e-3)


def test_each_metric_learns_what_was_asked(table):
    X, y, queries = table
    fit = {m: PNNClassifier(Gradient(m)).fit(X, y) for m in ("scalar", "diagonal", "full", "auto")}
    assert np.ptp(fit["scalar"].sigma_ / X.std(axis=0)) < 1e-12
    plain = PNNClassifier(fit["diagonal"].sigma_).fit(X, y)
    np.testing.assert_allclose(plain.predict_proba(queries), fit["diagonal"].predict_proba(queries))
    assert fit["full"].smoothing_.correlation.shape == (4, 4)
    assert not fit["full"].smoothing_.widths
    assert set(fit["auto"].smoothing_.widths) == {0, 1, 2}
    assert PNNClassifier(Gradient("scalar", per_class=True)).fit(X, y).smoothing_.offsets
    assert isinstance(PNNClassifier(Gradient("scalar", scale=False)).fit(X, y).sigma_, float)


def test_useless_skewed_and_rescaled_features_need_no_preprocessing(rng):
    X, y = make_moons(1600, noise=0.15, random_state=0)
    X = np.c_[np.exp(3 * X[:, 0]), X[:, 1] * 1e-9 + 1e-3, rng.standard_t(2, size=(1600, 30)) * 1e6]
    model = PNNClassifier().fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > 0.95
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_the_learned_density_integrates_to_one(rng):
    y = rng.integers(2, size=300)
    X = np.c_[rng.lognormal(y, 0.8), rng.normal(0, 1 + y)]
    model, t = PNNClassifier().fit(X, y), np.linspace(-14, 14, 500)
    x0, x1 = (model.smoothing_.centre[f] + model.smoothing_.knee[f] * np.sinh(t) for f in (0, 1))
    density = np.exp(model.class_log_density(np.dstack(np.meshgrid(x0, x1)).reshape(-1, 2)))
    mass = trapezoid(trapezoid(density.reshape(500, 500, 2), x0, axis=1), x1, axis=0)
    np.testing.assert_allclose(mass, 1, atol=3e-3)


@pytest.mark.parametrize("search", ["auto", Grid()], ids=str)
@pytest.mark.parametrize("p", [1, 4])
def test_copies_do_not_collapse_the_smoothing(table, rng, search, p):
    X, y = table[0][:, :p], table[1]
    once = PNNClassifier(search).fit(X, y)
    twice = PNNClassifier(search).fit(np.r_[X, X], np.r_[y, y])
    np.testing.assert_allclose(twice.sigma_, once.sigma_, rtol=0.05)
    drawn = rng.integers(150, size=150)
    bootstrapped = PNNClassifier(search).fit(X[drawn], y[drawn])
    assert (bootstrapped.sigma_ > once.sigma_ / 4).all()
    normalised = PNNClassifier(search).fit(X, y, np.full(150, 1 / 150))
    np.testing.assert_allclose(normalised.sigma_, once.sigma_, rtol=0.05)


@pytest.mark.parametrize("search", ["auto", Grid()], ids=str)
@pytest.mark.parametrize("copies", [1, 2, 20])
def test_the_parity_of_three_bits_is_learned(search, copies):
    X = np.array(list(itertools.product([0, 1], repeat=3)) * copies)
    assert PNNClassifier(search).fit(X, X.sum(axis=1) % 2).score(X, X.sum(axis=1) % 2) == 1


def test_row_order_threads_and_units_change_nothing(rng):
    X, y = load_wine(return_X_y=True)
    order, units = rng.permutation(len(y)), 2.0 ** rng.integers(-30, 30, 13)
    model = PNNClassifier(n_threads=1).fit(X, y)
    assert PNNClassifier(n_threads=3).fit(X[order], y[order]).smoothing_ == model.smoothing_
    np.testing.assert_allclose(PNNClassifier().fit(X * units, y).sigma_, model.sigma_ * units, 1e-6)


def test_one_step_gives_a_usable_model(table):
    X, y, _ = table
    model = PNNClassifier(Gradient(max_iter=1)).fit(X, y)
    assert np.isfinite(model.sigma_).all()
    assert model.score(X, y) > 0.7


def test_a_large_table_is_sampled_and_a_rare_class_survives(rng, monkeypatch):
    monkeypatch.setattr("parzen._gradient.search.MAX_PATTERNS", 500)
    X, y = make_moons(6000, noise=0.1, random_state=0)
    X[:12], y[:12] = rng.normal(3, 0.1, (12, 2)), 2
    model = PNNClassifier(Gradient(max_rows=200)).fit(X, y)
    assert model.score(X, y) > 0.995
    assert (model.predict(X[:12]) == 2).all()


def test_kernels(table):
    X, y, _ = table
    sharp = PNNClassifier(kernel=Sharpened(2, 2)).fit(X, y)
    np.testing.assert_allclose(sharp.sigma_, 2 * PNNClassifier().fit(X, y).sigma_)
    with pytest.raises(ValueError, match="Gaussian"):
        PNNClassifier(Gradient(), kernel="tophat").fit(X, y)


def test_noise_in_a_small_wide_table_gives_no_confidence(rng):
    X, y = rng.normal(size=(600, 100)), rng.integers(2, size=600)
    assert log_loss(y[100:], PNNClassifier().fit(X[:100], y[:100]).predict_proba(X[100:])) < 0.75


@pytest.mark.parametrize("search", ["auto", Grid()], ids=str)
def test_copies_that_differ_by_rounding_are_held_out_together(table, search):
    X, y, _ = table
    both = PNNClassifier(search).fit(np.r_[X, X.astype(np.float32)], np.r_[y, y])
    assert (both.sigma_ > PNNClassifier(search).fit(X, y).sigma_ / 2).all()


@pytest.mark.parametrize("search", ["auto", Grid()], ids=str)
@pytest.mark.parametrize("fill", [9999, 1e37])
def test_a_fill_value_does_not_flatten_its_feature(rng, search, fill):
    X = rng.normal(size=(600, 2))
    y, X[0, 0] = X[:, 0] > 0, fill
    assert PNNClassifier(search).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


@pytest.mark.parametrize("levels", [[1, 2, 5, 10, 50], range(50)])
def test_a_repeated_design_is_learned(levels):
    X, y = np.repeat(levels, 20)[:, None], np.arange(len(levels)).repeat(20) % 2
    assert PNNClassifier().fit(X, y).score(X, y) == 1


def test_a_kernel_learned_on_a_sample_is_narrowed_for_the_whole_table(rng, monkeypatch):
    monkeypatch.setattr("parzen._gradient.search.MAX_PATTERNS", 300)
    X = rng.random((9000, 2))
    y = (X * 6).astype(int).sum(axis=1) % 2  # a chessboard
    model = PNNClassifier(Gradient("scalar")).fit(X[:6000], y[:6000])
    # The width that suits 300 rows scores 0.08.
    assert np.square(model.predict_proba(X[6000:])[:, 1] - y[6000:]).mean() < 0.045


@pytest.mark.parametrize("seed", [4, 5, 8])
def test_a_fine_feature_beside_a_coarse_one(seed):
    """In these draws the best round kernel is far narrower than a step of the second feature."""
    rng = np.random.default_rng(seed)
    steps = rng.integers(6000, size=1500)
    X, y = np.c_[steps, rng.integers(6, size=1500)], rng.normal(size=6000).cumsum()[steps]
    assert GRNNRegressor(Gradient()).fit(X, y).sigma_[1] > 1

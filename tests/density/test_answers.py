"""Marginals, conditionals, masses, modes and typicality, each against the density itself."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import simpson
from sklearn.base import clone

from parzen import KDE

SETTINGS = {
    "default": {},
    "bounded": {"support": {"a": (0, None)}},
    "periodic": {"period": {"b": 6}},
    "diagonal": {"bandwidth": [0.3, 0.5], "adaptive": True},
    "folded matrix": {"bandwidth": [[0.2, 0.15], [0.15, 0.3]], "support": {"a": (0, 9)}},
    "logarithm": {"bandwidth": "sj", "support": {"a": (0, None)}, "boundary": "log"},
}


@pytest.fixture(scope="module", params=SETTINGS)
def plane(request):
    rng = np.random.default_rng(0)
    a = rng.gamma(1.5, size=400).clip(max=8)
    frame = pd.DataFrame({"a": a, "b": rng.normal(a / 2 + 2 * (rng.random(400) < 0.4), 0.5)})
    return KDE(**SETTINGS[request.param]).fit(frame, sample_weight=rng.uniform(0.5, 2, 400))


def pdf(kde, a, b):
    return kde.pdf(np.stack(np.broadcast_arrays(np.atleast_2d(a), b), axis=-1))


def test_a_marginal_is_the_integral_over_the_other_feature(plane):
    a, b = (
        np.array([0.2, 1, 3]),
        np.linspace(0, 6, 601) if plane.period else np.linspace(-60, 90, 9001),
    )
    expected = simpson(pdf(plane, a[:, None], b), x=b)
    np.testing.assert_allclose(plane.marginal("a").pdf(a), expected, 1e-5)
    swapped = plane.marginal(["b", 0])
    assert swapped.feature_names_in_.tolist() == ["b", "a"]
    np.testing.assert_allclose(pdf(swapped, 2.0, a), pdf(plane, a, 2.0), 1e-8)


@pytest.mark.parametrize(("known", "value"), [("a", 0.01), ("a", 2.0), ("b", 8.5)])
def test_a_conditional_is_the_ratio_to_the_marginal(plane, known, value):
    x = np.array([0.3, 1.5, 4])
    joint = pdf(plane, value, x) if known == "a" else pdf(plane, x, value)
    given = pickle.loads(pickle.dumps(plane.conditional({known: value})))
    np.testing.assert_allclose(
        given.pdf(x), joint[0] / plane.marginal(known).pdf(value), 1e-7, 1e-12
    )
    assert clone(given).fit(x).n_features_in_ == 1


def test_a_boxs_mass_is_the_integral_over_it(plane):
    a, b = np.linspace(0.4, 2.5, 201), np.linspace(-0.5, 2.2, 201)
    expected = simpson(simpson(pdf(plane, a[:, None], b), x=b), x=a)
    assert plane.probability([0.4, -0.5], {"b": 2.2, "a": 2.5}) == pytest.approx(expected, abs=2e-4)
    assert plane.probability(high={"a": 1}) == pytest.approx(plane.marginal("a").cdf(1), abs=1e-10)
    assert plane.probability() == 1


def test_draws_lie_above_a_level_as_often_as_it_says(plane):
    heights = plane.pdf(plane.sample(60_000, 0)[None])
    found = [(heights > level).mean() for level in plane.level([0.3, 0.68, 0.95])]
    np.testing.assert_allclose(found, [0.3, 0.68, 0.95], atol=0.008)


def test_each_mode_is_a_local_maximum_and_the_first_is_the_highest(plane, rng):
    modes = plane.modes()
    heights = plane.pdf(modes[None])[0]
    assert len(modes) >= 2
    assert (np.diff(heights) <= 0).all()
    near = plane.pdf(modes[:, None] + rng.normal(0, 1e-4, (1, 40, 2)))
    assert (near <= heights[:, None] * (1 + 1e-7)).all()
    assert heights[0] >= plane.pdf(plane.sample(5000, 0)[None]).max()


def test_cut_gaussians_have_exact_marginals_and_conditionals(rng):
    kde, x = KDE(0.3, support=(0, 1)).fit(rng.beta(1, 2, (30, 5))), np.linspace(0, 1, 201)
    pair, one = kde.marginal([0, 1]), kde.marginal(0)
    np.testing.assert_allclose(simpson(pdf(pair, x[:3, None], x), x=x), one.pdf(x[:3]), 1e-7)
    np.testing.assert_allclose(
        pair.conditional({0: 0.1}).pdf(x) * one.pdf(0.1), pdf(pair, 0.1, x)[0]
    )
    assert one.cdf(0.5) == pytest.approx(simpson(one.pdf(x[:101]), x=x[:101]))
    inside = (kde.sample(50_000, 0) < 0.7).all(axis=1).mean()
    assert kde.probability(high=0.7) == pytest.approx(inside, abs=0.008)


def test_a_box_in_three_correlated_features():
    covariance = np.full((3, 3), 0.9) + 0.1 * np.eye(3)
    orthant = 1 / 8 + 3 * np.arcsin(0.9) / (4 * np.pi)
    assert KDE(covariance).fit([[0, 0, 0]]).probability(0) == pytest.approx(orthant, abs=2e-5)


@pytest.mark.parametrize(
    "options", [{}, {"bandwidth": 0.3, "kernel": "biweight"}, {"support": (-9, 9)}]
)
def test_intervals_hold_their_mass_and_end_at_the_level(rng, options):
    kde = KDE(**options).fit(rng.normal(4 * (rng.random(2000) < 0.3) - 2, 0.6))
    ends = kde.hdi(0.9)
    assert ends.shape == (2, 2)
    assert sum(kde.probability(*pair) for pair in ends) == pytest.approx(0.9, abs=1e-6)
    np.testing.assert_allclose(kde.pdf(ends.ravel()), kde.level(0.9), 1e-3)


def test_an_interval_of_a_flat_density_and_a_mode_on_an_edge(rng):
    flat = KDE(9.0, support=(0, 1)).fit([0.5])
    assert np.diff(flat.hdi(0.4)).sum() == pytest.approx(0.4, abs=1e-4)
    assert KDE(0.3, support=(0, None)).fit(rng.exponential(size=3000)).modes()[0, 0] < 1e-3
    np.testing.assert_allclose(KDE(1.0).fit([-1.05, 1.05]).modes() ** 2, 0.2885, atol=0.01)


def test_another_kernel_counts_a_box_and_refuses_the_rest():
    kde = KDE(1.0, kernel="tophat").fit([[0, 0]])  # a disc of radius 2
    assert kde.probability(0, 1) == pytest.approx(1 / (4 * np.pi), abs=0.002)
    for call in (lambda: kde.marginal(0), lambda: kde.conditional({0: 0}), kde.modes, kde.corner):
        with pytest.raises(ValueError, match="Gaussian kernel"):
            call()


@pytest.mark.parametrize(("p", "bandwidth"), [(1, "auto"), (4, "auto"), (8, "scott")])
def test_typicality_is_a_p_value_for_training_rows_and_new_ones(rng, p, bandwidth):
    X, new = rng.standard_t(5, (600, p)), rng.standard_t(5, (3000, p))
    kde = pickle.loads(pickle.dumps(KDE(bandwidth).fit(X)))
    assert np.mean(kde.typicality(X) < 0.1) == pytest.approx(0.1, abs=0.005)
    assert np.mean(kde.typicality(new) < 0.1) == pytest.approx(0.1, abs=0.035)
    assert kde.typicality(np.full((1, p), 99)) == 0
    assert kde.marginal(0).typicality(stats.t.ppf(0.1, 5)) == pytest.approx(0.2, abs=0.07)


def test_a_common_count_is_typical(rng):
    usual, rare = KDE().fit(rng.poisson(4, 2000)).typicality([4, 11])
    assert usual > 0.7
    assert rare < 0.02


def test_rows_with_gaps_can_be_left_out(table):
    X = table[0][:, :2].copy()
    X[::10, 1] = np.nan
    kde, whole = KDE(nan_policy="omit").fit(X), ~np.isnan(X[:, 1])
    np.testing.assert_array_equal(kde.pdf(X)[whole], KDE().fit(X[whole]).pdf(X[whole]))
    assert np.isnan(kde.pdf(X)[~whole]).all()
    assert np.isnan(kde.pdf(X[:1])).all()
    assert kde.score(X) == pytest.approx(kde.score(X[whole]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kde: kde.marginal("c"), "no feature 'c'"),
        (lambda kde: kde.marginal(["a", 0]), "none twice"),
        (lambda kde: kde.conditional({"a": 1, "b": 1}), "leave another out"),
        (lambda kde: kde.conditional({"a": -1}), "density is 0"),
        (lambda kde: kde.conditional({"a": np.nan}), "finite"),
        (lambda kde: kde.probability(2, 1), "low must not be above high"),
        (lambda kde: kde.probability([0, 1, 2]), "low must be"),
        (lambda kde: kde.probability(high={"b": 1}), "periodic"),
        (lambda kde: kde.level(95), "between 0 and 1"),
        (lambda kde: kde.hdi(0.9), "one feature"),
        (lambda kde: KDE(period=-1).fit([1, 2]), "period must be"),
        (lambda kde: KDE(period=5, support=(0, 4)).fit([1, 2]), "must be that long"),
        (lambda kde: KDE(adjust=0).fit([1, 2]), "adjust"),
        (lambda kde: KDE().fit([1, 2], groups=[0, 0]), "two groups"),
        (lambda kde: KDE(nan_policy="omit").fit([np.nan]), "none is left"),
    ],
)
def test_errors_name_their_cause(call, message):
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    with pytest.raises(ValueError, match=message):
        call(KDE(1.0, support={"a": (0, None)}, period={"b": 9}).fit(frame))


def test_a_table_turned_as_for_scipy_is_warned_of(rng):
    with pytest.warns(UserWarning, match="gaussian_kde") as caught:
        KDE("scott").fit(rng.normal(size=(2, 342)))
    assert caught[0].filename == __file__


def test_modes_of_very_different_widths(rng):
    X = rng.normal(size=(400, 2))
    X[:10, 1], X[10:60] = -9999, 1 + 1e-4 * X[10:60]
    modes = KDE().fit(X).modes()
    np.testing.assert_allclose(modes[0], 1, atol=1e-3)
    assert -9999 in modes.round()
    assert len(KDE().fit(rng.normal(size=2000) + np.arange(2000) % 2 * 1000).modes()) == 2


def test_the_defaults_ripples_are_no_modes_but_a_textbook_estimates_are(rng):
    samples = abs(rng.normal(size=(8, 20_000)))
    assert [len(KDE(support=(0, None)).fit(x).modes()) for x in samples] == [1] * 8
    assert len(KDE(1.0).fit([-1.05, 1.05]).modes()) == 2


@pytest.mark.parametrize("form", ["float32", "another turn"])
def test_a_training_row_is_held_out_however_it_is_written(rng, form):
    x = rng.uniform(0, 360, 60).astype(np.float32)
    kde = KDE("isj", period=360, support=(-180, 180), adjust=0.1).fit(x)
    own = kde.typicality(np.where(x < 180, x, x.astype(float) - 360))
    given = kde.typicality(x[x < 180] if form == "float32" else x.astype(float))
    np.testing.assert_array_equal(given, own[x < 180] if form == "float32" else own)


def test_a_conditional_has_its_own_bandwidth(rng):
    X = rng.multivariate_normal([0, 0], matrix := [[1, 0.99], [0.99, 1]], 500)
    kde = KDE().fit(X)
    assert kde.conditional({0: 0}).bandwidth_ == pytest.approx(0.14 * kde.bandwidth_[1], rel=0.6)
    assert KDE(matrix).fit(X).conditional({0: 0}).bandwidth_ == pytest.approx(1 - 0.99**2)


def test_extreme_widths_and_values_are_answered_or_refused(rng):
    z = rng.normal(size=1000)
    np.testing.assert_allclose(KDE().fit(np.r_[z, 1e150]).hdi(0.9), [[-1.65, 1.65]], atol=0.15)
    wide = KDE(adjust=1e6).fit(z)
    assert wide.probability(*wide.hdi(0.9)[0]) == pytest.approx(0.9)
    with pytest.raises(ValueError, match="Lower adjust"):
        KDE(adjust=1e6).fit(np.exp(z)).hdi(0.9)
    assert np.isfinite(KDE().fit(rng.gamma(0.01, size=(500, 2))).grid(32)[1]).all()


def test_a_score_takes_weights(rng):
    x, weights = rng.normal(size=50), rng.integers(3, size=50)
    kde = KDE().fit(x)
    assert kde.score(x, sample_weight=weights) == pytest.approx(kde.score(x.repeat(weights)))


def test_the_cdf_of_kernels_of_unlike_widths_that_lie_far_apart(rng):
    x = np.r_[rng.normal(size=300) * 1e-3, rng.normal(size=300), 1e9 + rng.normal(size=100)]
    kde, queries = KDE("isj", adaptive=True).fit(x), np.r_[x[::20], 1e8]
    (member,) = kde._density.members
    terms = stats.norm.cdf(queries[:, None], member.centres[:, 0], member.deviations(0))
    np.testing.assert_allclose(kde.cdf(queries), terms.mean(axis=1), atol=1e-10)

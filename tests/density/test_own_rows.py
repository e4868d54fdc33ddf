"""The default keeps what its rows show, and does not depend on how they are handed over."""

import numpy as np
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from parzen import KDE
from parzen._density.model.axis import Axis
from parzen._density.sample.clumps import clumping
from parzen._density.sample.resolution import Heaps, Resolution
from parzen._density.sample.spikes import spiked


def moved(x):
    """The mass that lies elsewhere than the rows once both are blurred, times √n."""
    low, high = np.quantile(x, [0.05, 0.95])
    edges = low + (high - low) * np.linspace(-0.4999, 1.5, 321)
    excess = np.diff(KDE().fit(x).cdf(edges)) - np.histogram(x, edges)[0] / len(x)
    return abs(gaussian_filter1d(excess, 10, mode="constant")).sum() / 2 * len(x) ** 0.5


def on_peaks(kde, places, width):
    return np.diff(kde.cdf(np.add.outer(places, [-2 * width, 2 * width]))).sum()


AWKWARD = {
    "pay grades": lambda rng: rng.choice(
        rng.gamma(9, size=150), 4000, p=rng.dirichlet(np.full(150, 0.5))
    ),
    "repeats": lambda rng: rng.normal(rng.normal(size=200).repeat(20), 1e-4),
    "an uneven scale": lambda rng: np.rint(rng.gamma(30, size=5000) * 0.7) // 0.7 / 10,
    "zeros among heaps": lambda rng: np.where(
        rng.random(3000) < 0.3,
        0,
        np.rint(rng.gamma(2, 3, 3000) * 4) / 4 + 0.01 * (rng.random(3000) < 0.3),
    ),
    "three common values": lambda rng: np.r_[rng.uniform(-1, 1, 900), [-1, 0, 1, 1] * 100],
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("seed", range(3))
def test_no_guess_moves_the_estimate_off_its_rows(kind, seed):
    assert moved(AWKWARD[kind](np.random.default_rng(seed))) < 2


@pytest.mark.parametrize(("size", "noise"), [(1, 0), (4, 1e-7), (20, 1e-7), (20, 0.001), (20, 0)])
def test_rows_that_come_in_clumps_count_as_one(rng, size, noise):
    x, counts = np.unique(rng.normal(rng.normal(size=600).repeat(size), noise), return_counts=True)
    assert clumping(x, None if noise else counts.astype(float)) == pytest.approx(size, rel=0.45)


def test_clumps_pass_into_peaks_by_degrees(rng):
    places = rng.uniform(size=400)
    found = [clumping(np.sort(rng.normal(places.repeat(n), 1e-7)), None) / n for n in (25, 50, 150)]
    assert found[0] > 0.6 > found[1] > 0.05 > found[2]


def test_strays_do_not_hide_a_lattice(rng):
    x = np.r_[rng.normal(10, 1, 5000).round(1), rng.normal(10, 1, 60)]
    for rule in ("isj", "auto"):
        assert 0.1 < KDE(rule).fit(x).bandwidth_ < 0.35


def test_heaps_that_are_all_but_on_one_place_overflow_nothing():
    x = np.array([0, 1, 1 + 1e-6, 1 + 2e-6, 2])
    heaps = Heaps(np.arange(5), np.array([9.0, 2, 30, 90, 9]), 1.0)
    smoothed = Resolution(x, np.ones(5), heaps=(heaps,)).smoothed(Axis())
    assert np.isfinite(smoothed.x).all()
    assert smoothed.counts.sum() == pytest.approx(145)


@pytest.mark.parametrize("each", [20, 60, 203, 1000])
@pytest.mark.parametrize("is_even", [True, False])
def test_more_rows_never_lose_narrow_peaks(rng, each, is_even):
    places = np.arange(40.0) if is_even else np.arange(40) ** 1.5 + rng.uniform(0, 0.3, 40)
    kde = KDE().fit(rng.normal(places.repeat(each), 0.05))
    assert on_peaks(kde, places, 0.05) > 0.85
    assert len(kde.modes()) == 40


def test_peaks_that_fill_every_bin_alike(rng):
    places = np.arange(384.0)  # four to a first bin
    assert on_peaks(KDE().fit(rng.normal(places.repeat(40), 0.1)), places, 0.1) > 0.9


def test_one_features_peaks_are_kept_beside_another_and_with_groups(rng):
    places = np.arange(50.0)
    x = rng.permutation(rng.normal(places.repeat(60), 0.1))
    beside = KDE().fit(np.c_[rng.normal(size=3000), x]).marginal(1)
    for kde in (beside, KDE().fit(x, groups=np.arange(3000) // 2)):
        assert on_peaks(kde, places, 0.1) > 0.88


def test_a_common_value_among_heaps_is_no_heap_and_heaps_stay_within_the_values(rng):
    x = np.r_[rng.uniform(0, 80, 2000), rng.uniform(0, 80, 2000).round(-1), np.full(1500, 40)]
    kde = KDE().fit(x)
    assert kde.probability(39, 41) == pytest.approx(1600 / 5500, abs=0.03)
    assert kde.cdf(-1) < 0.004


def test_heavy_values_of_no_lattice_draw_no_needles(rng):
    x = rng.normal(size=20)
    assert KDE().fit(x, sample_weight=rng.integers(30, 60, 20)).grid()[1].max() < 2


@pytest.mark.parametrize("p", [1, 2])
def test_the_largest_of_some_towns_keeps_its_share(rng, p):
    towns, sizes = rng.uniform(0, 100, (40, p)), np.r_[270, rng.geometric(1 / 14, 39)]
    kde = KDE().fit(towns.repeat(sizes, axis=0))
    assert kde.probability(towns[0] - 1, towns[0] + 1) == pytest.approx(270 / sizes.sum(), abs=0.05)


def test_a_tie_becomes_a_spike_by_degrees():
    parts = [spiked(np.r_[np.full(9, 8.0), count]) for count in range(29, 60)]
    assert parts[0] is None
    steps = np.diff([0 if part is None else part[-1] for part in parts])
    assert 0 <= steps.min() < steps.max() < 3.5


def test_groups_of_one_and_a_constant_column_change_nothing(rng):
    x, queries = rng.exponential(size=1500), np.array([0.01, 0.5, 3])
    expected = KDE().fit(x).pdf(queries)
    np.testing.assert_array_equal(KDE().fit(x, groups=np.arange(1500)).pdf(queries), expected)
    beside = KDE().fit(np.c_[x, np.full(1500, 2020)])
    np.testing.assert_allclose(beside.marginal(0).pdf(queries), expected, 1e-9)
    assert beside.marginal(1).pdf(2020) == pytest.approx(stats.norm.pdf(0, 0, beside.bandwidth_[1]))
    assert (beside.sample(200, 0)[:, 1] == 2020).all()


def test_an_edge_is_found_with_groups_and_beside_other_features(rng):
    X = np.c_[rng.exponential(size=3000), rng.normal(size=3000)]
    plane = KDE().fit(X)
    for kde in (KDE().fit(X[:, 0], groups=np.arange(3000) // 2), plane.marginal(0)):
        assert kde.pdf(0.01) == pytest.approx(1, abs=0.12)
    inside = ((draws := plane.sample(20_000, 0)) < 0.3).all(axis=1) & (draws[:, 0] > -1)
    assert plane.probability({0: -1}, 0.3) == pytest.approx(inside.mean(), abs=0.01)
    assert plane.conditional({0: -0.5}).cdf(0) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("bandwidth", ["auto", "sj"])
@pytest.mark.parametrize("edge", [20, 1e14, 1.7e308])
def test_a_remote_support_changes_nothing_within_it(rng, bandwidth, edge):
    x, queries = rng.beta(1, 3, 500), np.array([0.01, 0.3, 0.8])
    free, kde = KDE(bandwidth).fit(x), KDE(bandwidth, support=(-edge, edge)).fit(x)
    for method in ("pdf", "cdf", "ppf"):
        np.testing.assert_allclose(getattr(kde, method)(queries), getattr(free, method)(queries))
    assert kde.score_samples(-edge * 1.01) == -np.inf


def test_an_edge_on_either_side_of_remote_gives_much_the_same(rng):
    x, queries = rng.beta(2, 3, 2000), np.array([0.2, 0.4, 0.7])
    near, far = (KDE(support=(-edge, None)).fit(x).pdf(queries) for edge in (0.8, 1.1))
    np.testing.assert_allclose(near, far, 0.12)


def test_weights_that_are_worth_two_rows_give_a_wide_interval(rng):
    x = np.r_[0.3, 0.32, rng.normal(size=998)]
    with pytest.warns(UserWarning, match=r"effective sample size of 2\.0") as caught:
        kde = KDE().fit(x, sample_weight=np.r_[1, 1, np.full(998, 1e-9)])
    assert caught[0].filename == __file__
    assert np.diff(kde.hdi(0.95)).sum() > 2


def test_a_table_of_counts_is_held_to_its_rows_as_they_would_be(rng):
    x = AWKWARD["pay grades"](rng)
    values, counts = np.unique(x, return_counts=True)
    found = KDE().fit(values, sample_weight=counts).pdf(values)
    np.testing.assert_allclose(found, KDE().fit(x).pdf(values), 1e-9)


def test_too_many_features_are_refused_at_once():
    with pytest.raises(ValueError, match="up to 2,048 features"):
        KDE().fit(np.eye(300, 2049))

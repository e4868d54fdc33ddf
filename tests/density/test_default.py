"""The default density on samples of known law."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import find_peaks

from parzen import KDE


def misplaced(kde, law):
    """The total variation distance."""
    fresh = law.rvs(size=4000, random_state=1)
    return np.maximum(0, 1 - kde.pdf(fresh) / law.pdf(fresh)).mean()


def n_peaks(kde, law):
    x = law.ppf(np.linspace(0.02, 0.98, 2000))
    return len(find_peaks(np.r_[-99, kde.score_samples(x), -99], prominence=0.2)[0])


class Blend:
    def __init__(self, *laws):
        self.laws = laws

    def pdf(self, x):
        return np.mean([law.pdf(x) for law in self.laws], axis=0)

    def rvs(self, size, random_state):
        rng = np.random.default_rng(random_state)
        return np.concatenate([law.rvs(size // len(self.laws), rng) for law in self.laws])


def ridge(p, rho):
    return stats.multivariate_normal(np.zeros(p), np.full((p, p), rho) + (1 - rho) * np.eye(p))


class Needle:
    def __init__(self, *place):
        self.law = stats.norm(*place)
        self.pdf = self.law.pdf

    def rvs(self, size, rng):
        return self.law.rvs(size, rng)


LAWS = {
    "needle": (Blend(Needle(0, 1), Needle(9, 0.02)), 2000, 0.04),
    "far apart": (Blend(Needle(0, 1), Needle(1e6, 1)), 2000, 0.04),
    "forty lines": (Blend(*(Needle(k**1.3, 0.05) for k in range(40))), 40_000, 0.15),
    "thirty small lines": (Blend(*(Needle(k**1.3, 0.05) for k in range(30))), 3000, 0.4),
    "eight clusters": (Blend(*(Needle(k, 0.05) for k in range(8))), 200, 0.3),
    "exponential": (stats.expon(), 50_000, 0.012),
    "uniform": (stats.uniform(), 20_000, 0.008),
    "lognormal": (stats.lognorm(3), 50_000, 0.015),
    "Cauchy": (stats.cauchy(), 10_000, 0.025),
    "ridge": (ridge(2, 0.9995), 2000, 0.045),
    "ridge in six": (ridge(6, 0.99), 3000, 0.07),
    "cross": (Blend(ridge(2, 0.995), ridge(2, -0.995)), 2000, 0.06),
}


@pytest.mark.parametrize("name", LAWS)
def test_little_mass_is_misplaced(name):
    law, n, allowed = LAWS[name]
    X = law.rvs(size=n, random_state=0)
    kde = KDE().fit(X)
    assert misplaced(kde, law) < allowed
    assert np.isfinite(kde.score_samples(X[:3] * -1e9 - 1e12)).all()


@pytest.mark.parametrize("n", [500, 5000, 200_000])
@pytest.mark.parametrize(
    ("coarse", "fine", "share"), [(1, 0.1, 0.25), (5, 1, 0.4), (10, 0.1, 0.3), (11, 1e-9, 0.25)]
)
def test_heaps_make_no_modes(rng, n, coarse, fine, share):
    law, steps = stats.norm(70, 11), np.where(rng.random(n) < share, coarse, fine)
    kde = KDE().fit((law.rvs(n, rng) / steps).round() * steps * 2.54)
    law = stats.norm(70 * 2.54, 11 * 2.54)
    assert n_peaks(kde, law) == 1
    assert misplaced(kde, law) < 0.01 + n**-0.5


def test_heaps_and_rounding_in_several_features(rng):
    law = stats.multivariate_normal([70, 70], [[121, 80], [80, 121]])
    steps = np.where(rng.random((3000, 2)) < 0.4, 5, 1)
    assert misplaced(KDE().fit((law.rvs(3000, rng) / steps).round() * steps), law) < 0.05


def test_the_logarithms_of_counts_are_taken_for_rounded(rng):
    law = stats.norm(3, 0.4)
    kde = KDE().fit(np.log(np.exp(law.rvs(50_000, rng)).round()))
    assert n_peaks(kde, law) == 1


@pytest.mark.parametrize(("p", "noise"), [(1, 1e-5), (1, 0), (2, 0.005), (2, 0)])
def test_repeated_readings_count_once(rng, p, noise):
    X = rng.normal(rng.normal(size=(250, p)).repeat(20, axis=0), noise)
    assert misplaced(KDE().fit(X), ridge(p, 0)) < 0.12


@pytest.mark.parametrize("bandwidth", ["auto", "mlcv"])
@pytest.mark.parametrize("p", [1, 2])
def test_groups_are_held_out_together(rng, p, bandwidth):
    X = rng.normal(rng.normal(size=(40, p)).repeat(100, axis=0), 0.02)
    grouped = KDE(bandwidth).fit(X, groups=np.arange(4000) // 100)
    assert misplaced(grouped, ridge(p, 0)) < 0.6 * misplaced(KDE(bandwidth).fit(X), ridge(p, 0))


@pytest.mark.parametrize("p", [1, 2])
def test_importance_weights(rng, p):
    X = rng.normal(0, 1.5, (6000, p))
    weights = ridge(p, 0).pdf(X) / stats.norm.pdf(X, 0, 1.5).prod(axis=1)
    assert misplaced(KDE().fit(X, sample_weight=weights), ridge(p, 0)) < 0.04


def test_a_spike_keeps_its_mass_and_a_chance_tie_makes_none(rng):
    x = np.r_[np.zeros(300), rng.exponential(100, 700)]
    assert KDE().fit(x).probability(-1, 1) == pytest.approx(0.3, abs=0.02)
    plane = KDE().fit(np.c_[x, rng.normal(size=1000)])
    assert plane.probability({0: -1}, {0: 1}) == pytest.approx(0.3, abs=0.03)
    sparse = KDE().fit(np.r_[np.arange(600), [300] * 5])
    assert sparse.pdf(300) < 1.3 * sparse.pdf(310)


@pytest.mark.parametrize("bandwidth", ["auto", "sj", 15.0])
def test_a_cycle_has_no_seam(rng, bandwidth):
    x = np.degrees(rng.vonmises(0, 2.5, 4000)) % 360
    kde, peak = KDE(bandwidth, period=360).fit(x), stats.vonmises.pdf(0, 2.5) * np.pi / 180
    np.testing.assert_allclose(kde.pdf([360, 720, -360, 1e-9, 360 - 1e-9]), kde.pdf(0), 1e-8)
    assert kde.pdf(0) == pytest.approx(peak, rel=0.1)
    assert kde.pdf(np.arange(360)).sum() == pytest.approx(1, abs=1e-8)
    assert kde.probability(350, 10) == pytest.approx(kde.cdf(10) + 1 - kde.cdf(350))
    ((low, high),) = kde.hdi(0.5)
    assert 320 < low < 360 < high < 400
    assert abs((kde.modes()[0, 0] + 180) % 360 - 180) < 10
    assert KDE(bandwidth, period=360).fit(x - 180).sample(99, 0).min() < 0


@pytest.mark.parametrize("p", [2, 5])
def test_flat_features_are_flat_in_the_corners(rng, p):
    kde = KDE(support=(0, 1)).fit(rng.random((600, p)))
    np.testing.assert_allclose(kde.pdf([[0.5] * p, [0] + [0.5] * (p - 1), [1] * p]), 1, atol=0.2)


def test_an_edge_across_a_correlation(rng):
    X = ridge(2, 0.8).rvs(8000, rng)
    kde, x = KDE(support={0: (0, None)}).fit(X[X[:, 0] > 0]), np.array([0, 0.5, 1.5])
    np.testing.assert_allclose(kde.marginal(0).pdf(x), 2 * stats.norm.pdf(x), rtol=0.12)


@pytest.mark.parametrize(("n", "p"), [(5, 2), (10, 1), (30, 50), (40, 200), (60, 513)])
def test_few_rows_do_not_make_new_ones_impossible(rng, n, p):
    logs = KDE().fit(rng.normal(size=(n, p))).score_samples(queries := rng.normal(size=(200, p)))
    assert (logs - stats.norm.logpdf(queries).sum(axis=1)).mean() / p > -1.5


def test_narrow_kernels_merge_on_a_long_sample(rng):
    centres = rng.random((300, 2))
    X = rng.normal(centres.repeat(200, axis=0), 0.004)
    kde, queries = KDE().fit(X), rng.normal(centres, 0.004)
    assert kde.score_samples(queries).mean() > 1.5
    assert sum(len(member.weights) for member in kde._density.members) < len(X)


@pytest.mark.parametrize("bandwidth", ["auto", "sj", 0.3])
@pytest.mark.parametrize("p", [1, 2])
def test_adjust_scales_the_bandwidth_and_a_small_one_keeps_the_spread(rng, bandwidth, p):
    X = rng.normal(size=(400, p))
    rough, plain, smooth = (KDE(bandwidth, adjust=a).fit(X) for a in (0.2, 1, 3))
    np.testing.assert_allclose(smooth.bandwidth_, 15 * np.asarray(rough.bandwidth_))
    assert rough.score(X) > plain.score(X) > smooth.score(X)
    assert rough.sample(20_000, 0).std() == pytest.approx(X.std(), rel=0.1)


@pytest.mark.parametrize("kernel", ["tophat", "biweight", "exponential"])
@pytest.mark.parametrize("p", [1, 2])
def test_other_kernels(kernel, p):
    law = ridge(p, 0.99)
    assert misplaced(KDE(kernel=kernel).fit(law.rvs(2000, 0)), law) < 0.08


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("p", [1, 3])
def test_order_and_threads_change_nothing(rng, p):
    X = rng.standard_t(3, (400, p)).round(2)
    one, two = KDE(n_threads=1).fit(X), KDE(n_threads=2).fit(X[::-1])
    np.testing.assert_array_equal(one.score_samples(X), two.score_samples(X))


@pytest.mark.parametrize("seed", range(4))
def test_heavy_repeats_of_rounded_values_make_no_spikes(seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.normal(size=300).round(2), rng.lognormal(6, 1, 300).round() + 1
    chain = rng.normal(size=600).round(2).repeat(rng.geometric(0.12, 600))
    for kde in (KDE().fit(x, sample_weight=weights), KDE().fit(chain)):
        assert kde.grid()[1].max() < 0.7


def test_a_needle_on_a_bell(rng):
    kde = KDE().fit(np.r_[rng.normal(size=1000), rng.normal(1, 1e-4, 100)])
    assert kde.probability(1 - 5e-4, 1 + 5e-4) == pytest.approx(0.091, abs=0.01)


def test_a_small_sample_fares_as_well_as_with_scotts_rule():
    law, samples = stats.gamma(3), stats.gamma(3).rvs((30, 30), 0)
    ours, scotts = (sum(misplaced(KDE(b).fit(x), law) for x in samples) for b in ("auto", "scott"))
    assert ours < 1.05 * scotts


def test_an_edge_is_found_and_is_a_mode(rng):
    kde = KDE().fit(5 + rng.exponential(size=5000))
    np.testing.assert_allclose(kde.pdf([4.99, 5.002, 5.02, 5.1]), [0, 1, 0.98, 0.9], atol=0.1)
    assert kde.modes()[0, 0] == pytest.approx(5, abs=0.01)
    assert kde.cdf(kde.ppf(0.01)) == pytest.approx(0.01)

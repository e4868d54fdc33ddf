import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import eval_hermitenorm

from parzen import KDE
from parzen._density.fit import RULES
from parzen._density.sample import sketch

ROBUST = ["auto", "isj", "iterative", "lscv", "mlcv"]


def bandwidth(rule, x, weights=None):
    return KDE(rule).fit(x, sample_weight=weights).bandwidth_


def psi(x, order, g):
    t = np.subtract.outer(x, x) / g
    return (eval_hermitenorm(order, t) * stats.norm.pdf(t)).mean() / g ** (order + 1)


@pytest.fixture
def x(rng):
    return np.r_[rng.normal(size=120), rng.normal(3, 0.4, 60)]


def test_rules_of_thumb(x, table):
    assert bandwidth("silverman", x) == pytest.approx(
        0.9 * min(x.std(ddof=1), stats.iqr(x) / 1.34) * len(x) ** -0.2
    )
    np.testing.assert_allclose(
        bandwidth("scott", table[0]) ** 2, stats.gaussian_kde(table[0].T).covariance.diagonal()
    )


def test_plug_ins_solve_their_equations(x):
    n, s = len(x), min(x.std(ddof=1), stats.iqr(x) / 1.349)
    h = bandwidth("iterative", x)
    assert h == pytest.approx((2 * np.pi**0.5 * n * psi(x, 4, 2**0.5 * h)) ** -0.2, rel=1e-3)
    h = bandwidth("sj", x)
    ratio = -psi(x, 4, 1.24 * s * n ** (-1 / 7)) / psi(x, 6, 1.23 * s * n ** (-1 / 9))
    roughness = psi(x, 4, 1.357 * ratio ** (1 / 7) * h ** (5 / 7)) * n / (n - 1)
    assert h == pytest.approx((2 * np.pi**0.5 * n * roughness) ** -0.2, rel=1e-3)


@pytest.mark.parametrize("rule", ["sj", "isj"])
def test_plug_ins_approach_the_best_bandwidth(rng, rule):
    assert bandwidth(rule, rng.normal(size=100_000)) == pytest.approx(0.1059, rel=0.05)


@pytest.mark.parametrize("rule", ["lscv", "mlcv"])
@pytest.mark.parametrize("p", [1, 2])
def test_cross_validation_finds_the_least_score(x, rng, rule, p):
    X, n = np.c_[x, rng.normal(size=len(x))][:, :p], len(x)
    h = bandwidth(rule, X)

    def score(factor):
        def kernels(width):
            return stats.norm.pdf(X[:, None], X, factor * width).prod(axis=2)

        others = (kernels(h) * (1 - np.eye(n))).sum(axis=1) / (n - 1)
        return (
            -np.log(others).sum()
            if rule == "mlcv"
            else kernels(2**0.5 * h).mean() - 2 * others.mean()
        )

    assert optimize.minimize_scalar(score, bounds=(0.6, 1.6)).x == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("p", [1, 2])
def test_units_and_weights(x, rng, rule, p):
    X, counts = np.c_[x, rng.normal(size=len(x))][:, :p], rng.integers(4, size=len(x))
    h = bandwidth(rule, X)
    for unit in (1000, 1e-10, 1e200):
        np.testing.assert_allclose(bandwidth(rule, X * unit), h * unit, 1e-7)
    repeated = bandwidth(rule, X.repeat(counts, axis=0))
    np.testing.assert_allclose(bandwidth(rule, X, counts), repeated, 1e-9)
    np.testing.assert_allclose(bandwidth(rule, X, np.full(len(x), 1 / len(x))), h, 1e-6)


@pytest.mark.parametrize("rule", ROBUST)
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("flaw", ["rounded", "zeros", "outlier", "doubled", "bootstrapped"])
def test_flawed_data_do_not_derail_a_rule(rng, rule, p, flaw):
    X = rng.normal(size=(1500, p))
    flawed = {
        "rounded": (X * 4).round() / 4,
        "zeros": np.where(rng.random((1500, 1)) < 0.3, 0, X),
        "outlier": np.r_[X, np.full((1, p), 1e12)],
        "doubled": np.r_[X, X],
        "bootstrapped": X[rng.integers(1500, size=1500)],
    }[flaw]
    ratio = bandwidth(rule, flawed) / (1500 ** (-1 / (p + 4)))
    assert np.all((ratio > (0.1 if (rule, flaw) == ("auto", "zeros") else 0.4)) & (ratio < 2.5))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("x", [[3] * 9 + [4], [0, 1], [0, 1, 5], np.linspace(0, 1, 200)], ids=len)
def test_awkward_samples_get_a_sensible_bandwidth(rule, x):
    assert 0.02 < bandwidth(rule, x) / np.ptp(x) < 2


def test_two_tight_clusters_far_apart_are_resolved(rng):
    assert 0.15 < bandwidth("auto", rng.normal(size=2000) + np.arange(2000) % 2 * 1e6) < 0.5


def test_rounding_leaves_no_ripple(rng):
    kde = KDE().fit(rng.normal(0, 5, 200_000).round())
    x = np.linspace(-8, 8, 400)
    np.testing.assert_allclose(kde.pdf(x), stats.norm.pdf(x, 0, 5), rtol=0.03)


def test_the_default_beats_sheather_jones_on_a_sharp_peak(rng):
    grid = np.linspace(-4, 4, 2000)
    truth = (2 * stats.norm.pdf(grid) + stats.norm.pdf(grid, 0, 0.1)) / 3
    samples = rng.normal(size=(8, 1000)) * np.where(rng.random((8, 1000)) < 1 / 3, 0.1, 1)
    errors = [
        sum(np.square(KDE(r).fit(x).pdf(grid) - truth).sum() for x in samples) for r in RULES[:2]
    ]
    assert errors[0] < 0.9 * errors[1]


def test_constant_and_collinear_columns(x):
    X = np.c_[x, 2 * x, np.full(len(x), 7.0)]
    assert np.isfinite(KDE().fit(X).score_samples(X)).all()


@pytest.mark.parametrize("rule", ["auto", "mlcv", "lscv"])
def test_a_discrete_column_does_not_narrow_the_others(rng, rule):
    assert bandwidth(rule, np.c_[rng.normal(size=1000), rng.integers(2, size=1000)])[0] > 0.12


def test_survey_weights_on_rounded_values(rng):
    x, weights = rng.normal(0, 10, 1000).round(), rng.exponential(1e4, 1000).round()
    assert bandwidth("auto", x, weights) > 1.5


def test_a_spike_stays_where_it_is_and_two_values_give_two_modes(rng):
    assert abs(KDE().fit(np.r_[np.zeros(950), rng.exponential(100, 50)]).ppf(0.475)) < 1
    edge, middle = KDE().fit([0, 100] * 500).pdf([0, 50])
    assert edge > 3 * middle


LONG = {
    "skewed": lambda rng, n: (rng.lognormal(size=n), None),
    "a jump": lambda rng, n: (rng.exponential(size=n), None),
    "rounded": lambda rng, n: (rng.normal(size=n).round(1), None),
    "finely rounded": lambda rng, n: (rng.normal(size=n).round(3), None),
    "weighted": lambda rng, n: (rng.normal(size=n), rng.random(n)),
    "two needles": lambda rng, n: (rng.normal(size=n) + np.arange(n) % 2 * 1e6, None),
}


@pytest.mark.parametrize("rule", ["sj", "isj", "iterative"])
@pytest.mark.parametrize("kind", LONG)
def test_a_sketch_gives_what_the_sorted_values_would(rng, monkeypatch, rule, kind):
    x, weights = LONG[kind](rng, 20_000)
    options = {"support": (0, None)} if (rule, kind) == ("sj", "skewed") else {}
    kde = KDE(rule, **options).fit(x, sample_weight=weights)
    assert kde._answers.sketch or kind == "two needles"
    monkeypatch.setattr(sketch, "LEAST_ROWS", np.inf)
    exact = KDE(rule, **options).fit(x, sample_weight=weights)
    assert kde.bandwidth_ == pytest.approx(exact.bandwidth_, 0.1 if "finely" in kind else 0.03)
    assert len(kde._density.members[0].weights) == len(np.unique(x))


@pytest.mark.parametrize("rule", ["isj", "iterative"])
def test_a_sketch_takes_neither_copies_nor_its_own_cells_for_detail(rng, rule):
    for x in rng.normal(size=(4, 20_000)):
        kde = KDE(rule).fit(x.repeat(5))
        assert kde._answers.sketch
        assert kde.bandwidth_ > 0.7 * bandwidth(rule, x)
    for x in rng.random((2, 200_000)):  # between two jumps, every cell is full
        assert KDE(rule).fit(x)._answers.sketch


def test_a_rule_counts_noisy_counts_as_fewer_rows(rng):
    x, weights = rng.normal(0, 10, 1000).round(), rng.exponential(1e4, 1000).round()
    assert bandwidth("isj", x, weights) > 1.5

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from parzen import KDE
from parzen._density.model.axis import Axis
from parzen.kernels import Sharpened

import oracles

BOUNDED = [
    ((0, np.inf), "auto", stats.expon()),
    ((0, None), "auto", stats.lognorm(1)),
    ((0, np.inf), "log", stats.gamma(3)),
    ((-np.inf, 0), "reflect", stats.weibull_max(1)),
    ((0, 1), "auto", stats.uniform()),
    ((0, 1), "auto", stats.beta(1, 4)),
    ((0, 1), "logit", stats.beta(2, 2)),
    ((0, 1), "log", stats.beta(3, 1)),
    (None, "auto", stats.t(5)),
]


@pytest.mark.parametrize("kernel", oracles.KERNELS)
@pytest.mark.parametrize("bandwidth", [0.3, [0.2, 1, 5, 0.5]])
def test_equals_direct_summation_far_tails_included(table, rng, kernel, bandwidth):
    X, queries, weights = table[0] + 1.7e9, table[2] ** 5 + 1.7e9, rng.random(150)
    found = KDE(bandwidth, kernel=kernel).fit(X, sample_weight=weights).score_samples(queries)
    oracles.assert_contract(found, oracles.log_density(queries, X, bandwidth, weights, kernel))


def test_a_matrix_is_the_kernels_covariance(table):
    X, _, queries = table
    scipys = stats.gaussian_kde(X.T)
    kde = KDE(scipys.covariance).fit(X)
    oracles.assert_contract(kde.score_samples(queries), scipys.logpdf(queries.T))
    np.testing.assert_allclose(kde.bandwidth_, scipys.covariance)
    covariance = np.cov(X.T, ddof=0) + scipys.covariance
    np.testing.assert_allclose(np.cov(kde.sample(100_000, 0).T), covariance, atol=0.04)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("options", [{}, {"bandwidth": "sj", "adaptive": True}])
@pytest.mark.parametrize("p", [1, 3])
def test_an_adaptive_estimate_is_an_exact_mixture(rng, p, options):
    X = rng.standard_t(2, size=(300, p)) + rng.integers(9, size=(300, 1)) * 9
    kde, queries = KDE(**options).fit(X), np.r_[X[:30] * 40, X[:7]]
    expected = oracles.saved_log_density(kde._density.saved(), queries)
    oracles.assert_contract(kde.score_samples(queries), expected)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(
    ("law", "options", "field"),
    [
        (stats.lognorm(1), {}, "bends"),
        (stats.expon(), {}, "low"),
        (stats.beta(1, 4), {"support": {0: (0, 1)}, "boundary": "logit"}, "high_shift"),
        (stats.gamma(2), {"support": {0: (0, None)}, "bandwidth": "sj"}, "low_shift"),
        (stats.norm(3, 1), {"period": {0: 9}}, "wraps"),
    ],
)
def test_each_kind_of_warp_gives_the_density_of_its_formula(rng, p, law, options, field):
    X = np.c_[law.rvs(520, rng).clip(1e-9), rng.normal(size=(520, p - 1))]
    kde = KDE(**options).fit(X[20:])
    assert any(getattr(m.axes[0], field) != getattr(Axis(), field) for m in kde._density.members)
    expected = oracles.saved_log_density(kde._density.saved(), X[:20])
    oracles.assert_contract(kde.score_samples(X[:20]), expected)


def test_the_papers_equation_6(rng):
    x, queries = rng.gamma(2, size=200), np.array([1e-3, 0.5, 30])
    kde, plain = KDE("iterative", support=(0, np.inf), boundary="log"), KDE("iterative")
    expected = plain.fit(np.log(x)).pdf(np.log(queries)) / queries
    np.testing.assert_allclose(kde.fit(x).pdf(queries), expected, 1e-6)


@pytest.mark.parametrize(("support", "boundary", "law"), BOUNDED)
def test_pdf_cdf_ppf_sample_and_grid_agree(support, boundary, law):
    kde = KDE(support=support, boundary=boundary).fit(law.rvs(800, random_state=0))
    q = np.linspace(0.001, 0.999, 99)
    x = kde.ppf(q)
    np.testing.assert_allclose(kde.cdf(x), q, atol=1e-11)
    np.testing.assert_allclose((kde.cdf(x + 1e-7) - kde.cdf(x - 1e-7)) / 2e-7, kde.pdf(x), 1e-4)
    assert abs(law.cdf(x) - q).max() < 0.05
    assert kde.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert kde.ppf([0, 1]).tolist() == list(law.support())
    draws = kde.sample(20_000, random_state=0)
    assert stats.kstest(draws, kde.cdf).pvalue > 0.001
    points, density = kde.grid()
    np.testing.assert_allclose(density, kde.pdf(points), atol=0.01 * density.max())
    if support:
        low, high = law.support()
        assert low <= draws.min() <= draws.max() <= high
        assert not kde.pdf([edge for edge in (low - 1e-9, high + 1e-9) if np.isfinite(edge)]).any()


@pytest.mark.parametrize("kernel", [*oracles.KERNELS, Sharpened(2, 2)], ids=str)
@pytest.mark.parametrize(("n", "bandwidth"), [(5, 0.1), (300, 0.03), (300, 2.0)])
def test_every_kernel_between_two_mirrors(rng, kernel, n, bandwidth):
    kde = KDE(bandwidth, kernel=kernel, support=(0, 1)).fit(rng.beta(1, 2, n))
    x = (np.arange(20_000) + 0.5) / 20_000
    np.testing.assert_allclose(kde.pdf(x).cumsum() / 20_000, kde.cdf(x + 0.5 / 20_000), atol=3e-4)
    assert kde.cdf(1 - 1e-13) == pytest.approx(1, abs=1e-9)
    assert kde.cdf(kde.ppf(0.3)) == pytest.approx(0.3, abs=1e-10)
    assert stats.kstest(kde.sample(5000, 1), kde.cdf).pvalue > 0.001


@pytest.mark.parametrize("n", [20, 3000])
def test_cdf_equals_the_sum_of_normal_cdfs(rng, n):
    x, queries = np.r_[rng.normal(size=n), 5e3] + 1.7e9, rng.normal(0, 3, 200) + 1.7e9
    exact = stats.norm.cdf(queries[:, None], x, 0.2).mean(axis=1)
    np.testing.assert_allclose(KDE(0.2).fit(x).cdf(queries), exact, atol=1e-10)


def test_a_uniform_density_is_near_one_at_both_ends(rng):
    kde = KDE(support=(0, 1)).fit(rng.random(3000))
    np.testing.assert_allclose(kde.pdf([0, 0.5, 1]), 1, atol=0.12)


def test_values_on_and_beyond_the_edge():
    assert KDE(support=(0, np.inf)).fit([0, 1, 2, 5]).pdf(0) > 0.1
    assert KDE(support=(0, 1)).fit([0, 0, 1, 1, 1]).cdf(0.5) < 0.5
    with pytest.raises(ValueError, match=r"value 0\.0 on the edge"):
        KDE(support=(0, np.inf), boundary="log").fit([0, 1, 2, 5])
    with pytest.raises(ValueError, match=r"'age' has the value -3\.0, outside"):
        KDE(support=(0, np.inf)).fit(pd.Series([1, -3], name="age"))


@pytest.mark.parametrize("p", [2, 12])
def test_support_for_each_feature(rng, p):
    X = np.c_[rng.exponential(size=400), rng.random((400, p - 1)).round(2)]
    kde = KDE(support=[(0, None)] + [(0, 1)] * (p - 1)).fit(X)
    assert np.isfinite(kde.score_samples(X)).all()
    assert kde.pdf([[0.5] * (p - 1) + [1.1]]) == 0
    assert (kde.sample(500, 0) >= 0).all()
    if p == 2:
        points = kde.grid(200)[0]
        inner = np.trapezoid(kde.pdf(points), points[0, :, 1])
        assert np.trapezoid(inner, points[:, 0, 0]) == pytest.approx(1, abs=2e-3)


def test_shapes_follow_the_input(rng):
    x = rng.normal(size=50)
    flat, column = KDE().fit(x), KDE().fit(pd.DataFrame({"a": x}))
    np.testing.assert_array_equal(flat.pdf(x[:, None]), column.pdf(x))
    assert np.shape(flat.pdf(0.0)) == np.shape(flat.cdf(0)) == np.shape(flat.ppf(0.5)) == ()
    assert (flat.sample(3).shape, column.sample(3).shape) == ((3,), (3, 1))
    assert flat.score(x) == pytest.approx(flat.score_samples(x).sum())
    assert flat.pdf(1e200) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: KDE().fit([2, 2, 2]), r"identical.*bandwidth="),
        (lambda X: KDE("nrd").fit(X), "silverman"),
        (lambda X: KDE(-1).fit(X), "bandwidth must be positive"),
        (lambda X: KDE(support=(1, 0)).fit(X), "support must be"),
        (lambda X: KDE(support=[(0, 1)] * 2).fit(X), "4 features"),
        (lambda X: KDE(boundary="reflect").fit(X), "needs a support"),
        (lambda X: KDE(1e5, support=(-9, 9)).fit(X), "images"),
        (lambda X: KDE().fit(X).cdf(0), "one feature"),
        (lambda X: KDE().fit(X[:, 0]).ppf(1.5), "between 0 and 1"),
        (lambda X: KDE().fit(X[:, 0]).cdf([np.nan]), "NaN"),
        (lambda X: KDE().fit(X).grid(), "3 features"),
        (lambda X: KDE().fit(X[:, :3]).grid(1024), "limit"),
        (lambda X: KDE().fit(X).plot(), "one or two"),
    ],
)
def test_errors_name_their_cause(table, call, message):
    with pytest.raises(ValueError, match=message):
        call(table[0])


def test_plots_show_names_as_typed(table, pyplot):
    frame = pd.DataFrame(table[0][:, :2], columns=["$x_$", "<b>"])
    ax = KDE().fit(frame).plot()
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$x_$", "<b>")
    kde = KDE().fit(np.r_[table[0][:, 0], 1e9])
    x, density = kde.plot(label="one").lines[0].get_data()
    np.testing.assert_allclose(density, kde.pdf(x))
    assert x.max() < 20


def test_many_bounded_features_keep_their_mass(rng):
    X = rng.integers(11, size=(50, 5)) / 10
    kde, points = KDE(0.3, support=(0, 1)).fit(X), rng.random((100_000, 5))
    density = kde.pdf(points)
    assert density.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(kde.sample(100_000, 0).T @ np.ones(100_000), density @ points, 0.02)


def test_a_plot_finds_a_peak_narrower_than_its_step(rng, pyplot):
    ax = KDE().fit(np.r_[rng.normal(size=1000), [-9999] * 40]).plot()
    assert ax.lines[0].get_ydata().max() > 0.3

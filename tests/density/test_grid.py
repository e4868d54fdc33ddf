import numpy as np
import pytest

from parzen import KDE

import oracles


def mass(points, density):
    for f in range(density.ndim):
        axis = (
            points
            if points.ndim == 1
            else np.moveaxis(points[..., f], f, 0).reshape(len(density), -1)[:, 0]
        )
        density = np.trapezoid(density, axis, axis=0)
    return density


@pytest.mark.parametrize(("p", "size"), [(1, 64), (1, 1024), (2, (80, 120)), (3, 40)])
@pytest.mark.parametrize("n", [1, 500])
def test_the_stated_error_holds(rng, p, size, n):
    kde = KDE(0.4).fit(rng.normal(size=(n, p)))
    points, density = kde.grid(size)
    assert density.shape == tuple(np.resize(size, p))
    steps = np.ptp(points.reshape(-1, p), axis=0) / (np.array(density.shape) - 1) / 0.4
    assert (
        abs(density - kde.pdf(points)).max() <= (np.square(steps).sum() / 8 + 1e-5) * density.max()
    )


@pytest.mark.parametrize(("p", "size", "allowed"), [(1, 1024, 0.01), (2, 200, 0.08)])
@pytest.mark.parametrize("bandwidth", [0.3, "sj"])
def test_adaptive_estimates(rng, p, size, allowed, bandwidth):
    """With a number as bandwidth, they are convolved on a ladder of widths."""
    kde = KDE(bandwidth, adaptive=True).fit(rng.standard_t(6, size=(400, p)))
    assert np.ptp(kde._density.members[0].widths) > 0.2
    points, density = kde.grid(size)
    some = (slice(None, None, 3 * p),) * p
    expected = oracles.saved_log_density(kde._density.saved(), points[some].reshape(-1, p))
    assert abs(density[some].ravel() - np.exp(expected)).max() <= allowed * density.max()


@pytest.mark.parametrize("kernel", oracles.KERNELS)
def test_kernels_and_matrices(rng, kernel):
    kde = KDE([[0.3, 0.2], [0.2, 0.4]], kernel=kernel).fit(rng.normal(size=(2000, 2)))
    points, density = kde.grid(200)
    assert abs(density - kde.pdf(points)).max() <= 0.03 * density.max()


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("size", [4, 16, 200])
@pytest.mark.parametrize("support", [None, (0, np.inf)])
def test_no_mass_is_lost_to_an_outlier_or_a_coarse_grid(rng, p, size, support):
    X = np.r_[rng.random((99, p)), np.full((1, p), 1e5)]
    points, density = KDE(0.01, support=support).fit(X).grid(size)
    assert density.min() >= 0
    is_far = points.reshape(*density.shape, p).min(axis=-1) > 0.5e5
    assert mass(points, density * is_far) == pytest.approx(0.01, rel=1e-3)
    assert mass(points, density * ~is_far) == pytest.approx(0.99, rel=1e-3)


@pytest.mark.parametrize("bandwidth", ["auto", "isj"])
def test_peaks_that_the_points_step_over_keep_their_mass(rng, bandwidth):
    x = rng.normal(np.arange(60).repeat(np.where(np.arange(60) < 30, 150, 50)) ** 1.2, 0.02)
    points, density = KDE(bandwidth).fit(x).grid(64)
    ends = np.r_[points[0], (points[1:] + points[:-1]) / 2, points[-1]]
    below = np.sort(x).searchsorted(ends[1:]) / len(x)
    np.testing.assert_allclose((density * np.diff(ends)).cumsum(), below, atol=0.03)


def test_threads_change_no_bit(rng):
    X = rng.normal(size=(300_000, 2))
    one, two = (KDE(0.1, n_threads=n).fit(X).grid(64)[1] for n in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("bandwidth", ["auto", "isj"])
@pytest.mark.parametrize("n", [1000, 20_000])
@pytest.mark.parametrize("kind", ["sentinel", "remote", "Cauchy", "lognormal"])
def test_under_a_rule_the_grid_follows_pdf_whatever_the_tails(rng, bandwidth, n, kind):
    z = rng.normal(size=n)
    samples = {"sentinel": np.r_[z, -9999], "remote": np.r_[z, -9999, 1e12]}
    x = (samples | {"Cauchy": z / z[::-1], "lognormal": np.exp(2 * z)})[kind]
    kde, inner = KDE(bandwidth).fit(x), np.quantile(x, np.linspace(0.02, 0.98, 300))
    allowed = 0.02 if bandwidth == "auto" or kind in samples else 0.15
    exact = kde.pdf(inner)
    assert abs(np.interp(inner, *kde.grid()) - exact).max() < allowed * exact.max()


@pytest.mark.parametrize("bandwidth", ["auto", "sj"])
def test_points_are_even_where_that_will_do_and_three_features_have_a_default(rng, bandwidth):
    assert np.ptp(np.diff(KDE(bandwidth).fit(rng.normal(size=1000)).grid()[0])) < 1e-12
    kde = KDE(bandwidth).fit(rng.normal(size=(200, 3)))
    points, density = kde.grid()
    assert density.shape == (64, 64, 64)
    points, density = points[::5, ::5, ::5].reshape(-1, 3), density[::5, ::5, ::5].ravel()
    expected = np.exp(oracles.saved_log_density(kde._density.saved(), points))
    assert abs(density - expected).max() < 0.05 * expected.max()

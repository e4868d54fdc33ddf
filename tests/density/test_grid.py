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
def test_adaptive_estimates(rng, p, size, allowed):
    kde = KDE(adaptive=True).fit(rng.standard_t(6, size=(400, p)))
    points, density = kde.grid(size)
    assert abs(density - kde.pdf(points)).max() <= allowed * density.max()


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
    assert mass(points, density) == pytest.approx(1)
    far = points.reshape(*density.shape, p).min(axis=-1) > 0.6e5
    assert size == 4 or mass(points, density * far) == pytest.approx(0.01, rel=1e-3)


def test_threads_change_no_bit(rng):
    X = rng.normal(size=(300_000, 2))
    one, two = (KDE(0.1, n_threads=n).fit(X).grid(64)[1] for n in (1, 2))
    np.testing.assert_array_equal(one, two)

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from parzen import patrick_fischer_distance

import oracles


@pytest.mark.parametrize("basis", ["hermite", "trigonometric"])
@pytest.mark.parametrize("orders", [(4, 4), (2, 5), (3, 0)])
@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("unbiased", [False, True])
def test_equals_the_literal_double_sum(table, basis, orders, d, unbiased):
    X, y = table[0][:, :d] * 3 + 7, table[1] > 0
    centre, scale = X.mean(axis=0), X.std(axis=0)
    if basis == "trigonometric":
        centre, scale = X.min(axis=0), np.ptp(X, axis=0) / (2 * np.pi)
    A, B = (((X - centre) / scale)[y == k] for k in (0, 1))
    total = -2 * oracles.series_kernel(A, B, basis, min(orders)).sum()
    for rows, order in zip((A, B), orders, strict=True):
        K, n = oracles.series_kernel(rows, rows, basis, order), len(rows)
        total += (K.sum() - K.trace()) * n / (n - 1) if unbiased else K.sum()
    options = {"basis": basis, "unbiased": unbiased, "order": dict(enumerate(orders))}
    square = patrick_fischer_distance(X, y, squared=True, **options)
    assert square == pytest.approx(total / 150**2 / scale.prod(), rel=1e-10)
    assert patrick_fischer_distance(X, y, **options) == pytest.approx(max(square, 0) ** 0.5)


@pytest.mark.parametrize("basis", ["auto", "hermite", "trigonometric"])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_two_gaussians(rng, basis, d):
    y = np.arange(40_000) % 4 == 0
    X = rng.normal(y[:, None], 1 + y[:, None] / 2, (len(y), d)) * 10

    def overlap(gap, variance):
        return multivariate_normal(np.zeros(d), 100 * variance).pdf(np.full(d, 10 * gap))

    exact = (9 * overlap(0, 2) + overlap(0, 4.5) - 6 * overlap(1, 3.25)) / 16
    assert patrick_fischer_distance(X, y, basis=basis) == pytest.approx(exact**0.5, rel=0.02)


@pytest.mark.slow
def test_only_the_papers_form_is_biased(rng):
    y, samples = np.arange(40) % 2, rng.normal(size=(400, 40))
    ours, papers = (
        np.mean(
            [
                patrick_fischer_distance(x, y, basis="hermite", squared=True, unbiased=flag)
                for x in samples
            ]
        )
        for flag in (True, False)
    )
    assert abs(ours) < papers / 10


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.arange(6), [0, 0, 1, 1, 2, 2], "two classes"),
        (np.arange(3), [0, 0, 1], "two rows"),
        (np.ones((4, 1)), [0, 0, 1, 1], "constant"),
        (np.eye(40), np.arange(40) % 2, "limit"),
    ],
)
def test_errors(X, y, message):
    with pytest.raises(ValueError, match=message):
        patrick_fischer_distance(X, y, basis="hermite")


def test_narrow_classes_are_resolved_or_warned_of(rng):
    y, x = np.arange(4000) % 2, rng.normal(size=4000)
    assert patrick_fischer_distance(x + 100 * y, y, basis="hermite") == pytest.approx(
        0.3756, rel=0.02
    )
    with pytest.warns(UserWarning, match="logarithm"):
        patrick_fischer_distance(np.exp(3 * (x + y)), y, basis="hermite")


def test_the_default_is_right_on_a_ridge_on_skew_and_on_rounded_values(rng):
    y, z = np.arange(10_000) % 2, rng.normal(size=10_000)
    ridge = rng.multivariate_normal([0, 0], [[1, 0.999], [0.999, 1]], len(y))
    ridge += np.outer(y, [1, -1]) * 0.002**0.5
    assert patrick_fischer_distance(ridge, y) == pytest.approx(0.75, rel=0.05)
    assert patrick_fischer_distance(np.exp(2 * z) * 3.0**y, y) == pytest.approx(0.159, rel=0.12)
    assert patrick_fischer_distance(np.rint(4 * z + 8 * y), y) == pytest.approx(0.149, rel=0.05)
    assert abs(patrick_fischer_distance(z, y, squared=True)) < 5e-4


def test_classes_with_different_shares_of_zeros_are_far_apart(rng):
    y = np.arange(1000) % 2
    assert patrick_fischer_distance(np.maximum(rng.normal(size=1000) + y, 0), y) > 0.5


def test_a_column_that_varies_only_in_an_outlier_is_not_called_constant(rng):
    X = np.c_[np.r_[1e6, rng.normal(size=199)], np.arange(200) == 0]
    assert np.isfinite(patrick_fischer_distance(X, np.arange(200) % 2, basis="hermite", order=2))


def test_a_square_past_the_range_of_floats_is_refused(rng):
    with pytest.raises(ValueError, match="Standardise X"):
        patrick_fischer_distance(rng.normal(size=(80, 30)) * 1e-12, np.arange(80) % 2, squared=True)

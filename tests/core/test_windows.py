"""Binned windows against sums over every pair of rows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from parzen._core.windows import Windows, binned, looked_up, slopes_at

import oracles

cases = given(st.integers(0, 10**6), st.sampled_from([3, 40, 1100]), st.integers(1, 3))


def grid(rng, n):
    """Four axes, and a window of some of them."""
    sizes, is_blurred = rng.integers(3, 7, 4), rng.integers(2, size=4, dtype=np.uint8)
    codes = rng.integers(sizes[:, None], size=(4, n)).astype(np.uint16)
    axes = np.sort(rng.choice(4, rng.integers(1, 4), replace=False))
    cells = np.ravel_multi_index(codes[axes], sizes[axes])
    K = oracles.window_kernel(codes[axes], codes[axes], sizes[axes], is_blurred[axes])
    return (codes, sizes, is_blurred), np.r_[axes, [-1] * (5 - len(axes))], cells, K


@cases
def test_sums_and_gains_leave_out_each_chains_own_rows(seed, n, k):
    rng = np.random.default_rng(seed)
    axes, window, cells, K = grid(rng, n)
    slopes = np.concatenate([rng.normal(size=(n, 3, k)), rng.random((n, 3, k))], axis=2)
    bounds, ridges, gains = np.array([0, 1, n // 2 + 1, n]), np.array([0.5, 8]), np.zeros(2)
    windows = Windows(*axes, bounds, slopes, 5)
    for chain in range(3):
        is_held = (np.arange(n) >= bounds[chain]) & (np.arange(n) < bounds[chain + 1])
        sums = K[:, ~is_held] @ slopes[~is_held, chain]
        np.testing.assert_allclose(windows.sums(window)[cells, chain], sums, atol=1e-9)
        for r, ridge in enumerate(ridges):
            step = (0.6 * sums[:, :k] / (sums[:, k:] + ridge)).clip(-0.2, 0.2)
            g, h = np.split(slopes[:, chain], 2, axis=1)
            gains[r] += (g * step - h * step**2 / 2)[is_held].sum()
    found = windows.gains(np.array([window] * 5), ridges, 0.6, 0.2, 2)
    np.testing.assert_allclose(found, [gains] * 5, atol=1e-9)
    alone = Windows(*axes, np.array([0, n]), slopes[:, :1].copy(), 5).sums(window)
    np.testing.assert_allclose(alone[cells, 0], K @ slopes[:, 0], atol=1e-9)


@cases
def test_a_step_adds_to_a_mean_or_to_a_logit(seed, n, k):
    rng = np.random.default_rng(seed)
    axes, window, cells, _ = grid(rng, n)
    logits, steps = rng.normal(size=(n, 3, k + 1)), rng.normal(size=(216, 3, k))
    P, targets, weights = softmax(logits, axis=2)[..., :k].copy(), rng.random((n, k)), rng.random(n)
    for are_odds, h in ((True, P * (1 - P)), (False, 1 + 0 * P)):
        slopes = slopes_at(P, targets, weights, are_odds, 2)
        exact = np.concatenate([targets[:, None] - P, h], axis=2) * weights[:, None, None]
        np.testing.assert_allclose(slopes, exact)
    windows = Windows(*axes, np.array([0, 1, 2, n]), slopes, 5)
    np.testing.assert_allclose(windows.moved(window, steps, P, False, 2), P + steps[cells])
    logits[..., :k] += steps[cells]
    moved = windows.moved(window, np.exp(steps), P, True, 2)
    np.testing.assert_allclose(moved, softmax(logits, axis=2)[..., :k])


def test_cells_are_binned_and_looked_up():
    x = np.array([-9, 1, 1.5, 2, 7, np.nan, np.inf])[:, None]
    sizes, marks = np.array([4, 4, 2]), np.array([1, 2, 1e308, 1, 2, np.inf, 7])
    is_blurred, starts = np.array([1, 0, 0], np.uint8), np.array([0, 3, 6])
    codes = binned(x, np.zeros(3, np.int64), sizes, is_blurred, starts, marks, 2)
    assert codes[:, :-1].tolist() == [[0, 0, 1, 1, 2, 3], [3, 0, 3, 1, 3, 2], [1, 1, 1, 1, 0, 1]]
    windows, answers = np.array([[0, -1], [1, 2]]), np.arange(12.0)[:, None]
    found = looked_up(codes, sizes, windows, np.array([0, 4]), answers, 2)[:, 0]
    assert found.tolist() == [*(codes[0] + 4 + 2 * codes[1] + codes[2])[:-1], 0]

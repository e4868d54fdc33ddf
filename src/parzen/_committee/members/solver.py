"""Solves (K + ΦΦᵀ + diag(noise)) α = targets, by conjugate gradients.

The rows are put in blocks of neighbours, and K's lower triangle is made once, in float32, as a
strip for each block. The preconditioner is exact among a few landmarks' directions and within the
blocks. A short table is one block, and is then solved in a step or two.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import lapack

from parzen._core.crew import side_by_side
from parzen._core.dense import divided, factor, matern, single
from parzen._core.geometry import Geometry
from parzen._core.packing import neighbourly_order
from parzen._core.runtime import checkpoint

# Up to so many rows, one factorisation is cheaper than the steps that blocks need. Each further
# target makes a step dearer, and adds to those rows as far as memory allows.
ONE_BLOCK, EACH_TARGET, LARGEST_BLOCK = 2048, 32, 6144
BLOCK, N_LANDMARKS = 256, 384
RUN = 16  # neighbouring rows that are kept together, so that every block is compact
TOLERANCE = 0.003  # of the residual, relative to the targets: far below any model's own error
MAX_STEPS = 100
LANDMARK_RIDGE = 1e-3  # so that landmarks that lie close together can be factored in float32
# If a kernel is all but flat, K's rounding can outweigh the noise. These, for each row, are added
# to the diagonal in turn until it does not.
ROUNDINGS = np.array([0, 2e-7, 2e-6, 2e-5])
N_SHARES = 4  # of the rows, whose products are made side by side

Operator = Callable[[np.ndarray], np.ndarray]


def solver(
    geometry: Geometry,
    additive: np.ndarray,
    noise: np.ndarray,
    n_targets: int,
    n_threads: int | None,
) -> Operator:
    """What gives α for targets by (row, target), of which about so many will come."""
    n, d = len(noise), geometry.n_measured
    Z, costs = geometry.X.clip(-1e4, 1e4), np.square(geometry.scale[d:])
    for f in range(d, Z.shape[1]):  # codes by first row, so that the blocks owe nothing to them
        _, first, codes = np.unique(geometry.X[:, f], return_index=True, return_inverse=True)
        Z[:, f] = np.argsort(np.argsort(first))[codes]
    is_whole = n <= min(ONE_BLOCK + EACH_TARGET * (n_targets - 1), LARGEST_BLOCK)
    order = np.arange(n) if is_whole else neighbourly_order(Z * geometry.scale, RUN)
    Z, additive, noise = Z[order], additive[order], noise[order]
    operators = _whole if is_whole else _in_blocks
    by_kernel, inverse = operators(Z, costs, additive, noise, n_threads)

    def product(more: float, v: np.ndarray) -> np.ndarray:
        return by_kernel(single(v)) + additive @ (additive.T @ v) + (noise[:, None] + more) * v

    def solve(targets: np.ndarray) -> np.ndarray:
        alpha = np.empty_like(targets)
        for more in ROUNDINGS * n:
            alpha[order], is_definite = _descended(partial(product, more), inverse, targets[order])
            if is_definite:
                break
        return alpha

    return solve


def _descended(
    product: Operator, inverse: Operator, targets: np.ndarray
) -> tuple[np.ndarray, bool]:
    """SciPy's conjugate gradients take one column at a time, and so one pass over K for each.

    It stops, and says so, if the matrix proves not to be positive definite.
    """

    def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", a, b) + 1e-300

    enough = TOLERANCE**2 * np.vdot(targets, targets)
    alpha, direction = np.zeros_like(targets), np.zeros_like(targets)
    residual, before = targets.copy(), np.full(targets.shape[1], np.inf)
    for _ in range(MAX_STEPS):
        if np.vdot(residual, residual) <= enough:
            break
        checkpoint()
        step = inverse(residual)
        gain = dots(step, residual)
        direction, before = step + gain / before * direction, gain
        change = product(direction)
        if (curvatures := dots(direction, change)).min() < 0:
            return alpha, False
        length = gain / curvatures
        alpha += length * direction
        residual -= length * change
    return alpha, True


def _whole(
    Z: np.ndarray, costs: np.ndarray, additive: np.ndarray, noise: np.ndarray, n_threads: int | None
) -> tuple[Operator, Operator]:
    """The product with K, and nearly the inverse of the whole matrix."""
    K = matern(Z, Z, costs)
    L = factor(K, noise, (1, additive))
    return K.__matmul__, lambda v: divided(L, divided(L, v), by_transpose=True).astype(np.float64)


def _in_blocks(
    Z: np.ndarray, costs: np.ndarray, additive: np.ndarray, noise: np.ndarray, n_threads: int | None
) -> tuple[Operator, Operator]:
    """Likewise. That inverse is of UUᵀ + D, by Woodbury's identity: U is of low rank, and D is in
    blocks."""
    n, starts = len(Z), range(0, len(Z), BLOCK)
    landmarks = Z[np.linspace(0, n - 1, N_LANDMARKS).astype(np.intp)]
    root = factor(matern(landmarks, landmarks, costs), np.full(N_LANDMARKS, LANDMARK_RIDGE))
    # W is U, whitened by D. It is in float64, since the identity subtracts nearly equal numbers.
    W = np.empty((n, N_LANDMARKS + additive.shape[1]))

    # The strips share one array, since the allocator keeps smaller ones once they are freed.
    ends = np.cumsum([BLOCK * (start + BLOCK) for start in starts])
    memory = np.split(np.empty(ends[-1], np.float32), ends[:-1])

    def prepared(start: int) -> tuple[np.ndarray, np.ndarray]:
        block = slice(start, start + BLOCK)
        strip = matern(Z[: block.stop], Z[block], costs, memory[start // BLOCK])
        low = divided(root, matern(landmarks, Z[block], costs)).T
        L = factor(strip[start:], noise[block], (-1, low))
        W[block] = divided(L, np.hstack((low, additive[block]), dtype=np.float32))
        return strip, L

    strips, factors = zip(*side_by_side(prepared, starts, n_threads), strict=True)
    squares = side_by_side(lambda part: part.T @ part, np.array_split(W, N_SHARES), n_threads)
    core = lapack.dpotrf(sum(squares, np.eye(W.shape[1])), lower=True)[0]

    def by_kernel(v: np.ndarray) -> np.ndarray:
        def share(first: int) -> np.ndarray:
            total = np.zeros(v.shape)
            for start, strip in zip(starts[first::N_SHARES], strips[first::N_SHARES], strict=True):
                total[: len(strip)] += strip @ v[start : len(strip)]
                total[start : len(strip)] += (v[:start].T @ strip[:start]).T
            return total

        return np.sum(side_by_side(share, range(N_SHARES), n_threads), axis=0)

    def by_block(v: np.ndarray, by_transpose: bool) -> np.ndarray:
        parts = zip(factors, np.split(v, starts[1:]), strict=True)
        return np.vstack([divided(L, part, by_transpose) for L, part in parts], dtype=np.float64)

    def inverse(v: np.ndarray) -> np.ndarray:
        white = by_block(v, False)
        return by_block(white - W @ lapack.dpotrs(core, W.T @ white, lower=True)[0], True)

    return by_kernel, inverse

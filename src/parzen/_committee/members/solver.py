"""Solves (K + ΦΦᵀ + diag(noise)) α = targets, by conjugate gradients on the engine's K·v.

The preconditioner is exact among a few landmarks' directions and within blocks of neighbours. A
short table is one block, and is then solved in a step or two.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from parzen._core.dense import MATERN, matern
from parzen._core.geometry import Geometry
from parzen._core.packing import neighbourly_order
from parzen._core.signed import SignedPatterns

ONE_BLOCK = 2048  # rows, up to which one factorisation is cheaper than the steps that blocks need
BLOCK, N_LANDMARKS = 512, 512
RUN = BLOCK // 32  # neighbouring rows that are kept together, so that every block is compact
TOLERANCE = 0.003  # of the residual, relative to the targets: far below any model's own error
MAX_STEPS = 40
LANDMARK_RIDGE = 1e-3  # so that landmarks that lie close together can be factored in float32
JITTER = 1e-6  # float32's rounding of a diagonal
JITTER_GROWTH = 30  # the factor on it, if that is short


def solve(
    geometry: Geometry,
    additive: np.ndarray,
    noise: np.ndarray,
    targets: np.ndarray,
    n_threads: int | None,
) -> np.ndarray:
    def product(v: np.ndarray) -> np.ndarray:
        sums = SignedPatterns(geometry, v).sums(None, MATERN, n_threads=n_threads)[0, 0].T
        return sums + additive @ (additive.T @ v) + noise[:, None] * v

    def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", a, b) + 1e-300

    inverse = _preconditioner(geometry, additive, noise)
    enough = TOLERANCE**2 * np.vdot(targets, targets)
    alpha, direction = np.zeros_like(targets), np.zeros_like(targets)
    residual, before = targets.copy(), np.full(targets.shape[1], np.inf)
    for _ in range(MAX_STEPS):  # SciPy's takes one column at a time, and so one pass for each
        if np.vdot(residual, residual) <= enough:
            break
        step = inverse(residual)
        gain = dots(step, residual)
        direction, before = step + gain / before * direction, gain
        change = product(direction)
        length = gain / dots(direction, change)
        alpha += length * direction
        residual -= length * change
    return alpha


def _preconditioner(
    geometry: Geometry, additive: np.ndarray, noise: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """The inverse of UUᵀ + D by Woodbury's identity: U of low rank, and D in blocks."""
    n, d = len(noise), geometry.n_measured
    Z, costs = geometry.X.clip(-1e4, 1e4), np.square(geometry.scale[d:])
    for f in range(d, Z.shape[1]):  # codes by first row, so that the blocks owe nothing to them
        _, first, codes = np.unique(geometry.X[:, f], return_index=True, return_inverse=True)
        Z[:, f] = np.argsort(np.argsort(first))[codes]

    def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return matern(Z[a], Z[b], costs)[0]

    U = additive.astype(np.float32)
    if n <= ONE_BLOCK:
        matrix = blas.ssyrk(
            1,
            U.T,
            1,
            kernel(np.arange(n), np.arange(n)).T,
            trans=True,
            lower=True,
            overwrite_c=True,
        )
        factor = _factor(matrix, noise)
        return lambda v: lapack.spotrs(factor, v, lower=True)[0].astype(np.float64)

    order = neighbourly_order(Z * geometry.scale, RUN)
    landmarks = order[np.linspace(0, n - 1, N_LANDMARKS).astype(np.intp)]
    root = _factor(kernel(landmarks, landmarks).T, np.full(N_LANDMARKS, LANDMARK_RIDGE))
    blocks, factors = np.split(order, range(BLOCK, n, BLOCK)), []
    W = np.empty((n, N_LANDMARKS + U.shape[1]), np.float32)
    for start, block in zip(range(0, n, BLOCK), blocks, strict=True):
        low = blas.strsm(1, root, kernel(block, landmarks).T, lower=True, overwrite_b=True)
        rest = blas.ssyrk(
            -1, low, 1, kernel(block, block).T, trans=True, lower=True, overwrite_c=True
        )
        factors.append(_factor(rest, noise[block]))
        W[start : start + BLOCK] = blas.strsm(
            1, factors[-1], np.hstack((low.T, U[block])), lower=True
        )
    W = W.astype(np.float64)  # the identity subtracts nearly equal numbers
    core = lapack.dpotrf(W.T @ W + np.eye(W.shape[1]), lower=True)[0]

    def by_block(v: np.ndarray, transposed: bool) -> np.ndarray:
        parts = zip(factors, np.split(v, range(BLOCK, n, BLOCK)), strict=True)
        return np.vstack(
            [blas.strsm(1, L, part, lower=True, trans_a=transposed) for L, part in parts]
        )

    def inverse(v: np.ndarray) -> np.ndarray:
        whitened, result = by_block(v[order], False).astype(np.float64), np.empty_like(v)
        whitened -= W @ lapack.dpotrs(core, W.T @ whitened, lower=True)[0]
        result[order] = by_block(whitened, True)
        return result

    return inverse


def _factor(matrix: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Cholesky's factor in float32, with as much added to the diagonal as rounding needs."""
    base, jitter = matrix.diagonal() + diagonal.clip(max=1e20), JITTER
    while True:
        np.fill_diagonal(matrix, base + jitter * (1 + abs(base)))
        factor, failed = lapack.spotrf(matrix, lower=True, clean=False)
        if not failed or jitter > 1 / JITTER:
            return factor
        jitter *= JITTER_GROWTH

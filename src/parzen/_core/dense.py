"""Dense matrices in float32: blocks of the Matérn kernel, and their factors.

Unlike SciPy's wrappers of the same routines, these release the GIL, so jobs can run side by side.
"""

import math
from typing import Any

import numpy as np

from parzen._core import runtime
from parzen._core.knots import Knots, Profile

MATERN = Knots([Profile.MATERN], [1 / math.log(2)])  # the same kernel, for the engine's sums
JITTER = 1e-6  # float32's rounding of a diagonal
JITTER_GROWTH = 30  # the factor on it, if that is short


def blocks() -> Any:
    return runtime.vectorised("blocks", 32)


def single(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)


def matern(
    A: np.ndarray, B: np.ndarray, costs: np.ndarray, memory: np.ndarray | None = None
) -> np.ndarray:
    """(1 + d) exp(−d) by (row of A, row of B).

    Rows end with one code for each of the `costs`, which add to d² where the codes differ. Any
    `memory` for the result must have room for B to be padded to a whole number of vectors.
    """
    n, d = len(B), B.shape[1] - len(costs)
    centre = B[:, :d].mean(axis=0)  # which keeps the dot products from cancelling

    def points(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        Z = single(rows[:, :d] - centre)
        return Z, single(rows[:, d:].T), np.einsum("ij,ij->i", Z, Z)

    padded = np.vstack((B, B[[0] * (-n % blocks().lanes)]))
    size = len(A) * len(padded)
    K = (np.empty(size, np.float32) if memory is None else memory[:size]).reshape(len(A), -1)
    blocks().kernel(points(A), points(padded), single(costs), K)
    return K[:, :n]


def factor(K: np.ndarray, diagonal: np.ndarray, *outers: tuple[float, np.ndarray]) -> np.ndarray:
    """Cholesky's factor of K + Σ sign × A Aᵀ + the diagonal, and as much more as rounding needs.

    Only the lower triangle of the result counts.
    """
    jitter = JITTER
    while True:
        root = K.copy()
        for sign, A in outers:
            blocks().add_outer(root, single(A), sign)
        base = root.diagonal() + diagonal.clip(max=1e20)
        np.fill_diagonal(root, base + jitter * (1 + abs(base)))
        if blocks().cholesky(root) or jitter > 1 / JITTER:
            return root
        jitter *= JITTER_GROWTH


def divided(L: np.ndarray, B: np.ndarray, by_transpose: bool = False) -> np.ndarray:
    """L⁻¹ B or L⁻ᵀ B, for a `factor` L."""
    blocks().solve(L, result := np.array(B, np.float32, order="C"), by_transpose)
    return result

"""Matérn kernels on the patterns, each with a weight of either sign."""

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.metrics import euclidean_distances

from parzen._committee.nearby import log_distances
from parzen._core.accuracy import FLOAT32
from parzen._core.dense import MATERN
from parzen._core.geometry import Geometry
from parzen._core.signed import SignedPatterns

JITTER = 1e-4  # on the kernels' diagonal, which keeps α small enough for float32
FARTHEST = 30  # where a kernel is as good as 0, but not yet slow to compute


class Surface:
    """Σ_j α_j (1 + d_j) exp(−d_j), in float32. α is by (pattern, free target)."""

    def __init__(self, Z: np.ndarray, alpha: np.ndarray, n_targets: int) -> None:
        self.Z, self.alpha, self.n_targets = Z, alpha, n_targets
        self._patterns = SignedPatterns(Geometry(Z, np.ones(Z.shape[1])), alpha)

    def __call__(self, Z: np.ndarray, n_threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Its heights by (row, target), and each row's log distance to the nearest pattern."""
        sums, nearest = self._patterns.sums_and_nearest(Z, MATERN, FLOAT32, None, n_threads)
        return self.unfolded(sums[0, 0].T), log_distances(nearest)

    def unfolded(self, free: np.ndarray) -> np.ndarray:
        """The heights of classes add up to 0, so the last is not summed."""
        if free.shape[-1] == self.n_targets:
            return free
        return np.concatenate((free, -free.sum(axis=-1, keepdims=True)), axis=-1)


def whitened(Z: np.ndarray, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The factor L of the kernels among the patterns; and by (row of Z, pattern), the kernels times
    L⁻ᵀ. A ridge regression on those is a Gaussian process's, and its coefficients are Lᵀ α."""
    root = np.linalg.cholesky(_kernels(patterns, patterns) + JITTER * np.eye(len(patterns)))
    return root, solve_triangular(root, _kernels(Z, patterns).T, lower=True, overwrite_b=True).T


def _kernels(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """In float64, unlike the engine's blocks, since nearly equal patterns must be factored."""
    d = euclidean_distances(A.astype(np.float64), B.astype(np.float64)).clip(max=FARTHEST)
    return (1 + d) * np.exp(-d)

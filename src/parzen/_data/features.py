"""The feature map: from a table's cells to coordinates in which a kernel is round."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from parzen._core.runtime import matmul
from parzen._data.warps import Warp


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """z = ((warp(x) − origin) / sigma) @ matrix, in which every step is optional.

    With no origin, calling the map stops after the warp and leaves the division to the engine, as
    `scale`. The engine can then subtract coordinates as they were given, and lose no digit.

    Attributes
    ----------
    sigma : ndarray
        One for each feature that is kept.
    kept : ndarray, optional
        A mask of the features that have a coordinate.
    """

    sigma: np.ndarray
    warp: Warp | None = None
    origin: np.ndarray | None = None
    matrix: np.ndarray | None = None
    kept: np.ndarray | None = None

    def warped(self, X: np.ndarray) -> np.ndarray:
        return X if self.warp is None else self.warp(X)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Coordinates, which are round once they are multiplied by `scale`."""
        Z = self.warped(X)
        if self.origin is None:
            return Z
        with np.errstate(over="ignore", invalid="ignore"):
            Z = Z - self.origin
            Z = (Z if self.kept is None else Z[:, self.kept]) / self.sigma
            return Z if self.matrix is None else matmul(Z, self.matrix)

    @cached_property
    def scale(self) -> np.ndarray:
        if self.origin is None:
            return 1 / self.sigma
        return np.ones(len(self.sigma) if self.matrix is None else self.matrix.shape[1])

    def round(self, X: np.ndarray) -> np.ndarray:
        """Coordinates in which the kernel has width 1."""
        return self(X) * self.scale

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        """The rows that have these coordinates, under a map that keeps every feature."""
        if self.origin is not None:
            Z = Z if self.matrix is None else Z @ np.linalg.inv(self.matrix)
            Z = Z * self.sigma + self.origin
        return Z if self.warp is None else self.warp.inverse(Z)

    @cached_property
    def log_volume(self) -> float:
        """Of the kernel, after the warp. The matrix must be triangular."""
        stretched = 0.0 if self.matrix is None else np.log(self.matrix.diagonal()).sum()
        return float(np.log(self.sigma).sum() - stretched)

    def log_jacobian(self, X: np.ndarray) -> Any:
        """What the warp adds to each row's log density."""
        return np.zeros(len(X)) if self.warp is None else self.warp.log_slopes(X).sum(axis=1)

"""Looks up the training rows that are twins of a query."""

from typing import Any

import numpy as np

from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.signed import SignedPatterns
from parzen._data.encoding import GAP_CODE

WITHIN = Knots([Profile.TOPHAT], [1.0])
FAR_GAP = 1e6  # where a gap is put, in radii: near other gaps and nothing else


class TwinSums:
    """`scale`, by column, puts twins within 1 of each other. `values` are the targets."""

    def __init__(
        self,
        X: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        scale: np.ndarray,
        coded: list[int],
    ) -> None:
        used = np.flatnonzero(scale)
        is_coded = np.isin(used, coded)
        self.columns = np.r_[used[~is_coded], used[is_coded]]
        lowest = np.nan_to_num(np.fmin.reduce(X[:, used[~is_coded]], axis=0))
        self.gaps = np.r_[
            lowest - FAR_GAP / scale[used[~is_coded]], np.full(is_coded.sum(), GAP_CODE)
        ]
        geometry = Geometry(self._placed(X), scale[self.columns], n_coded=int(is_coded.sum()))
        self.patterns = SignedPatterns(geometry, np.c_[np.ones(len(X)), values], weights)

    def _placed(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X[:, self.columns]), self.gaps, X[:, self.columns])

    def sums(
        self, X: np.ndarray, is_unknown: Any, n_threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """By row, the weight of its twins; and by (target, row), the sum of theirs."""
        placed = self._placed(X)
        if np.ndim(is_unknown):
            placed[is_unknown[:, self.columns]] = np.nan
        sums = self.patterns.sums(placed, WITHIN, n_threads=n_threads)[0, 0]
        return sums[0], sums[1:]

"""Sums of Gaussian kernels that also give each level of some columns a probability."""

from typing import NamedTuple

import numpy as np

from parzen._core import runtime
from parzen._core.schedule import KNOT_WORK, RUN_WORK, SHARED_WORK


class LevelSums(NamedTuple):
    """The arrays of `log_sums` in levels.pyx."""

    origins: np.ndarray
    whiteners: np.ndarray
    tables: np.ndarray
    starts: np.ndarray
    centres: np.ndarray
    rates: np.ndarray
    heights: np.ndarray
    own: np.ndarray
    bonuses: np.ndarray
    loyalties: np.ndarray

    def __call__(
        self, Y: np.ndarray, levels: np.ndarray, n_threads: int | None, with_shares: bool = False
    ) -> np.ndarray:
        """In runs that are short enough for Ctrl-C to be answered."""
        *arrays, loyalties = map(np.ascontiguousarray, self)
        work = self.whiteners.size + self.centres.size + self.own.size + KNOT_WORK * len(self.own)
        found, step = np.empty((len(Y), 1 + levels.shape[1])), int(RUN_WORK / work) + 1
        for start in range(0, len(Y), step):
            some = [np.ascontiguousarray(each[start : start + step]) for each in (Y, levels)]
            threads = runtime.thread_count(n_threads) if work * len(some[0]) > SHARED_WORK else 1
            found[start : start + step] = runtime.vectorised("levels").log_sums(
                *some, *arrays, loyalties if with_shares else None, threads
            )
        return found

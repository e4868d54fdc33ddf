"""Sums of Gaussians that each have their own shape, which would each be a class to the engine."""

from typing import NamedTuple

import numpy as np

from parzen._core import runtime
from parzen._core.schedule import KNOT_WORK, RUN_WORK, SHARED_WORK


class Gaussians(NamedTuple):
    means: np.ndarray  # (kernels, features)
    whiteners: np.ndarray  # the inverses of their Cholesky factors
    log_heights: np.ndarray

    def log_sums(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """In runs that are short enough for Ctrl-C to be answered."""
        work = self.whiteners.size / 2 + KNOT_WORK * len(self.means)
        arrays = *map(np.ascontiguousarray, self[:2]), self.log_heights / np.log(2)
        logs, step = np.empty(len(X)), int(RUN_WORK / work) + 1
        for start in range(0, len(X), step):
            some = np.ascontiguousarray(X[start : start + step], np.float64)
            threads = runtime.thread_count(n_threads) if work * len(some) > SHARED_WORK else 1
            logs[start : start + step] = runtime.vectorised("clusters").log_density(
                some, *arrays, threads
            )
        return logs

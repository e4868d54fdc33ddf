"""The basis's terms times a matrix, without forming the ramps: all but one are 0 or 1."""

from typing import Any

import numpy as np
from scipy import sparse

from parzen._committee.basis import Basis
from parzen._core.ramps import add_ramps
from parzen._core.runtime import thread_count

SHARED_ROWS = 256  # below which a second thread costs more than it saves


class Product:
    """`matrix` is by (term, output), dense or sparse."""

    def __init__(self, basis: Basis, matrix: Any) -> None:
        s, n = basis.settings, basis.n_plain
        self.basis, self.plain = basis, matrix[:n]
        rises = matrix[n:].toarray() if sparse.issparse(matrix) else matrix[n:]
        self.rises = np.ascontiguousarray(rises * s["scales"][n:, None])
        self.bounds = np.searchsorted(s["ramped"], np.arange(len(s["numeric"]) + 1)).astype(
            np.int64
        )
        self.feet = np.empty_like(self.rises)
        for run in map(slice, self.bounds[:-1], self.bounds[1:], strict=False):
            own = self.rises[run]
            self.feet[run] = own.cumsum(axis=0) - own - s["means"][n:][run] @ own

    def __call__(self, terms: np.ndarray, bent: np.ndarray, n_threads: int | None) -> np.ndarray:
        """From what `Basis.plain` gives."""
        s, result = self.basis.settings, np.ascontiguousarray(terms @ self.plain)
        n_threads = thread_count(n_threads) if len(terms) > SHARED_ROWS else 1
        add_ramps(
            bent, self.bounds, s["starts"], s["slopes"], self.feet, self.rises, result, n_threads
        )
        return result

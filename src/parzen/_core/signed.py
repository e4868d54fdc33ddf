"""Sums of weight × kernel × value where weights and values have either sign."""

import math

import numpy as np

from parzen._core import runtime
from parzen._core.accuracy import FLOAT64, contract
from parzen._core.geometry import Geometry
from parzen._core.knots import Knots
from parzen._core.packing import Pack
from parzen._core.schedule import Request, runs
from parzen._core.sums import LEAST_WEIGHT


class SignedPatterns:
    """A geometry with values by (pattern, column), and weights, of either sign.

    A sum's error is within 1e-9 of Σ_j |w_j v_j| K(q, x_j). As in `Patterns`, a product below
    1e-230 of its column's largest counts as that much in this bound.
    """

    def __init__(
        self, geometry: Geometry, values: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        geometry.check(values, weights)
        terms = values if weights is None else values * weights[:, None]
        sizes = abs(terms)
        self.geometry, self._units = geometry, np.maximum(sizes.max(axis=0), np.finfo(float).tiny)
        self._terms, least = terms / self._units, min(sizes.min(axis=0) / self._units)
        # Far patterns may be skipped only if they cannot outweigh a near one of the least size.
        self._doublings = math.log2(geometry.sizes.max() / max(least, LEAST_WEIGHT))
        self._slots: dict[Pack, tuple[np.ndarray, np.ndarray | None]] = {}

    def sums(
        self,
        queries: np.ndarray | None,
        knots: Knots,
        *,
        tags: np.ndarray | None = None,
        n_threads: int | None = None,
    ) -> np.ndarray:
        """Σ_j w_j v_j K(q, x_j) by (knot, class, column, query). None stands for the patterns."""
        return self.sums_and_nearest(queries, knots, FLOAT64, tags, n_threads)[0]

    def sums_and_nearest(
        self,
        queries: np.ndarray | None,
        knots: Knots,
        dtype: np.dtype,
        tags: np.ndarray | None,
        n_threads: int | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """With each query's least squared distance, if the kernel decays. In float32, a sum has
        that precision's contract."""
        geometry, terms, n_columns = self.geometry, self._terms, len(self._units)
        accuracy = contract(knots, dtype, geometry.X.shape[1], self._doublings)
        n_threads = runtime.thread_count(n_threads, is_long=True)
        packed = geometry.packed(dtype, knots, accuracy, n_threads)
        if packed.pack not in self._slots:
            # One column can ride in the place of the weights, where it costs nothing.
            load = (terms[:, 0], None) if n_columns == 1 else (None, terms)
            self._slots[packed.pack] = packed.pack.by_slot(*load)
        request = Request(knots, *self._slots[packed.pack], accuracy, n_threads, is_signed=True)

        n_queries = len(geometry.X if queries is None else queries)
        result = np.empty((len(knots.rates), len(geometry.sizes), n_columns, n_queries))
        nearest = np.empty(n_queries)
        for run in runs(geometry, packed, request, queries, tags):
            nearest[run.rows] = run.nearest.min(axis=0)
            sums = run.sums[:, :, None] if n_columns == 1 else run.columns[:, :, :n_columns]
            if knots.profiles[0].decays:
                sums = sums * _decayed(knots, run.nearest)[:, :, None]
            if run.firsts is not None:
                sums = np.add.reduceat(sums, run.firsts, axis=1)
            result[..., run.rows] = sums
        return result * self._units[:, None], nearest


def _decayed(knots: Knots, u: np.ndarray) -> np.ndarray:
    """What each knot's sums are relative to, if the nearest pattern is at u."""
    depth = np.sqrt(np.maximum(u, 0)) if knots.profiles[0].takes_root else u
    return np.exp2(-np.multiply.outer(knots.rates, depth))

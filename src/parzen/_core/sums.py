"""Sums over each class of patterns of weight × kernel × value.

`Patterns.blocks` takes positive weights and works in logarithms, so nothing underflows.
It goes through the exact loop, or the fast Gauss transform where `shortcut.py` finds that faster.
"""

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parzen._core import runtime, shortcut
from parzen._core.accuracy import FLOAT64, Accuracy, contract
from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.packing import Pack
from parzen._core.schedule import RUN_NUMBERS, Request, runs

LEAST_WEIGHT = 1e-230  # relative to the largest; the engine's terms have a floor of 2**-900
FLOAT32_DOUBLINGS = 40  # float32's floor is 2**-90, and a sum needs the rest for its accuracy
NOTHING_NEGLIGIBLE = 1000  # halvings: beyond the floor
HELD_NUMBERS = 2**25  # results of the transform at a time, which bounds the memory
FEW_DOUBTED = 256  # queries: the exact loop takes so few sooner than it could build its tree
NEAREST_ONLY = Knots([Profile.GAUSSIAN], [1e9])  # so narrow that only the nearest patterns count


class Block(NamedTuple):
    """Results for some queries, which lie along the last axis of every array."""

    rows: np.ndarray | slice  # which queries
    sums: np.ndarray  # (knots, classes, rows): natural logarithms, except for moments
    nearest: np.ndarray  # (classes, rows): the least u; infinite if none, or if it overflows
    # Unless it was asked for, that may be 0 wherever the sum is not 0.
    columns: np.ndarray  # (knots, classes, columns, rows): means of values, or the largest shares
    sources: np.ndarray | None  # (classes, columns, rows): the patterns with those shares


class Patterns:
    """A geometry with positive weights, and values to average.

    Parameters
    ----------
    weights : ndarray of shape (n,), optional
    values : ndarray of shape (n, columns), optional
        To be averaged, each with its pattern's share of the sum.
    products : int
        For derivatives: also average each value times each of this many leading features.
    by_code : bool
        Likewise, then average each value times whether each code differs from the query's.
    """

    def __init__(
        self,
        geometry: Geometry,
        weights: np.ndarray | None = None,
        values: np.ndarray | None = None,
        products: int = 0,
        by_code: bool = False,
    ) -> None:
        geometry.check(weights, values)
        self.geometry, self.weights, self.values = geometry, weights, values
        n_values = 0 if values is None else values.shape[1]
        self._products = min(products, geometry.n_measured)
        self._n_values = n_values * (1 + self._products)
        self._n_split = n_values if by_code else 0
        self._unit = 1.0 if weights is None else weights.max()
        self._range = 1.0 if weights is None else 1 / max(weights.min() / self._unit, LEAST_WEIGHT)
        # A class weighs at most this many doublings more than its nearest pattern.
        self.doublings = math.log2(geometry.sizes.max() * self._range)
        self.fits_float32 = geometry.fits_float32 and self.doublings < FLOAT32_DOUBLINGS
        self._slots: dict[Pack, tuple[np.ndarray, np.ndarray | None]] = {}

    def _by_slot(self, pack: Pack) -> tuple[np.ndarray, np.ndarray | None]:
        if pack not in self._slots:
            shares = None
            if self.weights is not None and self._range > 1:
                shares = np.maximum(self.weights / self._unit, LEAST_WEIGHT)
            self._slots[pack] = pack.by_slot(shares, self.values, self._products)
        return self._slots[pack]

    def blocks(
        self,
        queries: np.ndarray | None,
        knots: Knots,
        *,
        tags: np.ndarray | None = None,
        ignored: np.ndarray | None = None,
        only_class: int | None = None,
        largest: int = 0,
        dtype: np.dtype = FLOAT64,
        accuracy: Accuracy | None = None,
        with_nearest: bool = False,
        n_threads: int | None = None,
    ) -> Iterator[Block]:
        """Yield the sums for every query, in blocks small enough that Ctrl-C is answered.

        Parameters
        ----------
        queries : ndarray of shape (m, p) or None
            float32 or float64. None stands for the patterns themselves.
        ignored : ndarray of shape (m, directions, measured features), optional
            For each query, orthonormal directions in which its scaled distances do not count.
        only_class : int, optional
            Sum over this class alone. The queries are then taken in the order given.
        largest : int
            Report this many of the largest terms instead of averaging values. Takes one knot.
        dtype : dtype
            float32 allows that precision, where it suits the kernel and the patterns.
        accuracy : Accuracy, optional
            By default, what the accuracy contract needs.
        with_nearest : bool
            Whether the distance to the nearest pattern is wanted for its own sake.
        """
        is_plain = ignored is only_class is accuracy is None and not (largest or with_nearest)
        X = self.geometry.X if queries is None else queries
        if is_plain and (jobs := self.shortcuts(X, knots, tags)):
            return self._transformed(X, knots, tags, jobs, n_threads)
        return self._exact(
            queries,
            knots,
            tags,
            ignored,
            only_class,
            largest,
            dtype,
            accuracy,
            n_threads,
            only_class is None,
        )

    @cached_property
    def _members(self) -> list[shortcut.Member]:
        codes = range(len(self.geometry.sizes))
        return [shortcut.Member(self.geometry, k, self.weights, self.values) for k in codes]

    def shortcuts(
        self, queries: np.ndarray, knots: Knots, tags: np.ndarray | None = None
    ) -> list[shortcut.Job]:
        """A job for each class, if the fast Gauss transform would speed up any of them."""
        if self._products or not shortcut.applies(self.geometry, knots, len(queries)):
            return []
        if queries.shape[1:] != self.geometry.X.shape[1:] or np.isnan(queries.min()):
            return []
        if not any(member.is_alike for member in self._members):
            return []
        jobs = [shortcut.Job(member, queries, tags) for member in self._members]
        return jobs if any(job.pays(rate) for job in jobs for rate in knots.rates) else []

    def _transformed(
        self,
        queries: np.ndarray,
        knots: Knots,
        tags: np.ndarray | None,
        jobs: list[shortcut.Job],
        n_threads: int | None,
    ) -> Iterator[Block]:
        shape, m = (len(knots.rates), len(jobs)), len(queries)
        if (numbers := math.prod(shape) * (1 + self._n_values)) * m > HELD_NUMBERS and m > 1:
            for half in (slice(m // 2), slice(m // 2, m)):
                own = None if tags is None else tags[half]
                for block in self.blocks(queries[half], knots, tags=own, n_threads=n_threads):
                    yield block._replace(rows=np.arange(m)[half][block.rows])
            return
        whole = Block(
            slice(m),
            np.empty((*shape, m)),
            np.zeros((len(jobs), m)),
            np.empty((*shape, self._n_values, m)),
            None,
        )
        for code, job in enumerate(jobs):
            is_fast = np.array([job.pays(rate) for rate in knots.rates])
            for k in np.flatnonzero(is_fast).tolist():
                found = job.sums(knots.rates[k], runtime.thread_count(n_threads))
                whole.sums[k, code], whole.columns[k, code], doubted = found
                self._fill(whole, queries, tags, doubted, knots, np.array([k]), code, n_threads)
            slow = np.flatnonzero(~is_fast)
            self._fill(
                whole, queries, tags, np.arange(m * bool(len(slow))), knots, slow, code, n_threads
            )
        for start in range(0, m, step := RUN_NUMBERS // numbers + 1):
            rows = slice(start, start + step)
            yield Block(rows, *(array[..., rows] for array in whole[1:4]), None)  # type: ignore[call-arg]

    def _fill(
        self,
        whole: Block,
        queries: np.ndarray,
        tags: np.ndarray | None,
        rows: np.ndarray,
        knots: Knots,
        places: np.ndarray,
        code: int,
        n_threads: int | None,
    ) -> None:
        """Put in the exact loop's results for some queries, some of the knots and one class."""
        if not len(rows):
            return
        is_few = len(rows) <= FEW_DOUBTED and len(knots.rates) == 1 and not self.geometry.is_packed
        patterns = self._unordered if is_few else self
        own, tags = knots.take(places.tolist()), None if tags is None else tags[rows]
        for block in patterns._exact(
            queries[rows], own, tags, only_class=code, n_threads=n_threads
        ):
            at = rows[block.rows]
            whole.sums[places[:, None], code, at] = block.sums[:, 0]
            whole.columns[places[:, None], code, :, at] = block.columns[:, 0].mT
            whole.nearest[code, at] = block.nearest[0]

    @cached_property
    def _unordered(self) -> Patterns:
        twin = copy.copy(self)
        twin.geometry, twin._slots = self.geometry.unordered(), {}
        return twin

    def _exact(
        self,
        queries: np.ndarray | None,
        knots: Knots,
        tags: np.ndarray | None,
        ignored: np.ndarray | None = None,
        only_class: int | None = None,
        largest: int = 0,
        dtype: np.dtype = FLOAT64,
        accuracy: Accuracy | None = None,
        n_threads: int | None = None,
        may_reorder: bool = True,
    ) -> Iterator[Block]:
        geometry, family = self.geometry, knots.profiles[0]
        if largest or not (family.decays and self.fits_float32):
            dtype = FLOAT64
        n_threads = runtime.thread_count(n_threads, is_long=True)
        accuracy = accuracy or contract(knots, dtype, geometry.X.shape[1], self.doublings)
        packed = geometry.packed(dtype, knots, accuracy, n_threads)
        if largest:  # fill the list even with terms that add nothing to the sum
            accuracy = accuracy._replace(negligible=NOTHING_NEGLIGIBLE)
        by_slot, n_split = self._by_slot(packed.pack), self._n_split
        request = Request(knots, *by_slot, accuracy, n_threads, largest, n_split=n_split)

        for rows, sums, nearest, columns, slots, firsts in runs(
            geometry, packed, request, queries, tags, ignored, only_class, may_reorder
        ):
            if firsts is not None:
                sums, nearest, columns = merge_pieces(sums, nearest, columns, firsts)
            if family == Profile.MOMENT:
                sums *= self._unit
            elif self._unit != 1:
                sums += math.log(self._unit)
            if self.values is not None and not largest:
                columns = self._unpadded(columns)
            sources = None if slots is None else packed.pack.row[slots.astype(np.intp)]
            yield Block(rows, sums, nearest, columns, sources)

    def _unpadded(self, columns: np.ndarray) -> np.ndarray:
        values, n_split = columns[:, :, : self._n_values], self._n_split * self.geometry.n_coded
        return np.concatenate((values, columns[:, :, -n_split:]), axis=2) if n_split else values

    def reach_all(
        self, block: Block, queries: np.ndarray, n_threads: int | None, **by_query: Any
    ) -> Block:
        """Fill the columns of queries that a compact kernel misses from their nearest patterns.

        `by_query` are the tags or the ignored directions that `blocks` was given.
        """
        missed = block.sums.max(axis=1) == -np.inf
        again = np.flatnonzero(missed.any(axis=0))
        if len(again):
            own: dict[str, Any] = {
                name: a if a is None else a[block.rows][again] for name, a in by_query.items()
            }
            for nearest in self.blocks(
                queries[block.rows][again],
                NEAREST_ONLY,
                largest=0 if block.sources is None else block.columns.shape[2],
                n_threads=n_threads,
                **own,
            ):
                at = again[nearest.rows]
                where = missed[:, None, None, at]
                block.columns[..., at] = np.where(where, nearest.columns, block.columns[..., at])
                if block.sources is not None:
                    block.sources[..., at] = nearest.sources
        return block


def merge_pieces(
    sums: np.ndarray, nearest: np.ndarray, columns: np.ndarray, firsts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join each run of pieces, from one of `firsts` to the next, into one class."""
    totals = np.logaddexp.reduceat(sums, firsts, axis=1)
    if columns.size:
        spread = totals.repeat(np.diff(firsts, append=len(nearest)), axis=1)
        columns = columns * np.exp(sums - np.where(spread > -np.inf, spread, 0))[:, :, None]
    columns = np.add.reduceat(columns, firsts, axis=1)
    return totals, np.minimum.reduceat(nearest, firsts, axis=0), columns

"""Weighted kernel sums over groups of patterns, a block of queries at a time."""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from parzen._core import runtime
from parzen._core.packing import Pack

if TYPE_CHECKING:
    from parzen._core.engine import Engine

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
LEAST_WEIGHT = 1e-230  # relative to the largest; the engine's terms have a floor of 2**-900


class Profile(IntEnum):
    """A function of the scaled squared distance u and a rate r. See profiles.pxd."""

    GAUSSIAN = 0  # 2 ** (-r u)
    EXPONENTIAL = 1  # 2 ** (-r sqrt(u))
    SQUARED = 2  # the square of the previous knot, whose rate is half of r
    TOPHAT = 3  # 1 where r u <= 1
    EPANECHNIKOV = 4  # 1 - r u, where positive
    BIWEIGHT = 5  # the square of that
    MOMENT = 6  # u ** k at the k-th knot, from 0

    @property
    def is_compact(self) -> bool:
        return 3 <= self <= 5


class Knots(NamedTuple):
    """Profiles and rates to sum in one pass. The first profile names the family of them all."""

    profiles: Sequence[Profile]
    rates: Sequence[float]


class Accuracy(NamedTuple):
    """When the engine subtracts coordinates, and what it skips. See layout.pxd."""

    rounding: float
    tolerance: float
    relative_tolerance: float
    negligible: float


class Block(NamedTuple):
    """Results for some queries, which lie along the last axis of every array."""

    rows: np.ndarray | slice  # which queries
    sums: np.ndarray  # (knots, groups, rows): natural logarithms, except for moments
    nearest: np.ndarray  # (groups, rows): the least u; infinite if none, or if it overflows
    columns: np.ndarray  # (knots, groups, columns, rows): means of values, or the largest shares
    sources: np.ndarray | None  # (groups, columns, rows): the patterns with those shares


class Patterns:
    """Patterns to sum over, packed on first use in each precision.

    The scaled squared distance from a query q to pattern j is
    ``u = stretch[j] * sum(((q - X[j]) * scale) ** 2)``.

    Parameters
    ----------
    X : ndarray of shape (n, p), float32 or float64
        Not copied, and never written to.
    scale : ndarray of shape (p,)
    groups : ndarray of shape (n,), optional
        Codes from 0 up, each of which occurs.
    weights, stretch : ndarray of shape (n,), optional
        Positive.
    tags : ndarray of shape (n,), optional
        Integers. A pattern is left out for the queries that have its tag.
    values : ndarray of shape (n, columns), optional
        To be averaged, each with its pattern's share of the sum.
    products : int
        Also average each value times each of this many leading columns of X.
    centred : bool
        Whether X is centred already.
    least_ordered : int
        The size that some group must pass before spatial order is worth its cost.
    """

    def __init__(
        self,
        X: np.ndarray,
        scale: np.ndarray,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        *,
        stretch: np.ndarray | None = None,
        tags: np.ndarray | None = None,
        values: np.ndarray | None = None,
        products: int = 0,
        centred: bool = False,
        least_ordered: int = 256,
    ) -> None:
        self.products, self.centred, self.least_ordered = products, centred, least_ordered
        n, p = X.shape
        self.groups = np.zeros(n, np.int8) if groups is None else groups
        sizes = np.array([n]) if groups is None else np.bincount(groups)
        by_row = (self.groups, weights, stretch, tags, values)
        if not (n and sizes.all() and scale.shape == (p,) and products <= p) or any(
            array is not None and len(array) != n for array in by_row
        ):
            raise ValueError("Every group needs a pattern, and every array one entry for each.")
        self.X, self.tags, self.values, self.sizes = X, tags, values, sizes

        self.unit_weight, weight_range = 1.0, 1.0
        if weights is not None:
            self.unit_weight = weights.max()
            weight_range = 1 / max(weights.min() / self.unit_weight, LEAST_WEIGHT)
            weights = (
                np.maximum(weights / self.unit_weight, LEAST_WEIGHT) if weight_range > 1 else None
            )
        if stretch is not None:
            scale, stretch = scale * math.sqrt(stretch.max()), stretch / stretch.max()
        self.scale, self.weights, self.stretch = scale, weights, stretch
        # A group weighs at most this many doublings more than its nearest pattern.
        self.doublings = math.log2(sizes.max() * weight_range)
        used = scale[scale > 0]
        self.fits_float32 = bool(
            self.doublings < 40
            and sizes.max() <= 2**20  # beyond this a float32 total drops small terms
            and n <= 2**24  # and tags are no longer exact
            and ((used > 1e-15) & (used < 1e15)).all()
        )
        self._engines: dict[tuple[np.dtype, str], tuple[Pack, Engine, int]] = {}

    def _engine(self, dtype: np.dtype, span: float, n_threads: int) -> tuple[Pack, "Engine", int]:
        key = (dtype, runtime.simd)
        if key not in self._engines:
            pack = Pack(self, dtype, span, n_threads)
            engine, tile = runtime.engine(dtype)
            self._engines[key] = pack, engine(pack), tile
        return self._engines[key]

    def _accuracy(self, knots: Knots, dtype: np.dtype) -> Accuracy:
        single = dtype == FLOAT32
        rounding = (self.X.shape[1] / 2 + 8) * 2.0 ** (-24 if single else -53)
        tolerance, relative, skipped = (1.2e-3, 9e-5, 1e-5) if single else (5e-10, 2e-13, 2e-10)
        if knots.profiles[0] == Profile.MOMENT:
            tolerance, relative = 0, 1e-10
        elif knots.profiles[0].is_compact and len(knots.rates) > 1:
            tolerance = 0  # only one edge is watched, so always subtract
        negligible = self.doublings - math.log2(skipped)
        return Accuracy(rounding, tolerance / max(knots.rates), relative, negligible)

    def blocks(
        self,
        queries: np.ndarray | None,
        knots: Knots,
        *,
        tags: np.ndarray | None = None,
        group: int | None = None,
        largest: int = 0,
        dtype: np.dtype = FLOAT64,
        accuracy: Accuracy | None = None,
        n_threads: int | None = None,
    ) -> Iterator[Block]:
        """Yield the sums for every query, in blocks small enough that Ctrl-C is answered.

        Parameters
        ----------
        queries : ndarray of shape (m, p) or None
            float32 or float64. None stands for the patterns themselves.
        group : int, optional
            Sum over this group alone. The queries are then taken in the order given.
        largest : int
            Report this many of the largest terms instead of averaging values. Takes one knot.
        dtype : dtype
            float32 allows that precision, where it suits the kernel and the patterns.
        accuracy : Accuracy, optional
            By default, what the accuracy contract needs.
        """
        family = knots.profiles[0]
        if largest or family > Profile.SQUARED or not self.fits_float32:
            dtype = FLOAT64
        n_threads = runtime.thread_count(n_threads)
        accuracy = accuracy or self._accuracy(knots, dtype)
        span = (1 if family.is_compact else accuracy.negligible) / max(knots.rates)
        span **= 2 if family == Profile.EXPONENTIAL else 1
        pack, engine, tile = self._engine(dtype, span, n_threads)
        if largest:  # fill the list even with terms that add nothing to the sum
            accuracy = accuracy._replace(negligible=1000)

        n, p = self.X.shape
        order = None
        if queries is None:
            queries = self.X
            order = pack.order if len(pack.boxed) or len(self.sizes) > 1 else None
        elif len(pack.boxed) and len(queries) > tile and group is None:
            order = pack.sort(queries, np.arange(len(queries)), np.array([0, len(queries)]), tile)
        m = len(queries)
        if queries.shape != (m, p) or (tags is not None and len(tags) != m):
            raise ValueError("Queries need the patterns' features, and one tag each.")

        # A few queries cannot occupy every thread, so large groups are summed in pieces.
        roots, firsts = pack.roots, None
        if group is not None:
            roots, n = roots[group : group + 1], self.sizes[group]
        elif m <= 256 and n > 2**15 and not largest and family != Profile.MOMENT:
            roots, firsts = pack.pieces(2**15, levels=6 if p > 3 else 1)
        n_columns = largest or (0 if pack.values is None else pack.values.shape[1])
        work = n * (p + len(knots.rates) * (10 + n_columns))  # multiply-adds a query
        memory = p + len(roots) * (1 + len(knots.rates) * (1 + n_columns))
        tiles = min(int(4e9 * n_threads / work), 2**19 // memory) // tile
        step = tile * max(tiles // n_threads * n_threads, min(n_threads, max(tiles, 2)))
        if work * max(m, 8) < 5e5:
            n_threads = 1
        profiles, rates = np.array(knots.profiles, np.int64), np.array(knots.rates, dtype)

        for start in range(0, m, step):
            rows = slice(start, start + step) if order is None else order[start : start + step]
            sums, nearest, columns, slots = engine.run(
                np.ascontiguousarray(queries[rows], dtype),
                None if tags is None else np.ascontiguousarray(tags[rows], dtype),
                roots,
                profiles,
                rates,
                n_columns,
                largest > 0,
                accuracy,
                n_threads,
            )
            if firsts is not None:
                sums, nearest, columns = merge_pieces(sums, nearest, columns, firsts)
            if family == Profile.MOMENT:
                sums *= self.unit_weight
            elif self.unit_weight != 1:
                sums += math.log(self.unit_weight)
            if self.values is not None and not largest:
                columns = columns[:, :, : self.values.shape[1] * (1 + self.products)]
            sources = None if slots is None else pack.row[slots.astype(np.intp)]
            yield Block(rows, sums, nearest, columns, sources)

    def reach_all(
        self, block: Block, queries: np.ndarray, tags: np.ndarray | None, n_threads: int | None
    ) -> Block:
        """Fill the columns of queries that a compact kernel misses from their nearest patterns."""
        missed = block.sums.max(axis=1) == -np.inf
        again = np.flatnonzero(missed.any(axis=0))
        if len(again):
            for nearest in self.blocks(
                queries[block.rows][again],
                Knots([Profile.GAUSSIAN], [1e9]),
                tags=None if tags is None else tags[block.rows][again],
                largest=0 if block.sources is None else block.columns.shape[2],
                n_threads=n_threads,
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
    """Join each run of groups, from one of `firsts` to the next, into one."""
    totals = np.logaddexp.reduceat(sums, firsts, axis=1)
    if columns.size:
        spread = totals.repeat(np.diff(firsts, append=len(nearest)), axis=1)
        columns = columns * np.exp(sums - np.where(spread > -np.inf, spread, 0))[:, :, None]
    columns = np.add.reduceat(columns, firsts, axis=1)
    return totals, np.minimum.reduceat(nearest, firsts, axis=0), columns

"""Lays patterns out as the engine reads them. layout.pxd describes each array."""

from typing import TYPE_CHECKING, Any

import numpy as np

from parzen._core import runtime, tree

if TYPE_CHECKING:
    from parzen._core.geometry import Geometry

ROWS = 4  # simd.pxd
LEAF = 64
SHARED_VALUES = 20_000  # with fewer, waking a second thread costs more than it saves
MAX_BOXED = 16  # a box over some features still bounds the distance, at a bounded cost
SURVEYED = 128  # rows, which place a centre well enough for rounding and for boxes
WORTH_ORDERING = 1.5  # times the span: narrower data leave too few leaves to skip


def survey(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's centre and width, from the middle 80% of a sample of rows."""
    sample = np.sort(X[:: len(X) // SURVEYED + 1], axis=0)
    inner = sample[len(sample) // 10 : len(sample) - len(sample) // 10].astype(np.float64)
    with np.errstate(over="ignore"):
        return (inner / len(inner)).sum(axis=0).clip(inner[0], inner[-1]), inner[-1] - inner[0]


def neighbourly_order(X: np.ndarray, leaf: int) -> np.ndarray:
    """An order of the rows in which each run of `leaf` is compact."""
    centre, widths = survey(X)
    widest, bounds = np.argsort(-widths)[:MAX_BOXED], np.array([0, len(X)])
    scale = np.ones(X.shape[1])
    return tree.spatial_order(X, np.arange(len(X)), bounds, widest, centre, scale, leaf, 1)


class Pack:
    """A geometry in one precision, sorted by class, then in space if that lets leaves be skipped.

    `span` is the scaled squared distance at which skipping starts.
    """

    leaf_size = LEAF

    def __init__(self, source: Geometry, dtype: np.dtype, span: float, n_threads: int) -> None:
        X, sizes = source.X, source.sizes
        self.patterns = np.ascontiguousarray(X, dtype)
        self.scale = np.ascontiguousarray(source.scale, dtype)
        frames: list[Any] = [np.ascontiguousarray(array, dtype) for array in source.frames or ()]
        self.origins, self.matrices = frames or [None, None]
        self.n_measured = source.n_measured
        self._n_threads = n_threads if X.size > SHARED_VALUES else 1
        centre, widths = survey(self.patterns)
        self.centre = (centre * (not source.centred)).astype(dtype)
        with np.errstate(over="ignore"):
            widths = (widths * source.scale)[: self.n_measured] ** 2
            self.boxed = np.argsort(-widths, kind="stable")[:MAX_BOXED].astype(np.int64)
            # Boxes lie apart only along the features that a tree of this depth gets to split.
            split = self.boxed[: int(sizes.max() // LEAF).bit_length()]
            if (
                sizes.max() <= source.least_ordered
                or not widths[split].sum() > WORTH_ORDERING * span
            ):
                self.boxed = self.boxed[:0]

        bounds = np.concatenate(([0], sizes.cumsum()))
        rows = self.sort(self.patterns, np.argsort(source.classes, kind="stable"), bounds, LEAF)
        self.order = rows
        # A class is padded with weightless copies of its last pattern.
        padding = -sizes % ROWS
        ends = bounds[1:].repeat(padding)
        self.row = np.insert(rows, ends, rows[ends - 1]) if len(ends) else rows
        bounds[1:] += padding.cumsum()
        self.filled = np.concatenate(([True], self.row[1:] != self.row[:-1])).astype(dtype)
        self.stretch, self.tags = (
            None if array is None else array[self.row].astype(dtype, copy=False)
            for array in (source.stretch, source.tags)
        )
        self.roots, self.nodes = tree.build_nodes(bounds, LEAF)
        self.packed, self.norms, self.boxes, self.largest_norm, self.least_stretch = tree.pack(
            self.patterns,
            self.row,
            self.centre,
            self.scale,
            self.stretch,
            self.nodes,
            self.boxed,
            self.n_measured,
            self.n_threads,
        )

    @property
    def n_threads(self) -> int:
        return runtime.thread_count(self._n_threads)

    def by_slot(
        self, weights: np.ndarray | None, values: np.ndarray | None, products: int = 0
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Weights, and weighted values with their products, in the order of the slots."""
        dtype, slots = self.filled.dtype, self.filled
        if weights is not None:
            slots = (slots * weights.take(self.row)).astype(dtype, copy=False)
        if values is not None:
            values = np.ascontiguousarray(values, dtype)
            values = tree.pack_values(
                values, self.patterns, products, self.row, slots, ROWS, self.n_threads
            )
        return slots, values

    def sort(self, X: np.ndarray, rows: np.ndarray, bounds: np.ndarray, leaf: int) -> np.ndarray:
        """Each run of rows between two bounds, reordered so that neighbours share a leaf."""
        if not len(self.boxed):
            return rows
        centre, scale = self.centre.astype(np.float64), self.scale.astype(np.float64)
        return tree.spatial_order(X, rows, bounds, self.boxed, centre, scale, leaf, self.n_threads)

    def pieces(self, size: int, levels: int) -> tuple[np.ndarray, np.ndarray]:
        """Roots of subtrees that cover each class, and the index of each class's first.

        Nodes of more than `size` slots are halved, up to `levels` times.
        """
        roots = self.roots
        for _ in range(levels):
            large = self.nodes[roots, 1] - self.nodes[roots, 0] > size
            if not large.any():
                break
            roots = np.sort(np.concatenate((roots + large, self.nodes[roots[large], 2])))
        return roots, np.searchsorted(roots, self.roots)

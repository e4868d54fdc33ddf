"""Lays patterns out as the engine reads them. layout.pxd describes each array."""

import numpy as np

from parzen._core import runtime, tree

ROWS = 4  # simd.pxd
LEAF = 64
MAX_BOXED = 16  # a box over some features still bounds the distance, at a bounded cost


def survey(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's centre and width, from the middle 80% of a sample of rows."""
    sample = np.sort(X[:: len(X) // 128 + 1], axis=0)
    inner = sample[len(sample) // 10 : len(sample) - len(sample) // 10].astype(np.float64)
    with np.errstate(over="ignore"):
        return (inner / len(inner)).sum(axis=0).clip(inner[0], inner[-1]), inner[-1] - inner[0]


class Pack:
    """Patterns in one precision, sorted by group, then in space if that lets leaves be skipped.

    `span` is the scaled squared distance at which skipping starts. The other arguments are those
    of `sums.Patterns`, with weights and stretches of at most 1.
    """

    leaf_size = LEAF

    def __init__(
        self,
        X: np.ndarray,
        scale: np.ndarray,
        groups: np.ndarray,
        weights: np.ndarray | None,
        stretch: np.ndarray | None,
        tags: np.ndarray | None,
        values: np.ndarray | None,
        *,
        dtype: np.dtype,
        span: float,
        centred: bool,
        n_threads: int,
    ) -> None:
        self.patterns = np.ascontiguousarray(X, dtype)
        self.scale = np.ascontiguousarray(scale, dtype)
        self.n_threads = n_threads if X.size > 20_000 else 1
        centre, widths = survey(self.patterns)
        self.centre = (centre * (not centred)).astype(dtype)
        with np.errstate(over="ignore"):
            widths = (widths * scale) ** 2
            self.boxed = np.argsort(-widths, kind="stable")[:MAX_BOXED].astype(np.int64)
            if len(X) <= 8 * LEAF or not widths[self.boxed].sum() > 1.5 * span:
                self.boxed = self.boxed[:0]

        sizes = np.bincount(groups)
        bounds = np.concatenate(([0], sizes.cumsum()))
        rows = self.sort(self.patterns, np.argsort(groups, kind="stable"), bounds, LEAF)
        self.order = rows
        # A group is padded with weightless copies of its last pattern.
        padding = -sizes % ROWS
        repeats = np.ones(len(rows), np.int64)
        repeats[bounds[1:] - 1] += padding
        self.row = rows.repeat(repeats)
        self.is_padding = np.concatenate(([False], self.row[1:] == self.row[:-1]))
        bounds[1:] += padding.cumsum()

        def by_slot(array: np.ndarray | None) -> np.ndarray | None:
            return None if array is None else array[self.row].astype(dtype, copy=False)

        self.weights = (~self.is_padding).astype(dtype)
        if weights is not None:
            self.weights *= weights[self.row]
        self.stretch, self.tags, self.values = by_slot(stretch), by_slot(tags), None
        if values is not None:
            self.values = np.zeros((len(self.row), -(-values.shape[1] // ROWS) * ROWS), dtype)
            self.values[:, : values.shape[1]] = values[self.row] * self.weights[:, None]
        self.roots, self.nodes = tree.build_nodes(bounds, LEAF)
        self.packed, self.norms, self.boxes, self.largest_norm, self.least_stretch = tree.pack(
            self.patterns,
            self.row,
            self.centre,
            self.scale,
            self.stretch,
            self.nodes,
            self.boxed,
            self.n_threads,
        )

    def sort(self, X: np.ndarray, rows: np.ndarray, bounds: np.ndarray, leaf: int) -> np.ndarray:
        """Each run of rows between two bounds, reordered so that neighbours share a leaf."""
        if not len(self.boxed):
            return rows
        centre, scale = self.centre.astype(np.float64), self.scale.astype(np.float64)
        n_threads = runtime.thread_count(self.n_threads)
        return tree.spatial_order(X, rows, bounds, self.boxed, centre, scale, leaf, n_threads)

    def pieces(self, size: int, levels: int) -> tuple[np.ndarray, np.ndarray]:
        """Roots of subtrees that cover each group, and the index of each group's first.

        Nodes of more than `size` slots are halved, up to `levels` times.
        """
        roots = self.roots
        for _ in range(levels):
            large = self.nodes[roots, 1] - self.nodes[roots, 0] > size
            if not large.any():
                break
            roots = np.sort(np.concatenate((roots + large, self.nodes[roots[large], 2])))
        return roots, np.searchsorted(roots, self.roots)

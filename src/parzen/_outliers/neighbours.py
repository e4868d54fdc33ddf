"""Each query's nearest rows, in a time that does not grow with the table.

A long table is halved across its longest direction, again and again, down to *leaves*. A query is
compared with the rows of its own leaf alone. The halves overlap, so it also sees past the cuts.
"""

import numpy as np

from parzen._core import runtime
from parzen._core.schedule import RUN_WORK, SHARED_WORK

LEAF = 1024  # rows
OVERLAP, MAX_OVERLAP = 0.05, 1500  # by which each side reaches past a cut: a share, or so many rows
SURVEYED = 128  # rows that show the longest directions
N_AXES = 12  # the table's longest directions, among which each cut's is sought
TAME = 4.0  # a value counts as at most so far out, in choosing them
LONGEST = 1e15  # of a coordinate, so that float32 holds any sum of them
TASK = 256  # queries that a thread takes at a time


class Neighbours:
    """Of rows whose last `n_coded` columns are codes. A query does not see those with its tag."""

    def __init__(self, Z: np.ndarray, n_coded: int, tags: np.ndarray) -> None:
        self.Z, self.n_coded, self.tags = Z, n_coded, tags
        self.cuts: list[tuple[np.ndarray, np.ndarray]] = []  # by depth: directions and places
        self.leaves = np.arange(len(Z))[None]
        if len(Z) > LEAF:
            with runtime.serial_blas():
                some = self._measured(Z[:: len(Z) // SURVEYED]).clip(-TAME, TAME)
                self.axes = _signed(np.linalg.svd(some - some.mean(axis=0), False)[2][:N_AXES]).T
                turned = self._turned(Z)
                while self.leaves.shape[1] > LEAF:
                    self._halve(turned)

    def _measured(self, Z: np.ndarray) -> np.ndarray:
        """Codes run from the commonest, so they can stand for whether a level is that one."""
        Z = np.where(np.isnan(Z), 0, Z)
        codes = Z[:, Z.shape[1] - self.n_coded :]
        np.minimum(codes, 1, out=codes)
        return Z.clip(-LONGEST, LONGEST, out=Z)

    def _turned(self, Z: np.ndarray) -> np.ndarray:
        return runtime.matmul(self._measured(Z), self.axes).astype(np.float32)

    def _halve(self, turned: np.ndarray) -> None:
        size, rows = self.leaves.shape[1], turned.take(self.leaves, axis=0)
        some = rows[:, :: size // SURVEYED]
        some = (some - np.median(some[:, ::8], axis=1, keepdims=True)).clip(-TAME, TAME)
        directions = _signed(np.linalg.eigh(some.mT @ some)[1][..., -1])
        places = (rows @ directions[..., None])[..., 0]
        order, half = np.argsort(places, axis=1), size // 2 + min(int(OVERLAP * size), MAX_OVERLAP)
        middles = np.take_along_axis(places, order[:, [(size - 1) // 2, size // 2]], axis=1)
        ordered = np.take_along_axis(self.leaves, order, axis=1)
        self.cuts.append((directions, middles.mean(axis=1)))
        self.leaves = np.hstack((ordered[:, :half], ordered[:, -half:])).reshape(-1, half)

    def _leaf_of(self, queries: np.ndarray) -> np.ndarray:
        leaf = np.zeros(len(queries), np.intp)
        turned = self._turned(queries) if self.cuts else queries
        for directions, places in self.cuts:
            along = np.einsum("ij,ij->i", turned, directions.take(leaf, axis=0))
            leaf = 2 * leaf + (along > places[leaf])
        return leaf

    def __call__(
        self, queries: np.ndarray, tags: np.ndarray, k: int, n_threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """By (query, neighbour), their positions and distances, nearest first: −1 and infinity
        where there are too few. A NaN in a query does not count."""
        order = np.argsort(leaf := self._leaf_of(queries))
        found, distances = np.empty((len(queries), k), np.intp), np.empty((len(queries), k))
        work = self.leaves.shape[1] * (self.Z.shape[1] + k)
        for start in range(0, len(order), step := int(RUN_WORK / work) + 1):  # to answer Ctrl-C
            runtime.checkpoint()
            own = leaf[rows := order[start : start + step]]
            starts = np.union1d(np.flatnonzero(np.diff(own)) + 1, np.arange(0, len(rows), TASK))
            found[rows], distances[rows] = runtime.vectorised("nearest", 32).nearest(
                self.Z,
                self.tags,
                self.n_coded,
                self.leaves[own[starts]],
                queries.take(rows, axis=0),
                tags[rows],
                np.append(starts, len(rows)).astype(np.intp),
                k,
                runtime.threads_now(runtime.thread_count(n_threads), True)
                if work * len(rows) > SHARED_WORK
                else 1,
            )
        return found, distances


def _signed(directions: np.ndarray) -> np.ndarray:
    """LAPACK's signs are arbitrary."""
    return np.where(directions.sum(axis=1, keepdims=True) < 0, -directions, directions)

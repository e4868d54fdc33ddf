"""What the kernels of a mixture say of the columns of levels.

In each such column a kernel has a level of its own, and its cluster has frequencies f. Then

    P(level) = loyalty × [it is the kernel's own] + (1 − loyalty) × f(level)

and the columns are independent of each other, and of the numbers, within one kernel.
"""

from typing import NamedTuple

import numpy as np

GAP = -1
UNSEEN = 1e-15  # the frequency of a level that no row has, so that a held-out score is finite
LEAST_SEEN = 100 * UNSEEN  # and the least of any other


def starts_of(n_levels: tuple[int, ...]) -> np.ndarray:
    """The levels of all the columns are numbered in one run. Each column has one more than its
    own, which stands for any that no training row had."""
    return np.concatenate(([0], np.cumsum(np.add(n_levels, 1, dtype=np.intp))))


def numbered(cells: np.ndarray, n_levels: tuple[int, ...]) -> np.ndarray:
    """From each column's own codes, with NaN for a gap, to that numbering."""
    codes = np.where(cells == np.rint(cells).clip(0, n_levels), cells, n_levels)
    places = np.where(np.isnan(cells), GAP, codes + starts_of(n_levels)[:-1])
    return np.ascontiguousarray(places, np.intp)


def coded(levels: np.ndarray, n_levels: tuple[int, ...]) -> np.ndarray:
    """The inverse of `numbered`."""
    return np.where(levels == GAP, np.nan, levels - starts_of(n_levels)[:-1])


def drawn(frequencies: np.ndarray, clusters: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """A code in one column for each of some clusters, given even chances from 0 to 1."""
    ends = frequencies.cumsum(axis=1)
    ends = ends / ends[:, -1:] + np.arange(len(ends))[:, None]
    codes = ends.ravel().searchsorted(clusters + chances, "right") - clusters * ends.shape[1]
    return codes.clip(0, ends.shape[1] - 2)


class Levels(NamedTuple):
    n_levels: tuple[int, ...]  # by column
    frequencies: np.ndarray  # by (cluster, numbered level)
    loyalties: np.ndarray  # by (cluster, column), below 1
    clusters: np.ndarray  # by kernel; the same throughout one of the mixture's parts
    own: np.ndarray  # by (kernel, column), numbered

    @classmethod
    def joined(cls, parts: list[Levels]) -> Levels:
        firsts = np.cumsum([0, *(len(part.loyalties) for part in parts[:-1])])
        parts = [p._replace(clusters=p.clusters + k) for p, k in zip(parts, firsts, strict=True)]
        arrays = zip(*(part[1:] for part in parts), strict=True)
        return cls(parts[0].n_levels, *map(np.concatenate, arrays))

    @property
    def spans(self) -> list[slice]:
        """Of each column's numbered levels."""
        starts = starts_of(self.n_levels).tolist()
        return list(map(slice, starts[:-1], starts[1:], strict=True))

    def take(self, which: np.ndarray) -> Levels:
        return self._replace(clusters=self.clusters[which], own=self.own[which])

    def of(self, columns: list[int]) -> Levels | None:
        if not columns:
            return None
        n_levels, spans = tuple(self.n_levels[c] for c in columns), self.spans
        moves = starts_of(n_levels)[:-1] - starts_of(self.n_levels)[columns]
        frequencies = np.hstack([self.frequencies[:, spans[c]] for c in columns])
        own = self.own[:, columns] + moves
        return Levels(n_levels, frequencies, self.loyalties[:, columns], self.clusters, own)

    def chances(self, column: int, codes: np.ndarray) -> np.ndarray:
        """By kernel, that of any of some codes in one column."""
        levels, loyalty = codes + self.spans[column].start, self.loyalties[self.clusters, column]
        shared = self.frequencies[:, levels].sum(axis=1)[self.clusters]
        return loyalty * np.isin(self.own[:, column], levels) + (1 - loyalty) * shared

    def draws(self, chances: np.ndarray) -> np.ndarray:
        """A row of codes from each kernel, given even chances by (kernel, column)."""
        codes = np.empty(chances.shape)
        for c, span in enumerate(self.spans):
            loyalty = self.loyalties[self.clusters, c]
            rest = (chances[:, c] - loyalty) / (1 - loyalty)
            shared = drawn(self.frequencies[:, span], self.clusters, rest)
            codes[:, c] = np.where(rest < 0, self.own[:, c] - span.start, shared)
        return codes

    def terms(self, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `_core/levels.pyx`, given each part's first kernel. In base 2, the logarithm of what
        a part gives each level; the factor on that for a kernel's own; and the share of the latter
        that is loyalty."""
        shared = self.frequencies * (1 - self.loyalties).repeat(np.add(self.n_levels, 1), axis=1)
        loyalties = self.loyalties[self.clusters]
        at_own = shared[self.clusters[:, None], self.own]
        tables = np.log2(shared[self.clusters[firsts]])
        return tables, np.log2(1 + loyalties / at_own), loyalties / (loyalties + at_own)

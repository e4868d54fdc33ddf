"""A table as the neighbours and the cells see it: tamed numbers, and levels by their frequency."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from parzen._data.encoding import gap_coded
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import distinct_rows
from parzen._outliers.taming import Taming

MAX_FLAGS = 12  # levels of a column, after its commonest, that each get a column of yes or no
LEAST_FLAGGED = 10  # rows that such a level needs


class Frequencies(NamedTuple):
    """Of one column's levels, among which a gap is one."""

    codes: np.ndarray  # ascending
    places: np.ndarray  # of each, from 0 for the commonest
    counts: np.ndarray  # of the groups of rows that have each, descending

    @classmethod
    def of(cls, cells: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> Frequencies:
        """Ties go by first row, and so not by code."""
        codes, first, levels = np.unique(gap_coded(cells), return_index=True, return_inverse=True)
        some, pairs = distinct_rows(levels, groups)
        counts = np.bincount(levels[some], np.bincount(pairs, weights) / np.bincount(pairs))
        order = np.lexsort((first, -counts))
        return cls(codes, np.argsort(order), counts[order])

    @property
    def n_flags(self) -> int:
        return min(int(np.sum(self.counts[1:] >= LEAST_FLAGGED)), MAX_FLAGS)

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """Each level's place. A new one comes last."""
        at = self.codes.searchsorted(cells := gap_coded(cells)).clip(max=len(self.codes) - 1)
        return np.where(self.codes[at] == cells, self.places[at], len(self.codes))

    def flags(self, places: np.ndarray) -> np.ndarray:
        """A yes or no for each common level but the first. A rarer one leaves them unknown."""
        flags = np.equal.outer(places, np.arange(self.n_flags) + 1)
        return np.where(places[:, None] <= self.n_flags, flags, np.nan)

    def rarities(self, places: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
        """The normal deviate that as few rows pass as have a level this rare. A row that is in the
        counts is taken out of them, so a new level is ordinary if most levels were seen once."""
        others = np.append(self.counts, 0)[places] - is_counted
        ascending = self.counts[::-1]
        as_rare = np.r_[0, ascending.cumsum()][ascending.searchsorted(others + 1, "right")]
        return -ndtri(((as_rare - is_counted).clip(0) + 0.5) / (self.counts.sum() + 1) / 2)


class TamedTable:
    """A *point* has a tamed value for each number, and then a place for each level. `some` are a
    sample of the rows."""

    def __init__(self, rows: Rows, some: Rows, schema: Schema) -> None:
        self.coded, groups = schema.coded, np.asarray(rows.groups)
        self.numeric = sorted(set(range(schema.n_columns)) - set(self.coded))
        self.tamings = [Taming.of(some.X[:, f], some.weights) for f in self.numeric]
        self.frequencies = [Frequencies.of(rows.X[:, f], groups, rows.weights) for f in self.coded]
        self.owners = np.array(self.numeric + self.coded)  # of a point's coordinates
        n_flags = [own.n_flags for own in self.frequencies]
        self.flag_owners = np.repeat(self.owners, [1] * len(self.numeric) + n_flags)

    def points(self, X: np.ndarray, is_unknown: np.ndarray) -> np.ndarray:
        """With NaN for an unknown cell, and for a number's gap."""
        Z = np.empty(X.shape[::-1])
        readers: list[Any] = [*self.tamings, *self.frequencies]
        for z, f, read in zip(Z, self.owners, readers, strict=True):
            z[:] = read(X[:, f])
            z[is_unknown[:, f]] = np.nan
        return np.ascontiguousarray(Z.T)

    def flagged(self, points: np.ndarray) -> np.ndarray:
        """The tamed numbers, and then the flags of each column of levels."""
        numbers, places = np.split(points, [len(self.numeric)], axis=1)
        flags = [own.flags(x) for x, own in zip(places.T, self.frequencies, strict=True)]
        return np.hstack((numbers, *flags)) if flags else points

    def rarities(self, points: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
        """By (row, column of levels); 0 where it is unknown."""
        found = np.zeros((len(points), len(self.coded)))
        for k, levels in enumerate(self.frequencies):
            is_known = ~np.isnan(places := points[:, len(self.numeric) + k])
            found[is_known, k] = levels.rarities(places[is_known].astype(int), is_counted[is_known])
        return found

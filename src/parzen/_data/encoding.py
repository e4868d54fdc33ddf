"""The first step of the feature map: from cells to numbers with no gaps, and codes.

The coordinates come in this order:

1. each numeric column, with its mean in place of a gap;
2. what a search has learned: how far each gap lies from a value, then each level's scores;
3. for any other numeric column with gaps, whether this is one;
4. each categorical column's code, in which a gap is one more level.

A coordinate is NaN where training can say nothing about the cell: for a gap in a column that never
had one, and for the scores of an unseen level. Distances then leave that coordinate out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from parzen._data.fields import UNSEEN
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.tables import columns_with

UNKNOWN = np.inf  # a cell to leave out, even if a gap there would say something
GAP_CODE = -2.0
# Adds up a function of rows over a whole table, whether that is here or in shards.
Total = Callable[[Callable[[Rows], np.ndarray]], np.ndarray]
LevelScores = dict[int, dict[Any, np.ndarray]]  # by column, then by level; None stands for a gap


@dataclass(frozen=True, eq=False)
class Encoding:
    n_levels: np.ndarray  # by column, not counting gaps; −1 for a numeric column
    has_gaps: np.ndarray  # by column, in the training rows
    fills: np.ndarray  # by column: the warped mean of the known values
    gap_distances: dict[int, float]  # by column, in warped units
    n_learned_gaps: int  # how many of those come before the scores
    scores: dict[int, np.ndarray]  # by column, a row for each level and then one for a gap

    @classmethod
    def of(
        cls,
        schema: Schema,
        warp: Callable[[np.ndarray], np.ndarray],
        some: Rows,
        total: Total | None = None,
        gap_distances: dict[int, float] | None = None,
        level_scores: LevelScores | None = None,
    ) -> Encoding | None:
        """For the table that `total` adds up, or else for `some`. None if the cells will do.

        A gap that has no learned distance lies one standard deviation from the mean, as a value
        that is not known does on average.
        """
        total, learned = total or (lambda function: function(some)), gap_distances or {}
        has_gaps = total(_gap_flags) > 0
        if not (has_gaps.any() or schema.coded or learned or level_scores):
            return None
        n_levels = np.full(schema.n_columns, -1)
        n_levels[schema.coded] = [len(schema.fields[k].levels) for k in schema.coded]
        fills, spreads = _known_moments(warp, some, total)
        gapped = np.flatnonzero(has_gaps & (n_levels < 0)).tolist()
        others = {k: spreads[k] or 1.0 for k in gapped if k not in learned}
        scores = {k: _table(schema, k, by_level) for k, by_level in (level_scores or {}).items()}
        return cls(n_levels, has_gaps, fills, learned | others, len(learned), scores)

    @cached_property
    def numeric(self) -> np.ndarray:
        return np.flatnonzero(self.n_levels < 0)

    @cached_property
    def coded(self) -> np.ndarray:
        return np.flatnonzero(self.n_levels >= 0)

    @cached_property
    def owners(self) -> np.ndarray:
        """The column that each coordinate comes from."""
        flagged, n = list(self.gap_distances), self.n_learned_gaps
        scored = [column for column, table in self.scores.items() for _ in table.T]
        return np.array([*self.numeric, *flagged[:n], *scored, *flagged[n:], *self.coded], np.intp)

    @cached_property
    def learned(self) -> slice:
        """Where the learned coordinates lie."""
        width = self.n_learned_gaps + sum(table.shape[1] for table in self.scores.values())
        return slice(len(self.numeric), len(self.numeric) + width)

    def __call__(self, X: np.ndarray, warped: np.ndarray) -> np.ndarray:
        is_gap = np.isnan(X)
        is_filled = is_gap & self.has_gaps
        flagged, n = list(self.gap_distances), self.n_learned_gaps
        flags = is_gap[:, flagged] * np.array(list(self.gap_distances.values()))
        scores = [self._scores(table, X[:, column]) for column, table in self.scores.items()]
        values = np.where(is_filled, self.fills, warped)[:, self.numeric]
        codes = gap_coded(X[:, self.coded])
        encoded = np.hstack((values, flags[:, :n], *scores, flags[:, n:], codes))
        if (is_unknown := self.unknown_cells(X)).any():
            encoded[is_unknown[:, self.owners]] = np.nan
        return encoded

    def unknown_cells(self, X: np.ndarray) -> np.ndarray:
        return unknown_cells(X, self.has_gaps)

    @staticmethod
    def _scores(table: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """A code past the last level is a new one that has no scores yet, so they are 0."""
        n_levels = len(table) - 1
        places = np.where(np.isnan(codes), n_levels, np.where(codes < n_levels, codes, UNSEEN))
        scores = table[places.astype(np.intp)] * (places >= 0)[:, None]
        scores[codes == UNSEEN] = np.nan
        return scores


def unknown_cells(X: np.ndarray, has_gaps: np.ndarray) -> np.ndarray:
    """A mask of the cells about which training can say nothing. `has_gaps` is by column."""
    return (np.isnan(X) & ~has_gaps) | (X == UNKNOWN)


def gap_coded(cells: np.ndarray) -> np.ndarray:
    """Categorical cells as the engine compares them, with a gap as one more level."""
    return np.where(np.isnan(cells), GAP_CODE, cells)


def _gap_flags(rows: Rows) -> np.ndarray:
    return np.bincount(columns_with(np.isnan, rows.X), minlength=rows.X.shape[1])


def _known_moments(
    warp: Callable[[np.ndarray], np.ndarray], some: Rows, total: Total
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, over the cells that are not gaps."""
    Z = warp(some.X).astype(np.float64, copy=False)
    low, high = np.nan_to_num(np.fmin.reduce(Z, axis=0)), np.nan_to_num(np.fmax.reduce(Z, axis=0))
    unit = np.where(high > low, high / 2 - low / 2, 1)  # so that no square overflows
    weight, first, second = total(partial(_power_sums, warp, low, unit))
    mean = first / np.where(weight > 0, weight, 1)
    variance = second / np.where(weight > 0, weight, 1) - mean**2
    return low + unit * mean, unit * np.sqrt(np.maximum(variance, 0))


def _power_sums(
    warp: Callable[[np.ndarray], np.ndarray], origin: np.ndarray, unit: np.ndarray, rows: Rows
) -> np.ndarray:
    is_known = ~np.isnan(rows.X)
    Z = np.where(is_known, warp(rows.X) / unit - origin / unit, 0)
    return np.stack([np.einsum("i,ij->j", rows.weights, power) for power in (is_known, Z, Z * Z)])


def _table(schema: Schema, column: int, by_level: dict[Any, np.ndarray]) -> np.ndarray:
    """A level that the search never saw has scores of 0, as an average one does."""
    zeros = np.zeros(len(by_level[None]))
    return np.array([by_level.get(level, zeros) for level in [*schema.field(column).levels, None]])

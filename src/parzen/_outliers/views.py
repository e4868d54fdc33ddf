"""The three views of a row. Each gives a *measure*, which is larger where the row is odder."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from parzen._data.holdout import COPIES, sampled
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._model.typicality import NO_GROUP, Typicality, plain_placement
from parzen._outliers.cells import CellModel
from parzen._outliers.neighbours import Neighbours
from parzen._outliers.table import TamedTable

# Of the usual width: a wide kernel sees a whole cluster of outliers as remote, and a narrow one
# sees a row that is off the pattern of its neighbours.
NARROWINGS = (0.8, 3.2)
N_NEIGHBOURS = 8
MAX_FITTED = 2**11  # rows that show how the columns are spread, and how they go together
MOST_FOR_A_LEVEL = 7.0  # of a residual: a level is only right or wrong, but a number can be wilder
LONE = 0.1  # of the rows: those with the fewest near copies, which show how many are usual


class Seen(NamedTuple):
    """Some rows, as the tamed table has them."""

    points: np.ndarray  # with a guess in place of each number that is lacking
    residuals: np.ndarray  # by (row, the user's column): their sizes
    groups: np.ndarray


class Views:
    def __init__(self, rows: Rows, schema: Schema, n_patterns: int, n_threads: int | None) -> None:
        placement, self.schema = plain_placement(rows, schema), schema
        self.density = Typicality(placement, rows, schema, n_patterns, NARROWINGS, n_threads)
        self.features = placement.features

    @cached_property
    def rows(self) -> Rows:
        """The distinct ones. The more columns that copies agree in, the likelier it is that one row
        was sent many times, and the less they say of any one column.

        Near copies are a group, as for the density. But a large set of them is a cluster, whose
        rows do vouch for each other, unless nearly every row is in such a set.
        """
        rows = self.density.references
        groups, weights = np.asarray(rows.groups), rows.weights / np.median(rows.weights)
        sizes = np.bincount(groups)[groups]
        if not self.density.is_named and sizes.max() > COPIES:
            is_cluster = sizes > COPIES * np.quantile(sizes, LONE)
            groups = np.where(is_cluster, groups.max() + 1 + np.asarray(rows.ids), groups)
        return rows._replace(weights=weights ** (1 / rows.X.shape[1]), groups=groups)

    @cached_property
    def table(self) -> TamedTable:
        return TamedTable(self.rows, sampled(self.rows, MAX_FITTED), self.schema)

    @cached_property
    def cells(self) -> CellModel:
        some = sampled(self.rows, MAX_FITTED)
        flagged = self.table.flagged(self.points(some.X))
        return CellModel(flagged, some.weights, np.asarray(some.groups))

    @cached_property
    def training(self) -> Seen:
        return self.seen(self.rows.X, np.asarray(self.rows.ids))

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.training.points, len(self.table.coded), self.training.groups)

    def points(self, X: np.ndarray) -> np.ndarray:
        return self.table.points(X, self.features.unknown_cells(X))

    def seen(self, X: np.ndarray, matches: np.ndarray) -> Seen:
        table, points = self.table, self.points(X)
        groups = np.where(matches < 0, NO_GROUP, np.asarray(self.rows.groups)[matches])
        filled, found = self.cells(table.flagged(points), groups)
        if not table.coded:
            return Seen(filled, abs(found), groups)
        n, residuals = len(table.numeric), np.zeros(X.shape)
        residuals[:, table.coded] = table.rarities(points, matches >= 0)
        found[:, n:] = MOST_FOR_A_LEVEL * np.tanh(found[:, n:] / MOST_FOR_A_LEVEL)
        for f, own in zip(table.flag_owners.tolist(), found.T, strict=True):
            np.maximum(residuals[:, f], abs(own), out=residuals[:, f])
        points[:, :n] = filled[:, :n]
        return Seen(points, residuals, groups)

    def nearest(self, seen: Seen, n_threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        return self.neighbours(seen.points, seen.groups, N_NEIGHBOURS, n_threads)

    def mean_distances(self, seen: Seen, n_threads: int | None) -> np.ndarray:
        others, distances = self.nearest(seen, n_threads)
        return distances.sum(axis=1, where=others >= 0) / (others >= 0).sum(axis=1).clip(1)

    def measures(
        self, X: np.ndarray, matches: np.ndarray, n_views: int, n_threads: int | None, is_own: bool
    ) -> np.ndarray:
        """By (view, row), for the density alone or for all three."""
        found = [-self.density.scores(X, matches, n_threads, is_own)]
        if n_views > 1:
            seen = self.training if X is self.rows.X else self.seen(X, matches)
            found += [self.mean_distances(seen, n_threads), seen.residuals.max(axis=1)]
        return np.array(found)

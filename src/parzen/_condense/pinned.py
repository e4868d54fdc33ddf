"""The cells of a cluster that cannot be an average: levels, gaps, and dates that have cycles."""

from typing import NamedTuple

import numpy as np

from parzen._data.features import FeatureMap
from parzen._data.readings.dates import Dates
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import distinct_rows, means_by


class Pinned(NamedTuple):
    """By (cluster, column): the commonest level, or a gap where most of the weight has one.

    A mean date would not have the mean hour, so a date's readings are all those of the inmost row.
    """

    cells: np.ndarray
    is_fixed: np.ndarray
    numeric: np.ndarray  # the columns that have a coordinate of their own

    @classmethod
    def of(cls, rows: Rows, clusters: np.ndarray, schema: Schema, Z: np.ndarray) -> Pinned:
        """`Z` are the coordinates in which the rows were clustered."""
        totals = np.bincount(clusters, rows.weights)
        gaps = [np.bincount(clusters, rows.weights * np.isnan(x)) for x in rows.X.T]
        is_fixed = (np.array(gaps) > totals / 2).T
        cells = np.full(is_fixed.shape, np.nan)
        for f in schema.leveled:
            first, pairs = distinct_rows(clusters, np.nan_to_num(rows.X[:, f], nan=np.inf))
            heaviest = first[np.lexsort((-np.bincount(pairs, rows.weights), clusters[first]))]
            winners = heaviest[np.unique(clusters[heaviest], return_index=True)[1]]
            cells[:, f], is_fixed[:, f] = rows.X[winners, f], True
        dates = [f for f, form in schema.forms.items() if isinstance(form, Dates) and form.further]
        if (is_dated := np.isin(schema.owners, dates)).any():
            steps = np.square(Z - means_by(clusters, Z, rows.weights)[clusters]).sum(axis=1)
            inmost = np.lexsort((steps, clusters))
            inmost = inmost[np.unique(clusters[inmost], return_index=True)[1]]
            cells[:, is_dated], is_fixed[:, is_dated] = rows.X[inmost][:, is_dated], True
        return cls(cells, is_fixed, np.setdiff1d(range(schema.n_columns), schema.coded))

    def into(self, numbers: np.ndarray) -> np.ndarray:
        """Whole rows, from their numeric columns."""
        X = self.cells.copy()
        X[:, self.numeric] = numbers
        return np.where(self.is_fixed, self.cells, X)

    def freedom(self, features: FeatureMap) -> tuple[np.ndarray, np.ndarray | None]:
        """Which numbers of each cluster may move, and the unit direction that each moves it in.

        Where all may move, the directions are the axes, and are given as None.
        """
        is_free = ~self.is_fixed[:, self.numeric]
        if is_free.all() and features.encoding is None:
            return is_free, None
        directions = np.eye(features.n_numeric, len(features.sigma))
        if features.matrix is not None:
            directions[:, : features.n_measured] = features.matrix[: features.n_numeric]
        return is_free, directions / np.linalg.norm(directions, axis=1, keepdims=True)

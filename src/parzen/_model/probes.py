"""Points at which to see how a model answers.

At its own rows a model recalls their targets, so the rows alone would not show how it answers new
ones. A *child* takes each column from one of two rows, which are mostly neighbours.
"""

from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from parzen._data.holdout import sampled
from parzen._data.rows import Rows, joined
from parzen._data.schema import Schema

CHILDREN_EACH = 24  # at most for a row: more would say nothing new
N_NEIGHBOURS = 16
STRANGE, STRANGE_COLUMNS = 0.3, 0.3  # the children whose other parent is any row, and what it gives
FEW_VALUES = 32  # a column that has more also takes values between them
JITTER = 0.4  # of the step between the parents, in such a column


class Parents(NamedTuple):
    rows: Rows
    Z: np.ndarray  # coordinates, which say which rows are neighbours
    schema: Schema

    def probes(self, count: int, most_rows: int) -> Rows:
        """Some of the rows, and children up to this count, with the targets and weights of their
        first parents. Their `ids` are the places of those among the rows."""
        rows = sampled(self.rows._replace(keys=None), most_rows)
        if (n_children := min(count - len(rows.y), CHILDREN_EACH * len(rows.y))) <= 0:
            return rows
        children = rows.take(np.resize(np.asarray(sampled(rows, n_children).ids), n_children))
        return joined(rows, children._replace(X=self.children(np.asarray(children.ids), seed=0)))

    def children(self, parents: np.ndarray, seed: int, strange: float = STRANGE) -> np.ndarray:
        """The cells of one child for each of these rows."""
        (X, *_), Z, schema = self
        rng, n, (distinct, turns) = (
            np.random.default_rng(seed),
            len(parents),
            np.unique_inverse(parents),
        )
        search = NearestNeighbors(n_neighbors=min(N_NEIGHBOURS + 1, len(X)), algorithm="brute")
        neighbours = search.fit(Z).kneighbors(Z[distinct], return_distance=False)
        others = neighbours[turns, rng.integers(len(X) > 1, neighbours.shape[1], n)]
        is_strange = rng.random(n) < strange
        others[is_strange] = rng.integers(len(X), size=is_strange.sum())

        shares = np.where(is_strange, STRANGE_COLUMNS, 0.5)[:, None]
        is_taken = (rng.random((n, schema.n_main)) < shares)[:, schema.owners]
        cells = np.where(is_taken, X[others], X[parents])
        fixed = [*schema.leveled, *schema.owners[schema.n_main :]]  # readings must agree
        for f in np.setdiff1d(range(schema.n_main), fixed):
            if len(values := np.unique(X[~np.isnan(X[:, f]), f])) > FEW_VALUES:
                halves = np.nan_to_num(X[others, f] / 2 - X[parents, f] / 2) * ~is_strange
                moved = cells[:, f] + halves * rng.normal(0, 2 * JITTER, n)
                cells[:, f] = moved.clip(values[0], values[-1])
        return cells

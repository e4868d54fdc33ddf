"""Points at which a small model is compared with the whole one.

At its own rows a model recalls their targets, so the rows alone would not show how it answers new
ones. A *child* takes each column from one of two rows, which are mostly neighbours.
"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from parzen._data.holdout import sampled
from parzen._data.rows import Rows, joined
from parzen._data.schema import Schema

CHILDREN_EACH = 24  # at most for a row: more would say nothing new
N_NEIGHBOURS = 8
STRANGE, STRANGE_COLUMNS = 0.3, 0.3  # the children whose other parent is any row, and what it gives
FEW_VALUES = 32  # a column that has more also takes values between them
JITTER = 0.25  # of the step between the parents, in such a column


def probes(rows: Rows, Z: np.ndarray, schema: Schema, count: int) -> Rows:
    """The rows, and children up to this count, with their first parents' targets and weights. `Z`
    says which rows are neighbours. Their `ids` are their places among the rows."""
    rows, rng = rows._replace(ids=np.arange(n := len(rows.y)), keys=None), np.random.default_rng(0)
    if not (n_children := max(min(count - n, CHILDREN_EACH * n), 0)) or n < 2:
        return rows
    parents = np.asarray(sampled(rows, n_children).ids)
    search = NearestNeighbors(n_neighbors=min(N_NEIGHBOURS + 1, n), algorithm="brute")
    neighbours = search.fit(Z).kneighbors(Z[parents], return_distance=False)
    turns = np.arange(n_children) % len(parents)
    others = neighbours[turns, rng.integers(1, neighbours.shape[1], n_children)]
    is_strange, children = rng.random(n_children) < STRANGE, rows.take(parents[turns])
    others[is_strange] = rng.integers(n, size=is_strange.sum())

    shares = np.where(is_strange, STRANGE_COLUMNS, 0.5)[:, None]
    is_taken = (rng.random((n_children, schema.n_main)) < shares)[:, schema.owners]
    X = np.where(is_taken, rows.X[others], children.X)
    for f in np.setdiff1d(range(schema.n_main), [*schema.leveled, *schema.owners[schema.n_main :]]):
        if len(values := np.unique(rows.X[~np.isnan(rows.X[:, f]), f])) > FEW_VALUES:
            steps = np.nan_to_num(rows.X[others, f] / 2 - children.X[:, f] / 2) * ~is_strange
            X[:, f] = (X[:, f] + steps * rng.normal(0, 2 * JITTER, len(X))).clip(*values[[0, -1]])
    return joined(rows, children._replace(X=X))

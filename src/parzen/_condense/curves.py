"""A basis times a matrix, tabled column by column, so that a query only looks its cells up."""

from typing import NamedTuple

import numpy as np

from parzen._committee.basis import Basis
from parzen._committee.edges import Edges
from parzen._core.curves import summed
from parzen._core.runtime import thread_count
from parzen._data.summaries import members_by

# A numeric column has a knot at each ramp's ends, and so many more, evenly spread on its warp. The
# more columns there are, the fewer.
MOST_KNOTS, FEWEST_KNOTS, ALL_KNOTS = 48, 8, 2**13
BATCH = 1024  # levels whose terms are formed at a time
SHARED_ROWS = 512  # below which a second thread costs more than it saves


class Curves(NamedTuple):
    """See `_core/curves.pyx`."""

    columns: np.ndarray
    bounds: np.ndarray
    is_coded: np.ndarray
    knots: np.ndarray
    table: np.ndarray

    @classmethod
    def of(
        cls, basis: Basis, edges: Edges, n_levels: np.ndarray, matrix: np.ndarray, order: np.ndarray
    ) -> Curves:
        """`n_levels` is negative for a numeric column. Its cells will come in the user's order."""
        plan, p = basis.plan, len(order)
        cells = [_cells(basis, edges, f) if n < 0 else np.arange(n) for f, n in enumerate(n_levels)]
        sizes = np.array([len(own) + 1 for own in cells])
        bounds = np.r_[0, sizes.cumsum()]
        knots = np.concatenate([np.r_[own, np.nan] for own in cells])
        table = np.zeros((len(knots), matrix.shape[1]), np.float32)
        by_column = members_by(np.r_[plan.owners, range(p)])
        for start in range(0, sizes.max(), BATCH):
            places = np.arange(start, min(start + BATCH, sizes.max()))[:, None]
            terms = basis.formed(basis.terms(knots[bounds[:-1] + np.minimum(places, sizes - 1)]))
            for f in np.flatnonzero(sizes > start):
                own, count = by_column[f][:-1], min(sizes[f] - start, BATCH)
                table[bounds[f] + start :][:count] = terms[:count, own] @ matrix[own]
        knots[bounds[1:] - 1] = np.where(plan.has_gaps, 0, np.nan)
        return cls(order.astype(np.int64), bounds, (n_levels >= 0).view(np.uint8), knots, table)

    def __call__(self, X: np.ndarray, n_threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        """By (row, output); and a mask of the rows with a cell past an edge or unknown."""
        return summed(X, *self, thread_count(n_threads) if len(X) > SHARED_ROWS else 1)


def _cells(basis: Basis, edges: Edges, column: int) -> np.ndarray:
    ends, numeric = np.array([edges.low[column], edges.high[column]]), basis.plan.numeric
    if column not in numeric or not np.isfinite(ends).all():
        return np.unique(ends[np.isfinite(ends)])
    k, count = numeric.searchsorted(column), ALL_KNOTS // len(numeric)
    own = basis.plan.ramped == k
    low, high = np.arcsinh((ends / 2 - basis.centre[k] / 2) / (basis.knee[k] / 2))
    bent = np.linspace(low, high, min(max(count, FEWEST_KNOTS), MOST_KNOTS))
    cells = basis.centre[k] + basis.knee[k] * np.sinh(np.r_[bent[1:-1], basis.starts[own]])
    return np.unique(np.r_[ends, cells.clip(*ends)])

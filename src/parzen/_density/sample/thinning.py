"""Fewer rows that stand for many, and that still have the rows of rare levels."""

import numpy as np

from parzen._data.holdout import GOLDEN, sampled
from parzen._data.rows import Rows

EVEN = 0.5  # of the sample is spread evenly over the rows, and the rest over the levels


def thinned(rows: Rows, size: int) -> Rows:
    """At most so many, reweighted, with their places as `ids`. An integer `y` holds levels."""
    n = len(rows.y)
    if n <= size or rows.y.dtype.kind != "i":
        return sampled(rows, size)
    chances = np.full(n, EVEN * size / n)
    for levels in rows.y.T + 1:  # from 0, which is a gap
        counts = np.bincount(levels)
        budget = (1 - EVEN) * size / rows.y.shape[1] / np.count_nonzero(counts)
        chances += budget / counts[levels]
    # Rows lie end to end, each as long as its chance, and one point in each unit picks a row.
    ends = chances.clip(max=1, out=chances)[rest := np.flatnonzero(chances < 1)].cumsum()
    points = (units := np.arange(int(ends[-1]))) + units * GOLDEN % 1
    is_kept = chances == 1
    ids = np.sort(np.concatenate((np.flatnonzero(is_kept), rest[ends.searchsorted(points)])))
    ids, times = np.unique(ids, return_counts=True)
    weights = rows.weights[ids] * times / chances[ids]
    return rows.take(ids)._replace(weights=weights * (rows.weights.sum() / weights.sum()), ids=ids)

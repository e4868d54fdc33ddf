"""A long column's tally, made without sorting it.

The bulk is cut into cells far narrower than any ordinary bandwidth, and each cell's values become
one, at their mean. The few values in the tails are sorted, and kept as they are.
"""

import numpy as np

from parzen._core import cells
from parzen._core.runtime import thread_count
from parzen._data.summaries import NORMAL_IQR, are_whole, effective_size
from parzen._density.sample.tally import Tally

LEAST_ROWS = 2**14  # fewer are sorted in no longer than this takes
PROBES = 1024  # values that show where the bulk lies
TAIL = 0.01  # of the values, at each end: no part of the bulk
REACH = 16  # deviations, as the quartiles give them: the bulk goes no farther from its median
CELLS = 48  # to a normal sample's bandwidth


def sketched(
    x: np.ndarray, weights: np.ndarray | None, widest: float, n_threads: int | None
) -> Tally | None:
    """None if the column is short, or would need too many cells, or is mostly one value."""
    if len(x) < LEAST_ROWS:
        return None
    probes = np.sort(x[:: len(x) // PROBES])
    ranks = np.multiply([TAIL, 0.25, 0.5, 0.75, 1 - TAIL], len(probes)).astype(np.intp)
    low, first, median, third, high = probes[ranks].tolist()
    deviation = (third - first) / NORMAL_IQR
    width = min(deviation * len(x) ** -0.2 / CELLS, widest)
    low, high = max(low, median - REACH * deviation), min(high, median + REACH * deviation)
    if not (1e-290 < width < 1e290 and high - low < width * len(x)):
        return None
    means, totals, outside, is_exact, has_ties = cells.means(
        x, weights, low, width, max(int((high - low) / width), 1), thread_count(n_threads)
    )
    if weights is None:
        tails = Tally.of_sorted(np.sort(x[outside]), None)
    else:
        order = outside[np.argsort(x[outside])]
        tails = Tally.of_counts(x[order], weights[order])
    at = tails.x.searchsorted(low, "right")
    values = np.concatenate((tails.x[:at], means, tails.x[at:]))
    counts = np.concatenate((tails.counts[:at], totals, tails.counts[at:]))
    has_ties = has_ties or tails.has_ties
    if weights is not None and are_whole(weights):
        has_ties = has_ties or bool(weights.max() > 1)
    elif weights is not None:
        counts *= effective_size(weights) / counts.sum()
    return Tally(values, counts, has_ties, None if is_exact else (low, high, width))

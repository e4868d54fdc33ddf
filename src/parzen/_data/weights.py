"""How much each row counts while a model is learned. Only the ratios of weights matter."""

import numpy as np

from parzen._data.rows import Rows
from parzen._data.summaries import effective_size

NEGLIGIBLE = 1e-6  # of its class's mean weight: a row this light is as good as absent
HEAVY = 10.0  # times its class's mean weight, beyond which a row would decide things alone
MOST_SLIPS = 3  # targets that can be taken for errors of entry; any more like them are data
SLIP = 5.0  # times as far from the median as the farthest of the others


def class_shares(rows: Rows) -> np.ndarray:
    """Each weight over the mean of the positive ones in its class."""
    totals, counts = (np.bincount(rows.classes, w) for w in (rows.weights, rows.weights > 0))
    return rows.weights / np.where(totals > 0, totals / np.maximum(counts, 1), 1)[rows.classes]


def evened(rows: Rows) -> np.ndarray:
    """Weights with the heaviest reined in and each class's total kept, adding up to the number of
    equal rows that they are worth."""
    weights = rows.weights / rows.weights.max() / np.hypot(1, class_shares(rows) / HEAVY)
    before, after = (
        np.bincount(rows.classes, w) for w in (rows.weights / rows.weights.max(), weights)
    )
    weights *= (before / np.where(after > 0, after, 1))[rows.classes]
    return weights * (effective_size(weights) / weights.sum())


def trust(targets: np.ndarray) -> np.ndarray:
    """A factor on each row's weight, which falls smoothly from 1 to 0 for a lone, wild target.

    Such a slip would be most of the squared error. A table needs a hundred rows for each slip,
    so an effect in 2% of the rows is never taken for one.
    """
    factors, n_slips = np.ones(len(targets)), min(MOST_SLIPS, len(targets) // 100)
    for y in targets.T:
        steps = abs(y - np.median(y))
        if (rest := np.partition(steps, -1 - n_slips)[-1 - n_slips]) > 0:
            excess = np.log((steps / (SLIP / 2 * rest)).clip(1, 1e30))
            factors *= np.exp(-((2 * excess) ** 4).clip(max=200))
    return factors

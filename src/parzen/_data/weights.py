"""How much each row counts while a model is learned. Only the ratios of weights matter."""

import numpy as np

from parzen._data.rows import Rows
from parzen._data.summaries import effective_size

NEGLIGIBLE = 1e-6  # of its class's mean weight: a row this light is as good as absent
HEAVY = 10.0  # times its class's mean weight, beyond which a row would decide things alone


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

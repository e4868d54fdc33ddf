"""The levels of a column that each get clusters of their own, and what the numbers gain by it."""

import numpy as np

from parzen._data.summaries import means_by, sums_by
from parzen._density.model.levels import GAP

MAX_STRATA = 64  # the commonest
STRATUM_ROWS = 3  # that each needs


def strata_of(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By numbered level, its rank among the common ones; or 0, as for a gap (the last)."""
    counts = np.bincount(codes[codes != GAP], weights[codes != GAP])
    common = np.argsort(-counts, kind="stable")[:MAX_STRATA]
    common = common[counts[common] >= STRATUM_ROWS]
    strata = np.zeros(len(counts) + 1, np.intp)
    strata[common] = np.arange(len(common)) + 1
    return strata


def gain_from(Z: np.ndarray, strata: np.ndarray, weights: np.ndarray) -> float:
    """The nats that standard numbers gain from a mean and a variance in each stratum, less one for
    each of those."""
    strata = np.unique(strata, return_inverse=True)[1]
    sizes, steps = np.bincount(strata, weights), Z - means_by(strata, Z, weights)[strata]
    variances = (sums_by(strata, steps * steps, weights) + 1) / (sizes[:, None] + 1)
    return float(-sizes @ np.log(variances).sum(axis=1) / 2 - 2 * variances.size)

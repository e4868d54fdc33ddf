"""The split of a cluster's levels that says the most about its other columns.

It is the first axis of a correspondence analysis, found by reciprocal averaging: a row's score is
the sum of its levels' values and of a slope on its numbers, and a level's value is the mean score
of its rows. If no column goes with another, the axis has a variance of about 1.
"""

import numpy as np

from parzen._data.holdout import GOLDEN
from parzen._data.summaries import sums_by
from parzen._density.model.levels import GAP

STEPS = 12
SHIFT = 0.5  # taken off every axis's variance, so that the first stands out sooner
SHRINK = 2.0  # rows of score 0 that each level is given, so that a rare one cannot make the axis


def contrast(
    Z: np.ndarray, codes: np.ndarray, weights: np.ndarray, clusters: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By row, the score of its levels, and whether its cluster's axis is more than chance's.

    Z is standard within each cluster.
    """
    sizes = np.bincount(clusters, weights).clip(1e-300)
    cells, places = np.unique(clusters[:, None] * starts[-1] + codes.clip(0), return_inverse=True)
    is_known = codes != GAP
    cell_weights = weights[:, None] * is_known
    counts = np.bincount(places.ravel(), cell_weights.ravel())

    def centred(x: np.ndarray) -> np.ndarray:
        return x - (np.bincount(clusters, weights * x) / sizes)[clusters]

    def lengths(x: np.ndarray) -> np.ndarray:
        return np.sqrt(np.bincount(clusters, weights * x * x) / sizes).clip(1e-150)

    scores = centred(np.arange(len(Z)) * GOLDEN % 1 + Z.sum(axis=1))
    for _ in range(STEPS):
        scores /= lengths(scores)[clusters]
        values = np.bincount(places.ravel(), (cell_weights * scores[:, None]).ravel())
        of_levels = centred(np.einsum("ij,ij->i", (values / (counts + SHRINK))[places], is_known))
        slopes = sums_by(clusters, Z, weights * scores) / sizes[:, None]
        scores = centred(of_levels + np.einsum("ij,ij->i", Z, slopes[clusters]) - SHIFT * scores)
    # Marchenko and Pastur's bound on the variance that chance gives so many columns of noise.
    n_free = np.bincount(cells // starts[-1], counts / (counts + SHRINK)) - codes.shape[1]
    chance = np.square(1 + np.sqrt((n_free.clip(0) + Z.shape[1]) / sizes))
    is_clear = (lengths(scores) + SHIFT > chance) & (lengths(of_levels) > 1e-3)
    return of_levels, is_clear[clusters]

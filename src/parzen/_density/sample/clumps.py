"""How many rows make one independent observation: the one rule for copies and near copies.

Independent rows fall into a stretch of the line with Poisson's variance. Rows that come d at a time
have d times that variance in *every* stretch longer than their clumps, whereas heaps, even peaks
and an uneven scale inflate it at some lengths only. So d is the least inflation at any length.

No sample can tell repeated readings from narrow peaks. Many small clumps of distinct values are
taken for the first, and few or large ones for the second, with a smooth passage between.
"""

import math

import numpy as np

from parzen._core import line

ROWS, STRETCHES = 192, 25  # the shortest stretch has so many rows, unless under so many would fit
LEAST_VALUES = 12  # in a stretch: the wavelet cannot be drawn on fewer points of a lattice
N_LENGTHS = 4  # each twice the last, while a stretch has at most a third of the values
N_STRETCHES, OVERLAP = 128, 3  # of each length; and so many that overlap are as good as separate
NOISE = 1.7  # over the root of their number: the standard error of an inflation's logarithm
CHANCE = 3.0  # standard errors that are put down to chance. One is also added at each length
LARGE, FEW = 56, 50  # values in a clump, and clumps, at which they are half repeats and half peaks
SHARPNESS = 8  # of that passage: at half or twice those numbers it is 99.6% over


def clumping(x: np.ndarray, counts: np.ndarray | None) -> float:
    """For distinct ascending values."""
    n = len(x)
    rows_each = 1.0 if counts is None else counts.sum() / n
    shortest = max(min(ROWS / rows_each, n / STRETCHES), LEAST_VALUES)
    lengths = [round(shortest * 2**k) for k in range(N_LENGTHS) if shortest * 2**k <= n / 3]
    if (whole := _least_inflation(x, counts, lengths)) == 1:
        return 1.0
    # Only the part that is due to distinct values can be peaks. The rest is due to ties.
    apart = whole if counts is None else _least_inflation(x, None, lengths)
    size = max(line.inflation(x, None, length, N_STRETCHES) for length in lengths[:2])
    as_repeats = 1 / (1 + (size / min(LARGE, 1 + n / FEW)) ** SHARPNESS)
    return max(whole / apart * (1 + (apart - 1) * as_repeats), 1.0)


def _least_inflation(x: np.ndarray, counts: np.ndarray | None, lengths: list[int]) -> float:
    """Beyond chance, and at least 1."""
    errors = [NOISE / math.sqrt(min(OVERLAP * len(x) / each, N_STRETCHES)) for each in lengths]
    least = math.inf if lengths else 1.0
    for length, error in zip(lengths, errors, strict=True):
        found = line.inflation(x, counts, length, N_STRETCHES) * math.exp(error)
        if (least := min(least, found - math.expm1(CHANCE * errors[0]))) <= 1:
            return 1.0
    return least

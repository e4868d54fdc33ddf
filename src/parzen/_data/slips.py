"""Slips: targets so far beyond the rest that they are errors of entry, unless their rows agree.

Let s[k] be the k-th largest distance of a target from the median. In a tail of index ξ, the jumps
k × log(s[k] / s[k + 1]) are exponential with mean ξ. So the jumps farther in say how surprising a
gap at the end is, for a table of any length. Rows beyond such a gap are still data if one column
singles them out, as a rare flag does.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import comb

from parzen._data.rows import Rows
from parzen._data.summaries import distinct_rows

MOST_SLIPS = 16  # gaps that are looked at. No gap behind so many rows is surprising enough
TAIL_ROWS = 20  # beyond a gap, whose jumps estimate ξ; or a third of a shorter table
LOOKED_ROWS = 8 * (MOST_SLIPS + TAIL_ROWS)  # the farthest, with room for copies among them
LEAST_INDEX = 0.25  # ξ of a light tail, so that no target within e times the others' is doubted
LIGHT_ROWS = 5  # of such a tail are counted in, since a short table's jumps reach into its bulk
# A gap, in units of ξ, is doubted from the first of these, plus the second for each further row
# beyond it. The third is how much more leaves those rows 1/e of their weight.
SURPRISE, SURPRISE_A_ROW, SURPRISE_UNIT = 4.0, 1.5, 2.0
CHANCE = 0.01  # that some column singles out slips as well as it does these rows: below, they agree


def trust(rows: Rows, coded: Sequence[int]) -> np.ndarray:
    """A factor on each row's weight, which falls smoothly from 1 to 0 for a slip."""
    factors = np.ones(len(rows.y))
    for y in () if rows.has_classes else rows.y.T:
        own = np.ones(len(y))
        for beyond, surprise in _gaps(rows.X, y):
            beyond = beyond[own[beyond] > 0.5]
            doubt = -np.expm1(-(min(surprise / SURPRISE_UNIT, 4) ** 4))
            agreement = np.exp(-np.square(_chances(rows.X, beyond, coded) / CHANCE))
            own[beyond] *= np.maximum(1 - doubt * (1 - agreement), 1e-100)
        factors *= own
    return np.maximum(factors, 1e-100)


def _gaps(X: np.ndarray, y: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """From the end inward: the rows beyond each doubted gap, and its surprise past the least."""
    steps = abs(y / 2 - np.median(y) / 2)
    n_looked = min(LOOKED_ROWS, int(np.count_nonzero(steps)))
    if not n_looked:
        return
    far = np.argpartition(steps, -n_looked)[-n_looked:]
    distinct = far[distinct_rows(np.nan_to_num(X[far]), y[far])[0]]
    sizes = np.sort(steps[distinct])[::-1]
    gaps = -np.diff(np.log(sizes))
    jumps, n_tail = gaps * np.arange(1, len(sizes)), min(TAIL_ROWS, len(sizes) // 3)
    for k in range(min(MOST_SLIPS, n_tail)):
        index = max(np.median(jumps[k + 1 :][:n_tail]) / np.log(2), LEAST_INDEX)
        index = (n_tail * index + LIGHT_ROWS * LEAST_INDEX) / (n_tail + LIGHT_ROWS)
        if (surprise := gaps[k] / index - SURPRISE - SURPRISE_A_ROW * k) > 0:
            yield np.flatnonzero(steps >= sizes[k]), surprise


def _chances(X: np.ndarray, wild: np.ndarray, coded: Sequence[int]) -> np.ndarray:
    """For each wild row, the chance that rows drawn at random would crowd into an end or a level of
    some column as it and other wild rows do."""
    chances, (n, p) = np.ones(len(wild)), X.shape
    if not len(wild):
        return chances
    first, copies = distinct_rows(np.nan_to_num(X[wild]))
    for f, column in enumerate(X.T):
        for value in np.unique(column[wild]):
            sides = [np.isnan(column) if np.isnan(value) else column == value]
            sides += [] if f in coded else [column >= value, column <= value]
            for side in sides:
                is_inside = side[wild[first]]
                if (count := is_inside.sum()) > 1:
                    drawn = np.arange(count)
                    chance = np.prod((side.sum() - drawn) / (n - drawn)) * comb(len(first), count)
                    inside = is_inside[copies]
                    chances[inside] = np.minimum(chances[inside], 2 * p * chance)
    return chances

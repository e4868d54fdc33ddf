"""A query at a place with n observations gets (λ × the blend's answer + Σ their targets) / (λ + n).

The blends are judged at new places only. This serves known ones: the cells of a discrete table,
and rows that recur. It is the posterior mean if each place has an effect of its own, and λ is the
variance within places over that between them. A short Gaussian kernel says what is at a place.
"""

from typing import NamedTuple

import numpy as np

from parzen._committee.nearby import Nearby, Places
from parzen._committee.tasks import Task
from parzen._data.holdout import Together
from parzen._data.rows import Rows
from parzen._data.weights import HEAVY

WIDTHS = 2.0 ** np.array([-8, -5, -3, -2, -1])  # of the Parzen kernel's: from copies to near ones
# The values of λ that are tried. Even the least leaves the blend a fifth of the answer beside one
# observation, so that no class is ever ruled out.
STRENGTHS = 2.0 ** np.arange(-2, 8, 0.5)
LEAST_GAIN = 2.0  # nats on the held-out rows: the best of so many trials gains less by chance


class ShortKernel(NamedTuple):
    width: float
    strength: float  # λ

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """By query, the blend's and the place's."""
        return np.array([np.full(len(counts), self.strength), counts]) / (self.strength + counts)


def counts_of(
    rows: Rows, copies: np.ndarray, observations: np.ndarray, is_counted: bool
) -> np.ndarray:
    """What each distinct row counts for: its observations, times their weight beside the usual."""
    if is_counted:
        return observations
    usual = rows.weights.sum() / copies.sum()
    return observations * np.minimum(rows.weights / copies / usual, HEAVY)


def choose_short_kernel(
    found: Together,
    mapped: Places,
    task: Task,
    scored: Rows,
    mixed: np.ndarray,
    n_threads: int | None,
) -> ShortKernel | None:
    """From some rows' held-out answers. Each leaves out one observation of its own, and looks up
    the others. None if those do not help, or if the user has said that queries are new groups."""
    if found.is_named or not len(scored.y):
        return None
    rows = found.rows
    counts = counts_of(rows, found.counts, found.observations, found.is_counted)
    nearby = Nearby(mapped, None, counts, task.poolable(rows.y))
    places = np.flatnonzero(np.isin(np.asarray(rows.keys), np.asarray(scored.keys)))
    own, values = (counts / found.observations)[places], task.poolable(scored.y).T
    # A row with many observations stands for them all, though they are not worth as many places.
    weights = rows.weights[places] * (found.observations[places].sum() / rows.weights[places].sum())
    gains, widths = {}, WIDTHS.tolist()
    found_near = nearby.at_widths(scored.X, n_threads, widths)
    for width, (_, totals, means) in zip(widths, found_near, strict=True):
        others = np.where(totals - own > 1e-6 * totals, totals - own, 0)
        means = (totals * means - own * values) / np.where(others > 0, others, np.inf)
        misfit = task.misfit(np.array([mixed, task.observed(means)]), scored.y, weights)
        without = misfit(np.array([[1.0], [0.0]]))[0]
        for strength in STRENGTHS.tolist():
            short = ShortKernel(width, strength)
            gains[short] = without - misfit(short.shares(others))[0]
    best = max(gains, key=gains.__getitem__)
    return best if gains[best] > LEAST_GAIN else None

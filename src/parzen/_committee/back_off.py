"""A query with n twins in the table gets (λ × the committee's answer + Σ their targets) / (λ + n).

The committee is judged on new places only. This one rule serves known places: the cells of a
discrete table, and rows that recur with small changes.
"""

from typing import Any

import numpy as np

from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.sums import SignedPatterns
from parzen._data.encoding import GAP_CODE
from parzen._data.rows import Rows
from parzen._data.weights import HEAVY

# The least is still a fifth against one twin, since a query may lie that near by chance.
STRENGTHS = 2.0 ** np.arange(-2, 8, 0.5)
LEAST_GAIN = 2.0  # nats on the held-out rows, below which twins are not worth a pass of the engine
SAME = 1e-9  # in standard deviations: the radius within which copies are looked for
WITHIN = Knots([Profile.TOPHAT], [1.0])
FAR_GAP = 1e6  # where a gap is put, in radii: near other gaps and nothing else


def evidence(
    rows: Rows, counts: np.ndarray, observations: np.ndarray, is_counted: bool
) -> np.ndarray:
    """What each distinct row counts for: its observations, times their weight beside the usual."""
    if is_counted:
        return observations
    return observations * np.minimum(
        rows.weights / counts / (rows.weights.sum() / counts.sum()), HEAVY
    )


class BackOff:
    """`scale`, by column, puts twins within 1 of each other. `values` are the targets."""

    def __init__(
        self,
        X: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        scale: np.ndarray,
        coded: list[int],
    ) -> None:
        used = np.flatnonzero(scale)
        is_coded = np.isin(used, coded)
        self.columns, self.n_measured = (
            np.r_[used[~is_coded], used[is_coded]],
            np.count_nonzero(~is_coded),
        )
        lowest = np.nan_to_num(np.fmin.reduce(X[:, used[~is_coded]], axis=0))
        self.gaps = np.r_[
            lowest - FAR_GAP / scale[used[~is_coded]], np.full(is_coded.sum(), GAP_CODE)
        ]
        geometry = Geometry(self._placed(X), scale[self.columns], n_coded=int(is_coded.sum()))
        self.patterns = SignedPatterns(geometry, np.c_[np.ones(len(X)), values], weights)

    def _placed(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X[:, self.columns]), self.gaps, X[:, self.columns])

    def sums(
        self, X: np.ndarray, is_unknown: Any, n_threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """By row, the weight of its twins; and by (target, row), the sum of theirs."""
        placed = self._placed(X)
        if np.ndim(is_unknown):
            placed[is_unknown[:, self.columns]] = np.nan
        sums = self.patterns.sums(placed, WITHIN, n_threads=n_threads)[0, 0]
        return sums[0], sums[1:]


def backed_off(
    answers: np.ndarray, counts: np.ndarray, sums: np.ndarray, strength: float
) -> np.ndarray:
    return (strength * answers + sums) / (strength + counts)


def choose_strength(
    answers: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    are_classes: bool,
) -> float | None:
    """λ, from held-out answers by (target, row) and the sums of each row's other twins."""

    def loss(found: np.ndarray) -> float:
        if are_classes:
            return -np.log(np.maximum((found * truth).sum(axis=0), 1e-12)) @ weights
        return weights.sum() / 2 * np.log(np.square(found - truth).sum(axis=0) @ weights + 1e-300)

    losses = [loss(backed_off(answers, counts, sums, strength)) for strength in STRENGTHS]
    return float(STRENGTHS[np.argmin(losses)]) if min(losses) < loss(answers) - LEAST_GAIN else None

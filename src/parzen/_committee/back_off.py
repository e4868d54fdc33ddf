"""A query with n twins in the table gets (λ × the committee's answer + Σ their targets) / (λ + n).

The committee is judged on new places only. This one rule serves known places: the cells of a
discrete table, and rows that recur with small changes.
"""

import numpy as np

from parzen._data.rows import Rows
from parzen._data.weights import HEAVY

# The values of λ that are tried. Even the least leaves the committee a fifth of the answer beside
# one twin, since a query may lie that near a row by chance.
STRENGTHS = 2.0 ** np.arange(-2, 8, 0.5)
LEAST_GAIN = 2.0  # nats on the held-out rows, below which twins are not worth a pass of the engine


def evidence(
    rows: Rows, counts: np.ndarray, observations: np.ndarray, is_counted: bool
) -> np.ndarray:
    """What each distinct row counts for: its observations, times their weight beside the usual."""
    if is_counted:
        return observations
    return observations * np.minimum(
        rows.weights / counts / (rows.weights.sum() / counts.sum()), HEAVY
    )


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

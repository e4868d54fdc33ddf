"""Which kind of trials a query is like, by its distance to the rows.

A new row from the same source lies as the training rows do: like a known trial if it has twins, and
otherwise like a near one. A query that lies farther than nearly all of those is a stranger.
"""

from typing import NamedTuple

import numpy as np

from parzen._committee.panel import FAR, NEAR
from parzen._committee.trials import KNOWN
from parzen._uncertainty.held_out import HeldOut

TAIL = 0.1  # of one kind lie past where the next begins
NEARLY_ALL = 0.99
# With no far trials, little is known of a stranger. So that takes a query this much farther, in the
# logarithm, than nearly all the rows and than one kernel width.
REMOTE = np.array([0.2, 1.0])
NEVER = -101.0, -100.0  # nearer than any distance


class Kinds(NamedTuple):
    """Each is a pair of log distances, between which that kind's share runs from end to end."""

    known: tuple[float, float]
    far: tuple[float, float]

    @classmethod
    def of(cls, held: dict[str, HeldOut]) -> Kinds:
        if NEAR not in held:
            return cls(NEVER, NEVER)
        known, near = NEVER, held[NEAR]
        usual = near.distances
        if own := held.get(KNOWN):
            known = _span(np.quantile(own.distances, 1 - TAIL), np.quantile(usual, TAIL))
            is_alone = ~np.isin(np.asarray(near.rows.ids), np.asarray(own.rows.ids))
            usual = np.r_[own.distances, usual[is_alone]]
        low, high = np.quantile(usual, [1 - TAIL, NEARLY_ALL])
        if FAR not in held:
            return cls(
                known, _span(*(max(high, np.quantile(near.distances, NEARLY_ALL), 0) + REMOTE))
            )
        middle = np.median(held[FAR].distances)
        return cls(known, _span(low, min(high, max(middle, (3 * low + high) / 4))))

    def __call__(self, distances: np.ndarray) -> dict[str, np.ndarray]:
        """Shares that add up to 1."""
        known = np.interp(distances, self.known, (1, 0))
        far = np.interp(distances, self.far, (0, 1))
        return {KNOWN: known, NEAR: (1 - known) * (1 - far), FAR: (1 - known) * far}


def _span(a: float, b: float) -> tuple[float, float]:
    """It is never empty, so that equal distances lie at its start."""
    return float(min(a, b)) + 1e-6, float(max(a, b)) + 1e-3

"""Which kind of trials a query is like, by its distance to the rows.

A new row from the same source lies as the training rows do: like a known trial if it has twins, and
otherwise like a near one. A query that lies farther than nearly all of those is a stranger.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from parzen._committee.panel import FAR, NEAR
from parzen._committee.trials import KNOWN
from parzen._uncertainty.held_out import HeldOut

STRANGERS = 0.9, 0.99  # of the rows lie nearer than where strangers begin, and where all are so
# With no far trials, little is known of a stranger. So that takes a query this much farther, in the
# logarithm, than nearly all the rows and than one kernel width.
REMOTE = np.array([0.2, 1.0])
NEW_PLACES = 0.2  # the odds that a query is at a new place, though all the rows have twins
SURE = 0.1  # a share within this of 0 or 1 is taken to be so, so that most queries are of one kind
APART = 1e-3  # in the logarithm: distances that differ by less are the same


class Kinds(NamedTuple):
    """Each is a curve, by (log distance or share, knot)."""

    known: np.ndarray
    far: np.ndarray  # of what that leaves

    @classmethod
    def of(cls, held: dict[str, HeldOut]) -> Kinds:
        known = never = np.zeros((2, 1))
        if NEAR not in held:
            return cls(never, never)
        usual = (near := held[NEAR]).distances
        if own := held.get(KNOWN):
            is_alone = ~np.isin(np.asarray(near.rows.ids), np.asarray(own.rows.ids))
            known = _known(own.distances, near.distances, np.where(is_alone, 1, NEW_PLACES))
            usual = np.r_[own.distances, usual[is_alone]]
        low, high = np.quantile(usual, STRANGERS)
        if FAR in held:  # a few remote rows must not put the end past most of the strangers
            high = np.clip(np.median(held[FAR].distances), (3 * low + high) / 4, high)
        else:
            low, high = max(high, np.quantile(near.distances, STRANGERS[1]), 0) + REMOTE
        return cls(known, np.array([[low + APART, high + 2 * APART], [0, 1]]))

    def __call__(self, distances: np.ndarray) -> dict[str, np.ndarray]:
        """Shares that add up to 1."""
        known, far = (np.interp(distances, *curve) for curve in self)
        return {KNOWN: known, NEAR: (1 - known) * (1 - far), FAR: (1 - known) * far}


def _known(known: np.ndarray, near: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of known rows at each distance, as a curve that never rises."""
    steps, codes = np.unique(np.rint(np.r_[known, near] / APART), return_inverse=True)
    totals = np.bincount(codes, np.r_[np.ones(len(known)), weights])
    shares = np.bincount(codes[: len(known)], minlength=len(steps)) / totals
    fit = isotonic_regression(shares, weights=totals, increasing=False)
    ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    return np.array([APART * steps[ends], ((fit.x[ends] - SURE) / (1 - 2 * SURE)).clip(0, 1)])

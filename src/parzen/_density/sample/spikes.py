"""Places that hold far more rows than any but a few others do, as zero may."""

from typing import NamedTuple

import numpy as np

from parzen._data.holdout import SPIKE_RANK
from parzen._data.summaries import Lookup

SPIKE = 4  # times an ordinary count: half of such a count's excess is a spike
RAMP = 1  # so much less or more, and none or all of it is
CHANCE_TIES = 2  # added to the ordinary count, since a count of 1 may well lie beside one of 6
SPIKE_WIDTH = 1e-2  # of the other values' width, for a spike among values that are not rounded


def spiked(counts: np.ndarray, beside: np.ndarray | float = 0.0) -> np.ndarray | None:
    """The part of each count that is a spike, if any is.

    An ordinary count is the largest but a few, or else the one beside it.
    """
    rank = min(SPIKE_RANK, len(counts) - 1)
    ordinary = np.maximum(beside, np.partition(counts, -rank - 1)[-rank - 1])
    shares = ((counts / (ordinary + CHANCE_TIES) - SPIKE + RAMP) / (2 * RAMP)).clip(0, 1)
    return (counts - ordinary) * shares if shares.any() else None


class Spikes(NamedTuple):
    places: np.ndarray  # (spikes, features)
    shares: np.ndarray  # of the weight at each place, that is the spike's

    @classmethod
    def of(
        cls, X: np.ndarray, rest: np.ndarray, spikes: np.ndarray | None
    ) -> tuple[Spikes | None, np.ndarray | None]:
        """Among distinct rows; and each one's weight, as a multiple of all that is no spike."""
        if spikes is None or not spikes.any():
            return None, None
        at = np.flatnonzero(spikes)
        return cls(X[at], spikes[at] / (spikes[at] + rest[at])), spikes[at] / rest.sum()

    def split(self, X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of any rows: the weight of each spike, and what is left to each row."""
        at = Lookup(self.places)(X)
        taken = np.where(at < 0, 0, weights * self.shares[at])
        return np.bincount(at.clip(0), taken, len(self.shares)), weights - taken

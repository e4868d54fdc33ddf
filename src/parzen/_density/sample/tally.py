"""One feature's sorted values."""

from functools import cached_property

import numpy as np

from parzen._core import line
from parzen._data.summaries import NORMAL_IQR, are_whole, frequencies

CONSTANT_WIDTH = 1e-3  # of its value, for a feature that has no scale of its own


def constant_width(values: np.ndarray) -> np.ndarray:
    return CONSTANT_WIDTH * np.where(abs(values) > 1e-280, abs(values), 1)


def given_weights(counts: np.ndarray) -> np.ndarray | None:
    """None for the counts of values that each came once, which are one number, broadcast."""
    return None if counts.strides == (0,) else counts


def nearest(values: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For each x, the place of the nearest of some ascending values."""
    above = values.searchsorted(x).clip(1, len(values) - 1)
    return above - (x - values[above - 1] < values[above] - x)


def in_order(x: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Copies of some values, ascending, and of their weights.

    NumPy sorts four times as fast as it finds an order. So each value's last bits are replaced by
    its position, and the few that this leaves out of order are put right afterward.
    """
    if weights is None:
        return np.sort(x), None
    mask = 2 ** len(x).bit_length() - 1
    keys = (x / 2 - x[0] / 2).view(np.int64)
    keys &= ~mask
    keys |= np.arange(len(x))
    keys.view(np.float64).sort()
    keys &= mask
    values, weights = x.take(keys), weights.take(keys)
    if line.untangle(values, weights):
        return values, weights
    return values[order := np.argsort(values, kind="stable")], weights[order]


class Tally:
    """Distinct values in ascending order, with their frequencies.

    `has_ties` says whether any value was given twice, by its rows or by a whole weight.
    """

    def __init__(self, x: np.ndarray, counts: np.ndarray, has_ties: bool = False) -> None:
        self.x, self.counts, self.has_ties = x, counts, has_ties

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray | None) -> Tally:
        return cls.of_sorted(*in_order(x, weights))

    @classmethod
    def of_sorted(cls, x: np.ndarray, weights: np.ndarray | None) -> Tally:
        counts = np.broadcast_to(1.0, len(x)) if weights is None else frequencies(weights)
        if (is_new := x[1:] != x[:-1]).all():
            is_whole = weights is not None and counts.max() > 1 and are_whole(counts)
            return cls(x, counts, is_whole)
        starts = np.flatnonzero(np.concatenate(([True], is_new)))
        if weights is None:
            return cls(x[starts], np.diff(starts, append=float(len(x))), True)
        return cls(x[starts], np.add.reduceat(counts, starts), True)

    @property
    def weights(self) -> np.ndarray | None:
        return given_weights(self.counts)

    @cached_property
    def size(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def is_even(self) -> bool:
        return bool(self.counts.min() == self.counts.max())

    def at_ranks(self, shares: list[float]) -> np.ndarray:
        """Quantiles, as NumPy and R define them for the rows that the frequencies stand for."""
        total = self.counts[0] * len(self.x) if self.is_even else self.counts.sum()
        ranks, fractions = np.divmod(np.multiply(shares, max(total - 1, 0)), 1)
        ranks = np.add.outer([0, 1], ranks)
        if self.is_even:
            places = (ranks / self.counts[0]).astype(np.intp)
        else:
            places = np.searchsorted(self.counts.cumsum(), ranks + 1e-9)
        below, above = self.x[np.minimum(places, len(self.x) - 1)]
        return below + fractions * (above - below)

    @cached_property
    def quartiles(self) -> np.ndarray:
        return self.at_ranks([0.25, 0.5, 0.75])

    @cached_property
    def deviation(self) -> float:
        """The sample standard deviation."""
        span, total = self.x[-1] - self.x[0], self.counts.sum()
        z = self.x - self.quartiles[1]
        z /= span
        z -= np.einsum("i,i", self.counts, z) / total
        return (
            span * float(np.einsum("i,i,i", self.counts, z, z) / max(total - 1, total / 2)) ** 0.5
        )

    @cached_property
    def scale(self) -> float:
        """The standard deviation, unless the quartiles show that outliers inflate it."""
        low, median, high = self.quartiles
        robust = (high - low) / NORMAL_IQR or np.median(abs(self.x[self.x != median] - median))
        return min(self.deviation, float(robust))

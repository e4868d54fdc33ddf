"""One feature's sorted values."""

from functools import cached_property, partial

import numpy as np

from parzen._core import line
from parzen._core.crew import side_by_side
from parzen._core.runtime import thread_count
from parzen._data.summaries import NORMAL_IQR, are_whole, frequencies

LEAST_PART = 2**17  # values: fewer are sorted sooner than a thread is started
QUARTILES = np.array([0.25, 0.5, 0.75])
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


def sort(x: np.ndarray, n_threads: int | None) -> None:
    """In place. A long array is first split at its quantiles, and the parts sorted side by side."""
    n_parts = min(thread_count(n_threads), len(x) // LEAST_PART)
    if n_parts < 2:
        x.sort()
        return
    middle = len(x) // 2
    x.partition(middle)
    side_by_side(partial(sort, n_threads=n_parts // 2), (x[:middle], x[middle:]), 2)


def in_order(
    x: np.ndarray, weights: np.ndarray | None, n_threads: int | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Copies of some values, ascending, and of their weights.

    NumPy sorts four times as fast as it finds an order. So each value's last bits are replaced by
    its position, and the few that this leaves out of order are put right afterward.
    """
    if weights is None:
        sort(values := x.copy(), n_threads)
        return values, None
    mask = 2 ** len(x).bit_length() - 1
    sort(values := line.keyed(x, mask), n_threads)
    n_parts = max(min(thread_count(n_threads), len(x) // LEAST_PART), 1)
    weights = line.gather(values, mask, x, weights, n_parts)
    if line.untangle(values, weights):
        return values, weights
    return values[order := np.argsort(values, kind="stable")], weights[order]


class Tally:
    """Distinct values in ascending order, with their frequencies.

    `has_ties` says whether any value was given twice, by its rows or by a whole weight. In a
    sketch, `merged` is (low, high, width): between those ends a value stands for a cell so wide.
    """

    def __init__(
        self,
        x: np.ndarray,
        counts: np.ndarray,
        has_ties: bool = False,
        merged: tuple[float, float, float] | None = None,
    ) -> None:
        self.x, self.counts, self.has_ties, self.merged = x, counts, has_ties, merged

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray | None, n_threads: int | None = 1) -> Tally:
        return cls.of_sorted(*in_order(x, weights, n_threads))

    @classmethod
    def of_known(
        cls, x: np.ndarray, weights: np.ndarray | None, n_threads: int | None = 1
    ) -> Tally:
        """Without the gaps."""
        if (is_known := ~np.isnan(x)).all():
            return cls.of(x, weights, n_threads)
        return cls.of(x[is_known], None if weights is None else weights[is_known], n_threads)

    @classmethod
    def of_sorted(cls, x: np.ndarray, weights: np.ndarray | None) -> Tally:
        if weights is None:
            return cls.of_counts(x, np.broadcast_to(1.0, len(x)))
        tally = cls.of_counts(x, counts := frequencies(weights))
        tally.has_ties = tally.has_ties or (are_whole(counts) and bool(counts.max() > 1))
        return tally

    @classmethod
    def of_counts(cls, x: np.ndarray, counts: np.ndarray) -> Tally:
        """For ascending values."""
        if (is_new := x[1:] != x[:-1]).all():
            return cls(x, counts)
        starts = np.flatnonzero(np.concatenate(([True], is_new)))
        if given_weights(counts) is None:
            return cls(x[starts], np.diff(starts, append=float(len(x))), True)
        return cls(x[starts], np.add.reduceat(counts, starts), True)

    @property
    def weights(self) -> np.ndarray | None:
        return given_weights(self.counts)

    @cached_property
    def size(self) -> float:
        return float(len(self.x) if self.weights is None else self.counts.sum())

    @cached_property
    def quartiles(self) -> np.ndarray:
        """As NumPy and R define them for the rows that the frequencies stand for."""
        ranks, fractions = np.divmod(QUARTILES * max(self.size - 1, 0), 1)
        ranks = np.add.outer([0, 1], ranks)
        if self.weights is None:
            places = ranks.astype(np.intp)
        else:
            places = line.before(self.weights)[1:].searchsorted(ranks + 1e-9)
        below, above = self.x[np.minimum(places, len(self.x) - 1)]
        return below + fractions * (above - below)

    @cached_property
    def deviation(self) -> float:
        """The sample standard deviation."""
        blur = line.moments(self.x, self.weights, np.array([0, len(self.x)]))[2, 0]
        return float(blur * (self.size / max(self.size - 1, self.size / 2)) ** 0.5)

    @cached_property
    def scale(self) -> float:
        """The standard deviation, unless the quartiles show that outliers inflate it."""
        low, median, high = self.quartiles
        robust = (high - low) / NORMAL_IQR or np.median(abs(self.x[self.x != median] - median))
        return min(self.deviation, float(robust))

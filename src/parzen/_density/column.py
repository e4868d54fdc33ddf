"""One feature's sorted values, and what to make of its ties."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parzen._core.binning import linear_bins
from parzen._data.holdout import SPIKE_RANK, capped
from parzen._data.summaries import effective_size, frequencies

SPREAD_OVER = 8  # points that stand for the copies of one rounded value


class Column:
    """Distinct values in ascending order, with their frequencies.

    `size` is the number of independent observations that they are worth.
    """

    def __init__(
        self, x: np.ndarray, counts: np.ndarray, size: float, bin_width: float = 0
    ) -> None:
        self.x, self.counts, self.size, self.bin_width = x, counts, size, bin_width

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray | None) -> "Column":
        if weights is None:
            x = np.sort(x)
        else:
            order = np.argsort(x)
            x, weights = x[order], frequencies(weights)[order]
        is_new = x[1:] != x[:-1]
        if is_new.all():
            counts = np.ones(len(x)) if weights is None else weights
        else:
            starts = np.flatnonzero(np.concatenate(([True], is_new)))
            counts = np.add.reduceat(np.ones(len(x)) if weights is None else weights, starts)
            x = x[starts]
        return cls(x, counts, float(counts.sum()))

    @classmethod
    def binned(cls, x: np.ndarray, n_threads: int) -> "Column | None":
        """A long column on fine bins, with no sort; None if it has ties or too wide a range."""
        # Rows as if drawn at random: about 32 pairs of them would be copies in a doubled column.
        probes = np.sort(
            np.arange(8 * math.isqrt(len(x))) ** 2 % 4294967291 * 1327217885 % 4294967291 % len(x)
        )
        probes = probes[1:][probes[1:] > probes[:-1]]
        sample, low, high = np.sort(x[probes]), float(x.min()), float(x.max())
        if np.count_nonzero(sample[1:] == sample[:-1]) > 4 or not high - low < 1e300:
            return None
        scale = (sample[len(sample) * 3 // 4] - sample[len(sample) // 4]) / 1.349
        wanted = (high - low) / scale * len(x) ** 0.2 * 20
        if wanted > min(2**17, len(x) / 2) or scale < 1e-6 * abs(low):
            return None
        nodes, step = np.linspace(low, high, 2 ** math.ceil(math.log2(wanted)), retstep=True)
        (counts,) = linear_bins(
            x[:, None], None, nodes[:1], np.array([step]), [len(nodes)], None, 1, n_threads
        )
        return cls(nodes[counts > 0], counts[counts > 0], len(x), float(step))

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
        robust = (high - low) / 1.349 or np.median(abs(self.x[self.x != median] - median))
        return min(self.deviation, float(robust))

    def untied(self) -> "Untied":
        """The sample as a bandwidth should see it: without the false detail that ties give it.

        Ties on a lattice come from rounding, so they are spread over their cell. Others are copies
        or heaps, which count for less than their number. A lone spike is cut down.
        """
        if self.bin_width or (self.is_even and self.counts[0] == 1):
            return Untied(self, 0.0)
        gaps = np.diff(self.x)
        step = float(np.partition(gaps, (len(gaps) - 1) // 2)[(len(gaps) - 1) // 2])
        if np.count_nonzero(abs(gaps - step) < 0.1 * step) < len(gaps) / 2:
            counts = capped(self.counts, min(SPIKE_RANK, len(gaps))) ** 0.75
            size = effective_size(counts)
            return Untied(Column(self.x, counts * (size / counts.sum()), size), 0.0)
        padded = np.pad(self.counts, 1)
        counts = np.minimum(self.counts, 4 * np.maximum(np.maximum(padded[:-2], padded[2:]), 1))
        if len(counts) < 4:  # too few values to show that they were rounded from a continuum
            step /= 3
        elif len(counts) >= 20:  # survey weights and copies make counts noisier than Poisson's
            noise = np.median(
                np.diff(counts, 4) ** 2 / np.convolve(counts, [1, 16, 36, 16, 1], "valid")
            )
            counts = counts / (noise / 0.455 if noise > 1 else 1)  # the median of chi-squared
        copies = np.rint(counts).clip(1, SPREAD_OVER).astype(np.intp)
        owner = np.arange(len(copies)).repeat(copies)
        place = (np.arange(len(owner)) - (copies.cumsum() - copies)[owner] + 0.5) / copies[owner]
        x = self.x[owner] + (place - 0.5) * step
        order = np.argsort(x, kind="stable")
        return Untied(Column(x[order], (counts / copies)[owner[order]], counts.sum()), step)


class Untied(NamedTuple):
    column: Column
    step: float  # of the lattice that the values were rounded to, or 0

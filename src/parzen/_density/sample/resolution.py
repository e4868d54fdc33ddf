"""How finely a column was recorded: the one reading of its ties.

Tied values are one of four things. *Heaps* were rounded more coarsely than the rest, as ages are to
fives. A *spike* is a lone value that holds far more than its neighbours, as zero may. The others
were *rounded* if they are regularly spaced, and are otherwise *copies* of one observation.
"""

from typing import NamedTuple

import numpy as np

from parzen._data.holdout import SPIKE_RANK
from parzen._data.summaries import effective_size, quantile
from parzen._density.model.axis import Axis
from parzen._density.sample.tally import Tally, given_weights, nearest

ALIKE = 1.35  # two gaps within this ratio are regular; of random ones, 15% are
FEWEST_ROUNDED = 4  # values: fewer cannot show that they came from a continuum
FEW_SHRINK = 3  # so their cells are this many times narrower than their gaps
SPIKE = 4  # times the count of either neighbour, and of an ordinary tie
CHANCE_TIES = 2  # more than that, since a count of 1 may well lie beside one of 6
PEAK = 1.5  # times the count of either neighbour, for a value that may be a heap
N_PEAKS = 8  # the highest, from which the heaps' spacing is read
MINOR = 0.25  # of the third highest: a lower peak may be chance, and is not used for that
ON_SITE = 2e-3  # of that spacing: how far a heap may be from its place, after a change of units
FILLED = 0.7  # of the places among those peaks must be peaks too
HEAP_EVIDENCE = 3.0  # standard errors of their joint excess
LEAST_NOISY = 20  # values, before their counts can show more noise than Poisson's
CHI2_MEDIAN = 0.455  # with one degree of freedom
LONG_TAIL = 5  # times the median noise, that its mean may be. Any more is the density's own shape
HEAP_POINTS = 2**14  # that stand for all of a column's heaps
CELL_POINTS = 8  # that stand for one rounded value, under a named rule
SPIKE_WIDTH = 1e-2  # of the other values' width, for a spike among values that are not rounded


class Heaps(NamedTuple):
    places: np.ndarray  # among the column's values
    counts: np.ndarray
    step: float


class Resolution(NamedTuple):
    """A column's counts, split by what their ties mean."""

    x: np.ndarray
    counts: np.ndarray  # less the heaps and the spikes
    cells: np.ndarray | None = None  # the width that each value was rounded from, if they were
    heaps: tuple[Heaps, ...] = ()
    spikes: np.ndarray | None = None  # by value, the count that is a spike, if any is

    @property
    def step(self) -> float:
        """The usual cell, or 0."""
        return 0.0 if self.cells is None else quantile(self.cells, self.counts, 0.5)

    def smoothed(self, axis: Axis) -> Resolution:
        """With the heaps recorded as finely as the other values are, and within the edges."""
        if not self.heaps:
            return self
        total = sum(heaps.counts.sum() for heaps in self.heaps)
        x, counts = np.hstack([_spread(self.x, heaps, total) for heaps in self.heaps])
        x, own = axis.unwarped.folded(x), self.counts
        if self.cells is not None:
            places = nearest(self.x, x)
            is_held = abs(x - self.x[places]) <= self.cells[places] / 2
            own = own + np.bincount(places, counts * is_held, len(self.x))
            x, counts = x[~is_held], counts[~is_held]
        order = np.argsort(x)
        x, counts, at = x[order], counts[order], np.searchsorted(self.x, x[order])
        cells = self.cells is not None and np.insert(
            self.cells, at, np.interp(x, self.x, self.cells)
        )
        return Resolution(
            np.insert(self.x, at, x),
            np.insert(own, at, counts),
            None if self.cells is None else np.asarray(cells),
            spikes=None if self.spikes is None else np.insert(self.spikes, at, 0),
        )

    def untied(self, axis: Axis) -> Tally:
        """Independent observations, with no spikes, and spread evenly over their cells."""
        counts = self.counts if (unit := self.unit) == 1 else self.counts / unit
        if self.cells is None:
            return Tally(self.x, counts)
        owner, levels, shares = _copies(np.rint(counts).clip(1, CELL_POINTS))
        x = self.x[owner] + (levels - 0.5) * self.cells[owner]
        margin = self.cells.min() / CELL_POINTS**2  # a logarithm cannot take the edge itself
        x = axis.unwarped.folded(x)
        order = np.argsort(x := x.clip(axis.low + margin, axis.high - margin), kind="stable")
        return Tally(x[order], (counts[owner] * shares)[order])

    def split(self, x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        """Of any rows: by value, their weight that is a spike; and by row, the rest."""
        if self.spikes is None:
            return None, weights
        places = nearest(self.x, x)
        taken = (
            weights * (self.spikes / (self.spikes + self.counts))[places] * (self.x[places] == x)
        )
        return np.bincount(places, taken, len(self.x)), weights - taken

    def widths(self, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For rows at some of the values, the width that each may have been rounded from."""
        widths = np.zeros(len(self.x)) if self.cells is None else self.cells
        totals = self.counts + (0 if self.spikes is None else self.spikes)
        if self.cells is None and self.spikes is not None:
            widths[self.spikes > 0] = SPIKE_WIDTH * Tally(self.x, self.counts).scale
        widths = widths[places]
        for heaps in self.heaps:
            counts = np.bincount(heaps.places, heaps.counts, len(self.x))
            totals = totals + counts
            widths[rng.random(len(places)) < (counts / totals)[places]] = heaps.step
        return widths

    @property
    def unit(self) -> float:
        """The count that one independent observation is worth."""
        if given_weights(self.counts) is None:
            return 1.0
        if self.cells is None:
            return self.counts.sum() / effective_size(self.counts)
        if len(self.counts) < LEAST_NOISY:
            return 1.0
        # Survey weights and copies make the counts of neighbouring cells noisier than Poisson's.
        variances = np.convolve(self.counts, [1, 16, 36, 16, 1], "valid")
        squares = np.diff(self.counts, 4) ** 2
        usual = quantile(squares / variances, np.sqrt(variances), 0.5) / CHI2_MEDIAN
        return max(min(squares.sum() / variances.sum(), LONG_TAIL * usual), usual, 1.0)


def resolution(column: Tally) -> Resolution:
    x, counts = column.x, column.counts
    if not column.has_ties or len(x) == 1:
        return Resolution(x, counts)
    heaps, counts = [], counts.copy()
    while found := _heaps(x, counts):
        counts[found.places] -= found.counts
        while coarser := _heaps(x[found.places], found.counts):
            found.counts[coarser.places] -= coarser.counts
            heaps.append(coarser._replace(places=found.places[coarser.places]))
        heaps.append(found)
    cells, spikes = _cells(x, counts), None
    if cells is None or len(x) >= FEWEST_ROUNDED:
        rank = min(SPIKE_RANK, len(x) - 1)
        ordinary = _neighbours(counts, np.maximum)
        ordinary = np.maximum(ordinary, np.partition(counts, -rank - 1)[-rank - 1])
        if (is_spike := counts > SPIKE * (ordinary + CHANCE_TIES)).any():
            spikes = (counts - ordinary) * is_spike
            counts = np.where(is_spike, ordinary, counts)
    return Resolution(x, counts, cells, tuple(heaps), spikes)


def _neighbours(values: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """What the values on the two sides of each give. An end has its one neighbour twice."""
    padded = np.concatenate((values[1:2], values, values[-2:-1]))
    return combine(padded[:-2], padded[2:])


def _cells(x: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
    """Each value's cell, if most ties lie among regular gaps. Those may change slowly, as they do
    between the logarithms of whole numbers."""
    gaps = np.diff(x)
    if len(x) < FEWEST_ROUNDED:
        return np.full(len(x), gaps.min() / FEW_SHRINK)
    is_regular = (gaps[1:] < ALIKE * gaps[:-1]) & (gaps[:-1] < ALIKE * gaps[1:])
    votes = np.minimum(counts, _neighbours(counts, np.maximum))[1:-1]  # so a spike has no more say
    if not votes.sum(where=is_regular) > votes.sum() / 2:
        return None
    inner = np.flatnonzero(is_regular)
    return np.interp(x, x[inner + 1], gaps[inner] / 2 + gaps[inner + 1] / 2)


def _heaps(x: np.ndarray, counts: np.ndarray) -> Heaps | None:
    """What evenly spaced peaks hold beyond their neighbours, if there are such peaks."""
    if len(x) < 2 * FEWEST_ROUNDED:
        return None
    peaks = np.flatnonzero(counts > PEAK * _neighbours(counts, np.maximum))
    if len(peaks) < FEWEST_ROUNDED - 1:
        return None
    usual = _neighbours(counts, np.add)[peaks] / 2
    excess = counts[peaks] - usual
    highest = np.argsort(-excess, kind="stable")[:N_PEAKS]
    highest = highest[excess[highest] > MINOR * excess[highest[2]]]
    top, anchor = np.sort(x[peaks[highest]]), x[peaks[highest[0]]]
    for guess in np.unique(np.diff(top))[::-1].tolist():  # the coarsest spacing that fits them
        turns = (top - anchor) / guess
        if (fits := abs(turns - np.rint(turns)) < ON_SITE * (1 + abs(turns))).mean() < FILLED:
            continue
        first, last = top[fits][[0, -1]]
        n_steps = round((last - first) / guess)
        turns = (x[peaks] - anchor) / (step := (last - first) / n_steps)
        on_site = abs(turns - np.rint(turns)) < ON_SITE
        among = on_site & (x[peaks] >= first) & (x[peaks] <= last)
        scores = np.minimum(excess / np.sqrt(counts[peaks] + usual), HEAP_EVIDENCE)[among]
        if len(scores) > FILLED * (n_steps + 1) and scores.sum() > HEAP_EVIDENCE * n_steps**0.5:
            return Heaps(peaks[on_site], excess[on_site], step)
    return None


def _copies(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For so many copies of each item: the item, even levels from 0 to 1, and each one's share."""
    owner = np.arange(len(numbers)).repeat(numbers.astype(np.intp))
    shares = 1 / numbers[owner]
    return (
        owner,
        (np.arange(len(owner)) - (numbers.cumsum() - numbers)[owner] + 0.5) * shares,
        shares,
    )


def _spread(x: np.ndarray, heaps: Heaps, total: float) -> np.ndarray:
    """Values and counts that fill each heap's cell, sloping as the heaps on its two sides do."""
    owner, levels, shares = _copies(np.rint(heaps.counts * min(HEAP_POINTS / total, 1)).clip(1))
    centres = x[heaps.places]
    rate = np.gradient(np.log(heaps.counts), (centres - centres[0]) / heaps.step)[owner]
    rate = np.where(abs(rate) > 1e-6, rate, 1e-6)
    offsets = np.log1p(levels * np.expm1(rate)) / rate - 0.5
    return np.array([centres[owner] + offsets * heaps.step, heaps.counts[owner] * shares])

"""How finely a column was recorded: the one reading of its ties.

Tied values are one of four things. *Heaps* were rounded more coarsely than the rest, as ages are to
fives. A *spike* is a lone value that holds far more than its neighbours, as zero may. The others
were *rounded* if they are regularly spaced, and are otherwise *copies* of one observation.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from parzen._core import line
from parzen._density.model.axis import Axis, fold
from parzen._density.sample.clumps import clumping
from parzen._density.sample.spikes import SPIKE_WIDTH, spiked
from parzen._density.sample.tally import Tally, given_weights, nearest

ALIKE = 1.35  # two gaps within this ratio are regular; of random ones, 15% are
RARE, BETWEEN = 8, 5  # a stray is so many times rarer than some value within so many on each side
FEWEST_ROUNDED = 4  # values: fewer cannot show that they came from a continuum
FEW_SHRINK = 3  # so their cells are this many times narrower than their gaps
PEAK = 1.5  # times the count of either neighbour, for a value that may be a heap
FEWEST_HEAPS = 5  # fewer peaks in a row, such as −1, 0 and 1, are common values and no rounding
UNLIKE = 1.5  # times the usual share of its cell: the most that a heap is taken to have gathered
N_PEAKS = 8  # the highest, from which the heaps' spacing is read
MINOR = 0.25  # of the third highest: a lower peak may be chance, and is not used for that
ON_SITE = 2e-3  # of that spacing: how far a heap may be from its place, after a change of units
FILLED = 0.7  # of the places among those peaks must be peaks too
HEAP_EVIDENCE = 3.0  # standard errors of their joint excess
STEEPEST = 10.0  # nats across one heap's cell: a steeper slope puts it all at one end anyway
HEAP_POINTS = 2**14  # that stand for all of a column's heaps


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
    has_ties: bool = False
    step: float = 0.0  # the usual cell

    def clumping(self) -> float:
        """The rows that make one independent observation."""
        return clumping(self.x, given_weights(self.counts))

    def smoothed(self, axis: Axis) -> Resolution:
        """With the heaps recorded as finely as the other values are, and within the edges."""
        if not self.heaps:
            return self
        total = sum(heaps.counts.sum() for heaps in self.heaps)
        x, counts = np.hstack([_spread(self.x, heaps, total) for heaps in self.heaps])
        half = self.step / 2  # nothing is put beyond the cells of the first value and the last
        ends = max(axis.low, self.x[0] - half), min(axis.high, self.x[-1] + half)
        x, own = axis.folded(x) if axis.wraps else fold(x, *ends), self.counts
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
            has_ties=True,
            step=self.step,
        )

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


def resolution(column: Tally) -> Resolution:
    x, counts = column.x, column.counts
    if not column.has_ties or len(x) == 1:
        return Resolution(x, counts)
    x, counts = _without_strays(x, counts)
    heaps, counts = [], counts.copy()
    steps: list[float] = []
    while (found := _heaps(x, counts)) and not np.isclose(found.step, steps, ON_SITE, 0).any():
        steps.append(found.step)
        counts[found.places] -= found.counts
        if coarser := _heaps(x[found.places], found.counts):
            found.counts[coarser.places] -= coarser.counts
            heaps.append(coarser._replace(places=found.places[coarser.places]))
        heaps.append(found)
    cells, spikes = _cells(x, counts), None
    if cells is None and column.merged:
        cells = np.full(len(x), column.merged[2])
    if cells is None or len(x) >= FEWEST_ROUNDED:
        spikes = spiked(counts, _neighbours(counts, np.maximum))
        counts = counts if spikes is None else counts - spikes
    step = 0.0
    if cells is not None:  # their weighted median
        order = np.argsort(cells)
        ranks = counts[order].cumsum()
        step = float(cells[order[ranks.searchsorted(ranks[-1] / 2)]])
    return Resolution(x, counts, cells, tuple(heaps), spikes, True, step)


def _neighbours(values: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """What the values on the two sides of each give. An end has its one neighbour twice."""
    padded = np.concatenate((values[1:2], values, values[-2:-1]))
    return combine(padded[:-2], padded[2:])


def _without_strays(x: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few values that were recorded more finely than a lattice go to its nearest points."""
    padded = np.concatenate((np.zeros(BETWEEN), counts, np.zeros(BETWEEN)))
    highest = maximum_filter1d(padded, BETWEEN, origin=-(BETWEEN // 2))  # from each place on
    before, after = highest[: len(x)], highest[BETWEEN + 1 : BETWEEN + 1 + len(x)]
    is_kept = RARE * counts > np.minimum(before, after)
    if is_kept.all() or is_kept.sum() < FEWEST_HEAPS or _cells(x[is_kept], counts[is_kept]) is None:
        return x, counts
    return x[is_kept], np.bincount(nearest(x[is_kept], x), counts)


def _cells(x: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
    """Each value's cell, if most ties lie among regular gaps. Those may change slowly, as they do
    between the logarithms of whole numbers."""
    if len(x) < FEWEST_ROUNDED:
        return np.full(len(x), np.diff(x).min() / FEW_SHRINK)
    gaps = np.diff(x)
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
    if len(peaks) < FEWEST_HEAPS:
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
        is_full = len(scores) > FILLED * (n_steps + 1) and on_site.sum() >= FEWEST_HEAPS
        if is_full and scores.sum() > HEAP_EVIDENCE * n_steps**0.5:
            return _explained(x, counts, Heaps(peaks[on_site], excess[on_site], step))
    return None


def _explained(x: np.ndarray, counts: np.ndarray, heaps: Heaps) -> Heaps:
    """Rounding takes a like share of every cell. What a peak holds far beyond that is its own."""
    before = line.before(counts)
    ends = x.searchsorted(np.add.outer([-heaps.step / 2, heaps.step / 2], x[heaps.places]))
    others = before[ends[1]] - before[ends[0]] - heaps.counts
    most = UNLIKE * np.median(heaps.counts / others) * (others + HEAP_EVIDENCE * np.sqrt(others))
    return heaps._replace(counts=np.minimum(heaps.counts, most))


def copies(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
    owner, levels, shares = copies(np.rint(heaps.counts * min(HEAP_POINTS / total, 1)).clip(1))
    centres = x[heaps.places]
    rate = np.gradient(np.log(heaps.counts), (centres - centres[0]) / heaps.step)[owner]
    rate = np.where(abs(rate) > 1e-6, rate, 1e-6).clip(-STEEPEST, STEEPEST)
    offsets = np.log1p(levels * np.expm1(rate)) / rate - 0.5
    return np.array([centres[owner] + offsets * heaps.step, heaps.counts[owner] * shares])

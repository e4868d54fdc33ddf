"""The values that a target can take, and the axis on which its law is learned."""

from typing import NamedTuple

import numpy as np

from parzen._committee.tasks.numbers import linked
from parzen._data.summaries import mean_and_spread

PILE, PILE_ROWS = 0.01, 3  # the least share of the weight, and the fewest rows, that make one
# An extreme is a bound once so many more rows tie with it, or normal errors would put so many past
# it. Chance alone then makes a bound in one table of e⁸, or 3,000.
TIED, MISSED = 4.0, 8.0
FARTHEST = 1e100  # deviations of the target, so that no square overflows
ROUNDING = 1e-12  # on the axis: a value so near an atom is at it
ENDLESS = np.array([-np.inf, np.inf])


class Support(NamedTuple):
    """The axis is that of the target's link, standardised. Other fields are in the user's units."""

    knee: float
    mean: float
    unit: float
    piles: np.ndarray  # values that many rows share, the commonest first
    is_whole: bool
    signs: np.ndarray  # 0 or infinity: ends that no target can pass
    bounds: np.ndarray  # ends that only a prediction well beyond them can move

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray, knee: float) -> Support:
        """With no bounds yet."""
        (mean,), (unit,) = mean_and_spread(linked(y[:, None], np.array([knee])), weights)
        distinct, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        shares = np.bincount(codes, weights) / weights.sum()
        piles = np.flatnonzero((shares >= PILE) & (counts >= min(PILE_ROWS, len(y))))
        return cls(
            knee,
            float(mean),
            float(unit) or 1e-300,
            distinct[piles[np.argsort(-shares[piles], kind="stable")]],
            bool((distinct == np.rint(distinct)).all()),
            np.where([distinct[0] >= 0, distinct[-1] <= 0], 0, ENDLESS),
            ENDLESS,
        )

    def bounded(self, y: np.ndarray, n_past: np.ndarray) -> Support:
        """`n_past` is how many held-out rows were expected past each extreme of these targets."""
        ends = np.array([y.min(), y.max()])
        n_ties = np.equal.outer(ends, y).sum(axis=1) - 1
        is_bound = n_ties / TIED + n_past / MISSED >= 1
        return self._replace(bounds=np.where(is_bound, ends, ENDLESS))

    def onto_axis(self, y: np.ndarray) -> np.ndarray:
        bent = linked(y[..., None], np.array([self.knee]))[..., 0]
        with np.errstate(over="ignore"):
            return ((bent - self.mean) / self.unit).clip(-FARTHEST, FARTHEST)

    def thresholds(self, y: np.ndarray) -> np.ndarray:
        """On the axis, the highest points that stand for these values or less."""
        return self.onto_axis(np.floor(y) + 0.5 if self.is_whole else y) + ROUNDING

    def off_axis(self, points: np.ndarray) -> np.ndarray:
        """Values, among which piles are exact."""
        with np.errstate(over="ignore"):
            bent = np.nan_to_num(self.mean + self.unit * points[..., None])
        y = linked(bent, np.array([self.knee]), inverse=True)[..., 0]
        if self.is_whole:
            return np.ceil(y - 0.5) + 0.0
        if len(piles := np.sort(self.piles)):
            atoms = self.onto_axis(piles)
            nearest = atoms[:-1].searchsorted(points - ROUNDING)
            y = np.where(abs(atoms[nearest] - points) <= ROUNDING, piles[nearest], y)
        return y

    def ends(self, centres: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """By (end, query, 1). A bound gives way, twice as fast, to a prediction that is over a
        deviation past it."""
        limits, outward = self.onto_axis(self.bounds)[:, None], np.array([[-1], [1]])
        beyond = (outward * (centres - limits) - deviations).clip(0)
        ends = np.tile(self.bounds[:, None], len(centres))
        ends[beyond > 0] = self.off_axis((limits + 2 * outward * beyond)[beyond > 0])
        return ends.clip(*self.signs)[..., None]

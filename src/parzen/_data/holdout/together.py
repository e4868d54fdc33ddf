"""The one rule for which rows belong together: copies, near copies, and the user's groups.

Rows that belong together are held out together, so that none vouches for another. That asks how a
model does at a new place. Copies can also say how it does at a known place, but only if they are
separate observations. They are taken to be so if their targets ever disagree, if the rows fill
their grid, or else beyond the few that copying would explain.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parzen._data.holdout.copies import Merged, merged
from parzen._data.holdout.interpolated import interpolated
from parzen._data.holdout.neighbours import Space
from parzen._data.holdout.sampling import sampled
from parzen._data.holdout.twins import MOST_TWINS, Twins, find_twins
from parzen._data.rows import Rows
from parzen._data.summaries import effective_size, means_by
from parzen._data.weights import NEGLIGIBLE

COPIES = 8  # of one row, that a join, a resampling or an oversampling may have made
FEW_PLACES = 32  # distinct rows: with fewer, their neighbours say too little about each other
DISAGREEMENT = 0.25  # of the targets' variance; this much among copies shows that they are separate
LEAST_PLACES = 12  # with no more, their distances say nothing about chance
LEAST_MIXED = 3  # places with several classes, before a table can be taken for one of counts


class Together(NamedTuple):
    """Distinct rows, whose `groups` are held out together."""

    rows: Rows
    places: np.ndarray  # the same for rows with the same features
    twins: Twins  # by row
    counts: np.ndarray  # how many of the given rows each stands for
    observations: np.ndarray  # how many separate ones each row stands for
    is_counted: bool  # whether it is the weights that count those observations
    is_named: bool  # whether the groups are the user's

    def take(self, which: np.ndarray) -> Together:
        """Some of the rows, whose `ids` are still their places among all. Named groups that come
        down to one are no longer held out together."""
        rows, twins = self.rows.take(which), self.twins._replace(codes=self.twins.codes[which])
        is_named = self.is_named and np.ptp(np.asarray(rows.groups)) > 0
        if self.is_named and not is_named:
            rows = rows._replace(groups=twins.codes)
        places = np.unique(self.places[which], return_inverse=True)[1]
        return Together(
            rows,
            places,
            twins,
            self.counts[which],
            self.observations[which],
            self.is_counted,
            bool(is_named),
        )

    def sampled(self, size: int) -> Together:
        if len(self.places) <= size:
            return self
        some = sampled(self.rows, size)
        taken = self.take(np.asarray(some.ids))
        return taken._replace(rows=taken.rows._replace(weights=some.weights))

    @property
    def size(self) -> float:
        """How many independent rows they are worth."""
        return effective_size(np.bincount(self.twins.codes, self.rows.weights))

    @property
    def revisits(self) -> float:
        """The share of new rows that will come to a known place whose neighbours cannot tell it.

        It is the share of observations past the second at their place, if the places are few or
        their targets disagree; or of all that recur, if the places fill their grid. It falls
        smoothly to 0 as none of that holds.
        """
        totals = np.bincount(self.places, self.observations)
        if self.is_named or totals.max() <= 1:
            return 0.0
        later, recurring = np.maximum(totals - 2, 0), totals * np.minimum(totals - 1, 1)
        spread = _spread(self.rows, self.places) / (_spread(self.rows, 0 * self.places) or 1)
        need = max(1 / (1 + (len(totals) / FEW_PLACES) ** 4), min(spread / DISAGREEMENT, 1))
        filled = filling(self.rows.X, len(totals))
        return max(later.sum() * need, recurring.sum() * filled) / totals.sum()


def together(given: Rows, coded: Sequence[int] = (), n_threads: int | None = None) -> Together:
    found = merged(given, coded)
    rows, places = found.rows, np.asarray(found.rows.groups)
    first = np.flatnonzero(np.diff(places, prepend=-1))
    space = Space.of(
        found.keys[first] if len(first) < len(places) else found.keys, list(coded), n_threads
    )
    every = np.arange(len(first))
    twins = Twins(every, space.scale[np.argsort(space.columns)], 0.0)
    is_made = np.zeros(len(first), bool)
    if len(first) > LEAST_PLACES and space.scale.any():
        others, distances = space.neighbours(space.probes, every, MOST_TWINS + 1)
        usual = rows.y[np.lexsort((-rows.weights, places))[first]]  # each place's heaviest target
        if rows.has_classes and rows.y.min() < rows.y.max():  # oversampling is done to a class
            is_made = interpolated(space, usual, others)
        if not is_made.any():
            twins = find_twins(space, every, distances, usual)
    twins = twins._replace(codes=twins.codes[places])
    groups = found.named if found.named is not None else _sparing_classes(rows, twins.codes, places)
    rows = rows._replace(groups=groups, ids=np.arange(len(groups)))
    whole = Together(
        rows, places, twins, found.counts, *observations(found), found.named is not None
    )
    return _without(whole, is_made[places]) if is_made.any() else whole


def _without(found: Together, is_made: np.ndarray) -> Together:
    """Made-up rows leave their weight to the rest of their class."""
    classes, weights = found.rows.y, found.rows.weights
    is_made = is_made & (np.bincount(classes, ~is_made) > 0)[classes]
    growth = np.bincount(classes, weights) / np.bincount(classes, weights * ~is_made)
    kept = found.take(np.flatnonzero(~is_made))
    rows = kept.rows._replace(
        weights=kept.rows.weights * growth[kept.rows.y], ids=np.arange(len(kept.places))
    )
    return kept._replace(rows=rows)


def observations(found: Merged) -> tuple[np.ndarray, bool]:
    """How many separate observations each distinct row stands for, and whether weights say so.

    Weights do not, as a rule: a survey's would make every row vouch for itself. The exception is a
    table of counts, in which places hold several classes and yet no row is ever repeated.
    """
    rows, counts = found.rows, found.counts
    n_mixed = np.count_nonzero(np.bincount(np.asarray(rows.groups)) > 1)
    if not n_mixed:
        filled = filling(rows.X, len(counts)) if counts.max() > 1 else 0.0
        return 1.0 + np.maximum(counts - COPIES + (COPIES - 1) * filled, 0), False
    if rows.has_classes and counts.max() == 1 and n_mixed >= max(LEAST_MIXED, len(counts) / 4):
        return rows.weights / rows.weights.min(), True
    return counts / min(np.gcd.reduce(counts), COPIES), False


def _sparing_classes(rows: Rows, twins: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Twins that are all of their class are a tight class, and are scored one by one."""
    if not rows.has_classes or twins.max() == places.max():
        return twins
    pairs = np.unique(rows.y * len(twins) + twins)
    is_whole = (np.bincount(pairs // len(twins)) == 1)[rows.y]
    return np.where(np.isin(twins, twins[is_whole]), len(twins) + places, twins)


def filling(X: np.ndarray, n_places: int) -> float:
    """The share seen of all combinations of the columns' values, beyond those that had to be."""
    counts = []
    for column in X.T:
        counts.append(len(np.unique(column)))
        if math.prod(counts) > n_places / NEGLIGIBLE:
            return 0.0
    return (n_places - max(counts)) / max(math.prod(counts) - max(counts), 1)


def _spread(rows: Rows, places: np.ndarray) -> float:
    """The targets' variance within places; for classes, Gini's impurity."""
    shares = rows.weights / rows.weights.sum()
    if not rows.has_classes:
        y = rows.y / (abs(rows.y).max() or 1)
        return float(shares @ np.square(y - means_by(places, y, shares)[places]).sum(axis=1))
    cells = np.unique(places * (rows.y.max() + 1) + rows.y, return_inverse=True)[1]
    return float(
        shares @ (1 - np.bincount(cells, shares)[cells] / np.bincount(places, shares)[places])
    )

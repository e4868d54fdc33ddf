"""A model's answers for rows that it had not seen, from which its errors are known.

They are of three kinds. `NEAR` rows were held out with their twins, and `FAR` ones with their whole
clusters. `KNOWN` ones stand for a query that has twins among the rows.
"""

from typing import NamedTuple

import numpy as np

from parzen._committee.nearby import Nearby, Places
from parzen._data.holdout import Together
from parzen._data.rows import Rows
from parzen._data.summaries import effective_size, sums_by

KNOWN = "known"


class Sounding(NamedTuple):
    """A model's answers for some queries, and what bears on their errors, by query."""

    answers: np.ndarray  # as in `Trials`
    distances: np.ndarray
    unknown: np.ndarray  # the share of the distance between rows that lies in its unknown cells
    variances: np.ndarray  # what those and steps past the edges leave open, over the targets' own

    @classmethod
    def joined(cls, parts: list[Sounding]) -> Sounding:
        return cls._make(np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))


class Trials(NamedTuple):
    ids: np.ndarray  # the rows' arrival numbers
    weights: np.ndarray
    answers: np.ndarray  # by (target, row): log probabilities under the frequencies, or means
    distances: np.ndarray  # logarithms, to the nearest row that was not held out with it
    counts: np.ndarray  # how many independent observations each row is worth
    groups: np.ndarray  # rows that were held out together share one
    seen: float  # the share of the table from which each answer was made
    # For `KNOWN` rows, whose answers are still those of a new place: the mean target of the twins,
    # by (with the row or without one observation of it, target, row).
    means: np.ndarray | None = None

    @classmethod
    def of(cls, rows: Rows, answers: np.ndarray, distances: np.ndarray, seen: float) -> Trials:
        """For rows whose weights add up to their worth, and whose groups were held out together."""
        weights = rows.weights
        count = min(weights.sum() / effective_size(weights), 1) if weights.any() else 0.0
        counts = np.full(len(weights), count)
        return cls(
            np.asarray(rows.keys),
            weights,
            answers,
            distances,
            counts,
            np.asarray(rows.groups),
            seen,
        )


def revisited(
    near: Trials, found: Together, y: np.ndarray, places: Places, n_threads: int | None
) -> Trials:
    """Those of the near rows that have twins or further observations, unless the user has said that
    queries are new groups. `y` are the distinct rows' own targets, and `places` where they lie."""
    rows, codes = found.rows, found.twins.codes
    order = np.argsort(keys := np.asarray(rows.keys))
    own = order[np.searchsorted(keys[order], near.ids)]
    totals, each = np.bincount(codes, rows.weights)[codes], rows.weights / found.observations
    is_known = (totals - each > 1e-6 * totals)[own] & (not found.is_named)
    own, distances = own[is_known], np.zeros(0)
    means = np.zeros((2, len(near.answers), 0))
    if len(own):
        some = np.flatnonzero(np.isin(codes, codes[own]))
        values = np.equal.outer(y[some], range(len(near.answers))) if y.ndim == 1 else y[some]
        twins, mine = np.unique(codes[some], return_inverse=True)[1], some.searchsorted(own)
        mean = sums_by(twins, values, (rows.weights / totals)[some])[twins[mine]].T
        means = np.array(
            [mean, mean + (mean - values[mine].T) * (each[own] / (totals - each)[own])]
        )
        tags = np.where(found.observations[own] < 2, own, -1)
        distances = Nearby(places.take(some), some)(rows.X[own], n_threads, groups=tags).distances
    answers, counts = near.answers[:, is_known], found.observations[own]
    return Trials(keys[own], rows.weights[own], answers, distances, counts, own, 1.0, means)

"""One score from the views: that of whichever finds the row oddest, softly.

A view's measure becomes a *deviate*: the normal deviate that as many training rows pass. Ranks end
where the rows do, so a measure m past the quantile q also gains

    EXCESS × log((m − median) / (q − median))
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from parzen._core.runtime import keep_freed_pages
from parzen._data.holdout import sample
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import log_total
from parzen._model.typicality import Ranks
from parzen._outliers.drift import moved_on, running
from parzen._outliers.originals import Originals
from parzen._outliers.views import Views

# Rows that carry kernels, by the number of views. More would change the scores little.
N_PATTERNS = {1: 4096, 3: 768}
# By view. The density takes the columns as they are, so its excess would show any long tail.
EXCESS = np.array([0.0, 1.5, 1.5])
BULK = 0.9  # the quantile q
SOFTNESS = 0.3  # deviates by which a view must lead another to count e times as much
BATCH = 2**22  # cells at a time, which bounds the memory


class Grading(NamedTuple):
    """From the measures of rows that lack the same columns, to their scores."""

    ranks: list[Ranks]  # by view, of the measures' negatives
    medians: np.ndarray
    spreads: np.ndarray  # from there to the quantile

    @classmethod
    def of(cls, measures: np.ndarray, weights: np.ndarray) -> Grading:
        ranks = [Ranks.of(-own, weights) for own in measures]
        medians, bulks = np.transpose([[-own.cut(0.5), -own.cut(1 - BULK)] for own in ranks])
        spreads = np.maximum(bulks - medians, 0.1 * abs(bulks)).clip(1e-3)
        return cls(ranks, medians[:, None], spreads[:, None])

    def deviates(self, measures: np.ndarray, is_new: np.ndarray | bool) -> np.ndarray:
        """A training row is among those that pass it, so a new row counts itself too."""
        n = len(self.ranks[0].scores)
        shares = np.array([ranks(-own) for ranks, own in zip(self.ranks, measures, strict=True)])
        excess = np.log(((measures - self.medians) / self.spreads).clip(1))
        return EXCESS[:, None] * excess - ndtri((n * shares + is_new).clip(0.5) / (n + 2))

    def __call__(self, measures: np.ndarray, is_new: np.ndarray | bool = False) -> np.ndarray:
        if len(measures) == 1:
            return -measures[0]
        return -SOFTNESS * log_total(self.deviates(measures, is_new) / SOFTNESS)

    def says(self, measures: np.ndarray, is_new: np.ndarray) -> np.ndarray:
        """By (view, row), the share of the score that is that view's."""
        if len(measures) == 1:
            return np.ones(measures.shape)
        return softmax(self.deviates(measures, is_new) / SOFTNESS, axis=0)


class Reference(NamedTuple):
    """The training rows, without some columns."""

    grading: Grading
    ranks: Ranks  # of their scores


class Judged(NamedTuple):
    """Queries that lack the same columns."""

    rows: np.ndarray
    X: np.ndarray
    matches: np.ndarray
    measures: np.ndarray
    reference: Reference

    def take(self, some: slice) -> Judged:
        rows, X, matches, measures, reference = self
        return Judged(rows[some], X[some], matches[some], measures[:, some], reference)

    @property
    def scores(self) -> np.ndarray:
        return self.reference.grading(self.measures, self.matches < 0)


class Oddness:
    """Scores are low where a row is odd. With one view, they are its log densities."""

    def __init__(self, rows: Rows, schema: Schema, n_views: int, n_threads: int | None) -> None:
        keep_freed_pages()
        self.n_views, self.views = n_views, Views(rows, schema, N_PATTERNS[n_views], n_threads)
        self.running = running(rows.X, schema) if n_views > 1 else []
        self.density = density = self.views.density
        self._known = np.full((n_views, len(density.excess)), np.nan)  # training rows' measures
        self.whole = self._reference(np.zeros(schema.n_columns, bool), n_threads)

    @cached_property
    def _originals(self) -> Originals:
        density = self.density
        patterns = sample(density.references, N_PATTERNS[1], stratify=False)
        return Originals(density.placement.layer(patterns, patterns.groups), patterns)

    def _reference(self, lacking: np.ndarray, n_threads: int | None) -> Reference:
        rows = self.density.compared(lacking)
        ids = np.asarray(rows.ids)
        measures = self.views.measures(rows.X, ids, self.n_views, n_threads, is_own=True)
        if not lacking.any():
            self._known[:, ids] = np.where(self.density.excess[ids] > 0, np.nan, measures)
        grading = Grading.of(measures, rows.weights)
        return Reference(grading, Ranks.of(grading(measures), rows.weights))

    def judged(self, X: np.ndarray, n_threads: int | None) -> Iterator[Judged]:
        X = self.density.with_new_levels(X)
        if self.running:
            X = self.views.features.without(X, moved_on(X, self.running))
        matches = self.density.lookup(X)
        measures = np.where(matches < 0, np.nan, self._known[:, matches])
        if (is_unmatched := matches < 0).any():
            matches[is_unmatched] = self._originals(X[is_unmatched], n_threads)
        new = np.flatnonzero(np.isnan(measures[0]))
        for start in range(0, len(new), step := BATCH // X.shape[1] + 1):
            rows = new[start : start + step]
            measures[:, rows] = self.views.measures(
                X[rows], matches[rows], self.n_views, n_threads, is_own=False
            )
        for lacking, rows in self.density.by_kind(X):
            reference = self._reference(lacking, n_threads) if lacking.any() else self.whole
            yield Judged(rows, X[rows], matches[rows], measures[:, rows], reference)

    def typicality(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        shares = np.empty(len(X))
        for part in self.judged(X, n_threads):
            shares[part.rows] = part.reference.ranks(part.scores)
        return shares

    def scores(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        found = np.empty(len(X))
        for part in self.judged(X, n_threads):
            found[part.rows] = self.as_whole(part)
        return found

    def as_whole(self, part: Judged) -> np.ndarray:
        """A row that lacks some columns gets the score of a whole row that is as typical."""
        scores, own, whole = part.scores, part.reference.ranks, self.whole.ranks
        if own is whole:
            return scores
        # Log densities in fewer columns are on another scale, but deviates are not.
        return whole.reached(own(scores), -1.0 if self.n_views == 1 else scores - own.scores[0])

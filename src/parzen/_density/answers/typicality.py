"""How ordinary a row is: the share of training rows whose held-out density is at most its own."""

import numpy as np

from parzen._data.holdout import COPIES, sampled
from parzen._data.summaries import Lookup
from parzen._density.fit import fit_density
from parzen._density.model.density import Density
from parzen._density.model.slices import partial_log_density
from parzen._density.options import Given, Options
from parzen._density.sample.observed import distinct, separate_counts, shuffled_folds
from parzen._density.sample.resolution import resolution
from parzen._density.sample.tally import Tally
from parzen._model.typicality import MAX_PARTIAL_REFERENCES, MAX_REFERENCES, Ranks

N_FOLDS = 8  # a density from seven eighths of the rows is nearly as good as one from them all
FEWEST = 100  # rows among which one can be ranked, where others have gaps
REVISITED = 3  # separate observations at one place, from which it is never held out


class HeldOutRanks:
    """The density is fitted again without each fold. A training row is scored by the one that lacks
    its group, and so is a query that equals it. Other queries are scored by the whole density.

    A place that was seen many times is no single row's doing, and is scored by the whole one too.
    """

    def __init__(self, density: Density, given: Given, options: Options) -> None:
        self.rows = rows = distinct(given, options.n_threads, len(options.n_levels))
        self.lookup, self.densities = Lookup(rows.X), {-1: density}
        self.options, self.is_named = options, given.groups is not None
        numbers = given.X.T[: len(options.axes)]
        counts = separate_counts(
            rows, [resolution(Tally.of_known(x, given.weights)) for x in numbers]
        )
        copies = np.bincount(self.lookup(given.X) + 1, minlength=len(counts) + 1)[1:]
        is_kept = (counts >= REVISITED) | (copies > COPIES * np.median(copies))
        self.folds = np.where(is_kept & (not self.is_named), -1, shuffled_folds(rows, N_FOLDS))
        self._whole: Ranks | None = None

    def ranks(self, features: list[int], n_threads: int | None) -> Ranks | None:
        """Of the rows that have some features, on those alone; None if gaps leave too few."""
        is_whole = len(features) == self.rows.X.shape[1]
        if is_whole and self._whole:
            return self._whole
        having = np.flatnonzero(~np.isnan(self.rows.X[:, features]).any(axis=1))
        if len(having) < min(FEWEST, len(self.rows.X)):
            return None
        some = sampled(
            self.rows.take(having), MAX_REFERENCES if is_whole else MAX_PARTIAL_REFERENCES
        )
        X = np.where(np.isin(np.arange(some.X.shape[1]), features), some.X, np.nan)
        ranks = Ranks.of(self._scores(X, self.folds[having[some.ids]], n_threads), some.weights)
        if is_whole:
            self._whole = ranks
        return ranks

    def _without(self, fold: int) -> Density:
        if fold not in self.densities:
            X, _, weights, groups, *_ = self.rows
            given = Given(X, weights, groups if self.is_named else None).take(self.folds != fold)
            is_enough = len(given.X) > bool(self.options.rule)
            is_enough = is_enough and not np.isnan(given.X).all(axis=0).any()
            self.densities[fold] = (
                fit_density(given, self.options).built() if is_enough else self.densities[-1]
            )
        return self.densities[fold]

    def _scores(self, X: np.ndarray, folds: np.ndarray, n_threads: int | None) -> np.ndarray:
        scores = np.empty(len(X))
        for fold in np.unique(folds).tolist():
            density, is_own = self._without(fold), folds == fold
            scores[is_own] = partial_log_density(density, X[is_own], n_threads)
        return scores

    def scores(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        matches = self.lookup(X)
        return self._scores(X, np.where(matches < 0, -1, self.folds[matches]), n_threads)

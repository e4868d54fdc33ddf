"""How ordinary a row is: the share of training rows whose held-out density is at most its own."""

import numpy as np

from parzen._data.holdout import COPIES, sampled
from parzen._data.summaries import Lookup
from parzen._density.fit import fit_density
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._density.sample.observed import distinct, separate_counts, shuffled_folds
from parzen._density.sample.resolution import resolution
from parzen._density.sample.tally import Tally
from parzen._model.typicality import MAX_REFERENCES, Ranks

N_FOLDS = 8  # a density from seven eighths of the rows is nearly as good as one from them all
REVISITED = 3  # separate observations at one place, from which it is never held out


class HeldOutRanks:
    """The density is fitted again without each fold. A training row is scored by the one that lacks
    its group, and so is a query that equals it. Other queries are scored by the whole density.

    A place that was seen many times is no single row's doing, and is scored by the whole one too.
    """

    def __init__(self, density: Density, given: Given, options: Options) -> None:
        self.rows = rows = distinct(given, options.n_threads)
        self.lookup, self.densities = Lookup(rows.X), {-1: density}
        self.options, self.is_named = options, given.groups is not None
        counts = separate_counts(rows, [resolution(Tally.of(x, given.weights)) for x in given.X.T])
        copies = np.bincount(self.lookup(given.X) + 1, minlength=len(counts) + 1)[1:]
        is_kept = (counts >= REVISITED) | (copies > COPIES * np.median(copies))
        self.folds = np.where(is_kept & (not self.is_named), -1, shuffled_folds(rows, N_FOLDS))
        some = sampled(rows, MAX_REFERENCES)
        self.ranks = Ranks.of(
            self._scores(some.X, self.folds[some.ids], options.n_threads), some.weights
        )

    def _without(self, fold: int) -> Density:
        if fold not in self.densities:
            X, _, weights, groups, *_ = self.rows
            given = Given(X, weights, groups if self.is_named else None).take(self.folds != fold)
            is_enough = len(given.X) > bool(self.options.rule)
            self.densities[fold] = (
                fit_density(given, self.options).built() if is_enough else self.densities[-1]
            )
        return self.densities[fold]

    def _scores(self, X: np.ndarray, folds: np.ndarray, n_threads: int | None) -> np.ndarray:
        scores = np.empty(len(X))
        for fold in np.unique(folds).tolist():
            scores[folds == fold] = self._without(fold).log_density(X[folds == fold], n_threads)
        return scores

    def __call__(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        matches = self.lookup(X)
        return self.ranks(
            self._scores(X, np.where(matches < 0, -1, self.folds[matches]), n_threads)
        )

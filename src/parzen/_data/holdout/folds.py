"""Which rows are scored against which: leave-one-out, resubstitution, or a splitter's folds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from parzen._data.holdout.sampling import sample
from parzen._data.holdout.together import (
    comparable,
    is_discrete,
    merged,
    named_groups,
    with_near_copies,
)
from parzen._data.parameters import check_option
from parzen._data.rows import Rows, joined
from parzen._data.summaries import distinct_rows, effective_size, sums_by


@dataclass(frozen=True)
class Fold:
    """Queries to score against patterns. A query does not see the patterns of its own group."""

    patterns: Rows
    queries: Rows
    size: float  # how many independent rows the queries are worth
    is_split: bool = False  # if not, the patterns stand for the whole table

    def map(self, function: Callable[[np.ndarray], np.ndarray], field: str = "X") -> "Fold":
        """The same fold, with a function applied to the features or targets of both sides."""
        first, second = getattr(self.patterns, field), getattr(self.queries, field)
        patterns: dict[str, Any] = {field: function(first)}
        queries = patterns if second is first else {field: function(second)}
        return replace(
            self,
            patterns=self.patterns._replace(**patterns),
            queries=self.queries._replace(**queries),
        )

    def left_out_sums(self, kinds: tuple[np.ndarray, np.ndarray], values: np.ndarray) -> np.ndarray:
        """For each query, the sum of some values over the patterns of its group and its kind.

        `kinds` are codes from 0, such as classes, for the patterns and for the queries.
        """
        patterns, queries = self.patterns.groups, self.queries.groups
        if patterns is None or queries is None:
            return np.zeros((len(kinds[1]), values.shape[1]))
        keys = np.r_[patterns, queries] * (max(map(np.max, kinds)) + 1) + np.concatenate(kinds)
        cells, queried = np.split(np.unique(keys, return_inverse=True)[1], [len(patterns)])
        return sums_by(cells, values, np.ones(len(values)), queried.max() + 1)[queried]

    def thirds(self) -> Iterator[tuple["Fold", "Fold"]]:
        """Pairs: this fold without a third of its groups, and that third against the rest."""
        patterns, queries = self.patterns, self.queries
        if patterns.groups is None or queries.groups is None:
            return
        for third in range(3):
            kept = patterns.take(
                np.flatnonzero((patterns.groups % 3 != third) | (patterns.groups < 0))
            )
            out = queries.groups % 3 == third
            if patterns.has_classes:  # a class that would vanish stays, and is not scored
                rare = ~np.isin(patterns.y, kept.y)
                kept = joined(kept, patterns.take(rare))
                out &= ~np.isin(queries.y, patterns.y[rare])
            if 1 < out.sum() < len(out) - 1:
                yield (
                    Fold(kept, queries.take(~out), self.size * (1 - out.mean())),
                    Fold(kept, queries.take(out), self.size * out.mean()),
                )

    def sample(self, n_patterns: int, n_queries: int) -> "Fold":
        stratify = self.patterns.has_classes
        queries = sample(self.queries, n_queries, stratify)
        return replace(
            self,
            patterns=sample(self.patterns, n_patterns, stratify),
            queries=queries,
            size=self.size * len(queries.y) / len(self.queries.y),
        )


def make_folds(rows: Rows, holdout: Any, coded: Sequence[int] = ()) -> list[Fold]:
    """`holdout` is "loo", "resubstitution", or what scikit-learn takes as `cv`."""
    if isinstance(holdout, str):
        check_option("holdout, unless it is a splitter,", holdout, ["loo", "resubstitution"])
        return [(_leave_one_out if holdout == "loo" else _resubstitution)(rows, coded)]
    splitter, groups = check_cv(holdout, rows.y, classifier=rows.has_classes), named_groups(rows)
    if isinstance(holdout, Integral) and groups is not None:
        raise ValueError("A number of folds as holdout would ignore groups: use GroupKFold.")
    copies = distinct_rows(comparable(rows, coded))[1]
    rows = Rows(rows.X.astype(float, copy=False), rows.y, rows.weights, copies)
    folds = []
    for split in splitter.split(rows.X, rows.y, groups):
        train, test = (np.arange(len(rows.y))[side] for side in split)
        train, test = train[rows.weights[train] > 0], test[rows.weights[test] > 0]
        if len(train) and len(test):
            queries = rows.take(test)._replace(groups=None)
            folds.append(Fold(rows.take(train), queries, len(test), is_split=True))
    if not folds:
        raise ValueError("holdout gave no split with rows on both of its sides.")
    return folds


def _resubstitution(given: Rows, coded: Sequence[int]) -> Fold:
    rows = merged(given, coded)[0]
    return Fold(rows, rows._replace(groups=None), effective_size(rows.weights))


def _leave_one_out(given: Rows, coded: Sequence[int]) -> Fold:
    rows, groups = merged(given, coded)
    if groups is not None:
        if groups.min() == groups.max():
            raise ValueError("groups holds only one group, so none can be left out.")
        rows = rows._replace(groups=groups)
    elif is_discrete(rows, X := comparable(rows, coded)):
        # A row's first unit of weight is left out for it. Its other copies are in no group.
        every, repeated = np.arange(len(rows.y)), np.flatnonzero(rows.weights > 1)
        both = rows.take(np.r_[every, repeated])._replace(
            weights=np.r_[np.minimum(rows.weights, 1), rows.weights[repeated] - 1],
            groups=np.r_[every, np.full(len(repeated), -1)],
        )
        return Fold(both, rows._replace(groups=every), rows.weights.sum())
    else:
        rows = with_near_copies(rows, X)
    if len(rows.y) == 1:  # nothing would remain, and no sigma is better than another
        return _resubstitution(given, coded)
    return Fold(rows, rows, effective_size(rows.weights))

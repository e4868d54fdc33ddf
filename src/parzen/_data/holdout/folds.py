"""Which rows are scored against which: leave-one-out, resubstitution, or a splitter's folds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from parzen._data.holdout.copies import comparable, merged, named_groups
from parzen._data.holdout.sampling import GOLDEN, sample
from parzen._data.holdout.together import Together, together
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

    def map(self, function: Callable[[np.ndarray], np.ndarray], field: str = "X") -> Fold:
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
        return sums_by(cells, values, np.ones(len(values)), int(queried.max()) + 1)[queried]

    def thirds(self) -> Iterator[tuple[Fold, Fold]]:
        """Pairs: this fold without a third of its groups, and that third against the rest."""
        patterns, queries = self.patterns, self.queries
        if patterns.groups is None or queries.groups is None:
            return
        folds = dealt(queries, 3)
        for third in range(3):
            out = folds == third
            kept = patterns.take(~np.isin(patterns.groups, queries.groups[out]))
            if 1 < out.sum() < len(out) - 1 and np.isin(patterns.classes, kept.classes).all():
                yield (
                    Fold(kept, queries.take(~out), self.size * (1 - out.mean())),
                    Fold(kept, queries.take(out), self.size * out.mean()),
                )

    def sample(self, n_patterns: int, n_queries: int) -> Fold:
        stratify = self.patterns.has_classes
        queries = sample(self.queries, n_queries, stratify)
        return replace(
            self,
            patterns=sample(self.patterns, n_patterns, stratify),
            queries=queries,
            size=self.size * len(queries.y) / len(self.queries.y),
        )


def make_folds(
    rows: Rows, holdout: Any, coded: Sequence[int] = (), n_threads: int | None = None
) -> list[Fold]:
    """`holdout` is "loo", "resubstitution", or what scikit-learn takes as `cv`."""
    if isinstance(holdout, str):
        check_option("holdout, unless it is a splitter,", holdout, ["loo", "resubstitution"])
        if holdout == "loo":
            return [leave_one_out(together(rows, coded, n_threads))]
        return [_resubstitution(merged(rows, coded).rows)]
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


def _resubstitution(rows: Rows) -> Fold:
    return Fold(rows, rows._replace(groups=None), effective_size(rows.weights))


def leave_one_out(found: Together) -> Fold:
    """Each row without its group. But a share of the places stand for being visited again."""
    rows, groups = found.rows, np.asarray(found.rows.groups)
    if groups.min() == groups.max():
        if found.is_named:
            raise ValueError("groups holds only one group, so none can be left out.")
        return _resubstitution(rows)  # nothing would remain, and no sigma is better than another
    totals = np.bincount(found.places, found.observations)[found.places]
    is_open = ((found.places + 1) * GOLDEN % 1 < found.revisits) & (totals >= 2)
    if not is_open.any():
        return Fold(rows, rows, found.size)
    # There, a row leaves out one observation of its own. Its others are in no group.
    queries = rows._replace(
        groups=np.where(is_open, groups.max() + 1 + np.arange(len(groups)), groups)
    )
    own = rows.weights / np.where(is_open, found.observations, 1)
    others = rows._replace(weights=rows.weights - own, groups=np.full(len(own), -1))
    patterns = joined(queries._replace(weights=own), others.take(others.weights > 0))
    return Fold(patterns, queries, found.size + (found.observations[is_open] - 1).sum())


def dealt(rows: Rows, n_folds: int) -> np.ndarray:
    """A fold for each row, or −1 if its class would vanish with it. Groups stay whole.

    Groups are dealt in turn, in order of class or of target, so that the folds are alike.
    """
    _, first, codes = np.unique(np.asarray(rows.groups), return_index=True, return_inverse=True)
    scattered = (np.arange(len(first)) + 1) * GOLDEN % 1
    if rows.has_classes:
        strata = rows.y[first]
    else:
        strata = np.argsort(np.argsort(rows.y[first, 0], kind="stable")) // n_folds
    folds = (np.argsort(np.lexsort((scattered, strata))) % n_folds)[codes]
    classes = rows.classes
    n_holding = np.bincount(np.unique(classes * n_folds + folds) // n_folds)
    return np.where(n_holding[classes] > 1, folds, -1)

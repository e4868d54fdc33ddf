"""Which rows are scored against which: leave-one-out, resubstitution, or a splitter's folds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from sklearn.model_selection import check_cv

from parzen._core.packing import survey
from parzen._statistics import distinct_rows, effective_size, frequencies, gross_outliers
from parzen._task import Task
from parzen._validation import check_option

MAX_LEVELS = 32


class Side(NamedTuple):
    """Rows on one side of a fold. A query does not see the patterns that share its tag."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    tags: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Side":
        tags = None if self.tags is None else self.tags[rows]
        return Side(self.X[rows], self.y[rows], self.weights[rows], tags)


@dataclass(frozen=True)
class Fold:
    patterns: Side
    queries: Side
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

    def thirds(self, stratify: bool) -> Iterator[tuple["Fold", "Fold"]]:
        """Pairs: this fold without a third of its tags, and that third against the rest."""
        patterns, queries = self.patterns, self.queries
        if patterns.tags is None or queries.tags is None:
            return
        for third in range(3):
            kept = patterns.take(np.flatnonzero((patterns.tags % 3 != third) | (patterns.tags < 0)))
            out = queries.tags % 3 == third
            if stratify:  # a class that would vanish stays, and is not scored
                rare = ~np.isin(patterns.y, kept.y)
                kept = Side(*map(np.concatenate, zip(kept, patterns.take(rare), strict=True)))  # type: ignore[arg-type]
                out &= ~np.isin(queries.y, patterns.y[rare])
            if 1 < out.sum() < len(out) - 1:
                yield (
                    Fold(kept, queries.take(~out), self.size * (1 - out.mean())),
                    Fold(kept, queries.take(out), self.size * out.mean()),
                )

    def sample(self, n_patterns: int, n_queries: int, stratify: bool) -> "Fold":
        queries = sample(self.queries, n_queries, stratify)
        return replace(
            self,
            patterns=sample(self.patterns, n_patterns, stratify),
            queries=queries,
            size=self.size * len(queries.y) / len(self.queries.y),
        )


def make_folds(task: Task, holdout: Any) -> list[Fold]:
    if isinstance(holdout, str):
        check_option("holdout, unless it is a splitter,", holdout, ["loo", "resubstitution"])
        return [_leave_one_out(task) if holdout == "loo" else _resubstitution(task)]
    splitter = check_cv(holdout, task.y, classifier=task.labels is not None)
    if isinstance(holdout, int) and task.groups is not None:
        raise ValueError("A number of folds as holdout would ignore groups: use GroupKFold.")
    rows = Side(task.X.astype(float, copy=False), task.y, task.weights, distinct_rows(task.X)[1])
    folds = []
    for split in splitter.split(task.X, task.y, task.groups):
        train, test = (np.arange(len(task.y))[side] for side in split)
        train, test = train[task.weights[train] > 0], test[task.weights[test] > 0]
        if len(train) and len(test):
            queries = rows.take(test)._replace(tags=None)
            folds.append(Fold(rows.take(train), queries, len(test), is_split=True))
    if not folds:
        raise ValueError("holdout gave no split with rows on both of its sides.")
    return folds


def _merge(task: Task) -> tuple[Side, np.ndarray | None]:
    """Distinct rows in a fixed order, tagged by their features, and their groups.

    So neither the order of rows, nor the choice between repeats and weights, changes a search.
    """
    kept = np.flatnonzero(task.weights)
    X, y, weights = task.X, task.y, task.weights
    if len(kept) < len(y):
        X, y, weights = X[kept], y[kept], weights[kept]
    groups = [] if task.groups is None else [task.groups[kept]]
    first, places = distinct_rows(X)
    copies = places
    if len(first) < len(y):
        first, copies = distinct_rows(places, y, *groups)
    merged = np.bincount(copies, frequencies(weights))
    if task.labels is None and (wild := gross_outliers(y[first], 10)) is not None:
        tame = ~wild.any(axis=1)  # one wild target would be most of the squared error
        first, merged = (first[tame], merged[tame]) if tame.mean() > 0.9 else (first, merged)
    side = Side(X[first].astype(np.float64, copy=False), y[first], merged, places[first])
    return side, groups[0][first] if groups else None


def _with_near_copies(side: Side) -> Side:
    """Give one tag to rows that differ only by rounding, if there are many.

    Along a generic direction, such rows are far closer together than their neighbours are.
    """
    if len(side.y) < 20:
        return side
    assert side.tags is not None
    first = np.flatnonzero(np.diff(side.tags, prepend=-1))
    centre, widths = survey(side.X)
    direction = (1 + np.arange(len(widths)) * 0.618034 % 1) / np.where(widths > 1e-290, widths, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        places = np.einsum("if,f->i", side.X - centre, direction)[first]
        order = np.argsort(places)
        gaps = np.diff(places[order])
        joined = gaps < 0.003 * maximum_filter1d(gaps, 9)
    if np.count_nonzero(joined) < max(0.1 * len(first), 10):
        return side
    pairs = side.X[first[order[1:][joined]]] - side.X[first[order[:-1][joined]]]
    joined[joined] = (abs(pairs) * direction <= 1e-3).all(axis=1)
    tags = np.zeros(side.tags[-1] + 1, np.intp)
    tags[side.tags[first[order[1:]]]] = (~joined).cumsum()
    return side._replace(tags=tags[side.tags])


def _resubstitution(task: Task) -> Fold:
    side = _merge(task)[0]
    return Fold(side, side._replace(tags=None), effective_size(side.weights))


def _leave_one_out(task: Task) -> Fold:
    side, groups = _merge(task)
    if groups is not None:
        if groups.min() == groups.max():
            raise ValueError("groups holds only one group, so none can be left out.")
        side = side._replace(tags=groups)
    elif _is_discrete(side):
        # A row's first unit of weight is left out for it. Its other copies have no tag.
        every, repeated = np.arange(len(side.y)), np.flatnonzero(side.weights > 1)
        both = side.take(np.r_[every, repeated])._replace(
            weights=np.r_[np.minimum(side.weights, 1), side.weights[repeated] - 1],
            tags=np.r_[every, np.full(len(repeated), -1)],
        )
        return Fold(both, side._replace(tags=every), side.weights.sum())
    else:
        side = _with_near_copies(side)
    if len(side.y) == 1:  # nothing would remain, and no sigma is better than another
        return _resubstitution(task)
    return Fold(side, side, effective_size(side.weights))


def _is_discrete(side: Side) -> bool:
    """Whether rows recur because their features are discrete, and not because they were copied.

    Copies never disagree in their targets, and they recur where chance would not make them.
    """
    assert side.tags is not None
    if side.weights.max() <= 1 and (np.diff(side.tags) > 0).all():
        return False  # nothing recurs
    disagree = np.bincount(side.tags)[side.tags] > 1
    if side.weights[disagree].sum() > side.weights.sum() / 2:
        return True
    cells = side.X[np.flatnonzero(np.diff(side.tags, prepend=-1))]
    matches = float(len(cells))  # expected for a new row, if features were independent
    for column in cells.T:
        levels, counts = np.unique(column, return_counts=True)
        if len(levels) > 1:
            steps = np.diff(levels) / np.diff(levels).min()
            lattice = steps.sum() < 4 * len(steps) + 20 and np.allclose(
                steps, np.rint(steps), 0, 0.01
            )
            few = len(levels) <= MAX_LEVELS
            # Only in a designed feature is a value that occurs once likely to occur again.
            designed = (lattice or few) if side.weights.mean() >= 4 else (lattice and few)
            matches *= (counts * (counts - (not designed))).sum() / len(cells) ** 2
        if matches < 0.5:
            return False
    return True


def sample(side: Side, size: int, stratify: bool) -> Side:
    """Evenly spaced rows, reweighted to stand for the rest. Small classes are kept whole."""
    if len(side.y) <= size:
        return side
    strata = side.y if stratify else np.zeros(len(side.y), np.intp)
    counts = np.bincount(strata)
    shares = np.sqrt(counts) / np.sqrt(counts).sum()
    chosen, weights = [], []
    for members, share in zip(
        np.split(np.argsort(strata, kind="stable"), counts.cumsum()[:-1]), shares, strict=True
    ):
        quota = min(len(members), max(int(size * share), 2))
        if quota:
            # Golden-ratio steps within each run, so that no period in the rows is picked up.
            run = np.arange(quota + 1) * len(members) // quota
            rows = members[run[:-1] + (np.arange(quota) * 0.618034 % 1 * np.diff(run)).astype(int)]
            chosen.append(rows)
            weights.append(
                side.weights[rows] * side.weights[members].sum() / side.weights[rows].sum()
            )
    order = np.argsort(np.concatenate(chosen))
    return side.take(np.concatenate(chosen)[order])._replace(weights=np.concatenate(weights)[order])

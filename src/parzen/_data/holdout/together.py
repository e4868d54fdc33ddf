"""Which rows belong together: copies, near copies, and the groups that the user names."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from parzen._core.packing import survey
from parzen._data.holdout.sampling import GOLDEN
from parzen._data.rows import Rows
from parzen._data.summaries import distinct_rows, frequencies, gross_outliers

MAX_LEVELS = 32  # of a feature that looks designed
SPIKE_RANK = 5  # a few counts may be spikes; the fifth largest stands for ordinary copying
WILD_TARGET = 10  # widths of the middle 80%: one such target would be most of the squared error


def named_groups(rows: Rows) -> np.ndarray | None:
    """The user's groups, if any, with a group of its own for each row that has none."""
    if rows.groups is None or rows.groups.max() < 0:
        return None
    own = np.arange(len(rows.y)) if rows.ids is None else rows.ids
    return np.where(rows.groups < 0, rows.groups.max() + 1 + own, rows.groups)


def merged(rows: Rows) -> tuple[Rows, np.ndarray | None]:
    """Distinct rows in a fixed order, grouped by their features; and the user's groups of them.

    So neither the order of rows, nor the choice between repeats and weights, changes a search.
    """
    rows = rows._replace(groups=named_groups(rows))
    if not rows.weights.all():
        rows = rows.take(np.flatnonzero(rows.weights))
    X, y, groups = rows.X, rows.y, rows.groups
    first, places = distinct_rows(X)
    copies = places
    if len(first) < len(y):
        first, copies = distinct_rows(places, y, *([] if groups is None else [groups]))
    weights = np.bincount(copies, frequencies(rows.weights))
    if not rows.has_classes and (wild := gross_outliers(y[first], WILD_TARGET)) is not None:
        tame = ~wild.any(axis=1)
        first, weights = (first[tame], weights[tame]) if tame.mean() > 0.9 else (first, weights)
    distinct = Rows(X[first].astype(np.float64, copy=False), y[first], weights, places[first])
    return distinct, None if groups is None else groups[first]


def capped(counts: np.ndarray, rank: int = SPIKE_RANK) -> np.ndarray:
    """Counts of copies, cut to twice that of some rank so that no lone spike outvotes the rest."""
    rank = min(rank, len(counts))
    return np.minimum(counts, 2 * np.partition(counts, -rank)[-rank])


def with_near_copies(rows: Rows) -> Rows:
    """Give one group to rows that differ only by rounding, if there are many.

    Along a generic direction, such rows are far closer together than their neighbours are.
    """
    if len(rows.y) < 20:
        return rows
    assert rows.groups is not None
    first = np.flatnonzero(np.diff(rows.groups, prepend=-1))
    centre, widths = survey(rows.X)
    direction = (1 + np.arange(len(widths)) * GOLDEN % 1) / np.where(widths > 1e-290, widths, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        places = np.einsum("if,f->i", rows.X - centre, direction)[first]
        order = np.argsort(places)
        gaps = np.diff(places[order])
        joined = gaps < 0.003 * maximum_filter1d(gaps, 9)
    if np.count_nonzero(joined) < max(0.1 * len(first), 10):
        return rows
    pairs = rows.X[first[order[1:][joined]]] - rows.X[first[order[:-1][joined]]]
    joined[joined] = (abs(pairs) * direction <= 1e-3).all(axis=1)
    groups = np.zeros(rows.groups[-1] + 1, np.intp)
    groups[rows.groups[first[order[1:]]]] = (~joined).cumsum()
    return rows._replace(groups=groups[rows.groups])


def is_discrete(rows: Rows) -> bool:
    """Whether rows recur because their features are discrete, and not because they were copied.

    Copies never disagree in their targets, and they recur where chance would not make them.
    """
    assert rows.groups is not None
    if rows.weights.max() <= 1 and (np.diff(rows.groups) > 0).all():
        return False  # nothing recurs
    disagree = np.bincount(rows.groups)[rows.groups] > 1
    if rows.weights[disagree].sum() > rows.weights.sum() / 2:
        return True
    cells = rows.X[np.flatnonzero(np.diff(rows.groups, prepend=-1))]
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
            designed = (lattice or few) if rows.weights.mean() >= 4 else (lattice and few)
            matches *= (counts * (counts - (not designed))).sum() / len(cells) ** 2
        if matches < 0.5:
            return False
    return True

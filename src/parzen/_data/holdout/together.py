"""Which rows belong together: copies, near copies, and the groups that the user names."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from parzen._core.packing import survey
from parzen._data.holdout.sampling import GOLDEN
from parzen._data.rows import Rows
from parzen._data.summaries import distinct_rows, frequencies, gross_outliers
from parzen._data.tables import columns_with

MAX_LEVELS = 32  # of a feature that looks designed
SPIKE_RANK = 5  # a few counts may be spikes; the fifth largest stands for ordinary copying
CHECKSUM_ROUNDS = 2  # the second lets levels that tie differ by the levels that they occur with
HASH_PRIME = 1_048_573  # small, so that sums of its residues are exact
WILD_TARGET = 10  # widths of the middle 80%: one such target would be most of the squared error


def named_groups(rows: Rows) -> np.ndarray | None:
    """The user's groups, if any, with a group of its own for each row that has none."""
    if rows.groups is None or rows.groups.max() < 0:
        return None
    own = np.arange(len(rows.y)) if rows.ids is None else rows.ids
    return np.where(rows.groups < 0, rows.groups.max() + 1 + own, rows.groups)


def comparable(rows: Rows, coded: Sequence[int]) -> np.ndarray:
    """X for sorting and comparing rows: with no NaN, and with codes that the data decide.

    A level's new code is the rank of a checksum of the rows that have it. Levels that tie are told
    apart by the levels that they occur with, and failing that by their old codes.
    """
    X = rows.X
    if len(gapped := columns_with(np.isnan, X)) or len(coded):
        X = X.astype(np.float64)
    for f in gapped.tolist():
        known = np.unique(X[~np.isnan(X[:, f]), f])
        step = known[-1] - known[-2] if len(known) > 1 else 1 + abs(known.sum())
        X[np.isnan(X[:, f]), f] = known[-1:].sum() + step  # one more value, next to the largest
    if len(coded):
        codes = [np.unique(X[:, f], return_inverse=True)[1] for f in coded]
        X[:, coded] = 0
        for _ in range(CHECKSUM_ROUNDS):
            ranks = distinct_rows(X, rows.y)[1]
            hashes = (ranks + 1) ** 2 % HASH_PRIME * (ranks + 7) % HASH_PRIME * rows.weights
            sums = [np.bincount(column, hashes).astype(np.float32) for column in codes]
            for f, column, some in zip(coded, codes, sums, strict=True):
                X[:, f] = np.unique(some, return_inverse=True)[1][column]
        for f, column in zip(coded, codes, strict=True):
            X[:, f] = distinct_rows(X[:, f], column)[1]
    return X


def without_identifiers(rows: Rows, coded: Sequence[int]) -> Rows:
    """With no values in a column whose every level occurs once, so that it hides no copies."""
    counted = rows.X[np.ix_(rows.weights > 0, coded)].T
    known = [cells[~np.isnan(cells)] for cells in counted]
    found = [
        f
        for f, cells in zip(coded, known, strict=True)
        if len(cells) == counted.shape[1] == len(np.unique(cells)) > MAX_LEVELS
    ]
    return (
        rows._replace(X=np.where(np.isin(range(rows.X.shape[1]), found), 0, rows.X))
        if found
        else rows
    )


def merged(rows: Rows, coded: Sequence[int] = ()) -> tuple[Rows, np.ndarray | None]:
    """Distinct rows in a fixed order, grouped by their features; and the user's groups of them.

    So neither the order of rows, nor the choice between repeats and weights, changes a search.
    Nor do the codes of the `coded` columns.
    """
    rows = rows._replace(groups=named_groups(rows))
    if not rows.weights.all():
        rows = rows.take(np.flatnonzero(rows.weights))
    X, y, groups = rows.X, rows.y, rows.groups
    first, places = distinct_rows(comparable(rows, coded))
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


def with_near_copies(rows: Rows, X: np.ndarray) -> Rows:
    """Give one group to rows that differ only by rounding, if there are many.

    Along a generic direction, such rows are far closer together than their neighbours are.
    """
    if len(rows.y) < 20:
        return rows
    assert rows.groups is not None
    first = np.flatnonzero(np.diff(rows.groups, prepend=-1))
    centre, widths = survey(X)
    direction = (1 + np.arange(len(widths)) * GOLDEN % 1) / np.where(widths > 1e-290, widths, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        places = np.einsum("if,f->i", X - centre, direction)[first]
        order = np.argsort(places)
        gaps = np.diff(places[order])
        joined = gaps < 0.003 * maximum_filter1d(gaps, 9)
    if np.count_nonzero(joined) < max(0.1 * len(first), 10):
        return rows
    pairs = X[first[order[1:][joined]]] - X[first[order[:-1][joined]]]
    joined[joined] = (abs(pairs) * direction <= 1e-3).all(axis=1)
    groups = np.zeros(rows.groups[-1] + 1, np.intp)
    groups[rows.groups[first[order[1:]]]] = (~joined).cumsum()
    return rows._replace(groups=groups[rows.groups])


def is_discrete(rows: Rows, X: np.ndarray) -> bool:
    """Whether rows recur because their features are discrete, and not because they were copied.

    Copies never disagree in their targets, and they recur where chance would not make them.
    """
    assert rows.groups is not None
    if rows.weights.max() <= 1 and (np.diff(rows.groups) > 0).all():
        return False  # nothing recurs
    disagree = np.bincount(rows.groups)[rows.groups] > 1
    if rows.weights[disagree].sum() > rows.weights.sum() / 2:
        return True
    cells = X[np.flatnonzero(np.diff(rows.groups, prepend=-1))]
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

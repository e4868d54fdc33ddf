"""A table as the observations that it records: which belong together, and where they may lie."""

import numpy as np

from parzen._data.encoding import gap_coded
from parzen._data.holdout import COPIES, filling, together
from parzen._data.rows import Rows
from parzen._data.summaries import Lookup, are_whole, distinct_rows, effective_size, frequencies
from parzen._density.model.axis import Axis
from parzen._density.model.levels import numbered
from parzen._density.options import Given, Options
from parzen._density.sample.resolution import Resolution
from parzen._density.sample.spikes import Spikes, spiked
from parzen._density.sample.tally import nearest

FILLED = 0.1  # of a lattice's cells: from this share on, chance explains all of a table's copies
MAX_SPREAD = 2**14  # rows that those copies are spread over


def observed(
    given: Given, varying: list[int], columns: list[Resolution], options: Options
) -> tuple[Rows, Spikes | None, np.ndarray | None]:
    """A row for each observation that is no spike, with the numbers that vary as its X and any
    numbered levels as its y; and the spikes, as `Spikes.of` gives them."""
    n_levels, axes = options.n_levels, [options.axes[f] for f in varying]
    X = given.X[:, [*varying, *range(len(options.axes), given.X.shape[1])]]
    rows = distinct(given._replace(X=X), options.n_threads, len(n_levels))
    rows, spikes, excess = without_spikes(rows, columns)
    rows = unrounded(rows, columns, axes, given.groups is not None)
    if n_levels and not np.ptp(np.asarray(rows.groups)):
        raise ValueError("No density can be chosen from 1 sample. Give two rows or more.")
    if n_levels:
        X, cells = np.split(rows.X, [len(varying)], axis=1)
        rows = rows._replace(X=np.ascontiguousarray(X), y=numbered(cells, n_levels))
    return rows, spikes, excess


def worth(rows: Rows) -> Rows:
    """With weights that add up to the number of independent rows that they are worth."""
    n = effective_size(np.bincount(np.asarray(rows.groups), rows.weights))
    return rows._replace(weights=rows.weights * (n / rows.weights.sum()))


def distinct(given: Given, n_threads: int | None, n_coded: int = 0) -> Rows:
    """With frequencies as weights, and with twins or the user's groups as groups. The last columns
    may be codes."""
    X, weights, groups = given
    counts = np.ones(len(X)) if weights is None else frequencies(weights)
    coded = range(X.shape[1] - n_coded, X.shape[1])
    rows = together(Rows(X, np.zeros((len(X), 1)), counts, groups), coded, n_threads).rows
    if n_coded and groups is None and np.asarray(rows.groups).max() + 1 < len(rows.X):
        rows = rows._replace(groups=_true_twins(rows, coded.start, n_threads))
    totals = rows.weights * (counts.sum() / rows.weights.sum())
    return rows._replace(weights=totals if (counts % 1).any() else np.rint(totals).clip(1))


def _true_twins(rows: Rows, p: int, n_threads: int | None) -> np.ndarray:
    """Groups for distinct rows whose first p columns are numbers, and the rest levels.

    The few rows of a rare level are far from all others. So rows are twins only if their numbers
    say so too, and if they are not most of some level.
    """
    alone = np.arange(len(rows.X))
    if not p:
        return alone
    numbers = together(Rows(rows.X[:, :p], rows.y, np.ones(len(rows.X))), (), n_threads).rows
    twins = np.asarray(numbers.groups)[Lookup(numbers.X)(rows.X[:, :p])]
    twins = distinct_rows(np.asarray(rows.groups), twins)[1]
    for cells in rows.X.T[p:]:
        levels = distinct_rows(gap_coded(cells)[:, None])[1]
        shared = distinct_rows(levels, twins)[1]
        is_most = 2 * np.bincount(shared)[shared] > np.bincount(levels)[levels]
        twins = np.where(is_most, twins.max() + 1 + alone, twins)
    return np.unique(twins, return_inverse=True)[1]


def without_spikes(
    rows: Rows, columns: list[Resolution]
) -> tuple[Rows, Spikes | None, np.ndarray | None]:
    """Distinct rows less their spikes, and those as `Spikes.of` gives them.

    On a lattice the most common places are merely its top, and only counts can make a spike.
    """
    is_lattice = all(column.cells is not None for column in columns)
    if is_lattice or rows.X.shape[1] > len(columns) or np.isnan(rows.X).any():
        return rows, None, None  # these leave each feature's spikes to its normal scores
    if not are_whole(rows.weights) or (found := spiked(rows.weights)) is None:
        return rows, None, None
    rest = np.maximum(np.rint(rows.weights - found), 1)
    return rows._replace(weights=rest), *Spikes.of(rows.X, rest, rows.weights - rest)


def separate_counts(rows: Rows, columns: list[Resolution]) -> np.ndarray:
    """How many separate observations each distinct row is.

    Chance can repeat a row only if each of its values is rounded, or is a spike, or is a
    level. Any columns past those of the resolutions are levels.
    """
    shares = np.ones(len(rows.X))
    for x, column in zip(rows.X.T, columns, strict=False):
        if column.cells is None and len(column.x) > 1:
            is_spike = column.spikes is not None and column.spikes[nearest(column.x, x)] > 0
            shares *= is_spike | np.isnan(x)
    # Levels are seldom even, so a few rows may recur however many combinations are never seen.
    n_coded = rows.X.shape[1] - len(columns)
    least = (rows.weights - COPIES) * shares * (n_coded > 0)
    if sum(column.cells is not None for column in columns) + n_coded > 1 and shares.any():
        shares *= min(filling(rows.X[shares > 0], int(np.count_nonzero(shares))) / FILLED, 1)
    return 1 + np.maximum(np.maximum(rows.weights - 1, 0) * shares, least)


def unrounded(rows: Rows, columns: list[Resolution], axes: list[Axis], is_named: bool) -> Rows:
    """A row for each observation, with each tied value moved to some place in its cell. Where
    they are too many, a row's key says how many it stands for."""
    counts = separate_counts(rows, columns)
    copies = np.ceil(counts * min(MAX_SPREAD / counts.sum(), 1) - 1e-9).astype(np.intp).clip(1)
    rows = rows._replace(keys=counts / copies)
    if copies.max() > 1:
        rows = rows._replace(weights=rows.weights / copies).take(
            np.arange(len(copies)).repeat(copies)
        )
        is_own = (copies > 1).repeat(copies) & (not is_named)
        groups = np.asarray(rows.groups)
        rows = rows._replace(groups=np.where(is_own, groups.max() + is_own.cumsum(), groups))
    return rows._replace(X=jittered(rows.X, columns, axes))


def jittered(X: np.ndarray, columns: list[Resolution], axes: list[Axis]) -> np.ndarray:
    """A copy, with each value that some rows share moved to a random place in its cell."""
    X, rng = X.copy(), np.random.default_rng(0)
    for x, column, axis in zip(X.T[: len(columns)], columns, axes, strict=True):
        if column.cells is not None or column.heaps or column.spikes is not None:
            places = nearest(column.x, x)
            is_tied = np.bincount(places, ~np.isnan(x))[places] > 1
            x += column.widths(places, rng) * is_tied * rng.uniform(-0.5, 0.5, len(x))
            x[:] = axis.unwarped.folded(x)
    return X


def shuffled_folds(rows: Rows, n_folds: int) -> np.ndarray:
    """A fold for each row, with groups kept whole. Folds that were dealt in order would each be
    like the rest, and so would flatter a rough density."""
    codes = np.unique(np.asarray(rows.groups), return_inverse=True)[1]
    return np.random.default_rng(0).permutation(codes.max() + 1)[codes] % n_folds

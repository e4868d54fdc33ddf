"""Exact copies: rows merged and put in an order that owes nothing to how they came."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parzen._data.rows import Rows
from parzen._data.slips import trust
from parzen._data.summaries import distinct_rows
from parzen._data.tables import columns_with
from parzen._data.weights import NEGLIGIBLE, class_shares

SPIKE_RANK = 5  # a few counts may be spikes; the fifth largest stands for ordinary copying
CHECKSUM_ROUNDS = 2  # the second lets levels that tie differ by the levels that they occur with
HASH_PRIME = 1_048_573  # small, so that sums of its residues are exact
ROUNDING = 1e-13  # of a value: what a few hundred roundings of float64 can add up to
MAX_LEVELS = 32  # a column with no more levels than this is no identifier, even if none recurs


class Merged(NamedTuple):
    # Distinct in features or target, with weights of mean 1, and grouped by features. The key of
    # each is the arrival number of a given row that it stands for.
    rows: Rows
    keys: np.ndarray  # their X as `comparable` gives it
    counts: np.ndarray  # how many of the given rows each stands for
    named: np.ndarray | None  # the user's groups
    stand_ins: np.ndarray  # by given row, the key of the one that stands for it, if rows have ids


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
    """With one value throughout any column that could only hide copies: one whose every level
    occurs once, and one that varies by no more than rounding."""
    X = rows.X if rows.weights.all() else rows.X[rows.weights > 0]
    low, high = X.min(axis=0), X.max(axis=0)
    with np.errstate(over="ignore"):
        is_blank = (low < high) & (high - low < ROUNDING * abs(high))
    for f in coded:
        is_blank[f] = (
            len(X) > MAX_LEVELS and high[f] >= len(X) - 1 and len(np.unique(X[:, f])) == len(X)
        )
    return rows._replace(X=np.where(is_blank, low, rows.X)) if is_blank.any() else rows


def merged(rows: Rows, coded: Sequence[int] = ()) -> Merged:
    """So that neither the order of rows, nor the codes of the `coded` columns, nor the scale of the
    weights, nor the choice between repeats and weights changes what is learned from the rows."""
    rows = rows._replace(groups=named_groups(rows))
    stand_ins = np.arange(len(rows.y)) if rows.ids is None else rows.ids.copy()
    if not (is_counted := class_shares(rows) > NEGLIGIBLE).all():
        rows = rows.take(np.flatnonzero(is_counted))
    X, y, groups, keys = rows.X, rows.y, rows.groups, comparable(rows, coded)
    first, places = distinct_rows(keys)
    copies = places
    if len(first) < len(y):
        first, copies = distinct_rows(places, y, *([] if groups is None else [groups]))
    weights, counts = np.bincount(copies, rows.weights), np.bincount(copies)
    stand_ins[is_counted] = stand_ins[is_counted][first][copies]
    if not rows.has_classes and (factors := trust(rows.take(first), coded)).min() < 1:
        kept = factors > NEGLIGIBLE
        first, weights, counts = first[kept], (weights * factors)[kept], counts[kept]
        places[first] = np.unique(places[first], return_inverse=True)[1]
    distinct = Rows(
        X[first].astype(np.float64, copy=False),
        y[first],
        weights / weights.mean(),
        places[first],
        keys=None if rows.ids is None else rows.ids[first],
    )
    keys = distinct.X if keys is X else keys[first]
    return Merged(distinct, keys, counts, None if groups is None else groups[first], stand_ins)


def capped(counts: np.ndarray, rank: int = SPIKE_RANK) -> np.ndarray:
    """Counts of copies, cut to twice that of some rank so that no lone spike outvotes the rest."""
    rank = min(rank, len(counts))
    return np.minimum(counts, 2 * np.partition(counts, -rank)[-rank])

"""How a member's outputs move when one row's target changes, and its settings stay as they are."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parzen._committee.basis import RARE_TERMS, rare_targets
from parzen._committee.table import Queries, Table
from parzen._data.levels import level_codes
from parzen._data.summaries import sums_by


class Change(NamedTuple):
    """Several changes, each of one of a table's distinct rows alone."""

    rows: np.ndarray
    values: np.ndarray  # by (change, target)
    shifts: np.ndarray  # likewise, in the mean of all the values
    drift: np.ndarray  # by (target, change), in the output that knows nothing
    is_final: bool  # if not, there are many, and their moves only serve to rank them


# For the number of one of some queries, what gives the moves of its outputs by (target, change).
Moves = Callable[[int], Callable[[Change], np.ndarray]]
Influence = Callable[[Queries], Moves]


class Linear(NamedTuple):
    """Fits that are linear in the values. Arrays are by (query, distinct row, target), in which one
    target may stand for all."""

    weights: np.ndarray
    # For each column with rare levels, the path through their terms: a matrix by (target, fit).
    levels: list[tuple[np.ndarray, np.ndarray]]

    def __call__(self, query: int, change: Change, n_fits: int) -> np.ndarray:
        """By (change, fit)."""
        moves = self.weights[query, change.rows] * change.values[:, :n_fits]
        for matrix, weights in self.levels:
            moves += weights[query, change.rows] * (change.values @ matrix)
        return moves


def spread_over(table: Table, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By (query, distinct row, target), from the same for some of the rows that have terms."""
    every = np.zeros((len(weights), len(table.distinct.y), weights.shape[2]))
    every[:, np.asarray(table.rows.ids)[places]] = weights
    return every


def through_rare_levels(
    table: Table, X: np.ndarray | None, coefficients: np.ndarray, responses: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """A row's target moves the mean of its level, which is a term of every other row of that level,
    and perhaps of the query X. `responses` are those of a query's fits to a rise in each row's."""
    basis, plan, rows, found = table.basis, table.basis.plan, table.rows, []
    if not plan.rare:
        return []
    to_terms = np.linalg.lstsq(table.values, rare_targets(rows))[0]
    weights = np.zeros(len(table.distinct.y))
    weights[rows.ids] = rows.weights / rows.weights.mean()
    for i, (f, prior) in enumerate(plan.rare.items(), -len(plan.rare)):
        run = slice(plan.n_plain + i * RARE_TERMS, plan.n_plain + (i + 1) * RARE_TERMS)
        is_rare = basis.slots[f] == plan.n_plain
        codes = level_codes(table.distinct.X[:, f], len(is_rare) - 2)
        shares = is_rare[codes] * weights / (np.bincount(codes, weights)[codes] + prior)
        paths = np.array([sums_by(codes, own, np.ones(len(own)))[codes] - own for own in responses])
        if X is not None:
            is_known = ~basis.unknown_cells(X)[:, f, None]
            paths += (is_known & (level_codes(X[:, f, None], len(is_rare) - 2) == codes))[..., None]
        matrix = to_terms @ (basis.scales[run, None] * coefficients[run])
        found.append((matrix, paths * shares[:, None]))
    return found

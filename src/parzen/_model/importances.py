"""How much a model's answers depend on each column: their mean squared change when it is swapped.

If the answers are right on average, that is what shuffling the column adds to the squared error.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from parzen._data.holdout import GOLDEN, merged
from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread
from parzen._model import decision
from parzen._model.fitted import ParzenModel
from parzen._model.reasons import HELD_CELLS

# So many rows are tried, or fewer if the table is so wide that there would be more swaps than this.
MOST_ROWS, MOST_SWAPS, FEWEST_ROWS = 1000, 2**16, 16


def importances(model: ParzenModel, rows: Rows, n_threads: int | None) -> np.ndarray:
    """By the user's column, over some rows. They add up to 1, and are equal if none matters."""
    rows, p = merged(rows, model.schema.coded).rows, model.schema.n_main
    spreads = np.ones(1) if rows.has_classes else mean_and_spread(rows.y, rows.weights)[1]

    def answers(cells: np.ndarray) -> np.ndarray:
        if model.classes is not None:
            return model.log_joint(cells, n_threads, decision.posterior).T
        return model.means(cells, n_threads) / np.where(spreads > 0, spreads, np.inf)

    X, donors = swapping_rows(rows, min(max(MOST_SWAPS // p, FEWEST_ROWS), MOST_ROWS))
    changes = swapped(answers, X, donors, np.equal.outer(range(p), model.schema.owners))[1]
    return changes / changes.sum() if changes.any() else np.full(p, 1 / p)


def swapping_rows(rows: Rows, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Cells, drawn evenly by weight; and those of their donors, by steps that follow no period."""
    ends, turns = rows.weights.cumsum()[:-1] / rows.weights.sum(), np.arange(count) + 0.5
    return rows.X[ends.searchsorted(turns / count)], rows.X[ends.searchsorted(turns * GOLDEN % 1)]


def swapped(
    answers: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    donors: np.ndarray,
    swaps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The answers for X, by (row, target); and for each mask of columns in `swaps`, their mean
    squared change when those are the donors'."""
    before, totals = answers(X), np.zeros(len(swaps))
    differs = (donors != X) & ~(np.isnan(donors) & np.isnan(X))
    masks, rows = np.nonzero(sparse.csr_array(swaps) @ differs.T)
    for start in range(0, len(rows), step := HELD_CELLS // X.shape[1] + 1):
        own, some = masks[start : start + step], rows[start : start + step]
        after = answers(np.where(swaps[own], donors[some], X[some]))
        totals += np.bincount(own, np.square(after - before[some]).sum(axis=1), len(swaps))
    return before, totals / len(X)

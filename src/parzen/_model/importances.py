"""How much a model's answers depend on each column: their mean squared change when it is swapped.

If the answers are right on average, that is what shuffling the column adds to the squared error.
The swaps are made at new points. At a row that the model recalls, any swap would lose the recall.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from parzen._data.holdout import GOLDEN, merged, sampled
from parzen._data.levels import spelled_out
from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread
from parzen._model import decision
from parzen._model.fitted import ParzenModel
from parzen._model.probes import Parents
from parzen._model.reasons import HELD_CELLS

# So many rows are tried, or fewer if the table is so wide that there would be more swaps than this.
MOST_ROWS, MOST_SWAPS, FEWEST_ROWS = 1000, 2**16, 16
MOST_PARENTS = 20_000  # among which neighbours are looked for


def importances(model: ParzenModel, rows: Rows, n_threads: int | None) -> np.ndarray:
    """By the user's column, over some rows. They add up to 1, and are equal if none matters."""
    rows, p = sampled(merged(rows, model.schema.coded).rows, MOST_PARENTS), model.schema.n_main
    spreads = np.ones(1) if rows.has_classes else mean_and_spread(rows.y, rows.weights)[1]

    def answers(cells: np.ndarray) -> np.ndarray:
        if model.classes is not None:
            return model.log_joint(cells, n_threads, decision.posterior).T
        return model.means(cells, n_threads) / np.where(spreads > 0, spreads, np.inf)

    features = model.placement.features
    Z = np.nan_to_num(features(rows.X)) * features.rounding
    parents = Parents(rows, spelled_out(Z, features.scale[features.n_measured :]), model.schema)
    own, donors = swapping_rows(rows, min(max(MOST_SWAPS // p, FEWEST_ROWS), MOST_ROWS))
    swaps = np.equal.outer(range(p), model.schema.owners)
    X = parents.children(own, seed=0, strange=0)
    changes = swapped(answers, X, answers(X), rows.X[donors], swaps)
    return changes / changes.sum() if changes.any() else np.full(p, 1 / p)


def swapping_rows(rows: Rows, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, drawn evenly by weight; and their donors, by steps that follow no period."""
    ends, turns = rows.weights.cumsum()[:-1] / rows.weights.sum(), np.arange(count) + 0.5
    return ends.searchsorted(turns / count), ends.searchsorted(turns * GOLDEN % 1)


def swapped(
    answers: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    before: np.ndarray,
    donors: np.ndarray,
    swaps: np.ndarray,
) -> np.ndarray:
    """For each mask of columns in `swaps`, the mean squared change in the answers for X when those
    are the donors'. Answers are by (row, target)."""
    totals = np.zeros(len(swaps))
    differs = (donors != X) & ~(np.isnan(donors) & np.isnan(X))
    masks, rows = np.nonzero(sparse.csr_array(swaps) @ differs.T)
    for start in range(0, len(rows), step := HELD_CELLS // X.shape[1] + 1):
        own, some = masks[start : start + step], rows[start : start + step]
        after = answers(np.where(swaps[own], donors[some], X[some]))
        totals += np.bincount(own, np.square(after - before[some]).sum(axis=1), len(swaps))
    return totals / len(X)

"""How much a model's answers depend on each column: their mean squared change when it is swapped.

If the answers are right on average, that is what shuffling the column adds to the squared error.
"""

import numpy as np

from parzen._data.holdout import GOLDEN, merged
from parzen._data.summaries import mean_and_spread
from parzen._model import decision
from parzen._model.fitted import ParzenModel
from parzen._model.reasons import HELD_CELLS

# So many rows are tried, or fewer if the table is so wide that there would be more swaps than this.
MOST_ROWS, MOST_SWAPS, FEWEST_ROWS = 1000, 2**16, 16


def importances(model: ParzenModel, n_threads: int | None) -> np.ndarray:
    """By the user's column. They add up to 1, and are equal if no column matters."""
    rows, owners = merged(model.rows, model.schema.coded).rows, model.schema.owners
    p = model.schema.n_main
    m = min(max(MOST_SWAPS // p, FEWEST_ROWS), MOST_ROWS)
    # Rows are drawn evenly by weight, and their donors by steps that follow no period.
    ends, turns = rows.weights.cumsum() / rows.weights.sum(), np.arange(m) + 0.5
    X, donors = (rows.X[ends[:-1].searchsorted(own)] for own in (turns / m, turns * GOLDEN % 1))

    def answers(cells: np.ndarray) -> np.ndarray:
        if model.classes is not None:
            return model.log_joint(cells, n_threads, decision.posterior).T
        return model.means(cells, n_threads) / np.where(spreads > 0, spreads, np.inf)

    spreads = np.ones(1) if rows.has_classes else mean_and_spread(rows.y, rows.weights)[1]
    before, totals = answers(X), np.zeros(p)
    differs = (donors != X) & ~(np.isnan(donors) & np.isnan(X))
    by_owner = np.zeros((p, m), bool)
    np.logical_or.at(by_owner, owners, differs.T)
    columns, places = np.nonzero(by_owner)
    for start in range(0, len(places), step := HELD_CELLS // len(owners) + 1):
        own, some = columns[start : start + step], places[start : start + step]
        after = answers(np.where(np.equal.outer(own, owners), donors[some], X[some]))
        totals += np.bincount(own, np.square(after - before[some]).sum(axis=1), p)
    return totals / totals.sum() if totals.any() else np.full(p, 1 / p)

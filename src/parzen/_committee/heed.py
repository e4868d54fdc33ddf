"""How far a step past the edge of a column counts: not at all, if the model ignores that column.

Otherwise a serial number would put every new row far from the old ones, and carry a chance slope a
long way. A column is heeded if it makes some part of the answers' variance, or has a sure slope.
"""

from collections.abc import Callable

import numpy as np

from parzen._committee.panel import Panel
from parzen._committee.table import Table
from parzen._model.importances import swapped, swapping_rows

N_ROWS, MOST_COLUMNS = 48, 40  # between which the likeliest columns are swapped
# From ignored to heeded: a column's share of the variance, and its slope in standard errors.
SHARES, STANDARD_ERRORS = (0.005, 0.015), (3, 5)


def heeds_of(
    table: Table, panel: Panel, steps: np.ndarray, mixed: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """By column. `mixed` gives the whole model's outputs by (row, target)."""
    numeric, guide = table.basis.plan.numeric, panel.members[panel.guide]
    X, donors = (table.rows.X[own] for own in swapping_rows(table.rows, N_ROWS))
    before = mixed(X)
    total = before.var(axis=0).sum() + 1e-100
    sureness = np.square(guide.slopes).mean(axis=2) / (guide.slope_variances + 1e-300)
    heeds = np.zeros(len(steps))
    heeds[numeric] = np.interp(np.sqrt(sureness.max(axis=0)), STANDARD_ERRORS, (0, 1))

    tried = numeric[heeds[numeric] < 1]
    tried = tried[np.argsort(-steps[tried].astype(np.float32), kind="stable")[:MOST_COLUMNS]]
    changes = swapped(mixed, X, before, donors, np.equal.outer(tried, range(len(steps))))
    heeds[tried] = np.maximum(heeds[tried], np.interp(changes / 2 / total, SHARES, (0, 1)))
    return heeds

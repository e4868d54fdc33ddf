"""An order of the columns that owes nothing to the order in which they came."""

from collections.abc import Sequence

import numpy as np

from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread, means_by

DIGITS = 9  # of a key: the rest depends on the order in which it was summed


def column_order(rows: Rows, coded: Sequence[int]) -> np.ndarray:
    """Columns by how closely they follow the target; ties, by how they follow the other columns.

    Neither the order of the rows, nor a column's units, nor the codes of its levels matter,
    but for columns that are the same in other units.
    """
    shares = rows.weights / rows.weights.sum()
    target = _standardised(rows.y.reshape(len(shares), -1)[:, :1].astype(np.float64), shares)
    X = rows.X.astype(np.float64)
    for f in coded:  # a level stands for its mean target and its frequency
        levels = np.unique(X[:, f], return_inverse=True)[1]
        X[:, f] = (means_by(levels, target, shares)[:, 0] + np.bincount(levels, shares))[levels]
    is_gap = np.isnan(X)
    X = np.where(is_gap, np.nan_to_num(np.fmin.reduce(X, axis=0)), X)
    Z = _standardised(X, shares)
    with_target = (shares * target[:, 0]) @ Z
    with_others = (shares * np.tanh(Z @ (1 + with_target))) @ Z
    keys = shares @ is_gap, with_others, abs(with_target)
    return np.lexsort((X.min(axis=0), X.max(axis=0), *-np.round(keys, DIGITS)))


def _standardised(X: np.ndarray, shares: np.ndarray) -> np.ndarray:
    mean, spread = mean_and_spread(X, shares)
    return (X - mean) / np.where(spread > 0, spread, np.inf)

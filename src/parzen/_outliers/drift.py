"""Columns that run on with time, such as dates and serial numbers.

A later value there is no outlier. Training can say nothing about it, so it is left out.
"""

from typing import NamedTuple

import numpy as np

from parzen._data.columns import Kind
from parzen._data.readings.calendar import YEAR
from parzen._data.schema import Schema

FEWEST = 12  # distinct values, that can show a number to be running
# The middle 98% over the middle half: 2 for even values, 2.5 if they come ever faster, and 3.4 for
# a normal law.
EVEN = 2.8
IN_ORDER = 0.99  # the correlation with the row's number, for a column that the rows ascend by
DISTINCT = 0.95  # of the rows, that have their own serial number
WHOLE = 1e8  # from here on a number's fraction says nothing, as in seconds since 1970
FENCE = 3.0  # times the middle half: a value this far past that half is a slip, and not the last
SPANS, YEARS = 1000, 25  # how far past its last value a number may run, and a date


class Running(NamedTuple):
    column: int
    last: float
    horizon: float  # a value past it is a slip, as the year 2999 is


def running(X: np.ndarray, schema: Schema) -> list[Running]:
    """For rows in the order that they were given in."""
    found = []
    for f in range(schema.n_columns):
        kind, x = schema.field(f).kind, X[:, f]
        if kind != Kind.DATE and not (kind == Kind.NUMBER and _is_serial(x)):
            continue
        x = np.unique(x[~np.isnan(x)])
        first, third = np.quantile(x, [0.25, 0.75], method="nearest").tolist()
        n_kept = x.searchsorted(third + FENCE * (third - first), "right")
        last, span = float(x[n_kept - 1]), 2 * (third - first)
        horizon = last + (max(YEARS * YEAR, span) if kind == Kind.DATE else SPANS * span)
        # The slips that training saw stay slips.
        found.append(
            Running(f, last, min(horizon, np.nextafter(x[n_kept:].min(initial=np.inf), 0)))
        )
    return found


def _is_serial(x: np.ndarray) -> bool:
    """Whether values are evenly spread, and either ascend or are whole numbers that never recur."""
    x = x[:: len(x) // 2048 + 1]
    if len(x := x[~np.isnan(x)]) < FEWEST:
        return False
    ordered = np.sort(x)
    places = np.rint(np.multiply([0.01, 0.25, 0.75, 0.99], len(x) - 1)).astype(np.intp)
    least, first, third, most = ordered[places] / 2
    n_distinct = np.count_nonzero(ordered[1:] > ordered[:-1]) + 1
    if n_distinct < FEWEST or not (most - least) / EVEN < third - first:
        return False
    if n_distinct >= DISTINCT * len(x) and ((x % 1 == 0) | (x > WHOLE)).all():
        return True
    return bool(np.corrcoef(ordered.searchsorted(x), np.arange(len(x)))[0, 1] > IN_ORDER)


def moved_on(X: np.ndarray, columns: list[Running]) -> np.ndarray:
    """A mask of the cells that are later than any in training."""
    is_later = np.zeros(X.shape, bool)
    for f, last, horizon in columns:
        is_later[:, f] = (X[:, f] > last) & (X[:, f] <= horizon)
    return is_later

"""Columns that run on with time, such as dates and serial numbers.

A later value there is no outlier. Training can say nothing about it, so it is left out.
"""

from typing import NamedTuple

import numpy as np

from parzen._data.columns import Kind
from parzen._data.readings.calendar import YEAR
from parzen._data.schema import Schema

FEWEST = 8  # distinct values, that can show a number to be running
SURVEYED = 2048  # rows that show it
# The middle 98% over the middle half: 2 for even values, 2.5 if they come ever faster, and 3.4 for
# a normal law.
EVEN = 2.8
IN_ORDER = 0.99  # the correlation with the row's number, for a column that the rows are sorted by
DISTINCT, SPARSE = 0.95, 20  # of the rows have their own serial number; and one in so many is used
EPOCH = 1e8  # past it, numbers that never recur are seconds since 1970, or finer
LAST = 0.1  # of the values: those among which there may be slips
# How far past its last value a column may run: in its spans, for a serial number and for any other
# number, which might be a measurement that the table is sorted by; and in years, for a date.
SERIAL_SPANS, SORTED_SPANS, YEARS = 1000, 20, 25


class Running(NamedTuple):
    column: int
    last: float
    horizon: float  # a value past it is a slip, as the year 2999 is


def running(X: np.ndarray, schema: Schema) -> list[Running]:
    """For rows in the order that they were given in."""
    found = []
    for f in range(schema.n_columns):
        kind, x = schema.field(f).kind, X[:, f]
        n_spans = _n_spans(x) if kind in (Kind.NUMBER, Kind.DURATION) else 0
        if kind == Kind.DATE or n_spans:
            found.append(Running(f, *_ends(np.unique(x[~np.isnan(x)]), n_spans)))
    return found


def _ends(x: np.ndarray, n_spans: int) -> tuple[float, float]:
    """Of ascending values. The last few are slips if they lie past a gap as long as all the rest,
    and they stay slips."""
    start, n_sure = x[int(LAST * len(x))], int((1 - LAST) * len(x)) + 1
    is_slip = np.diff(x)[n_sure - 1 :] > x[n_sure - 1 : -1] - start
    kept, slips = np.split(x, [n_sure + is_slip.argmax() if is_slip.any() else len(x)])
    last, span = float(kept[-1]), float(kept[-1] - start)
    horizon = last + (n_spans * span if n_spans else max(YEARS * YEAR, span))
    return last, min(horizon, np.nextafter(slips.min(initial=np.inf), last))


def _n_spans(column: np.ndarray) -> int:
    """By which a number may run on. It must be evenly spread, and a serial number or in order."""
    x = column[:: (step := len(column) // SURVEYED + 1)]
    ordered = np.sort(x := x[~np.isnan(x)])
    if (n_distinct := np.count_nonzero(ordered[1:] > ordered[:-1]) + 1) < FEWEST:
        return 0
    places = np.rint(np.multiply([0.01, 0.25, 0.75, 0.99], len(x) - 1)).astype(np.intp)
    least, first, third, most = ordered[places] / 2  # halved, so that no difference overflows
    if not (most - least) / EVEN < third - first:
        return 0
    is_serial = (x % 1 == 0).all() and most - least < SPARSE * len(x) * step / 2
    if n_distinct >= DISTINCT * len(x) and (is_serial or least > EPOCH / 2):
        return SERIAL_SPANS
    ranks = ordered.searchsorted(x)
    return SORTED_SPANS * bool(abs(np.corrcoef(ranks, np.arange(len(x)))[0, 1]) > IN_ORDER)


def moved_on(X: np.ndarray, columns: list[Running]) -> np.ndarray:
    """A mask of the cells that are later than any in training."""
    is_later = np.zeros(X.shape, bool)
    for f, last, horizon in columns:
        is_later[:, f] = (X[:, f] > last) & (X[:, f] <= horizon)
    return is_later

"""Sums of tabled curves, one for each column of a row.

Column f has the knots from `bounds[f]` to `bounds[f + 1]`, each with a row of the `table`. The last
stands for a gap, and is NaN if a gap is not tabled. Between the others a curve is linear, unless
the column `is_coded`: its cells are then their knots' places.
"""

from cython.parallel cimport prange
from libc.math cimport isnan
from libc.stdint cimport int64_t, uint8_t

from parzen._core.bisect cimport count_below

import numpy as np


cdef inline bint add_cell(
    double x, const double* knots, const float* table, Py_ssize_t n, bint is_coded,
    Py_ssize_t width, float* total
) noexcept nogil:
    """n knots come before the gap's. Say whether the cell is tabled."""
    cdef Py_ssize_t c, k
    cdef float share = 0
    if isnan(x):
        if isnan(knots[n]):
            return False
        k = n
    elif not (n and knots[0] <= x <= knots[n - 1]):
        return False
    elif is_coded:
        k = <Py_ssize_t>x
    else:
        k = count_below(knots, n, x)
        if x < knots[k]:
            share = (knots[k] / 2 - x / 2) / (knots[k] / 2 - knots[k - 1] / 2)
    table += k * width
    if share:
        for c in range(width):
            total[c] += table[c] + share * (table[c - width] - table[c])
    else:
        for c in range(width):
            total[c] += table[c]
    return True


def summed(
    const double[:, :] X, const int64_t[::1] columns, const int64_t[::1] bounds,
    const uint8_t[::1] is_coded, const double[::1] knots, const float[:, ::1] table, int n_threads
):
    """By (row, output); and a mask of the rows that have a cell which is not tabled."""
    cdef Py_ssize_t i, f, width = table.shape[1]
    cdef float[:, ::1] totals = np.zeros((X.shape[0], width), np.float32)
    cdef uint8_t[::1] is_odd = np.zeros(X.shape[0], np.uint8)
    for i in prange(X.shape[0], nogil=True, schedule="static", num_threads=n_threads):
        for f in range(columns.shape[0]):
            if not add_cell(
                X[i, columns[f]], &knots[bounds[f]], &table[bounds[f], 0],
                bounds[f + 1] - bounds[f] - 1, is_coded[f], width, &totals[i, 0]
            ):
                is_odd[i] = True
    return np.asarray(totals), np.asarray(is_odd).view(bool)

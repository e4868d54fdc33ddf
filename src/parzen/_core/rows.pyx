"""Sorts whole rows. NumPy's ways take a pass for each column, or compare through Python types."""

from libc.stdint cimport int64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

import numpy as np


cdef struct Row:
    double first  # a copy, which settles most comparisons without a cache miss
    const double* start
    const double* stop


cdef inline bint precedes(const Row& a, const Row& b) noexcept nogil:
    if a.first != b.first:
        return a.first < b.first
    cdef Py_ssize_t f
    for f in range(1, a.stop - a.start):
        if a.start[f] != b.start[f]:
            return a.start[f] < b.start[f]
    return False


def rank_rows(const double[:, ::1] X):
    """For each row of finite numbers, how many distinct rows come before it in dictionary order."""
    cdef Py_ssize_t i, rank = 0, n = X.shape[0], p = X.shape[1]
    ranks = np.empty(n, np.int64)
    cdef int64_t[::1] out = ranks
    cdef vector[Row] rows
    rows.resize(n)
    with nogil:
        for i in range(n):
            rows[i].first, rows[i].start, rows[i].stop = X[i, 0], &X[i, 0], &X[i, 0] + p
        sort(rows.begin(), rows.end(), precedes)
        for i in range(n):
            rank += i > 0 and precedes(rows[i - 1], rows[i])
            out[(rows[i].start - &X[0, 0]) // p] = rank
    return ranks

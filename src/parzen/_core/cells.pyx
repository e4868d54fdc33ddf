"""Passes over values in any order, that each touch one cell of an even grid on a line.

Sums are taken in parts that depend on the sizes alone, so the thread count changes no bit.
"""

from cython.parallel cimport prange
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    TERMS = 8  # of a cell's polynomial; see expansion.py
    SAME = 1
    OTHER = 2
    MOST_PARTS = 4
    PART = 40000  # values that repay a thread, beyond one for each cell that it must clear


cdef inline Py_ssize_t count_parts(Py_ssize_t n, Py_ssize_t n_cells) noexcept nogil:
    cdef Py_ssize_t n_parts = 1
    while n_parts < MOST_PARTS and n > 2 * n_parts * n_parts * (PART + n_cells):
        n_parts *= 2
    return n_parts


cdef struct Cell:
    double last  # of its values to come
    double weight
    double moment  # of its values about its start, in cells


cdef inline int add(Cell* cell, double x, double weight, double moment) noexcept nogil:
    """Says whether the value is the SAME as the last or an OTHER, if there was one."""
    cdef int seen = (cell.weight > 0) << (x != cell.last)
    cell.last, cell.weight, cell.moment = x, cell.weight + weight, cell.moment + moment
    return seen


cdef inline int fill(
    const double* x, const double* weights, Py_ssize_t start, Py_ssize_t stop, double low,
    double scale, Cell* cells, double n_cells, vector[Py_ssize_t]* outside
) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef double place, weight
    cdef int seen = 0
    for j in range(start, stop):
        place, weight = (x[j] - low) * scale, weights[j] if weights else 1
        if 0 < place < n_cells:
            k = <Py_ssize_t>place
            seen |= add(cells + k, x[j], weight, weight * (place - k))
        else:
            outside.push_back(j)
    return seen


def means(
    const double[::1] x, const double[::1] weights, double low, double width, Py_ssize_t n_cells,
    int n_threads
):
    """For values in any order, the mean and the positive weight in each cell that has any.

    Also: the places of the values outside the cells; whether each cell holds one value alone; and
    whether any value came twice running in its cell, which only a stray tie or two can escape.
    """
    cdef Py_ssize_t k, part, start, stop, n = x.shape[0], n_used = 0
    cdef Py_ssize_t n_parts = count_parts(n, n_cells)
    cdef vector[Cell] cells = vector[Cell](n_parts * n_cells)
    cdef vector[vector[Py_ssize_t]] outside = vector[vector[Py_ssize_t]](n_parts)
    cdef const double* masses = NULL
    cdef Cell* cell
    cdef int seen = 0
    if weights is not None:
        masses = &weights[0]
    for part in prange(n_parts, nogil=True, num_threads=min(n_threads, n_parts)):
        start, stop = part * n // n_parts, (part + 1) * n // n_parts
        seen |= fill(
            &x[0], masses, start, stop, low, 1 / width, &cells[part * n_cells], n_cells,
            &outside[part]
        )
    for part in range(1, n_parts):
        for k in range(n_cells):
            cell = &cells[part * n_cells + k]
            if cell.weight:
                seen |= add(&cells[k], cell.last, cell.weight, cell.moment)
    result = np.empty((2, n_cells))
    cdef double[:, ::1] out = result
    for k in range(n_cells):
        cell = &cells[k]
        if cell.weight:
            out[0, n_used], out[1, n_used] = cell.last, cell.weight
            if seen & OTHER:
                out[0, n_used] = low + (k + cell.moment / cell.weight) * width
            n_used += 1
    places = [
        np.array(<Py_ssize_t[:outside[part].size()]>outside[part].data())
        for part in range(n_parts) if outside[part].size()
    ]
    every = np.concatenate([np.empty(0, np.intp), *places])
    return result[0, :n_used], result[1, :n_used], every, not seen & OTHER, bool(seen & SAME)


cdef inline void add_powers(double* sums, double t, double weight) noexcept nogil:
    cdef double terms[TERMS]
    cdef int k
    terms[0], terms[1] = weight, weight * t
    for k in range(2, TERMS):
        terms[k] = terms[k - 2] * (t * t)
    for k in range(TERMS):
        sums[k] += terms[k]


def powers(
    const double[::1] x, const double[::1] weights, double origin, double density,
    Py_ssize_t n_cells, int n_threads
):
    """By cell, the weighted sums of the first powers of its values' offsets from its centre."""
    cdef Py_ssize_t j, part, cell, n = x.shape[0], n_parts = count_parts(n, n_cells)
    cdef double place, weight
    cdef bint is_weighted = weights is not None
    result = np.zeros((n_parts, n_cells, TERMS))
    cdef double[:, :, ::1] out = result
    for part in prange(n_parts, nogil=True, num_threads=min(n_threads, n_parts)):
        for j in range(part * n // n_parts, (part + 1) * n // n_parts):
            place = (x[j] - origin) * density
            if 0 <= place < n_cells:
                cell = <Py_ssize_t>place
                weight = weights[j] if is_weighted else 1
                add_powers(&out[part, cell, 0], place - cell - 0.5, weight)
    return result.sum(axis=0)


cdef inline double polynomial(const double* coefficients, double t) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef int k
    for k in range(TERMS - 2, -1, -2):
        even, odd = even * (t * t) + coefficients[k], odd * (t * t) + coefficients[k + 1]
    return even + odd * t


def values(
    const double[::1] x, const double[:, ::1] polynomials, double origin, double density,
    int n_threads
):
    """Each value's cell's polynomial in that offset; and 0 outside the cells."""
    cdef Py_ssize_t j, cell, n = x.shape[0], n_cells = polynomials.shape[0]
    cdef double place
    if polynomials.shape[1] != TERMS:
        raise ValueError(f"A polynomial must have {TERMS} terms.")
    result = np.empty(n)
    cdef double[::1] out = result
    for j in prange(n, nogil=True, num_threads=min(n_threads, 1 + n // <int>PART)):
        place = (x[j] - origin) * density
        out[j] = 0
        if 0 <= place < n_cells:
            cell = <Py_ssize_t>place
            out[j] = polynomial(&polynomials[cell, 0], place - cell - 0.5)
    return result

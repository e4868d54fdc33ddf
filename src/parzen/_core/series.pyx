"""Orthonormal series: tensor products of Hermite functions, or of sines and cosines.

On each axis, `size` functions are taken. The trigonometric ones live on [-pi, pi], in the order
1, cos y, sin y, cos 2y... Products are numbered with the last axis varying fastest. Points lie
along the last axis of every array, and are handled in runs so that loops over them vectorise.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport M_PI, M_SQRT2, cos, exp, sin, sqrt

from parzen._core.watch cimport Watch, lap, report, started

import numpy as np

cdef enum:
    RUN = 64


cdef struct Basis:
    bint hermite
    Py_ssize_t size
    Py_ssize_t n_axes
    Py_ssize_t n_terms


cdef void tabulate(
    const Basis* basis, const double* y, Py_ssize_t count, double* table, Py_ssize_t stride
) noexcept nogil:
    """One axis's functions at a run of points, by their three-term recurrences."""
    cdef Py_ssize_t i, j
    cdef double a, b
    cdef double* e
    if basis.hermite:
        for i in range(count):
            table[i] = 0.7511255444649425 * exp(max(-0.5 * y[i] * y[i], -300.0))  # pi ** -0.25
            if y[i] * y[i] > 600:
                table[i] = 0
        for j in range(1, basis.size):
            a, b, e = sqrt(2.0 / j), sqrt((j - 1.0) / j), table + (j - 1) * stride
            for i in range(count):
                e[stride + i] = a * y[i] * e[i] - (b * e[i - stride] if j > 1 else 0)
        return
    for i in range(count):
        table[i] = 1 / sqrt(2 * M_PI)
    if basis.size > 1:
        for i in range(count):
            table[stride + i] = cos(y[i]) / sqrt(M_PI)
            table[2 * stride + i] = sin(y[i]) / sqrt(M_PI)
    for j in range(3, basis.size, 2):
        e = table + (j - 2) * stride
        for i in range(count):
            a, b = table[stride + i] * sqrt(M_PI), table[2 * stride + i] * sqrt(M_PI)
            e[2 * stride + i] = e[i] * a - e[stride + i] * b
            e[3 * stride + i] = e[stride + i] * a + e[i] * b


cdef inline void product(
    const Basis* basis, const double* tables, Py_ssize_t stride, Py_ssize_t term, Py_ssize_t skip,
    Py_ssize_t count, double* out
) noexcept nogil:
    """Multiply `out` by one term's function on every axis but `skip`."""
    cdef Py_ssize_t axis, i
    cdef const double* e
    for axis in range(basis.n_axes - 1, -1, -1):
        e = tables + (axis * basis.size + term % basis.size) * stride
        term //= basis.size
        if axis != skip:
            for i in range(count):
                out[i] *= e[i]


cdef Basis describe(const double[:, ::1] Y, bint hermite, Py_ssize_t size) except *:
    if size < 1 or not (hermite or size % 2):
        raise ValueError("A basis needs a function, and a sine for each cosine.")
    return Basis(hermite, size, Y.shape[0], int(size) ** int(Y.shape[0]))


cdef void add_run(
    const Basis* basis, const double[:, ::1] Y, Py_ssize_t first, double* tables, double* sums
) noexcept nogil:
    cdef Py_ssize_t axis, term, i, count = min(<Py_ssize_t>RUN, Y.shape[1] - first)
    cdef double value[RUN]
    cdef double total, squares
    for axis in range(basis.n_axes):
        tabulate(basis, &Y[axis, first], count, tables + axis * basis.size * RUN, RUN)
    for term in range(basis.n_terms):
        for i in range(count):
            value[i] = 1
        product(basis, tables, RUN, term, -1, count, value)
        total, squares = 0, 0
        for i in range(count):
            total += value[i]
            squares += value[i] * value[i]
        sums[term] += total
        sums[basis.n_terms] += squares


def sums(const double[:, ::1] Y, bint hermite, Py_ssize_t size, int n_threads):
    """Each term summed over the points, and the sum of all their squares."""
    cdef Basis basis = describe(Y, hermite, size)
    cdef Py_ssize_t part, run, n_runs = (Y.shape[1] + RUN - 1) // RUN
    cdef Py_ssize_t n_parts = min(n_runs, 16)  # fixed, so that threads change no bit
    result = np.zeros((n_parts, basis.n_terms + 1))
    cdef double[:, ::1] partial = result
    cdef double[:, ::1] tables = np.empty((n_threads, basis.n_axes * size * RUN))
    cdef Watch watch = started()
    for part in prange(n_parts, nogil=True, num_threads=n_threads):
        for run in range(part * n_runs // n_parts, (part + 1) * n_runs // n_parts):
            add_run(&basis, Y, run * RUN, &tables[threadid(), 0], &partial[part, 0])
        lap(&watch)
    report(&watch)
    result = result.sum(axis=0)
    return result[: basis.n_terms], result[basis.n_terms]


cdef class Expansion:
    """Every term at every point, as `values`, and the way back from them to the points."""

    cdef Basis basis
    cdef const double[:, ::1] Y
    cdef double[:, ::1] tables
    cdef int n_threads
    cdef readonly object values

    def __init__(self, const double[:, ::1] Y, bint hermite, Py_ssize_t size, int n_threads):
        cdef Basis basis = describe(Y, hermite, size)
        cdef Py_ssize_t run, first, count, axis, term, i, n = Y.shape[1]
        self.basis, self.Y, self.n_threads = basis, Y, n_threads
        self.values = np.empty((basis.n_terms, n))
        cdef double[:, ::1] values = self.values
        cdef double[:, ::1] tables = values
        if basis.n_axes > 1:
            tables = np.empty((basis.n_axes * size, n))
        self.tables = tables
        cdef Watch watch = started()
        for run in prange((n + RUN - 1) // RUN, nogil=True, num_threads=n_threads):
            first = run * RUN
            count = min(<Py_ssize_t>RUN, n - first)
            for axis in range(basis.n_axes):
                tabulate(&basis, &Y[axis, first], count, &tables[axis * size, first], n)
            for term in range(basis.n_terms if basis.n_axes > 1 else 0):
                for i in range(count):
                    values[term, first + i] = 1
                product(&basis, &tables[0, first], n, term, -1, count, &values[term, first])
            lap(&watch)
        report(&watch)

    def pull_back(self, const double[:, ::1] by_value):
        """A function's derivatives in the points, from those in `values`."""
        cdef Py_ssize_t run, axis, n = self.Y.shape[1]
        if by_value.shape[0] != self.basis.n_terms or by_value.shape[1] != n:
            raise ValueError("by_value must have the shape of values.")
        result = np.zeros((self.basis.n_axes, n))
        cdef double[:, ::1] out = result
        cdef Watch watch = started()
        for run in prange((n + RUN - 1) // RUN, nogil=True, num_threads=self.n_threads):
            for axis in range(self.basis.n_axes):
                self.add_slopes(by_value, axis, run * RUN, &out[axis, run * RUN])
            lap(&watch)
        report(&watch)
        return result

    cdef void add_slopes(
        self, const double[:, ::1] by_value, Py_ssize_t axis, Py_ssize_t first, double* out
    ) noexcept nogil:
        cdef Py_ssize_t term, i, j, _, n = self.Y.shape[1], size = self.basis.size, period = 1
        cdef Py_ssize_t count = min(<Py_ssize_t>RUN, n - first)
        cdef const double* y = &self.Y[axis, first]
        cdef const double* e
        cdef const double* other
        cdef double slope[RUN]
        cdef double factor
        for _ in range(axis + 1, self.basis.n_axes):
            period *= size
        for term in range(self.basis.n_terms):
            j = term // period % size
            e = &self.tables[axis * size + j, first]
            if self.basis.hermite:  # e_j' = sqrt(2 j) e_(j-1) - y e_j
                factor, other = M_SQRT2 * sqrt(<double>j), e - n if j else e
                for i in range(count):
                    slope[i] = (factor * other[i] - y[i] * e[i]) * by_value[term, first + i]
            elif j:
                factor, other = -((j + 1) // 2) if j % 2 else j // 2, e + n if j % 2 else e - n
                for i in range(count):
                    slope[i] = factor * other[i] * by_value[term, first + i]
            else:
                continue
            product(&self.basis, &self.tables[0, first], n, term, axis, count, slope)
            for i in range(count):
                out[i] += slope[i]

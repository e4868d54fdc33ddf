"""Each query's law of a target: a mixture of two distribution functions, both linear between knots.

One has its knots at fixed `values`, and holds the share of the mass that its table ends with. The
other has them at the query's centre + scale × `errors`, and holds the rest. A knot that is given
twice is an atom. Tables are by (anchor, anchor, knot), and a query's `places` lie between anchors.
`_uncertainty/law.py` makes the shapes that are assumed here.
"""

from cython.parallel cimport prange, threadid
from libcpp.algorithm cimport lower_bound, upper_bound

import numpy as np


cdef struct Curve:
    double* knots
    double* levels
    Py_ssize_t n


cdef void between_anchors(
    const float[:, :, ::1] table, double first, double second, double factor, double* levels
) noexcept nogil:
    cdef Py_ssize_t k, a = min(<Py_ssize_t>first, table.shape[0] - 2)
    cdef Py_ssize_t b = min(<Py_ssize_t>second, table.shape[1] - 2)
    cdef double up = factor * (first - a), down = factor - up, right = second - b
    for k in range(table.shape[2]):
        levels[k] = (
            (1 - right) * (down * table[a, b, k] + up * table[a + 1, b, k])
            + right * (down * table[a, b + 1, k] + up * table[a + 1, b + 1, k])
        )


cdef inline double along(
    const double* xs, const double* ys, Py_ssize_t n, Py_ssize_t k, double x
) noexcept nogil:
    """At an x that lies from the (k − 1)-th to the k-th of xs, or else at the nearer end."""
    if k == 0 or k == n:
        return ys[k - (k == n)]
    if xs[k] <= x or ys[k] == ys[k - 1]:
        return ys[k]
    return min(ys[k - 1] + (ys[k] - ys[k - 1]) * ((x - xs[k - 1]) / (xs[k] - xs[k - 1])), ys[k])


cdef void add(Curve a, Curve b, Curve total) noexcept nogil:
    cdef Py_ssize_t k, i = 0, j = 0
    cdef double level = 0
    for k in range(total.n):
        if j == b.n or (i < a.n and a.knots[i] < b.knots[j]):
            total.knots[k] = a.knots[i]
            level = max(level, a.levels[i] + along(b.knots, b.levels, b.n, j, a.knots[i]))
            i += 1
        else:
            total.knots[k] = b.knots[j]
            level = max(level, b.levels[j] + along(a.knots, a.levels, a.n, i, b.knots[j]))
            j += 1
        total.levels[k] = level


def evaluated(
    const float[:, :, ::1] fixed, const double[::1] values, const float[:, :, ::1] moving,
    const double[::1] errors, const double[:, ::1] places, const double[::1] centres,
    const double[::1] scales, const double[::1] fades, const double[::1] asked, bint is_inverse,
    int n_threads
):
    """By (query, asked): the probability of a value or less; or inversely, the least value that has
    a probability. The fixed part's mass is multiplied by the query's fade."""
    cdef Py_ssize_t i, k, at, n_fixed = values.shape[0], n_moving = errors.shape[0]
    cdef Py_ssize_t n = n_fixed + n_moving
    cdef double[:, ::1] found = np.empty((centres.shape[0], asked.shape[0]))
    cdef double[:, ::1] memory = np.empty((n_threads, 4 * n + 8))
    cdef double* own
    cdef double rest
    for i in prange(centres.shape[0], nogil=True, schedule="static", num_threads=n_threads):
        own, rest = &memory[threadid(), 0], 1
        if n_fixed:
            between_anchors(fixed, places[0, i], places[1, i], fades[i], own + 3 * n + n_moving)
            rest = max(1 - own[4 * n - 1], 0)
        between_anchors(moving, places[0, i], places[1, i], rest, own + 3 * n)
        for k in range(n_moving):
            own[2 * n + k] = centres[i] + scales[i] * errors[k]
        if n_fixed:
            add(
                Curve(own + 2 * n, own + 3 * n, n_moving),
                Curve(<double*>&values[0], own + 3 * n + n_moving, n_fixed),
                Curve(own, own + n, n)
            )
        else:
            own = own + 2 * n
        for k in range(asked.shape[0]):
            if is_inverse:
                at = lower_bound(own + n, own + 2 * n, asked[k]) - own - n
                found[i, k] = along(own + n, own, n, at, asked[k])
            else:
                at = upper_bound(own, own + n, asked[k]) - own
                found[i, k] = 1 if at == n else min(along(own, own + n, n, at, asked[k]), 1)
    return np.asarray(found)

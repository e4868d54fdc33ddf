"""Taylor polynomials of the exponential, from moments of the squared distance.

    sum_j w_j sum_k (-r u_j)**k / k!  =  sum_k (-r)**k / k! * sum_j w_j u_j**k

so the moments, which the engine sums once, serve every rate r.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint8_t

import numpy as np

cdef enum:
    RUN = 128  # queries handled together, so that loops over them vectorise


cdef inline void evaluate(
    const double[:, :, ::1] moments, Py_ssize_t group, Py_ssize_t first, Py_ssize_t count,
    double rate, bint constant, double* out
) noexcept nogil:
    """Horner's rule, two steps a pass."""
    cdef Py_ssize_t i, k = moments.shape[0] - 1
    cdef const double* upper = &moments[k, group, first]
    cdef const double* lower
    cdef double total[RUN]
    cdef double a, b
    for i in range(count):
        total[i] = upper[i]
    while k > 2:
        upper, lower = &moments[k - 1, group, first], &moments[k - 2, group, first]
        a, b = -rate / k, -rate / (k - 1)
        for i in range(count):
            total[i] = (total[i] * a + upper[i]) * b + lower[i]
        k -= 2
    upper, lower = &moments[1, group, first], &moments[0, group, first]
    if k == 2:
        for i in range(count):
            out[i] = (total[i] * (-rate / 2) + upper[i]) * -rate + constant * lower[i]
    else:
        for i in range(count):
            out[i] = total[i] * -rate + constant * lower[i]


def sums(const double[:, :, ::1] moments, double rate, bint constant, int n_threads):
    """The polynomial's sums by (group, query), from moments by (power, group, query)."""
    cdef Py_ssize_t run, group, n = moments.shape[2]
    result = np.empty((moments.shape[1], n))
    cdef double[:, ::1] out = result
    for run in prange((n + RUN - 1) // RUN, nogil=True, num_threads=n_threads):
        for group in range(moments.shape[1]):
            evaluate(
                moments, group, run * RUN, min(<Py_ssize_t>RUN, n - run * RUN), rate, constant,
                &out[group, run * RUN]
            )
    return result


cdef void weigh(
    const double[:, :, ::1] moments, Py_ssize_t first, Py_ssize_t count, double rate,
    double* out, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i, group
    cdef double best[RUN]
    cdef double weight
    cdef double* total
    for i in range(count):
        best[i] = 0
    for group in range(moments.shape[1]):
        total = out + group * stride
        evaluate(moments, group, first, count, rate, True, total)
        for i in range(count):
            best[i] = max(best[i], total[i])
    for group in range(moments.shape[1]):
        total = out + group * stride
        for i in range(count):
            total[i] = max(total[i], 0.0 if best[i] > 0 else -INFINITY)
    for i in range(count):
        for group in range(moments.shape[1] if best[i] == 0 else 0):
            total, weight = out + group * stride + i, moments[0, group, first + i]
            total[0] = weight * (weight / (fabs(total[0]) + 1e-150 * weight + 1e-300))


def evidence(const double[:, :, ::1] moments):
    """What stands in for the sums in a decision at rate 1, by (group, query).

    It is never negative, so a larger prior never counts against a group. Sums that are not
    positive count as 0. If none is positive, each group's weight is divided by the magnitude of
    its mean, so that the least negative still leads.
    """
    cdef Py_ssize_t run, first, n = moments.shape[2]
    result = np.empty((moments.shape[1], n))
    cdef double[:, ::1] out = result
    for run in range((n + RUN - 1) // RUN):
        first = run * RUN
        weigh(moments, first, min(<Py_ssize_t>RUN, n - first), 1, &out[0, first], n)
    return result


cdef void mark_errors(
    const double* table, Py_ssize_t n_groups, const int64_t* truth, Py_ssize_t count, uint8_t* out
) noexcept nogil:
    cdef double best[RUN]
    cdef double winner[RUN]
    cdef double value
    cdef Py_ssize_t i, group
    for i in range(count):
        best[i], winner[i] = table[i], 0
    for group in range(1, n_groups):
        for i in range(count):
            value = table[group * RUN + i]
            winner[i] = <double>group if value > best[i] else winner[i]
            best[i] = max(best[i], value)
    for i in range(count):
        out[i] = <int64_t>winner[i] != truth[i]


def errors(
    const double[:, :, ::1] moments, const double[::1] rates, const int64_t[::1] truth,
    int n_threads
):
    """By (rate, query), whether the most evidence is for a group other than the true one."""
    cdef Py_ssize_t task, first, count, n = moments.shape[2], n_rates = rates.shape[0]
    result = np.empty((n_rates, n), np.uint8)
    cdef uint8_t[:, ::1] out = result
    cdef double[:, ::1] tables = np.empty((n_threads, (moments.shape[1] + 4) * RUN))
    for task in prange((n + RUN - 1) // RUN * n_rates, nogil=True, num_threads=n_threads):
        first = task // n_rates * RUN
        count = min(<Py_ssize_t>RUN, n - first)
        weigh(moments, first, count, rates[task % n_rates], &tables[threadid(), 0], RUN)
        mark_errors(
            &tables[threadid(), 0], moments.shape[1], &truth[first], count,
            &out[task % n_rates, first]
        )
    return result

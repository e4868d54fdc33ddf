"""Taylor polynomials of the exponential, from moments of the squared distance.

    sum_j w_j sum_k (-r u_j)**k / k!  =  sum_k (-r)**k / k! * sum_j w_j u_j**k

so the moments, which the engine sums once, serve every rate r.
"""

from cython.parallel cimport prange
from libc.math cimport fabs

import numpy as np

cdef enum:
    RUN = 128  # queries handled together, so that loops over them vectorise


cdef inline void evaluate(
    const double[:, :, ::1] moments, Py_ssize_t group, Py_ssize_t first, Py_ssize_t count,
    double rate, bint constant, double* out
) noexcept nogil:
    cdef Py_ssize_t i, k, order = moments.shape[0] - 1
    cdef const double* moment = &moments[order, group, first]
    cdef double total[RUN]
    cdef double factor
    for i in range(count):
        total[i] = moment[i]
    for k in range(order, 0, -1):
        moment, factor = &moments[k - 1, group, first], -rate / k
        if k > 1 or constant:
            for i in range(count):
                total[i] = total[i] * factor + moment[i]
        else:
            for i in range(count):
                total[i] = total[i] * factor
    for i in range(count):
        out[i] = total[i]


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
    cdef double spoilt[RUN]  # 0, or NaN after an overflow
    cdef double weight
    cdef double* total
    for i in range(count):
        best[i], spoilt[i] = 0, 0
    for group in range(moments.shape[1]):
        total = out + group * stride
        evaluate(moments, group, first, count, rate, True, total)
        for i in range(count):
            spoilt[i] += total[i] * 0
            best[i] = max(best[i], total[i])
    for group in range(moments.shape[1]):
        total = out + group * stride
        for i in range(count):
            total[i] = (max(total[i], 0.0) if best[i] > 0 else total[i]) + spoilt[i]
    for i in range(count):
        if best[i] == 0:
            for group in range(moments.shape[1]):
                weight = moments[0, group, first + i]
                total = out + group * stride + i
                total[0] = weight * (weight / (fabs(total[0]) + 1e-150 * weight + 1e-300))


def evidence(const double[:, :, ::1] moments, const double[::1] rates, int n_threads):
    """What stands in for the sums in a decision, by (rate, group, query); NaN after an overflow.

    It is never negative, so a larger prior never counts against a group. Sums that are not
    positive count as 0. If none is positive, each group's weight is divided by the magnitude of
    its mean, so that the least negative still leads.
    """
    cdef Py_ssize_t task, first, n = moments.shape[2], n_rates = rates.shape[0]
    result = np.empty((n_rates, moments.shape[1], n))
    cdef double[:, :, ::1] out = result
    for task in prange((n + RUN - 1) // RUN * n_rates, nogil=True, num_threads=n_threads):
        first = task // n_rates * RUN
        weigh(
            moments, first, min(<Py_ssize_t>RUN, n - first), rates[task % n_rates],
            &out[task % n_rates, 0, first], n
        )
    return result

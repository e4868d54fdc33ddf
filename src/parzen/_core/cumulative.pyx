"""The distribution function of a mixture of kernels on a line."""

from cython.parallel cimport prange
from libc.math cimport M_LN2, erfc, exp2, fabs, sqrt
from libc.stdint cimport int64_t

from parzen._core.watch cimport Watch, lap, report, started

import numpy as np

cdef enum:  # as in profiles.pxd
    GAUSSIAN = 0
    EXPONENTIAL = 1
    TOPHAT = 3
    EPANECHNIKOV = 4


cdef inline double below(int profile, double t) noexcept nogil:
    """The share of a profile's mass that lies below t, where u = t**2."""
    if profile == GAUSSIAN:
        return 0.5 * erfc(-t * sqrt(M_LN2))
    if profile == EXPONENTIAL:
        return 0.5 * exp2(t) if t < 0 else 1 - 0.5 * exp2(-t)
    if fabs(t) >= 1:
        return t > 0
    if profile == TOPHAT:
        return 0.5 + 0.5 * t
    if profile == EPANECHNIKOV:
        return 0.5 + t * (0.75 - 0.25 * t * t)
    return 0.5 + t * (0.9375 - t * t * (0.625 - 0.1875 * t * t))


def window_sums(
    int profile, const double[::1] centres, const double[::1] scales, const double[::1] weights,
    const double[::1] x, const int64_t[::1] starts, const int64_t[::1] stops, int n_threads
):
    """For each x, the mass below it of the kernels from its start to its stop."""
    cdef Py_ssize_t i, j
    cdef double total
    result = np.empty(x.shape[0])
    cdef double[::1] out = result
    cdef Watch watch = started()
    for i in prange(x.shape[0], nogil=True, schedule="dynamic", num_threads=n_threads):
        total = 0
        for j in range(starts[i], stops[i]):
            total = total + weights[j] * below(profile, (x[i] - centres[j]) * scales[j])
        out[i] = total
        lap(&watch)
    report(&watch)
    return result

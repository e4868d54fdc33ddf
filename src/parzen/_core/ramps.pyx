"""Sums of piecewise-linear functions, one of each column."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t


def add_ramps(
    const double[:, :] X, const double[:, :] shares, const int64_t[::1] bounds,
    const double[::1] starts, const double[::1] slopes, const double[:, ::1] feet,
    const double[:, ::1] rises, double[:, ::1] out, int n_threads
):
    """Add share × (feet[k] + rises[k] × clip((x − starts[k]) × slopes[k], 0, 1)) for each x.

    Column f has the ramps from bounds[f] to bounds[f + 1], and k is the last that starts below x.
    """
    cdef Py_ssize_t i, f, j, k, c, width = out.shape[1]
    cdef double x, share, height
    cdef double* total
    for i in prange(X.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        total = &out[i, 0]
        for f in range(X.shape[1]):
            x, share, k = X[i, f], shares[i, f], bounds[f]
            if share == 0 or k == bounds[f + 1]:
                continue
            for j in range(bounds[f] + 1, bounds[f + 1]):
                k = k + (starts[j] < x)
            height = min(max((x - starts[k]) * slopes[k], 0), 1)
            for c in range(width):
                total[c] += share * (feet[k, c] + height * rises[k, c])

"""Rows with gaps, under a Gaussian of mean 0 whose inverse covariance is P.

With m for a row's gaps and o for the rest, let L be the Cholesky factor of P[m, m]. Given x[o], the
gaps are normal, with the mean -inv(P[m, m]) P[m, o] x[o] and the covariance inv(P[m, m]).
"""

from libc.math cimport isnan, log, sqrt

import numpy as np

cdef double THINNEST = 1e-14  # of a diagonal entry, that a pivot keeps: rounding


cdef inline void forward(const double[:, ::1] factor, double* x, Py_ssize_t m) noexcept nogil:
    """x becomes inv(L) x."""
    cdef Py_ssize_t a, b
    for a in range(m):
        for b in range(a):
            x[a] -= factor[a, b] * x[b]
        x[a] /= factor[a, a]


cdef inline double factorise(
    const double[:, ::1] precision, const Py_ssize_t* gaps, Py_ssize_t m, double[:, ::1] factor
) noexcept nogil:
    """Find L, and return the logarithm of its determinant."""
    cdef Py_ssize_t a, b
    cdef double rest, log_volume = 0
    for a in range(m):
        for b in range(a):
            factor[a, b] = precision[gaps[a], gaps[b]]
        forward(factor, &factor[a, 0], a)
        rest = precision[gaps[a], gaps[a]]
        for b in range(a):
            rest -= factor[a, b] * factor[a, b]
        factor[a, a] = sqrt(max(rest, THINNEST * precision[gaps[a], gaps[a]]))
        log_volume += log(factor[a, a])
    return log_volume


def fill(
    double[:, ::1] X, const double[:, ::1] precision, const double[:, ::1] noise=None,
    double[:, ::1] lost=None
):
    """Put its mean in place of each NaN; or, given standard normal `noise`, a draw.

    Returns each row's log det L. `lost` receives what the gaps take from the diagonal of P: what is
    left is one over a cell's variance, given the row's other known cells.
    """
    cdef Py_ssize_t j, f, a, b, m, n = X.shape[0], p = X.shape[1]
    shapes = [(precision.shape[0], precision.shape[1]) == (p, p)]
    shapes.append(noise is None or (noise.shape[0], noise.shape[1]) == (n, p))
    shapes.append(lost is None or (lost.shape[0], lost.shape[1]) == (n, p))
    if not all(shapes):
        raise ValueError("The precision, the noise and the output must match the rows.")
    result = np.zeros(n)
    cdef double[::1] log_volumes = result, x = np.empty(p + 1)
    cdef double[:, ::1] factor = np.empty((p, p))
    cdef Py_ssize_t[::1] gaps = np.empty(p + 1, np.intp)
    with nogil:
        for j in range(n):
            m = 0
            for f in range(p):
                if isnan(X[j, f]):
                    gaps[m], X[j, f] = f, 0
                    m += 1
            log_volumes[j] = factorise(precision, &gaps[0], m, factor)
            for f in range(p if m and lost is not None else 0):
                for a in range(m):
                    x[a] = precision[f, gaps[a]]
                forward(factor, &x[0], m)
                for a in range(m):
                    lost[j, f] += x[a] * x[a]
            for a in range(m):
                x[a] = 0
                for f in range(p):
                    x[a] -= precision[gaps[a], f] * X[j, f]
            forward(factor, &x[0], m)
            for a in range(m - 1, -1, -1):
                if noise is not None:
                    x[a] += noise[j, gaps[a]]
                for b in range(a + 1, m):
                    x[a] -= factor[b, a] * x[b]
                x[a] /= factor[a, a]
                X[j, gaps[a]] = x[a]
    return result

"""Linear binning, and sums over a binned sample's spectrum."""

from cython.parallel cimport prange
from libc.math cimport exp
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    MAX_AXES = 3
    BAND = 40  # a band of frequencies is this many times narrower than they are high

cdef double FADED = 50  # nats by which a Gaussian has fallen where a moment gains no more


def extent(const double[:, ::1] X, const double[::1] widths, const double[::1] margin):
    """The least and greatest of X -/+ margin * widths, by column. widths may be None."""
    cdef Py_ssize_t i, f
    cdef Py_ssize_t start, stop, n = X.shape[0]
    cdef double low, high, reach
    cdef bint fixed = widths is None
    result = np.array([X[0], X[0]])
    cdef double[:, ::1] out = result
    with nogil:
        for start in range(0, n, 256):  # a strip at a time, which stays in cache for every column
            stop = min(start + 256, n)
            for f in range(X.shape[1]):
                low, high = out[0, f], out[1, f]
                for i in range(start, stop):
                    reach = margin[f] if fixed else margin[f] * widths[i]
                    low, high = min(X[i, f] - reach, low), max(X[i, f] + reach, high)
                out[0, f], out[1, f] = low, high
    return result


cdef inline Py_ssize_t locate(double place, Py_ssize_t size, double* share) noexcept nogil:
    """The node below a place, kept inside the axis even for NaN, and the next node's share."""
    place = min(place, size - 1.0) if place > 0 else 0
    cdef Py_ssize_t node = min(<Py_ssize_t>place, size - 2)
    share[0] = place - node
    return node


cdef inline void spread(
    const double* x, double weight, const double* origin, const double* density,
    const int64_t* shape, int n_axes, double* bins
) noexcept nogil:
    """Share a weight among the corners of the cell around x."""
    cdef double masses[1 << MAX_AXES]
    cdef Py_ssize_t cells[1 << MAX_AXES]
    cdef Py_ssize_t node
    cdef double share
    cdef int axis, corner
    masses[0], cells[0] = weight, 0
    for axis in range(n_axes):
        node = locate((x[axis] - origin[axis]) * density[axis], shape[axis], &share)
        for corner in range(1 << axis):
            cells[corner] = cells[corner] * shape[axis] + node
            cells[corner + (1 << axis)] = cells[corner] + 1
            masses[corner + (1 << axis)] = masses[corner] * share
            masses[corner] -= masses[corner + (1 << axis)]
    for corner in range(1 << n_axes):
        bins[cells[corner]] += masses[corner]


cdef inline void bin_rows(
    const double[:, ::1] X, const double* weights, const double* rungs, Py_ssize_t n_rungs,
    Py_ssize_t start, Py_ssize_t stop, const double* origin, const double* density,
    const int64_t* shape, int n_axes, double* bins, Py_ssize_t n_cells
) noexcept nogil:
    cdef Py_ssize_t i, rung
    cdef double share, weight
    for i in range(start, stop):
        weight = weights[i] if weights else 1
        if n_rungs == 1:
            spread(&X[i, 0], weight, origin, density, shape, n_axes, bins)
        else:
            rung = locate(rungs[i], n_rungs, &share)
            spread(
                &X[i, 0], weight * (1 - share), origin, density, shape, n_axes,
                bins + rung * n_cells
            )
            spread(
                &X[i, 0], weight * share, origin, density, shape, n_axes,
                bins + (rung + 1) * n_cells
            )


def linear_bins(
    const double[:, ::1] X, const double[::1] weights, const double[::1] origin,
    const double[::1] step, shape, const double[::1] rungs, Py_ssize_t n_rungs, int n_threads
):
    """Weights on the nodes origin + step * index, by (rung, node...). No weight is lost.

    rungs places each row on a ladder of n_rungs grids; it may be None for one. So may weights.
    """
    cdef const int64_t[::1] sizes = np.array(shape, np.int64)
    cdef const double[::1] density = np.divide(1, step)
    cdef Py_ssize_t part, start, stop, n = X.shape[0], n_cells = np.prod(shape)
    cdef int n_axes = X.shape[1]
    if not (1 <= n_axes == len(shape) <= MAX_AXES and min(shape) > 1):
        raise ValueError("Binning takes one to three axes of two or more nodes.")
    # The parts depend on the sizes alone, so the thread count changes no bit of the sum.
    cdef Py_ssize_t n_parts = max(1, min(8, n // (50_000 + 4 * n_rungs * n_cells)))
    result = np.zeros((n_parts, n_rungs * n_cells))
    cdef double[:, ::1] bins = result
    cdef const double* ladder = NULL
    cdef const double* masses = NULL
    if weights is not None:
        masses = &weights[0]
    if n_rungs > 1:
        ladder = &rungs[0]
    for part in prange(n_parts, nogil=True, num_threads=min(n_threads, n_parts)):
        start, stop = part * n // n_parts, (part + 1) * n // n_parts
        if n_axes == 1:  # a constant count unrolls the loops over corners
            bin_rows(X, masses, ladder, n_rungs, start, stop, &origin[0], &density[0],
                     &sizes[0], 1, &bins[part, 0], n_cells)
        elif n_axes == 2:
            bin_rows(X, masses, ladder, n_rungs, start, stop, &origin[0], &density[0],
                     &sizes[0], 2, &bins[part, 0], n_cells)
        else:
            bin_rows(X, masses, ladder, n_rungs, start, stop, &origin[0], &density[0],
                     &sizes[0], 3, &bins[part, 0], n_cells)
    return (result.sum(axis=0) if n_parts > 1 else result).reshape(n_rungs, *shape)


cdef class Power:
    """The squares of some coefficients at the frequencies 0, 1, 2... times `fundamental`.

    Close frequencies are kept as one band, at their mean. That changes a moment by under 0.1%.
    """

    cdef vector[double] powers, squares  # by band; the second of its frequency

    def __init__(self, const double[::1] coefficients, double fundamental):
        cdef Py_ssize_t k = 0, stop, n = coefficients.shape[0]
        cdef double total, moment
        while k < n:
            stop, total, moment = min(k + 1 + k // <int>BAND, n), 1e-300, 0
            while k < stop:
                total += coefficients[k] * coefficients[k]
                moment += coefficients[k] * coefficients[k] * k * k
                k += 1
            self.powers.push_back(total)
            self.squares.push_back(moment / total * fundamental * fundamental)

    def moment(self, int order, double width):
        """The sum of power * frequency**order * exp(-(frequency * width)**2 / 2).

        The order is even, and below 16.
        """
        cdef double total = 0, term, square, rate = -width * width / 2
        cdef size_t k
        for k in range(self.powers.size()):
            square = self.squares[k]
            if rate * square < -FADED:
                break
            term = self.powers[k] * exp(rate * square)
            term *= square if order & 2 else 1  # the power, by squaring
            square *= square
            term *= square if order & 4 else 1
            total += term * (square * square if order & 8 else 1)
        return total

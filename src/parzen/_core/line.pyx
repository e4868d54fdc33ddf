"""Passes over one feature's ascending values: bins, runs, their moments, and how they clump."""

from cython.parallel cimport prange
from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    QUARTERS = 4
    CHAINS = 4  # partial sums, so that no addition waits for the one before
    PIECES = 4  # that each bin is cut into, at most
    RUN = 4  # observations in such a piece, or in a run whose density is looked at, at least
    LONGEST_RUN = 64
    N_RUNS = 12  # of each length, in one bin
    TAIL_SHARE = 3  # near an end, a bin holds at most a third as many values as lie beyond it

cdef double NORMAL_ROOT = 0.8222  # the mean square root of a standard normal's size
cdef double GOLDEN = 0.618034  # its multiples, modulo 1, follow no period
cdef double TAILS = 1.25  # times as many bins: what halving makes of a smooth density's tails
cdef double UNEVEN = 16  # chi-squared of a bin's quarters, which chance passes once in a thousand


cdef struct Line:
    const double* x
    const double* before  # the weight before each value; NULL if each weighs 1
    double unit  # the weight of one independent observation


cdef inline double weight(const Line* line, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return line.before[stop] - line.before[start] if line.before else stop - start


cdef inline Py_ssize_t first_above(
    const double* values, Py_ssize_t start, Py_ssize_t stop, double limit
) noexcept nogil:
    cdef Py_ssize_t middle
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (start, middle) if values[middle] > limit else (middle + 1, stop)
    return start


cdef Py_ssize_t cut(const Line* line, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Where to halve a bin: at its middle, if its quarters differ by more than chance, or if one
    of its halves holds only its last value. Otherwise 0."""
    cdef Py_ssize_t ends[QUARTERS + 1]
    cdef double span = line.x[stop - 1] - line.x[start], spread = 0, excess
    cdef double expected = weight(line, start, stop) / <int>QUARTERS
    cdef int k
    if stop - start < 2:
        return 0
    ends[0], ends[QUARTERS] = start, stop
    for k in range(1, QUARTERS):
        ends[k] = first_above(line.x, start + 1, stop - 1, line.x[start] + span * k / <int>QUARTERS)
    for k in range(QUARTERS):
        excess = weight(line, ends[k], ends[k + 1]) - expected
        spread += excess * excess / (expected * line.unit)
    return ends[2] if spread > UNEVEN or ends[1] == ends[3] or is_lumpy(line, start, stop) else 0


cdef bint is_lumpy(const Line* line, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Whether short runs in a bin differ in density by more than chance. Peaks that are spread
    evenly over its quarters show in no other way.

    The span of k observations, as a ratio r to what is expected, has the deviance
    2 k (r - 1 - log r), which is chi-squared.
    """
    cdef Py_ssize_t k, at, n_runs, gaps = stop - start - 1
    cdef double each = min(weight(line, start, stop) / (stop - start) / line.unit, 1)
    cdef double step = (line.x[stop - 1] - line.x[start]) / gaps, ratio, deviance
    cdef Py_ssize_t size = <Py_ssize_t>min(<int>RUN / each, gaps)
    while size * <int>QUARTERS <= gaps and size * each <= <int>LONGEST_RUN:
        n_runs, deviance = min(gaps // size, <Py_ssize_t>N_RUNS), 0
        for k in range(n_runs):
            at = start + <Py_ssize_t>((k + k * GOLDEN % 1) * (gaps - size) / n_runs)
            ratio = (line.x[at + size] - line.x[at]) / (size * step)
            deviance += 2 * size * each * (ratio - 1 - log(ratio))
        if deviance > UNEVEN + 2 * n_runs:
            return True
        size *= <int>QUARTERS
    return False


def before(const double[::1] weights):
    """The weight before each value, and after the last."""
    cdef Py_ssize_t j
    cdef double total = 0
    result = np.empty(weights.shape[0] + 1)
    cdef double[::1] out = result
    for j in range(weights.shape[0]):
        out[j], total = total, total + weights[j]
    out[weights.shape[0]] = total
    return result


cdef void halve(const Line* line, vector[Py_ssize_t]* ends, size_t most) noexcept nogil:
    """Halve the uneven bins, all in step, while there are at most so many."""
    cdef vector[Py_ssize_t] pending, halves
    cdef Py_ssize_t k, middle
    for k in range(<Py_ssize_t>ends.size() - 1):
        pending.push_back(ends[0][k])
        pending.push_back(ends[0][k + 1])
    while pending.size() and ends.size() + pending.size() // 2 <= most:
        halves.clear()
        for k in range(0, <Py_ssize_t>pending.size(), 2):
            middle = cut(line, pending[k], pending[k + 1])
            if middle:
                ends.push_back(middle)
                halves.push_back(pending[k])
                halves.push_back(middle)
                halves.push_back(middle)
                halves.push_back(pending[k + 1])
        pending.swap(halves)
    sort(ends.begin(), ends.end())


def bins(
    const double[::1] x, const double[::1] before, double unit, Py_ssize_t n_bins, size_t most
):
    """Where each bin of some ascending values starts, and where the last ends.

    They begin as about n_bins of equal weight, and finer toward the ends. Then uneven ones are
    halved. The more that finds, the more pieces each is cut into, so that kernels can be as narrow
    as what was found.
    """
    cdef Line line = Line(&x[0], NULL, unit)
    cdef Py_ssize_t k, at = 0, n = x.shape[0], middle, n_pieces
    cdef vector[Py_ssize_t] ends = vector[Py_ssize_t](1), finer = vector[Py_ssize_t](1)
    if before is not None:
        line.before = &before[0]
    cdef double size = weight(&line, 0, n) / n_bins
    while at < n:
        middle = first_above(line.before, at, n, before[at] + size) if line.before else (
            at + <Py_ssize_t>size
        )
        at += max(min(middle - at, min(at, n - at) // <int>TAIL_SHARE), 1)
        ends.push_back(at)
    cdef double n_first = ends.size()
    halve(&line, &ends, most)
    cdef double wanted = min(<int>PIECES * (ends.size() / n_first - TAILS), <int>PIECES)
    for k in range(<Py_ssize_t>ends.size() - 1):
        size = weight(&line, ends[k], ends[k + 1]) / (<int>RUN * unit)
        n_pieces = max(min(<Py_ssize_t>min(size, wanted), ends[k + 1] - ends[k]), 1)
        for at in range(1, n_pieces + 1):
            finer.push_back(ends[k] + (ends[k + 1] - ends[k]) * at // n_pieces)
    return np.array(<Py_ssize_t[:finer.size()]>finer.data())


def runs(const double[::1] x, double width):
    """Where each run of some ascending values starts, and the last ends, if none is wider."""
    cdef Py_ssize_t at = 0, step, n = x.shape[0]
    cdef vector[Py_ssize_t] ends = vector[Py_ssize_t](1)
    while at < n:
        step = 1
        while at + step < n and x[at + step] <= x[at] + width:
            step *= 2
        at = first_above(&x[0], at + step // 2 + 1, min(at + step, n), x[at] + width)
        ends.push_back(at)
    return np.array(<Py_ssize_t[:ends.size()]>ends.data())


def inflation(const double[::1] x, const double[::1] weights, Py_ssize_t length, int n_stretches):
    """The variance of the weight in stretches of so many values, as a multiple of Poisson's.

    A wavelet f, to which any cubic density adds nothing, gives z = Sum w f / sqrt(Sum w f**2).
    Square roots of |z| are averaged, so that a few stretches with an edge in them count little.
    """
    cdef Py_ssize_t k, j, start, last = x.shape[0] - length - 2
    cdef double t, f, w, total, squares, mass, scale, roots = 0, votes = 0
    n_stretches = min(n_stretches, last + 1)
    for k in range(n_stretches):
        start, total, squares, mass = k * last // max(n_stretches - 1, 1), 0, 1e-300, 0
        scale = 2 / (x[start + length + 1] - x[start])
        for j in range(start + 1, start + length + 1):
            t, w = (x[j] - x[start]) * scale - 1, 1 if weights is None else weights[j]
            t *= t
            f = (1 - t) * (1 - t) * (1 + t * (33 * t - 18))
            total, squares, mass = total + w * f, squares + w * f * f, mass + w
        roots, votes = roots + sqrt(mass * fabs(total) / sqrt(squares)), votes + sqrt(mass)
    return (roots / votes / NORMAL_ROOT) ** 4


cdef inline void add_up(
    const double* x, const double* weights, Py_ssize_t n, double* out, Py_ssize_t stride
) noexcept nogil:
    cdef double sums[4][CHAINS]
    cdef double span = x[n - 1] - x[0], step, share
    cdef double scale = 1 / span if span > 1e-300 else 0
    cdef Py_ssize_t j, k, c
    for k in range(4):
        for c in range(CHAINS):
            sums[k][c] = 0
    for j in range(n // <int>CHAINS):
        for c in range(CHAINS):
            step = (x[j * CHAINS + c] - x[0]) * scale
            share = weights[j * CHAINS + c] if weights else 1
            sums[0][c], sums[1][c] = sums[0][c] + share, sums[1][c] + share * step
            sums[2][c], sums[3][c] = sums[2][c] + share * step * step, sums[3][c] + share * share
    for j in range(n - n % <int>CHAINS, n):
        step, share = (x[j] - x[0]) * scale, weights[j] if weights else 1
        sums[0][0], sums[1][0] = sums[0][0] + share, sums[1][0] + share * step
        sums[2][0], sums[3][0] = sums[2][0] + share * step * step, sums[3][0] + share * share
    for k in range(4):
        for c in range(1, CHAINS):
            sums[k][0] += sums[k][c]
    step = sums[1][0] / sums[0][0]
    out[0], out[stride] = sums[0][0], x[0] + step * span
    out[2 * stride] = sqrt(max(sums[2][0] / sums[0][0] - step * step, 0)) * span
    out[3 * stride] = sums[3][0] / sums[0][0]


def moments(const double[::1] x, const double[::1] weights, const Py_ssize_t[::1] ends):
    """By run: the weight, the mean, the standard deviation, and the usual row's value's weight."""
    cdef Py_ssize_t k, n = ends.shape[0] - 1
    result = np.empty((4, n))
    cdef double[:, ::1] out = result
    cdef bint is_weighted = weights is not None
    with nogil:
        for k in range(n):
            if is_weighted:
                add_up(&x[ends[k]], &weights[ends[k]], ends[k + 1] - ends[k], &out[0, k], n)
            else:
                add_up(&x[ends[k]], NULL, ends[k + 1] - ends[k], &out[0, k], n)
    return result


def keyed(const double[:] x, int64_t mask):
    """Values, less the first and halved, whose bits under a mask are replaced by their position."""
    cdef Py_ssize_t j
    cdef int64_t bits
    cdef double key
    result = np.empty(x.shape[0])
    cdef double[::1] out = result
    for j in range(x.shape[0]):
        key = x[j] / 2 - x[0] / 2
        memcpy(&bits, &key, sizeof(key))
        bits = bits & ~mask | j
        memcpy(&out[j], &bits, sizeof(key))
    return result


def gather(
    double[::1] keys, int64_t mask, const double[:] x, const double[:] weights, int n_threads
):
    """Replace those keys by their values, and return their weights."""
    cdef Py_ssize_t j
    cdef int64_t at
    result = np.empty(x.shape[0])
    cdef double[::1] out = result
    for j in prange(x.shape[0], nogil=True, num_threads=n_threads):
        at = (<int64_t*>&keys[0])[j] & mask
        keys[j], out[j] = x[at], weights[at]
    return result


def untangle(double[::1] x, double[::1] weights):
    """Sort nearly sorted values with their weights, in place. False if they are too far from it."""
    cdef Py_ssize_t j, at, moves = 0
    for j in range(1, x.shape[0]):
        at = j
        while at and x[at - 1] > x[at]:
            x[at - 1], x[at] = x[at], x[at - 1]
            weights[at - 1], weights[at] = weights[at], weights[at - 1]
            at, moves = at - 1, moves + 1
        if moves > x.shape[0]:
            return False
    return True

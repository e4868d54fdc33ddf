"""The small serial steps of the default density: bins, where a fit is short, and the blend."""

from libc.math cimport log
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    QUARTERS = 4
    TAIL_SHARE = 3  # near an end, a bin holds at most a third as many values as lie beyond it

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
    return ends[2] if spread > UNEVEN or ends[1] == ends[3] else 0


def bins(
    const double[::1] x, const double[::1] before, double unit, Py_ssize_t n_bins, Py_ssize_t most
):
    """Where each bin of some ascending values starts, and where the last ends.

    They begin as about n_bins of equal weight, and finer toward the ends. Then uneven ones are
    halved, all in step, while there are at most `most`.
    """
    cdef Line line = Line(&x[0], NULL, unit)
    cdef Py_ssize_t k, at = 0, n = x.shape[0], middle
    cdef vector[Py_ssize_t] ends, finer
    if before is not None:
        line.before = &before[0]
    cdef double size = weight(&line, 0, n) / n_bins
    ends.push_back(0)
    while at < n:
        middle = first_above(line.before, at, n, before[at] + size) if line.before else (
            at + <Py_ssize_t>size
        )
        at += max(min(middle - at, min(at, n - at) // <int>TAIL_SHARE), 1)
        ends.push_back(at)
    while True:
        finer.assign(1, 0)
        for k in range(<Py_ssize_t>ends.size() - 1):
            middle = cut(&line, ends[k], ends[k + 1])
            if middle:
                finer.push_back(middle)
            finer.push_back(ends[k + 1])
        if finer.size() == ends.size() or <Py_ssize_t>finer.size() > most:
            return np.array(<Py_ssize_t[:ends.size()]>ends.data())
        ends.swap(finer)


def moments(const double[::1] x, const double[::1] weights, const Py_ssize_t[::1] ends):
    """By bin: the weight, the mean, the variance in units of its span squared, and the span."""
    cdef Py_ssize_t k, j
    cdef double total, first, second, step, span, scale, share = 1
    result = np.empty((4, ends.shape[0] - 1))
    cdef double[:, ::1] out = result
    cdef bint is_weighted = weights is not None
    with nogil:
        for k in range(ends.shape[0] - 1):
            total, first, second, span = 0, 0, 0, x[ends[k + 1] - 1] - x[ends[k]]
            scale = 1 / span if span > 1e-300 else 0
            for j in range(ends[k], ends[k + 1]):
                if is_weighted:
                    share = weights[j]
                step = (x[j] - x[ends[k]]) * scale
                total, first, second = total + share, first + share * step, second + share * step**2
            first /= total
            out[0, k], out[1, k] = total, x[ends[k]] + first * span
            out[2, k], out[3, k] = max(second / total - first * first, 0), span
    return result


def shortfall(const double[::1] x, const double[::1] counts, const double[::1] density):
    """The run of bins whose counts are most surprising, if `density` is their expected density.

    Returns its first bin, its last, and the count that is in excess.
    Runs have lengths that grow by half, and overlap by three quarters.
    """
    cdef Py_ssize_t k, n = x.shape[0], length = 2
    cdef vector[double] seen = vector[double](n), expected = vector[double](n)
    cdef double found, due, gain
    cdef Py_ssize_t first = 0, last = 0
    cdef double excess = 0, best = 0
    for k in range(1, n):
        seen[k] = seen[k - 1] + (counts[k - 1] + counts[k]) / 2
        expected[k] = expected[k - 1] + (x[k] - x[k - 1]) * (density[k - 1] + density[k]) / 2
    while length < n:
        k = 0
        while k + length < n:
            found, due = seen[k + length] - seen[k], expected[k + length] - expected[k] + 1e-300
            if found > due and (found - due) * (found - due) > 2 * best * due:  # bounds the gain
                gain = found * log(found / due) - found + due
                if gain > best:
                    first, last, excess, best = k, k + length, found - due, gain
            k += (length + 3) // 4
        length += (length + 1) // 2
    return first, last, excess


def blend(
    const double[:, ::1] densities, const double[::1] counts, const double[::1] costs, int steps
):
    """Weights for densities that are given by (candidate, row), by expectation-maximisation.

    At each step a candidate loses its cost from the rows that it explains, down to none, though
    never more than half of what the best explains.
    """
    cdef Py_ssize_t c, j, _, n = densities.shape[1]
    cdef vector[double] ratios = vector[double](n)
    cdef double total, best
    result = np.ones(densities.shape[0])
    cdef double[::1] weights = result
    for _ in range(steps):
        ratios.assign(n, 0)
        for c in range(weights.shape[0]):
            for j in range(n if weights[c] else 0):
                ratios[j] += weights[c] * densities[c, j]
        for j in range(n):
            ratios[j] = counts[j] / ratios[j]
        best = 0
        for c in range(weights.shape[0]):
            total = 0
            for j in range(n if weights[c] else 0):
                total += densities[c, j] * ratios[j]
            weights[c] *= total
            best = max(best, weights[c])
        for c in range(weights.shape[0]):
            weights[c] = max(weights[c] - min(costs[c], best / 2), 0)
    return result / result.sum()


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

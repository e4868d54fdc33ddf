"""The small serial steps of the default density: bins, where a fit is short, and the blend."""

from libc.math cimport M_PI, exp, fabs, log, sqrt
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    QUARTERS = 4
    PIECES = 4  # that each bin is cut into, at most
    RUN = 4  # observations in such a piece, or in a run whose density is looked at, at least
    LONGEST_RUN = 64
    N_RUNS = 12  # of each length, in one bin
    TAIL_SHARE = 3  # near an end, a bin holds at most a third as many values as lie beyond it

cdef double NORMAL_ROOT = 0.8222  # the mean square root of a standard normal's size
cdef double GOLDEN = 0.618034  # its multiples, modulo 1, follow no period
cdef double POOLED = 0.5  # standard deviations within which like kernels are summed as one
cdef double REACH = 6.5  # of them, beyond which a kernel adds under a billionth of its peak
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
    cdef double wanted = min(1 + <int>PIECES * (ends.size() / n_first - 1), <int>PIECES)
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


def moments(const double[::1] x, const double[::1] weights, const Py_ssize_t[::1] ends):
    """By bin: the weight, the mean, the variance in units of its span squared, the span, and the
    weight of the value that a row of it is at, on average."""
    cdef Py_ssize_t k, j
    cdef double total, first, second, step, span, scale, squares, share = 1
    result = np.empty((5, ends.shape[0] - 1))
    cdef double[:, ::1] out = result
    cdef bint is_weighted = weights is not None
    with nogil:
        for k in range(ends.shape[0] - 1):
            total, first, second, span = 0, 0, 0, x[ends[k + 1] - 1] - x[ends[k]]
            scale, squares = 1 / span if span > 1e-300 else 0, 0
            for j in range(ends[k], ends[k + 1]):
                if is_weighted:
                    share = weights[j]
                    squares += share * share
                step = (x[j] - x[ends[k]]) * scale
                total, first, second = total + share, first + share * step, second + share * step**2
            first /= total
            out[0, k], out[1, k] = total, x[ends[k]] + first * span
            out[2, k], out[3, k] = max(second / total - first * first, 0), span
            out[4, k] = squares / total if is_weighted else 1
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


def kernel_sums(
    const double[::1] x, const double[::1] centres, const double[::1] variances,
    const double[::1] shares
):
    """The density of some Gaussians at ascending values, to about a thousandth of itself.

    Like kernels that follow each other closely are taken as one, with their mean and variance.
    """
    cdef Py_ssize_t i, j = 0, first, n = x.shape[0]
    cdef double total, mean, variance, step, reach
    result = np.zeros(n)
    cdef double[::1] out = result
    while j < centres.shape[0]:
        first, total, mean, variance, reach = j, 0, 0, 0, POOLED * sqrt(variances[j])
        while j == first or j < centres.shape[0] and (
            fabs(centres[j] - centres[first]) < reach
            and fabs(variances[j] - variances[first]) < POOLED * POOLED * variances[first]
        ):
            step = centres[j] - centres[first]
            total, mean = total + shares[j], mean + shares[j] * step
            variance += shares[j] * (variances[j] + step * step)
            j += 1
        mean /= total
        variance = variance / total - mean * mean
        mean, reach = centres[first] + mean, REACH * sqrt(variance)
        total, step = total / sqrt(2 * M_PI * variance), -0.5 / variance
        i = first_above(&x[0], 0, n, mean - reach)
        while i < n and x[i] <= mean + reach:
            out[i] += total * exp(step * (x[i] - mean) * (x[i] - mean))
            i += 1
    return result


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

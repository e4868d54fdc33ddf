"""Small serial steps for mixtures on a line: where one is short, their blend, and their marks."""

from libc.math cimport ceil, exp2, log, log2, rint
from libcpp.algorithm cimport nth_element, sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import numpy as np

ctypedef pair[double, double] Cell

# Nats by which a cluster flatters the rows that it was fitted to: 1 for each of its three
# parameters, and a third as much again for having been put where it helps most.
cdef double OPTIMISM = 4.0
cdef double SMALL = 4.0  # observations: a cluster of so few flatters them twice as much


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


def optimism(
    const double[::1] shares, const double[:, :, :] terms, const double[::1] own, double n
):
    """By bin, how much of its log density an observation owes to itself, among n.

    `terms` are the shares of that density by (image, cluster, bin), and `own` is its weight.
    """
    cdef Py_ssize_t i, k, j
    cdef double share
    result = np.zeros(own.shape[0])
    cdef double[::1] out = result
    for k in range(shares.shape[0]):
        share = 1 / max(shares[k] * n, 1)  # of the cluster, that one observation is
        for i in range(terms.shape[0]):
            for j in range(own.shape[0]):
                out[j] += OPTIMISM * share * (1 + SMALL * share) * terms[i, k, j] * own[j]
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


def marks(
    const double[:] y, const double[:] widths, const double[:] masses, const double[::1] steps,
    size_t most
):
    """For each kernel, its cell's centre plus steps times its size.

    A cell's size is the power of 2 from a half of the kernel's width to the whole, so kernels that
    overlap share cells. If there are more than `most`, only the tallest are followed.
    """
    cdef vector[pair[Cell, double]] kernels
    cdef vector[pair[double, Cell]] cells
    cdef vector[double] found
    cdef double origin = y[y.shape[0] // 2], size = 0
    cdef Py_ssize_t j, k
    cdef bint is_sorted = True
    for j in range(y.shape[0]):
        if not size < widths[j] <= 2 * size:
            size = exp2(ceil(log2(widths[j] / 2)))
        kernels.push_back(
            pair[Cell, double](Cell(size, rint((y[j] - origin) / size)), masses[j] / widths[j])
        )
        is_sorted = is_sorted and (not j or kernels[j - 1].first <= kernels[j].first)
    if not is_sorted:
        sort(kernels.begin(), kernels.end())
    for j in range(y.shape[0]):
        if not j or kernels[j].first != kernels[j - 1].first:
            cells.push_back(pair[double, Cell](0, kernels[j].first))
        cells[cells.size() - 1].first -= kernels[j].second
    if cells.size() > most:
        nth_element(cells.begin(), cells.begin() + most, cells.end())
        cells.resize(most)
    for j in range(<Py_ssize_t>cells.size()):
        for k in range(steps.shape[0]):
            found.push_back(origin + cells[j].second.first * (cells[j].second.second + steps[k]))
    return np.array(<double[:found.size()]>found.data())

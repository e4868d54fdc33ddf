"""Dense blocks of the engine's Matérn kernel, for matrices that are to be factored.

Rows of a block must be padded to a whole number of vectors. Codes are by (column, row).
"""

from libc.math cimport M_LN2

from parzen._core.distances cimport charged
from parzen._core.profiles cimport EXPONENTIAL, MATERN, evaluate
from parzen._core.simd cimport LANES, load, minimum, real, splat, total, vec

lanes = LANES
cdef real FARTHEST = 900  # squared: farther would only give subnormal products, which are slow


def matern(
    real[:, ::1] u, const real[:, ::1] first, const real[:, ::1] second, const real[::1] costs,
    real[:, ::1] decay
):
    """Turn squared distances into (1 + d) exp(−d), after adding the cost of each differing code.

    `decay`, unless it has no rows, gets exp(−d).
    """
    cdef Py_ssize_t i, j, k, f
    cdef vec square, term, nothing = splat(0)
    with nogil:
        for i in range(u.shape[0]):
            for k in range(u.shape[1] // <int>LANES):
                j = k * LANES
                square = load(&u[i, j])
                for f in range(costs.shape[0]):
                    square = charged(
                        square, splat(first[f, i]), load(&second[f, j]), splat(costs[f])
                    )
                square = minimum(square, splat(FARTHEST))
                evaluate(MATERN, &term, &square, 1 / M_LN2, &nothing, 1)
                term.store(&u[i, j])
                if decay.shape[0]:
                    evaluate(EXPONENTIAL, &term, &square, 1 / M_LN2, &nothing, 1)
                    term.store(&decay[i, j])


def differing_sums(const real[:, ::1] values, const real[:, ::1] codes, double[::1] out):
    """For each column of codes, the sum of a square block over the pairs that differ in it."""
    cdef Py_ssize_t i, j, k, f
    cdef vec sums
    with nogil:
        for f in range(codes.shape[0]):
            sums = splat(0)
            for i in range(values.shape[0]):
                for k in range(values.shape[1] // <int>LANES):
                    j = k * LANES
                    sums = charged(
                        sums, splat(codes[f, i]), load(&codes[f, j]), load(&values[i, j])
                    )
            out[f] = total(sums)

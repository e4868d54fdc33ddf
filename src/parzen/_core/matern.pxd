"""Dense blocks of the engine's Matérn kernel, in float32.

The pitch of a block, of its columns' norms and of their codes is a whole number of vectors. Codes
are by (column of the table, row). Coordinates should be centred, or their dot products cancel.
"""

from libc.math cimport M_LN2

from parzen._core.distances cimport charged
from parzen._core.matrices cimport Matrix, multiply, row, transposed
from parzen._core.profiles cimport MATERN, depth, evaluate
from parzen._core.simd cimport LANES, load, minimum, real, splat, total, vec


cdef enum:
    FARTHEST = 900  # squared: farther would only give subnormal products, which are slow


cdef struct Points:
    Matrix Z
    Matrix codes
    const float* norms  # of the rows of Z, squared


cdef inline vec lanes_at(const float* numbers) noexcept nogil:
    """Cython does not know that `real` is float here."""
    return load(<const real*>numbers)


cdef inline void matern(
    Matrix K, Points a, Points b, const float* costs, float* decay
) noexcept nogil:
    """K = (1 + d) exp(−d), where d² adds the cost of each code that differs. `decay`, if any, is
    laid out as K is, and gets exp(−d)."""
    cdef Py_ssize_t i, j, k, f
    cdef vec square, code, term, nothing = splat(0)
    multiply(K, 0, -2, a.Z, transposed(b.Z))
    for i in range(K.n_rows):
        for k in range(K.pitch // <int>LANES):
            j = k * LANES
            square = lanes_at(row(K, i) + j) + splat(a.norms[i]) + lanes_at(b.norms + j)
            for f in range(a.codes.n_rows):
                code = splat(row(a.codes, f)[i])
                square = charged(square, code, lanes_at(row(b.codes, f) + j), splat(costs[f]))
            square = minimum(square, splat(FARTHEST))
            evaluate(MATERN, &term, &square, 1 / M_LN2, &nothing, 1)
            term.store(<real*>row(K, i) + j)
            if decay:
                term = term / (splat(1) + depth(MATERN, square))
                term.store(<real*>decay + i * K.pitch + j)


cdef inline float differing_sum(Matrix values, const float* codes) noexcept nogil:
    """The sum of a square block, whose padding is 0, over the pairs that differ in one code."""
    cdef Py_ssize_t i, j, k
    cdef vec sums = splat(0)
    for i in range(values.n_rows):
        for k in range(values.pitch // <int>LANES):
            j = k * LANES
            sums = charged(sums, splat(codes[i]), lanes_at(codes + j), lanes_at(row(values, i) + j))
    return total(sums)

"""Dense work on blocks of the Matérn kernel, all with the GIL released.

`dense.py` pads the arrays, and it and `_committee/members` make the shapes that are assumed here.
"""

from libc.stdint cimport int64_t

from parzen._core.matern cimport Points, differing_sum, matern
from parzen._core.matrices cimport (
    Matrix, add_square, divide, dot, factorise, invert, matrix, mirror, multiply, row, transposed
)
from parzen._core.metric cimport Block, slope_in_kernel
from parzen._core.simd cimport LANES

import numpy as np

lanes = LANES


cdef Matrix whole(const float[:, ::1] A) noexcept nogil:
    return matrix(&A[0, 0], A.shape[0], A.shape[1], A.shape[1])


cdef Points points(const float[:, ::1] Z, const float[:, ::1] codes, const float[::1] norms):
    return Points(whole(Z), whole(codes), &norms[0])


def kernel(first, second, const float[::1] costs, float[:, ::1] out):
    """Between two sets of points, each of which is its coordinates, codes and squared norms."""
    cdef Points a = points(first[0], first[1], first[2])
    cdef Points b = points(second[0], second[1], second[2])
    with nogil:
        matern(whole(out), a, b, &costs[0], NULL)


def add_outer(float[:, ::1] square, const float[:, ::1] A, float factor):
    """Add factor × A Aᵀ to the lower triangle."""
    with nogil:
        add_square(whole(square), 1, factor, whole(A))


def cholesky(float[:, ::1] square):
    """Replace the lower triangle by its factor, and say whether there is one."""
    cdef bint is_definite
    with nogil:
        is_definite = factorise(whole(square))
    return is_definite


def solve(const float[:, ::1] L, float[:, ::1] B, bint by_transpose):
    """Replace B by L⁻¹ B, or by L⁻ᵀ B."""
    with nogil:
        divide(transposed(whole(L)) if by_transpose else whole(L), whole(B))


cdef Matrix carved(float** memory, int n_rows, int n_columns) noexcept nogil:
    memory[0] += n_rows * n_columns
    return matrix(memory[0] - n_rows * n_columns, n_rows, n_columns, n_columns)


cdef Matrix square_of(float** memory, int n, int pitch) noexcept nogil:
    return matrix(carved(memory, n, pitch).data, n, n, pitch)


cdef Matrix gathered(
    float** memory, const float[:, ::1] table, const int64_t[::1] rows
) noexcept nogil:
    cdef Matrix A = carved(memory, rows.shape[0], table.shape[1])
    cdef Py_ssize_t i, j
    for i in range(A.n_rows):
        for j in range(A.n_columns):
            row(A, i)[j] = table[rows[i], j]
    return A


cdef class Metric:
    """The rows from which a metric is learned. Each of the `inputs` adds to its owner's coordinate.

    `frequencies` are those of the classes, and empty for numbers.
    """

    cdef const float[:, ::1] inputs, codes, additive, targets, values
    cdef const float[::1] weights
    cdef const int64_t[::1] owners
    cdef const double[::1] frequencies
    cdef int q

    def __init__(self, inputs, owners, q, codes, additive, targets, values, weights, frequencies):
        self.inputs, self.owners, self.q, self.codes = inputs, owners, q, codes
        self.additive, self.targets, self.values = additive, targets, values
        self.weights, self.frequencies = weights, frequencies

    def slopes(
        self, const int64_t[::1] rows, const int64_t[::1] groups, const float[::1] sizes,
        const float[:, ::1] mixing, const float[::1] costs, float share, float noise, double gain
    ):
        """Twice the slopes of minus a block's held-out loss; None if its K is singular in float32.

        They are in the logs of the share, the noise and the gain; in those of the inputs' `sizes`
        and of the codes' scales; and in the `mixing`, which may be None, as may the `groups`.
        """
        cdef int n = rows.shape[0], q = self.q, pitch = (n + LANES - 1) // <int>LANES * LANES
        cdef int n_inputs = sizes.shape[0], n_coded = costs.shape[0], k = self.targets.shape[1]
        width = n_inputs + 4 * q + n_coded + self.additive.shape[1] + 5 * k + 6 * pitch + 3
        cdef float[::1] scratch = np.zeros(width * pitch + n_inputs, np.float32)
        cdef double[::1] overall = np.zeros(3), by_size = np.zeros(n_inputs + n_coded)
        cdef float[:, ::1] by_mixing = np.zeros((q * (mixing is not None), q), np.float32)
        cdef float* memory = &scratch[0]
        cdef Matrix parts, plain, additive, trend, decay, slope, by_z, by_plain
        cdef Points places
        cdef Block block
        cdef float* norms = carved(&memory, 1, pitch).data
        cdef float* weights = carved(&memory, 1, pitch).data
        cdef float* noises = carved(&memory, 1, pitch).data
        cdef float* means = carved(&memory, 1, n_inputs).data
        cdef Py_ssize_t i, j
        cdef float total
        cdef bint is_mixed = mixing is not None, is_definite
        block.weights, block.gain = weights, gain
        block.groups = NULL
        block.frequencies = NULL
        if groups is not None:
            block.groups = &groups[0]
        if self.frequencies.shape[0]:
            block.frequencies = &self.frequencies[0]

        with nogil:
            # Coordinates, measured from the inputs' means.
            parts, plain = gathered(&memory, self.inputs, rows), carved(&memory, n, q)
            for i in range(n):
                for j in range(n_inputs):
                    means[j] += row(parts, i)[j] / n
            for i in range(n):
                for j in range(n_inputs):
                    row(parts, i)[j] = (row(parts, i)[j] - means[j]) * sizes[j]
                    row(plain, i)[self.owners[j]] += row(parts, i)[j]
            places = Points(plain, carved(&memory, n_coded, pitch), norms)
            if is_mixed:
                places.Z = carved(&memory, n, q)
                multiply(places.Z, 0, 1, plain, whole(mixing))
            for i in range(n):
                for j in range(q):
                    norms[i] += row(places.Z, i)[j] * row(places.Z, i)[j]
                for j in range(n_coded):
                    row(places.codes, j)[i] = self.codes[rows[i], j]

            # K = Matérn + share × trend + 1 + noise, and its inverse.
            block.inverse, decay = square_of(&memory, n, pitch), square_of(&memory, n, pitch)
            matern(block.inverse, places, places, &costs[0], decay.data)
            additive, trend = gathered(&memory, self.additive, rows), square_of(&memory, n, pitch)
            add_square(trend, 0, share, additive)
            for i in range(n):
                weights[i] = self.weights[rows[i]]
                noises[i] = min(noise / weights[i], 1e6)
                for j in range(i + 1):
                    row(block.inverse, i)[j] += row(trend, i)[j] + 1
                row(block.inverse, i)[i] += noises[i]
            is_definite = invert(block.inverse)
        if not is_definite:
            return None

        with nogil:
            block.T = gathered(&memory, self.targets, rows)
            block.values = gathered(&memory, self.values, rows)
            block.alpha, block.R = carved(&memory, n, k), carved(&memory, n, k)
            block.H, slope = carved(&memory, n, k), square_of(&memory, n, pitch)
            block.within, block.spare = square_of(&memory, n, pitch), square_of(&memory, n, pitch)
            overall[2] = 2 * slope_in_kernel(&block, slope)

            # Back through K, whose slope in a squared distance is minus half the decay.
            mirror(trend)
            by_z = carved(&memory, n, q)
            for i in range(n):
                overall[0] += dot(row(slope, i), row(trend, i), n)
                overall[1] += row(slope, i)[i] * noises[i]
                row(slope, i)[i] = 0
                total = dot(row(slope, i), row(decay, i), n)
                for j in range(n):
                    row(slope, i)[j] *= row(decay, i)[j]
                for j in range(q):
                    row(by_z, i)[j] = total * row(places.Z, i)[j]
            multiply(by_z, -2, 2, slope, places.Z)
            by_plain = by_z
            if is_mixed:
                by_plain = carved(&memory, n, q)
                multiply(by_plain, 0, 1, by_z, transposed(whole(mixing)))
                multiply(whole(by_mixing), 0, 1, transposed(plain), by_z)
            for i in range(n):
                for j in range(n_inputs):
                    by_size[j] += row(parts, i)[j] * row(by_plain, i)[self.owners[j]]
            for j in range(n_coded):
                by_size[n_inputs + j] = -costs[j] * differing_sum(slope, row(places.codes, j))
        return np.asarray(overall), np.asarray(by_size), np.asarray(by_mixing)

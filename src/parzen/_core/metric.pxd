"""The slope of a block's held-out loss in its kernel matrix. `_committee/members/metric.py` has the
equations, whose names are used here."""

from libc.math cimport exp
from libc.stdint cimport int64_t

from parzen._core.matrices cimport Matrix, divide, factorise, multiply, row, transposed


cdef struct Block:
    Matrix T  # by (row, target), as are the next four
    Matrix values
    Matrix alpha
    Matrix R
    Matrix H
    Matrix inverse  # of K. These three are by (row, row)
    Matrix within
    Matrix spare
    const float* weights
    const int64_t* groups  # NULL if every row is alone
    const double* frequencies  # of the classes; NULL for numbers
    double gain  # for classes, on the logits; for numbers, how many targets are independent


cdef inline void copy(Matrix A, Matrix source) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(A.n_rows):
        for j in range(A.n_columns):
            row(A, i)[j] = row(source, i)[j]


cdef inline void keep_within_groups(Matrix A, const int64_t* groups) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(A.n_rows):
        for j in range(A.n_rows):
            row(A, i)[j] = row(A, i)[j] if groups[i] == groups[j] else 0


cdef inline void hold_out(const Block* block, Matrix B) noexcept nogil:
    """B = D⁻¹ B."""
    cdef Py_ssize_t i, t
    if block.groups:
        divide(block.within, B)
        divide(transposed(block.within), B)
        return
    for i in range(B.n_rows):
        for t in range(B.n_columns):
            row(B, i)[t] /= row(block.inverse, i)[i]


cdef inline void normal_slopes(const Block* block, Matrix G) noexcept nogil:
    """G for numbers: under a normal law, whose variance is that of the residuals."""
    cdef Py_ssize_t i, t
    cdef double squares = 0, total = 0
    for i in range(G.n_rows):
        total += block.weights[i]
        for t in range(G.n_columns):
            squares += block.weights[i] * row(block.R, i)[t] * row(block.R, i)[t]
    for i in range(G.n_rows):
        for t in range(G.n_columns):
            row(G, i)[t] = (
                block.weights[i] * row(block.R, i)[t] * block.gain / (squares / total + 1e-12)
            )


cdef inline double softmax_slopes(const Block* block, Matrix G) noexcept nogil:
    """G for classes, whose logits are the gain times the fits; and the slope in the log gain."""
    cdef Py_ssize_t i, t
    cdef double top, total, by_gain = 0
    cdef float* own
    for i in range(G.n_rows):
        own, top, total = row(G, i), -1e300, 0
        for t in range(G.n_columns):
            own[t] = block.gain * (row(block.T, i)[t] - row(block.R, i)[t])
            top = max(top, own[t])
        for t in range(G.n_columns):
            own[t] = block.frequencies[t] * exp(max(own[t] - top, -40))
            total += own[t]
        for t in range(G.n_columns):
            own[t] = row(block.values, i)[t] + block.frequencies[t] - own[t] / total
            own[t] *= block.gain * block.weights[i]
            by_gain += own[t] * (row(block.T, i)[t] - row(block.R, i)[t])
    return by_gain


cdef inline double slope_in_kernel(const Block* block, Matrix slope) noexcept nogil:
    """Fill in twice the downhill slope in K, and return that in the log gain."""
    cdef Py_ssize_t i, j, t, n = slope.n_rows
    cdef Matrix inverse = block.inverse, H = block.H, R = block.R, inner = block.spare
    cdef double by_gain = 0
    cdef float product
    if block.groups:
        copy(block.within, inverse)
        keep_within_groups(block.within, block.groups)
        factorise(block.within)
    multiply(block.alpha, 0, 1, inverse, block.T)
    copy(R, block.alpha)
    hold_out(block, R)
    if block.frequencies:
        by_gain = softmax_slopes(block, H)
    else:
        normal_slopes(block, H)
    hold_out(block, H)

    if block.groups:  # inner = (H Rᵀ, within groups) K⁻¹
        multiply(block.within, 0, 1, H, transposed(R))
        keep_within_groups(block.within, block.groups)
        multiply(inner, 0, 1, block.within, inverse)
    else:
        for i in range(n):
            product = 0
            for t in range(H.n_columns):
                product += row(H, i)[t] * row(R, i)[t]
            for j in range(n):
                row(inner, i)[j] = product * row(inverse, i)[j]
    multiply(inner, -1, 1, H, transposed(block.alpha))
    multiply(slope, 0, 1, inverse, inner)
    for i in range(n):
        for j in range(i + 1):
            row(slope, i)[j] = row(slope, j)[i] = row(slope, i)[j] + row(slope, j)[i]
    return by_gain

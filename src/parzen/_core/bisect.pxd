"""A binary search with no branch to mispredict, which makes it several times as fast."""


cdef inline Py_ssize_t count_below(const double* ascending, Py_ssize_t n, double x) noexcept nogil:
    cdef Py_ssize_t half, k = 0
    while n > 1:
        half = n >> 1
        k += half * (ascending[k + half] < x)
        n -= half
    return k + (ascending[k] < x) if n else 0

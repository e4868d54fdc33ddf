"""Each query's nearest rows within its own leaf. The rows lie across the lanes.

setup.py compiles this file once for each instruction set, in float32. That precision only screens:
the least distance in each of GROUPS sets of rows bounds the k-th least of all, and the few rows
within that bound are measured again in float64.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, isnan, sqrt

from parzen._core.simd cimport (
    INFINITE, LANES, LARGEST, any_lane, fma, load, minimum, real, splat, vec, where
)

import numpy as np

cdef enum:
    GROUPS = 32  # a multiple of any vector's lanes that divides a strip; and the most neighbours
    WIDTH = 8  # vectors of rows that are measured at a time: a strip
    TAGS = 16777216  # the whole numbers that float32 holds

cdef Py_ssize_t STRIP = WIDTH * LANES
cdef double LONGEST = 1e15  # of a coordinate in the screen, so that squares add up to a number
cdef real SLACK = 1.0001  # on the bound, for float32's rounding


cdef struct Leaf:
    const double* Z
    const Py_ssize_t* rows
    Py_ssize_t size
    Py_ssize_t padded
    Py_ssize_t p
    Py_ssize_t n_measured
    real* columns  # by (strip, feature, row); then the tags, the squared distances and the query


cdef inline real screened(double x) noexcept nogil:
    return max(min(x, LONGEST), -LONGEST)


cdef inline void lay_out(const Leaf* leaf, const Py_ssize_t* tags) noexcept nogil:
    cdef Py_ssize_t j, f, row, at
    for j in range(leaf.size):
        row, at = leaf.rows[j], j // STRIP * STRIP * leaf.p + j % STRIP
        for f in range(leaf.p):
            leaf.columns[at + f * STRIP] = screened(leaf.Z[row * leaf.p + f])
        leaf.columns[leaf.p * leaf.padded + j] = tags[row] % <int>TAGS


cdef inline real kth_least(const real* values, int k) noexcept nogil:
    """By counting, since a sort's branches would cost more than the distances do."""
    cdef vec x, count, least = splat(INFINITE)
    cdef real lanes[LANES]
    cdef real result = INFINITE
    cdef int v, j
    for v in range(GROUPS // <int>LANES):
        x, count = load(values + v * LANES), splat(0)
        for j in range(GROUPS):
            count = count + where(splat(values[j]) <= x, splat(1), splat(0))
        least = minimum(least, where(splat(k) <= count, x, splat(INFINITE)))
    least.store(lanes)
    for j in range(LANES):
        result = min(result, lanes[j])
    return result


cdef inline real screen(const Leaf* leaf, const double* query, real tag, int k) noexcept nogil:
    """Measure every row, and return a bound that k of them are within."""
    cdef real* tags = leaf.columns + leaf.p * leaf.padded
    cdef real* squares = tags + leaf.padded
    cdef real* rounded = squares + leaf.padded
    cdef const real* column
    cdef real least[GROUPS]
    cdef vec sums[WIDTH]
    cdef vec x, step
    cdef Py_ssize_t block, j, f
    cdef int v
    for f in range(leaf.p):
        rounded[f] = screened(query[f])
    for block in range(leaf.padded // STRIP):
        j = block * STRIP
        for v in range(WIDTH):
            sums[v] = where(load(tags + j + v * LANES) == splat(tag), splat(INFINITE), splat(0))
        for f in range(leaf.p):
            x, column = splat(rounded[f]), leaf.columns + j * leaf.p + f * STRIP
            if isnan(query[f]):
                continue
            if f < leaf.n_measured:
                for v in range(WIDTH):
                    step = load(column + v * LANES) - x
                    sums[v] = fma(step, step, sums[v])
            else:
                for v in range(WIDTH):
                    step = load(column + v * LANES) - x
                    sums[v] = sums[v] + minimum(step * step, splat(1))
        for v in range(WIDTH):
            sums[v].store(squares + j + v * LANES)
    for j in range(leaf.size, leaf.padded):
        squares[j] = INFINITE
    for v in range(GROUPS // <int>LANES):
        x = splat(INFINITE)
        for j in range(leaf.padded // <int>GROUPS):
            x = minimum(x, load(squares + j * GROUPS + v * LANES))
        x.store(least + v * LANES)
    return kth_least(least, k) * SLACK


cdef inline double distance(const Leaf* leaf, const double* query, Py_ssize_t row) noexcept nogil:
    cdef double step, total = 0
    cdef Py_ssize_t f
    for f in range(leaf.p):
        step = leaf.Z[row * leaf.p + f] - query[f]
        if not isnan(step):
            total += step * step if f < leaf.n_measured else min(step * step, 1.0)
    return sqrt(total)


cdef inline void search(
    const Leaf* leaf, const double* query, real tag, int k, Py_ssize_t* found, double* distances
) noexcept nogil:
    cdef real bound = min(screen(leaf, query, tag, k), LARGEST)
    cdef const real* squares = leaf.columns + (leaf.p + 1) * leaf.padded
    cdef Py_ssize_t within[LANES]
    cdef Py_ssize_t block, start, j, count
    cdef double length
    cdef int rank
    for block in range(leaf.padded // <int>LANES):
        start = block * LANES
        if not any_lane(load(squares + start) <= splat(bound)):
            continue
        count = 0
        for j in range(start, start + LANES):
            within[count] = j
            count += squares[j] <= bound
        for j in within[:count]:
            length, rank = distance(leaf, query, leaf.rows[j]), k
            while rank and length < distances[rank - 1]:
                rank -= 1
                if rank < k - 1:
                    found[rank + 1], distances[rank + 1] = found[rank], distances[rank]
            if rank < k:
                found[rank], distances[rank] = leaf.rows[j], length


cdef void search_all(
    Leaf leaf, const Py_ssize_t* tags, const double* queries, const Py_ssize_t* query_tags,
    Py_ssize_t m, int k, Py_ssize_t* found, double* distances
) noexcept nogil:
    cdef Py_ssize_t i
    lay_out(&leaf, tags)
    for i in range(m):
        search(
            &leaf, queries + i * leaf.p, query_tags[i] % <int>TAGS, k, found + i * k,
            distances + i * k
        )


def nearest(
    const double[:, ::1] Z, const Py_ssize_t[::1] tags, Py_ssize_t n_coded,
    const Py_ssize_t[:, ::1] leaves, const double[:, ::1] queries,
    const Py_ssize_t[::1] query_tags, const Py_ssize_t[::1] starts, int k, int n_threads
):
    """By (query, neighbour), rows of Z and their distances: -1 and infinity past the last.

    The queries from starts[t] to starts[t + 1] are compared with the rows leaves[t], but for those
    that have their tag. The last columns are codes, each 1 from any other. A NaN does not count.
    """
    cdef Py_ssize_t t, m = queries.shape[0], p = Z.shape[1], size = leaves.shape[1]
    shapes = tags.shape[0], query_tags.shape[0], queries.shape[1], starts.shape[0]
    if shapes != (Z.shape[0], m, p, leaves.shape[0] + 1) or not 0 < k <= GROUPS:
        raise ValueError("Every row needs a tag and every leaf a start, for up to 32 neighbours.")
    cdef Py_ssize_t padded = (size + STRIP - 1) // STRIP * STRIP
    results = np.full((m, k), -1, np.intp), np.full((m, k), INFINITY)
    cdef Py_ssize_t[:, ::1] found = results[0]
    cdef double[:, ::1] distances = results[1]
    cdef real[:, ::1] room = np.zeros((n_threads, (p + 2) * padded + p), np.float32)
    for t in prange(leaves.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic"):
        search_all(
            Leaf(&Z[0, 0], &leaves[t, 0], size, padded, p, p - n_coded, &room[threadid(), 0]),
            &tags[0], &queries[starts[t], 0], &query_tags[starts[t]], starts[t + 1] - starts[t], k,
            &found[starts[t], 0], &distances[starts[t], 0]
        )
    return results

"""Densities with columns of levels: their sums, and the frequencies within clusters.

setup.py compiles this file once for each instruction set. The levels of all the columns are
numbered in one run, and -1 is a gap.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, M_LN2

from parzen._core.simd cimport (
    LANES, LARGEST, VECTORS, exp2, fma, load, log, maximum, splat, vec, where
)
from parzen._core.watch cimport Watch, lap, report, started

import numpy as np

cdef enum:
    RUN = 48  # kernels that are added to the sums at a time: a multiple of any VECTORS
    TASK = 64  # queries that a thread takes at a time
    MULTIPLIED = 8  # columns whose frequencies are multiplied before a logarithm is taken
    APART = 8  # vectors between threads' memory, so that they share no cache line


cdef struct Kernels:
    Py_ssize_t n_parts
    Py_ssize_t p
    Py_ssize_t n_columns
    Py_ssize_t n_levels
    const double* origins  # by part
    const double* whiteners
    const double* tables  # by (part, level)
    const Py_ssize_t* starts  # each part's first kernel, and then their number
    const double* centres  # by kernel, in its part's coordinates
    const double* rates
    const double* heights
    const double* own  # by (kernel, column)
    const double* bonuses
    const double* loyalties  # NULL unless the shares are wanted


cdef struct Tile:  # of queries, one to a lane
    double* Y
    double* Z
    double* codes
    double* shares


cdef inline void add_run(
    const Kernels* kernels, Tile* tile, Py_ssize_t first, int count, vec* terms, vec* top,
    vec* whole
) noexcept nogil:
    """Add some kernels' terms to sums that are relative to the largest so far."""
    cdef vec scale = top[0], share, code
    cdef Py_ssize_t c, at
    cdef int j
    for j in range(count):
        top[0] = maximum(top[0], terms[j])
    scale = maximum(scale - top[0], splat(-200))  # so that no product is subnormal
    exp2(&scale, 1)
    for j in range(RUN):
        terms[j] = maximum(terms[j] - top[0], splat(-200)) if j < count else splat(0)
    for j in range((count + VECTORS - 1) // <int>VECTORS):
        exp2(terms + j * VECTORS, VECTORS)
    whole[0] = whole[0] * scale
    for j in range(count):
        whole[0] = whole[0] + terms[j]
    for c in range(kernels.n_columns if kernels.loyalties else 0):
        share, code = load(tile.shares + c * LANES) * scale, load(tile.codes + c * LANES)
        for j in range(count):
            at = (first + j) * kernels.n_columns + c
            share = share + where(
                code == splat(kernels.own[at]), terms[j] * splat(kernels.loyalties[at]), splat(0)
            )
        share.store(tile.shares + c * LANES)


cdef inline vec enter(const Kernels* kernels, Tile* tile, Py_ssize_t k) noexcept nogil:
    """Put the queries in a part's coordinates, and return what its table gives their levels."""
    cdef Py_ssize_t f, g, c, lane, p = kernels.p
    cdef double logs[LANES]
    cdef double code
    cdef vec z
    for f in range(p):
        z = splat(0)
        for g in range(f + 1):
            z = fma(
                load(tile.Y + g * LANES) - splat(kernels.origins[k * p + g]),
                splat(kernels.whiteners[(k * p + f) * p + g]),
                z,
            )
        z.store(tile.Z + f * LANES)
    for lane in range(LANES):
        logs[lane] = 0
        for c in range(kernels.n_columns):
            code = tile.codes[c * LANES + lane]
            if code >= 0:
                logs[lane] += kernels.tables[k * kernels.n_levels + <Py_ssize_t>code]
    return load(logs)


cdef inline vec sum_tile(const Kernels* kernels, Tile* tile) noexcept nogil:
    cdef Py_ssize_t k, j, f, c, first = 0, p = kernels.p, n_columns = kernels.n_columns
    cdef vec terms[RUN]
    cdef vec base, u, step, logs, top = splat(-LARGEST), whole = splat(0)
    cdef int count = 0
    for k in range(kernels.n_parts):
        base = enter(kernels, tile, k)
        for j in range(kernels.starts[k], kernels.starts[k + 1]):
            u, logs = splat(0), base + splat(kernels.heights[j])
            for f in range(p):
                step = load(tile.Z + f * LANES) - splat(kernels.centres[j * p + f])
                u = fma(step, step, u)
            for c in range(n_columns):
                logs = logs + where(
                    load(tile.codes + c * LANES) == splat(kernels.own[j * n_columns + c]),
                    splat(kernels.bonuses[j * n_columns + c]),
                    splat(0),
                )
            terms[count] = fma(u, splat(-kernels.rates[j]), logs)
            count += 1
            if count == RUN or j + 1 == kernels.starts[kernels.n_parts]:
                add_run(kernels, tile, first, count, terms, &top, &whole)
                first, count = j + 1, 0
    for c in range(n_columns):
        (load(tile.shares + c * LANES) / whole).store(tile.shares + c * LANES)
    return fma(top, splat(M_LN2), log(whole))


cdef void sum_rows(
    const Kernels* kernels, const double* Y, const Py_ssize_t* codes, Py_ssize_t n, double* room,
    double* out
) noexcept nogil:
    cdef Py_ssize_t t, f, lane, row, p = kernels.p, n_columns = kernels.n_columns
    cdef Tile tile = Tile(
        room, room + p * LANES, room + 2 * p * LANES, room + (2 * p + n_columns) * LANES
    )
    cdef double logs[LANES]
    for t in range((n + LANES - 1) // <int>LANES):
        for lane in range(LANES):
            row = min(t * LANES + lane, n - 1)
            for f in range(p):
                tile.Y[f * LANES + lane] = Y[row * p + f]
            for f in range(n_columns):
                tile.codes[f * LANES + lane] = codes[row * n_columns + f]
                tile.shares[f * LANES + lane] = 0
        sum_tile(kernels, &tile).store(logs)
        for lane in range(min(n - t * LANES, <Py_ssize_t>LANES)):
            row = (t * LANES + lane) * (1 + n_columns)
            out[row] = logs[lane] if logs[lane] > -LARGEST / 2 else -INFINITY
            for f in range(n_columns):
                out[row + 1 + f] = tile.shares[f * LANES + lane]


def log_sums(
    const double[:, ::1] Y, const Py_ssize_t[:, ::1] codes, const double[:, ::1] origins,
    const double[:, :, ::1] whiteners, const double[:, ::1] tables, const Py_ssize_t[::1] starts,
    const double[:, ::1] centres, const double[::1] rates, const double[::1] heights,
    const double[:, ::1] own, const double[:, ::1] bonuses, const double[:, ::1] loyalties,
    int n_threads
):
    """For each query y with the levels l, the natural logarithm of the sum over kernels j of

        2 ** (heights[j] - rates[j] |whiteners[k] (y - origins[k]) - centres[j]| ** 2
              + Sum_c tables[k, l[c]] + bonuses[j, c] (l[c] == own[j, c]))

    where k is j's part. Further columns of the result have each c's mean of
    loyalties[j, c] (l[c] == own[j, c]), by the kernels' shares of that sum; or 0, if that is None.
    """
    cdef Py_ssize_t task, start, m = Y.shape[0], p = Y.shape[1], n_columns = codes.shape[1]
    cdef Py_ssize_t n_parts = tables.shape[0], n = heights.shape[0]
    if not (
        codes.shape[0] == m
        and origins.shape[0] == whiteners.shape[0] == starts.shape[0] - 1 == n_parts
        and centres.shape[0] == rates.shape[0] == own.shape[0] == bonuses.shape[0] == n
        and origins.shape[1] == whiteners.shape[1] == whiteners.shape[2] == centres.shape[1] == p
        and own.shape[1] == bonuses.shape[1] == n_columns
        and starts[n_parts] == n
    ):
        raise ValueError("Every part and every kernel needs its arrays, in the queries' columns.")
    result = np.empty((m, 1 + n_columns))
    cdef double[:, ::1] out = result
    cdef double[:, ::1] room = np.zeros((n_threads, 2 * LANES * (p + n_columns + APART)))
    cdef Kernels kernels = Kernels(
        n_parts, p, n_columns, tables.shape[1], &origins[0, 0], &whiteners[0, 0, 0], &tables[0, 0],
        &starts[0], &centres[0, 0], &rates[0], &heights[0], &own[0, 0], &bonuses[0, 0], NULL
    )
    if loyalties is not None:
        kernels.loyalties = &loyalties[0, 0]
    cdef Watch watch = started()
    for task in prange(
        (m + TASK - 1) // <int>TASK, nogil=True, num_threads=n_threads, schedule="dynamic"
    ):
        start = task * TASK
        sum_rows(
            &kernels, &Y[start, 0], &codes[start, 0], min(m - start, TASK), &room[threadid(), 0],
            &out[start, 0]
        )
        lap(&watch)
    report(&watch)
    return result


def counted(const Py_ssize_t[:, ::1] codes, const double[:, ::1] masses, Py_ssize_t n_levels):
    """By (level, cluster), the sum of the masses that rows have in each cluster."""
    cdef Py_ssize_t j, c, k
    cdef double* row
    result = np.zeros((n_levels, masses.shape[1]))
    cdef double[:, ::1] counts = result
    with nogil:
        for j in range(min(codes.shape[0], masses.shape[0])):
            for c in range(codes.shape[1]):
                if 0 <= codes[j, c] < n_levels:
                    row = &counts[codes[j, c], 0]
                    for k in range(masses.shape[1]):
                        row[k] += masses[j, k]
    return result


cdef inline void add_logs(double* above, double* below, double* out, Py_ssize_t n) noexcept nogil:
    """Of some ratios, which then start again at 1. Both arrays have room for whole vectors."""
    cdef Py_ssize_t k
    cdef vec ratios
    for k in range((n + LANES - 1) // <int>LANES):
        ratios = load(above + k * LANES) / load(below + k * LANES)
        log(maximum(ratios, splat(1e-300))).store(above + k * LANES)
    for k in range(n):
        out[k] += above[k]
    for k in range(n + LANES):
        above[k] = below[k] = 1


def held_out(
    const Py_ssize_t[:, ::1] codes, const double[:, ::1] masses, const double[:, ::1] counts,
    const double[:, ::1] totals
):
    """By (row, cluster), log Prod_c (counts[l[c], k] - mass) / (totals[c, k] - mass).

    That is the probability of the row's levels l, by frequencies that leave out its own mass.
    """
    cdef Py_ssize_t j, c, k, n_clusters = masses.shape[1], n_columns = codes.shape[1]
    shapes = masses.shape[0], counts.shape[1], totals.shape[1], totals.shape[0]
    if shapes != (codes.shape[0], n_clusters, n_clusters, n_columns):
        raise ValueError("Every cluster needs its masses, its counts and its totals.")
    result = np.zeros((masses.shape[0], n_clusters))
    cdef double[:, ::1] logs = result, products = np.ones((2, n_clusters + LANES))
    cdef double* above = &products[0, 0]
    cdef double* below = &products[1, 0]
    cdef const double* own
    with nogil:
        for j in range(codes.shape[0]):
            own = &masses[j, 0]
            for c in range(n_columns):
                if 0 <= codes[j, c] < counts.shape[0]:
                    for k in range(n_clusters):
                        above[k] *= counts[codes[j, c], k] - own[k]
                        below[k] *= totals[c, k] - own[k]
                if (c + 1) % <int>MULTIPLIED == 0 or c + 1 == n_columns:
                    add_logs(above, below, &logs[j, 0], n_clusters)
    return result

"""Folds one leaf's distances into a tile's running sums."""

from parzen._core.layout cimport Job, Tile
from parzen._core.profiles cimport (
    BIWEIGHT, EPANECHNIKOV, EXPONENTIAL, GAUSSIAN, MATERN, MOMENT, SQUARED, TOPHAT, decays, depth,
    evaluate, reach
)
from parzen._core.simd cimport (
    INFINITE, LARGEST, ROWS, VECTORS, all_lanes, any_lane, fma, mask, maximum, minimum,
    multiply_add, real, splat, vec, where
)


cdef inline void move_nearest(const Job* job, Tile* tile, int v) noexcept nogil:
    """Make the sums of one vector relative to a new nearest pattern."""
    cdef vec nearest = minimum(tile.nearest[v], tile.closest[v])
    cdef vec shift = depth(job.family, nearest), factor = splat(1)
    cdef vec* total = tile.sums + v
    cdef Py_ssize_t knot, _
    cdef int profile
    if decays(job.family):
        for knot in range(job.n_knots):
            profile = EXPONENTIAL if job.family == MATERN else job.profiles[knot]
            evaluate(profile, &factor, tile.nearest + v, job.rates[knot], &shift, 1)
            for _ in range(1 + job.n_columns):
                total[0] = total[0] * factor
                total += VECTORS
    tile.nearest[v] = nearest
    tile.reach[v] = reach(job.family, nearest, job.least_rate, job.negligible)


cdef inline bint is_negligible(
    const Job* job, const Tile* tile, real rate, int width
) noexcept nogil:
    cdef int v
    for v in range(width):
        if not all_lanes(
            reach(job.family, tile.nearest[v], rate, job.negligible) < tile.closest[v]
        ):
            return False
    return True


cdef inline void add_terms(
    int profile, Tile* tile, const real* weights, Py_ssize_t size, real rate, vec* sums, int width,
    bint keep
) noexcept nogil:
    """Add the terms to the sums, and keep them in tile.terms if anything will read them."""
    cdef vec total[VECTORS]
    cdef vec shift[VECTORS]
    cdef vec values[VECTORS]
    cdef const vec* u = tile.u
    cdef vec* terms = tile.terms
    cdef Py_ssize_t j
    cdef int v
    for v in range(width):
        total[v] = splat(0)
        shift[v] = depth(profile, tile.nearest[v])
    for j in range(size):
        for v in range(width):
            values[v] = terms[v]
        evaluate(profile, values, u, rate, shift, width)
        for v in range(width):
            if keep:
                terms[v] = values[v]
            total[v] = fma(values[v], splat(weights[j]), total[v])
        u += VECTORS
        terms += VECTORS
    for v in range(width):
        sums[v] = sums[v] + total[v]


cdef inline void add_moments(
    const Job* job, Tile* tile, const real* weights, Py_ssize_t size, int width
) noexcept nogil:
    """Add weighted powers of u from the 0th up, several a pass, one to each knot's sums."""
    cdef vec total[ROWS * VECTORS]
    cdef vec u, term
    cdef Py_ssize_t j, at, power = 0
    cdef int r, v
    for j in range(size):
        for v in range(width):
            at = j * VECTORS + v
            tile.terms[at] = where(tile.u[at] < splat(INFINITE), splat(weights[j]), splat(0))
            tile.u[at] = minimum(tile.u[at], splat(LARGEST))
    while power < job.n_knots:
        for r in range(ROWS * VECTORS):
            total[r] = splat(0)
        for j in range(size):
            for v in range(width):
                u, term = tile.u[j * VECTORS + v], tile.terms[j * VECTORS + v]
                for r in range(ROWS):
                    total[r * VECTORS + v] = total[r * VECTORS + v] + term
                    term = term * u
                tile.terms[j * VECTORS + v] = term
        for r in range(ROWS):
            for v in range(width):
                if power + r < job.n_knots:
                    at = (power + r) * VECTORS + v
                    tile.sums[at] = tile.sums[at] + total[r * VECTORS + v]
        power += ROWS


cdef inline void add_values(
    const Job* job, const Tile* tile, Py_ssize_t start, Py_ssize_t size, vec* sums, int width
) noexcept nogil:
    """Add the terms times each column of values."""
    cdef vec block[ROWS * VECTORS]
    cdef const real* values = job.values + start * job.n_values
    cdef Py_ssize_t _
    cdef int r, v
    for _ in range(job.n_values // <int>ROWS):
        for r in range(ROWS):
            for v in range(width):
                block[r * VECTORS + v] = splat(0)
        multiply_add(block, tile.terms, values, size, 1, job.n_values, width, VECTORS, VECTORS)
        for r in range(ROWS):
            for v in range(width):
                sums[r * VECTORS + v] = sums[r * VECTORS + v] + block[r * VECTORS + v]
        sums += ROWS * VECTORS
        values += ROWS


cdef inline void add_mismatches(
    const Job* job, const Tile* tile, Py_ssize_t start, Py_ssize_t size, vec* sums, int width
) noexcept nogil:
    """For each leading column of values and each code: add its terms where that code differs."""
    cdef vec total[VECTORS]
    cdef vec code, value
    cdef Py_ssize_t column, f, j
    cdef int v
    for column in range(job.n_split):
        for f in range(job.n_measured, job.n_features):
            for v in range(width):
                total[v] = sums[v]
            for j in range(size):
                code = splat(job.packed[(start + j) * job.n_features + f])
                value = splat(job.values[(start + j) * job.n_values + column])
                for v in range(width):
                    total[v] = where(
                        tile.given[f * VECTORS + v] != code,
                        fma(tile.terms[j * VECTORS + v], value, total[v]),
                        total[v],
                    )
            for v in range(width):
                sums[v] = total[v]
            sums += VECTORS


cdef inline void keep_largest(
    const Job* job, Tile* tile, Py_ssize_t start, Py_ssize_t size, vec* largest, int width
) noexcept nogil:
    """Insert the weighted terms into a descending list, and their slots beside them."""
    cdef Py_ssize_t j, rank, at
    cdef vec value, slot, displaced
    cdef mask wins
    cdef int v
    for j in range(size):
        for v in range(width):
            value = tile.terms[j * VECTORS + v] * splat(job.weights[start + j])
            if not any_lane(largest[(job.n_columns - 1) * VECTORS + v] < value):
                continue
            slot = splat(start + j)
            for rank in range(job.n_columns):
                at = rank * VECTORS + v
                wins = largest[at] < value
                displaced = where(wins, tile.slots[at], slot)
                tile.slots[at] = where(wins, slot, tile.slots[at])
                slot = displaced
                displaced = minimum(largest[at], value)
                largest[at] = maximum(largest[at], value)
                value = displaced


cdef inline void reduce_leaf(const Job* job, Tile* tile, Py_ssize_t node, int width) noexcept nogil:
    cdef Py_ssize_t knot, start = job.nodes[node].start, size = job.nodes[node].stop - start
    cdef const real* weights = job.weights + start
    cdef vec* sums
    cdef real rate
    cdef int v, profile

    for v in range(width):
        if any_lane(tile.closest[v] < tile.nearest[v]):
            move_nearest(job, tile, v)
    if job.family == MOMENT:
        add_moments(job, tile, weights, size, width)
        return
    for knot in range(job.n_knots):
        profile, rate = job.profiles[knot], job.rates[knot]
        if is_negligible(job, tile, rate, width):
            continue
        sums = tile.sums + knot * (1 + job.n_columns) * VECTORS
        # Constant arguments give each case its own loop, with no branch inside.
        if profile == GAUSSIAN and rate == 1 and job.n_knots == 1 and not job.n_columns:
            add_terms(GAUSSIAN, tile, weights, size, 1, sums, width, False)
        elif profile == GAUSSIAN:
            add_terms(GAUSSIAN, tile, weights, size, rate, sums, width, True)
        elif profile == EXPONENTIAL:
            add_terms(EXPONENTIAL, tile, weights, size, rate, sums, width, True)
        elif profile == MATERN:
            add_terms(MATERN, tile, weights, size, rate, sums, width, True)
        elif profile == SQUARED:
            add_terms(SQUARED, tile, weights, size, rate, sums, width, True)
        elif profile == TOPHAT:
            add_terms(TOPHAT, tile, weights, size, rate, sums, width, True)
        elif profile == EPANECHNIKOV:
            add_terms(EPANECHNIKOV, tile, weights, size, rate, sums, width, True)
        else:
            add_terms(BIWEIGHT, tile, weights, size, rate, sums, width, True)
        if job.values:
            add_values(job, tile, start, size, sums + VECTORS, width)
            add_mismatches(job, tile, start, size, sums + (1 + job.n_values) * VECTORS, width)
        elif job.n_columns:
            keep_largest(job, tile, start, size, sums + VECTORS, width)

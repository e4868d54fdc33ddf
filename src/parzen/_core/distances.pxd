"""Scaled squared distances u from a tile of queries to a leaf of patterns, or to a box."""

from parzen._core.layout cimport STRIP, Job, Tile
from parzen._core.profiles cimport EXPONENTIAL, depth, is_compact
from parzen._core.simd cimport (
    INFINITE, LARGEST, ROWS, VECTORS, absolute, all_lanes, fma, maximum, minimum, multiply_add,
    real, splat, vec, where
)


cdef inline vec charged(vec u, vec code, vec other, vec cost) noexcept nogil:
    """u, plus the cost wherever two codes differ."""
    return where(code != other, u + cost, u)


cdef inline void adjust(const Job* job, Tile* tile, Py_ssize_t node, int width) noexcept nogil:
    """Stretch the distances just measured, and add the cost of each code that differs.

    Those between equal tags become infinite.
    """
    cdef Py_ssize_t slot, f
    cdef int v
    cdef vec closest[VECTORS]
    cdef vec total[VECTORS]
    cdef vec stretch, tag, code
    cdef vec* u = tile.u
    for v in range(width):
        closest[v] = splat(INFINITE)
    for slot in range(job.nodes[node].start, job.nodes[node].stop):
        stretch = splat(job.stretch[slot] if job.stretch else 1)
        tag = splat(job.tags[slot] if job.tags else INFINITE)
        for v in range(width):
            total[v] = u[v] * stretch
        for f in range(job.n_measured, job.n_features):
            code = splat(job.packed[slot * job.n_features + f])
            for v in range(width):
                total[v] = charged(
                    total[v], tile.given[f * VECTORS + v], code, tile.scaled[f * VECTORS + v]
                )
        for v in range(width):
            u[v] = where(tile.tag[v] == tag, splat(INFINITE), minimum(total[v], splat(LARGEST)))
            closest[v] = minimum(closest[v], u[v])
        u += VECTORS
    for v in range(width):
        tile.closest[v] = closest[v]


cdef inline void discount(const Job* job, Tile* tile, Py_ssize_t node, int width) noexcept nogil:
    """Take the square of the step along each ignored direction off the distances."""
    cdef Py_ssize_t slot, _, p = job.n_features, d = job.n_measured
    cdef const vec* direction = tile.ignored
    cdef vec block[ROWS * VECTORS]
    cdef vec* u
    cdef int r, v
    for _ in range(job.n_ignored):
        u, slot = tile.u, job.nodes[node].start
        while slot < job.nodes[node].stop:
            for r in range(ROWS):
                for v in range(width):
                    block[r * VECTORS + v] = direction[d * VECTORS + v]
            multiply_add(block, direction, job.packed + slot * p, d, p, 1, width, VECTORS, VECTORS)
            for r in range(ROWS):
                for v in range(width):
                    u[v] = u[v] - block[r * VECTORS + v] * block[r * VECTORS + v]
                u += VECTORS
            slot += ROWS
        direction += (d + 1) * VECTORS


cdef inline void measure_across(
    const Job* job, Tile* tile, Py_ssize_t node, int width
) noexcept nogil:
    """The same with no cancelling: each step loses its ignored parts before it is squared."""
    cdef Py_ssize_t slot, f, _, d = job.n_measured
    cdef const real* pattern
    cdef const vec* direction
    cdef vec* u = tile.u
    cdef vec* steps = tile.steps
    cdef vec total
    cdef int v
    for slot in range(job.nodes[node].start, job.nodes[node].stop):
        pattern = job.patterns + job.row[slot] * job.n_features
        for v in range(width):
            for f in range(d):
                steps[f] = (tile.given[f * VECTORS + v] - splat(pattern[f])) * splat(job.scale[f])
            direction = tile.ignored + v
            for _ in range(job.n_ignored):
                total = splat(0)
                for f in range(d):
                    total = fma(steps[f], direction[f * VECTORS], total)
                for f in range(d):  # the direction's components are halved, and it enters twice
                    steps[f] = fma(total * splat(-4), direction[f * VECTORS], steps[f])
                direction += (d + 1) * VECTORS
            total = splat(0)
            for f in range(d):
                total = fma(steps[f], steps[f], total)
            u[v] = where(total < splat(LARGEST), total, splat(LARGEST))
        u += VECTORS


cdef inline void measure_strip(
    const Job* job, Tile* tile, Py_ssize_t node, int width, bint subtract, Py_ssize_t first
) noexcept nogil:
    """Add a strip of features to tile.u, or start it if they are the first; and fill tile.closest.

    Expanding |q - x|**2 into a dot product halves the work, but cancels far from the centre.
    Subtracting the coordinates as given never does.
    """
    cdef Py_ssize_t p = job.n_features, slot = job.nodes[node].start, stop = job.nodes[node].stop
    cdef Py_ssize_t f, last = min(first + STRIP, job.n_measured)
    cdef int r, v
    cdef vec block[ROWS * VECTORS]
    cdef vec closest, step
    cdef vec* out = tile.u

    for v in range(width):
        tile.closest[v] = splat(INFINITE)
    while slot < stop:
        for r in range(ROWS):
            for v in range(width):
                if subtract or first:
                    block[r * VECTORS + v] = splat(0)
                else:
                    block[r * VECTORS + v] = tile.norm[v] + splat(job.norms[slot + r])
        if subtract:
            for f in range(first, last):
                for r in range(ROWS):
                    for v in range(width):
                        step = tile.given[f * VECTORS + v]
                        step = step - splat(job.patterns[job.row[slot + r] * p + f])
                        step = step * tile.scale[f * VECTORS + v]
                        block[r * VECTORS + v] = fma(step, step, block[r * VECTORS + v])
        else:
            multiply_add(
                block, tile.scaled + first * VECTORS, job.packed + slot * p + first, last - first,
                p, 1, width, VECTORS, VECTORS
            )
        for v in range(width):
            closest = tile.closest[v]  # kept in memory, since the sums need every register
            for r in range(ROWS):
                if first:
                    block[r * VECTORS + v] = block[r * VECTORS + v] + out[r * VECTORS + v]
                if subtract:  # infinity is kept for pairs that are left out
                    block[r * VECTORS + v] = minimum(block[r * VECTORS + v], splat(LARGEST))
                out[r * VECTORS + v] = block[r * VECTORS + v]
                closest = minimum(closest, block[r * VECTORS + v])
            tile.closest[v] = closest
        slot += ROWS
        out += ROWS * VECTORS


cdef inline void measure(
    const Job* job, Tile* tile, Py_ssize_t node, int width, bint subtract
) noexcept nogil:
    """Fill tile.u and tile.closest."""
    cdef Py_ssize_t strip
    measure_strip(job, tile, node, width, subtract, 0)
    for strip in range(1, (job.n_measured + STRIP - 1) // <int>STRIP):
        measure_strip(job, tile, node, width, subtract, strip * STRIP)
    if job.n_ignored and subtract:
        measure_across(job, tile, node, width)
    elif job.n_ignored:
        discount(job, tile, node, width)
    if (
        job.stretch != NULL or job.tags != NULL or job.n_ignored or job.n_measured < job.n_features
    ):
        adjust(job, tile, node, width)


cdef inline bint is_accurate(
    const Job* job, const Tile* tile, Py_ssize_t node, int width
) noexcept nogil:
    """Whether the dot products just measured are good enough for the kernel that takes them."""
    cdef Py_ssize_t j, size = job.nodes[node].stop - job.nodes[node].start
    cdef vec norms, allowed, margin, edge = splat(1 / job.least_rate)
    cdef vec gaps[VECTORS]
    cdef int v

    if is_compact(job.family):  # ill-conditioned at its edge, so no pair may be near that
        for v in range(width):
            gaps[v] = edge
        for j in range(size):
            for v in range(width):
                gaps[v] = minimum(gaps[v], absolute(tile.u[j * VECTORS + v] - edge))
    for v in range(width):
        if is_compact(job.family):
            margin = gaps[v] * splat(job.least_rate)
        elif job.family == EXPONENTIAL:  # a square root is ill-conditioned at 0
            margin = depth(EXPONENTIAL, tile.closest[v])
        else:
            margin = splat(1)
        allowed = margin * splat(job.tolerance)
        if not is_compact(job.family):
            allowed = fma(tile.closest[v], splat(job.relative_tolerance), allowed)
        # Doubled so that norms which could overflow a dot product fail the test too.
        norms = (tile.norm[v] + splat(job.largest_norm[node])) * splat(2)
        if not all_lanes(norms * splat(job.rounding / 2) < allowed):
            return False
    return True


cdef inline bint out_of_reach(
    const Job* job, const Tile* tile, Py_ssize_t node, int width
) noexcept nogil:
    """Whether the node's box is beyond the reach of every query."""
    cdef const real* box = job.boxes + 2 * node * job.n_boxed
    cdef vec u[VECTORS]
    cdef vec step
    cdef Py_ssize_t b, f
    cdef int v
    for v in range(width):
        u[v] = splat(0)
    for b in range(job.n_boxed):
        f = job.boxed[b]
        for v in range(width):
            step = tile.given[f * VECTORS + v]
            step = step - minimum(maximum(step, splat(box[2 * b])), splat(box[2 * b + 1]))
            step = step * tile.scale[f * VECTORS + v]
            u[v] = fma(step, step, u[v])
    for v in range(width):
        if not all_lanes(tile.reach[v] < u[v] * splat(job.least_stretch[node])):
            return False
    return True


cdef inline real pivot_distance(const Job* job, const Tile* tile, Py_ssize_t node) noexcept nogil:
    cdef const real* box = job.boxes + 2 * node * job.n_boxed
    cdef real x, step, u = 0
    cdef Py_ssize_t b
    for b in range(job.n_boxed):
        x = tile.pivot[job.boxed[b]]
        step = (x - min(max(x, box[2 * b]), box[2 * b + 1])) * job.scale[job.boxed[b]]
        u += step * step
    return u

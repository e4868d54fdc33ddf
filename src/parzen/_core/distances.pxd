"""Scaled squared distances u from a tile of queries to a leaf of patterns, or to a box."""

from parzen._core.layout cimport Job, Tile
from parzen._core.profiles cimport EXPONENTIAL, depth, is_compact
from parzen._core.simd cimport (
    INFINITE, LARGEST, ROWS, VECTORS, absolute, all_lanes, fma, maximum, minimum, multiply_add,
    real, splat, vec, where
)


cdef inline void adjust(const Job* job, Tile* tile, Py_ssize_t node, int width) noexcept nogil:
    """Stretch the distances just measured, and make those between equal tags infinite."""
    cdef Py_ssize_t slot
    cdef int v
    cdef vec closest[VECTORS]
    cdef vec stretch, tag
    cdef vec* u = tile.u
    for v in range(width):
        closest[v] = splat(INFINITE)
    for slot in range(job.nodes[node].start, job.nodes[node].stop):
        stretch = splat(job.stretch[slot] if job.stretch else 1)
        tag = splat(job.tags[slot] if job.tags else INFINITE)
        for v in range(width):
            u[v] = where(tile.tag[v] == tag, splat(INFINITE), u[v] * stretch)
            closest[v] = minimum(closest[v], u[v])
        u += VECTORS
    for v in range(width):
        tile.closest[v] = closest[v]


cdef inline void measure(
    const Job* job, Tile* tile, Py_ssize_t node, int width, bint subtract
) noexcept nogil:
    """Fill tile.u and tile.closest.

    Expanding |q - x|**2 into a dot product halves the work, but cancels far from the centre.
    Subtracting the coordinates as given never does.
    """
    cdef Py_ssize_t p = job.n_features, slot = job.nodes[node].start, stop = job.nodes[node].stop
    cdef Py_ssize_t f
    cdef int r, v
    cdef vec block[ROWS * VECTORS]
    cdef vec closest[VECTORS]
    cdef vec step
    cdef vec* out = tile.u

    for v in range(width):
        closest[v] = splat(INFINITE)
    while slot < stop:
        for r in range(ROWS):
            for v in range(width):
                if subtract:
                    block[r * VECTORS + v] = splat(0)
                else:
                    block[r * VECTORS + v] = tile.norm[v] + splat(job.norms[slot + r])
        if subtract:
            for f in range(p):
                for r in range(ROWS):
                    for v in range(width):
                        step = tile.given[f * VECTORS + v]
                        step = step - splat(job.patterns[job.row[slot + r] * p + f])
                        step = step * splat(job.scale[f])
                        block[r * VECTORS + v] = fma(step, step, block[r * VECTORS + v])
            for r in range(ROWS):
                for v in range(width):  # infinity is kept for pairs that are left out
                    block[r * VECTORS + v] = minimum(block[r * VECTORS + v], splat(LARGEST))
        else:
            multiply_add(block, tile.scaled, job.packed + slot * p, p, p, 1, width)
        for r in range(ROWS):
            for v in range(width):
                out[r * VECTORS + v] = block[r * VECTORS + v]
                closest[v] = minimum(closest[v], block[r * VECTORS + v])
        slot += ROWS
        out += ROWS * VECTORS
    for v in range(width):
        tile.closest[v] = closest[v]
    if job.stretch or job.tags:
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
            step = step * splat(job.scale[f])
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

"""The one loop: for each tile of queries, walk each class's tree and reduce its leaves.

setup.py compiles this file once for each instruction set and precision. schedule.py is its only
caller, and the Python around that checks every shape and type that is assumed here.
"""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cython.parallel cimport prange, threadid
from libc.math cimport M_LN2
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy
from libcpp.algorithm cimport min_element

from parzen._core.distances cimport is_accurate, measure, out_of_reach, pivot_distance
from parzen._core.layout cimport STRIP, Job, Node, Tile
from parzen._core.profiles cimport MOMENT, decays, depth
from parzen._core.reductions cimport reduce_leaf
from parzen._core.simd cimport (
    INFINITE, LANES, LARGEST, VECTORS, all_lanes, fma, log, mask, real, splat, vec, where
)
from parzen._core.watch cimport Watch, lap, report, started

import numpy as np

cdef enum:
    TILE = VECTORS * LANES
    MAX_DEPTH = 64  # of a balanced tree
    PATIENCE = 128  # sides of boxes tested in vain before small boxes are no longer tested

tile_size = TILE


cdef struct Input:  # each with the queries along its first axis
    const real* queries
    const real* tags
    const real* ignored


cdef struct Output:  # each with the queries along its last axis
    Py_ssize_t n_queries
    Py_ssize_t n_roots
    double* sums
    double* nearest
    real* columns
    real* slots


cdef inline void walk(const Job* job, Tile* tile, Py_ssize_t root, int width) noexcept nogil:
    """Visit the leaves within reach. Near ones come first, because they shorten the reach."""
    cdef Py_ssize_t pending[MAX_DEPTH]
    cdef Py_ssize_t node, first, second, size, n_pending = 1, misses = 0
    cdef bint hopeful
    pending[0] = root
    while n_pending:
        n_pending -= 1
        node = pending[n_pending]
        size = job.nodes[node].stop - job.nodes[node].start
        hopeful = job.n_boxed and (misses * job.n_boxed < PATIENCE or size > 4 * job.leaf_size)
        if hopeful:
            if out_of_reach(job, tile, node, width):
                misses = 0
                continue
            misses += 1
        first, second = node + 1, job.nodes[node].right
        if second:
            if hopeful and pivot_distance(job, tile, second) < pivot_distance(job, tile, first):
                first, second = second, first
            pending[n_pending], pending[n_pending + 1] = second, first
            n_pending += 2
        else:
            if not tile.has_gaps:  # a dot product cannot leave a feature out
                measure(job, tile, node, width, False)
            if tile.has_gaps or not is_accurate(job, tile, node, width):
                measure(job, tile, node, width, True)
            reduce_leaf(job, tile, node, width)


cdef Py_ssize_t tile_vectors(const Job* job) noexcept nogil:
    """The memory that lay_out needs."""
    cdef Py_ssize_t sums = job.n_knots * (1 + job.n_columns)
    cdef Py_ssize_t by_feature = 6 * job.n_features + job.n_ignored * (job.n_measured + 1)
    return VECTORS * (5 + 2 * job.leaf_size + by_feature + job.n_columns + sums)


cdef void lay_out(const Job* job, Tile* tile, vec* memory) noexcept nogil:
    tile.norm = memory
    tile.tag = tile.norm + VECTORS
    tile.nearest = tile.tag + VECTORS
    tile.reach = tile.nearest + VECTORS
    tile.closest = tile.reach + VECTORS
    tile.u = tile.closest + VECTORS
    tile.terms = tile.u + job.leaf_size * VECTORS
    tile.scaled = tile.terms + job.leaf_size * VECTORS
    tile.given = tile.scaled + job.n_features * VECTORS
    tile.unframed = tile.given + job.n_features * VECTORS
    tile.scale = tile.unframed + 2 * job.n_features * VECTORS
    tile.steps = tile.scale + job.n_features * VECTORS
    tile.ignored = tile.steps + job.n_features * VECTORS
    tile.slots = tile.ignored + job.n_ignored * (job.n_measured + 1) * VECTORS
    tile.sums = tile.slots + job.n_columns * VECTORS


cdef void load(
    const Job* job, Tile* tile, const Input* given, Py_ssize_t first, Py_ssize_t count, int width
) noexcept nogil:
    """Transpose queries into lanes. The last query also fills the spare ones."""
    cdef Py_ssize_t lane, query, strip, f, at, p = job.n_features
    cdef mask is_known
    cdef vec x, partial
    cdef int v
    tile.pivot, tile.has_gaps = given.queries + (first + count // 2) * p, False
    for lane in range(width * LANES):
        query = first + min(lane, count - 1)
        (<real*>tile.tag)[lane] = given.tags[query] if given.tags else 0
    for strip in range((p + STRIP - 1) // <int>STRIP):
        for lane in range(width * LANES):
            query = first + min(lane, count - 1)
            for f in range(strip * STRIP, min((strip + 1) * STRIP, p)):
                (<real*>tile.given)[f * TILE + lane] = given.queries[query * p + f]
    for v in range(width):
        tile.norm[v] = partial = splat(0)
        for f in range(p):
            at = f * VECTORS + v
            if f % <int>STRIP == 0:
                tile.norm[v], partial = tile.norm[v] + partial, splat(0)
            is_known = tile.given[at] == tile.given[at]
            tile.given[at] = where(is_known, tile.given[at], splat(job.centre[f]))
            tile.scale[at] = where(is_known, splat(job.scale[f]), splat(0))
            if f < job.n_measured:
                tile.has_gaps |= not all_lanes(is_known)
                x = tile.scaled[at] = (tile.given[at] - splat(job.centre[f])) * tile.scale[at]
                partial = fma(x, x, partial)
            else:
                tile.scaled[at] = tile.scale[at] * tile.scale[at]
        tile.norm[v] = tile.norm[v] + partial


cdef inline void enter_frame(
    const Job* job, Tile* tile, Py_ssize_t frame, Py_ssize_t count, int width
) noexcept nogil:
    """Put the queries in one class's coordinates. One that overflows is infinitely far."""
    cdef Py_ssize_t f, g, p = job.n_features
    cdef const real* matrix = job.matrices + frame * p * p
    cdef real* pivot = <real*>(tile.unframed + p * VECTORS)
    cdef vec x[VECTORS]
    cdef int v
    for v in range(width):
        tile.norm[v] = splat(0)
    for f in range(p):
        for v in range(width):
            x[v] = tile.unframed[f * VECTORS + v] - splat(job.origins[frame * p + f])
            tile.steps[f * VECTORS + v], x[v] = x[v], splat(0)
        for g in range(f + 1):
            for v in range(width):
                x[v] = fma(tile.steps[g * VECTORS + v], splat(matrix[f * p + g]), x[v])
        for v in range(width):
            tile.given[f * VECTORS + v] = x[v] = where(x[v] == x[v], x[v], splat(INFINITE))
            x[v] = (x[v] - splat(job.centre[f])) * tile.scale[f * VECTORS + v]
            tile.scaled[f * VECTORS + v], tile.norm[v] = x[v], fma(x[v], x[v], tile.norm[v])
        pivot[f] = (<real*>tile.given)[f * TILE + count // 2]
    tile.pivot = pivot


cdef void load_ignored(
    const Job* job, Tile* tile, const Input* given, Py_ssize_t first, Py_ssize_t count, int width
) noexcept nogil:
    """The same for each query's ignored directions."""
    cdef Py_ssize_t lane, k, f, d = job.n_measured
    cdef const real* source
    cdef vec* direction = tile.ignored
    cdef vec place
    cdef int v
    for k in range(job.n_ignored):
        for lane in range(width * LANES):
            source = given.ignored + ((first + min(lane, count - 1)) * job.n_ignored + k) * d
            for f in range(d):
                (<real*>direction)[f * TILE + lane] = source[f] / 2  # patterns are packed times -2
        for v in range(width):
            place = splat(0)
            for f in range(d):
                place = fma(direction[f * VECTORS + v], tile.scaled[f * VECTORS + v], place)
            direction[d * VECTORS + v] = place + place
        direction += (d + 1) * VECTORS


cdef void reset(const Job* job, Tile* tile) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(VECTORS):
        tile.nearest[i] = splat(LARGEST)
        tile.reach[i] = splat(INFINITE)
    for i in range(job.n_knots * (1 + job.n_columns) * VECTORS):
        tile.sums[i] = splat(0)
    for i in range(job.n_columns * VECTORS):
        tile.slots[i] = splat(0)


cdef inline void widen(double* out, const vec* lanes, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(count):
        out[lane] = (<const real*>lanes)[lane]


cdef void finish(
    const Job* job, Tile* tile, const Output* out, Py_ssize_t root, Py_ssize_t first,
    Py_ssize_t count, int width
) noexcept nogil:
    """Write out the log sums (moments as they are), and the other columns as shares of them.

    Signed sums are written as they are, still relative to the nearest pattern.
    """
    cdef Py_ssize_t knot, column, at, n = out.n_queries, n_bytes = count * sizeof(real)
    cdef vec* sums = tile.sums
    cdef vec total, share, zero = splat(0)
    cdef int v
    for knot in range(job.n_knots):
        for v in range(0 if job.is_signed else width):
            total = sums[v]
            if decays(job.family):
                total = where(tile.nearest[v] < splat(LARGEST), total, zero)
            share = where(zero < total, splat(1) / total, zero)
            for column in range(1, 1 + job.n_columns):
                sums[column * VECTORS + v] = sums[column * VECTORS + v] * share
            if job.family != MOMENT:
                total = log(total)
            if decays(job.family):
                total = total - depth(job.family, tile.nearest[v]) * splat(job.rates[knot] * M_LN2)
            sums[v] = total
        at = knot * out.n_roots + root
        widen(out.sums + at * n + first, sums, count)
        for column in range(job.n_columns):
            sums += VECTORS
            memcpy(out.columns + (at * job.n_columns + column) * n + first, sums, n_bytes)
        sums += VECTORS
    for v in range(width):
        tile.closest[v] = where(tile.nearest[v] < splat(LARGEST), tile.nearest[v], splat(INFINITE))
    widen(out.nearest + root * n + first, tile.closest, count)
    if out.slots:
        for column in range(job.n_columns):
            at = root * job.n_columns + column
            memcpy(out.slots + at * n + first, tile.slots + column * VECTORS, n_bytes)


cdef void run_tile(
    const Job* job, const Input* given, const Output* out, vec* memory,
    Py_ssize_t first, const int64_t* roots, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Tile tile
    cdef Py_ssize_t root, count = min(<Py_ssize_t>TILE, out.n_queries - first)
    cdef int width = 1 if count <= LANES else VECTORS
    lay_out(job, &tile, memory)
    load(job, &tile, given, first, count, width)
    load_ignored(job, &tile, given, first, count, width)
    if job.origins:
        memcpy(<void*>tile.unframed, tile.given, job.n_features * VECTORS * sizeof(vec))
    for root in range(start, stop):
        reset(job, &tile)
        if job.origins and width == 1:
            enter_frame(job, &tile, root, count, 1)
        elif job.origins:
            enter_frame(job, &tile, root, count, VECTORS)
        if width == 1:  # constant widths unroll the loops over vectors
            walk(job, &tile, roots[root], 1)
        else:
            walk(job, &tile, roots[root], VECTORS)
        finish(job, &tile, out, root, first, count, width)


cdef void* address(array) except? NULL:
    """The data of a contiguous array, which the caller keeps alive."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


cdef class Engine:
    """Pointers into one packed set of patterns, which it keeps alive."""

    cdef Job job
    cdef object pack

    def __init__(self, pack):
        self.pack = pack
        self.job.leaf_size = pack.leaf_size
        self.job.n_features, self.job.n_measured = len(pack.scale), pack.n_measured
        self.job.centre = <real*>address(pack.centre)
        self.job.scale = <real*>address(pack.scale)
        self.job.origins = <real*>address(pack.origins)
        self.job.matrices = <real*>address(pack.matrices)
        self.job.patterns = <real*>address(pack.patterns)
        self.job.row = <int64_t*>address(pack.row)
        self.job.packed = <real*>address(pack.packed)
        self.job.norms = <real*>address(pack.norms)
        self.job.stretch = <real*>address(pack.stretch)
        self.job.tags = <real*>address(pack.tags)
        self.job.nodes = <Node*>address(pack.nodes)
        self.job.largest_norm = <real*>address(pack.largest_norm)
        self.job.least_stretch = <real*>address(pack.least_stretch)
        self.job.boxes = <real*>address(pack.boxes)
        self.job.boxed = <int64_t*>address(pack.boxed)
        self.job.n_boxed = len(pack.boxed)

    def run(
        self,
        const real[:, ::1] queries,
        tags,
        ignored,
        const int64_t[::1] roots,
        Py_ssize_t first_class,
        const int64_t[::1] profiles,
        const real[::1] rates,
        const real[::1] weights,
        const real[:, ::1] values,
        Py_ssize_t n_split,
        Py_ssize_t largest,
        bint is_signed,
        accuracy,
        int n_threads,
    ):
        cdef Job job = self.job
        job.profiles, job.rates, job.n_knots = &profiles[0], &rates[0], rates.shape[0]
        job.family, job.weights, job.is_signed = profiles[0], &weights[0], is_signed
        job.values = NULL
        job.n_values, job.n_split, job.n_ignored = 0, 0, 0
        if values is not None and not largest:
            job.values, job.n_values, job.n_split = &values[0, 0], values.shape[1], n_split
        job.n_columns = largest + job.n_values + job.n_split * (job.n_features - job.n_measured)
        job.least_rate = min_element(job.rates, job.rates + job.n_knots)[0]
        job.rounding, job.tolerance, job.relative_tolerance, job.negligible = accuracy
        if job.origins:
            job.origins += first_class * job.n_features
            job.matrices += first_class * job.n_features * job.n_features
        if tags is None:
            job.tags = NULL
        if ignored is not None:  # a box bounds no such distance, and each direction adds its error
            job.n_ignored, job.n_boxed = ignored.shape[1], 0
            job.rounding *= 1 + 2 * job.n_ignored

        cdef Output out
        out.n_queries, out.n_roots = queries.shape[0], roots.shape[0]
        sums = np.empty((job.n_knots, out.n_roots, out.n_queries))
        nearest = np.empty((out.n_roots, out.n_queries))
        columns = np.empty((*sums.shape[:2], job.n_columns, out.n_queries), self.pack.scale.dtype)
        slots = np.empty_like(columns[0]) if largest else None
        out.sums, out.nearest = <double*>address(sums), <double*>address(nearest)
        out.columns, out.slots = <real*>address(columns), <real*>address(slots)

        cdef Py_ssize_t stride = tile_vectors(&job) + 64  # keeps prefetchers off each other's lines
        scratch = np.empty((n_threads * stride + 1) * sizeof(vec), np.uint8)
        cdef vec* memory = <vec*>((<uintptr_t>address(scratch) // sizeof(vec) + 1) * sizeof(vec))

        # A task is one tile against some of the roots. No sum is shared between tasks, so
        # neither their size nor the thread count changes a bit of the result.
        cdef Py_ssize_t task, n_tiles = (out.n_queries + TILE - 1) // TILE
        cdef Py_ssize_t parts = min(out.n_roots, 1 + 32 * n_threads // n_tiles)
        cdef Input given = Input(&queries[0, 0], <real*>address(tags), <real*>address(ignored))
        cdef Watch watch = started()
        for task in prange(n_tiles * parts, nogil=True, schedule="dynamic", num_threads=n_threads):
            run_tile(
                &job, &given, &out, memory + threadid() * stride,
                task % n_tiles * TILE, &roots[0],
                task // n_tiles * out.n_roots // parts,
                (task // n_tiles + 1) * out.n_roots // parts,
            )
            lap(&watch)
        report(&watch)
        return sums, nearest, columns, slots

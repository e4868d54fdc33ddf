"""A fast Gauss transform: patterns are spread onto a lattice, and queries gather from it.

setup.py compiles this file once for each instruction set. transform.py derives the method and its
error, and checks every shape that is assumed here.

Points are sorted into cells of a few nodes. All those in a cell share one window of nodes, so both
steps are small matrix products. The last feature runs along the lanes of vectors. A lattice has
three axes, and with fewer features the first ones are stubs.
"""

from cython.parallel cimport prange
from libc.math cimport M_LN2
from libc.stdint cimport uintptr_t
from libcpp.vector cimport vector

from parzen._core.simd cimport (
    LANES, ROWS, VECTORS, exp, exp2, fma, multiply_add, splat, total, vec
)
from parzen._core.watch cimport Watch, lap, report, started

import numpy as np

cdef enum:
    WINDOW = 40  # nodes along the last axis, and the most along any
    SPAN = WINDOW // LANES  # vectors
    WIDE = 2 + 3 * (LANES == 8)  # of those are taken at a time: as many as there are registers for
    BATCH = 24  # points: a multiple of LANES, ROWS and VECTORS


cdef struct Lattice:  # by axis
    Py_ssize_t p
    Py_ssize_t shape[3]
    Py_ssize_t window[3]
    Py_ssize_t cell[3]  # nodes
    Py_ssize_t n_cells[3]
    double origin[3]
    double scale[3]  # cells for each unit of a feature
    double rate  # a node k steps away gets 2 ** (-rate * k ** 2)
    vec* nodes


cdef struct Batch:  # some points of one cell
    Py_ssize_t size
    vec* corner  # of their window
    vec factors[3][BATCH][SPAN]  # by axis, point and node
    vec products[BATCH][SPAN]  # those of the second axis, times one of the first's
    vec lanes  # 0, 1, 2 and so on
    vec bends[SPAN]  # the last factor in the equation of `load`


cdef void sort_into_cells(
    const Lattice* lattice, const double* X, Py_ssize_t n, vector[int]* order, vector[int]* ends
) noexcept nogil:
    """The points in order of cell, and where each cell ends. Those outside come last."""
    cdef Py_ssize_t j, axis, key, p = lattice.p
    cdef Py_ssize_t outside = lattice.n_cells[0] * lattice.n_cells[1] * lattice.n_cells[2]
    cdef vector[int] keys = vector[int](n)
    cdef double place
    ends.assign(outside + 2, 0)
    order.resize(n)
    for j in range(n):
        key = 0
        for axis in range(3 - p, 3):
            place = (X[j * p + axis + p - 3] - lattice.origin[axis]) * lattice.scale[axis]
            if not 0 <= place < lattice.n_cells[axis]:
                key = outside
                break
            key = key * lattice.n_cells[axis] + <Py_ssize_t>place
        keys[j] = key
        ends[0][key + 1] += 1
    for key in range(outside):
        ends[0][key + 1] += ends[0][key]
    for j in range(n):
        order[0][ends[0][keys[j]]] = j
        ends[0][keys[j]] += 1


cdef inline void load(
    const Lattice* lattice, Batch* batch, Py_ssize_t key, const double* X, const int* rows
) noexcept nogil:
    """Find a batch's window, and each point's half kernel along each axis of it.

    Node l + s, with l a lane and s the start of a vector, takes only two exponentials a point:

        g(l + s - t) = g(l - t) * 2 ** (2 * rate * t * s) * 2 ** (-rate * s * (2 * l + s))
    """
    cdef Py_ssize_t axis, b, cell, offset = 0, stride = 1, p = lattice.p
    cdef vec places[BATCH]
    cdef vec ratios[BATCH]
    cdef vec firsts[BATCH]
    cdef vec x
    cdef double place, margin
    cdef int v
    for axis in range(2, 2 - p, -1):
        cell, key = key % lattice.n_cells[axis], key // lattice.n_cells[axis]
        offset, stride = offset + cell * lattice.cell[axis] * stride, stride * lattice.shape[axis]
        margin = (lattice.window[axis] - lattice.cell[axis] - 1) / 2.0
        for b in range(<int>BATCH // <int>LANES):
            places[b] = splat(0)
        for b in range(batch.size):
            place = (X[rows[b] * p + axis + p - 3] - lattice.origin[axis]) * lattice.scale[axis]
            (<double*>places)[b] = (place - cell) * lattice.cell[axis] + margin
        for b in range((batch.size + LANES - 1) // <int>LANES):
            ratios[b] = exp(places[b] * splat(2 * M_LN2 * lattice.rate * <int>LANES))
        for b in range((batch.size + VECTORS - 1) // <int>VECTORS):
            for v in range(VECTORS):
                x = batch.lanes - splat((<double*>places)[b * VECTORS + v])
                firsts[b * VECTORS + v] = x * x * splat(-lattice.rate)
            exp2(firsts + b * VECTORS, VECTORS)
        for b in range(batch.size):
            x = firsts[b]
            for v in range(SPAN):
                batch.factors[axis][b][v] = x * batch.bends[v]
                x = x * splat((<double*>ratios)[b])
    batch.corner = lattice.nodes + offset // <int>LANES


cdef inline void multiply(Batch* batch, Py_ssize_t plane, const double* weights) noexcept nogil:
    cdef Py_ssize_t b
    cdef vec factor
    cdef int v
    for b in range(batch.size):
        factor = splat((<double*>batch.factors[0][b])[plane] * (weights[b] if weights else 1))
        for v in range(SPAN):
            batch.products[b][v] = batch.factors[1][b][v] * factor


cdef inline void spread_batch(
    const Lattice* lattice, Batch* batch, const double* weights, Py_ssize_t first, Py_ssize_t step
) noexcept nogil:
    """Add to every step-th plane of the window, from the first."""
    cdef Py_ssize_t j, k, plane = first, row = lattice.shape[2] // <int>LANES
    cdef vec block[ROWS * WIDE]
    cdef vec* out
    cdef int r, v
    while plane < lattice.window[0]:
        multiply(batch, plane, weights)
        for j in range(lattice.window[1] // <int>ROWS):
            for k in range(<int>SPAN // <int>WIDE):
                out = batch.corner + (plane * lattice.shape[1] + j * ROWS) * row + k * WIDE
                for r in range(ROWS):
                    for v in range(WIDE):
                        block[r * WIDE + v] = out[r * row + v]
                multiply_add(
                    block, &batch.factors[2][0][k * WIDE], <double*>batch.products + j * ROWS,
                    batch.size, 1, WINDOW, WIDE, WIDE, SPAN
                )
                for r in range(ROWS):
                    for v in range(WIDE):
                        out[r * row + v] = block[r * WIDE + v]
        plane += step


cdef inline void gather_batch(const Lattice* lattice, Batch* batch, vec* sums) noexcept nogil:
    """Each point's sum, still spread across the lanes of a vector."""
    cdef Py_ssize_t b, k, plane, row = lattice.shape[2] // <int>LANES
    cdef vec block[ROWS * WIDE]
    cdef int r, v
    for b in range(BATCH):
        sums[b] = splat(0)
    for plane in range(lattice.window[0]):
        multiply(batch, plane, NULL)
        for b in range((batch.size + ROWS - 1) // <int>ROWS):
            for k in range(<int>SPAN // <int>WIDE):
                for r in range(ROWS * WIDE):
                    block[r] = splat(0)
                multiply_add(
                    block, batch.corner + plane * lattice.shape[1] * row + k * WIDE,
                    <double*>batch.products[b * ROWS], lattice.window[1], WINDOW, 1, WIDE, WIDE, row
                )
                for r in range(ROWS):
                    for v in range(WIDE):
                        sums[b * ROWS + r] = fma(
                            block[r * WIDE + v], batch.factors[2][b * ROWS + r][k * WIDE + v],
                            sums[b * ROWS + r]
                        )


cdef inline void on_line(
    Batch* batch, const int* rows, const double* weights, double* out
) noexcept nogil:
    """Either step with one feature, where a window is a single row."""
    cdef Py_ssize_t b
    cdef vec nodes[SPAN]
    cdef vec x
    cdef int v
    for v in range(SPAN):
        nodes[v] = batch.corner[v]
    for b in range(batch.size):
        x = splat(0 if out else weights[rows[b]] if weights else 1)
        for v in range(SPAN):
            if out:
                x = fma(nodes[v], batch.factors[2][b][v], x)
            else:
                nodes[v] = fma(x, batch.factors[2][b][v], nodes[v])
        if out:
            out[rows[b]] = total(x)
    for v in range(0 if out else SPAN):
        batch.corner[v] = nodes[v]


cdef void run(
    Lattice lattice, Py_ssize_t offset, const double* X, Py_ssize_t n, const double* weights,
    double* out, Py_ssize_t stripe, Py_ssize_t n_stripes
) noexcept nogil:
    """Gather into `out`; or without one, spread onto one stripe of the planes at an offset."""
    cdef vector[int] order, ends
    cdef Batch batch
    cdef vec sums[BATCH]
    cdef vec start
    cdef double shares[BATCH]
    cdef Py_ssize_t key, b, plane, at = 0
    lattice.nodes += offset
    for b in range(3 * BATCH * SPAN):
        (<vec*>batch.factors)[b] = splat(0)
    for b in range(BATCH * SPAN):
        (<vec*>batch.products)[b] = splat(0)
    for b in range(BATCH):  # a stub gives everything to its first node
        (<double*>batch.factors)[b * WINDOW] = 1
    for b in range(LANES):
        (<double*>&batch.lanes)[b] = b
    for b in range(SPAN):
        start = splat(b * LANES)
        start = start * fma(batch.lanes, splat(2), start)
        batch.bends[b] = exp(start * splat(-M_LN2 * lattice.rate))
    sort_into_cells(&lattice, X, n, &order, &ends)
    for key in range(<Py_ssize_t>ends.size() - 2):
        while at < ends[key]:
            batch.size = min(ends[key] - at, <Py_ssize_t>BATCH)
            load(&lattice, &batch, key, X, &order[at])
            if lattice.p == 1:
                on_line(&batch, &order[at], weights, out)
            elif out:
                gather_batch(&lattice, &batch, sums)
                for b in range(batch.size):
                    out[order[at + b]] = total(sums[b])
            else:
                for b in range(batch.size):
                    shares[b] = weights[order[at + b]] if weights else 1
                plane = key // (lattice.n_cells[1] * lattice.n_cells[2]) * lattice.cell[0]
                plane = (stripe + plane * (n_stripes - 1)) % n_stripes
                spread_batch(&lattice, &batch, shares, plane, n_stripes)
            at += batch.size


def transform(
    const double[:, ::1] X, const double[::1] weights, const double[:, ::1] queries,
    origin, scale, n_cells, cells, windows, double rate, Py_ssize_t n_parts, Py_ssize_t chunk,
    int n_threads
):
    """Sum_j weights[j] * sum_z g(X[j] - z) * g(q - z) over the nodes z, and 0 outside the cells.

    Patterns are spread in parts, each on a lattice of its own, or else threads take turns among
    the planes of one. Either way, their number changes no bit.
    """
    cdef Lattice lattice
    cdef Py_ssize_t axis, task, start, size = 1, n = X.shape[0], m = queries.shape[0]
    cdef Py_ssize_t p = X.shape[1], n_stripes = n_threads if p == 3 and n_parts == 1 else 1
    lattice.p, lattice.rate = p, rate
    for axis in range(3):
        lattice.n_cells[axis], lattice.cell[axis], lattice.window[axis] = 1, 1, 1
        if axis >= 3 - p:
            f = axis + p - 3
            lattice.origin[axis], lattice.scale[axis] = origin[f], scale[f]
            lattice.n_cells[axis], lattice.cell[axis] = n_cells[f], cells[f]
            lattice.window[axis] = windows[f]
        lattice.shape[axis] = (lattice.n_cells[axis] - 1) * lattice.cell[axis]
        lattice.shape[axis] += lattice.window[axis]
        size *= lattice.shape[axis]
    size //= <int>LANES
    cdef double[::1] memory = np.zeros((n_parts * size + 1) * LANES)
    lattice.nodes = <vec*>((<uintptr_t>&memory[0] // sizeof(vec) + 1) * sizeof(vec))
    result = np.zeros(m)
    cdef double[::1] out = result
    cdef const double* shares = NULL
    if weights is not None:
        shares = &weights[0]
    cdef int n_spreading = min(n_threads, n_parts * n_stripes)
    cdef Watch spreading = started(), gathering
    with nogil:
        for task in prange(n_parts * n_stripes, num_threads=n_spreading, schedule="dynamic"):
            start = task // n_stripes * n // n_parts
            run(
                lattice, task // n_stripes * size, &X[start, 0],
                (task // n_stripes + 1) * n // n_parts - start, shares + start if shares else NULL,
                NULL, task % n_stripes, n_stripes
            )
            lap(&spreading)
    report(&spreading)
    with nogil:
        for task in range(1, n_parts):
            for start in range(size):
                lattice.nodes[start] = lattice.nodes[start] + lattice.nodes[task * size + start]
        gathering = started()
        for task in prange((m + chunk - 1) // chunk, num_threads=n_threads, schedule="dynamic"):
            start = task * chunk
            run(lattice, 0, &queries[start, 0], min(chunk, m - start), NULL, &out[start], 0, 1)
            lap(&gathering)
    report(&gathering)
    return result

"""Puts rows in k-d tree order, and packs them with a bounding box for each node."""

from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libcpp.algorithm cimport nth_element

import numpy as np

cdef enum:
    SAMPLE = 24  # rows that choose a node's feature
    ROUNDS = 64  # of quickselect, before a slower method with no bad case takes over


cdef packed struct Entry:
    float key
    int64_t row


cdef inline Py_ssize_t middle(Py_ssize_t start, Py_ssize_t stop, Py_ssize_t leaf) noexcept nogil:
    """Where a node splits, so that every leaf but the last is full."""
    return start + ((stop - start + leaf - 1) // leaf + 1) // 2 * leaf


cdef inline bint precedes(const Entry& a, const Entry& b) noexcept nogil:
    return a.key < b.key


cdef inline Py_ssize_t partition(
    Entry* entries, Py_ssize_t start, Py_ssize_t stop, float pivot, bint inclusive
) noexcept nogil:
    """Move keys below the pivot to the front. With no branch, this is thrice nth_element's pace."""
    cdef Py_ssize_t i, front = start
    cdef Entry entry
    for i in range(start, stop):
        entry = entries[i]
        entries[i] = entries[front]
        entries[front] = entry
        front += entry.key <= pivot if inclusive else entry.key < pivot
    return front


cdef void select(Entry* entries, Py_ssize_t start, Py_ssize_t nth, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t cut, _
    cdef float a, b, pivot
    for _ in range(ROUNDS):
        if nth == start or nth == stop:
            return
        a, b = entries[start].key, entries[stop - 1].key
        pivot = max(min(a, b), min(max(a, b), entries[(start + stop) // 2].key))
        cut = partition(entries, start, stop, pivot, False)
        if cut == start:  # the pivot is the least key: split off its ties instead
            cut = partition(entries, start, stop, pivot, True)
            if cut >= nth:
                return
        if cut <= nth:
            start = cut
        else:
            stop = cut
    nth_element(entries + start, entries + nth, entries + stop, precedes)


cdef void split(
    const float* keys, Py_ssize_t n_rows, Py_ssize_t n_keys, Entry* entries, Py_ssize_t start,
    Py_ssize_t stop, Py_ssize_t leaf, int levels
) noexcept nogil:
    """Split a run at the median of its widest key, and so on down."""
    if stop - start <= leaf or levels == 0:
        return
    cdef Py_ssize_t i, k, widest = 0, step = (stop - start + SAMPLE - 1) // SAMPLE
    cdef float x, mean, spread, most = -1
    for k in range(n_keys):
        mean, spread, i = 0, 0, start
        while i < stop:
            mean += keys[k * n_rows + entries[i].row]
            i += step
        mean, i = mean / ((stop - start + step - 1) // step), start
        while i < stop:
            x = keys[k * n_rows + entries[i].row] - mean
            spread += x * x
            i += step
        if spread > most:
            widest, most = k, spread
    for i in range(start, stop):
        entries[i].key = keys[widest * n_rows + entries[i].row]
    cdef Py_ssize_t cut = middle(start, stop, leaf)
    select(entries, start, cut, stop)
    split(keys, n_rows, n_keys, entries, start, cut, leaf, levels - 1)
    split(keys, n_rows, n_keys, entries, cut, stop, leaf, levels - 1)


def spatial_order(
    const floating[:, :] X, const int64_t[::1] rows, const int64_t[::1] bounds,
    const int64_t[::1] features, const double[::1] centre, const double[::1] scale,
    Py_ssize_t leaf, int n_threads
):
    """Reorder each run rows[bounds[g]:bounds[g + 1]], so that each leaf of it is compact."""
    cdef Py_ssize_t i, k, f, g, cut, n = X.shape[0], n_keys = features.shape[0]
    cdef double key
    cdef float[:, ::1] keys = np.empty((n_keys, n), np.float32)
    result = np.empty(rows.shape[0], [("key", np.float32), ("row", np.int64)])
    result["row"] = rows
    cdef Entry[::1] entries = result
    with nogil:
        for i in prange(n, num_threads=n_threads, schedule="static"):
            for k in range(n_keys):
                f = features[k]
                key = (X[i, f] - centre[f]) * scale[f]
                keys[k, i] = min(max(key, -1e15), 1e15) if key == key else 0
        for g in prange(bounds.shape[0] - 1, num_threads=n_threads, schedule="dynamic"):
            split(&keys[0, 0], n, n_keys, &entries[0], bounds[g], bounds[g + 1], leaf, 1)
        # Each half is a task of its own, or one large class would use one thread.
        for g in prange(2 * bounds.shape[0] - 2, num_threads=n_threads, schedule="dynamic"):
            cut = min(middle(bounds[g // 2], bounds[g // 2 + 1], leaf), bounds[g // 2 + 1])
            split(
                &keys[0, 0], n, n_keys, &entries[0], cut if g % 2 else bounds[g // 2],
                bounds[g // 2 + 1] if g % 2 else cut, leaf, -1
            )
    return result["row"].copy()


cdef Py_ssize_t link(
    int64_t[:, ::1] nodes, Py_ssize_t node, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t leaf
) noexcept nogil:
    """Write a subtree in preorder, and return the node after it."""
    nodes[node, 0], nodes[node, 1], nodes[node, 2] = start, stop, 0
    if stop - start <= leaf:
        return node + 1
    cdef Py_ssize_t cut = middle(start, stop, leaf)
    nodes[node, 2] = link(nodes, node + 1, start, cut, leaf)
    return link(nodes, nodes[node, 2], cut, stop, leaf)


def build_nodes(const int64_t[::1] bounds, Py_ssize_t leaf):
    """Each class's root, and every node as (start, stop, second child or 0)."""
    cdef Py_ssize_t g, node = 0, n_classes = bounds.shape[0] - 1
    roots = np.empty(n_classes, np.int64)
    nodes = np.empty((2 * (bounds[n_classes] // leaf + n_classes), 3), np.int64)
    cdef int64_t[::1] root_view = roots
    cdef int64_t[:, ::1] node_view = nodes
    for g in range(n_classes):
        root_view[g] = node
        node = link(node_view, node, bounds[g], bounds[g + 1], leaf)
    return roots, nodes[:node]


def pack(
    const floating[:, ::1] X, const int64_t[::1] row, const floating[::1] centre,
    const floating[::1] scale, const floating[::1] stretch, const int64_t[:, ::1] nodes,
    const int64_t[::1] boxed, Py_ssize_t n_measured, int n_threads
):
    """The packed patterns and their norms; each node's box, largest norm and least stretch."""
    cdef Py_ssize_t node, slot, f, b, right, n_nodes = nodes.shape[0], p = X.shape[1]
    cdef floating x
    cdef double norm
    dtype = np.float32 if floating is float else np.float64
    arrays = (
        np.empty((row.shape[0], p), dtype),
        np.empty(row.shape[0], dtype),
        np.empty((n_nodes, boxed.shape[0], 2), dtype),
        np.zeros(n_nodes, dtype),
        np.ones(n_nodes, dtype),
    )
    cdef floating[:, ::1] packed = arrays[0]
    cdef floating[:, :, ::1] box = arrays[2]
    cdef floating[::1] norms = arrays[1], largest = arrays[3], least = arrays[4]
    cdef bint stretched = stretch is not None

    with nogil:
        for node in prange(n_nodes, num_threads=n_threads, schedule="static"):
            if nodes[node, 2]:
                continue
            for b in range(boxed.shape[0]):
                box[node, b, 0], box[node, b, 1] = INFINITY, -INFINITY
            for slot in range(nodes[node, 0], nodes[node, 1]):
                norm = 0
                for f in range(n_measured, p):
                    packed[slot, f] = X[row[slot], f]
                for f in range(n_measured):
                    x = (X[row[slot], f] - centre[f]) * scale[f]
                    packed[slot, f] = -2 * x
                    norm = norm + <double>x * x
                norms[slot] = norm
                largest[node] = max(largest[node], norms[slot])
                if stretched:
                    least[node] = min(least[node], stretch[slot])
                for b in range(boxed.shape[0]):
                    box[node, b, 0] = min(box[node, b, 0], X[row[slot], boxed[b]])
                    box[node, b, 1] = max(box[node, b, 1], X[row[slot], boxed[b]])
        for node in range(n_nodes - 1, -1, -1):
            right = nodes[node, 2]
            if right:
                least[node] = min(least[node + 1], least[right])
                for b in range(boxed.shape[0]):
                    box[node, b, 0] = min(box[node + 1, b, 0], box[right, b, 0])
                    box[node, b, 1] = max(box[node + 1, b, 1], box[right, b, 1])
    return arrays


def pack_values(
    const floating[:, ::1] values, const floating[:, ::1] X, Py_ssize_t p, const int64_t[::1] row,
    const floating[::1] weights, Py_ssize_t multiple, int n_threads
):
    """Weighted values by slot, then their products with X's first p columns, then zeros."""
    cdef Py_ssize_t slot, c, f, m = values.shape[1]
    cdef Py_ssize_t width = (m * (1 + p) + multiple - 1) // multiple * multiple
    result = np.empty((row.shape[0], width), np.float32 if floating is float else np.float64)
    cdef floating[:, ::1] out = result
    cdef floating value
    for slot in prange(row.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        for c in range(m):
            value = values[row[slot], c] * weights[slot]
            out[slot, c] = value
            for f in range(p):
                out[slot, m + c * p + f] = value * X[row[slot], f]
        for c in range(m * (1 + p), width):
            out[slot, c] = 0
    return result

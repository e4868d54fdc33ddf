"""Parzen windows on a grid: binned sums of a loss's slopes g and curvatures h, and their blur.

A window is a row of `axes`, padded with −1, and its answer in a cell is Σ K·g / (Σ K·h + λ). Rows
name their bin on each axis in `codes`, by (axis, row). If an axis `is_blurred`, the kernel runs
along all its bins but the last.

Several *chains* of fits can be kept side by side. Chain c never sees the rows from `bounds[c]` to
`bounds[c + 1]`, which judge it; a single chain sees them all. `slopes` are by (row, chain,
channel): g for each target, then h for each. `_committee/corrections` makes the shapes that are
assumed here.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, isinf, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from parzen._core.bisect cimport count_below

import numpy as np

cdef enum:
    RUN = 1024  # rows whose cells are found at a time, in the first-level cache
    CHAINS = 3  # the most
    LINE = 8  # numbers in a line of the cache
    UNKNOWN = 65535  # the code of an infinite cell, for which no window answers

n_chains = CHAINS


cdef struct Grid:
    const uint16_t* codes
    const int64_t* sizes
    const uint8_t* is_blurred
    const int64_t* bounds
    const double* slopes
    Py_ssize_t n_rows, n_chains, n_channels, most_axes


def binned(
    const double[:, :] X, const int64_t[::1] columns, const int64_t[::1] sizes,
    const uint8_t[::1] is_blurred, const int64_t[::1] starts, const double[::1] marks, int n_threads
):
    """Codes by (axis, row). An axis's marks ascend from its start: if it is blurred, the upper ends
    of its bins, and otherwise their values, among which a gap is infinity. What is left goes in the
    last bin."""
    cdef uint16_t[:, ::1] codes = np.empty((columns.shape[0], X.shape[0]), np.uint16)
    cdef Py_ssize_t i, a, code
    cdef double* first
    cdef double x
    for a in prange(columns.shape[0], nogil=True, schedule="dynamic", num_threads=n_threads):
        first = <double*>&marks[starts[a]]
        for i in range(X.shape[0]):
            x = INFINITY if isnan(X[i, columns[a]]) else X[i, columns[a]]
            code = count_below(first, sizes[a] - 1, x)
            if not is_blurred[a] and code < sizes[a] - 1 and first[code] != x:
                code = sizes[a] - 1
            codes[a, i] = UNKNOWN if isinf(X[i, columns[a]]) else code
    return np.asarray(codes)


def looked_up(
    const uint16_t[:, ::1] codes, const int64_t[::1] sizes, const int64_t[:, ::1] windows,
    const int64_t[::1] starts, const double[:, ::1] answers, int n_threads
):
    """By (row, target), the sum of the windows' answers. Each one's cells follow its start."""
    cdef double[:, ::1] totals = np.zeros((codes.shape[1], answers.shape[1]))
    cdef Py_ssize_t run, w, start, n = codes.shape[1], k = answers.shape[1]
    cdef Grid grid = Grid(&codes[0, 0], &sizes[0], NULL, NULL, NULL, n, 1, k, windows.shape[1])
    for run in prange((n + RUN - 1) // <int>RUN, nogil=True, num_threads=n_threads):
        start = run * RUN
        for w in range(windows.shape[0]):
            add_answers(&grid, &windows[w, 0], start, &answers[starts[w], 0], &totals[start, 0])
    return np.asarray(totals)


cdef void add_answers(
    const Grid* grid, const int64_t* axes, Py_ssize_t start, const double* answers, double* totals
) noexcept nogil:
    cdef int32_t cells[RUN]
    cdef Py_ssize_t i, t, k = grid.n_channels, count = min(<Py_ssize_t>RUN, grid.n_rows - start)
    locate(grid, axes, start, count, cells)
    for i in range(count):
        if cells[i] >= 0 and k == 1:
            totals[i] += answers[cells[i]]
        elif cells[i] >= 0:
            for t in range(k):
                totals[i * k + t] += answers[cells[i] * k + t]


cdef Py_ssize_t cell_count(const Grid* grid, const int64_t* axes) noexcept nogil:
    cdef Py_ssize_t a, count = 1
    for a in range(grid.most_axes):
        count *= grid.sizes[axes[a]] if axes[a] >= 0 else 1
    return count


cdef inline void locate(
    const Grid* grid, const int64_t* axes, Py_ssize_t start, Py_ssize_t count, int32_t* cells
) noexcept nogil:
    """The cells of some rows, or −1 for a query with an unknown code."""
    cdef Py_ssize_t a, i
    cdef const uint16_t* codes
    cdef int32_t size
    cdef bint is_lost
    memset(cells, 0, count * sizeof(int32_t))
    for a in range(grid.most_axes):
        if axes[a] >= 0:
            codes, size = grid.codes + axes[a] * grid.n_rows + start, grid.sizes[axes[a]]
            for i in range(count):
                is_lost = (cells[i] < 0) | (codes[i] == UNKNOWN)
                cells[i] = -1 if is_lost else cells[i] * size + codes[i]


cdef inline void add_rows(
    double** tables, const int32_t* cells, const double* slopes, Py_ssize_t count,
    Py_ssize_t n_chains, Py_ssize_t n_channels
) noexcept nogil:
    cdef Py_ssize_t i, c, t
    cdef double* cell
    cdef double first, second
    for i in range(count):
        for c in range(n_chains):
            cell = tables[c] + (cells[i] * n_chains + c) * n_channels
            for t in range(0, n_channels, 2):  # in pairs, which make one vector
                first, second = cell[t] + slopes[t], cell[t + 1] + slopes[t + 1]
                cell[t], cell[t + 1] = first, second
            slopes += n_channels


cdef void scatter(const Grid* grid, const int64_t* axes, double* seen, double* held) noexcept nogil:
    """By (cell, chain, channel), sum the slopes of the rows that a chain sees, and of the rest."""
    cdef int32_t cells[RUN]
    cdef double* tables[CHAINS]
    cdef Py_ssize_t fold, c, start, count, width = grid.n_chains * grid.n_channels
    memset(seen, 0, cell_count(grid, axes) * width * sizeof(double))
    memset(held, 0, cell_count(grid, axes) * width * sizeof(double))
    for fold in range(grid.n_chains):
        for c in range(grid.n_chains):
            tables[c] = held if c == fold and grid.n_chains > 1 else seen
        start = grid.bounds[fold]
        while start < grid.bounds[fold + 1]:
            count = min(<Py_ssize_t>RUN, grid.bounds[fold + 1] - start)
            locate(grid, axes, start, count, cells)
            if grid.n_chains == CHAINS and grid.n_channels == 2:  # constants unroll the loops
                add_rows(tables, cells, grid.slopes + start * width, count, CHAINS, 2)
            else:
                add_rows(
                    tables, cells, grid.slopes + start * width, count, grid.n_chains,
                    grid.n_channels
                )
            start += count


cdef double* blurred(
    const Grid* grid, const int64_t* axes, double* table, double* spare
) noexcept nogil:
    """Convolve each blurred axis with (½, 1, ½), a binomial's Gaussian. Both arrays are used."""
    cdef Py_ssize_t a, i, _, line, n_lines = 1
    cdef Py_ssize_t step = cell_count(grid, axes) * grid.n_chains * grid.n_channels
    cdef const double* source
    cdef double* target
    for a in range(grid.most_axes):
        if axes[a] < 0:
            break
        line, step = step, step // grid.sizes[axes[a]]
        if grid.is_blurred[axes[a]]:
            source, target = table, spare
            for _ in range(n_lines):
                for i in range(step):
                    target[i] = source[i] + source[i + step] / 2
                for i in range(step, line - 2 * step):
                    target[i] = source[i] + (source[i - step] + source[i + step]) / 2
                for i in range(line - 2 * step, line - step):
                    target[i] = source[i] + source[i - step] / 2
                memcpy(target + line - step, source + line - step, step * sizeof(double))
                source += line
                target += line
            table, spare = spare, table
        n_lines *= grid.sizes[axes[a]]
    return table


def blur(
    double[:, ::1] table, const int64_t[::1] sizes, const uint8_t[::1] is_blurred,
    const int64_t[::1] axes
):
    """One window's table by (cell, channel), under its kernel. The table is used up."""
    cdef Grid grid = Grid(
        NULL, &sizes[0], &is_blurred[0], NULL, NULL, 0, 1, table.shape[1], axes.shape[0]
    )
    cdef double[:, ::1] spare = np.empty_like(table)
    cdef double* result = blurred(&grid, &axes[0], &table[0, 0], &spare[0, 0])
    return np.asarray(table if result == &table[0, 0] else spare)


cdef void judge(
    const Grid* grid, const int64_t* axes, const double* ridges, Py_ssize_t n_ridges, double rate,
    double largest, double* memory, double* gains
) noexcept nogil:
    """For each λ, Σ g·a − h·a² / 2 over the held-out rows, where a is their chain's step."""
    cdef Py_ssize_t entry, t, r, k = grid.n_channels // 2
    cdef Py_ssize_t n_entries = cell_count(grid, axes) * grid.n_chains
    cdef double* held = memory + 2 * n_entries * grid.n_channels
    cdef double step
    scatter(grid, axes, memory, held)
    cdef double* seen = blurred(grid, axes, memory, memory + n_entries * grid.n_channels)
    for entry in range(n_entries):
        for t in range(2 * k * entry, 2 * k * entry + k):
            if held[t + k]:
                for r in range(n_ridges):
                    step = min(max(rate * seen[t] / (seen[t + k] + ridges[r]), -largest), largest)
                    gains[r] += step * (held[t] - held[t + k] * step / 2)


cdef void move(
    const Grid* grid, const int64_t* axes, Py_ssize_t start, const double* steps,
    const double* before, double* after, bint are_odds
) noexcept nogil:
    cdef int32_t cells[RUN]
    cdef Py_ssize_t i, c, t, k = grid.n_channels // 2
    cdef Py_ssize_t count = min(<Py_ssize_t>RUN, grid.n_rows - start)
    cdef const double* step
    cdef double total
    locate(grid, axes, start, count, cells)
    for i in range(count):
        for c in range(grid.n_chains):
            step, total = steps + (cells[i] * grid.n_chains + c) * k, 1
            for t in range(k if are_odds else 0):
                total += before[t] * (step[t] - 1)
            for t in range(k):
                after[t] = before[t] * step[t] / total if are_odds else before[t] + step[t]
            before += k
            after += k


def slopes_at(
    const double[:, :, ::1] fits, const double[:, ::1] targets, const double[::1] weights,
    bint are_odds, int n_threads
):
    """Of a log loss in the logits if the fits are probabilities, and otherwise of half a square."""
    cdef Py_ssize_t i, c, t, k = targets.shape[1]
    cdef double[:, :, ::1] slopes = np.empty((fits.shape[0], fits.shape[1], 2 * k))
    cdef double fit
    for i in prange(fits.shape[0], nogil=True, schedule="static", num_threads=n_threads):
        for c in range(fits.shape[1]):
            for t in range(k):
                fit = fits[i, c, t]
                slopes[i, c, t] = weights[i] * (targets[i, t] - fit)
                slopes[i, c, k + t] = weights[i] * (max(fit * (1 - fit), 1e-12) if are_odds else 1)
    return np.asarray(slopes)


cdef class Windows:
    """Some rows, binned, with their slopes."""

    cdef Grid grid
    cdef object kept

    def __init__(
        self, const uint16_t[:, ::1] codes, const int64_t[::1] sizes, const uint8_t[::1] is_blurred,
        const int64_t[::1] bounds, const double[:, :, ::1] slopes, Py_ssize_t most_axes
    ):
        self.kept = codes, sizes, is_blurred, bounds, slopes
        self.grid = Grid(
            &codes[0, 0], &sizes[0], &is_blurred[0], &bounds[0], &slopes[0, 0, 0],
            slopes.shape[0], slopes.shape[1], slopes.shape[2], most_axes
        )

    def gains(
        self, const int64_t[:, ::1] windows, const double[::1] ridges, double rate, double largest,
        int n_threads
    ):
        """By (window, λ), what a step of `rate` × the answer, cut to ±`largest`, would gain."""
        cdef Grid* grid = &self.grid
        cdef Py_ssize_t w, most = 0, n_ridges = ridges.shape[0]
        for w in range(windows.shape[0]):
            most = max(most, cell_count(grid, &windows[w, 0]) * grid.n_chains * grid.n_channels)
        cdef double[:, ::1] memory = np.empty((n_threads, 3 * most + LINE))
        cdef double[:, ::1] gains = np.zeros((windows.shape[0], n_ridges + LINE))
        for w in prange(windows.shape[0], nogil=True, schedule="dynamic", num_threads=n_threads):
            judge(
                grid, &windows[w, 0], &ridges[0], n_ridges, rate, largest, &memory[threadid(), 0],
                &gains[w, 0]
            )
        return np.asarray(gains)[:, :n_ridges]

    def sums(self, const int64_t[::1] axes):
        """By (cell, chain, channel), under the kernel. Those of several sets of rows add up."""
        cdef Grid* grid = &self.grid
        shape = cell_count(grid, &axes[0]), grid.n_chains, grid.n_channels
        cdef double[:, :, ::1] first = np.empty(shape), second = np.empty(shape)
        cdef double* result
        with nogil:
            scatter(grid, &axes[0], &first[0, 0, 0], &second[0, 0, 0])
            result = blurred(grid, &axes[0], &first[0, 0, 0], &second[0, 0, 0])
        return np.asarray(first if result == &first[0, 0, 0] else second)

    def moved(
        self, const int64_t[::1] axes, const double[:, :, ::1] steps, const double[:, :, ::1] fits,
        bint are_odds, int n_threads
    ):
        """Fits by (row, chain, target), after their cells' steps: factors on odds, or terms."""
        cdef double[:, :, ::1] after = np.empty_like(fits)
        cdef Py_ssize_t run, n_runs = (fits.shape[0] + RUN - 1) // <int>RUN
        for run in prange(n_runs, nogil=True, schedule="static", num_threads=n_threads):
            move(
                &self.grid, &axes[0], run * RUN, &steps[0, 0, 0], &fits[run * RUN, 0, 0],
                &after[run * RUN, 0, 0], are_odds
            )
        return np.asarray(after)

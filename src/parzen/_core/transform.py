"""Gaussian sums in linear time, for up to three features, each with a proof that it is accurate.

In units of sigma, a Gaussian is the convolution of two narrower ones:

    exp(−(x − q)² / 2) = √(2 / π) ∫ exp(−(x − z)²) exp(−(q − z)²) dz

along each axis. The integral is taken as a sum over a lattice of nodes z. So each pattern is spread
once onto the nodes near it, and each query gathers once from the nodes near it. Every term is
positive, and there are two errors:

- The integrand is a Gaussian of width ½, whose lattice sum is off by a *relative*
  2 exp(−π² / 2 STEP²), however far apart x and q are.
- A window of radius r leaves out terms of at most exp(−r² − (d − r)²) ≤ exp(−r²), an *absolute*
  error.

A sum is kept only if the second is negligible beside it. Other queries are left to the exact loop.
"""

import math
from collections.abc import Iterator

import numpy as np

from parzen._core import runtime
from parzen._core.binning import extent
from parzen._core.expansion import CROWDED, expanded

MAX_FEATURES = 3
STEP = 0.45  # sigmas between nodes: a relative 5e-11 for each axis
# By the number of features, the nodes along each axis of a cell and of the window around it.
CELLS = {1: np.array([8]), 2: np.array([4, 8]), 3: np.array([4, 4, 8])}
WINDOWS = {1: np.array([40]), 2: np.array([40, 40]), 3: np.array([32, 32, 40])}
NEGLIGIBLE = 2e-10  # of a sum: the part of the accuracy contract that windows may use up
MAX_NODES = 2**24  # in one lattice, which bounds the memory
MAX_CELLS = 2**12  # along one axis; with more, rounding would blur a point's place
MAX_PARTS, CHUNK = 8, 2**14  # of the patterns, and queries at a time, so that a sort stays in cache
CELL_QUERIES = 16  # but so many for each cell if that is more, so that batches are full
PROBES = 256  # queries that show where their bulk lies

# Costs, in nanoseconds on one core. Only their ratios matter.
POINT_COSTS = {1: 12.0, 2: 60.0, 3: 900.0}
NODE_COST, CALL_COST = 2.0, 1e5
PAIR_COST = 0.4  # in the exact loop


def radius(p: int) -> float:
    """The least distance, in sigmas, from a point to a node outside its window."""
    return float((WINDOWS[p] - CELLS[p] + 1).min()) / 2 * STEP


def least_share(p: int) -> float:
    """Of the total weight: a sum that is at least this much is accurate.

    Two windows have two ends on each axis, and the terms beyond an end add up to less than
    exp(−r²) times the integral's own sum.
    """
    return 4 * p * math.exp(-(radius(p) ** 2)) / NEGLIGIBLE


def cost(p: int, n_points: int, n_nodes: float) -> float:
    return CALL_COST + n_points * POINT_COSTS[p] + n_nodes * NODE_COST


def gauss_sums(
    X: np.ndarray,
    loads: list[np.ndarray | None],
    queries: np.ndarray,
    scale: np.ndarray,
    neighbours: float,
    n_threads: int,
) -> np.ndarray:
    """Σ_j load_j exp(−|(q − x_j) × scale|² / 2) by (load, query), where None is a load of ones.

    It is 0 where the exact loop would be faster, if that meets about so many `neighbours` a query.
    """
    p, sums = X.shape[1], None
    for sources, targets, origin, n_cells in _regions(X, queries, scale, neighbours):
        some, near, grid = X[sources], queries[targets], (origin, scale, n_cells)
        found = [
            _transform(some, None if load is None else load[sources], near, *grid, n_threads)
            for load in loads
        ]
        if isinstance(targets, slice):
            sums = np.array(found) if len(found) > 1 else found[0][None]
        else:
            sums = np.zeros((len(loads), len(queries))) if sums is None else sums
            sums[:, targets] = found
    if sums is None:
        return np.zeros((len(loads), len(queries)))
    sums *= (STEP * math.sqrt(2 / math.pi)) ** p
    return sums


def _transform(
    X: np.ndarray,
    load: np.ndarray | None,
    queries: np.ndarray,
    origin: np.ndarray,
    scale: np.ndarray,
    n_cells: np.ndarray,
    n_threads: int,
) -> np.ndarray:
    p, n_nodes, n_all = X.shape[1], _n_nodes(n_cells), int(n_cells.prod())
    if p == 1 and len(X) + len(queries) > CROWDED * n_nodes:
        n_steps = n_all * int(CELLS[p][0])
        return expanded(X[:, 0], load, queries[:, 0], origin[0], scale[0], STEP, n_steps, n_threads)
    n_parts = int(np.clip(len(X) * POINT_COSTS[p] / (4 * cost(p, 0, n_nodes)), 1, MAX_PARTS))
    n_parts = 2 ** int(math.log2(n_parts)) if p < MAX_FEATURES else 1
    lattice = origin, scale / (STEP * CELLS[p]), n_cells, CELLS[p], WINDOWS[p]
    chunk = max(CHUNK, min(CELL_QUERIES * n_all, len(queries) // 4 + 1))
    return runtime.vectorised("lattice").transform(
        X, load, queries, *lattice, STEP**2 / math.log(2), n_parts, chunk, n_threads
    )


def _n_nodes(n_cells: np.ndarray) -> float:
    return float(((n_cells - 1.0) * CELLS[len(n_cells)] + WINDOWS[len(n_cells)]).prod())


def _regions(
    X: np.ndarray, queries: np.ndarray, scale: np.ndarray, neighbours: float
) -> Iterator[tuple[np.ndarray | slice, np.ndarray | slice, np.ndarray, np.ndarray]]:
    """Patterns, queries, and the origin and the number of cells of a lattice that serves them.

    One that would be mostly empty is halved, so that outliers and gaps cost nothing.
    """
    p = X.shape[1]
    reach, nothing = math.sqrt(2) * radius(p) / scale, np.zeros(p)  # a kernel is exp(−r²) there
    pending: list[tuple[np.ndarray | slice, np.ndarray | slice]] = [(slice(None), slice(None))]
    while pending:
        sources, targets = pending.pop()
        some, near = X[sources], queries[targets]
        exact = len(near) * min(len(some), neighbours) * PAIR_COST
        if exact < cost(p, len(some) + len(near), 0):
            continue
        ours, theirs = extent(some, None, nothing), extent(near, None, nothing)
        low = np.maximum(np.maximum(ours[0], theirs[0]) - reach, np.minimum(ours[0], theirs[0]))
        high = np.minimum(np.minimum(ours[1], theirs[1]) + reach, np.maximum(ours[1], theirs[1]))
        if (low > high).any():
            continue
        with np.errstate(over="ignore"):
            n_cells = np.floor(((high - low) * (scale / (STEP * CELLS[p]))).clip(max=1e50)) + 1
        n_nodes = _n_nodes(n_cells)
        is_full = n_nodes * NODE_COST < cost(p, len(some) + len(near), 0)
        if (is_full or n_cells.max() <= 2 * WINDOWS[p].max() / CELLS[p].min()) and (
            n_nodes <= MAX_NODES and n_cells.max() <= MAX_CELLS
        ):
            if cost(p, len(some) + len(near), n_nodes) < exact:
                yield sources, targets, low, n_cells.astype(np.int64)
            continue
        f = int((n_cells * CELLS[p]).argmax())
        x, q = some[:, f], near[:, f]
        # Where outliers stretch the box, the cut goes beside the bulk instead of through the void.
        bulk = np.sort(q[:: len(q) // PROBES + 1])
        cut = np.clip(low[f] / 2 + high[f] / 2, bulk[0] - reach[f], bulk[-1] + reach[f])
        if not (
            theirs[0, f] < cut < theirs[1, f]
            or ours[0, f] < cut - reach[f]
            or ours[1, f] > cut + reach[f]
        ):
            continue
        for is_source, is_target in (
            (x < cut + reach[f], q < cut),
            (x >= cut - reach[f], q >= cut),
        ):
            if not (is_source.all() and is_target.all()):
                pending.append((_subset(sources, is_source), _subset(targets, is_target)))


def _subset(rows: np.ndarray | slice, is_kept: np.ndarray) -> np.ndarray:
    return np.flatnonzero(is_kept) if isinstance(rows, slice) else rows[is_kept]

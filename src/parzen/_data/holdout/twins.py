"""Near copies: a few rows that lie far closer to each other than to any other row.

Among rows scattered at random in d dimensions, k × d × log(r[k + 1] / r[k]) is exponentially
distributed, where r[k] is the distance to the k-th neighbour. A row's first k neighbours are its
twins if that jump is both threefold and far beyond chance.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.packing import neighbourly_order
from parzen._core.sums import Patterns
from parzen._data.summaries import coordinate_spreads

JUMP = 3.0  # a lattice's shells are at most twice as far as the one before
SURPRISE = 7.0  # nats: by chance, about one row in a hundred has such a jump
NEIGHBOURS = 28  # looked at; so up to about two dozen rows can be twins
CHUNK = 4096  # neighbouring rows searched at a time, which keeps the cost linear
N_PROBES = 96  # rows that are looked at first. If none has twins, too few do to matter
REACH = 1.5  # times the typical width of a set of twins: where a query counts as one of them


class Twins(NamedTuple):
    codes: np.ndarray  # the same for rows that are twins
    scale: np.ndarray  # by column, what distances were measured in
    radius: float  # in those units; 0 if no row has twins


def find_twins(X: np.ndarray, coded: list[int], n_threads: int | None) -> Twins:
    """X holds distinct rows with no gaps."""
    order = np.r_[np.setdiff1d(range(X.shape[1]), coded), coded].astype(np.intp)
    Z, n = X[:, order] if coded else X, len(X)
    some = Z[:: n // CHUNK + 1]
    spread = coordinate_spreads(some, np.ones(len(some)), len(coded), robust=True)
    scale = 1 / np.where(spread > 1e-290, spread, np.inf)
    alone = Twins(np.arange(n), scale[np.argsort(order)], 0.0)
    if n < NEIGHBOURS // 2 or not scale.any():
        return alone

    def neighbours(rows: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _neighbours(Z, scale, len(coded), rows, among, n_threads)

    distances = neighbours(np.arange(0, n, n // N_PROBES + 1), np.arange(n))[1]
    dimension = _dimension(distances)
    if not _count_twins(distances, dimension).any():
        return alone
    leaf = -(-n // -(-n // CHUNK))
    with np.errstate(over="ignore", invalid="ignore"):
        order = neighbourly_order((Z - Z[n // 2]) * scale, leaf)
    pairs, widths = [], []
    for chunk in map(np.sort, np.split(order, range(leaf, n - NEIGHBOURS, leaf))):
        others, distances = neighbours(chunk, chunk)
        counts = _count_twins(distances, dimension)
        is_twin = np.arange(others.shape[1]) < counts[:, None]
        pairs.append((chunk.repeat(counts), others[is_twin]))
        widths.append(distances[counts > 0, counts[counts > 0] - 1])
    if not len(width := np.concatenate(widths)):
        return alone
    first, second = np.hstack(pairs)
    links = coo_array((np.ones(len(first)), (first, second)), (n, n)).tocsr()
    codes = connected_components(links.multiply(links.T), directed=False)[1]  # both must agree
    return Twins(codes.astype(np.intp), alone.scale, REACH * float(np.median(width)))


def _neighbours(
    Z: np.ndarray,
    scale: np.ndarray,
    n_coded: int,
    rows: np.ndarray,
    among: np.ndarray,
    n_threads: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """For each of some rows, the nearest others and their distances, nearest first."""
    k, d = min(NEIGHBOURS, len(among) - 1), Z.shape[1] - n_coded
    geometry = Geometry(Z[among] if len(among) < len(Z) else Z, scale, n_coded=n_coded, tags=among)
    others = np.empty((len(rows), k), np.intp)
    knots = Knots([Profile.GAUSSIAN], [1 / np.count_nonzero(scale)])
    for block in Patterns(geometry).blocks(
        Z[rows], knots, tags=rows, largest=k, n_threads=n_threads
    ):
        others[block.rows] = among[np.asarray(block.sources)[0].T]
    distances = np.empty(others.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        for rank in range(k):
            steps = Z[others[:, rank]] - Z[rows]
            steps[:, d:] = steps[:, d:] != 0
            distances[:, rank] = np.linalg.norm(steps * scale, axis=1)
    order = np.argsort(distances, axis=1, kind="stable")
    distances = np.nan_to_num(distances, nan=np.inf).clip(1e-150, 1e150)
    return np.take_along_axis(others, order, 1), np.take_along_axis(distances, order, 1)


def _dimension(distances: np.ndarray) -> float:
    """Levina and Bickel's estimate, from the farther half of the neighbours."""
    outer = np.log(distances[:, distances.shape[1] // 2 :])
    growth = np.median(
        np.diff(outer, axis=1).clip(max=np.log(JUMP))
        @ np.arange(distances.shape[1] // 2 + 1, distances.shape[1])
    ) / (outer.shape[1] - 1)
    return 1 / max(float(growth), 1e-3)


def _count_twins(distances: np.ndarray, dimension: float) -> np.ndarray:
    """For each row, the number of neighbours before its most surprising jump, or 0."""
    jumps = np.diff(np.log(distances), axis=1)
    surprises = jumps * np.arange(1, distances.shape[1]) * dimension * (jumps >= np.log(JUMP))
    return np.where(surprises.max(axis=1) > SURPRISE, surprises.argmax(axis=1) + 1, 0)

"""Near copies: a few rows that lie far closer to each other than chance would put them.

Among rows scattered at random in d dimensions, the *surprise* k × d × log(r[k + 1] / r[k]) is
exponentially distributed, where r[k] is the distance to the k-th neighbour. A row's first k
neighbours are its twins if that jump is surprising. The more rows have such a jump, the less each
has to show.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from parzen._data.holdout.neighbours import CHUNK, Space

MOST_TWINS = 48  # of one row. A larger set is a cluster, unless the user names it as a group
# Levels of surprise, each with the least jump that must go with it. At the first, a row needs no
# support from others: chance gives it to one row in a thousand, and no lattice's shells are as far
# apart.
SURPRISES = np.array([7, 5, 4, 3, 2, 1.5, 1, 0.6])
JUMPS = np.log(np.geomspace(3, 1.15, len(SURPRISES)))
# The share of the rows, beyond chance, that must reach each level.
LEAST_SHARE = np.linspace(0, 0.5, len(SURPRISES))
SURE_PROBES = 3  # with twins, before a long table is searched: chance gives one in ten tables one
SHARED = 0.5  # twins' targets differ at most this much as the next rows' do, or they share no noise
SAME = 1e-9  # in standard deviations: the radius within which copies are looked for
CROWD = 1 / 3  # of the table: a larger set could not be held out in one of three folds
REACH = 1.5  # times the typical width of a set of twins: where a query counts as one of them


class Twins(NamedTuple):
    codes: np.ndarray  # the same for rows that are twins
    scale: np.ndarray  # by column, what distances were measured in
    radius: float  # in those units; 0 if no row has twins

    @property
    def unit_scale(self) -> np.ndarray:
        """By column, the factor that puts twins within 1 of each other."""
        return self.scale / max(self.radius, SAME)


def find_twins(space: Space, rows: np.ndarray, probed: np.ndarray, y: np.ndarray) -> Twins:
    """Among some distinct rows. `probed` are the distances from a few to their neighbours."""
    n = len(space.Z)
    alone = Twins(np.arange(n), space.scale[np.argsort(space.columns)], 0.0)
    dimension = _dimension(probed)
    levels = _levels(*_jumps(probed, dimension))
    shown = _count_twins(probed, dimension, levels)
    if np.count_nonzero(shown) < min(1 + n // CHUNK, SURE_PROBES):
        return alone
    most = shown.max()
    pairs, widths, beyond = [], [], []
    for chunk in space.chunks(rows):
        others, distances = space.neighbours(
            chunk, chunk, min(most + most // 2 + 3, probed.shape[1])
        )
        counts = _count_twins(distances, dimension, levels)
        pairs.append((chunk.repeat(counts), others[np.arange(others.shape[1]) < counts[:, None]]))
        beyond.append(others[np.arange(len(chunk)), counts].repeat(counts))
        widths.append(distances[np.arange(len(chunk)), counts - 1].repeat(counts))
    first, second = np.hstack(pairs)
    if not len(first):
        return alone
    near, far = (_disagreement(y[first], y[other]) for other in (second, np.concatenate(beyond)))
    if near > SHARED * far + 1e-300:
        return alone
    links = coo_array((np.ones(len(first)), (first, second)), (n, n))
    codes = connected_components(links, directed=False)[1].astype(np.intp)
    # Links that chain into a crowd are a lattice or a curve, and no set of twins.
    is_crowd = np.bincount(codes)[codes] > min(2 * MOST_TWINS, CROWD * n)
    if not len(width := np.concatenate(widths)[~is_crowd[first]]):
        return alone
    codes = np.where(is_crowd, n + alone.codes, codes)
    return Twins(
        np.unique(codes, return_inverse=True)[1], alone.scale, REACH * float(np.median(width))
    )


def _disagreement(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.mean(a != b if a.ndim == 1 else abs(a - b)))


def _jumps(distances: np.ndarray, dimension: float) -> tuple[np.ndarray, np.ndarray]:
    jumps = np.diff(np.log(distances[:, : MOST_TWINS + 1]), axis=1)
    return jumps, jumps * np.arange(1, jumps.shape[1] + 1) * dimension


def _dimension(distances: np.ndarray) -> float:
    """Levina and Bickel's estimate, in which no one jump counts for much."""
    surprises = _jumps(distances, 1)[1]
    growth = np.minimum(surprises, 4 * np.median(surprises.mean(axis=1))).mean(axis=0)
    return 1 / max(float(np.median(growth)), 1e-3)


def _levels(jumps: np.ndarray, surprises: np.ndarray) -> np.ndarray:
    """For each rank, the last level that far more rows reach than chance would bring there."""
    reached = ((surprises[..., None] > SURPRISES) & (jumps[..., None] > JUMPS)).mean(axis=0)
    chance = np.exp(-SURPRISES)
    excess = (reached - chance - 2 * np.sqrt(chance * (1 - chance) / len(jumps))) / (1 - chance)
    return ((excess > LEAST_SHARE) * np.arange(len(SURPRISES))).max(axis=1)


def _count_twins(distances: np.ndarray, dimension: float, levels: np.ndarray) -> np.ndarray:
    """For each row, the number of neighbours before its most surprising jump, or 0."""
    jumps, surprises = _jumps(distances, dimension)
    levels = levels[: jumps.shape[1]]
    surprises = surprises * ((surprises > SURPRISES[levels]) & (jumps > JUMPS[levels]))
    return np.where(surprises.any(axis=1), surprises.argmax(axis=1) + 1, 0)

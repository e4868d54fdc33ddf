"""Rows that were made up between two others of their class, as oversampling makes them.

Such a row is a copy of both its ends, and would vouch for either. Measured rows seldom lie
on a line between two others, except on a lattice or where all the rows around them do.
"""

import math

import numpy as np

from parzen._data.holdout.neighbours import Space
from parzen._data.holdout.sampling import GOLDEN

NEIGHBOURS = 32
STRAIGHT = 1e-4  # radians: wider than float32's rounding
SIMPLE = 24  # a row at a fraction of the way with no larger denominator lies on a lattice
MAX_PASSES = 6  # each thins the lines out, and so brings farther ends within reach
CHANCE = math.comb(NEIGHBOURS, 2) * STRAIGHT / math.pi  # that a row in a plane lies between two
LEAST_PROBES = 3  # that must lie between others, beyond so many times as many as chance gives


def interpolated(space: Space, classes: np.ndarray, probed: np.ndarray) -> np.ndarray:
    """A mask of the rows. `probed` are the nearest neighbours of the probes."""
    is_made = np.zeros(len(classes), bool)
    suspects = space.probes[_is_between(space, space.probes, probed[:, :NEIGHBOURS])]
    if len(suspects) < LEAST_PROBES or len(suspects) < LEAST_PROBES * (1 + _chance(space, probed)):
        return is_made
    for k in np.unique(classes[suspects]):
        for _ in range(MAX_PASSES):
            before = is_made.sum()
            for chunk in space.chunks(np.flatnonzero((classes == k) & ~is_made)):
                if len(chunk) > 3:
                    others = space.neighbours(chunk, chunk, NEIGHBOURS)[0]
                    is_made[chunk] = _is_between(space, chunk, others)
            if is_made.sum() == before:
                break
    return is_made


def _chance(space: Space, probed: np.ndarray) -> float:
    """The probes that lie between others by chance. Each dimension past a plane makes it rarer."""
    steps = space.steps(space.probes, probed[:, 0])[:, : len(space.scale) - space.n_coded]
    dimension = np.linalg.matrix_rank(np.nan_to_num(steps), rtol=STRAIGHT)
    return len(steps) * CHANCE * STRAIGHT ** max(int(dimension) - 2, 0)


def _is_between(space: Space, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Opposite directions have opposite shadows on any line, so sorting finds them."""
    steps = space.steps(rows[:, None], others)[..., : len(space.scale) - space.n_coded]
    lengths = np.linalg.norm(steps, axis=2) + 1e-300
    steps /= lengths[..., None]
    shadows = np.einsum("ikf,f->ik", steps, 1 + np.arange(steps.shape[2]) * GOLDEN % 1)
    order = np.argsort(abs(shadows), axis=1)
    steps = np.take_along_axis(steps, order[..., None], 1)
    lengths = np.take_along_axis(lengths, order, 1)
    is_opposite = np.linalg.norm(steps[:, 1:] + steps[:, :-1], axis=2) < STRAIGHT
    is_opposite &= np.count_nonzero(steps[:, 1:], axis=2) > 1
    multiples = (lengths[:, 1:] / (lengths[:, 1:] + lengths[:, :-1]))[
        is_opposite, None
    ] * np.arange(1, SIMPLE + 1)
    is_opposite[is_opposite] = (abs(multiples - np.rint(multiples)) > STRAIGHT).all(axis=1)
    n_lines = 1 + (np.diff(np.sort(abs(shadows), axis=1), axis=1) > STRAIGHT).sum(axis=1)
    return is_opposite.any(axis=1) & (n_lines > 2)

"""Other weights that the rows might have had: a Bayesian bootstrap, which draws for whole groups."""

import numpy as np

from parzen._data.holdout import sampled
from parzen._data.rows import Rows

N_REPLICAS = 32  # which give a standard error to an eighth of itself
LEAST = 1e-12  # of a draw, since every weight must stay positive


def multipliers(n_observations: np.ndarray, seed: int = 0) -> np.ndarray:
    """By (replica, item), for items that each hold so many observations. Their mean is 1."""
    size = N_REPLICAS, len(n_observations)
    draws = np.random.default_rng(seed).standard_gamma(n_observations, size)
    return np.maximum(draws / n_observations, LEAST)


def reweighted(rows: Rows, most: int) -> tuple[Rows, np.ndarray]:
    """Up to so many of the rows, and weights by (replica, row) that vary as all of theirs would.

    A row that is a group alone holds as many observations as its key says.
    """
    some = sampled(rows, most)
    _, first, groups, sizes = np.unique(np.asarray(some.groups), True, True, True)
    thinning = len(np.unique(np.asarray(rows.groups))) / len(first)
    held = np.where(sizes == 1, np.asarray(some.keys)[first], 1) * thinning
    return some, some.weights * multipliers(held).take(groups, axis=1)

"""Other weights that the rows might have had: a Bayesian bootstrap, by whole groups."""

import numpy as np

from parzen._data.rows import Rows
from parzen._density.sample.thinning import thinned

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
    some = thinned(rows, most)
    _, first, groups = np.unique(np.asarray(some.groups), return_index=True, return_inverse=True)
    alone = (np.asarray(some.keys) * some.weights / rows.weights[some.ids])[first]
    is_alone = np.bincount(np.asarray(rows.groups))[np.asarray(some.groups)[first]] == 1
    held = np.where(is_alone, alone, len(np.unique(np.asarray(rows.groups))) / len(first))
    return some, some.weights * multipliers(held).take(groups, axis=1)

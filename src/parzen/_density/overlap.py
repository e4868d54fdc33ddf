"""The squared distance ∫ g² between two classes, where g = π₁ f₁ − π₂ f₂.

Each class is halved, which gives two independent estimates a and b of g. Then
∫ a g + ∫ b g − ∫ a b is ∫ g² less ∫ (a − g)(b − g), so its bias is only the square of theirs. An
integral against g is a mean over the other half's rows, and one against a density is a mean over
its draws.
"""

import itertools

import numpy as np

from parzen._data.holdout import sampled
from parzen._data.rows import Rows
from parzen._density.fit import fit_density
from parzen._density.model.axis import Axis
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._density.sample.observed import distinct, shuffled_folds, unrounded
from parzen._density.sample.resolution import resolution
from parzen._density.sample.tally import Tally
from parzen.kernels import NAMED

MAX_QUERIES = 2**14  # rows of half a class at which the densities are taken
DRAWS = 12  # a power of 2


def squared_distance(
    X: np.ndarray, codes: np.ndarray, n_threads: int | None
) -> tuple[float, float]:
    """In a unit whose logarithm comes with it. For equal classes it may be a little negative."""
    axes, columns = [Axis()] * X.shape[1], [resolution(Tally.of(x, None)) for x in X.T]
    options = Options("auto", NAMED["gaussian"], 1, axes, "auto", "auto", 1, n_threads)
    classes = [distinct(Given(X[codes == k], None, None), n_threads) for k in (0, 1)]
    classes = [unrounded(rows, columns, axes, False) for rows in classes]
    if not all(np.ptp(np.asarray(rows.groups)) for rows in classes):
        raise ValueError("A class's rows are all identical, so it has no density.")
    halves = [shuffled_folds(rows, 2) == 0 for rows in classes]
    priors = np.bincount(codes) / len(X) * [1, -1]  # with their signs in g
    fits = [
        [_fitted(rows, half, options), _fitted(rows, ~half, options)]
        for rows, half in zip(classes, halves, strict=True)
    ]
    logs, factors = [], []
    for side, k in itertools.product((0, 1), (0, 1)):
        some = sampled(classes[k].take(halves[k] ^ bool(side)), MAX_QUERIES)
        queries = np.r_[some.X, fits[k][1 - side].even_sample(DRAWS)]
        logs.append([pair[side].log_density(queries, n_threads) for pair in fits])
        shares = some.weights / some.weights.sum()
        factors.append(priors[k] * np.r_[shares, np.full(2**DRAWS, -0.5 / 2**DRAWS)])
    unit = (joined := np.hstack(logs)).max()
    return float(np.einsum("k,ki,i", priors, np.exp(joined - unit), np.hstack(factors))), unit


def _fitted(rows: Rows, is_held: np.ndarray, options: Options) -> Density:
    rows = rows.take(~is_held) if np.count_nonzero(~is_held) > 1 else rows
    return fit_density(Given(rows.X, rows.weights, None), options).built()

"""A pointwise confidence band, from *replicas*: the recipe, built again from reweighted rows.

The replicas also vary what the search might have chosen otherwise, which shows the bias. On the
scale of √f the error of a density f is nearly normal, with a standard deviation s, so the band is

    (√f ∓ t s)²
"""

import numpy as np
from scipy.special import stdtrit

from parzen._density.answers.grid import light, marks, on_line, spaced
from parzen._density.model.axis import within_turn
from parzen._density.model.density import Density
from parzen._density.model.slices import partial_log_density

# Times the replicas' variance, for the warps and the numbers of clusters, which they all share. It
# was set by the coverage of Marron and Wand's smooth mixtures at 300 rows.
UNVARIED = 1.3
POINTS_EACH, LEAST_POINTS = 2, 256  # on a line: for each of the density's marks, and in all


class Spread:
    """The standard error of √f. On a line it is found once, on a grid."""

    def __init__(self, density: Density, replicas: list[Density]) -> None:
        self.density, self.replicas, self.grid = density, replicas, None
        if len(density.axes) == density.n_features == 1:
            x = spaced(
                found := marks(light(density), 0), max(POINTS_EACH * len(found), LEAST_POINTS)
            )
            self.grid = x, _deviation(np.sqrt([on_line(own, x, 1) for own in replicas]))

    def __call__(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        if self.grid is None:
            logs = np.array([partial_log_density(own, X, n_threads) for own in self.replicas])
            return _deviation(np.exp(logs / 2))
        x = within_turn(self.density.axes, X)[:, 0]
        return np.nan_to_num(np.interp(x, *self.grid, left=0, right=0))

    def band(self, X: np.ndarray, level: float, n_threads: int | None) -> np.ndarray:
        """By (side, row)."""
        logs = partial_log_density(self.density, X, n_threads)
        steps = stdtrit(len(self.replicas) - 1, (1 + level) / 2) * self(X, n_threads)
        roots, heights = np.exp(logs / 2), np.exp(logs)
        low, high = np.square(np.maximum(roots - steps, 0)), np.square(roots + steps)
        high = high if self.density.axes else np.minimum(high, 1)  # a probability
        return np.array([np.minimum(low, heights), np.maximum(high, heights)])


def _deviation(roots: np.ndarray) -> np.ndarray:
    unit = roots.max(axis=0).clip(1e-300)
    return np.sqrt(UNVARIED * (roots / unit).var(axis=0, ddof=1)) * unit

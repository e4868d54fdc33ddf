"""The distribution function of one column of levels that have an order."""

from typing import NamedTuple

import numpy as np

from parzen._density.answers.counts import likeliest_runs
from parzen._density.model.density import Density
from parzen._density.model.levels import LEAST_SEEN


class LevelCdf(NamedTuple):
    chances: np.ndarray  # by code

    @classmethod
    def of(cls, density: Density) -> LevelCdf:
        chances = np.exp(
            density.log_density(np.arange(density.n_levels[0], dtype=float)[:, None], 1)
        )
        return cls(chances / chances.sum())

    def cdf(self, x: np.ndarray) -> np.ndarray:
        below = np.concatenate(([0], self.chances.cumsum()[:-1], [1]))
        return below[np.arange(len(self.chances)).searchsorted(x, "right")]

    def ppf(self, q: np.ndarray) -> np.ndarray:
        seen = np.flatnonzero(self.chances > LEAST_SEEN)
        return seen[self.chances[seen].cumsum()[:-1].searchsorted(q)].astype(np.float64)

    def intervals(self, mass: float) -> np.ndarray:
        starts, stops = likeliest_runs(self.chances, self.chances, mass)
        return np.column_stack((starts, stops - 1)).astype(np.float64)

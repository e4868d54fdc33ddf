"""A fitted density: a weighted sum of mixtures, which may differ in their warps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from parzen._core.knots import Profile
from parzen._data.summaries import log_total
from parzen._density.model.axis import Axis, within_turn
from parzen._density.model.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Density:
    members: list[Mixture]
    shares: np.ndarray  # of the mass, by member

    @classmethod
    def of(cls, members: list[Mixture]) -> Density:
        """With each member's share in proportion to the sum of its weights."""
        totals = np.array([member.weights.sum() for member in members])
        return cls(members, totals / totals.sum())

    def saved(self) -> dict[str, Any]:
        return {"members": [member.saved() for member in self.members], "shares": self.shares}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Density:
        return cls([Mixture.load(member) for member in state["members"]], state["shares"])

    @property
    def axes(self) -> list[Axis]:
        """For the support and the periods. A later member may end sooner."""
        return self.members[0].axes

    @property
    def n_levels(self) -> tuple[int, ...]:
        """Of each column of levels. Those come after the columns that have axes."""
        return levels.n_levels if (levels := self.members[0].levels) else ()

    @property
    def n_features(self) -> int:
        return len(self.axes) + len(self.n_levels)

    @property
    def profile(self) -> Profile:
        return self.members[0].kernel.profile

    def log_density(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        X = within_turn(self.axes, X)
        if len(self.members) == 1:
            return self.members[0].log_density(X, n_threads)
        logs = np.array([member.log_density(X, n_threads) for member in self.members])
        return log_total(logs + np.log(self.shares)[:, None])

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        noise = self.members[0].kernel.draw(rng, n, self.n_features)
        return self._draws(np.sort(rng.random(n)), noise).take(rng.permutation(n), axis=0)

    def even_sample(self, power: int) -> np.ndarray:
        """2 ** power draws that are always the same, and spread more evenly than random ones."""
        n, p, rng = 2**power, self.n_features, np.random.default_rng(0)
        if self.profile == Profile.GAUSSIAN and p <= qmc.Sobol.MAXDIM:
            noise = ndtri(qmc.Sobol(p, rng=rng).random_base2(power) + 2.0**-31)
        else:
            noise = self.members[0].kernel.draw(rng, n, p)
        return self._draws((np.arange(n) + 0.5) / n, noise)

    def _draws(self, levels: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The kernels lie end to end from 0 to 1, and each of the ascending levels picks one."""
        X, starts = np.empty(noise.shape), np.r_[0, self.shares.cumsum()[:-1]]
        bounds = np.r_[levels.searchsorted(starts), len(levels)]
        for k, member in enumerate(self.members):
            if (rows := slice(bounds[k], bounds[k + 1])).start < rows.stop:
                ends = member.weights.cumsum()
                places = (levels[rows] - starts[k]) / self.shares[k] * ends[-1]
                X[rows] = member.draws(np.searchsorted(ends[:-1], places, "right"), noise[rows])
        return X

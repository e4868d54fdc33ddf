"""What a user gave: the rows, and the settings to fit them with."""

import math
from typing import Any, NamedTuple

import numpy as np

from parzen._core.knots import Profile
from parzen._data.summaries import are_whole, effective_size
from parzen._density.model.axis import Axis
from parzen.kernels import Kernel, as_kernel

FEW_ROWS = 10  # an effective sample size
MANY_ROWS = 1000  # one at which tempering would move under 1e-10 of the mass
LIGHTEST = 0.05  # the quantile of some weights that shows whether they count rows


class Given(NamedTuple):
    X: np.ndarray  # within the support, and within one turn of any period; NaN is a gap
    weights: np.ndarray | None  # positive
    groups: np.ndarray | None

    def n_counted(self) -> float:
        """How many rows they are. A table of counts has weights of 1, and stands for the sum of its
        weights. A survey's are all far larger, and then there are no more rows than were given."""
        if self.weights is None:
            return len(self.X)
        if not are_whole(self.weights):
            return effective_size(self.weights)
        return max(len(self.X), self.weights.sum() / np.quantile(self.weights, LIGHTEST) ** 2)

    def few_rows(self) -> float:
        """The effective size of weights that are not whole, if it may be small; else infinity."""
        weights = self.weights
        if weights is None or weights.sum() > MANY_ROWS * weights.max() or are_whole(weights):
            return math.inf
        return effective_size(weights)

    def tempered(self) -> Given:
        """Weights that are worth only a few rows cannot show how wide the density is. So they are
        given up to one more row, which is shared evenly among all."""
        if self.weights is None or (size := self.few_rows()) == math.inf:
            return self
        extra = (1 - size / len(self.X)) ** 2 / (1 + (size / FEW_ROWS) ** 4)
        return self._replace(weights=self.weights + self.weights.mean() * extra / size)

    def take(self, is_kept: np.ndarray) -> Given:
        """The rows of a mask. Groups that come down to one are no longer held out together."""
        if is_kept.all():
            return self
        X, weights, groups = (None if column is None else column[is_kept] for column in self)
        return Given(
            np.asarray(X),
            weights,
            None if groups is None or (groups == groups[:1]).all() else groups,
        )


class Options(NamedTuple):
    bandwidth: Any
    kernel: Kernel  # never a sharpened one, which is the Gaussian at another bandwidth
    sharpness: float
    axes: list[Axis]  # as `support`, `boundary` and `period` give them
    boundary: str
    adaptive: bool | str
    adjust: float
    n_threads: int | None
    n_levels: tuple[int, ...] = ()  # of each column of levels, which follow those that have axes

    @property
    def rule(self) -> str | None:
        return self.bandwidth if isinstance(self.bandwidth, str) else None

    @property
    def is_gaussian(self) -> bool:
        return self.kernel.profile == Profile.GAUSSIAN

    def saved(self) -> dict[str, Any]:
        return self._asdict() | {
            "kernel": self.kernel.saved(),
            "axes": list(map(Axis.saved, self.axes)),
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> Options:
        axes = list(map(Axis.load, state["axes"]))
        return cls(**state)._replace(kernel=as_kernel(state["kernel"]), axes=axes)

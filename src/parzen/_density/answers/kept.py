"""A density, with whatever has been worked out about it so far."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parzen._density.answers.cdf import Cdf
from parzen._density.answers.modes import DIP, RIPPLE, Climber, drawn_starts, line_starts
from parzen._density.answers.regions import Summits, drawn_levels, ranked_logs
from parzen._density.answers.typicality import HeldOutRanks
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._model.typicality import Ranks


class Answers:
    """`source` is what the density was fitted from. A marginal or a conditional has none."""

    def __init__(self, density: Density, source: tuple[Given, Options] | None) -> None:
        self.density, self.source = density, source
        self._kept: dict[Any, Any] = {}

    def saved(self) -> dict[str, Any]:
        source = self.source and (tuple(self.source[0]), self.source[1].saved())
        return {"density": self.density.saved(), "source": source}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Answers:
        source = state["source"] and (Given(*state["source"][0]), Options.load(state["source"][1]))
        return cls(Density.load(state["density"]), source)

    def _once[Kept](self, make: Callable[..., Kept], *arguments: Any) -> Kept:
        if make not in self._kept:
            self._kept[make] = make(self.density, *arguments)
        return self._kept[make]

    def distribution(self, n_threads: int | None) -> Cdf:
        return self._once(Cdf, n_threads)

    def summits(self, n_threads: int | None) -> Summits:
        return self._once(Summits, self.distribution(n_threads), n_threads)

    def levels(self, masses: np.ndarray, n_threads: int | None) -> np.ndarray:
        if len(self.density.axes) == 1:
            return np.vectorize(self.summits(n_threads).level, [float])(masses)
        return np.asarray(drawn_levels(self._once(ranked_logs, n_threads), masses))

    def modes(self, is_default: bool, n_threads: int | None) -> np.ndarray:
        climber = Climber(self.density, RIPPLE if is_default else DIP, n_threads)
        if len(self.density.axes) == 1:
            return climber.modes(*line_starts(self.summits(n_threads), climber.dip))
        return climber.modes(*drawn_starts(self.density, n_threads))

    def typicality(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """With no rows to rank a query among, it is ranked among draws."""
        if self.source:
            given, options = self.source
            return self._once(HeldOutRanks, given, options._replace(n_threads=n_threads))(
                X, n_threads
            )
        logs = self._once(ranked_logs, n_threads)
        return Ranks.of(logs, np.ones(len(logs)))(self.density.log_density(X, n_threads))

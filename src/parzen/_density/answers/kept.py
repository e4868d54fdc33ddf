"""A density, with whatever has been worked out about it so far."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from parzen._density.answers.band import Spread
from parzen._density.answers.cdf import Cdf
from parzen._density.answers.counts import (
    CountCdf,
    Steps,
    are_counts,
    completed,
    cut_between_counts,
)
from parzen._density.answers.modes import DIP, RIPPLE, Climber, drawn_starts
from parzen._density.answers.ordered import LevelCdf
from parzen._density.answers.regions import Summits, box_mass, drawn_levels, ranked_logs
from parzen._density.answers.typicality import HeldOutRanks
from parzen._density.fit import Recipe, as_fitted, fit_density
from parzen._density.model.axis import within_turn
from parzen._density.model.density import Density
from parzen._density.model.slices import among, by_known, marginal
from parzen._density.options import Given, Options
from parzen._density.sample.tally import Tally
from parzen._model.typicality import Ranks

MAX_BANDED = 100  # features, since every replica keeps its covariances
FEW_DRAWS = 11  # a power of 2: those that rank the rows which lack the same features


class Answers:
    """`source` is what the density was fitted from. A marginal or a conditional has none.

    `counts` has the features that are whole numbers, with their steps once those are known. If it
    is None, they are found from the source. `recipe` is not saved, since it is always chosen alike.
    """

    def __init__(
        self,
        built: Callable[[], Density],
        source: tuple[Given, Options] | None,
        counts: dict[int, Steps | None] | None,
        sketch: Density | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        self.recipe = recipe
        self._parent: tuple[Answers, Callable[[Density], Density | None]] | None = None
        self._built, self.source, self._counts, self.sketch = built, source, counts, sketch
        self._kept: dict[Any, Any] = {}

    @cached_property
    def density(self) -> Density:
        return self._built()

    @cached_property
    def counts(self) -> dict[int, Steps | None]:
        if self._counts is not None or not self.source:
            return self._counts or {}
        given, options = self.source
        columns = zip(given.X.T, options.axes, strict=False) if options.rule == "auto" else ()
        return dict.fromkeys(f for f, column in enumerate(columns) if are_counts(*column))

    def saved(self) -> dict[str, Any]:
        source = self.source and (tuple(self.source[0]), self.source[1].saved())
        counts = {f: None if source else tuple(self._steps(f, 1)) for f in self.counts}
        return {"density": self.density.saved(), "source": source, "counts": counts}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Answers:
        source = state["source"] and (Given(*state["source"][0]), Options.load(state["source"][1]))
        counts = {f: steps and Steps(*steps) for f, steps in state["counts"].items()}
        density = Density.load(state["density"])
        return cls(lambda: density, source, counts)

    def of(
        self, features: list[int], cut: Callable, density: Density, n_threads: int | None
    ) -> Answers:
        """For a marginal or a conditional density of some features, which `cut` made."""
        counts = {k: self._steps(f, n_threads) for k, f in enumerate(features) if f in self.counts}
        other = Answers(lambda: density, None, dict(counts))
        other._parent = self, cut
        return other

    @cached_property
    def replicas(self) -> list[Density]:
        if self._parent:
            parent, cut = self._parent
            return [found for own in parent.replicas if (found := cut(own))]
        if not self.source:
            raise ValueError(
                "A band needs the rows, which this density was saved without. Take the marginal or "
                "the conditional again, from the whole density."
            )
        given, options = self.source
        if given.X.shape[1] > MAX_BANDED:
            raise ValueError(
                f"A band takes a density that was fitted to at most {MAX_BANDED} features, not "
                f"{given.X.shape[1]:,}. Fit one to the features that you want."
            )
        recipe = self.recipe or fit_density(given, options).recipe
        return recipe.replicas(as_fitted(given, options))

    @cached_property
    def spread(self) -> Spread:
        return Spread(self.density, self.replicas)

    def _once[Kept](self, make: Callable[..., Kept], density: Density, *arguments: Any) -> Kept:
        if (key := (make, density)) not in self._kept:
            self._kept[key] = make(density, *arguments)
        return self._kept[key]

    @cached_property
    def _counted(self) -> Density:
        return cut_between_counts(self.density, list(self.counts))

    def _steps(self, feature: int, n_threads: int | None) -> Steps:
        if (steps := self.counts[feature]) is None:
            assert self.source
            given, density = self.source[0], self._counted
            if density.n_features == 1:
                smooth = self._once(Cdf, density, n_threads)
            else:
                smooth = Cdf(marginal(density, [feature]), n_threads)
            tally = Tally.of_known(x := given.X[:, feature], given.weights)
            known = np.average(~np.isnan(x), weights=given.weights)
            tally = completed(tally, known, smooth) if known < 1 else tally
            steps = self.counts[feature] = Steps.of(tally, given.n_counted() * known, smooth)
        return steps

    def distribution(self, n_threads: int | None) -> Cdf | CountCdf | LevelCdf:
        if self.density.n_levels:
            return LevelCdf.of(self.density)
        smooth = self._once(Cdf, self._counted, n_threads)
        return CountCdf(self._steps(0, n_threads), smooth) if self.counts else smooth

    def _summits(self, density: Density, n_threads: int | None) -> Summits:
        return self._once(Summits, density, self._once(Cdf, density, n_threads), n_threads)

    def intervals(self, mass: float, n_threads: int | None) -> np.ndarray:
        if isinstance(law := self.distribution(n_threads), LevelCdf):
            return law.intervals(mass)
        summits = self._summits(self._counted, n_threads)
        return (
            law.intervals(summits, mass) if isinstance(law, CountCdf) else summits.intervals(mass)
        )

    def probability(
        self,
        low: np.ndarray,
        high: np.ndarray,
        allowed: dict[int, np.ndarray],
        n_threads: int | None,
    ) -> float:
        """Of a box in the numbers, with some columns of levels held to the allowed codes."""
        low, high = low.copy(), high.copy()
        mass, density = among(self._counted, allowed) if allowed else (1.0, self._counted)
        for f in self.counts:
            if np.isfinite([low[f], high[f]]).any():
                low[f], high[f] = self._steps(f, n_threads).span(low[f], high[f])
        is_possible = all(map(len, allowed.values()))
        return is_possible * mass * box_mass(density, low, high, n_threads)

    def sample(self, n: int, rng: np.random.Generator, n_threads: int | None) -> np.ndarray:
        X = self._counted.sample(n, rng)
        for f in self.counts:
            X[:, f] = self._steps(f, n_threads).whole(X[:, f])
        return X

    def levels(self, masses: np.ndarray, n_threads: int | None) -> np.ndarray:
        if len(self.density.axes) == self.density.n_features == 1:
            return np.vectorize(self._summits(self.density, n_threads).level, [float])(masses)
        return np.asarray(drawn_levels(self._once(ranked_logs, self.density, n_threads), masses))

    def modes(self, is_default: bool, n_threads: int | None) -> np.ndarray:
        climber = Climber(self.density, RIPPLE if is_default else DIP, n_threads)
        if len(self.density.axes) == 1:
            return climber.on_line(self._summits(self.density, n_threads))
        return climber.modes(*drawn_starts(self.density, n_threads))

    def typicality(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """On the features that each row has. With too few rows to rank it among, among draws."""
        X, found, held_out = within_turn(self.density.axes, X), np.ones(len(X)), None
        if self.source:
            given, options = self.source[0], self.source[1]._replace(n_threads=n_threads)
            held_out = self._once(HeldOutRanks, self.density, given, options)
        for features, rows in by_known(~np.isnan(X)):
            if held_out and (ranks := held_out.ranks(features, n_threads)):
                found[rows] = ranks(held_out.scores(X[rows], n_threads))
            elif features:
                is_whole = len(features) == X.shape[1]
                density = self.density if is_whole else marginal(self.density, features)
                logs = (
                    self._once(ranked_logs, density, n_threads)
                    if is_whole
                    else ranked_logs(density, n_threads, FEW_DRAWS)
                )
                own = density.log_density(X[np.ix_(rows, features)], n_threads)
                found[rows] = Ranks.of(logs, np.ones(len(logs)))(own)
        return found

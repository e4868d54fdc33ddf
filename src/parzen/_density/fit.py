"""From rows and settings to a density, in two steps: choose a recipe, then build it."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from parzen._core.runtime import keep_freed_pages
from parzen._data.summaries import are_whole, effective_size
from parzen._data.weights import NEGLIGIBLE
from parzen._density.default.fit import can_blend, choose_blend
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._density.sample.tally import Tally
from parzen._density.textbook.fit import choose_textbook

FEW_ROWS = 10  # an effective sample size
RULES = ["auto", "sj", "isj", "iterative", "silverman", "scott", "lscv", "mlcv"]
WIDEST, NARROWEST = 1e300, 1e-290  # spans whose halves and hundredths are still ordinary floats


class Recipe[Rows](Protocol):
    """All that a search chose."""

    @property
    def bandwidth(self) -> np.ndarray:
        """By feature, or a covariance matrix."""

    def read(self, given: Given) -> Rows: ...

    def build(self, rows: Rows) -> Density: ...


class Fit(NamedTuple):
    recipe: Recipe
    density: Density


def is_blended(options: Options) -> bool:
    return options.rule == "auto" and options.adaptive is not False and can_blend(options)


def _tempered(weights: np.ndarray) -> np.ndarray:
    """Weights that are worth only a few rows cannot show how wide the density is. So they are given
    up to one more row, which is shared evenly among all."""
    if are_whole(weights):
        return weights
    size, n = effective_size(weights), len(weights)
    extra = (1 - size / n) ** 2 / (1 + (size / FEW_ROWS) ** 4)
    return weights + weights.mean() * (extra / size) if extra > NEGLIGIBLE * size else weights


def fit_density(given: Given, options: Options) -> Fit:
    """The density may share memory with the rows, and their order may change."""
    recipe, rows = choose(given, options)
    return Fit(recipe, recipe.build(rows))


def choose(given: Given, options: Options) -> tuple[Recipe, Any]:
    """A recipe, and the rows as it has read them."""
    if is_blended(options) and given.weights is not None:
        weights = _tempered(given.weights)
        given = given._replace(weights=weights).take(weights > NEGLIGIBLE * weights.mean())
    X, weights, _ = given
    is_needed = options.rule or (options.adaptive is True and X.shape[1] == 1)
    keep_freed_pages()
    if is_needed and X.shape[1] == 1 and weights is given.groups is None:
        X[:, 0].sort()
        tallies = [Tally.of_sorted(X[:, 0], None)]
    else:
        tallies = [Tally.of(x, weights) for x in X.T] if is_needed else []
    spans = [tally.x[-1] / 2 - tally.x[0] / 2 for tally in tallies]
    if options.rule and not any(len(tally.x) > 1 for tally in tallies):
        raise ValueError(
            f"No bandwidth can be chosen from {len(X)} sample(s) whose values are all identical. "
            f"Give one, as in KDE(bandwidth=1.0)."
        )
    if any(span > WIDEST for span in spans):
        raise ValueError("X spans more than 1e300. Rescale it.")
    if any(len(c.x) > 1 and span < NARROWEST for c, span in zip(tallies, spans, strict=True)):
        raise ValueError("X varies by less than 1e-290. Rescale it.")
    if is_blended(options):
        return choose_blend(given, tallies, options)
    return choose_textbook(given, tallies, options)

"""From rows and settings to a density, in two steps: choose a recipe, then build it."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from parzen._core.runtime import keep_freed_pages
from parzen._data.weights import NEGLIGIBLE
from parzen._density.default.fit import can_blend, choose_blend
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._density.sample.sketch import sketched
from parzen._density.sample.tally import Tally, sort
from parzen._density.textbook.fit import TextbookRecipe, choose_textbook

RULES = ["auto", "sj", "isj", "iterative", "silverman", "scott", "lscv", "mlcv"]
PLUG_INS = ["sj", "isj", "iterative"]
WIDEST, NARROWEST = 1e300, 1e-290  # spans whose halves and hundredths are still ordinary floats


class Recipe[Rows](Protocol):
    """All that a search chose."""

    @property
    def bandwidth(self) -> np.ndarray:
        """By feature, or a covariance matrix."""

    @property
    def options(self) -> Options: ...

    def read(self, given: Given) -> Rows: ...

    def build(self, rows: Rows) -> Density: ...

    def replicas(self, given: Given) -> list[Density]:
        """What it might have built from other samples than the one that chose it."""


class Fit(NamedTuple):
    recipe: Recipe
    built: Callable[[], Density]
    sketch: Density | None = None  # nearly that density, from far fewer kernels


def is_blended(options: Options) -> bool:
    return options.rule == "auto" and options.adaptive is not False and can_blend(options)


def fit_density(given: Given, options: Options) -> Fit:
    """The density may share memory with the rows, and their order may change.

    A plug-in rule needs only a sketch of a long column, and so does a grid. Then the rows are not
    sorted until the density itself is asked for.
    """
    keep_freed_pages()
    given = as_fitted(given, options)
    is_line = given.X.shape[1] == 1 and given.groups is None
    is_plug_in = options.rule in PLUG_INS and options.adaptive is not True
    if is_line and is_plug_in and (fit := _from_sketch(given, options)):
        return fit
    tallies = _checked(_tallies(given, options), given, options)
    choose: Callable = choose_blend if is_blended(options) else choose_textbook
    chosen, read = choose(given, tallies, options)
    whole = chosen.build(read)
    return Fit(chosen, lambda: whole)


def as_fitted(given: Given, options: Options) -> Given:
    """The default tempers the weights, and leaves out the rows that have next to none."""
    if not is_blended(options) or given.weights is None:
        return given
    weights = np.asarray((given := given.tempered()).weights)
    return given.take(weights > NEGLIGIBLE * weights.mean())


def _from_sketch(given: Given, options: Options) -> Fit | None:
    """On ever finer cells, while the kernel that is chosen is too narrow for them."""
    widest = math.inf
    while sketch := sketched(given.X[:, 0], given.weights, widest, options.n_threads):
        recipe, rows = choose_textbook(given, _checked([sketch], given, options), options)
        if not sketch.merged or sketch.merged[2] <= (widest := recipe.widest_cell(sketch)):
            return Fit(recipe, partial(_from_every_row, recipe, given), recipe.build(rows))
        widest /= 2  # the kernel may narrow further
    return None


def _from_every_row(recipe: TextbookRecipe, given: Given) -> Density:
    tally = Tally.of(given.X[:, 0], given.weights, recipe.options.n_threads)
    return recipe.build(Given(tally.x[:, None], np.ascontiguousarray(tally.counts), None))


def _tallies(given: Given, options: Options) -> list[Tally]:
    """Of each feature of numbers, if anything is to be chosen from them."""
    X, weights, groups = given
    if not (options.rule or (options.adaptive is True and X.shape[1] == 1)):
        return []
    if X.shape[1] == len(options.axes) == 1 and weights is groups is None:
        sort(X[:, 0], options.n_threads)
        return [Tally.of_sorted(X[:, 0], None)]
    return [Tally.of_known(x, weights, options.n_threads) for x in X.T[: len(options.axes)]]


def _checked(tallies: list[Tally], given: Given, options: Options) -> list[Tally]:
    spans = [tally.x[-1] / 2 - tally.x[0] / 2 for tally in tallies if len(tally.x) > 1]
    if options.rule and not (spans or options.n_levels):
        raise ValueError(
            f"No bandwidth can be chosen from {len(given.X)} sample(s) whose values are all "
            f"identical. Give one, as in KDE(bandwidth=1.0)."
        )
    if any(span > WIDEST for span in spans):
        raise ValueError("X spans more than 1e300. Rescale it.")
    if any(span < NARROWEST for span in spans):
        raise ValueError("X varies by less than 1e-290. Rescale it.")
    return tallies

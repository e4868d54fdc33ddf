"""The default's recipe: what the search chose, and the density that it gives some rows."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from parzen._core.runtime import serial_blas, thread_count
from parzen._data.rows import Rows
from parzen._density.default.clustering import Frame, Term
from parzen._density.default.filling import filled
from parzen._density.default.level_view import view_of
from parzen._density.default.line_view import LineView
from parzen._density.default.scales import move_inside
from parzen._density.default.space_view import SpaceView
from parzen._density.model.axis import Axis, inside
from parzen._density.model.density import Density
from parzen._density.model.mixture import Mixture
from parzen._density.options import Given, Options
from parzen._density.sample.bins import Bins
from parzen._density.sample.bootstrap import multipliers, reweighted
from parzen._density.sample.observed import jittered, observed, worth
from parzen._density.sample.resolution import Resolution
from parzen._density.sample.spikes import SPIKE_WIDTH, Spikes

FINE_TAIL = 1e-12  # of a kernel, that folding may lose: beside the guard, that is rounding
MAX_RESAMPLED = 2**12  # rows that replicas are built from
# A replica's terms are weighted as if so many rows had chosen among them. They then differ enough
# to show the bias that not all of them have.
CHOOSING_ROWS = 4.0


class Ingredients(NamedTuple):
    """Rows, as a recipe takes them."""

    views: list[LineView] | list[SpaceView]  # of all but the spikes, on each of its frames
    spikes: np.ndarray | None  # the weight of each, as a multiple of all the rest


class DefaultRecipe(NamedTuple):
    """It is linear in the rows: the densities of parts of a table add up to that of the whole."""

    frames: list[Frame]  # the first has the user's support; later ones may end at edges found
    terms: list[list[Term]]  # by frame
    varying: list[int]  # the features that are not constant, and so are in the frames
    resolutions: list[Resolution]  # of those
    bins: list[Bins] | None  # by frame, if the kernels lie on a line's bins, and not on the rows
    spikes: Spikes | None
    excess: np.ndarray | None  # their weights, as `Ingredients` has them for the rows that chose it
    row: np.ndarray  # any one, for the values of the constant features
    bandwidth: np.ndarray  # by feature, a typical one in the user's units
    options: Options

    def read(self, given: Given) -> Ingredients:
        """Other rows than those that chose it, with their ties taken to mean what theirs did."""
        X = given.X[:, self.varying]
        weights = np.ones(len(X)) if given.weights is None else given.weights
        weights, axes = weights / weights.sum(), [self.options.axes[f] for f in self.varying]
        spikes, weights = self.spikes.split(X, weights) if self.spikes else (None, weights)
        X = jittered(X, self.resolutions, axes)
        if self.bins is None:
            rows = Rows(X, np.zeros((len(X), 1)), weights)
            views: list = [
                SpaceView(rows._replace(X=inside(frame.scale.axes, X)), frame.scale, frame)
                for frame in self.frames
            ]
        else:
            views = [
                LineView(bins, frame.scale, shares=bins.totals(X[:, 0], weights))
                for bins, frame in zip(self.bins, self.frames, strict=True)
            ]
        return Ingredients(views, None if spikes is None else spikes / weights.sum())

    def build(self, rows: Ingredients) -> Density:
        n_workers = min(thread_count(self.options.n_threads), len(self.frames))
        if self.bins is None:
            with serial_blas(), ThreadPoolExecutor(n_workers) as pool:
                members = list(chain(*pool.map(self._members, rows.views, self.terms)))
        else:
            members = list(chain(*map(self._members, rows.views, self.terms, strict=True)))
        if self.spikes and rows.spikes is not None and rows.spikes.any():
            members.append(self._spiked(self.spikes, rows.spikes))
        if len(self.varying) < len(self.row):
            members = [self._widened(member) for member in members]
        return Density.of(members)

    def replicas(self, given: Given) -> list[Density]:
        """From the rows that chose it, reweighted. The clusters are refitted to those, and the
        terms' weights are drawn too."""
        weights = np.array([term.weight for own in self.terms for term in own])
        factors, found = multipliers(weights * CHOOSING_ROWS, seed=1), []
        with serial_blas():
            for own, rows in zip(factors, self._reweighted(given), strict=True):
                views: list = rows.views
                drawn = iter((own * weights / (own @ weights)).tolist())
                terms = [
                    [t._replace(weight=next(drawn), clustering=view.refitted(t)) for t in some]
                    for view, some in zip(views, self.terms, strict=True)
                ]
                found.append(self._replace(terms=terms).build(rows))
        return found

    def _reweighted(self, given: Given) -> Iterator[Ingredients]:
        scales, n_levels = [frame.scale for frame in self.frames], self.options.n_levels
        if self.bins is None:
            rows = observed(given, self.varying, self.resolutions, self.options)[0]
            move_inside(rows.X, scales)
            rows, weights = reweighted(worth(rows), MAX_RESAMPLED)
            n = rows.weights.sum()
            tables = (filled(rows._replace(weights=own), scales, n_levels) for own in weights)
            views: Any = (
                [view_of(own, f.scale, f, n_levels) for f in self.frames] for own in tables
            )
        else:
            lines = [LineView(*pair) for pair in zip(self.bins, scales, strict=True)]
            n, drawn = lines[0].n, [multipliers(bins.counts / bins.own) for bins in self.bins]
            views = (
                [line.resampled(w) for line, w in zip(lines, own, strict=True)]
                for own in zip(*drawn, strict=True)
            )
        if self.excess is None:
            return (Ingredients(own, None) for own in views)
        return map(
            Ingredients, views, self.excess * multipliers(self.excess * n, seed=2), strict=True
        )

    def _members(self, view: LineView | SpaceView, terms: list[Term]) -> list[Mixture]:
        """With the user's edges, even those that were too remote to shape its scale."""
        pairs = zip(view.frame.scale.axes, self.varying, strict=True)
        axes = [axis.within(self.options.axes[f]) for axis, f in pairs]
        tail = FINE_TAIL if self.options.is_gaussian else None
        members = view.members(terms, self.options.kernel) if terms else []
        return [replace(member, axes=axes, tail=tail) for member in members]

    def _spiked(self, spikes: Spikes, weights: np.ndarray) -> Mixture:
        """A narrow kernel on each."""
        options = self.options
        cells = np.array([values.step for values in self.resolutions]) * options.adjust
        sigma = np.maximum(cells / math.sqrt(12), SPIKE_WIDTH * self.bandwidth[self.varying])
        axes = [options.axes[f].unwarped for f in self.varying]
        return Mixture(spikes.places, weights, sigma, axes, options.kernel).take(weights > 0)

    def _widened(self, member: Mixture) -> Mixture:
        """With the constant features put back, each as a narrow kernel of its own."""
        p, varying, member = len(self.row), np.array(self.varying, np.intp), member.shaped()
        axes: list[Axis] = [axis.unwarped for axis in self.options.axes]
        centres, sigma = np.tile(self.row, (len(member.weights), 1)), self.bandwidth.copy()
        shapes = np.tile(np.eye(p), (len(np.asarray(member.shapes)), 1, 1))
        shapes[np.ix_(range(len(shapes)), varying, varying)] = member.shapes
        centres[:, varying], sigma[varying] = member.centres, member.sigma
        for f, axis in zip(varying, member.axes, strict=True):
            axes[f] = axis
        return replace(member, centres=centres, sigma=sigma, axes=axes, shapes=shapes)

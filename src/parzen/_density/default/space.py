"""The default for several features: clusterings and kernel sizes, scored on folds."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from parzen._core.runtime import thread_count
from parzen._data.holdout import sampled
from parzen._data.rows import Rows
from parzen._data.summaries import effective_size
from parzen._density.default.blend import (
    FINE_TAIL,
    GUARD,
    GUARD_ROWS,
    WHOLE,
    WIDEST,
    Size,
    adjusted,
    stacked,
)
from parzen._density.default.view import Clustering, Placed, Scale, View
from parzen._density.model.axis import log_slopes
from parzen._density.model.merging import coarsened, joined
from parzen._density.model.mixture import Mixture
from parzen._density.options import Options
from parzen._density.sample.observed import shuffled_folds
from parzen._density.textbook.rules import normal_reference
from parzen.kernels import NAMED

MAX_SEARCHED, MAX_REFITTED = 2**13, 2**15  # rows that choose the blend, and that refit its clusters
N_FOLDS, HELD_ROWS = 5, 600  # as many of the folds are used as it takes to hold out so many rows
REFIT_STEPS = 3
MAX_DOUBLINGS = 6  # of the clusters
POOR_DOUBLINGS = 4  # on a poor scale, where each cluster may have dozens of images
MAX_ENTRIES = 2**16  # in all their covariances, which bounds the time on a wide table
PATIENCE = 3  # doublings in a row that do not help, before they stop
WIDE = [WHOLE, Size(1.3, 0)]  # the second, blended with the first, gives a cluster heavier tails
LADDER = [Size.pulled(h) for h in (0.12, 0.25, 0.45, 0.72)]  # tried at every other doubling
SHRINKAGES = [0.2, 1.0]  # of one cluster's correlations, for when the rows are few
COST = 0.5  # rows that each candidate pays for its place in the blend
KERNEL_COST = 0.01  # or this share of them, if it has a kernel for each row, and so is slow to use
POOR_COST = 0.03  # likewise, on a poor scale
ROUGH_TAIL = 1e-2  # of a kernel, that folding may lose while candidates are compared
MAX_MERGED = 3  # features; with more, hardly any two kernels are close enough to merge


class Candidate(NamedTuple):
    view: View
    clusterings: list[Clustering]  # one from each fold
    shrinkage: float
    size: Size


class Folds:
    """Splits of a sample of the rows, as positions among them all."""

    def __init__(self, rows: Rows, n_threads: int | None) -> None:
        some = sampled(rows, MAX_SEARCHED)
        ids, totals = np.asarray(some.ids), np.bincount(np.asarray(some.groups), some.weights)
        self.size, folds = effective_size(totals), shuffled_folds(some, N_FOLDS)
        used = np.unique(folds)[: math.ceil(HELD_ROWS * N_FOLDS / self.size)]
        self.kept = [ids[folds != fold] for fold in used]
        self.queries = [rows.X[ids[folds == fold]] for fold in used]
        weights = np.concatenate([some.weights[folds == fold] for fold in used])
        self.counts, self.n_threads = weights * (self.size / totals.sum()), n_threads

    def scored(
        self, view: View, clusterings: list[Clustering], shrinkage: float, sizes: list[Size]
    ) -> Iterator[tuple[Candidate, np.ndarray]]:
        """Candidates, each with its log density at the rows that were held out."""
        shaped = [
            _shaped(view, c, shrinkage, k) for c, k in zip(clusterings, self.kept, strict=True)
        ]
        placed = [
            view.placed(clustering, kept) if sizes[-1].spread else None
            for clustering, kept in zip(shaped, self.kept, strict=True)
        ]
        for size in sizes:
            logs = []
            for clustering, rows, X in zip(shaped, placed, self.queries, strict=True):
                mixture = view.mixture(clustering, rows, size, NAMED["gaussian"])
                logs.append(replace(mixture, tail=ROUGH_TAIL).log_density(X, self.n_threads))
            yield Candidate(view, clusterings, shrinkage, size), np.concatenate(logs).clip(-1e100)

    def candidates(self, view: View) -> Iterator[tuple[Candidate, np.ndarray]]:
        """From one cluster, then two, four and so on for as long as they help."""
        n, p = self.size * (1 - 1 / N_FOLDS), len(view.axes)
        samples = [view.sample(kept, n) for kept in self.kept]
        starts, best, misses = [view.start()] * len(samples), -math.inf, 0
        for doubling in range(1 + (POOR_DOUBLINGS if view.is_poor else MAX_DOUBLINGS)):
            found = [view.refined(*pair) for pair in zip(samples, starts, strict=True)]
            for shrinkage in [] if doubling else SHRINKAGES:
                yield from self.scored(view, found, shrinkage, WIDE)
            scored = list(self.scored(view, found, 0.0, WIDE + LADDER * (doubling % 2 == 0)))
            yield from scored
            score = np.maximum(scored[0][1], scored[1][1]) @ self.counts
            best, misses = max(best, score), (misses + 1) * (score <= best)
            n_clusters = len(found[0].shares)
            if view.is_cut or misses == PATIENCE or 2 * n_clusters * p * p > MAX_ENTRIES:
                return
            starts = [clustering.halved(n) for clustering in found]
            if len(starts[0].shares) == n_clusters:
                return


def _shaped(
    view: View, clustering: Clustering, shrinkage: float, which: np.ndarray | slice
) -> Clustering:
    clustering = clustering.shrunk(shrinkage)
    return view.uncut(clustering, which) if view.is_cut else clustering


def fit_space(
    rows: Rows, scales: list[Scale], options: Options
) -> tuple[list[Mixture], np.ndarray]:
    """The members of the density, and its typical bandwidths in the user's units."""
    n = effective_size(np.bincount(np.asarray(rows.groups), rows.weights))
    rows = rows._replace(weights=rows.weights * (n / rows.weights.sum()))
    # The scales are taken side by side, each with its share of the threads.
    n_workers = min(n_threads := thread_count(options.n_threads), len(scales))
    folds = Folds(rows, n_threads // n_workers)
    with ThreadPoolExecutor(n_workers) as pool:
        views = list(pool.map(partial(View, rows), scales))
        found = pool.map(lambda view: list(folds.candidates(view)), views)
        candidates, logs = zip(*chain(*found), strict=True)
    kernel_cost = max(KERNEL_COST * folds.counts.sum(), COST)
    costs = np.array([kernel_cost if c.size.spread else COST for c in candidates])
    costs += [POOR_COST * folds.counts.sum() * c.view.is_poor for c in candidates]
    weights = stacked(np.array(logs), folds.counts, costs).tolist()

    def built(view: View) -> tuple[list[Mixture], np.ndarray | float]:
        chosen = [(w, c) for w, c in zip(weights, candidates, strict=True) if w and c.view is view]
        if not chosen:
            return [], 0.0
        builder = Builder(view, rows, n / folds.size, options)
        return builder.members(chosen), sum(w * builder.log_widths(c) for w, c in chosen)

    with ThreadPoolExecutor(n_workers) as pool:
        members, log_widths = zip(*pool.map(built, views), strict=True)
    return list(chain(*members)), np.exp(sum(log_widths)) * options.adjust


class Builder:
    """Makes the chosen candidates of one view from all the rows, which are `growth` times those
    that chose them."""

    def __init__(self, view: View, rows: Rows, growth: float, options: Options) -> None:
        self.view, self.options, self.n, self.p = view, options, rows.weights.sum(), len(view.axes)
        self.narrowing = max(growth, 1) ** (-1 / (self.p + 4))
        some = sampled(rows, MAX_REFITTED)
        self.sample = view.sample(np.asarray(some.ids), self.n)
        slopes = [
            log_slopes([axis], x[:, None]) for axis, x in zip(view.axes, some.X.T, strict=True)
        ]
        self.log_slopes = np.array([np.sum(slope * some.weights) / self.n for slope in slopes])
        self._refitted: dict[int, Clustering] = {}

    def members(self, chosen: list[tuple[float, Candidate]]) -> list[Mixture]:
        """Kernels take one fold's clusters. Gaussians cost little, so they take every fold's."""
        found = []
        for number, (weight, candidate) in enumerate(chosen):
            for share, size in adjusted(
                self._size(candidate), self._usual(candidate), self.options
            ):
                starts = candidate.clusterings
                starts = (
                    [starts[number % len(starts)]] if size.spread or self.view.is_poor else starts
                )
                for start in starts:
                    mixture = self._mixture(start, candidate.shrinkage, size)
                    found.append((weight * share / len(starts), size, mixture))
        if self.options.is_gaussian:
            weight = sum(weight for weight, _ in chosen) * GUARD_ROWS / self.n
            size = Size(GUARD, 0)
            found.append((weight, size, self._mixture(self.view.start(), 1.0, size)))
        # Wide kernels need more images than narrow ones, so folded sizes are kept apart.
        by_size: dict[float, list[Mixture]] = {}
        for weight, size, mixture in found:
            alike = by_size.setdefault(size.h * bool(self.view.folded), [])
            alike.append(replace(mixture, weights=mixture.weights * weight, tail=FINE_TAIL))
        return [joined(alike) for alike in by_size.values()]

    def _size(self, candidate: Candidate) -> Size:
        size = candidate.size
        return Size.pulled(size.h * self.narrowing) if size.spread else size

    def _usual(self, candidate: Candidate) -> float:
        return min(normal_reference(self.n / len(candidate.clusterings[0].shares), self.p), WIDEST)

    def _mixture(self, start: Clustering, shrinkage: float, size: Size) -> Mixture:
        view = self.view
        if (key := id(start)) not in self._refitted:
            self._refitted[key] = view.refined(self.sample, start, REFIT_STEPS)
        clustering = _shaped(view, self._refitted[key], shrinkage, slice(None))
        placed: Placed | None = None
        if size.spread:
            placed = view.placed(clustering, np.arange(len(view.Y)))
        mixture = view.mixture(clustering, placed, size, self.options.kernel)
        return coarsened(mixture) if size.spread and self.p <= MAX_MERGED else mixture

    def log_widths(self, candidate: Candidate) -> np.ndarray:
        """By feature, the mean logarithm of a candidate's bandwidth in the user's units."""
        shares, _, covariances = candidate.clusterings[0]
        h = min(self._size(candidate).h, self._usual(candidate))
        log_deviations = shares @ np.log(np.linalg.diagonal(covariances)) / 2
        return log_deviations + np.log(h * self.view.unit) - self.log_slopes

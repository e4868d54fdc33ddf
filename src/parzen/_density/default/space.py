"""The scorer for several features, or for groups: clusterings and kernel sizes, on folds."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import numpy as np

from parzen._core.runtime import thread_count
from parzen._data.holdout import sampled
from parzen._data.rows import Rows
from parzen._data.summaries import effective_size
from parzen._density.default.blend import COST, Candidate, Chosen, stacked
from parzen._density.default.clustering import WHOLE, Clustering, Scale, Seed, Size
from parzen._density.default.level_view import view_of
from parzen._density.default.space_view import SpaceView
from parzen._density.model.levels import coded
from parzen._density.options import Options
from parzen._density.sample.observed import shuffled_folds, worth
from parzen._density.sample.thinning import thinned
from parzen.kernels import NAMED

MAX_SEARCHED = 2**13  # rows that choose the blend
N_FOLDS, HELD_ROWS = 5, 600  # as many of the folds are used as it takes to hold out so many rows
TUNING_ROWS = 256  # of those, that choose how loyal kernels are to their levels
MAX_DOUBLINGS = 6  # of the clusters
POOR_DOUBLINGS = 4  # on a poor scale, where each cluster may have dozens of images
MAX_ENTRIES = 2**16  # in all their covariances, which bounds the time on a wide table
PATIENCE = 3  # doublings in a row that do not help, before they stop
HOPE = 1.0  # times what its last two doublings gained: the most that a scale is to gain yet
NEAR = 0.05  # nats a row behind the best, within which it may still add to the blend
WIDE = [WHOLE, Size(1.3, 0)]  # the second, blended with the first, gives a cluster heavier tails
LADDER = [Size.pulled(h) for h in (0.12, 0.25, 0.45, 0.72)]  # tried at every other doubling
SHRINKAGES = [0.2, 1.0]  # of one cluster's correlations, for when the rows are few
KERNEL_COST = 0.01  # of the rows: what a candidate pays for a kernel on each, which is slow to use
POOR_COST = 0.03  # likewise, on a poor scale
ROUGH_TAIL = 1e-2  # of a kernel, that folding may lose while candidates are compared

type Scored = tuple[Candidate, np.ndarray]
type Doublings = Iterator[list[Scored]]  # the candidates of one clustering after another


class Folds:
    """Splits of a sample of the rows, as positions among them all. `cells` has all the columns."""

    def __init__(self, rows: Rows, cells: np.ndarray, n_threads: int | None) -> None:
        some = sampled(rows, MAX_SEARCHED)
        ids, totals = np.asarray(some.ids), np.bincount(np.asarray(some.groups), some.weights)
        self.size, folds = effective_size(totals), shuffled_folds(some, N_FOLDS)
        used = np.unique(folds)[: math.ceil(HELD_ROWS * N_FOLDS / self.size)]
        self.kept = [ids[folds != fold] for fold in used]
        self.n_kept = self.size * (1 - 1 / N_FOLDS)
        held = [ids[folds == fold] for fold in used]
        self.queries = [cells[own] for own in held]
        self.tuning = sampled(rows.take(held[0]), TUNING_ROWS)
        weights = np.concatenate([some.weights[folds == fold] for fold in used])
        self.counts, self.n_threads = weights * (self.size / totals.sum()), n_threads

    def scored(
        self, view: SpaceView, clusterings: list[Clustering], shrinkage: float, sizes: list[Size]
    ) -> Iterator[Scored]:
        """Candidates, each with its log density at the rows that were held out."""
        shaped = [view.shaped(c, shrinkage, k) for c, k in zip(clusterings, self.kept, strict=True)]
        placed = [
            view.placed(clustering, kept, view.weights[kept]) if sizes[-1].spread else None
            for clustering, kept in zip(shaped, self.kept, strict=True)
        ]
        for size in sizes:
            logs, size = [], view.tuned(size, shaped[0], placed[0], self.tuning, self.n_threads)
            for clustering, rows, X in zip(shaped, placed, self.queries, strict=True):
                mixture = view.kernels(clustering, rows, size, NAMED["gaussian"])
                logs.append(replace(mixture, tail=ROUGH_TAIL).log_density(X, self.n_threads))
            cost = max(KERNEL_COST * self.counts.sum() * bool(size.spread), COST)
            cost += POOR_COST * self.counts.sum() * view.frame.scale.is_poor
            candidate = Candidate(view, clusterings, size, cost, shrinkage)
            yield candidate, np.concatenate(logs).clip(-1e100) - view.frame.scale.flattery

    def unstratified(self, view: SpaceView, seed: Seed | None) -> Doublings:
        """From one cluster, and first from any seed."""
        samples, seeded = [view.sample(kept, self.n_kept) for kept in self.kept], []
        if not view.axes and view.rows.y.shape[1] == 1:  # one column of levels is its frequencies
            yield list(self.scored(view, [view.start()] * len(samples), 0.0, [WHOLE]))
            return
        if seed and len(seed.clustering.shares) * view.n_entries <= MAX_ENTRIES:
            found = [view.refined(sample, view.start(seed)) for sample in samples]
            seeded = list(self.scored(view, found, 0.0, [*WIDE, LADDER[-1]]))
        doublings = self.doubled(view, samples, [view.start()] * len(samples))
        yield seeded + next(doublings)
        yield from doublings

    def stratified(self, view: SpaceView) -> Doublings:
        """From a cluster for each level of some column, if there is one that says much."""
        if view.leading is not None and not view.is_cut:
            samples = [view.sample(kept, self.n_kept) for kept in self.kept]
            yield from self.doubled(view, samples, list(map(view.stratified, samples)))

    def raced(self, entrants: list[Doublings], pool: ThreadPoolExecutor) -> Iterator[Scored]:
        """All are doubled in step. One drops out if it would still trail the best of them, were it
        to gain what it can still hope to."""
        bests = {own: [-math.inf] * 2 for own in entrants}  # after each doubling
        while entrants:
            found: list[list[Scored]] = list(pool.map(lambda own: next(own, []), entrants))
            yield from chain(*found)
            for own, scored in zip(entrants, found, strict=True):
                bests[own].append(
                    max([bests[own][-1], *(logs @ self.counts for _, logs in scored)])
                )
            least = max(scores[-1] for scores in bests.values()) - NEAR * self.counts.sum()
            entrants = [
                own
                for own, scored in zip(entrants, found, strict=True)
                if scored and bests[own][-1] + HOPE * (bests[own][-1] - bests[own][-3]) > least
            ]

    def doubled(self, view: SpaceView, samples: list, starts: list[Clustering]) -> Doublings:
        """From some clusters, then twice as many and so on while they help."""
        ladder = LADDER if view.axes else LADDER[-1:]
        most = POOR_DOUBLINGS if view.frame.scale.is_poor else MAX_DOUBLINGS
        best, misses = -math.inf, 0
        for doubling in range(1 + most):
            found = [view.refined(*pair) for pair in zip(samples, starts, strict=True)]
            shrinkages = SHRINKAGES if len(view.axes) > 1 and not doubling else []
            shrunk = [
                each for share in shrinkages for each in self.scored(view, found, share, WIDE)
            ]
            scored = list(self.scored(view, found, 0.0, WIDE + ladder * (doubling % 2 == 0)))
            yield shrunk + scored
            score = np.maximum(scored[0][1], scored[1][1]) @ self.counts
            best, misses = max(best, score), (misses + 1) * (score <= best)
            n_clusters = len(found[0].shares)
            if view.is_cut or misses == PATIENCE or 2 * n_clusters * view.n_entries > MAX_ENTRIES:
                return
            starts = [view.halved(*pair, self.n_kept) for pair in zip(samples, found, strict=True)]
            if not n_clusters < len(starts[0].shares) <= 2 ** (most + 1):
                return


def chosen_in_space(
    rows: Rows, scales: list[Scale], seed: Seed | None, options: Options
) -> tuple[list[SpaceView], Chosen]:
    rows, n_levels = worth(rows), options.n_levels
    searched = _searched(rows) if n_levels else rows
    # The scales are taken side by side, each with its share of the threads.
    n_workers = min(n_threads := thread_count(options.n_threads), len(scales))
    cells = np.hstack((searched.X, coded(searched.y, n_levels))) if n_levels else rows.X
    folds = Folds(searched, cells, n_threads // n_workers)
    seeds = [seed] + [None] * (len(scales) - 1)
    with ThreadPoolExecutor(n_workers) as pool:
        tried = views = list(pool.map(lambda scale: view_of(rows, scale, None, n_levels), scales))
        if searched is not rows:
            tried = [view_of(searched, own.frame.scale, own.frame, n_levels) for own in views]
        entrants = [
            *map(folds.unstratified, tried, seeds, strict=True),
            *map(folds.stratified, tried),
        ]
        candidates, logs = zip(*folds.raced(entrants, pool), strict=True)
    weights = stacked(np.array(logs), folds.counts, list(candidates)).tolist()
    # All the rows take narrower kernels than the few that chose them.
    narrowing = max(tried[0].n / folds.size, 1) ** (-1 / (rows.X.shape[1] + 4))
    return views, [
        (weight, c._replace(view=views[tried.index(c.view)], size=c.size.narrowed(narrowing)))
        for weight, c in zip(weights, candidates, strict=True)
        if weight
    ]


def _searched(rows: Rows) -> Rows:
    """Of a long table with levels. The rows of a rare level count as much as any others there, so
    that what is chosen suits it too."""
    if len(rows.y) <= MAX_SEARCHED:
        return rows
    return worth(rows.take(np.asarray(thinned(rows, MAX_SEARCHED).ids)))

"""The rows on one scale, where a cluster also has its own frequencies of each column's levels.

Those are (count + α f) / (total + α), where f is the whole table's frequency. While clusters are
fitted, no row counts itself. Each column's α makes the rows most likely in that way, so it grows
without bound for a column that the clusters say nothing of.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from parzen._core import runtime
from parzen._data.holdout import GOLDEN
from parzen._data.rows import Rows
from parzen._density.default.clustering import SPLIT_ROWS, Clustering, Frame, Scale, Size
from parzen._density.default.contrast import contrast
from parzen._density.default.space_view import GAIN, MAX_MERGED, PRIOR, STEPS, Assigned, SpaceView
from parzen._density.default.strata import gain_from, strata_of
from parzen._density.model.axis import inside, warped
from parzen._density.model.levels import GAP, UNSEEN, Levels, drawn, starts_of
from parzen._density.model.merging import coarsened
from parzen._density.model.mixture import Mixture
from parzen._density.sample.thinning import thinned
from parzen.kernels import NAMED, Kernel

FIRST_ALPHA, LEAST_ALPHA = 2.0, 0.5  # rows
PURE = 1e-3  # the α of a leading column
ALPHA_ROWS = 1024  # that choose α
MAX_KERNELS = 2**13  # rows that carry them, since no tree can skip a kernel for its levels
FEW_KERNELS = 2**11  # are summed sooner than they are merged
NEVER = -1e100  # a log factor that keeps a row out of a cluster
LOYAL_STEPS, STRIDE = 3, 3.0  # in choosing the loyalties; and how many times as long each is made
MOST_LOYAL = 5.0  # the bound on their log odds


class Coded(NamedTuple):
    numbers: Any  # a compiled Sample
    which: np.ndarray | slice
    codes: np.ndarray
    weights: np.ndarray


class LevelView(SpaceView):
    """The rows' `y` holds their numbered levels."""

    def __init__(
        self, rows: Rows, scale: Scale, frame: Frame | None, n_levels: tuple[int, ...]
    ) -> None:
        super().__init__(rows, scale, frame)
        self.n_levels, self.starts = n_levels, starts_of(n_levels)
        self.columns = np.arange(len(n_levels)).repeat(np.diff(self.starts))  # of each level
        counts, totals = self._counted(rows.y, rows.weights[:, None])
        self.usual = counts / totals[self.columns].clip(1e-300) + UNSEEN

    @property
    def n_entries(self) -> int:
        return super().n_entries + len(self.columns) // 8  # a level costs far less than a product

    @property
    def n_parameters(self) -> float:
        return super().n_parameters + sum(self.n_levels) - len(self.n_levels)

    def _counted(self, codes: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By (level, cluster), and by (column, cluster)."""
        counts = runtime.vectorised("levels").counted(codes, masses, len(self.columns))
        return counts, np.add.reduceat(counts, self.starts[:-1])

    def log_factors(self, clustering: Clustering, which: np.ndarray | slice) -> np.ndarray:
        codes, tables = self.rows.y[which], np.asarray(clustering.frequencies).T.copy()
        masses = np.zeros((len(codes), tables.shape[1]))
        totals = np.ones((codes.shape[1], tables.shape[1]))
        return runtime.vectorised("levels").held_out(codes, masses, tables, totals)

    def sample(
        self, which: np.ndarray | slice, n: float, weights: np.ndarray | None = None
    ) -> Coded:
        weights = self.weights[which] if weights is None else weights
        numbers = super().sample(which, n, weights)
        return Coded(numbers, which, self.rows.y[which], weights * (n / weights.sum()))

    def start(self, seed: Any = None) -> Clustering:
        clustering = super().start(seed)
        return clustering._replace(frequencies=self.usual.T.repeat(len(clustering.shares), axis=0))

    def refined(self, sample: Coded, start: Clustering, steps: int = STEPS) -> Clustering:
        if len(start.shares) == 1:
            found = super().refined(sample.numbers, start, steps)
            return found._replace(frequencies=self.usual.T)
        return self._iterated(sample, start, self.log_factors(start, sample.which), steps)

    def _iterated(
        self, sample: Coded, start: Clustering, logs: np.ndarray, steps: int
    ) -> Clustering:
        """Expectation-maximisation, from what the rows' levels add to their log densities."""
        numbers, _, codes, weights = sample
        gaussians, before = start.gaussians, -np.inf
        alphas = np.full(len(self.n_levels), FIRST_ALPHA) if start.alphas is None else start.alphas
        for step in range(steps):
            *gaussians, by_row, terms = numbers.refined(
                *gaussians, 1, 0, PRIOR * max(len(self.axes), 1), log_factors=logs
            )
            masses = np.multiply(terms.sum(axis=0).T, weights[:, None], order="C")
            counts, totals = self._counted(codes, masses)
            if step % 2 == 0:  # they change slowly
                alphas = self._alphas(codes, masses, counts, totals, alphas)
            if start.leading is not None:
                alphas[start.leading] = PURE
            counts += alphas[self.columns, None] * self.usual
            totals += alphas[:, None]
            if abs((after := by_row @ weights) - before) < GAIN * numbers.weight:
                break
            before = after
            logs = runtime.vectorised("levels").held_out(codes, masses, counts, totals)
        _, means, covariances = gaussians
        shares, frequencies = masses.sum(axis=0) / weights.sum(), (counts / totals[self.columns]).T
        return Clustering(
            shares.clip(1e-100), means, covariances, frequencies, alphas, start.leading
        )

    def _alphas(
        self,
        codes: np.ndarray,
        masses: np.ndarray,
        counts: np.ndarray,
        totals: np.ndarray,
        alphas: np.ndarray,
    ) -> np.ndarray:
        """One step to where the held-out likelihood is level, with rows in their likeliest cluster:
        Σ f / (count + α f) = Σ 1 / (total + α)."""
        codes, masses = (each[:: len(codes) // ALPHA_ROWS + 1] for each in (codes, masses))
        best = masses.argmax(axis=1)
        own = masses[np.arange(len(best)), best, None]
        usual, weights = self.usual[codes, 0], own * (codes != GAP)
        others = (counts[codes, best[:, None]] - own).clip(0)
        above = np.einsum("ij,ij->j", weights, usual / (others + alphas * usual))
        below = np.einsum("ij,ij->j", weights, 1 / ((totals.T[best] - own).clip(0) + alphas))
        return np.maximum(alphas * (above + 1e-300) / (below + 1e-300), LEAST_ALPHA)

    def halved(self, sample: Coded, clustering: Clustering, n: float) -> Clustering:
        """Each cluster that has rows enough is split by its levels, if they go with each other or
        with its numbers; and otherwise along its longest direction."""
        Z, clusters = self.assigned(clustering, np.arange(len(self.Y))[sample.which])
        shares, means, covariances = clustering.gaussians
        values, vectors = np.linalg.eigh(covariances)
        vectors *= np.sign(vectors.sum(axis=1, keepdims=True) + 1e-9)  # LAPACK's sign is arbitrary
        whiteners = vectors / np.sqrt(np.maximum(values, 1e-12 * values[:, -1:]))[:, None]
        Z = np.einsum("if,ifg->ig", Z - means[clusters], whiteners[clusters])
        scores, is_clear = contrast(Z, sample.codes, sample.weights, clusters, self.starts)
        is_above = (np.where(is_clear, scores, Z[:, -1]) if Z.size else scores) > 0
        is_above &= (shares * n > SPLIT_ROWS * (means.shape[1] + 1))[clusters]
        parents, clusters = np.unique(2 * clusters + is_above, return_inverse=True)
        return self._split(sample, clustering, parents // 2, clusters)

    def _split(
        self, sample: Coded, clustering: Clustering, parents: np.ndarray, clusters: np.ndarray
    ) -> Clustering:
        """With each row in a given cluster. Those start from their parents' Gaussians."""
        start = Clustering(*(part[parents] for part in clustering.gaussians))
        logs = np.where(np.equal.outer(clusters, np.arange(len(parents))), 0, NEVER)
        start = start._replace(leading=clustering.leading)
        return self._iterated(sample, start, logs, 1)._replace(alphas=None)

    @cached_property
    def _strata(self) -> list[np.ndarray]:
        return [strata_of(codes, self._some.weights) for codes in self._some.y.T]

    @cached_property
    def leading(self) -> int | None:
        some = self._some
        Z = (self.Y[some.ids] - self.origin) / self.unit
        pairs = zip(self._strata, some.y.T, strict=True)
        gains = [gain_from(Z, strata[codes], some.weights) for strata, codes in pairs]
        return int(np.argmax(gains)) if max(gains) > 0 else None

    def stratified(self, sample: Coded) -> Clustering:
        """A cluster for each common level of the leading column, and one for its other levels."""
        assert self.leading is not None
        strata = self._strata[self.leading]
        codes = sample.codes[:, self.leading].clip(max=len(strata) - 1)
        used, clusters = np.unique(strata[codes], return_inverse=True)
        return self._split(sample, self.start()._replace(leading=self.leading), 0 * used, clusters)

    @property
    def carriers(self) -> Rows:
        return thinned(self.rows, MAX_KERNELS)

    def kernels(
        self, clustering: Clustering, placed: Assigned | None, size: Size, kernel: Kernel
    ) -> Mixture:
        frequencies = np.asarray(clustering.frequencies)
        loyalties = np.tile(size.loyalties or np.zeros(len(self.n_levels)), (len(frequencies), 1))
        clusters = np.arange(len(frequencies))
        own = np.tile(self.starts[:-1], (len(clusters), 1))
        if size.spread and placed is not None:
            clusters, own = placed.clusters, self.rows.y[placed.rows]
            for c in np.flatnonzero((own == GAP).any(axis=0)).tolist():
                first, last = self.starts[c : c + 2]
                chances = (placed.rows + 1) * (c + 2) * GOLDEN**2 % 1
                guesses = first + drawn(frequencies[:, first:last], clusters, chances)
                own[:, c] = np.where(own[:, c] == GAP, guesses, own[:, c])
        levels = Levels(self.n_levels, frequencies, loyalties, clusters, own)
        mixture = replace(super().kernels(clustering, placed, size, kernel), levels=levels)
        # No tree skips these kernels, so they are merged even to be scored.
        is_merged = size.spread and len(self.axes) <= MAX_MERGED and len(own) > FEW_KERNELS
        return coarsened(mixture) if is_merged else mixture

    def tuned(
        self,
        size: Size,
        clustering: Clustering,
        placed: Assigned | None,
        queries: Rows,
        n_threads: int | None,
    ) -> Size:
        """With the loyalties that make held-out rows most likely, by expectation-maximisation.

        That creeps toward a loyalty of 0 or 1, so each step is lengthened, in log odds.
        """
        if not size.spread:
            return size
        mixture = self.kernels(clustering, placed, size, NAMED["gaussian"])
        assert mixture.levels
        odds, weights = np.zeros(len(self.n_levels)), queries.weights[:, None] * (queries.y != GAP)
        Y = warped(self.axes, inside(self.axes, queries.X)) if self.axes else queries.X
        for _ in range(LOYAL_STEPS):
            loyalties = np.broadcast_to(expit(odds), mixture.levels.loyalties.shape)
            trial = replace(mixture, levels=mixture.levels._replace(loyalties=loyalties))
            shares = trial.level_sums(Y, queries.y, n_threads, with_shares=True)[:, 1:]
            found = ((weights * shares).sum(axis=0) + 0.5) / (weights.sum(axis=0) + 1)
            odds = (odds + STRIDE * (logit(found) - odds)).clip(-MOST_LOYAL, MOST_LOYAL)
        return size._replace(loyalties=tuple(expit(odds).tolist()))


def view_of(rows: Rows, scale: Scale, frame: Frame | None, n_levels: tuple[int, ...]) -> SpaceView:
    return LevelView(rows, scale, frame, n_levels) if n_levels else SpaceView(rows, scale, frame)

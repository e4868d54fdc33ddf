"""The rows on one warped scale, the clusters found there, and the kernels that those give."""

import itertools
import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from parzen._core import runtime
from parzen._data.holdout import GOLDEN
from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread
from parzen._density.default.clustering import Clustering, Frame, Scale, Seed, Size, Term
from parzen._density.model.axis import warped
from parzen._density.model.merging import coarsened, joined
from parzen._density.model.mixture import Mixture
from parzen._density.sample.thinning import thinned
from parzen.kernels import Kernel

STEPS, GAIN = 16, 1e-3  # of expectation-maximisation: at most so many, each gaining so much a row
PRIOR = 0.2  # rows for each feature; see clusters.pyx
MAX_REFITTED, REFIT_STEPS = 2**15, 3  # rows that refit the clusters that were chosen, and steps
MAX_MERGED = 3  # features; with more, hardly any two kernels are close enough to merge
DEFINITE = 1e-11  # of each variance, added so that rounding cannot break a Cholesky factor
CHUNK = 2**14  # rows that are given their clusters at a time, which bounds the memory
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(48)
CUT_REACH = 12.0  # standard deviations of a feature, beyond which its edge makes no difference
CUT_DEPTH = 4.0  # of its own, by which a cut Gaussian may lie beyond an edge; then 1e-5 is left
CUT_WIDTH = 50.0  # of the feature's: the widest cut Gaussian, which is flat to 0.1%


class Assigned(NamedTuple):
    """Rows in order of their cluster, each as the image of it that the cluster explains."""

    Z: np.ndarray
    weights: np.ndarray
    clusters: np.ndarray
    rows: np.ndarray  # their positions


class SpaceView:
    """The weights of `rows` add up to the number of independent rows that they are worth.

    With no frame given, it has the one in which those rows are standard.
    """

    def __init__(self, rows: Rows, scale: Scale, frame: Frame | None = None) -> None:
        self.rows, self.weights, self.n = rows, rows.weights, float(rows.weights.sum())
        self.axes, self.is_cut = list(scale.axes), scale.is_cut
        self.Y = warped(self.axes, rows.X)
        self.frame = frame or Frame(scale, *mean_and_spread(self.Y, rows.weights))
        _, self.origin, self.unit = self.frame
        folded = [f for f, axis in enumerate(self.axes) if axis.is_folded]
        self.cut = [f for f in folded if self.is_cut and not self.axes[f].wraps]
        self.folded = [f for f in folded if f not in self.cut]
        self._refitted: dict[int | None, Clustering] = {}

    @property
    def n_entries(self) -> int:
        """What one cluster costs."""
        return len(self.axes) ** 2

    @property
    def n_parameters(self) -> float:
        """Of one cluster."""
        return (len(self.axes) + 1) * (len(self.axes) + 2) / 2

    @property
    def carriers(self) -> Rows:
        """The rows that get kernels, with their places as `ids`."""
        return self.rows._replace(ids=np.arange(len(self.Y)))

    @cached_property
    def _some(self) -> Rows:
        return thinned(self.rows, MAX_REFITTED)

    @cached_property
    def _refitting(self) -> runtime.Sample:
        return self.sample(np.asarray(self._some.ids), self.n, self._some.weights)

    @cached_property
    def mean_log_slopes(self) -> np.ndarray:
        slopes = [axis.log_slope(x) for axis, x in zip(self.axes, self._some.X.T, strict=True)]
        return np.reshape(slopes, (-1, len(self._some.X))) @ self._some.weights / self.n

    def finished(self, clustering: Clustering | None, shrinkage: float) -> Clustering:
        """Refitted to more rows than a fold has, once for all that share their clusters."""
        if (key := clustering and id(clustering.means)) not in self._refitted:
            start = clustering or self.start()
            self._refitted[key] = self.refined(self._refitting, start, REFIT_STEPS)
        return self.shaped(self._refitted[key], shrinkage, slice(None))

    def refitted(self, term: Term) -> Clustering:
        return self.finished(term.clustering, term.shrinkage)

    def shaped(
        self, clustering: Clustering, shrinkage: float, which: np.ndarray | slice
    ) -> Clustering:
        clustering = clustering.shrunk(shrinkage)
        return self._uncut(clustering, which) if self.is_cut else clustering

    def _images(self, which: np.ndarray | slice) -> np.ndarray:
        """By (image, row, feature): the rows, and their images beyond the nearer edges."""
        Y = self.Y[which]
        images = np.repeat(Y[None], 2 ** len(self.folded), axis=0)
        flips = np.array(list(itertools.product([False, True], repeat=len(self.folded))))
        for f, is_flipped in zip(self.folded, flips.T, strict=True):
            (low, high), y = self.axes[f].mirrors, Y[:, f]
            near, far = np.where(y - low < high - y, [[low], [high]], [[high], [low]])
            images[is_flipped, :, f] = y + far - near if self.axes[f].wraps else 2 * near - y
        images -= self.origin
        return np.divide(images, self.unit, out=images)

    def sample(self, which: np.ndarray | slice, n: float, weights: np.ndarray | None = None) -> Any:
        """Some rows, made to stand for n. A blur of n⁻⁴ gives a handful of rows some width."""
        weights = self.weights[which] if weights is None else weights
        weights = weights * (n / weights.sum())
        blur = np.broadcast_to(max(n, 2) ** -4.0, len(weights))
        return runtime.vectorised("clusters").Sample(self._images(which), weights, blur)

    def start(self, seed: Seed | None = None) -> Clustering:
        """One standard cluster; or a seed's, which are standard along the other features."""
        p = len(self.axes)
        if seed is None:
            return Clustering(np.ones(1), np.zeros((1, p)), np.eye(p)[None])
        f, (shares, centres, variances, *_), (_, origin, unit) = seed
        means, covariances = np.zeros((len(shares), p)), np.tile(np.eye(p), (len(shares), 1, 1))
        means[:, f] = (centres[:, 0] * unit + origin - self.origin[f]) / self.unit[f]
        covariances[:, f, f] = variances.ravel() * (unit / self.unit[f]) ** 2
        return Clustering(shares, means, covariances)

    def refined(self, sample: Any, start: Clustering, steps: int = STEPS) -> Clustering:
        if len(start.shares) == 1 and not self.folded:
            steps = 2  # nothing is hidden, so only the prior's volume has to settle
        gain, prior = GAIN * sample.weight, PRIOR * max(len(self.axes), 1)
        return Clustering(*sample.refined(*start.gaussians, steps, gain, prior, by_row=False))

    def halved(self, sample: Any, clustering: Clustering, n: float) -> Clustering:
        return clustering.halved(n)

    @property
    def leading(self) -> int | None:
        """The column of levels that says the most about the numbers, if any says enough."""
        return None

    def stratified(self, sample: Any) -> Clustering:
        raise NotImplementedError

    def log_factors(self, clustering: Clustering, which: np.ndarray | slice) -> np.ndarray | None:
        """By (row, cluster), what any other columns than the numbers add to the log density."""
        return None

    def tuned(
        self,
        size: Size,
        clustering: Clustering,
        placed: Assigned | None,
        queries: Rows,
        n_threads: int | None,
    ) -> Size:
        """With whatever else its kernels can learn from held-out rows."""
        return size

    def _uncut(self, whole: Clustering, which: np.ndarray | slice) -> Clustering:
        """One cluster, as the Gaussian that the edges would cut down to it."""
        means, covariances = whole.means.copy(), whole.covariances.copy()
        for f in self.cut:
            mean, deviation = means[0, f], math.sqrt(covariances[0, f, f])
            edges = (np.array(self.axes[f].mirrors) - self.origin[f]) / self.unit[f]
            centre, width = _uncut((edges - mean) / deviation, self.weights[which].sum())
            covariances[0, f] = covariances[0, :, f] = 0
            means[0, f], covariances[0, f, f] = mean + centre * deviation, (width * deviation) ** 2
        return whole._replace(means=means, covariances=covariances)

    def assigned(self, clustering: Clustering, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row goes to a cluster with the probability that it came from there. Returns the
        image of it that the cluster explains, and the cluster."""
        parts = []
        for some in np.array_split(which, len(which) // CHUNK + 1):
            images, factors = self._images(some), self.log_factors(clustering, some)
            sample = runtime.vectorised("clusters").Sample(images, self.weights[some], None)
            terms = sample.refined(*clustering.gaussians, 0, 0, 0, log_factors=factors)[4]
            passed = terms.reshape(-1, len(some)).cumsum(axis=0)[:-1] < some * GOLDEN % 1
            image, cluster = np.divmod(passed.sum(axis=0), len(clustering.shares))
            parts.append((images[image, np.arange(len(some))], cluster))
        Z, clusters = map(np.concatenate, zip(*parts, strict=True))
        return Z, clusters

    def placed(self, clustering: Clustering, which: np.ndarray, weights: np.ndarray) -> Assigned:
        Z, clusters = self.assigned(clustering, which)
        order = np.argsort(clusters, kind="stable")
        return Assigned(Z[order], weights[order] / weights.sum(), clusters[order], which[order])

    def members(self, terms: list[Term], kernel: Kernel) -> list[Mixture]:
        """Wide kernels need more images than narrow ones, so folded sizes are kept apart."""
        carriers = self.carriers
        by_size: dict[float, list[Mixture]] = {}
        for weight, clustering, size, _ in terms:
            placed = (
                self.placed(clustering, np.asarray(carriers.ids), carriers.weights)
                if size.spread
                else None
            )
            mixture = self.kernels(clustering, placed, size, kernel)
            if placed and len(self.axes) <= MAX_MERGED and not mixture.levels:
                mixture = coarsened(mixture)
            alike = by_size.setdefault(size.h * bool(self.folded), [])
            alike.append(replace(mixture, weights=mixture.weights * weight))
        return [joined(alike) for alike in by_size.values()]

    def kernels(
        self, clustering: Clustering, placed: Assigned | None, size: Size, kernel: Kernel
    ) -> Mixture:
        """Its weights add up to 1. `placed` is needed unless the size has no spread."""
        weights, Z, covariances = clustering.gaussians
        shapes = np.linalg.cholesky(covariances * (1 + DEFINITE * np.eye(Z.shape[1]))) * size.h
        parts = np.arange(len(Z))
        if size.spread and placed is not None:
            is_used = np.bincount(placed.clusters, minlength=len(Z)) > 0
            shapes, parts = shapes[is_used], (is_used.cumsum() - 1)[placed.clusters]
            pulls = np.full(Z.shape[1], 1 - size.spread)
            pulls[self.cut] = 0  # there the mean may lie far outside
            Z, weights = placed.Z + pulls * (Z[placed.clusters] - placed.Z), placed.weights
        Y = Z * self.unit + self.origin
        return Mixture(Y, weights, self.unit, self.axes, kernel, None, shapes, parts, self.is_cut)


def _uncut(edges: np.ndarray, n: float) -> tuple[float, float]:
    """The mean and deviation of the Gaussian that, cut at the edges, has mean 0 and variance 1.

    It is exp(a z − b z²), fitted by likelihood. A gain over the flat density counts only beyond the
    log n that two parameters may find by chance.
    """
    low, high = edges.clip(-CUT_REACH, CUT_REACH)
    z, masses = low + (NODES + 1) * (high - low) / 2, NODE_WEIGHTS / 2
    powers, least = np.array([z, 1 - z * z]), 0.5 / CUT_WIDTH**2

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = parameters @ powers
        terms = masses * np.exp(logs - logs.max())
        return math.log(terms.sum()) + logs.max(), powers @ terms / terms.sum()

    found = minimize(loss, [0, 0.25], jac=True, bounds=[(None, None), (least, None)])
    a, b = found.x * max(1 - math.log(max(n, 2)) / max(-n * found.fun, 1e-9), 0)
    # A slope that is nearly exponential is given the curvature that keeps the centre within reach.
    b = max(b, least, (a / CUT_DEPTH) ** 2 / 2)
    return a / (2 * b), 1 / math.sqrt(2 * b)

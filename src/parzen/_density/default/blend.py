"""How much each candidate counts, and the terms that the user's settings make of it."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from parzen._core import mixtures
from parzen._data.summaries import NO_UNDERFLOW
from parzen._density.default.clustering import WIDEST, Clustering, Frame, Size, Term
from parzen._density.options import Options
from parzen._density.textbook.rules import normal_reference

STEPS = 40  # of expectation-maximisation; the last do little but drop candidates
COST = 0.5  # rows that each candidate pays for its place in the blend
GUARD = Size(1.6, 0)  # of the Gaussian that is always kept, for what the sample has not shown yet
GUARD_ROWS = 0.5  # its weight


class Scaled(Protocol):
    """The rows on one scale."""

    frame: Frame
    n: float  # how many independent observations they are worth

    @property
    def mean_log_slopes(self) -> np.ndarray:
        """Of each feature's warp."""

    def finished(self, clustering: Clustering | None, shrinkage: float) -> Clustering:
        """A candidate's clusters as the density has them; for None, one that holds every row."""


class Candidate(NamedTuple):
    view: Scaled
    clusterings: list[Clustering]  # one from each fold, or one in all
    size: Size
    cost: float = COST
    shrinkage: float = 0.0  # of the clusters' correlations

    @property
    def usual(self) -> float:
        """The h that a plain estimate of a normal cluster would take."""
        if self.size.spread == 1:  # it is a plain estimate
            return self.size.h
        n_clusters, p = self.clusterings[0].means.shape
        return min(normal_reference(self.view.n / n_clusters, p), WIDEST)

    def log_widths(self) -> np.ndarray:
        """By feature, the mean logarithm of its bandwidth in the user's units."""
        shares, _, covariances = self.clusterings[0].gaussians
        log_deviations = shares @ np.log(covariances.diagonal(0, 1, 2)) / 2
        log_unit = np.log(min(self.size.h, self.usual) * self.view.frame.unit)
        return log_deviations + log_unit - self.view.mean_log_slopes


type Chosen = list[tuple[float, Candidate]]


def stacked(logs: np.ndarray, counts: np.ndarray, candidates: list[Candidate]) -> np.ndarray:
    """Weights for candidates, given their log densities at held-out rows by (candidate, row).

    They maximise the likelihood of the blend. A candidate pays its cost, in rows, at every step,
    so one that adds little ends with no weight at all.
    """
    densities = np.exp(np.maximum(logs - logs.max(axis=0), NO_UNDERFLOW / 2))
    costs = np.array([candidate.cost for candidate in candidates])
    return mixtures.blend(densities, np.ascontiguousarray(counts), costs, STEPS)


def terms_by_view(views: list, chosen: Chosen, options: Options) -> list[list[Term]]:
    """With a guard for each view. One that ends at edges of its own is guarded on the first."""
    terms: dict[Scaled, list[Term]] = {view: [] for view in views}
    for number, (weight, candidate) in enumerate(chosen):
        view, clusterings = candidate.view, candidate.clusterings
        for share, size in _adjusted(candidate, options):
            # Kernels take one fold's clusters. Gaussians cost little, so they take every fold's.
            is_costly = size.spread or view.frame.scale.is_poor
            is_one = is_costly or len(clusterings[0].shares) == 1  # and so the same once refitted
            starts = [clusterings[number % len(clusterings)]] if is_one else clusterings
            for start in starts:
                clustering = view.finished(start, candidate.shrinkage)
                own = weight * share / len(starts)
                terms[view].append(Term(own, clustering, size, candidate.shrinkage))
    weights = [sum(term.weight for term in terms[view]) for view in views]
    for view, weight in zip(views, weights, strict=True):
        guarded = view if _support(view) == _support(views[0]) else views[0]
        if weight and (options.is_gaussian or guarded is not view):
            whole = guarded.finished(None, 1.0)
            terms[guarded].append(Term(weight * GUARD_ROWS / view.n, whole, GUARD, 1.0))
    return list(terms.values())


def _support(view: Scaled) -> list[tuple[float, float]]:
    return [(axis.low, axis.high) for axis in view.frame.scale.axes]


def _adjusted(candidate: Candidate, options: Options) -> list[tuple[float, Size]]:
    """Shares of a candidate's weight, and their sizes, once the bandwidth is times `adjust`.

    Any width beyond the usual stands for the cluster's own shape, and is no bandwidth: it is
    neither multiplied, nor given to a kernel of another shape.
    """
    size, adjust = candidate.size, options.adjust
    h = min(size.h, candidate.usual)
    plain = Size(adjust * h, Size.pulled(h).spread, size.loyalties)
    if not options.is_gaussian:
        return [(1.0, plain)]
    if adjust >= 1:
        return [(1.0, size._replace(h=math.sqrt(size.h**2 + (adjust**2 - 1) * h * h)))]
    return [(adjust**2, size), (1 - adjust**2, plain)]

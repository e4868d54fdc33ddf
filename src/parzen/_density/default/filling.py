"""Draws for the gaps in a table's numbers, each given the rest of its row.

Gaussian clusters and the draws are improved in turn: stochastic expectation-maximisation. That is
right if whether a cell is missing depends only on cells that are known.
"""

import math

import numpy as np

from parzen._core import gaps
from parzen._data.rows import Rows
from parzen._data.summaries import effective_size, log_total, members_by
from parzen._density.default.clustering import Clustering, Frame, Scale
from parzen._density.default.level_view import view_of
from parzen._density.default.space import MAX_DOUBLINGS, MAX_ENTRIES
from parzen._density.default.space_view import CHUNK, DEFINITE, SpaceView
from parzen._density.model.axis import Axis, inside
from parzen._density.sample.thinning import thinned

MAX_FITTED = 2**11  # rows that shape the clusters
ROUNDS, STEPS = 10, 2  # of draws at each doubling of the clusters, and of EM after each
FIRST_ROUNDS = 40  # for one cluster, which starts from draws that ignore their rows
PATIENCE = 2  # doublings in a row that do not pay for their parameters, before they stop


def filled(rows: Rows, scales: list[Scale], n_levels: tuple[int, ...]) -> Rows:
    """The clusters lie on the most warped of the scales, with no regard to its edges."""
    if not (is_gap := np.isnan(rows.X)).any():
        return rows
    scale = [scale for scale in scales if not scale.is_cut][-1]
    Z, rng = np.full(rows.X.shape, np.nan), np.random.default_rng(0)
    for z, x, axis, is_known in zip(Z.T, rows.X.T, scale.axes, ~is_gap.T, strict=True):
        z[is_known] = axis.warp(x[is_known])
    low, span = np.nanmin(Z, axis=0), np.nanmax(Z, axis=0) - np.nanmin(Z, axis=0)
    Z = (Z - low) / np.where(span > 0, span, 1)
    origin, unit = np.nanmean(Z, axis=0), np.nanstd(Z, axis=0).clip(DEFINITE)
    Z, plain = (Z - origin) / unit, Scale((Axis(),) * len(low))
    frame = Frame(plain, np.zeros(len(low)), np.ones(len(low)))
    whole = view_of(rows._replace(X=Z), plain, frame, n_levels)
    clustering = _clusters(view_of(thinned(whole.rows, MAX_FITTED), plain, frame, n_levels), rng)

    lacking = np.flatnonzero(is_gap.any(axis=1))
    for some in np.array_split(lacking, len(lacking) // CHUNK + 1):
        Z[some] = _drawn(Z[some], clustering, whole.log_factors(clustering, some), rng)[0]
    Y = (Z * unit + origin) * span + low
    X = np.transpose([a.inverse(a.folded(y)) for a, y in zip(scale.axes, Y.T, strict=True)])
    for each in scales:
        X = inside(each.axes, X)
    return rows._replace(X=np.where(is_gap, X, rows.X))


def _clusters(view: SpaceView, rng: np.random.Generator) -> Clustering:
    """Doubled while that pays by Akaike's criterion. The view's rows are filled in place."""
    known, every = view.Y.copy(), slice(None)
    n = effective_size(np.bincount(np.asarray(view.rows.groups), view.weights))
    found: list[tuple[float, Clustering]] = []
    clustering, misses = view.start(), 0
    for _ in range(MAX_DOUBLINGS + 1):
        for _ in range(ROUNDS if found else FIRST_ROUNDS):
            view.Y, logs = _drawn(known, clustering, view.log_factors(clustering, every), rng)
            clustering = view.refined(sample := view.sample(every, n), clustering, STEPS)
        n_clusters = len(clustering.shares)
        score = np.average(logs, weights=view.weights) * n - n_clusters * view.n_parameters
        misses = (misses + 1) * any(score <= other for other, _ in found)
        found.append((score, clustering))
        if misses == PATIENCE or 2 * n_clusters * view.n_entries > MAX_ENTRIES:
            break
        clustering = view.halved(sample, clustering, n)
    return max(found, key=lambda pair: pair[0])[1]


def _drawn(
    Z: np.ndarray, clustering: Clustering, log_factors: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with a draw in each gap; and the log density of their known cells, up to a term that
    no clustering changes."""
    shares, means, covariances = clustering.gaussians
    covariances = covariances * (1 + math.sqrt(DEFINITE) * np.eye(Z.shape[1]))
    precisions = np.linalg.inv(covariances)
    logs = np.log(shares) - np.linalg.slogdet(covariances)[1] / 2
    logs = np.tile(logs[:, None], len(Z)) + (0 if log_factors is None else log_factors.T)
    for own, mean, precision in zip(logs, means, precisions, strict=True):
        own -= gaps.fill(steps := np.subtract(Z, mean, order="C"), precision)
        own -= np.einsum("ij,ij->i", steps @ precision, steps) / 2
    clusters, found = (logs + rng.gumbel(size=logs.shape)).argmax(axis=0), np.empty(Z.shape)
    for mean, precision, some in zip(means, precisions, members_by(clusters), strict=False):
        steps = np.subtract(Z[some], mean, order="C")
        gaps.fill(steps, precision, rng.standard_normal(steps.shape))
        found[some] = steps + mean
    return found, log_total(logs)

"""Fewer, weighted patterns that answer as a whole model does.

Rows are clustered by k-means where the kernel is round, and the kernel is resized for the
clusters. A Gaussian classifier's clusters are then moved and reweighted until they give the whole
model's probabilities, at its rows and at points scattered between them.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from parzen._core.packing import neighbourly_order
from parzen._core.runtime import serial_blas
from parzen._decision import log_posterior, posterior
from parzen._layer import Layer
from parzen._statistics import distinct_rows, group_means
from parzen._store import Rows
from parzen._task import Task
from parzen.kernels import Gaussian
from parzen.search._holdout import Fold, Side, sample
from parzen.search._objective import best_fit
from parzen.search._pullback import GaussianSums
from parzen.smoothing import Smoothing

CHUNK = 4096  # rows clustered at a time, which keeps the cost linear
N_PROBES = 20_000
JITTER = 0.5  # of a probe around its row, in sigmas
RIDGE = 0.3  # holds the clusters near where k-means left them
STEPS = 50


def condense(task: Task, smoothing: Smoothing, n_patterns: int) -> tuple[Rows, Smoothing]:
    """New rows, with `task`'s class codes, and their smoothing."""
    layer = Layer.for_task(task, smoothing)
    space, groups = layer.space, layer.patterns.groups
    origin = layer.patterns.X[0].astype(np.float64)
    Z = (layer.patterns.X - origin) * space.scale
    clusters = _cluster(Z, groups, task.weights, n_patterns)
    weights = np.bincount(clusters, task.weights)
    centres = group_means(Z, clusters, task.weights)
    if task.labels is None:
        y = group_means(task.y, clusters, task.weights)
    else:
        y = groups[np.unique(clusters, return_index=True)[1]]

    rows = Side((space(task.X) - origin) * space.scale, task.y, task.weights, None)
    smoothing = replace(smoothing, pull=0.0)  # the centres have been pulled already
    with serial_blas():
        queries = sample(rows, 2048, task.labels is not None)
        fold = Fold(Side(centres, y, weights, None), queries, len(queries.y))
        factors = 2 ** np.arange(-1, 4.1, 0.25)
        factor, ridge = best_fit(task, fold, factors, factors[4::2])
        if task.labels is not None and len(task.labels) > 1 and isinstance(task.kernel, Gaussian):
            widths = np.array([smoothing.widths.get(label, 1.0) for label in task.labels])
            offsets = layer.offsets - Z.shape[1] * np.log(widths)
            teacher = Side(Z, groups, task.weights, None)
            centres, weights, factor, offsets = _imitate(
                teacher, rows, fold.patterns, widths / task.kernel.sharpness, offsets, factor, task
            )
            offsets += Z.shape[1] * np.log(widths)
            smoothing = replace(smoothing, offsets=dict(zip(task.labels, offsets, strict=True)))
        X = space.inverse(centres / space.scale + origin).astype(task.X.dtype)
    X = np.where(np.ptp(task.X, axis=0) > 0, X, task.X[0])
    smoothing = replace(smoothing, sigma=smoothing.sigma * factor, ridge=ridge)
    return Rows(X, y, weights, np.full(len(X), -1), np.arange(len(X))), smoothing


def _apportion(sizes: np.ndarray, claims: np.ndarray, total: int) -> np.ndarray:
    """Whole shares of `total` in proportion to the claims: at least 1, and at most each size."""
    owners = np.arange(len(sizes)).repeat(sizes)
    ranks = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
    return np.bincount(owners[np.argsort(ranks / claims[owners], kind="stable")[:total]])


def _cluster(Z: np.ndarray, groups: np.ndarray, weights: np.ndarray, n_clusters: int) -> np.ndarray:
    """Cluster codes from 0, in order of group. No cluster spans two groups."""
    from sklearn.cluster import KMeans  # half of our import time, and seldom needed

    if n_clusters <= groups.max():
        raise ValueError(f"n_patterns must be at least the number of classes, {groups.max() + 1}.")
    first, copies = distinct_rows(groups, Z)
    Z, weights, sizes = Z[first], np.bincount(copies, weights), np.bincount(groups[first])
    codes, n_used = np.empty(len(Z), np.intp), 0
    quotas = _apportion(sizes, np.sqrt(sizes), n_clusters)  # small classes need more than a share
    for members, quota in zip(
        np.split(np.arange(len(Z)), sizes.cumsum()[:-1]), quotas, strict=True
    ):
        n_chunks = min(-(-len(members) // CHUNK), -(-quota // 64))
        leaf = -(-len(members) // n_chunks)
        members = members[neighbourly_order(Z[members], leaf)]
        chunks = np.split(members, np.arange(leaf, len(members), leaf))
        lengths = np.array([len(chunk) for chunk in chunks])
        for chunk, k in zip(chunks, _apportion(lengths, lengths, quota), strict=True):
            found = np.arange(k)
            if k < len(chunk):
                k_means = KMeans(k, n_init=1, max_iter=20, random_state=0)
                found = k_means.fit_predict(Z[chunk], sample_weight=weights[chunk])
            codes[chunk] = n_used + found
            n_used += k
    return np.unique(codes, return_inverse=True)[1][copies]


def _log_sums(
    side: Side, widths: np.ndarray, probes: np.ndarray, task: Task
) -> tuple[GaussianSums, np.ndarray]:
    """By (class, probe), for patterns that are in order of class."""
    stops = np.bincount(side.y).cumsum().tolist()
    X = (side.X / widths[side.y, None]).astype(probes.dtype)
    members, tags = list(map(slice, [0, *stops], stops)), np.zeros(len(X))
    sums = GaussianSums(X, members, side.weights, tags, None, task.n_threads)
    queries = [probes / width for width in widths.tolist()]
    return sums, sums.forward(queries, np.ones(len(probes)))[0]


def _imitate(
    teacher: Side,
    rows: Side,
    student: Side,
    widths: np.ndarray,
    offsets: np.ndarray,
    factor: float,
    task: Task,
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """The student's centres, weights, factor on sigma and offsets, fitted by cross-entropy."""
    rng, (m, p) = np.random.default_rng(0), student.X.shape
    n_probes = int(np.clip(2**22 // (len(widths) * p), 1000, min(N_PROBES, 8 * len(rows.y))))
    chosen = rng.choice(len(rows.y), n_probes, p=rows.weights / rows.weights.sum())
    noise = rng.normal(size=(n_probes, p)) * (np.ptp(rows.X, axis=0) > 0)
    probes = rows.X[chosen] + JITTER * noise * widths[rows.y[chosen], None]
    centre = np.median(probes[:1000], axis=0)
    probes -= centre
    probes = probes.astype(np.float32 if abs(probes).max() < 300 else np.float64)
    teacher = teacher._replace(X=teacher.X - centre).take(np.argsort(teacher.y, kind="stable"))
    target = posterior(_log_sums(teacher, widths, probes, task)[1] + offsets[:, None])
    start = student.X - centre
    units = np.r_[0.1 / np.sqrt(m), np.ones(m), np.full(m * p, factor)]

    def unpack(x: np.ndarray) -> tuple[float, Side]:
        x = x * units
        size, log_weights = np.exp(x[0].clip(-5, 5)), x[1 : m + 1].clip(-10, 10)
        X = start + x[m + 1 :].reshape(m, p)
        return factor * size, student._replace(X=X, weights=student.weights * np.exp(log_weights))

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        size, side = unpack(x)
        sums, log_sums = _log_sums(side, widths * size, probes, task)
        logs = log_posterior(log_sums + offsets[:, None])
        by_query, by_centre, by_weight = sums.backward(posterior(logs) - target, sums.means)
        by_size = -np.vdot(by_centre, sums.X) - sum(
            np.vdot(by, Q[some]) for (some, by), Q in zip(by_query, sums.queries, strict=True)
        )
        by_centre /= size * widths[side.y, None]
        gradient = np.r_[by_size, by_weight, by_centre.ravel()] * units
        ridge = RIDGE * n_probes / len(rows.y)
        return -np.vdot(target, logs) + ridge * x @ x, gradient + 2 * ridge * x

    options = {"maxiter": STEPS, "maxfun": 2 * STEPS}
    x = minimize(objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", options=options).x
    size, side = unpack(x)
    # Each class keeps its total weight, which is its prior; the rest goes into its offset.
    growth = np.bincount(side.y, side.weights) / np.bincount(side.y, student.weights)
    return side.X + centre, side.weights / growth[side.y], size, offsets + np.log(growth)

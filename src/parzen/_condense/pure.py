"""Condenses a pure Parzen model to another.

Rows are clustered where the kernel is round, and the kernel is resized until the clusters answer
most as the rows do. A regression's targets are then adjusted, and a Gaussian classifier's patterns
moved and reweighted, to the same end.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from parzen._condense.clusters import cluster
from parzen._condense.imitation import imitate
from parzen._condense.levels import recoded
from parzen._condense.pinned import Pinned
from parzen._data.holdout import sampled
from parzen._data.levels import spelled_out
from parzen._data.rows import Rows, Store
from parzen._data.summaries import mean_and_spread, means_by, sums_by
from parzen._model.fitted import ParzenModel
from parzen._model.forgetting import with_rows
from parzen._model.probes import Parents
from parzen._model.scores import RIDGES
from parzen._uncertainty.held_out import answers_of
from parzen.kernels import Gaussian

FACTORS = 2 ** np.arange(-1, 4.1, 0.25)  # on sigma: clusters lie farther apart than rows did
PLANE_FACTORS = FACTORS[4::2]  # every other one from 1 up: a local plane wants a wider kernel
N_JUDGED = 2048  # probes that choose among those factors
# Probes in all: as many as make so much work for a step of imitation, which is probes × classes ×
# features, within these limits.
STEP_WORK, FEWEST_PROBES, MOST_PROBES = 2**22, N_JUDGED, 20_000
ROUNDS = 8  # of adjusting a regression's targets, at most
LEAST_LOG = -30.0  # of a probability, so that a compact kernel's zeros leave a loss finite


def condensed_kernel(
    model: ParzenModel, n_patterns: int, n_threads: int | None
) -> tuple[ParzenModel, np.ndarray, Parents]:
    """With each row's cluster, and what made the probes. A regression keeps its degree."""
    whole, features, centres = model.rows, model.placement.features, model.layer.geometry.X
    origin = centres[0].astype(np.float64) * (np.arange(len(features.sigma)) < features.n_measured)

    def round_(Z: np.ndarray) -> np.ndarray:
        return (Z - origin) * features.rounding

    def cells(Z: np.ndarray) -> np.ndarray:
        X = pinned.into(features.numeric_columns(Z / features.rounding + origin))
        return np.where((whole.X[0] == whole.X).all(axis=0), whole.X[0], X).astype(whole.X.dtype)

    def built(patterns: Rows, base: ParzenModel) -> ParzenModel:
        y, places = patterns.y, np.arange(len(patterns.y))
        y = y if model.classes is None else np.flatnonzero(model.classes.present)[y]
        rows = Rows(cells(patterns.X), y, patterns.weights, np.full(len(y), -1), places, places)
        return with_rows(replace(model, smoothing=replace(base.smoothing, pull=0.0)), rows)

    code_scales = features.scale[features.n_measured :]
    spelled = spelled_out(round_(centres), code_scales)  # which have been pulled already
    clusters = cluster(spelled, whole.classes, whole.weights, n_patterns)
    pinned = Pinned.of(whole, clusters, model.schema, spelled)
    patterns = _merged(whole._replace(X=round_(centres)), clusters)
    if features.encoding is not None or pinned.is_fixed.any():
        patterns = patterns._replace(X=round_(features(cells(patterns.X))))

    count = STEP_WORK // (len(model.placement.totals) * centres.shape[1])
    count = min(max(count, FEWEST_PROBES), MOST_PROBES)
    asked = (parents := Parents(whole, spelled, model.schema)).probes(count, count * 3 // 4)
    answers, small = answers_of(model, asked.X, n_threads), built(patterns, model)
    judged = sampled(asked, N_JUDGED)
    loss = _loss(model, judged, answers[:, judged.ids], n_threads)
    small = min(_resized(small), key=loss)

    if model.classes is None:
        X, homes = recoded(asked.X, model.schema, small.schema), clusters[asked.ids]
        asked = Rows(X, answers.T, asked.weights, homes)
        return (
            _adjusted(small, asked, model.regression.target_range, loss, n_threads),
            clusters,
            parents,
        )
    if len(answers) == 1 or not isinstance(model.kernel, Gaussian):
        return small, clusters, parents
    terms, sharpness = model.placement.terms._replace(pull=0.0), model.kernel.sharpness
    patterns, factor, log_gains = imitate(
        Rows(round_(features(asked.X)), np.exp(answers).T, asked.weights / asked.weights.mean()),
        patterns,
        terms._replace(log_widths=terms.log_widths - np.log(sharpness)),
        code_scales * sharpness,
        pinned.freedom(features),
        float(np.mean(small.smoothing.sigma / model.smoothing.sigma)),
        len(whole.y),
        n_threads,
    )
    smoothing, labels = model.smoothing, model.settings().labels or []
    written = terms._replace(log_gains=log_gains).written(smoothing, labels, features.n_numeric)
    smoothing = replace(smoothing, sigma=smoothing.sigma * factor, offsets=written.offsets)
    return (
        min(built(patterns, replace(model, smoothing=smoothing)), small, key=loss),
        clusters,
        parents,
    )


def _merged(rows: Rows, clusters: np.ndarray) -> Rows:
    """One row for each cluster."""
    if rows.has_classes:
        y = rows.y[np.unique(clusters, return_index=True)[1]]
    else:
        y = means_by(clusters, rows.y, rows.weights)
    return Rows(means_by(clusters, rows.X, rows.weights), y, np.bincount(clusters, rows.weights))


def _loss(
    model: ParzenModel, judged: Rows, answers: np.ndarray, n_threads: int | None
) -> Callable[[ParzenModel], float]:
    """Of a small model against these answers: their cross-entropy, or their squared difference."""
    rows = model.rows
    unit = np.ones(1) if rows.has_classes else mean_and_spread(rows.y, rows.weights)[1]
    unit = np.where(unit > 0, unit, np.inf)

    def loss(small: ParzenModel) -> float:
        own = answers_of(small, recoded(judged.X, model.schema, small.schema), n_threads)
        if rows.has_classes:
            return -(np.exp(answers) * own.clip(LEAST_LOG)).sum(axis=0) @ judged.weights
        return np.square((own - answers) / unit[:, None]).sum(axis=0) @ judged.weights

    return loss


def _resized(small: ParzenModel) -> Iterator[ParzenModel]:
    smoothing = small.smoothing
    choices: list[tuple[float, float | None]] = [(factor, None) for factor in FACTORS]
    if smoothing.ridge is not None:
        choices = [(factor, ridge) for factor in PLANE_FACTORS for ridge in RIDGES]
    return (
        replace(small, smoothing=replace(smoothing, sigma=smoothing.sigma * factor, ridge=ridge))
        for factor, ridge in choices
    )


def _adjusted(
    small: ParzenModel,
    asked: Rows,
    ends: tuple[np.ndarray, np.ndarray],
    loss: Callable[[ParzenModel], float],
    n_threads: int | None,
) -> ParzenModel:
    """Each pattern's target takes up the mean error at the probes of its cluster, which are its
    group, for as long as that helps. That undoes some of the kernel's blur."""
    rows, least, homes = small.store.rows, loss(small), np.asarray(asked.groups)
    totals = np.bincount(homes, asked.weights, len(rows.y))[:, None]
    for _ in range(ROUNDS):
        errors = sums_by(
            homes, asked.y - small.means(asked.X, n_threads), asked.weights, len(totals)
        )
        rows = rows._replace(y=(rows.y + errors / np.where(totals > 0, totals, 1)).clip(*ends))
        if (found := loss(other := replace(small, store=Store(rows)))) >= least:
            break
        small, least = other, found
    return small

"""Any model's held-out answers, and its answers for queries in the same form."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parzen._committee.holdouts import LEAST_SCORED
from parzen._committee.model import BlendedModel, CommitteeModel
from parzen._committee.nearby import Nearby, Places
from parzen._committee.panel import NEAR
from parzen._committee.trials import KNOWN, Sounding, Trials, revisited
from parzen._data.holdout import dealt, sample, sampled, together, without_identifiers
from parzen._data.rows import Rows, Store
from parzen._data.weights import evened
from parzen._model import decision
from parzen._model.fitted import ParzenModel
from parzen.kernels import Gaussian
from parzen.search import Gradient

N_FOLDS = 5  # of a pure Parzen model, so that each fit errs almost as the whole model does
MOST_SCORED = 4000  # rows, which place a 5% quantile within a third of a point
# Errors that more rows would mend fall as this power of their number, as a smooth surface's do.
LEARNING_RATE = 0.25
LEAST_PROBABILITY = 1e-12


class HeldOut(NamedTuple):
    """One kind of trials, as the whole model would have answered them."""

    rows: Rows
    answers: np.ndarray
    distances: np.ndarray
    counts: np.ndarray
    # By which they are like a query: the folds' own, which owe nothing to a row's target. But among
    # twins they are the whole model's, since there a held-out answer only mirrors its row's error.
    predictions: np.ndarray


def held_out(model: ParzenModel, n_threads: int | None) -> dict[str, HeldOut]:
    """By kind, for those that have rows."""
    if isinstance(model, CommitteeModel):
        by_kind = model.trials(n_threads)
    else:
        by_kind = _refitted(model, n_threads)
    found, every = {}, model.dense_codes(model.store.rows)
    for kind, trials in by_kind.items():
        if len(some := np.flatnonzero(trials.weights > 0)):
            rows = every.take(np.searchsorted(np.asarray(every.ids), trials.ids))
            rows = Rows(rows.X.astype(np.float64), rows.y, trials.weights, trials.groups, rows.ids)
            answers = predictions = trials.answers
            if kind == KNOWN:
                predictions = sounded(model, rows.X, n_threads).answers
                answers = _among_twins(trials, rows, predictions)
            elif kind == NEAR and not rows.has_classes:
                whole = sounded(model, rows.X, n_threads).answers
                answers = whole + trials.seen**LEARNING_RATE * (answers - whole)
            parts = answers, trials.distances, trials.counts, predictions
            found[kind] = HeldOut(rows.take(some), *(part[..., some] for part in parts))
    if NEAR not in found and not every.has_classes and len(every.y) > 1:
        return {NEAR: _blind(sample(every, MOST_SCORED, stratify=False))}
    return found


def _blind(rows: Rows) -> HeldOut:
    """If no column tells the rows apart, each is answered by the mean of the others."""
    (n, _), weights = rows.y.shape, evened(rows)
    means = np.tile(weights / weights.sum() @ rows.y, (n, 1))
    answers = means + (means - rows.y) / max(weights.sum() - 1, 1)
    rows = Rows(rows.X.astype(np.float64), rows.y, weights + 1e-100, np.arange(n), rows.ids)
    return HeldOut(rows, answers.T, np.zeros(n), np.full(n, weights.sum() / n), means.T)


def _among_twins(trials: Trials, rows: Rows, whole: np.ndarray) -> np.ndarray:
    """The whole model goes some share of the way from a new place's answer to the twins' mean. So
    leaving one observation out moves it by that share of what it moves the mean."""
    assert trials.means is not None
    (mean, others), new = trials.means, trials.answers
    if rows.has_classes:
        new, whole = np.exp(new), np.exp(whole)
    unit = abs(mean - new).max(axis=1, keepdims=True) + 1e-300
    ways, gone = (mean - new) / unit, (whole - new) / unit
    shares = (ways * gone) @ rows.weights / (np.square(ways) @ rows.weights + 1e-300)
    answers = whole + shares.clip(0, 1)[:, None] * (others - mean)
    return np.log(answers.clip(LEAST_PROBABILITY, 1)) if rows.has_classes else answers


def sounded(model: ParzenModel, X: np.ndarray, n_threads: int | None) -> Sounding:
    if isinstance(model, BlendedModel):
        return model.prepare(n_threads).sounded(X, n_threads)
    features, rows = model.placement.features, model.rows
    nearby = model.derived("nearby", lambda: Nearby(Places.of(features, rows.X)))
    unknown = np.zeros(len(X))
    if (is_unknown := features.unknown_cells(X)).any():
        steps = model.derived("steps", lambda: features.column_variances(rows.X, rows.weights))
        unknown = is_unknown @ steps / (steps.sum() + 1e-100)
    distances = nearby(X.astype(np.float64, copy=False), n_threads).distances
    return Sounding(answers_of(model, X, n_threads), distances, unknown, np.zeros(len(X)))


def answers_of(model: ParzenModel, X: np.ndarray, n_threads: int | None) -> np.ndarray:
    """As `Trials` has them."""
    if (classes := model.classes) is None:
        return model.means(X, n_threads).T
    if classes.has_priors:
        plain = replace(classes, priors=classes.totals / classes.totals.sum(), has_priors=False)
        model = model.derived("by frequency", lambda: replace(model, classes=plain))
    return model.log_joint(X, n_threads, decision.log_posterior)[classes.present]


def _refitted(model: ParzenModel, n_threads: int | None) -> dict[str, Trials]:
    """Holds out one fold after another, until there are enough rows. A learned kernel is learned
    anew in each, since it remembers the rows."""
    coded, settings = model.schema.coded, model.settings(n_threads=n_threads)
    found = together(without_identifiers(model.rows, coded), coded, n_threads)
    rows, n_folds = found.rows, max(N_FOLDS, len(found.places) // MOST_SCORED)
    folds, codes = dealt(rows, n_folds), np.arange(len(settings.labels or ()))
    if model.classes is not None:
        codes = np.flatnonzero(model.classes.present)
    tests, answers = [np.zeros(0, np.intp)], [np.zeros((len(codes) or rows.y.shape[1], 0))]
    for fold in range(min(math.ceil(n_folds * LEAST_SCORED / found.size), n_folds)):
        if len(test := np.flatnonzero(folds == fold)):
            train = found.take(np.flatnonzero(folds != fold))
            seen = train.rows._replace(groups=train.rows.groups if train.is_named else None)
            other = replace(
                model, store=Store(seen._replace(y=codes[seen.y]) if len(codes) else seen)
            )
            if model.smoothing.knee is not None and isinstance(model.kernel, Gaussian):
                other = Gradient().smoothed(other, seen, settings)[0]
            tests.append(test[np.asarray(sampled(rows.take(test), MOST_SCORED).ids)])
            answers.append(answers_of(other, rows.X[tests[-1]], n_threads))
    scored, places = rows.take(np.concatenate(tests)), Places.of(model.placement.features, rows.X)
    distances = Nearby(places, rows.groups)(scored.X, n_threads, groups=scored.groups).distances
    scored = scored._replace(weights=scored.weights * found.size / rows.weights.sum())
    near = Trials.of(scored, np.hstack(answers), distances, 1 - 1 / n_folds)
    return {NEAR: near, KNOWN: revisited(near, found, rows.y, places, n_threads)}

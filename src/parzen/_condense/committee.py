"""The steps of condensing a committee."""

from dataclasses import replace

import numpy as np

from parzen._committee.fitted import Fitted
from parzen._committee.members.pattern_weights import PatternWeights
from parzen._committee.members.trend import SEARCHED_ROWS
from parzen._committee.model import CommitteeModel
from parzen._committee.panel import GUIDE, MARGINAL, NEAR, Seat
from parzen._committee.tasks.base import ABOVE, BELOW, UNCALIBRATED
from parzen._condense.clusters import cluster, patterns_of
from parzen._condense.levels import common_levels, recoded, recoded_basis
from parzen._condense.model import CondensedModel
from parzen._condense.student import Student
from parzen._condense.teaching import Lesson, corrected, taught
from parzen._data.holdout import sampled
from parzen._data.levels import spelled_out
from parzen._data.rows import Store
from parzen._data.schema import Schema
from parzen._data.weights import evened
from parzen._model.probes import Parents

MOST_PATTERNS = 3000  # since their fit costs the square
# Probes with terms: so many for each pattern, within these limits, and so many numbers in all.
PROBES_EACH, FEWEST_PROBES, MOST_PROBES, MOST_NUMBERS = 32, 20_000, 2**15, 2**25 + 2**24
BATCH = 4096  # rows whose terms are held at a time


def condensed_committee(
    model: CommitteeModel, n_patterns: int, n_threads: int | None
) -> tuple[CondensedModel, np.ndarray, Parents]:
    """With each row's cluster, and what made the probes."""
    fitted, whole, old = model.prepare(n_threads), model.rows, model.schema
    task, n_patterns = fitted.task, min(n_patterns, MOST_PATTERNS)
    Z = _coordinates(fitted, whole.X, n_threads)
    clusters = cluster(Z, whole.classes, whole.weights, n_patterns)
    patterns = patterns_of(whole, clusters, old, Z)
    schema = common_levels(old, whole.X, patterns.X)
    patterns = patterns._replace(X=recoded(patterns.X, old, schema))

    # Every probe serves the corrections, and a few have terms.
    n_few = min(max(PROBES_EACH * n_patterns, FEWEST_PROBES), MOST_PROBES)
    n_few = min(n_few, MOST_NUMBERS // (n_patterns + len(fitted.learned.plan.owners)))
    parents = Parents(whole._replace(weights=evened(whole)), Z, old)
    probes = parents.probes(n_few, SEARCHED_ROWS)
    outputs = task.unanswered(fitted(probes.X, n_threads)).T
    values, weights = task.expected(outputs), probes.weights / probes.weights.mean()
    few = sampled(probes._replace(weights=weights * task.stakes(outputs)), n_few)
    student, first = _untaught(fitted, old, schema, outputs), _coordinates(fitted, few.X, n_threads)

    terms = student.terms(recoded(few.X, old, schema))
    lesson = Lesson(terms, values[few.ids], few.weights / few.weights.mean(), task)
    served = taught(student, lesson, first, patterns.X, n_threads)
    probes = probes._replace(X=recoded(probes.X, old, schema), weights=weights)
    student = corrected(served, probes, values, schema.coded, n_threads)

    if model.classes is not None:
        patterns = patterns._replace(y=np.flatnonzero(model.classes.present)[patterns.y])
    small, unit = replace(model, store=Store(patterns), schema=schema), float(whole.weights.mean())
    return CondensedModel.of(small, student, served.surface.alpha, unit), clusters, parents


def _coordinates(fitted: Fitted, X: np.ndarray, n_threads: int | None) -> np.ndarray:
    """Those of the pattern weights or of the Parzen kernel, whichever has more weight."""
    X, panel = X.take(fitted.learned.order, axis=1).astype(np.float64), fitted.panel
    weights, seat = fitted.learned.blends.near.weights, Seat(PatternWeights.name, NEAR)
    if weights.get(seat, 0) > weights.get(MARGINAL, 0) / 2:
        member = panel.members[seat]
        runs = np.array_split(X, len(X) // BATCH + 1)
        parts = [member.placed(panel.queries(run), panel.basis, n_threads)[0] for run in runs]
        Z = spelled_out(np.vstack(parts), member.code_scales)
        return Z if Z.size else np.zeros((len(X), 1))
    features = panel.members[MARGINAL].placement.features
    Z = np.nan_to_num(features(panel.edges.clamped(X))) * features.rounding
    return spelled_out(Z, features.scale[features.n_measured :])


def _untaught(fitted: Fitted, old: Schema, new: Schema, outputs: np.ndarray) -> Student:
    """With all that a student takes over from the committee. `outputs` are those at the probes."""
    panel, order, far = fitted.panel, fitted.learned.order, fitted.learned.blends.far
    old, new = old.reordered(order), new.reordered(order)
    n_levels = np.full(len(order), -1)
    n_levels[new.coded] = [len(new.field(f).levels) for f in new.coded]
    calibration = np.outer(UNCALIBRATED, np.ones(len(panel.task.mean)))
    for setting in (BELOW, ABOVE):
        calibration[setting] = sum(w * far.calibrations[s][setting] for s, w in far.weights.items())
    ends = np.array([outputs.min(axis=0), outputs.max(axis=0)])[..., None]
    if len(panel.task.frequencies):  # logits need no limits
        ends = np.full_like(ends, np.inf) * [[[-1]], [[1]]]
    trend = replace(panel.members[panel.guide], effects=panel.effects, corrections=None)
    basis = recoded_basis(panel.basis, old, new)
    panel = replace(panel, basis=basis, members={GUIDE: trend}, ends=ends)
    shares = fitted.steps / (fitted.steps.sum() + 1e-100)
    return Student(order, n_levels, fitted.heeds, shares, panel, calibration, np.zeros((0, 0)))

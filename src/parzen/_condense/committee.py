"""The steps of condensing a committee."""

from dataclasses import replace

import numpy as np

from parzen._committee.fitted import Fitted
from parzen._committee.members.pattern_weights import PatternWeights
from parzen._committee.members.trend import SEARCHED_ROWS
from parzen._committee.model import CommitteeModel
from parzen._committee.panel import GUIDE, MARGINAL, NEAR, Seat
from parzen._committee.ridge import learn_ridge
from parzen._committee.tasks.base import ABOVE, BELOW, UNCALIBRATED
from parzen._condense.clusters import cluster, patterns_of
from parzen._condense.embedding import learn_metric
from parzen._condense.levels import common_levels, recoded, recoded_basis
from parzen._condense.model import CondensedModel
from parzen._condense.student import Served, Student
from parzen._condense.surface import Surface
from parzen._condense.teaching import Lesson, corrected, first_metric, fit_surface
from parzen._data.holdout import sampled
from parzen._data.levels import spelled_out
from parzen._data.rows import Store
from parzen._data.schema import Schema
from parzen._data.weights import evened
from parzen._model.probes import Parents

MOST_PATTERNS = 3000  # since their fit costs the square
# Probes with terms: so many for each pattern, within these limits, and so many numbers in all.
PROBES_EACH, FEWEST_PROBES, MOST_PROBES, MOST_NUMBERS = 32, 20_000, 2**15, 2**25 + 2**24
WIDEST = 20.0  # the mean squared distance between two rows, with which a metric starts at most


def condensed_committee(
    model: CommitteeModel, n_patterns: int, n_threads: int | None
) -> tuple[CondensedModel, np.ndarray, Parents]:
    """With each row's cluster, and what made the probes."""
    fitted, whole, old = model.prepare(n_threads), model.rows, model.schema
    task, order, n_patterns = (
        fitted.source.task,
        fitted.learned.order,
        min(n_patterns, MOST_PATTERNS),
    )
    n_probes = min(max(PROBES_EACH * n_patterns, FEWEST_PROBES), MOST_PROBES)
    n_probes = min(n_probes, MOST_NUMBERS // (n_patterns + len(fitted.learned.plan.owners)))
    Z = _coordinates(fitted, whole.X, n_threads)
    clusters = cluster(Z, whole.classes, whole.weights, n_patterns)
    patterns = patterns_of(whole, clusters, old, Z)

    parents = Parents(whole._replace(weights=evened(whole)), Z, old)
    asked = parents.probes(n_probes, SEARCHED_ROWS)
    outputs = task.unanswered(fitted(asked.X, n_threads)).T
    values, weights = task.expected(outputs), asked.weights / asked.weights.mean()
    few = sampled(asked._replace(weights=weights * task.stakes(outputs)), n_probes)
    Z = _coordinates(fitted, few.X, n_threads)

    schema = common_levels(old, whole.X, patterns.X)
    asked, few, patterns = (
        own._replace(X=recoded(own.X, old, schema)) for own in (asked, few, patterns)
    )
    student = _untaught(fitted, old, schema, outputs)

    def terms(X: np.ndarray) -> np.ndarray:
        return student.panel.basis.formed(student.panel.queries(X[:, order]).terms)

    lesson = Lesson(terms(few.X), values[few.ids], few.weights / few.weights.mean(), task)
    trend, own = learn_ridge(*lesson, student.panel.basis.plan), terms(patterns.X)
    metric = first_metric(lesson, Z * min(np.sqrt(WIDEST / (2 * Z.var(axis=0).sum() + 1e-100)), 1))
    metric = learn_metric(*lesson, own, metric, trend.coefficients)
    coefficients, alpha = fit_surface(lesson, trend, metric, own)
    student = replace(student, metric=metric).with_trend(coefficients=coefficients)
    surface = Surface(student.placed(patterns.X, n_threads).Z, alpha, len(task.mean))
    asked = asked._replace(weights=weights)
    student = corrected(Served(student, surface), asked, values, schema.coded, n_threads)

    if model.classes is not None:
        patterns = patterns._replace(y=np.flatnonzero(model.classes.present)[patterns.y])
    small = replace(model, store=Store(patterns), schema=schema)
    return CondensedModel.of(small, student, alpha, float(whole.weights.mean())), clusters, parents


def _coordinates(fitted: Fitted, X: np.ndarray, n_threads: int | None) -> np.ndarray:
    """Those of the pattern weights or of the Parzen kernel, whichever has more weight."""
    X, panel = X.take(fitted.learned.order, axis=1).astype(np.float64), fitted.panel
    weights, seat = fitted.learned.blends.near.weights, Seat(PatternWeights.name, NEAR)
    if weights.get(seat, 0) > weights.get(MARGINAL, 0) / 2:
        member = panel.members[seat]
        runs = np.array_split(X, len(X) // 4096 + 1)
        Z = np.vstack(
            [member.placed(panel.queries(run), panel.basis, n_threads)[0] for run in runs]
        )
        return np.c_[spelled_out(Z, member.code_scales), np.zeros(len(X))]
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
    panel = replace(
        panel,
        basis=recoded_basis(panel.basis, old, new),
        members={
            GUIDE: replace(panel.members[panel.guide], effects=panel.effects, corrections=None)
        },
        ends=ends + np.array([-np.inf, np.inf])[:, None, None]
        if len(panel.task.frequencies)
        else ends,
    )
    shares = fitted.steps / (fitted.steps.sum() + 1e-100)
    return Student(order, n_levels, fitted.heeds, shares, panel, calibration, np.zeros((0, 0)))

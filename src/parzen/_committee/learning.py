"""Learns a committee's settings, so that the blend sees only answers about unseen rows.

Everything that a member learns from targets is learned again without each third of the groups. The
thirds' answers calibrate the members and weigh them. The thirds' metrics are then averaged, which
is steadier than any one of them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from parzen._committee import members
from parzen._committee.back_off import choose_strength, evidence
from parzen._committee.basis import Basis
from parzen._committee.blend import MEMBERS, Blend, blend_classes, blend_targets
from parzen._committee.metric import Layout, MetricLearner
from parzen._committee.model import TREND_ROWS, WEIGHTED_ROWS
from parzen._committee.pattern_weights import PatternWeights
from parzen._committee.targets import Targets
from parzen._committee.trend import Trend, learn_trend
from parzen._data.holdout import Together, dealt
from parzen._data.rows import Store
from parzen._data.summaries import effective_size
from parzen._data.warps import Warp
from parzen._model.classes import Classes
from parzen._model.fitted import ParzenModel
from parzen._model.remoteness import usual_distance
from parzen._model.settings import Settings
from parzen._model.twin_sums import TwinSums
from parzen.smoothing import Smoothing

N_FOLDS = 3
BLENDED_ROWS = 2100  # in the folds: three weights and some gains are known well enough from these
UNTESTED_DOUBT = 0.5  # if no class could be held out: so unsure, yet the likeliest class still wins
LearnParzen = Callable[[Together, Settings], Smoothing]


class Side(NamedTuple):
    """Some of the rows, as the trend and the pattern weights take them."""

    found: Together
    terms: np.ndarray
    targets: Targets

    def take(self, which: np.ndarray) -> Side:
        found = self.found.take(which)
        return Side(found, self.terms[which], Targets.of(found.rows, self.targets.unit))

    def learner(
        self, layout: Layout, variances: np.ndarray, coefficients: np.ndarray
    ) -> MetricLearner:
        return MetricLearner(
            layout,
            self.terms,
            self.targets,
            np.asarray(self.found.rows.groups),
            variances,
            coefficients,
        )

    @property
    def independence(self) -> float:
        """What twins leave of the rows' worth."""
        return min(self.found.size / effective_size(self.found.rows.weights), 1)

    @property
    def independent(self) -> Targets:
        return self.targets._replace(weights=self.targets.weights * self.independence)


def learn_committee(
    found: Together,
    settings: Settings,
    warp: Warp,
    learn_parzen: LearnParzen,
    n_steps: int,
    advance: Callable[[int], Any],
) -> tuple[dict[str, Any], np.ndarray]:
    """The settings, and the held-out loss of each member and then of the blend."""
    many = found.sampled(TREND_ROWS)
    basis = Basis.learn(found.rows, many.rows, settings.schema, warp)
    unit = Targets.of(many.rows).unit

    def side(some: Together) -> Side:
        return Side(some, basis(some.rows.X, some.rows), Targets.of(some.rows, unit))

    whole = side(many)
    few = whole if len(many.rows.y) <= BLENDED_ROWS else side(many.sampled(BLENDED_ROWS))
    folds = dealt(few.found.rows, N_FOLDS)
    tests = [np.flatnonzero(folds == k) for k in range(N_FOLDS) if (folds == k).any()]
    trains = [few.take(np.delete(np.arange(len(folds)), test)) for test in tests]
    trends = [learn_trend(train.terms, train.independent, basis) for train in trains]
    start = np.mean([own.variances for own in trends], axis=0) if trends and few is whole else None
    trend = learn_trend(whole.terms, whole.independent, basis, start)
    layout = Layout.of(basis, few.terms, trend.coefficients)

    outputs = np.zeros((len(MEMBERS), len(whole.targets.mean), len(folds)))
    metrics, nearest = [], [np.zeros(0)]
    for train, test, own in zip(trains, tests, trends, strict=True):
        X, terms = few.found.rows.X[test], few.terms[test]
        metric, by_weights = _weighted_outputs(train, own, layout, n_steps, X, terms, settings)
        by_parzen, distances = _parzen_outputs(train, X, settings, learn_parzen)
        outputs[..., test] = (
            by_parzen,
            (terms @ own.coefficients[:-1] + own.coefficients[-1]).T,
            by_weights,
        )
        metrics.append(metric)
        nearest.append(distances)
        advance(1)

    last = whole if len(many.rows.y) <= WEIGHTED_ROWS else side(many.sampled(WEIGHTED_ROWS))
    learner = last.learner(layout, trend.variances, trend.coefficients)
    more_steps = round(n_steps * (1 - len(folds) / len(last.terms)))  # for the rows in no fold
    metric = learner.learn(
        more_steps, last.independent.weights.sum(), np.mean(metrics, axis=0) if metrics else None
    )
    blend, answers, losses = _blended(few, outputs, folds >= 0, tests, trains)
    learned = {
        "weights": dict(zip(MEMBERS, blend.weights.tolist(), strict=True)),
        "gains": blend.gains.mean(axis=1),
        "by_class": dict(
            zip(
                settings.labels or (),
                np.stack((blend.gains, blend.biases)).transpose(2, 0, 1),
                strict=False,
            )
        ),
        "sharpness": blend.sharpness,
        "doubt": UNTESTED_DOUBT * float(np.average(folds < 0, weights=few.targets.weights)),
        "remoteness": usual_distance(np.concatenate(nearest)),
        "basis": basis.settings,
        "trend": trend.variances * whole.independence,
        "pattern_weights": learner.settings(metric),
        "back_off": _back_off(found, few, answers, settings),
    }
    learned["reliance"] = members.reliance(
        few.terms,
        basis.owners,
        trend.coefficients,
        learned["pattern_weights"],
        settings.schema.n_columns,
    )
    return learned, losses


def _weighted_outputs(
    train: Side,
    trend: Trend,
    layout: Layout,
    n_steps: int,
    X: np.ndarray,
    terms: np.ndarray,
    settings: Settings,
) -> tuple[np.ndarray, np.ndarray]:
    """The metric that one fold learns, and its pattern weights' outputs at some other rows."""
    learner = train.learner(layout, trend.variances, trend.coefficients)
    metric, n_threads = learner.learn(n_steps, train.independent.weights.sum()), settings.n_threads
    weighted = PatternWeights(
        learner.settings(metric), train.found.rows.X, train.terms, train.targets, n_threads
    )
    return metric, members.weighted_outputs(
        weighted(X, terms @ weighted.matrix, n_threads), train.targets
    )


def _parzen_outputs(
    train: Side, X: np.ndarray, settings: Settings, learn_parzen: LearnParzen
) -> tuple[np.ndarray, np.ndarray]:
    rows, classes = train.found.rows, None
    if rows.has_classes:
        classes = Classes.none(rows.y).plus(rows.y, rows.weights, None, None)[0]
        settings = replace(settings, labels=classes.labels.tolist())
    smoothing = learn_parzen(train.found, settings)
    model = ParzenModel(
        Store(rows), settings.schema, smoothing, settings.kernel, classes, settings.degree
    )
    if rows.has_classes:
        return members.parzen_logits(model, X, settings.n_threads)
    return (
        (model.means(X, settings.n_threads) - train.targets.mean) / train.targets.unit
    ).T, np.zeros(0)


def _blended(
    few: Side,
    outputs: np.ndarray,
    is_scored: np.ndarray,
    tests: list[np.ndarray],
    trains: list[Side],
) -> tuple[Blend, np.ndarray, np.ndarray]:
    """The blend, its held-out answers by (target, row) in the user's units, and the losses."""
    rows, weights = few.found.rows, few.independent.weights * is_scored
    shares = weights / (weights.sum() or 1)
    if rows.has_classes:
        log_frequencies = np.log(few.targets.mean)[:, None]
        blend = blend_classes(outputs, rows.y, weights, log_frequencies)
        alone = [blend._replace(weights=own, sharpness=1.0) for own in np.eye(len(MEMBERS))]
        logs = [
            own.log_probabilities(dict(enumerate(outputs)), log_frequencies, own.weights[:, None])
            for own in (*alone, blend)
        ]
        return (
            blend,
            np.exp(logs[-1]),
            np.array([-own[rows.y, np.arange(len(shares))] @ shares for own in logs]),
        )
    mean, unit, y = few.targets.mean[:, None], few.targets.unit[:, None], few.targets.values.T
    for test, train in zip(tests, trains, strict=True):
        ends = (end(train.targets.values, axis=0)[:, None] for end in (np.min, np.max))
        outputs[..., test] = outputs[..., test].clip(*ends)
    blend = blend_targets(outputs, y, weights)
    calibrated = outputs * blend.gains[..., None]
    mixed = np.tensordot(blend.weights, calibrated, 1)
    return (
        blend,
        mean + unit * mixed,
        np.square(np.array([*calibrated, mixed]) - y).mean(axis=1) @ shares,
    )


def _back_off(
    found: Together, few: Side, answers: np.ndarray, settings: Settings
) -> dict[str, Any] | None:
    """Each scored row leaves out one observation of its own, and looks up its twins."""
    rows, some, twins = found.rows, few.found, found.twins
    if found.is_named or (np.bincount(twins.codes).max() == 1 and found.observations.max() <= 1):
        return None
    counts = evidence(rows, found.counts, found.observations, found.is_counted)
    values = np.equal.outer(rows.y, range(len(answers))) if rows.has_classes else rows.y
    scale, places = twins.unit_scale, np.asarray(some.rows.ids)
    totals, sums = TwinSums(rows.X, values, counts, scale, settings.schema.coded).sums(
        some.rows.X, None, settings.n_threads
    )
    own, truth = (counts / found.observations)[places], values[places].T
    # A row with many observations stands for them all, though they are not worth as many places.
    weights = some.rows.weights / some.rows.weights.sum() * some.observations.sum()
    strength = choose_strength(
        answers, truth, weights, np.maximum(totals - own, 0), sums - own * truth, rows.has_classes
    )
    return None if strength is None else {"strength": strength, "scale": scale}

"""The distribution of one target at any query, in the user's units."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from parzen._committee.panel import FAR, NEAR
from parzen._committee.trials import KNOWN, Sounding
from parzen._core.crew import side_by_side
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._uncertainty.anchors import Sample
from parzen._uncertainty.held_out import HeldOut
from parzen._uncertainty.kinds import Kinds
from parzen._uncertainty.law import DEVIATION, Law
from parzen._uncertainty.scale import ErrorScale
from parzen._uncertainty.support import FARTHEST, ROUNDING, Support

# That have a curve in a scale. Far rows get none, since they would learn their few clusters.
MOST_COLUMNS = 8
FAR_SHARE = 0.1  # the most that far rows weigh in the law, beside near ones: few queries are far
# Far errors are so many times near ones where a model is as likely as not to be recalling subjects.
# On tables of independent rows they are seldom over twice. The odds rise by this power.
RECALL, RECALL_POWER = 3.5, 16


class Distribution(NamedTuple):
    support: Support
    kinds: Kinds
    scales: dict[str, ErrorScale]  # by kind
    law: Law
    usual: float  # the variance of a near error, on the axis
    explained: float  # that of the predictions
    least_far: float  # what being a stranger adds to it, at least

    @classmethod
    def learned(
        cls,
        held: dict[str, HeldOut],
        t: int,
        rows: Rows,
        knee: float,
        schema: Schema,
        n_threads: int | None,
    ) -> Distribution:
        """Of target t. `rows` are all the model's."""
        support, kinds = Support.of(rows.y[:, t], rows.weights, knee), Kinds.of(held)

        def scaled(kind: str) -> tuple[ErrorScale, Sample]:
            own = held[kind]
            y, answers, centres = map(
                support.onto_axis, (own.rows.y[:, t], own.answers[t], own.predictions[t])
            )
            weights = own.rows.weights * (own.counts.sum() / own.rows.weights.sum())
            scored = own.rows._replace(y=y - answers, weights=weights)
            cues, n_columns = np.c_[centres, own.distances], MOST_COLUMNS * (kind != FAR)
            scale, logs = ErrorScale.learned(scored, cues, schema, n_columns)
            return scale, Sample(y, scored.y, centres, logs, weights, np.asarray(scored.groups))

        found = side_by_side(scaled, held, n_threads)
        scales, samples = (dict(zip(held, own, strict=True)) for own in zip(*found, strict=True))
        near, least_far = samples[NEAR], 1.0
        if far := samples.get(FAR):
            least_far, weights = (
                _least_far(near, far),
                far.weights * kinds(held[FAR].distances)[FAR],
            )
            weights *= min(FAR_SHARE * near.weights.sum() / (weights.sum() + 1e-100), 1)
            samples[FAR] = Sample._make(own[weights > 0] for own in far._replace(weights=weights))
        pooled = Sample._make(map(np.concatenate, zip(*samples.values(), strict=True)))
        law = Law.learned(pooled, support.onto_axis(support.piles), n_threads)

        # The law has learned to stay inside a bound, so normal errors say whether there is one.
        ends = support.onto_axis(np.quantile(rows.y[:, t], [0, 1])) - [ROUNDING, 0]
        below = law(near.centres, DEVIATION * np.exp(near.log_scales), 1.0, ends, False, 1)
        n_past = near.weights @ abs(below - [0, 1])
        usual = np.average(np.square(near.errors), weights=near.weights)
        explained = np.cov(near.centres, aweights=near.weights, ddof=0)
        support = support.bounded(rows.y[:, t], n_past)
        return cls(support, kinds, scales, law, float(usual), float(explained), least_far)

    def __call__(
        self,
        X: np.ndarray,
        sounding: Sounding,
        t: int,
        asked: np.ndarray,
        is_inverse: bool,
        n_threads: int | None,
    ) -> np.ndarray:
        """By (query, asked): the probabilities of values, or inversely the quantiles of levels."""
        support = self.support
        centres = support.onto_axis(sounding.answers[t])
        deviations, untested = self._deviations(X, centres, sounding, n_threads)
        points = asked if is_inverse else support.thresholds(asked)
        found = self.law(centres, deviations, untested, points, is_inverse, n_threads)
        low, high = support.ends(centres, deviations)
        if is_inverse:
            return support.off_axis(found).clip(low, high)
        return np.where(asked >= high, 1, found * (asked >= low))

    def _deviations(
        self, X: np.ndarray, centres: np.ndarray, sounding: Sounding, n_threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """With the share of each variance that no trials have shown.

        The kinds' are mixed in their logarithms. What unknown cells and steps past the edges leave
        open is added, unless the distance has already brought as much.
        """
        shares, cues = self.kinds(sounding.distances), np.c_[centres, sounding.distances]
        each = {kind: np.zeros(len(X)) for kind in shares}
        for kind, scale in self.scales.items():
            if len(some := np.flatnonzero(shares[KNOWN] < 1 if kind == NEAR else shares[kind])):
                logs = scale(X if len(some) == len(X) else X[some], cues[some], n_threads)
                each[kind][some] = np.square(DEVIATION * np.exp(logs))
        each[FAR] = np.maximum(each[FAR], each[NEAR] + self.least_far)
        untested = shares[FAR] * self.least_far / (each[FAR] + 1e-300)
        mixed = np.prod([own ** shares[kind] for kind, own in each.items()], axis=0)
        left_open = np.maximum(sounding.variances, sounding.unknown * self.explained)
        total = np.maximum(mixed, np.minimum(mixed, self.usual) + left_open.clip(max=FARTHEST))
        return np.sqrt(total), 1 - (1 - untested) * mixed / total

    def saved(self) -> tuple[Any, ...]:
        scales = {kind: scale.saved() for kind, scale in self.scales.items()}
        return tuple(self.support), tuple(self.kinds), scales, tuple(self.law), *self[4:]

    @classmethod
    def load(cls, state: tuple[Any, ...]) -> Distribution:
        support, kinds, scales, law, *rest = state
        scales = {kind: ErrorScale.load(own) for kind, own in scales.items()}
        return cls(Support(*support), Kinds(*kinds), scales, Law(*law), *rest)


def _least_far(near: Sample, far: Sample) -> float:
    """If rows come in clumps and the model recalls them, a cluster's border cuts some subjects. Far
    rows are then partly vouched for, and a stranger's answer may be no better than another's."""
    usual, size = (np.average(abs(own.errors), weights=own.weights) + 1e-30 for own in (near, far))
    recalled = expit(RECALL_POWER * np.log(size / usual / RECALL))
    clumped = max(1 - far.weights.sum() / len(far.weights), 0)
    return float(recalled * clumped * (1 + np.cov(far.centres, aweights=far.weights, ddof=0)))

"""The fitted committee."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parzen._committee import members
from parzen._committee.back_off import backed_off, evidence
from parzen._committee.basis import Basis
from parzen._committee.blend import MEMBERS, Blend
from parzen._committee.members import PARZEN, PATTERN_WEIGHTS, TREND
from parzen._committee.pattern_weights import PatternWeights, side_by_side
from parzen._committee.product import Product
from parzen._committee.targets import Targets
from parzen._committee.trend import Caution, Trend
from parzen._core.runtime import serial_blas
from parzen._data.holdout import merged, observations, sampled, together, without_identifiers
from parzen._data.rows import Rows
from parzen._data.weights import trust
from parzen._model import decision
from parzen._model.fitted import ParzenModel
from parzen._model.interface import Rule
from parzen._model.remoteness import nearness
from parzen._model.twin_sums import TwinSums

TREND_ROWS = 32_768  # beyond which its few hundred coefficients are as good as known
WEIGHTED_ROWS = 10_000  # that get pattern weights: each step of their solve costs the square
# By member, a factor on the squared distance beyond which its weight passes to the trend. Pattern
# weights are trusted farther, since they return to a trend by themselves.
PATIENCE = np.array([[1], [1], [4]])
BATCH = 2**19  # numbers for the queries that are answered at a time, which bounds the memory


class Parts(NamedTuple):
    """What is derived from the rows. A member of weight 0 is None."""

    basis: Basis
    targets: Targets
    product: Product  # gives what the pattern weights need, then the trend
    intercept: np.ndarray
    caution: Caution | None  # for classes
    pattern_weights: PatternWeights | None
    back_off: TwinSums | None
    blend: Blend
    log_frequencies: np.ndarray


@dataclass(frozen=True, eq=False)
class CommitteeModel(ParzenModel):
    """A `ParzenModel` whose answers are a blend. Its densities are still the Parzen member's."""

    @cached_property
    def rows(self) -> Rows:
        rows = self.dense_codes(self.store.rows)
        if rows.has_classes or (factors := trust(rows.y)).min() == 1:
            return rows
        return rows._replace(weights=rows.weights * factors)

    def prepare(self, n_threads: int | None) -> Parts:
        """Fit the members to the rows, unless that is done. Threads change no bit of them."""
        return self.derived(
            "parts", lambda: self._fitted(self.smoothing.committee or {}, n_threads)
        )

    @serial_blas()
    def _fitted(self, settings: dict[str, Any], n_threads: int | None) -> Parts:
        coded = self.schema.coded
        given = without_identifiers(self.dense_codes(self.store.rows), coded)
        found = merged(given, coded)
        # Only a rare level's term leaves a row's group out, and the groups are dear to find.
        rows = together(given, coded, n_threads).rows if settings["basis"]["rare"] else found.rows
        basis = Basis(settings["basis"], self.schema, rows)
        rows = sampled(rows, TREND_ROWS)
        terms, targets = basis(rows.X, rows), Targets.of(rows)
        trend, n = Trend.fitted(terms, targets, settings["trend"]), basis.n_plain
        coefficients, caution = trend.coefficients, None
        if rows.has_classes:
            caution = Caution(abs(terms[:, :n]).max(axis=0), trend.doubts()[:n])
        weights = np.array([settings["weights"][name] for name in MEMBERS])
        weighted, back_off = None, None
        if weights[PATTERN_WEIGHTS]:
            some = sampled(rows, WEIGHTED_ROWS)
            part = targets.take(np.asarray(some.ids))._replace(weights=Targets.of(some).weights)
            weighted = PatternWeights(
                settings["pattern_weights"], some.X, terms[some.ids], part, n_threads
            )
        if settings["back_off"]:
            every = found.rows
            values = (
                np.equal.outer(every.y, range(len(targets.mean))) if every.has_classes else every.y
            )
            counts = evidence(every, found.counts, *observations(found))
            back_off = TwinSums(every.X, values, counts, settings["back_off"]["scale"], coded)
        labels, usual = self.settings().labels or [None], np.array([settings["gains"], np.zeros(3)])
        gains, biases = np.stack(
            [settings["by_class"].get(label, usual) for label in labels], axis=2
        )
        blend = Blend(weights, gains, biases, settings["sharpness"], settings["doubt"])
        log_frequencies = np.log(self.unbiased_placement.priors)[:, None]
        product = Product(
            basis,
            side_by_side(weighted.matrix if weighted else coefficients[:-1, :0], coefficients[:-1]),
        )
        return Parts(
            basis,
            targets.take(np.arange(0)),
            product,
            coefficients[-1],
            caution,
            weighted,
            back_off,
            blend,
            log_frequencies,
        )

    def _answers(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """By (class, row), log probabilities under the classes' frequencies; or means by target."""
        parts = self.prepare(n_threads)
        step = max(BATCH // (parts.basis.n_plain + 8 * len(parts.intercept)), 256)
        if len(X) == 1:  # BLAS runs this on one thread by itself
            return self._batch(parts, X, n_threads)
        with serial_blas():
            runs = range(0, len(X), step)
            return np.hstack([self._batch(parts, X[i : i + step], n_threads) for i in runs])

    def _batch(self, parts: Parts, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        settings, targets = self.smoothing.committee or {}, parts.targets
        X, weights = X.astype(np.float64, copy=False), parts.blend.weights[:, None]
        known, is_unknown = 1.0, None
        terms, bent = parts.basis.plain(X)
        products, n_targets = parts.product(terms, bent, n_threads), len(parts.intercept)
        outputs = {TREND: (products[:, -n_targets:] + parts.intercept).T}
        if parts.caution:
            outputs[TREND] = parts.caution(outputs[TREND], terms)
        if parts.pattern_weights:
            outputs[PATTERN_WEIGHTS] = members.weighted_outputs(
                parts.pattern_weights(X, products[:, :-n_targets], n_threads), targets
            )
        if (self.schema.coded or not np.isfinite(X).all()) and (
            mask := parts.basis.unknown_cells(X)
        ).any():
            # Only the Parzen member can marginalise, so it takes over what the others lose.
            known, is_unknown = 1 - self.placement.features.unknown_share(mask), mask
            weights = weights * (
                1 - np.where(known > 0, settings["reliance"] @ is_unknown.T, 1)
            ).clip(0)
            weights[PARZEN] += 1 - weights.sum(axis=0)
        answers = (self._regressed if self.classes is None else self._classified)(
            parts, X, outputs, weights, known, n_threads
        )
        if parts.back_off is None:
            return answers
        counts, sums = parts.back_off.sums(X, is_unknown, n_threads)
        counts, sums = counts * (known > 0), sums * (known > 0)
        strength = settings["back_off"]["strength"]
        if self.classes is None:
            return backed_off(answers, counts, sums, strength)
        return np.logaddexp(answers + np.log(strength), decision.log(sums)) - np.log(
            strength + counts
        )

    def _classified(
        self,
        parts: Parts,
        X: np.ndarray,
        logits: dict[int, np.ndarray],
        weights: np.ndarray,
        known: Any,
        n_threads: int | None,
    ) -> np.ndarray:
        logits[PARZEN], nearest = members.parzen_logits(self, X, n_threads)
        # Farther out than any held-out row, nothing vouches for a kernel. The trend takes over.
        usual = (self.smoothing.committee or {})["remoteness"]
        weights = weights * nearness(nearest, usual * PATIENCE)
        weights[TREND] += 1 - weights.sum(axis=0)
        return parts.blend.log_probabilities(logits, parts.log_frequencies, weights, known)

    def _regressed(
        self,
        parts: Parts,
        X: np.ndarray,
        outputs: dict[int, np.ndarray],
        weights: np.ndarray,
        known: Any,
        n_threads: int | None,
    ) -> np.ndarray:
        mean, unit = self._mean[:, None], parts.targets.unit[:, None]
        outputs = {
            member: own * unit + parts.targets.mean[:, None] for member, own in outputs.items()
        }
        if weights[PARZEN].any():
            outputs[PARZEN] = super().means(X, n_threads).T
        low, high = (end[:, None] for end in self._range)
        gains = weights * parts.blend.gains
        return mean + sum(
            gains[member] * (own.clip(low, high) - mean) for member, own in outputs.items()
        )

    @cached_property
    def _mean(self) -> np.ndarray:
        return np.einsum("i,ij->j", self.rows.weights / self.rows.weights.sum(), self.rows.y)

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows.y.min(axis=0), self.rows.y.max(axis=0)

    def log_joint(
        self, X: np.ndarray, n_threads: int | None = None, then: Rule = None
    ) -> np.ndarray:
        """Priors act on the blend by Bayes' rule."""
        log_joint = self._answers(X, n_threads)
        if self.classes is not None and self.classes.has_priors:
            log_joint += decision.log(self.placement.priors / self.unbiased_placement.priors)[
                :, None
            ]
        log_joint = self._with_absent(log_joint, -np.inf)
        return np.asfortranarray(then(log_joint) if then else log_joint)

    def decisions(self, X: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        assert self.classes is not None
        return decision.merits(self.log_joint(X, n_threads), self.classes.loss).argmax(axis=0)

    def means(self, X: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        return self._answers(X, n_threads).T.clip(*self._range)

    def class_shares(self, X: np.ndarray, n_threads: int | None) -> np.ndarray | None:
        if self.classes is None:
            return None
        return self.log_joint(X, n_threads, decision.log_posterior)[self.classes.present]


def seated(model: ParzenModel) -> ParzenModel:
    """The same rows and smoothing, as a committee if the smoothing has one, and otherwise not."""
    kind = CommitteeModel if model.smoothing.committee else ParzenModel
    return model if type(model) is kind else kind(*(getattr(model, f.name) for f in fields(model)))

"""The additive trend: ridge regression on the basis, or multinomial logistic regression.

Each block of terms has a prior variance v, learned by MacKay's update v = |β|² / γ, where γ counts
the block's coefficients that the rows determine. Blocks of one kind are pooled as far as they look
alike. So a few strong columns stand out from many useless ones, and many weak ones are all kept.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from parzen._committee.basis import Basis, Kind
from parzen._committee.targets import Targets

ROUNDS, POOLED_ROUNDS = 8, 2  # of MacKay's update; in the first few, a kind has one variance
ROUND_STEPS, FINAL_STEPS = 4, 12  # of conjugate gradients, between two measures of the curvature
FIRST_SHARES = np.array([1, 0.01, 0.03, 1])  # of the variance, by kind: straight lines come first
LEAST_POOLING = 0.3  # coefficients' worth of pull toward the kind's typical variance
LEAST_SIGNAL = 0.02  # a block that could explain less than this of one row's noise is dropped
LEAST_NOISE = 1e-9  # of the targets' variance, so that an exact fit stays well conditioned
LARGEST_VARIANCE = 400.0  # of a logit, where classes separate and evidence would grow without end
INTERCEPT = 100.0  # its prior variance: as good as free
LEAST_GAIN = 1e-3  # nats: a step that promises less is not taken
BACKTRACK = 0.6  # of a step that overshot


class Trend:
    """Coefficients by (term, target). A term of variance 0 has none; the intercept is last."""

    def __init__(self, terms: np.ndarray, targets: Targets, variances: np.ndarray) -> None:
        self.terms, self.targets = np.c_[terms, np.ones(len(terms))], targets
        self.coefficients = np.zeros((self.terms.shape[1], len(targets.mean)))
        self.active = np.arange(self.terms.shape[1])
        self._set(variances)
        self._measure()

    @classmethod
    def fitted(cls, terms: np.ndarray, targets: Targets, variances: np.ndarray) -> Trend:
        """The trend for given variances, which in a regression are over the noise."""
        trend = cls(terms, targets, variances)
        for again in range(3 if targets.are_classes else 1):
            if again:
                trend._measure()
            trend._descend(FINAL_STEPS if again else ROUND_STEPS)
        return trend

    def doubts(self) -> np.ndarray:
        """By term, the posterior variance of its coefficient."""
        doubts = np.zeros(len(self.coefficients))
        doubts[self.active] = np.square(self.roots) * (1 - self._determined()).clip(0)
        return doubts[:-1]

    def _set(self, variances: np.ndarray) -> None:
        self.variances = variances
        self.roots = np.sqrt(np.r_[variances, INTERCEPT])[self.active]
        if not (stays := self.roots > 0).all():
            self.coefficients[self.active[~stays]] = 0
            self.active = self.active[stays]
            self.roots = self.roots[stays]
            self.terms = self.terms[:, stays]
            self._gram = None

    def _measure(self, reweigh: bool = True) -> None:
        """Factor the loss's curvature. One weight for each row serves every class."""
        if reweigh:
            self.row_weights, self._gram = self.targets.weights, None
            if self.targets.are_classes:
                outputs = self.terms @ self.coefficients[self.active]
                P = self.targets.expected(outputs) + self.targets.mean
                self.row_weights = (
                    self.row_weights * (1 + 1e-9 - np.square(P).sum(axis=1)) / self.targets.rank
                )
        self._rows = None
        if len(self.terms) < len(self.roots):  # the same curvature, by the smaller of two matrices
            self._rows = self.terms * self.roots * np.sqrt(self.row_weights)[:, None]
            matrix = self._rows @ self._rows.T
        else:
            if self._gram is None:
                rooted = self.terms * np.sqrt(self.row_weights)[:, None]
                self._gram = rooted.T @ rooted
            matrix = self._gram * self.roots * self.roots[:, None]
        matrix.flat[:: len(matrix) + 1] += 1 + 1e-13 * matrix.trace()
        self._factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)

    def _solve(self, gradient: np.ndarray) -> np.ndarray:
        factor = self._factor, True
        if self._rows is None:
            return cho_solve(factor, gradient, check_finite=False)
        return gradient - self._rows.T @ cho_solve(
            factor, self._rows @ gradient, check_finite=False
        )

    def _descend(self, n_steps: int) -> None:
        """Conjugate gradients on the penalised loss, in units of the prior's deviations."""
        targets, roots, weights = self.targets, self.roots[:, None], self.targets.weights[:, None]
        u, direction, before = self.coefficients[self.active] / roots, 0.0, np.inf
        outputs = self.terms @ (u * roots)
        for _ in range(n_steps if targets.are_classes else 1):
            expected = targets.expected(outputs)
            downhill = roots * (self.terms.T @ (weights * (targets.values - expected))) - u
            step = self._solve(downhill)
            if (gain := np.vdot(step, downhill)) < LEAST_GAIN * targets.are_classes or not gain:
                break
            direction, before = step + gain / before * direction, gain
            change = self.terms @ (direction * roots)
            length = 1.0
            if targets.are_classes:
                P = expected + targets.mean
                variance = (P * change**2).sum(axis=1) - np.square((P * change).sum(axis=1))
                length = np.vdot(direction, downhill) / (
                    targets.weights @ variance + np.vdot(direction, direction)
                )
                length = self._backtracked(length, outputs, change, u, direction)
            u, outputs = u + length * direction, outputs + length * change
        self.coefficients[self.active], self._outputs = u * roots, outputs

    def _backtracked(
        self,
        length: float,
        outputs: np.ndarray,
        change: np.ndarray,
        u: np.ndarray,
        direction: np.ndarray,
    ) -> float:
        """A logit that moves far leaves its parabola behind, so such a step must not overshoot."""
        while abs(length) * abs(change).max() > 1:
            residuals = self.targets.values - self.targets.expected(outputs + length * change)
            slope = self.targets.weights @ (residuals * change).sum(axis=1) - np.vdot(
                u + length * direction, direction
            )
            if slope * length > -0.5 * length**2 * np.vdot(direction, direction):
                break
            length *= BACKTRACK
        return length

    def _determined(self) -> np.ndarray:
        """For each active term, the share of its coefficient that the rows decide."""
        inverse = lapack.dtrtri(self._factor, lower=True)[0]
        if self._rows is None:
            return 1 - np.einsum("ij,ij->j", inverse, inverse)
        reduced = inverse @ self._rows
        return np.einsum("ij,ij->j", reduced, reduced)


class Caution(NamedTuple):
    """Tempers logits where terms lie beyond the training rows', by MacKay's rule for the mean of a
    logistic function. So slopes that a few rows suggested cannot give certainty far away."""

    reach: np.ndarray  # by term, the largest size in training
    doubts: np.ndarray

    def __call__(self, logits: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """`logits` are by (class, row). A difference of two has twice the variance of one."""
        if (beyond := abs(terms) - self.reach).max(initial=0) <= 0:
            return logits
        return logits / np.sqrt(1 + np.pi / 4 * np.square(beyond.clip(0)) @ self.doubts)


def learn_trend(
    terms: np.ndarray, targets: Targets, basis: Basis, start: np.ndarray | None = None
) -> Trend:
    """A trend with each block's variance learned. From a `start`, a few rounds are enough."""
    blocks, n_blocks = basis.blocks, basis.blocks.max(initial=-1) + 1
    kinds = np.zeros(n_blocks, np.intp)
    kinds[blocks] = basis.kinds
    sizes = np.bincount(blocks, targets.weights @ np.square(terms), n_blocks)
    variances = FIRST_SHARES[kinds] / np.bincount(kinds)[kinds] * (sizes > 0)
    trend, noise = Trend(terms, targets, variances[blocks] if start is None else start), 1.0
    variances[blocks], pooling = trend.variances, np.full(len(Kind), LEAST_POOLING)
    for round_ in range(ROUNDS if start is None else POOLED_ROUNDS + 1):
        trend._descend(ROUND_STEPS)
        if start is not None and targets.are_classes and not round_:
            trend._measure()
            continue
        shares, active = trend._determined()[:-1].clip(1e-12), trend.active[:-1]
        counts = np.bincount(blocks[active], shares, n_blocks) * targets.rank
        if not targets.are_classes:
            errors = targets.weights @ np.square(targets.values - trend._outputs).mean(axis=1)
            noise = max(errors / max(targets.weights.sum() - 1 - shares.sum(), 1), LEAST_NOISE)
        squares = (
            np.bincount(blocks, np.square(trend.coefficients[:-1]).sum(axis=1), n_blocks) / noise
        )
        freedom = np.square(counts) / np.maximum(
            np.bincount(blocks[active], shares**2, n_blocks) * targets.rank, 1e-300
        )
        for kind in Kind:
            if (some := (kinds == kind) & (variances > 0)).any():
                if start is None and round_ <= POOLED_ROUNDS:
                    pooling[kind] = _pooling(squares[some], counts[some], freedom[some])
                pull = np.inf if start is None and round_ < POOLED_ROUNDS else pooling[kind]
                variances[some] = _updated(variances[some], squares[some], counts[some], pull)
        if targets.are_classes:
            variances = np.minimum(variances, LARGEST_VARIANCE)
        variances[
            variances * sizes * trend.row_weights.sum() / targets.weights.sum() < LEAST_SIGNAL
        ] = 0
        trend._set(variances[blocks])
        trend._measure(reweigh=targets.are_classes and round_ % 2 == 0)
    trend._descend(ROUND_STEPS)
    return trend


def _pooling(squares: np.ndarray, counts: np.ndarray, freedom: np.ndarray) -> float:
    """How alike some blocks are, in coefficients' worth. Were they equal, each one's |β|² / γ would
    vary as a mean of chi-squares does; any more is a difference between them."""
    ratios = squares / counts / (squares.sum() / counts.sum() + 1e-300)
    excess = np.average(np.square(ratios - 1) - 2 / freedom, weights=counts)
    return float(np.clip(2 / max(excess, 1e-3), LEAST_POOLING, None))


def _updated(
    variances: np.ndarray, squares: np.ndarray, counts: np.ndarray, pull: float
) -> np.ndarray:
    typical = np.exp(np.log(variances).mean()) * squares.sum() / (counts @ variances)
    return (
        np.full(len(counts), typical)
        if pull == np.inf
        else (squares + pull * typical) / (counts + pull)
    )

"""Ridge regression on the basis, or for classes multinomial logistic regression.

Each block of terms has a prior variance v, learned by MacKay's update v = |β|² / γ, where γ counts
the block's coefficients that the rows determine. Blocks of one kind are pooled as far as they look
alike. So a few strong columns stand out from many useless ones, and many weak ones are all kept.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from parzen._committee.basis import Kind, Plan
from parzen._committee.tasks import Task
from parzen._core.runtime import checkpoint

ROUNDS, POOLED_ROUNDS = 8, 2  # of MacKay's update; in the first few, a kind has one variance
FINAL_ROUNDS = 2  # measures of the curvature after the first, for given variances
ROUND_STEPS, FINAL_STEPS = 4, 12  # of conjugate gradients, between two measures of the curvature
FIRST_SHARES = np.array([1, 0.01, 0.03, 1])  # of the variance, by kind: straight lines come first
LEAST_POOLING = 0.3  # coefficients' worth of pull toward the kind's typical variance
LEAST_SIGNAL = 0.02  # a block that could explain less than this of one row's noise is dropped
LARGEST_VARIANCE = 400.0  # of a logit, where classes separate and evidence would grow without end
INTERCEPT = 100.0  # its prior variance: as good as free
LEAST_GAIN = 1e-3  # nats: a step that promises less is not taken
BACKTRACK = 0.6  # of a step that overshot


class Note(NamedTuple):
    """What `learn_ridge` found, from which a fit to more rows can start."""

    variances: np.ndarray
    coefficients: np.ndarray
    pooling: np.ndarray  # by kind

    @classmethod
    def of(cls, ridge: Ridge) -> Note:
        return cls(ridge.variances, ridge.coefficients, ridge.pooling)

    @classmethod
    def mean(cls, notes: list[Note]) -> Note:
        variances, coefficients, pooling = zip(*notes, strict=True)
        return cls(
            np.mean(variances, axis=0),
            np.mean(coefficients, axis=0),
            np.exp(np.log(pooling).mean(axis=0)),
        )


class Ridge:
    """Coefficients by (term, target). A term of variance 0 has none; the intercept is last.

    Variances are over the task's noise.
    """

    def __init__(
        self,
        terms: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        task: Task,
        variances: np.ndarray,
        guess: np.ndarray | None = None,
    ) -> None:
        is_used = np.r_[variances > 0, True]
        self.terms = np.c_[terms.compress(is_used[:-1], axis=1), np.ones(len(terms))]
        self.values, self.weights, self.task = values, weights, task
        self.coefficients = np.zeros((len(is_used), values.shape[1]))
        if guess is not None:
            self.coefficients[is_used] = guess[is_used]
        self.active, self.row_weights = np.flatnonzero(is_used), np.zeros(0)
        self.pooling = np.full(len(Kind), LEAST_POOLING)  # of the variances, if they are learned
        self._gram: np.ndarray | None = None
        self._set(variances)
        self._measure()

    @classmethod
    def fitted(
        cls,
        terms: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        task: Task,
        variances: np.ndarray,
        guess: np.ndarray | None = None,
    ) -> Ridge:
        """From a `guess` of the coefficients, the first measure of the curvature is enough."""
        ridge = cls(terms, values, weights, task, variances, guess)
        ridge._descend(ROUND_STEPS if guess is None else 2 * ROUND_STEPS)
        for _ in range(FINAL_ROUNDS if guess is None else 0):
            if ridge._measure():
                ridge._descend(FINAL_STEPS)
        return ridge

    def variances_of(self, sums: Any) -> np.ndarray:
        """The posterior variance, over the noise, of sums of the `active` coefficients. Each is a
        row of a dense or sparse matrix."""
        rooted = sums * self.roots
        if self._rows is None:
            dense = rooted.toarray() if sparse.issparse(rooted) else rooted
            return np.square(solve_triangular(self._factor, dense.T, lower=True)).sum(axis=0)
        known = solve_triangular(self._factor, (rooted @ self._rows.T).T, lower=True)
        return ((rooted * rooted).sum(axis=1) - np.square(known).sum(axis=0)).clip(0)

    def divided(self, sums: np.ndarray) -> np.ndarray:
        """By the loss's curvature: the move of the `active` coefficients under each column."""
        return self.roots[:, None] * self._solve(self.roots[:, None] * sums)

    def curved(self, curvatures: np.ndarray) -> Ridge:
        """For `divided`, a copy whose loss has these by row."""
        other = copy.copy(self)
        if not np.allclose(self.weights * curvatures, self.row_weights):
            other.row_weights, other._gram, other._is_stale = self.weights * curvatures, None, True
            other._measure(reweigh=False)
        return other

    def noise(self, determined: np.ndarray | None = None) -> float:
        """The variance of one row about the fit."""
        determined = self._determined()[:-1] if determined is None else determined
        squares = self.weights @ np.square(self.values - self.outputs).mean(axis=1)
        return self.task.noise(squares, self.weights.sum() - 1 - determined.sum())

    def _times(self, matrix: np.ndarray, by_target: np.ndarray) -> np.ndarray:
        """Classes' columns add up to 0, so the last is left out: of two, that saves most."""
        free = matrix @ by_target[:, : self.task.rank]
        if free.shape[1] == by_target.shape[1]:
            return free
        return np.concatenate((free, -free.sum(axis=1, keepdims=True)), axis=1)

    def _set(self, variances: np.ndarray) -> None:
        self.variances, self._is_stale = variances, True
        self.roots = np.sqrt(np.r_[variances, INTERCEPT])[self.active]
        if not (stays := self.roots > 0).all():
            self.coefficients[self.active[~stays]] = 0
            self.active = self.active[stays]
            self.roots = self.roots[stays]
            self.terms = self.terms.compress(stays, axis=1)
            self._gram = None if self._gram is None else self._gram[np.ix_(stays, stays)]

    def _measure(self, reweigh: bool = True) -> bool:
        """Factor the loss's curvature, and say if that has changed. One weight for each row serves
        every class."""
        is_changed = False
        if reweigh:
            expected = self.task.expected(self._times(self.terms, self.coefficients[self.active]))
            row_weights = self.weights * self.task.curvature(expected)
            if is_changed := not np.array_equal(row_weights, self.row_weights):
                self.row_weights, self._gram = row_weights, None
        if not (is_changed or self._is_stale):
            return False
        self._is_stale = False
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
        return True

    def _solve(self, gradient: np.ndarray) -> np.ndarray:
        factor = self._factor, True
        if self._rows is None:
            return cho_solve(factor, gradient, check_finite=False)
        return gradient - self._rows.T @ cho_solve(
            factor, self._rows @ gradient, check_finite=False
        )

    def _descend(self, n_steps: int) -> None:
        """Conjugate gradients on the penalised loss, in units of the prior's deviations."""
        task, roots, weights = self.task, self.roots[:, None], self.weights[:, None]
        u, direction, before = self.coefficients[self.active] / roots, 0.0, np.inf
        outputs = self._times(self.terms, u * roots)
        for _ in range(n_steps):
            checkpoint()
            expected = task.expected(outputs)
            errors = weights * (self.values - expected)
            downhill = roots * self._times(self.terms.T, errors) - u
            step = self._solve(downhill)
            noise = task.noise(np.vdot(errors, self.values - expected), errors.size)
            if (gain := np.vdot(step, downhill)) < LEAST_GAIN * noise:
                break
            direction, before = step + gain / before * direction, gain
            change = self._times(self.terms, direction * roots)
            curvature = self.weights @ task.curvature(expected, change) + np.vdot(
                direction, direction
            )
            length = np.vdot(direction, downhill) / curvature
            length = self._backtracked(length, outputs, change, u, direction)
            u, outputs = u + length * direction, outputs + length * change
        self.coefficients[self.active], self.outputs = u * roots, outputs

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
            residuals = self.values - self.task.expected(outputs + length * change)
            slope = self.weights @ (residuals * change).sum(axis=1) - np.vdot(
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


def learn_ridge(
    terms: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    task: Task,
    plan: Plan,
    start: Note | None = None,
) -> Ridge:
    """A fit with each block's variance learned. From a `start`, a few rounds are enough."""
    blocks, n_blocks = plan.blocks, plan.blocks.max(initial=-1) + 1
    kinds = np.zeros(n_blocks, np.intp)
    kinds[blocks] = plan.kinds
    sizes = np.bincount(blocks, np.einsum("i,ij,ij->j", weights, terms, terms), n_blocks)
    variances = FIRST_SHARES[kinds] / np.bincount(kinds)[kinds] * (sizes > 0)
    if start is None:
        ridge = Ridge(terms, values, weights, task, variances[blocks])
    else:
        ridge = Ridge(terms, values, weights, task, start.variances, start.coefficients)
        ridge.pooling = start.pooling
    variances[blocks], pooling = ridge.variances, ridge.pooling
    for round_ in range(ROUNDS if start is None else POOLED_ROUNDS):
        ridge._descend(ROUND_STEPS)
        shares, active = ridge._determined()[:-1].clip(1e-12), ridge.active[:-1]
        counts = np.bincount(blocks[active], shares, n_blocks) * task.rank
        noise = ridge.noise(shares)
        squares = (
            np.bincount(blocks, np.square(ridge.coefficients[:-1]).sum(axis=1), n_blocks) / noise
        )
        freedom = np.square(counts) / np.maximum(
            np.bincount(blocks[active], shares**2, n_blocks) * task.rank, 1e-300
        )
        for kind in Kind:
            if (some := (kinds == kind) & (variances > 0)).any():
                if start is None and round_ <= POOLED_ROUNDS:
                    pooling[kind] = _pooling(squares[some], counts[some], freedom[some])
                pull = np.inf if start is None and round_ < POOLED_ROUNDS else pooling[kind]
                variances[some] = _updated(variances[some], squares[some], counts[some], pull)
        variances = np.minimum(variances, LARGEST_VARIANCE / noise)
        variances[variances * sizes * ridge.row_weights.sum() / weights.sum() < LEAST_SIGNAL] = 0
        ridge._set(variances[blocks])
        ridge._measure(reweigh=round_ % 2 == 0)
    ridge._descend(ROUND_STEPS)
    return ridge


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

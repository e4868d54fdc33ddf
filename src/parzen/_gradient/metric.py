"""The leave-one-out loss of a learned metric, and its gradient."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parzen._core.packing import neighbourly_order
from parzen._data.features import beside
from parzen._data.holdout import Fold
from parzen._data.rows import Rows
from parzen._data.summaries import means_by
from parzen._model.criteria import log_loss
from parzen._model.decision import posterior
from parzen._model.differentiable import DifferentiableModel
from parzen._model.terms import ClassTerms

HELD_MOMENTS = 2**24  # kept at a time between the forward and the backward pass
LEAST_NOISE = 0.01  # of the targets' variance, so that a perfect fit has a finite loss
LOG_WEIGHT = 1 / 8  # puts the log of a regression's noise on the scale of a Brier score
ORDERED, TILE = 2048, 32  # from so many patterns, queries in one tile can skip the same ones


class Metric(NamedTuple):
    """A kernel in standardised features Z. Also the form that its gradient takes."""

    matrix: np.ndarray  # Z @ matrix has a kernel of width 1; a vector stands for a diagonal
    keep: float  # 1 − pull, which the descent multiplies by positive factors
    log_widths: np.ndarray  # by class
    log_gains: np.ndarray  # by class
    code_scales: np.ndarray  # Z ends with a code for each. In a gradient, this is by their logs

    @property
    def terms(self) -> ClassTerms:
        return ClassTerms(1 - self.keep, self.log_widths, self.log_gains)


def project(Z: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    measured = Z[:, : len(matrix)]
    return beside(measured @ matrix if matrix.ndim == 2 else measured * matrix, Z[:, len(matrix) :])


class MetricLoss:
    """The loss of a fold, summed as if over `fold.size` rows. Regression has one class."""

    def __init__(
        self,
        fold: Fold,
        criterion: str,
        n_threads: int | None,
        n_coded: int = 0,
        dtype: type | None = None,
    ) -> None:
        self.criterion, self.n_threads, self.dtype = criterion, n_threads, dtype
        patterns, queries, d = fold.patterns, fold.queries, fold.patterns.X.shape[1] - n_coded
        if patterns.has_classes:
            patterns = patterns.take(np.argsort(patterns.y, kind="stable"))
        if len(patterns.y) > ORDERED:
            queries = queries.take(neighbourly_order(queries.X[:, : d or None], TILE))
        if queries.groups is None:
            queries = queries._replace(groups=np.full(len(queries.y), -2))
        self.patterns = patterns
        self.queries = queries._replace(
            weights=queries.weights * (fold.size / queries.weights.sum())
        )
        self.means = means_by(patterns.classes, patterns.X[:, :d], patterns.weights)
        self.residuals = patterns.X[:, :d] - self.means[patterns.classes]
        self.own_parts = self._own_parts(replace(fold, patterns=patterns, queries=queries))

    def _own_parts(self, fold: Fold) -> np.ndarray:
        """For each query, its class's mean less the same without the rows that it leaves out."""
        weights, classes = fold.patterns.weights, (fold.patterns.classes, fold.queries.classes)
        own = fold.left_out_sums(classes, np.c_[weights, self.residuals * weights[:, None]])
        totals = np.bincount(classes[0], weights)[classes[1]]
        rest = np.where(totals - own[:, 0] > 1e-9 * totals, totals - own[:, 0], np.inf)
        return own[:, 1:] / rest[:, None]

    def __call__(self, metric: Metric, gradient: bool = True) -> tuple[float, Metric]:
        """The loss and its gradient, by the chain rule through the model's three inputs:

            centres = (X − pull × residuals) @ matrix
            queries = Q @ matrix
            shifts  = pull × own_parts @ matrix

        Taking a query out of its class's mean moves that class, or equally shifts the query.
        """
        matrix, terms = metric.matrix, metric.terms
        centres = terms.centres(self.patterns.X, self.patterns.classes, self.means)
        rows = self.patterns._replace(X=project(centres, matrix))
        model = DifferentiableModel(rows, terms, metric.code_scales, self.n_threads, self.dtype)

        total, by_keep = 0.0, 0.0
        by_centre: np.ndarray = np.zeros_like(self.residuals, model.dtype)
        by_matrix, by_width, by_gain, by_scale = map(np.zeros_like, (matrix, *metric[2:]))
        # Each step sums over all the patterns, so it may take as much memory as they do.
        step = max(max(HELD_MOMENTS, 2 * rows.X.size) // (len(by_gain) * rows.X.shape[1]), 64)
        for start in range(0, len(self.queries.y), step):
            run = slice(start, start + step)
            queries, parts = self.queries.take(run), self.own_parts[run]
            shifts = project(parts, matrix)
            answers = model.forward(
                queries._replace(X=project(queries.X, matrix)), terms.pull * shifts
            )
            loss, *by_answers = self._loss(*answers, queries)
            total += loss
            if gradient:
                by = model.backward(*by_answers)
                by_centre += by.centres
                by_width += by.log_widths
                by_gain += by.log_gains
                by_scale += by.log_code_scales
                by_keep -= np.vdot(by.shifts, shifts)
                by_matrix += _pull_back(queries.X, by.queries, matrix)
                by_matrix += terms.pull * _pull_back(parts, by.shifts, matrix)
        by_matrix += _pull_back(centres, by_centre, matrix)
        by_keep += np.vdot(_pull_back(self.residuals, by_centre, matrix), matrix)

        if not rows.has_classes:
            # The logarithm weighs a gain by the noise that remains, as a likelihood would.
            size = self.queries.weights.sum()
            noise = total / size + LEAST_NOISE
            total = size * LOG_WEIGHT * np.log(noise)
            by_matrix, by_scale = (by / (noise / LOG_WEIGHT) for by in (by_matrix, by_scale))
        return total, Metric(by_matrix, float(by_keep), by_width, by_gain, by_scale)

    def _loss(
        self, log_joint: np.ndarray, means: np.ndarray, queries: Rows
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, and its derivatives in the log sums and in the means."""
        y, weights = queries.y, queries.weights
        if not queries.has_classes:
            residuals = means - y.T
            loss = np.square(residuals).sum(axis=(0, 1)) @ weights
            return loss, np.zeros_like(log_joint), 2 * residuals * weights
        own = y, np.arange(len(y))
        weights = weights * np.isfinite(log_joint[own])  # nothing helps the last row of a class
        log_joint = np.maximum(log_joint, -1e300)
        probability = np.maximum(posterior(log_joint), 1e-100)
        residuals = probability.copy()
        residuals[own] -= 1
        if self.criterion == "log_loss":
            return log_loss(log_joint[None], y)[0] @ weights, residuals * weights, means
        slopes = 2 * probability * (residuals - (residuals * probability).sum(axis=0))
        return np.square(residuals).sum(axis=0) @ weights, slopes * weights, means


def _pull_back(Z: np.ndarray, by_projected: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The derivative in the matrix of `project(Z, matrix)`."""
    Z = Z[:, : len(matrix)].astype(by_projected.dtype, copy=False)
    return Z.T @ by_projected if matrix.ndim == 2 else np.einsum("if,if->f", Z, by_projected)

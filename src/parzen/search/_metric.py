"""The leave-one-out loss of a learned metric, and its gradient."""

from typing import NamedTuple

import numpy as np

from parzen._core.packing import neighbourly_order
from parzen._decision import posterior
from parzen._statistics import group_means
from parzen.search._criteria import log_loss
from parzen.search._holdout import Fold
from parzen.search._pullback import GaussianSums

MAX_MOMENTS = 2**24  # kept at a time between the forward and the backward pass


class Metric(NamedTuple):
    """A kernel in standardised features Z. Also the form that its gradient takes."""

    matrix: np.ndarray  # Z @ matrix has a kernel of width 1; a vector stands for a diagonal
    keep: float  # each pattern keeps this share of its distance from its class's mean
    log_widths: np.ndarray  # by class
    offsets: np.ndarray  # by class


def project(Z: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return Z @ matrix if matrix.ndim == 2 else Z * matrix


class MetricLoss:
    """The loss of a fold, summed as if over `fold.size` rows. Regression has one class."""

    def __init__(
        self, fold: Fold, criterion: str, n_threads: int | None, dtype: type | None = None
    ) -> None:
        self.criterion, self.n_threads, self.dtype = criterion, n_threads, dtype
        self.regression = fold.patterns.y.ndim == 2
        patterns, queries = fold.patterns, fold.queries
        if not self.regression:
            patterns = patterns.take(np.argsort(patterns.y, kind="stable"))
        if len(patterns.y) > 2048:  # neighbours in one tile can skip the same patterns
            queries = queries.take(neighbourly_order(queries.X, 32))
        self.patterns, self.queries = patterns, queries
        self.groups, self.query_groups = (
            np.zeros(len(side.y), np.intp) if self.regression else side.y
            for side in (patterns, queries)
        )
        stops = np.bincount(self.groups).cumsum().tolist()
        self.members = list(map(slice, [0, *stops], stops))
        self.means = group_means(patterns.X, self.groups, patterns.weights)
        self.offsets = patterns.X - self.means[self.groups]
        self.weights = queries.weights * (fold.size / queries.weights.sum())
        self.query_tags = np.full(len(queries.y), -2) if queries.tags is None else queries.tags
        self.leaks = self._leaks()

    def _leaks(self) -> np.ndarray:
        """How far the rows left out for each query move its own class's mean."""
        patterns, n_groups = self.patterns, len(self.members)
        assert patterns.tags is not None
        keys = np.r_[patterns.tags * n_groups + self.groups, self.query_tags * n_groups]
        keys[len(self.groups) :] += self.query_groups
        cells, queried = np.split(np.unique(keys, return_inverse=True)[1], [len(self.groups)])
        weights = np.bincount(cells, patterns.weights, minlength=queried.max() + 1)[queried]
        offsets = self.offsets * patterns.weights[:, None]
        sums = np.zeros((max(cells.max(), queried.max()) + 1, offsets.shape[1]))
        np.add.at(sums, cells, offsets)
        totals = np.bincount(self.groups, patterns.weights)[self.query_groups]
        rest = np.where(totals - weights > 1e-9 * totals, totals - weights, np.inf)
        return sums[queried] / rest[:, None]

    def __call__(self, metric: Metric, gradient: bool = True) -> tuple[float, Metric]:
        matrix, keep, log_widths, _ = metric
        groups, narrow = self.groups, np.exp(-log_widths)
        offsets = self.offsets
        centres = self.patterns.X - (1 - keep) * offsets
        X = project(centres, matrix) * narrow[groups, None]
        # float32 doubles the speed, but its means blur far from the origin.
        dtype = self.dtype or (np.float32 if abs(X).max() < 300 else np.float64)
        X = X.astype(dtype)
        assert self.patterns.tags is not None
        values = self.patterns.y if self.regression else None
        sums = GaussianSums(
            X, self.members, self.patterns.weights, self.patterns.tags, values, self.n_threads
        )

        total, by_keep = 0.0, 0.0
        by_matrix, by_width, by_offset = (np.zeros_like(a) for a in (matrix, narrow, narrow))
        by_centre = np.zeros_like(X)
        step = max(MAX_MOMENTS // (len(narrow) * X.shape[1]), 64)
        for start in range(0, len(self.weights), step):
            rows = slice(start, start + step)
            Z, own = self.queries.X[rows], self.query_groups[rows]
            # Taking a query out of its class's mean moves that class, or equally the query.
            Q, leaks = project(Z, matrix), project(self.leaks[rows], matrix)
            plain, moved = np.array([Q, Q + (1 - keep) * leaks], dtype)
            queries = []
            for k, factor in enumerate(narrow.tolist()):
                mine = np.flatnonzero(own == k)
                queries.append(plain * factor)
                queries[k][mine] = moved.take(mine, axis=0) * factor
            log_sums, means = sums.forward(queries, self.query_tags[rows])
            loss, by_log_sum, by_mean = self._loss(log_sums + metric.offsets[:, None], means, rows)
            total += loss
            if not gradient:
                continue

            by_queries, by_pattern, _ = sums.backward(by_log_sum, by_mean)
            by_offset += by_log_sum.sum(axis=1)
            by_centre += by_pattern
            by_query, by_leak = np.zeros((2, *Q.shape), dtype)
            for k, (some, derivative) in enumerate(by_queries):
                by_width[k] -= np.vdot(derivative, queries[k].take(some, axis=0))
                derivative *= float(narrow[k])
                by_query[some] = by_query.take(some, axis=0) + derivative
                mine = np.flatnonzero(own[some] == k)
                by_leak[some[mine]] = derivative.take(mine, axis=0)
            by_keep -= np.vdot(by_leak, leaks)
            by_matrix += _pull_back(Z, by_query, matrix)
            by_matrix += (1 - keep) * _pull_back(self.leaks[rows], by_leak, matrix)

        by_width -= np.bincount(groups, np.einsum("jf,jf->j", by_centre, X))
        by_centre *= narrow.astype(dtype)[groups, None]
        by_matrix += _pull_back(centres, by_centre, matrix)
        by_keep += np.vdot(_pull_back(offsets, by_centre, matrix), matrix)
        if self.regression:
            # The logarithm weighs a gain by the noise that remains, as a likelihood would.
            size = self.weights.sum()
            noise = total / size + 0.01
            total, by_matrix = size / 8 * np.log(noise), by_matrix / (8 * noise)
        return total, Metric(by_matrix, float(by_keep), by_width, by_offset)

    def _loss(
        self, log_joint: np.ndarray, means: np.ndarray, rows: slice
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, and its derivatives in the log sums and in the means."""
        y, weights = self.queries.y[rows], self.weights[rows]
        if self.regression:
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
    Z = Z.astype(by_projected.dtype, copy=False)
    return Z.T @ by_projected if matrix.ndim == 2 else np.einsum("if,if->f", Z, by_projected)

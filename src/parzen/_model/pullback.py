"""Gaussian sums by class, with their derivatives in the position of every query and pattern.

With shares π_ij of query i's sum, a loss that depends on the log sum and on the mean of some
values V has ∂/∂(log K_ij) = π_ij a_i·b_j, where b_j = (1, V_j). Both derivatives are therefore
kernel-weighted means, which the engine computes:

    ∂/∂q_i = Σ_j π_ij a_i·b_j (x_j − q_i)       ∂/∂x_j = Σ_i π_ij a_i·b_j (q_i − x_j)

The second is a sum over queries, so for it the two sides change places.
"""

from collections.abc import Sequence

import numpy as np

from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.sums import Patterns
from parzen.kernels import LOG2_E

GAUSSIAN = Knots([Profile.GAUSSIAN], [LOG2_E / 2])
LEAST_ORDERED = 2048  # patterns: each packing here serves one pass, so order pays only for many


class GaussianSums:
    """Sums of exp(−|q − x|² / 2) over classes of patterns, which `members` lists as slices.

    The last columns of X are codes. Each adds its scale squared to |q − x|² where it differs.
    """

    def __init__(
        self,
        X: np.ndarray,
        members: list[slice],
        weights: np.ndarray,
        tags: np.ndarray,
        values: np.ndarray | None,
        code_scales: np.ndarray,
        n_threads: int | None,
    ) -> None:
        self.code_scales, self.p = code_scales, X.shape[1] - len(code_scales)
        self.X, self.members, self.weights, self.tags = X, members, weights, tags
        self.n_threads = n_threads
        self.b = np.ones((len(X), 1)) if values is None else np.c_[np.ones(len(X)), values]
        classes = np.arange(len(members)).repeat([rows.stop - rows.start for rows in members])
        self.patterns = self._pack(X, classes, weights, tags, self.b, True)

    def _pack(
        self,
        X: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray | None,
        tags: np.ndarray,
        values: np.ndarray,
        by_code: bool,
    ) -> Patterns:
        n_coded = len(self.code_scales)
        scale = np.r_[np.ones(X.shape[1] - n_coded), self.code_scales]
        geometry = Geometry(
            X, scale, classes, n_coded=n_coded, tags=tags, least_ordered=LEAST_ORDERED
        )
        return Patterns(geometry, weights, values, products=self.p, by_code=by_code)

    def _sums(
        self, patterns: Patterns, code: int, queries: np.ndarray, tags: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        blocks = list(
            patterns.blocks(
                queries,
                GAUSSIAN,
                tags=tags,
                only_class=code,
                dtype=self.X.dtype,
                n_threads=self.n_threads,
            )
        )
        if len(blocks) == 1:
            return blocks[0].sums[0, 0], blocks[0].columns[0, 0]
        sums = np.concatenate([block.sums[0, 0] for block in blocks])
        return sums, np.hstack([block.columns[0, 0] for block in blocks])

    def forward(
        self, queries: Sequence[np.ndarray], tags: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Log sums by (class, query) and means by (class, value, query). Each class has its own
        version of the queries."""
        self.queries, self.query_tags = queries, tags
        results = [self._sums(self.patterns, k, Q, tags) for k, Q in enumerate(queries)]
        m = self.b.shape[1]
        self.log_sums = np.stack([sums for sums, _ in results])
        self.means = np.stack([columns[1:m] for _, columns in results])
        self.moments = [columns[m : m * (1 + self.p)] for _, columns in results]
        self.mismatches = [columns[m * (1 + self.p) :] for _, columns in results]
        return self.log_sums, self.means

    def backward(
        self, by_log_sum: np.ndarray, by_mean: np.ndarray
    ) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray, np.ndarray, np.ndarray]:
        """From a loss's derivatives in what `forward` returned, those in the positions.

        For each class, the queries that matter with their derivatives; then the patterns';
        then those in the patterns' log weights, and in the logs of the codes' scales.
        """
        p, m, n_coded = self.p, self.b.shape[1], len(self.code_scales)
        first = by_log_sum - (by_mean * self.means).sum(axis=1)
        a = np.concatenate((first[:, None], by_mean), axis=1)
        by_log_scale = -np.square(self.code_scales) * sum(
            np.einsum("mi,mfi->f", factors, shares.reshape(m, n_coded, a.shape[2]))
            for factors, shares in zip(a, self.mismatches, strict=True)
        )
        size = abs(a).max(axis=1) * np.isfinite(self.log_sums)
        # A query whose derivative is near rounding, beside the largest, is left out of the sums.
        active = size > size.max() * np.finfo(self.X.dtype).eps * 100
        classes, rows = np.nonzero(active)
        by_pattern, by_log_weight = np.zeros_like(self.X[:, :p]), np.zeros(len(self.X))
        by_query = [(rows[:0], by_pattern[:0])] * len(self.members)
        if not len(rows):
            return by_query, by_pattern, by_log_weight, by_log_scale

        present = np.flatnonzero(active.any(axis=1))
        parts = np.split(rows, np.searchsorted(classes, present[1:]))
        Q = np.empty((len(rows), p + 1 + n_coded), self.X.dtype)
        start = 0
        for k, some in zip(present.tolist(), parts, strict=True):
            chosen, run = self.queries[k].take(some, axis=0), slice(start, start + len(some))
            Q[run, :p], Q[run, p + 1 :] = chosen[:, :p], chosen[:, p:]
            start += len(some)
            moments = self.moments[k].reshape(m, p, a.shape[2])
            pulls = np.einsum("mi,mfi->fi", a[k].astype(Q.dtype), moments).T[some]
            pulls -= by_log_sum[k, some, None].astype(Q.dtype) * chosen[:, :p]
            by_query[k] = some, pulls

        # The factor size / sum can pass any range, so it enters as one more squared distance.
        log_factor = np.log(size[classes, rows]) - self.log_sums[classes, rows]
        codes = np.asarray(np.searchsorted(present, classes))
        top = np.maximum.reduceat(log_factor, np.searchsorted(classes, present))
        Q[:, p] = np.sqrt(2 * (top[codes] - log_factor))
        unit = a[classes, :, rows] / size[classes, rows, None]
        swapped = self._pack(Q, codes, None, self.query_tags[rows], unit, False)
        padded = np.insert(self.X, p, 0, axis=1)
        for code, k in enumerate(present.tolist()):
            own = self.members[k]
            log_sums, means = self._sums(swapped, code, padded[own], self.tags[own])
            mass = np.exp(np.minimum(log_sums + top[code] + np.log(self.weights[own]), 60))
            b = (self.b[own].T * mass).astype(Q.dtype)
            by_log_weight[own] = total = (b * means[:m]).sum(axis=0)
            pulls = np.einsum("mj,mfj->fj", b, means[m : m * (1 + p)].reshape(m, p, len(mass)))
            by_pattern[own] = pulls.T - total[:, None] * self.X[own, :p]
        return by_query, by_pattern, by_log_weight, by_log_scale

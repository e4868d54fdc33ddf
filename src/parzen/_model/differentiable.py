"""The learned model of `terms`, with derivatives. The searches and `condense` descend on it."""

from typing import NamedTuple

import numpy as np

from parzen._data.features import beside
from parzen._data.rows import Rows
from parzen._model.pullback import GaussianSums
from parzen._model.terms import ClassTerms

FLOAT32_RADIUS = 300  # in sigmas: float32 doubles the speed, but its means blur farther out


class Derivatives(NamedTuple):
    """Of a loss, in each thing that the model depends on."""

    queries: np.ndarray
    shifts: np.ndarray
    centres: np.ndarray
    log_weights: np.ndarray
    log_widths: np.ndarray
    log_gains: np.ndarray
    log_code_scales: np.ndarray


class DifferentiableModel:
    """Gaussian kernels on some rows, which are in order of class and have been pulled already.

    Rows and queries are in round coordinates, and then codes. A query does not see the rows of its
    own group.
    """

    def __init__(
        self,
        rows: Rows,
        terms: ClassTerms,
        code_scales: np.ndarray,
        n_threads: int | None,
        dtype: type | None = None,
    ) -> None:
        assert rows.groups is not None
        self.classes, self.terms = rows.classes, terms
        self.narrowing = np.exp(-terms.log_widths)
        self.p = rows.X.shape[1] - len(code_scales)
        X = self._narrowed(rows.X, self.narrowing[self.classes, None])
        self.dtype = dtype or precision_for(X[:, : self.p])
        stops = np.bincount(self.classes).cumsum().tolist()
        members = list(map(slice, [0, *stops[:-1]], stops, strict=True))
        values = None if rows.has_classes else rows.y
        self.sums = GaussianSums(
            X.astype(self.dtype), members, rows.weights, rows.groups, values, code_scales, n_threads
        )

    def _narrowed(self, Z: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
        return beside(Z[:, : self.p] * factor, Z[:, self.p :])

    def forward(
        self, queries: Rows, shifts: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log joint by (class, query), and the means by (class, target, query).

        A query is moved by its row of `shifts` when its own class is summed.
        """
        assert queries.groups is not None
        self._own = queries.classes
        plain: np.ndarray = queries.X.astype(self.dtype, copy=False)
        versions = [self._narrowed(plain, factor) for factor in self.narrowing.tolist()]
        if shifts is not None:
            moved = (queries.X[:, : self.p] + shifts).astype(self.dtype)
            for k, factor in enumerate(self.narrowing.tolist()):
                mine = np.flatnonzero(self._own == k)
                versions[k][mine, : self.p] = moved.take(mine, axis=0) * factor
        log_sums, means = self.sums.forward(versions, queries.groups)
        return log_sums + self.terms.log_gains[:, None], means

    def backward(self, by_log_joint: np.ndarray, by_mean: np.ndarray) -> Derivatives:
        """From a loss's derivatives in what `forward` last returned."""
        versions, by_centre, by_log_weight, by_scale = self.sums.backward(by_log_joint, by_mean)
        by_query, by_shift = np.zeros((2, len(self._own), self.p), self.dtype)
        by_width = np.zeros_like(self.narrowing)
        for k, (some, derivative) in enumerate(versions):
            by_width[k] -= np.vdot(derivative, self.sums.queries[k].take(some, axis=0)[:, : self.p])
            derivative *= float(self.narrowing[k])
            by_query[some] = by_query.take(some, axis=0) + derivative
            mine = np.flatnonzero(self._own[some] == k)
            by_shift[some[mine]] = derivative.take(mine, axis=0)
        by_width -= np.bincount(
            self.classes, np.einsum("jf,jf->j", by_centre, self.sums.X[:, : self.p])
        )
        by_centre *= self.narrowing.astype(self.dtype)[self.classes, None]
        by_gain = by_log_joint.sum(axis=1)
        return Derivatives(
            by_query, by_shift, by_centre, by_log_weight, by_width, by_gain, by_scale
        )


def precision_for(Z: np.ndarray) -> type:
    return np.float32 if abs(Z).max(initial=0) < FLOAT32_RADIUS else np.float64

"""The learned model of `terms`, with derivatives. The searches and `condense` descend on it."""

from typing import NamedTuple

import numpy as np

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


class DifferentiableModel:
    """Gaussian kernels on some rows, which are in order of class and have been pulled already.

    Rows and queries are in round coordinates. A query does not see the rows of its own group.
    """

    def __init__(
        self, rows: Rows, terms: ClassTerms, n_threads: int | None, dtype: type | None = None
    ) -> None:
        assert rows.groups is not None
        self.classes, self.terms = rows.classes, terms
        self.narrowing = np.exp(-terms.log_widths)
        X = rows.X * self.narrowing[self.classes, None]
        self.dtype = dtype or precision_for(X)
        stops = np.bincount(self.classes).cumsum().tolist()
        members, values = list(map(slice, [0, *stops], stops)), None if rows.has_classes else rows.y
        self.sums = GaussianSums(
            X.astype(self.dtype), members, rows.weights, rows.groups, values, n_threads
        )

    def forward(
        self, queries: Rows, shifts: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log joint by (class, query), and the means by (class, target, query).

        A query is moved by its row of `shifts` when its own class is summed.
        """
        assert queries.groups is not None
        self._own = queries.classes
        plain = queries.X.astype(self.dtype, copy=False)
        versions = [plain * factor for factor in self.narrowing.tolist()]
        if shifts is not None:
            moved = (queries.X + shifts).astype(self.dtype)
            for k, factor in enumerate(self.narrowing.tolist()):
                mine = np.flatnonzero(self._own == k)
                versions[k][mine] = moved.take(mine, axis=0) * factor
        log_sums, means = self.sums.forward(versions, queries.groups)
        return log_sums + self.terms.log_gains[:, None], means

    def backward(self, by_log_joint: np.ndarray, by_mean: np.ndarray) -> Derivatives:
        """From a loss's derivatives in what `forward` last returned."""
        versions, by_centre, by_log_weight = self.sums.backward(by_log_joint, by_mean)
        by_query, by_shift = np.zeros((2, *self.sums.queries[0].shape), self.dtype)
        by_width = np.zeros_like(self.narrowing)
        for k, (some, derivative) in enumerate(versions):
            by_width[k] -= np.vdot(derivative, self.sums.queries[k].take(some, axis=0))
            derivative *= float(self.narrowing[k])
            by_query[some] = by_query.take(some, axis=0) + derivative
            mine = np.flatnonzero(self._own[some] == k)
            by_shift[some[mine]] = derivative.take(mine, axis=0)
        by_width -= np.bincount(self.classes, np.einsum("jf,jf->j", by_centre, self.sums.X))
        by_centre *= self.narrowing.astype(self.dtype)[self.classes, None]
        by_gain = by_log_joint.sum(axis=1)
        return Derivatives(by_query, by_shift, by_centre, by_log_weight, by_width, by_gain)


def precision_for(Z: np.ndarray) -> type:
    return np.float32 if abs(Z).max(initial=0) < FLOAT32_RADIUS else np.float64

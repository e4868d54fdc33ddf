"""Learned pattern weights: kernel ridge regression on the centred targets.

    f(x) = Σ_j α_j [(1 + d_j) exp(−d_j) + Σ_t v_t φ_t(x) φ_t(x_j)]

Where a Parzen sum gives every row the same weight, here each has its own, α_j, of either sign. The
distance d_j is in coordinates that are linear in the basis's terms φ, plus a cost for each level
that differs. The second sum is an additive trend, to which f returns far from the rows.
"""

from typing import Any

import numpy as np
from scipy import sparse

from parzen._committee.solver import MATERN, solve
from parzen._committee.targets import Targets
from parzen._core.geometry import Geometry
from parzen._core.signed import SignedPatterns
from parzen._data.encoding import GAP_CODE

DENSE = 2**18  # entries, up to which the map from terms to coordinates is one dense matrix


class PatternWeights:
    """`settings` are those of `metric.MetricLearner`."""

    def __init__(
        self,
        settings: dict[str, Any],
        X: np.ndarray,
        terms: np.ndarray,
        targets: Targets,
        n_threads: int | None,
    ) -> None:
        self.coded = settings["coded"]
        self.mixing = settings["mixing"]
        self.q = settings["n_coordinates"]
        places = settings["terms"], settings["coordinates"]
        mapping = sparse.csr_array((settings["weights"], places), (terms.shape[1], self.q))
        if terms.shape[1] * self.q <= DENSE:
            mapping = mapping.toarray() if self.mixing is None else mapping @ self.mixing
            self.mixing = None
        scale = np.r_[np.ones(self.q), settings["code_scales"]]
        geometry = Geometry(self._coordinates(X, terms @ mapping), scale, n_coded=len(self.coded))

        used = np.flatnonzero(settings["variances"])
        roots = np.sqrt(settings["variances"][used])
        additive = np.c_[terms[:, used] * roots, np.ones(len(X))]
        noise = (
            settings["noise"]
            * np.average(targets.weights, weights=targets.weights)
            / targets.weights
        )
        # Classes' columns add up to 0, so the last needs no sum of its own.
        self.spread = np.eye(len(targets.mean))[: targets.rank]
        self.spread[:, -1] -= targets.are_classes
        alpha = solve(geometry, additive, noise, targets.values[:, : targets.rank], n_threads)
        self.patterns, self.intercept = SignedPatterns(geometry, alpha), alpha.sum(axis=0)
        coefficients = np.zeros((terms.shape[1], targets.rank))
        coefficients[used] = roots[:, None] * (additive[:, :-1].T @ alpha)
        self.matrix = side_by_side(mapping, coefficients)  # all that is needed of a query's terms

    def _coordinates(self, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
        Z = Z if self.mixing is None else Z @ self.mixing
        if not len(self.coded):
            return Z
        # An unknown level differs from every pattern's. Ignoring it would inflate each term.
        return np.hstack((Z, np.where(np.isnan(X[:, self.coded]), GAP_CODE, X[:, self.coded])))

    def __call__(self, X: np.ndarray, products: np.ndarray, n_threads: int | None) -> np.ndarray:
        """By (row, target), from the queries' terms times `matrix`."""
        Z = self._coordinates(X, products[:, : self.q])
        sums = self.patterns.sums(Z, MATERN, n_threads=n_threads)[0, 0].T
        return (sums + products[:, self.q :] + self.intercept) @ self.spread


def side_by_side(first: Any, second: np.ndarray) -> Any:
    return (
        sparse.hstack((first, second), "csr")
        if sparse.issparse(first)
        else np.hstack((first, second))
    )

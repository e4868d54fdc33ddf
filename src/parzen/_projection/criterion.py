"""How much the classes differ in a projection, and the climb to where they differ most."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.optimize import minimize

from parzen._core.series import Expansion

BASES = ["hermite", "trigonometric"]
RIDGE = 0.1  # ε, before it is divided by 4 for each axis
HALF_PERIOD = 3.5  # of the trigonometric basis, in standard deviations
MAGNIFIED = 100  # L-BFGS-B's tolerance is relative only for values above 1, and these are small
SHARED_TERMS = 50_000  # with fewer, waking a second thread costs more than it saves


def n_functions(basis: str, order: int) -> int:
    """On one axis. The order is the highest degree, or the highest harmonic."""
    return order + 1 if basis == "hermite" else 2 * order + 1


@dataclass(frozen=True)
class Criterion:
    """The dependence between projected rows and their classes, in an orthonormal series.

    With basis values Φ, targets T = one-hot − priors, and A the weighted mean of ΦᵀT,

    - "l2" is ‖A‖² less its terms i = j; for two equal classes, half the paper's criterion;
    - "normalized" is tr(Aᵀ (mean ΦᵀΦ + εI)⁻¹ A): the Brier score that a series regression gains.
    """

    Z: np.ndarray  # (features, rows), whitened
    targets: np.ndarray  # (classes, rows)
    shares: np.ndarray  # of the rows, summing to 1
    basis: str
    kind: str
    n_threads: int

    def _expand(self, Y: np.ndarray, order: int) -> tuple[Expansion, float]:
        hermite, size = self.basis == "hermite", n_functions(self.basis, order)
        stretch = 1.0 if hermite else math.pi / HALF_PERIOD
        n_threads = self.n_threads if Y.size * size ** len(Y) > SHARED_TERMS else 1
        return Expansion(Y if hermite else Y * stretch, hermite, size, n_threads), stretch

    def _regress(self, values: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
        weighted = values * self.shares
        means, gram = weighted @ self.targets.T, weighted @ values.T
        gram.flat[:: len(gram) + 1] += RIDGE / 4**d
        return means, dposv(gram, means)[1]

    def at(self, Y: np.ndarray, order: int, gradient: bool = True) -> tuple[float, np.ndarray]:
        """The value at projected rows Y of shape (d, rows), and its derivatives in them."""
        expansion, stretch = self._expand(Y, order)
        values = expansion.values
        if self.kind == "l2":
            means = (values * self.shares) @ self.targets.T
            own = values * (self.shares * np.square(self.targets).sum(axis=0))
            value = np.vdot(means, means) - np.einsum("mi,mi->i", own, values) @ self.shares
            by_value = means @ self.targets - own if gradient else own
        else:
            means, fit = self._regress(values, len(Y))
            value = np.vdot(means, fit)
            by_value = fit @ (self.targets - fit.T @ values) if gradient else values
        if not gradient:
            return value, Y
        return value, expansion.pull_back(by_value) * (2 * stretch * self.shares)

    def residuals(self, W: np.ndarray, order: int) -> np.ndarray:
        """The targets that a projection leaves unexplained."""
        values = self._expand(W @ self.Z, order)[0].values
        return self.targets - self._regress(values, len(W))[1].T @ values

    def value(self, W: np.ndarray, order: int) -> float:
        return self.at(W @ self.Z, order, gradient=False)[0]

    def of_free_matrix(self, V: np.ndarray, order: int) -> tuple[float, np.ndarray]:
        """The value for V's rows made orthonormal in turn, as QR would, and its gradient in V."""
        inverse = _orthonormaliser(V)
        W = inverse @ V
        value, by_row = self.at(W @ self.Z, order)
        G = by_row @ self.Z.T
        inner = G @ W.T
        return value, inverse.T @ (
            G - (inner if len(V) == 1 else np.tril(inner) + np.tril(inner, -1).T) @ W
        )

    def climb(self, W: np.ndarray, order: int, steps: int) -> tuple[float, np.ndarray]:
        """The value and the orthonormal rows that L-BFGS reaches from W."""

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.of_free_matrix(x.reshape(W.shape), order)
            return -MAGNIFIED * value, -MAGNIFIED * gradient.ravel()

        options = {"maxiter": steps, "maxfun": steps + 10, "ftol": 1e-5}
        found = minimize(objective, W.ravel(), jac=True, method="L-BFGS-B", options=options)
        V = found.x.reshape(W.shape)
        return -found.fun / MAGNIFIED, _orthonormaliser(V) @ V


def _orthonormaliser(V: np.ndarray) -> np.ndarray:
    gram = V @ V.T
    if len(V) == 1:
        return (gram + 1e-300) ** -0.5
    return np.linalg.inv(np.linalg.cholesky(gram + 1e-14 * gram.trace() * np.eye(len(V))))

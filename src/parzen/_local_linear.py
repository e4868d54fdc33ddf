"""Local-linear regression, from the kernel-weighted means of a few products."""

import numpy as np

from parzen._core.runtime import matmul, serial_blas

EXACT = 1e-9  # a ridge that only keeps a singular fit defined
MAX_VALUES = 2**28
MAX_DAMPED = 16  # directions that a damped fit has slopes in


class LocalLinear:
    """Turns kernel-weighted means of `values` into predictions.

    `centres * scale` is in units of sigma. A damped fit has slopes only along the directions in
    which the data are widest, since its cost grows with the square of their number.
    """

    def __init__(
        self,
        centres: np.ndarray,
        scale: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        damped: bool,
    ) -> None:
        shares = weights / weights.sum()
        self.origin, self.axes = np.einsum("i,ij->j", shares, centres), np.diag(scale)
        if damped and len(scale) > MAX_DAMPED:
            Z = (centres - self.origin) * scale
            with serial_blas():
                self.axes = self.axes @ np.linalg.eigh((Z.T * shares) @ Z)[1][:, -MAX_DAMPED:]
        self.d, self.t = self.axes.shape[1], y.shape[1]
        self.upper = np.triu_indices(self.d)
        n_values = len(self.upper[0]) + self.d + (self.d + 1) * self.t
        if n_values * max(len(y), 2**14) > MAX_VALUES:
            raise ValueError(
                f"degree=1 with {self.d} features and {self.t} targets needs {n_values:,} "
                f"products for each of {len(y):,} rows; the limit is 16,384 a row and "
                f"{MAX_VALUES:,} in all. Use degree='auto' or degree=0."
            )
        Z = self.coordinates(centres)
        crossed = (Z[:, :, None] * y[:, None]).reshape(len(y), -1)
        self.values = np.hstack((y, Z, crossed, Z[:, self.upper[0]] * Z[:, self.upper[1]]))

    def coordinates(self, centres: np.ndarray) -> np.ndarray:
        return matmul(centres - self.origin, self.axes)

    def predict(self, means: np.ndarray, queries: np.ndarray, ridges: list[float]) -> np.ndarray:
        """Predictions by (ridge, row, target), from means by (value, row)."""
        d, t = self.d, self.t
        y, z, crossed, products = np.split(means.T, np.cumsum([t, d, d * t]), axis=1)
        covariance = np.empty((len(z), d, d))
        covariance[:, *self.upper] = covariance[:, *self.upper[::-1]] = products
        rounding = 1e-13 * np.einsum("nii->ni", covariance)  # of the subtraction that follows
        covariance -= z[:, :, None] * z[:, None]
        crossed = crossed.reshape(-1, d, t) - z[:, :, None] * y[:, None]
        steps = (self.coordinates(queries) - z)[:, :, None]
        diagonal = np.einsum("nii->ni", covariance)
        variances = diagonal + rounding
        predictions = []
        for ridge in ridges:
            diagonal[:] = variances + ridge
            with serial_blas():
                predictions.append(y + (np.linalg.solve(covariance, steps) * crossed).sum(axis=1))
        return np.stack(predictions)

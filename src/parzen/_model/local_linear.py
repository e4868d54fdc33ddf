"""Local-linear regression, from the kernel-weighted means of a few products."""

import numpy as np

from parzen._core.runtime import matmul, serial_blas

EXACT = 1e-9  # a ridge that only keeps a singular fit defined
MAX_VALUES = 2**28  # products held at a time: 2 GB
MAX_PRODUCTS = 2**14  # for each row, whose running sums the engine keeps for each query
MAX_DAMPED = 16  # directions that a damped fit has slopes in


def _n_products(d: int, n_targets: int) -> int:
    return d * (d + 1) // 2 + d + (d + 1) * n_targets


def _room(n_rows: int) -> int:
    return min(MAX_VALUES // n_rows, MAX_PRODUCTS)


def check_plane_size(n_rows: int, n_features: int, n_targets: int, ridge: float) -> None:
    """Refuse a local-linear fit whose products cannot all be held at once."""
    d = min(n_features, MAX_DAMPED) if ridge > EXACT else n_features
    if (needed := _n_products(d, n_targets)) > _room(n_rows):
        raise ValueError(
            f"degree=1 with {d} features and {n_targets} targets needs {needed:,} products for "
            f"each of {n_rows:,} rows; the limit is {MAX_PRODUCTS:,} a row and {MAX_VALUES:,} in "
            f"all. Use degree='auto' or degree=0."
        )


class LocalLinear:
    """Turns kernel-weighted means of `values` into predictions.

    `centres * scale` is in units of sigma. Codes have no scale here, and no slopes. A damped fit
    has slopes only along the directions in which the data are widest, since its cost grows with the
    square of their number.
    """

    def __init__(
        self, centres: np.ndarray, scale: np.ndarray, weights: np.ndarray, damped: bool
    ) -> None:
        shares, centres = weights / weights.sum(), centres[:, : len(scale)]
        self.origin, self.axes = np.einsum("i,ij->j", shares, centres), np.diag(scale)
        if damped and len(scale) > MAX_DAMPED:
            Z = (centres - self.origin) * scale
            with serial_blas():
                self.axes = self.axes @ np.linalg.eigh((Z.T * shares) @ Z)[1][:, -MAX_DAMPED:]
        self.scale, self.d = scale, self.axes.shape[1]
        self.upper = np.triu_indices(self.d)
        spare = _room(len(centres)) - _n_products(self.d, 0)
        self.targets_at_a_time = max(spare // (self.d + 1), 1)

    def n_values(self, n_targets: int) -> int:
        return _n_products(self.d, n_targets)

    def n_targets(self, n_values: int) -> int:
        return (n_values - _n_products(self.d, 0)) // (self.d + 1)

    def values(self, centres: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For each pattern: its targets, its coordinates, and their products."""
        Z = self.coordinates(centres)
        crossed = (Z[:, :, None] * y[:, None]).reshape(len(y), -1)
        return np.hstack((y, Z, crossed, Z[:, self.upper[0]] * Z[:, self.upper[1]]))

    def coordinates(self, centres: np.ndarray) -> np.ndarray:
        steps = centres[:, : len(self.origin)] - self.origin
        return matmul(np.where(np.isnan(steps), 0, steps), self.axes)

    def weights(
        self,
        shares: np.ndarray,
        coordinates: np.ndarray,
        query: np.ndarray,
        ridge: float,
        ignored: np.ndarray | None,
    ) -> np.ndarray:
        """Each pattern's weight in one query's plane, from its share of the kernel.

        A prediction is linear in the means of y and of z y. Made-up targets, each with one of those
        at 1, give its coefficients.
        """
        units, products = np.eye(self.d + 1), (coordinates.T * shares) @ coordinates
        means = np.r_[units[0], shares @ coordinates, units[1:].ravel(), products[self.upper]]
        (found,) = self.predict(means[:, None], query, [ridge], ignored)[0]
        return shares * (found[0] + coordinates @ found[1:])

    def predict(
        self,
        means: np.ndarray,
        queries: np.ndarray,
        ridges: list[float],
        ignored: np.ndarray | None = None,
    ) -> np.ndarray:
        """Predictions by (ridge, row, target), from means by (value, row).

        A query's plane has no slope along its ignored directions.
        """
        d, t = self.d, self.n_targets(len(means))
        y, z, crossed, products = np.split(means.T, np.cumsum([t, d, d * t]), axis=1)
        covariance = np.empty((len(z), d, d))
        covariance[:, *self.upper] = covariance[:, *self.upper[::-1]] = products
        rounding = 1e-13 * np.einsum("nii->ni", covariance)  # of the subtraction that follows
        covariance -= z[:, :, None] * z[:, None]
        crossed = crossed.reshape(len(z), d, t) - z[:, :, None] * y[:, None]
        steps = (self.coordinates(queries) - z)[:, :, None]
        if ignored is not None:
            lost = ignored @ (self.axes / self.scale[:, None])
            known = np.eye(d) - lost.mT @ lost
            covariance, crossed, steps = known @ covariance @ known, known @ crossed, known @ steps
        diagonal = np.einsum("nii->ni", covariance)
        variances = diagonal + rounding
        predictions = []
        for ridge in ridges:
            diagonal[:] = variances + ridge
            with serial_blas():
                predictions.append(y + (np.linalg.solve(covariance, steps) * crossed).sum(axis=1))
        return np.stack(predictions)

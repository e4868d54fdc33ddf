"""Guesses a query's unknown numbers from its known ones, as far as the columns go together.

The warped, standardised columns are taken as z = W f + noise, with a few normal factors f and a
noise of variance s. Given the known columns k, with M = W_kᵀ W_k + s I, an unknown column u has

    mean = W_u M⁻¹ W_kᵀ z_k,    of variance ρ² = W_u (I − s M⁻¹) W_uᵀ.

Its terms are then ρ times those at mean / ρ. That is exact for a straight term, and leaves the
average effect of a column about which the others say nothing.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from parzen._data.summaries import distinct_rows

MOST_FACTORS = 16  # a query costs their cube
CORRELATED_ROWS = 2048  # from which correlations are known to about 0.02
CLOSENESS = 4  # the power of ρ² by which a cell is doubted, so that only close partners overrule it
LEAST_NOISE = 1e-3  # so that columns that repeat each other leave M well conditioned


class Guess(NamedTuple):
    means: np.ndarray  # by numeric column, on its warped scale
    spreads: np.ndarray
    loadings: np.ndarray  # W
    noise: float

    @classmethod
    def of(cls, bent: np.ndarray) -> Guess:
        """From some training rows' `Basis.bent`."""
        (n, p), counts = bent.shape, np.maximum((~np.isnan(bent)).sum(axis=0), 1)
        means = np.nansum(bent, axis=0) / counts
        Z = np.nan_to_num(bent - means)
        spreads = np.sqrt(np.square(Z).sum(axis=0) / counts) + 1e-100
        if (n_factors := min(MOST_FACTORS, p - 1, n // 2)) < 1:
            return cls(means, spreads, np.zeros((p, 0)), 1.0)
        Z /= spreads * np.sqrt(n)
        _, roots, axes = randomized_svd(Z, n_factors, n_iter=2, random_state=0)
        noise = max((np.vdot(Z, Z) - roots @ roots) / (p - n_factors), LEAST_NOISE)
        by_chance = noise * (1 + np.sqrt(p / n)) ** 2  # Marchenko and Pastur's edge
        return cls(means, spreads, axes.T * np.sqrt((roots**2 - by_chance).clip(0)), noise)

    def corroborated(self, bent: np.ndarray) -> np.ndarray:
        """Each cell, drawn toward its guess from the others as far as they all but fix it."""
        W, Z = self.loadings, np.nan_to_num((bent - self.means) / self.spreads)
        # The inverse covariance is (I − W M⁻¹ Wᵀ) / s, and a row of it gives a cell's residual.
        V = W @ np.linalg.inv(W.T @ W + self.noise * np.eye(W.shape[1]))
        own = 1 - np.einsum("fa,fa->f", V, W)
        explained = 1 - self.noise / own / (np.einsum("fa,fa->f", W, W) + self.noise)
        return bent - explained.clip(0) ** CLOSENESS * self.spreads * (Z - Z @ V @ W.T) / own

    def __call__(self, bent: np.ndarray, is_unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`bent` with unknown cells filled in, and each cell's ρ: 1 if known, and 0 for a gap."""
        W, is_known = self.loadings, ~np.isnan(bent)
        bent, shares = bent.copy(), is_known.astype(np.float64)
        if not (W.size and len(rows := np.flatnonzero(is_unknown.any(axis=1)))):
            return bent, shares
        first, copies = distinct_rows(is_known[rows])
        identity, outers = np.eye(W.shape[1]), np.einsum("fa,fb->fab", W, W).reshape(len(W), -1)
        M = (shares[rows[first]] @ outers).reshape(-1, *identity.shape) + self.noise * identity
        inverses = np.linalg.inv(M)
        explained = (identity - self.noise * inverses).reshape(len(M), -1) @ outers.T
        rho = np.sqrt(explained.clip(0, 1))[copies]
        Z = np.nan_to_num((bent[rows] - self.means) / self.spreads)
        guesses = np.matvec(inverses[copies], Z @ W) @ W.T / np.maximum(rho, 1e-6)
        filled = (self.means + self.spreads * guesses).clip(-230, 230)
        bent[rows] = np.where(is_unknown[rows], filled, bent[rows])
        shares[rows] = np.where(is_unknown[rows], rho, shares[rows])
        return bent, shares

"""How far each cell lies from what the rest of its row predicts.

With P the inverse covariance, the best linear guess at cell f misses by (P x)[f] / P[f, f]. A
*residual* is that miss, in units of the usual one. Each row is judged by a covariance that has not
seen its group, so training rows and new ones are alike even where the columns are many.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parzen._core import gaps
from parzen._core.runtime import serial_blas

N_FOLDS = 5
MAX_COLUMNS = 256  # columns that predict each other, since the cost is their cube
CLIP = 4.0  # standard deviations: a value counts as at most so far out, in a covariance
ROUNDS, TRIMMED = 3, 0.1  # each leaves out this share of the rows: the worst of the round before
# A residual that this share of the rows and so many more have is no slip, and is at most CROWDED.
CROWD, FEW, CROWDED = 0.02, 16, 3.0
RIDGE = 1e-4  # of a variance, so that columns which add up exactly may still be rounded
FINEST = 0.02  # of a column's deviation: the least that its usual miss is taken to be
LEAST_SPREAD = 0.8  # of a tamed column, so that a value is no more extreme for being a rare yes
BATCH = 2**14  # rows at a time, which stay in cache


class Misses(NamedTuple):
    """By (row, column)."""

    filled: np.ndarray  # with a guess in place of each gap
    misses: np.ndarray  # 0 at a gap
    widenings: np.ndarray | float  # of the usual miss, by the row's gaps


class Predictor(NamedTuple):
    means: np.ndarray  # by (fold, column)
    precisions: np.ndarray
    units: np.ndarray  # by column, the usual miss

    @classmethod
    def of(cls, Z: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> Predictor:
        is_known, kept = ~np.isnan(Z), weights
        filled = np.nan_to_num(Z := Z.clip(-CLIP, CLIP))
        for _ in range(ROUNDS):
            predictor = cls(*_held_out_gaussians(filled, kept, folds), np.ones(Z.shape[1]))
            filled, misses, widenings = predictor.guess(Z, folds)
            misses /= widenings
            predictor = predictor._replace(units=_usual(misses, filled, is_known * kept[:, None]))
            worst = abs(misses / predictor.units).max(axis=1)
            kept = weights * (worst <= np.quantile(worst, 1 - TRIMMED))
        crowd = np.quantile(abs(misses), max(1 - CROWD - FEW / len(Z), 0.5), axis=0)
        return predictor._replace(units=np.maximum(predictor.units, crowd / CROWDED))

    def guess(self, Z: np.ndarray, folds: np.ndarray) -> Misses:
        is_gap, misses = np.isnan(Z), np.empty(Z.shape)
        filled, widenings = (Z.copy(), np.ones(Z.shape)) if is_gap.any() else (Z, None)
        for fold, (mean, precision) in enumerate(zip(self.means, self.precisions, strict=True)):
            rows = np.flatnonzero(folds == fold)
            steps, whole = Z.take(rows, axis=0) - mean, precision.diagonal()
            left = whole
            if widenings is not None:
                gaps.fill(steps, precision, lost=(lost := np.zeros(steps.shape)))
                left = np.where(is_gap[rows], whole, (whole - lost).clip(RIDGE * whole))
                filled[rows] = np.where(is_gap[rows], steps + mean, Z[rows])
                widenings[rows] = np.sqrt(whole / left)
            misses[rows] = steps @ precision / left
        return Misses(filled, misses, 1.0 if widenings is None else widenings)


def _held_out_gaussians(
    Z: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the inverse covariance without each fold. Correlations shrink as the columns
    come to outnumber the rows."""
    rows = np.column_stack((np.ones(len(Z)), Z)) * np.sqrt(weights / weights.sum())[:, None]
    parts = np.array([(own := rows[folds == fold]).T @ own for fold in range(N_FOLDS)])
    sums = np.array([np.delete(parts, fold, axis=0).sum(axis=0) for fold in range(N_FOLDS)])
    sums /= sums[:, :1, :1].clip(1e-300)
    means = sums[:, 0, 1:]
    covariances = sums[:, 1:, 1:] - means[:, :, None] * means[:, None]
    shrinkage = RIDGE + (Z.shape[1] / len(Z)) ** 2
    ridges = shrinkage * np.linalg.diagonal(covariances).clip(LEAST_SPREAD**2)
    return means, np.linalg.inv(covariances + ridges[:, None] * np.eye(Z.shape[1]))


def _usual(misses: np.ndarray, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's root mean squared miss. `weights` are by cell."""
    shares = weights / weights.sum(axis=0).clip(1e-300)
    steps = Z - np.einsum("ij,ij->j", shares, Z)
    spreads, missed = (np.einsum("ij,ij,ij->j", shares, each, each) for each in (steps, misses))
    unexplained = np.sqrt((missed + RIDGE) / (spreads + RIDGE)).clip(FINEST)
    return unexplained * np.sqrt(spreads).clip(LEAST_SPREAD)


class CellModel:
    """Of tamed columns. A group's number decides its fold, and a new row is in the first."""

    def __init__(self, Z: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> None:
        starts = np.linspace(0, Z.shape[1], -(-Z.shape[1] // MAX_COLUMNS) + 1).astype(int).tolist()
        self.spans = [slice(*ends) for ends in pairwise(starts)]
        with serial_blas():
            self.predictors = [
                Predictor.of(Z[:, span], weights, _folds(groups)) for span in self.spans
            ]

    def __call__(self, Z: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows with their gaps filled, and their residuals."""
        filled, residuals = np.empty(Z.shape), np.empty(Z.shape)
        for cells, predictor, guess in self._guesses(Z, groups):
            filled[cells] = guess.filled
            residuals[cells] = guess.misses / (guess.widenings * predictor.units)
        return filled, residuals

    def expected(self, Z: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The guess at each cell from the others, none of which counts as far out."""
        found = np.empty(Z.shape)
        for cells, _, guess in self._guesses(Z.clip(-CLIP, CLIP), groups):
            found[cells] = guess.filled - guess.misses
        return found

    def _guesses(
        self, Z: np.ndarray, groups: np.ndarray
    ) -> Iterator[tuple[tuple[slice, slice], Predictor, Misses]]:
        for start in range(0, len(Z), BATCH):
            rows = slice(start, start + BATCH)
            for span, predictor in zip(self.spans, self.predictors, strict=True):
                with serial_blas():
                    guess = predictor.guess(Z[rows, span], _folds(groups[rows]))
                yield (rows, span), predictor, guess


def _folds(groups: np.ndarray) -> np.ndarray:
    return groups.clip(0) % N_FOLDS

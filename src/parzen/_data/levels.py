"""Scores for the levels of a column: their mean targets, shrunk by as much as noise explains.

A level with weight n and mean m scores m × n τ² / (n τ² + s²), where s² is the variance within
levels and τ² that between their true means. τ² is the mean product of the targets of two rows that
share a level but not a group. So a column of noise has no scores, however many copies it holds.
"""

from typing import NamedTuple

import numpy as np

from parzen._data.holdout import Fold
from parzen._data.rows import Rows
from parzen._data.summaries import sums_by

MAX_SCORES = 4  # main directions of the targets, for one column
MAX_CLASSES = 32  # the heaviest; each is a column of targets
DOUBT = 1.5  # standard errors that are taken off τ², so that noise seldom gets scores
LEAST_SHARE = 0.02  # of the first direction's variance, below which a direction is not kept
MAX_AXES = 16  # that spell out one column, so that memory does not grow with its levels
LEAST_NOISE = 1e-3  # of the targets' variance, so that a level with no rows still scores 0


class LevelMeans(NamedTuple):
    """Of centred targets, along their main directions."""

    scores: np.ndarray  # by (level, direction)
    held_out: np.ndarray  # each query's, from the rows that it may see
    reliability: float  # the share of the raw means' spread that is not noise
    prior: float  # s² / τ², in rows of the mean weight


def level_codes(cells: np.ndarray, n_levels: int) -> np.ndarray:
    """Codes from 0, with a gap as one more level."""
    return np.fmin(cells, n_levels).astype(np.intp)


def commonest(codes: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The commonest codes, and their counts. Ties go by first row, and so not by code."""
    levels, first, counts = np.unique(codes, return_index=True, return_counts=True)
    order = np.lexsort((first, -counts))[:most]
    return levels[order], counts[order]


def spelled_out(Z: np.ndarray, code_scales: np.ndarray) -> np.ndarray:
    """Coordinates for clustering: each code becomes an axis for each of its commonest levels."""
    measured, codes = np.split(Z, [Z.shape[1] - len(code_scales)], axis=1)
    parts = [measured]
    for column, scale in zip(codes.T, code_scales, strict=True):
        parts.append(np.equal.outer(column, commonest(column, MAX_AXES)[0]) * (scale / np.sqrt(2)))
    return np.hstack(parts) if codes.size else Z


def shrunken_means(
    fold: Fold,
    kinds: tuple[np.ndarray, np.ndarray],
    n_kinds: int,
    centred: np.ndarray,
    prior: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each level's mean of the patterns' centred values, with `prior` more rows of 0 counted in;
    and each query's, without its group. `kinds` are the patterns' levels and the queries'."""
    weights = fold.patterns.weights / fold.patterns.weights.mean()
    values = np.c_[np.ones(len(centred)), centred]
    sums = sums_by(kinds[0], values, weights, n_kinds)
    sums[:, 0] += prior
    rest = sums[kinds[1]] - fold.left_out_sums(kinds, values * weights[:, None])
    return sums[:, 1:] / sums[:, :1], rest[:, 1:] / rest[:, :1]


def heaviest_classes(rows: Rows, most: int) -> np.ndarray:
    """By (row, class), whether the row is of that class, for the classes of most weight."""
    heaviest = np.argsort(-np.bincount(rows.y, rows.weights), kind="stable")[:most]
    return np.equal.outer(rows.y, heaviest)


class LevelScorer:
    """Scores any column's levels from a fold's patterns, and for each query without its group."""

    def __init__(self, fold: Fold) -> None:
        self.fold, rows = fold, fold.patterns
        assert rows.groups is not None
        self.weights = rows.weights / rows.weights.mean()
        self.targets = targets = centred_targets(rows, MAX_CLASSES)
        self.weighted = targets * self.weights[:, None]
        covariance = targets.T @ self.weighted / len(targets)
        self.variance = covariance.trace()
        self.dimensions = self.variance**2 / (np.square(covariance).sum() or 1)
        # A pattern in no group stands for several independent rows, by its weight.
        is_free = rows.groups < 0
        self.groups = np.where(
            is_free, rows.groups.max() + 1 + np.arange(len(targets)), rows.groups
        )
        self.copies = np.where(
            is_free, np.maximum(rows.weights / rows.weights[~is_free].mean(), 1), 1
        )

    def __call__(self, kinds: tuple[np.ndarray, np.ndarray], n_kinds: int) -> LevelMeans | None:
        """`kinds` are the patterns' levels and the queries'. None if the levels look alike."""
        counts: np.ndarray = np.bincount(kinds[0], self.weights, n_kinds)
        sums = sums_by(kinds[0], self.weighted, np.ones(len(self.weights)), n_kinds)
        signal, noise = self._variances(kinds[0], counts, sums)
        if signal <= 0:
            return None
        between = (sums.T / np.where(counts > 0, counts, 1)) @ sums / counts.sum()
        sizes, axes = np.linalg.eigh(between)
        axes = axes[:, sizes > LEAST_SHARE * sizes[-1]][:, ::-1][:, :MAX_SCORES]
        prior, reliability = noise / signal, min(signal / sizes.sum(), 1) ** 0.5
        means = shrunken_means(self.fold, kinds, n_kinds, self.targets @ axes, prior)
        return LevelMeans(*means, reliability, prior)

    def _variances(
        self, codes: np.ndarray, counts: np.ndarray, sums: np.ndarray
    ) -> tuple[float, float]:
        """τ² and s². A unit is the rows that share a level and a group."""
        keys = self.groups * len(counts) + codes
        _, first, units = np.unique(keys, return_index=True, return_inverse=True)
        levels = codes[first]
        copies = self.copies[first]
        shares = 1 / np.where(counts > 0, counts, 1)
        own = np.square(sums_by(units, self.weighted, np.ones(len(units)))).sum(axis=1) / copies
        own_weights = np.square(np.bincount(units, self.weights)) / copies

        def over_pairs(whole: np.ndarray, alone: np.ndarray, factors: np.ndarray) -> float:
            return float((whole - np.bincount(levels, alone, len(counts))) @ factors)

        products = over_pairs(np.square(sums).sum(axis=1), own, shares)
        pairs = over_pairs(np.square(counts), own_weights, shares)
        by_level = np.bincount(levels, own, len(counts))
        doubt = 2 * over_pairs(np.square(by_level), np.square(own) / copies, np.square(shares))
        if not (self.variance > 0 and pairs > 1e-9 * counts.sum() and np.count_nonzero(counts) > 1):
            return 0.0, 0.0
        signal = min(
            (products - DOUBT * np.sqrt(abs(doubt) / self.dimensions)) / pairs, self.variance
        )
        noise = (own.sum() - signal * own_weights.sum()) / counts.sum()
        return signal, max(noise, LEAST_NOISE * self.variance)


def centred_targets(rows: Rows, most_classes: int) -> np.ndarray:
    targets = heaviest_classes(rows, most_classes) if rows.has_classes else rows.y
    return targets - (rows.weights / rows.weights.sum()) @ targets

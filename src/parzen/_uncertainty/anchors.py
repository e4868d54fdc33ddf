"""Parzen means over held-out rows, at a grid of anchors in the ranks of the prediction and scale.

A *kernel* here is by (row, anchor), holds the rows' weights, and adds up to 1 at each anchor.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from parzen._core.crew import side_by_side

N_ANCHORS = 25, 7  # by the rank of the prediction, and of the scale
# The kernels that are tried: standard deviations in those two ranks, which run from 0 to 1.
WIDTHS = np.array([(9, 9), (0.3, 0.3), (0.12, 9), (0.12, 0.2), (0.05, 0.4), (0.02, 9)])
N_JUDGED, N_FOLDS = 1000, 8  # rows that judge a kernel, each without its fold of groups
# Kernels are averaged with odds of exp(−this × their summed Brier score). That is far softer than a
# likelihood, so that no chance difference picks a narrow one.
SHARPNESS = 2.4
LEAST_ODDS = 1e-3  # of a kernel that is worth adding in


class Sample(NamedTuple):
    """Held-out rows, on the scale of the link."""

    y: np.ndarray
    errors: np.ndarray
    centres: np.ndarray
    log_scales: np.ndarray
    weights: np.ndarray  # they add up to their worth
    groups: np.ndarray


class Cells(NamedTuple):
    """Where some rows lie among some knots. A cell ends at its knot."""

    knots: np.ndarray
    places: np.ndarray  # by (half of the row, row)

    @classmethod
    def of(cls, x: np.ndarray, knots: np.ndarray, is_atom: np.ndarray | bool = False) -> Cells:
        """A row at a knot lies half on each side, unless it is an atom, which has two knots."""
        left, right = knots.searchsorted(x), knots.searchsorted(x, "right")
        last = len(knots) - 1
        return cls(knots, np.where(is_atom, left + 1, [left, right]).clip(min(1, last), last))

    def below(self, rows: np.ndarray) -> np.ndarray:
        """By (row, knot), the share of it that is at or below that."""
        return (self.places[:, rows, None] <= np.arange(len(self.knots))).mean(axis=0)

    def table(self, kernel: np.ndarray, folds: np.ndarray | int = 0) -> np.ndarray:
        """By (anchor, fold, knot), the kernel's sum at or below it."""
        n, k, n_folds = self.places.shape[1], len(self.knots), np.max(folds) + 1
        entries = np.full(2 * n, 0.5), (self.places + k * folds).T.ravel(), 2 * np.arange(n + 1)
        sums = sparse.csc_array(entries, (n_folds * k, n)) @ kernel
        return sums.reshape(n_folds, k, -1).cumsum(axis=1).transpose(2, 0, 1)


class Anchors:
    def __init__(self, sample: Sample, n_threads: int | None) -> None:
        self.n_threads = n_threads
        self.sample, cues = sample, (sample.centres, sample.log_scales)
        self.values = [
            quantiles(cue, sample.weights, np.linspace(0, 1, n))
            for cue, n in zip(cues, N_ANCHORS, strict=True)
        ]
        self.places = [places_among(*own) for own in zip(cues, self.values, strict=True)]
        self.folds = np.unique(sample.groups, return_inverse=True)[1] % N_FOLDS
        self.judged = np.arange(0, len(sample.y), len(sample.y) // N_JUDGED + 1)
        first, second = (
            (1 - abs(own[self.judged, None] - np.arange(n))).clip(0)
            for own, n in zip(self.places, N_ANCHORS, strict=True)
        )
        corners = sparse.coo_array((first[:, :, None] * second[:, None]).reshape(len(first), -1))
        n_folds = self.folds.max() + 1
        columns = corners.col * n_folds + self.folds[self.judged][corners.row]
        shape = len(first), corners.shape[1] * n_folds
        self.corners = sparse.csr_array((corners.data, (corners.row, columns)), shape)

    def held_out(self, kernel: np.ndarray, cells: Cells) -> np.ndarray:
        """By (judged row, knot), a kernel's sum at or below it, over the other folds."""
        table = cells.table(kernel, self.folds)
        rests = table.sum(axis=1, keepdims=True) - table
        return self.corners @ rests.reshape(-1, len(cells.knots))

    def kernel(self, cells: Cells, pooled: float, factors: np.ndarray | float = 1.0) -> np.ndarray:
        """The mean of those of `WIDTHS`, each by how well it gives the rows' cells. All the rows
        together count for `pooled` more."""
        weights, truth = self.sample.weights * factors, cells.below(self.judged)
        gaps = np.gradient(np.r_[np.average(truth, axis=0, weights=weights[self.judged]), 1])[:-1]

        def kernel(widths: np.ndarray) -> np.ndarray:
            first, second = (
                np.exp(-np.square((own - np.arange(n)[:, None]) / (n - 1) / width).clip(max=60) / 2)
                for own, n, width in zip(self.places, N_ANCHORS, widths, strict=True)
            )
            found = (first.T[:, :, None] * (second * weights).T[:, None]).reshape(len(weights), -1)
            found += (pooled * weights / weights.sum())[:, None]
            return np.divide(found, found.sum(axis=0), out=found)

        def loss(widths: np.ndarray) -> float:
            below = self.held_out(kernel(widths), cells)
            return weights[self.judged] @ np.square(below / (below[:, -1:] + 1e-12) - truth) @ gaps

        odds = softmax(-SHARPNESS * np.array(side_by_side(loss, WIDTHS, self.n_threads)))
        odds *= odds > LEAST_ODDS
        shares = odds / odds.sum()
        total = np.zeros((len(weights), np.prod(N_ANCHORS)))
        for k in np.flatnonzero(shares):
            total += shares[k] * kernel(WIDTHS[k])
        return total


def quantiles(x: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.quantile(x, levels, weights=weights, method="inverted_cdf")


def places_among(x: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """In fractions. Equal values share their mean place."""
    distinct, first, counts = np.unique(ascending, return_index=True, return_counts=True)
    return np.interp(x, distinct, first + (counts - 1) / 2)

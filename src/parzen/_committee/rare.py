"""Terms for levels that are too many to have one each: their shrunken mean targets."""

import numpy as np

from parzen._data.holdout import Fold
from parzen._data.levels import heaviest_classes, level_codes
from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread, sums_by

WIDTH = 4  # terms for one column: the first targets, or the heaviest classes


class RareMeans:
    """`priors` are by column, in rows of no effect. `is_rare` is a mask of each one's codes."""

    def __init__(
        self, rows: Rows, priors: dict[int, float], is_rare: dict[int, np.ndarray]
    ) -> None:
        self.rows, self.is_rare, self.totals = rows, is_rare, {}
        targets = heaviest_classes(rows, WIDTH) if rows.has_classes else rows.y[:, :WIDTH]
        mean, spread = mean_and_spread(targets := targets.astype(np.float64), rows.weights)
        self.values = np.zeros((len(targets), 1 + WIDTH))  # a weight, then weighted targets
        self.values[:, : 1 + len(mean)] = np.c_[
            np.ones(len(targets)), (targets - mean) / (spread.max() or 1)
        ]
        self.values *= (rows.weights / rows.weights.mean())[:, None]
        for f, prior in priors.items():
            self.totals[f] = sums_by(
                self._codes(rows.X, f), self.values, np.ones(len(targets)), len(is_rare[f])
            )
            self.totals[f][:, 0] += prior

    def _codes(self, X: np.ndarray, f: int) -> np.ndarray:
        return level_codes(X[:, f], len(self.is_rare[f]) - 2)

    def __call__(self, X: np.ndarray, own: Rows | None = None) -> np.ndarray:
        """If X is that of some `own` training rows, each leaves its group out."""
        parts = []
        for f, totals in self.totals.items():
            found = totals[codes := self._codes(X, f)]
            if own is not None:
                found = found - Fold(self.rows, own, 0).left_out_sums(
                    (self._codes(self.rows.X, f), codes), self.values
                )
            parts.append(found[:, 1:] / found[:, :1] * self.is_rare[f][codes, None])
        return np.hstack(parts)

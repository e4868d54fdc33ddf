"""Targets as the members fit them."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread
from parzen._data.weights import evened


class Targets(NamedTuple):
    """A column for each class, or for each target in units of its standard deviation."""

    values: np.ndarray  # centred
    weights: np.ndarray  # which add up to the number of rows that they are worth
    mean: np.ndarray
    unit: np.ndarray
    are_classes: bool

    @classmethod
    def of(cls, rows: Rows, unit: np.ndarray | None = None) -> Targets:
        weights = evened(rows)
        if rows.has_classes:
            mean = np.bincount(rows.y, weights) / weights.sum()
            return cls(
                np.equal.outer(rows.y, range(len(mean))) - mean, weights, mean, np.ones(1), True
            )
        mean, spread = mean_and_spread(rows.y, weights)
        unit = np.where(spread > 0, spread, 1) if unit is None else unit
        return cls((rows.y - mean) / unit, weights, mean, unit, False)

    @property
    def rank(self) -> int:
        """How many of the columns are free: those of classes add up to 0."""
        return max(len(self.mean) - self.are_classes, 1)

    def expected(self, outputs: np.ndarray) -> np.ndarray:
        """The centred targets that a trend's outputs predict. For classes, outputs are logits."""
        if not self.are_classes:
            return outputs
        return softmax(outputs + np.log(self.mean), axis=1) - self.mean

    def take(self, which: np.ndarray) -> Targets:
        return self._replace(values=self.values[which], weights=self.weights[which])

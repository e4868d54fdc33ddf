"""The training row that a query is a slightly changed copy of, if there is one."""

import math

import numpy as np

from parzen._core.sums import NEAREST_ONLY
from parzen._data.holdout.twins import JUMPS, SURPRISES
from parzen._data.rows import Rows
from parzen._model.layer import Layer


class Originals:
    """A query copies a pattern if it is far nearer to it than any row of another group is.

    "Far" is what makes twins of two training rows with no support from others.
    """

    def __init__(self, layer: Layer, patterns: Rows) -> None:
        self.layer, self.patterns = layer, patterns
        self._reaches: np.ndarray | None = None

    def reaches(self, n_threads: int | None) -> np.ndarray:
        """By pattern, the squared distance of its copies. Training rows alone never need it."""
        if self._reaches is None:
            X, tags = self.patterns.X, self.patterns.groups
            log_jump, reaches = max(JUMPS[0], SURPRISES[0] / X.shape[1]), np.empty(len(X))
            for block in self.layer.sums(X, n_threads, tags=tags, with_nearest=True):
                reaches[block.rows] = block.nearest[0] * math.exp(-2 * log_jump)
            self._reaches = np.where(np.isinf(reaches), 0, reaches)
        return self._reaches

    def __call__(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """Each query's original, or −1. Without some columns, a row is too near many to tell."""
        found, ids = np.full(len(X), -1), np.asarray(self.patterns.ids)
        whole = np.flatnonzero(~self.layer.features.unknown_cells(X).any(axis=1))
        for rows, part, _ in self.layer.batches(X, whole):
            blocks = self.layer.patterns.blocks(
                part.Z, NEAREST_ONLY, largest=1, n_threads=n_threads
            )
            for block in blocks:
                nearest = np.asarray(block.sources)[0, 0]
                is_copy = block.nearest[0] < self.reaches(n_threads)[nearest]
                found[rows[block.rows]] = np.where(is_copy, ids[nearest], -1)
        return found

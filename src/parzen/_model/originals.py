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

    def __init__(self, layer: Layer, patterns: Rows, n_threads: int | None) -> None:
        self.layer = layer
        self.ids = np.asarray(patterns.ids)
        self.reaches = np.empty(len(patterns.X))
        log_jump = max(JUMPS[0], SURPRISES[0] / patterns.X.shape[1])
        for block in layer.sums(patterns.X, n_threads, tags=patterns.groups, with_nearest=True):
            self.reaches[block.rows] = block.nearest[0] * math.exp(-2 * log_jump)  # both squared
        self.reaches[np.isinf(self.reaches)] = 0

    def __call__(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """Each query's original, or −1. Without some columns, a row is too near many to tell."""
        found = np.full(len(X), -1)
        whole = np.flatnonzero(~self.layer.features.unknown_cells(X).any(axis=1))
        for rows, part, _ in self.layer.batches(X, whole):
            blocks = self.layer.patterns.blocks(
                part.Z, NEAREST_ONLY, largest=1, n_threads=n_threads
            )
            for block in blocks:
                nearest = np.asarray(block.sources)[0, 0]
                is_copy = block.nearest[0] < self.reaches[nearest]
                found[rows[block.rows]] = np.where(is_copy, self.ids[nearest], -1)
        return found

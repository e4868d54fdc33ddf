"""What a smoothing learns for each class: where its kernels sit, how wide, and how heavy.

In the coordinates z of the feature map, of which p are numeric columns, class k's evidence
for a query is

    gain_k × Σ_j w_j K((z − c_j) / width_k),    c_j = z_j + pull × (mean_k − z_j)

where gain_k = exp(offset_k) / width_k ** p. The last factor keeps each kernel's mass at 1. Widths
do not apply to codes.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from parzen._data.features import beside
from parzen.smoothing import Smoothing


class ClassTerms(NamedTuple):
    """Arrays are by class code."""

    pull: float
    log_widths: np.ndarray
    log_gains: np.ndarray

    @classmethod
    def of(cls, smoothing: Smoothing, labels: list[Any] | None, p: int) -> ClassTerms:
        """A regression, which has no labels, is one class with nothing learned."""
        if labels is None:
            return cls(0.0, np.zeros(1), np.zeros(1))
        log_widths = np.log([smoothing.widths.get(label, 1.0) for label in labels])
        offsets = np.array([smoothing.offsets.get(label, 0.0) for label in labels])
        return cls(smoothing.pull, log_widths, offsets + log_heights(log_widths, p))

    def written(self, smoothing: Smoothing, labels: list[Any], p: int) -> Smoothing:
        """The smoothing with these terms, for as many classes as there are labels."""
        offsets = self.log_gains - log_heights(self.log_widths, p)
        return replace(
            smoothing,
            pull=self.pull,
            widths=dict(zip(labels, np.exp(self.log_widths).tolist(), strict=False)),
            offsets=dict(zip(labels, offsets.tolist(), strict=False)),
        )

    def centres(self, Z: np.ndarray, classes: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Codes, which come after the coordinates that have means, stay as they are."""
        measured, codes = np.split(Z, [means.shape[1]], axis=1)
        return beside(measured + self.pull * (means[classes] - measured), codes)


def log_heights(log_widths: np.ndarray, p: Any) -> np.ndarray:
    """Of kernels that are widened in p coordinates and keep their mass."""
    return -p * log_widths

"""What lies near a query: how far the nearest row is, and what a short kernel holds."""

import math
from typing import NamedTuple

import numpy as np

from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.sums import NEAREST_ONLY, Patterns
from parzen._data.features import FeatureMap
from parzen._data.summaries import NO_UNDERFLOW
from parzen._model.layer import mapped

LEAST, MOST = 1e-3, 1e6  # kernel widths: any nearer is at a row, and any farther is no farther


def log_distances(squares: np.ndarray) -> np.ndarray:
    return np.log(np.fmin(np.maximum(squares, 0), MOST**2) + LEAST**2) / 2


class Near(NamedTuple):
    """By query."""

    squares: np.ndarray  # the least squared distance to a row, in widths of the Parzen kernel
    counts: np.ndarray  # the rows' weight under the short kernel
    means: np.ndarray  # of their values, by (target, query)

    @property
    def distances(self) -> np.ndarray:
        """Logarithms."""
        return log_distances(self.squares)

    def farther(self, more: np.ndarray, width: float) -> Near:
        """As if each query's squared distance to every row were so much more."""
        logs = np.maximum(-more / (2 * width**2), NO_UNDERFLOW) if width else 0.0
        return Near(self.squares + more, self.counts * np.exp(logs), self.means)


class Places(NamedTuple):
    """Some rows, mapped once to the Parzen kernel's coordinates."""

    features: FeatureMap
    Z: np.ndarray

    @classmethod
    def of(cls, features: FeatureMap, X: np.ndarray) -> Places:
        return cls(features, mapped(features, X))

    def take(self, which: np.ndarray) -> Places:
        return self._replace(Z=self.Z[which])


class Nearby:
    """Some places, with any weights and values. A query skips those of its own group."""

    def __init__(
        self,
        places: Places,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        values: np.ndarray | None = None,
    ) -> None:
        features, Z = places
        geometry = Geometry(Z, features.scale, n_coded=features.n_coded, tags=groups)
        self.features, self.patterns = features, Patterns(geometry, weights, values)
        self.n_values = 0 if values is None else values.shape[1]

    def __call__(
        self,
        X: np.ndarray,
        n_threads: int | None,
        width: float = 0.0,
        groups: np.ndarray | None = None,
    ) -> Near:
        """`width` is the short kernel's, in widths of the Parzen kernel."""
        return self.at_widths(X, n_threads, [width] if width else [], groups)[0]

    def at_widths(
        self,
        X: np.ndarray,
        n_threads: int | None,
        widths: list[float],
        groups: np.ndarray | None = None,
    ) -> list[Near]:
        """For each of some widths, in one pass; or with none, just for the distances."""
        rates = [1 / (2 * math.log(2) * width**2) for width in widths]
        knots = Knots([Profile.GAUSSIAN] * len(rates), rates) if rates else NEAREST_ONLY
        squares, counts = np.empty(len(X)), np.empty((len(knots.rates), len(X)))
        means = np.empty((len(knots.rates), self.n_values, len(X)))
        for part in self.features.marginals(X) if len(X) else ():
            rows = np.arange(len(X))[part.rows]
            tags = None if groups is None else groups[rows]
            for block in self.patterns.blocks(
                part.Z,
                knots,
                tags=tags,
                ignored=part.ignored,
                with_nearest=True,
                n_threads=n_threads,
            ):
                own, logs = rows[block.rows], block.sums[:, 0]
                squares[own] = np.maximum(block.nearest[0], 0)
                counts[:, own] = np.exp(np.fmax(logs, NO_UNDERFLOW))
                values = block.columns[:, 0, : self.n_values]
                means[..., own] = np.where(logs[:, None] > NO_UNDERFLOW, values, 0)
        return [Near(squares, *own) for own in zip(counts, means, strict=True)]

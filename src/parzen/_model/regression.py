"""Predicts targets from a layer's kernels: their local mean, or a local plane."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from parzen._core.sums import Patterns
from parzen._data.features import FeatureMap, Marginal
from parzen._data.rows import Rows
from parzen._model.layer import Layer, reached
from parzen._model.local_linear import EXACT, LocalLinear
from parzen.kernels import Kernel


class Regression:
    """`ridge` is None for the local mean."""

    def __init__(self, layer: Layer, rows: Rows, kernel: Kernel, ridge: float | None) -> None:
        self.layer, self.rows, self.ridge, self.plane = layer, rows, ridge, None
        self.target_range = rows.y.min(axis=0), rows.y.max(axis=0)
        self.step = rows.y.shape[1]  # targets in one pass
        if ridge is not None:
            scale = layer.features.scale[: layer.features.n_measured] * kernel.sharpness
            self.plane = LocalLinear(layer.geometry.X, scale, rows.weights, ridge > EXACT)
            self.step = self.plane.targets_at_a_time

    def _loads(self) -> Iterator[tuple[slice, Patterns]]:
        """Runs of targets, each with the values that it needs on the one geometry."""
        for start in range(0, self.rows.y.shape[1], self.step):
            run = slice(start, start + self.step)
            y = self.rows.y[:, run]
            values = y if self.plane is None else self.plane.values(self.layer.geometry.X, y)
            yield run, Patterns(self.layer.geometry, self.rows.weights, values)

    @cached_property
    def _only_load(self) -> list[tuple[slice, Patterns]]:
        return list(self._loads())

    def predict(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """By (row, target)."""
        predictions = np.empty((len(X), self.rows.y.shape[1]))
        loads: Iterable[tuple[slice, Patterns]]
        loads = self._only_load if self.step >= predictions.shape[1] else self._loads()
        for run, patterns in loads:
            for block in self.layer.columns(patterns, X, n_threads):
                means, features = reached(block).columns[0, 0], self.layer.features
                fits = local_fits(means, X[block.rows], features, self.plane, self.ridge)
                predictions[block.rows, run] = fits
        return predictions


def local_fits(
    means: np.ndarray,
    X: np.ndarray,
    features: FeatureMap,
    plane: LocalLinear | None,
    ridge: float | None,
) -> np.ndarray:
    """By (row, target), from the kernel's means of the targets, or of the plane's values."""
    if plane is None or ridge is None:
        return means.T
    fits = np.empty((len(X), plane.n_targets(len(means))))
    for part in features.marginals(X):
        ignored = ignored_directions(part, len(plane.axes))
        fits[part.rows] = plane.predict(means[:, part.rows], part.Z, [ridge], ignored)[0]
    return fits


def ignored_directions(part: Marginal, n_measured: int) -> np.ndarray | None:
    """The ignored directions of some queries, spelled out even where they are axes."""
    if part.ignored is not None or part.is_unknown is None:
        return part.ignored
    axes = np.nonzero(part.is_unknown[:, :n_measured])[1].reshape(len(part.Z), -1)
    return np.equal.outer(axes, np.arange(n_measured)).astype(np.float64)

"""A fitted density: a mixture of kernels on the warped scale, folded at its mirrors."""

import itertools
import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from parzen._core import binning
from parzen._data.rows import Rows
from parzen._density.support import Axis, fold
from parzen._model.layer import Layer, mapped
from parzen.kernels import Kernel, as_kernel
from parzen.smoothing import Smoothing, feature_map

MAX_IMAGES = 4096


def by_axis(axes: list[Axis], method: str, X: np.ndarray) -> np.ndarray:
    if all(axis == Axis() for axis in axes) and method != "log_slope":
        return X
    return np.column_stack([getattr(axis, method)(x) for axis, x in zip(axes, X.T, strict=True)])


@dataclass(frozen=True, eq=False)
class Mixture:
    centres: np.ndarray  # (n, p)
    weights: np.ndarray
    widths: np.ndarray | None  # a factor on the bandwidth for each centre
    smoothing: Smoothing  # with a sigma for each feature
    kernel: Kernel
    axes: list[Axis]
    truncated: bool = False  # Gaussians are cut off at the mirrors and rescaled, not reflected
    # The adaptive mixture of a long column is first built on its bins, which is all a grid needs.
    rows: np.ndarray | None = None
    nodes: np.ndarray | None = None  # where the bins were, before they moved

    @cached_property
    def exact(self) -> "Mixture":
        """With a kernel for each row."""
        if self.rows is None or self.nodes is None or self.widths is None:
            return self
        x = np.sort(self.rows)
        centres = x + np.interp(x, self.nodes, self.centres[:, 0] - self.nodes)
        widths = np.interp(x, self.nodes, self.widths)
        return Mixture(
            centres[:, None], np.ones(len(x)), widths, self.smoothing, self.kernel, self.axes
        )

    def saved(self) -> dict[str, Any]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return arrays | {"kernel": self.kernel.saved(), "axes": np.array(self.axes, np.float64)}

    @classmethod
    def load(cls, state: dict[str, Any]) -> "Mixture":
        axes = [Axis(*row) for row in state["axes"].tolist()]
        return replace(cls(**state), kernel=as_kernel(state["kernel"]), axes=axes)

    @cached_property
    def width_range(self) -> tuple[float, float]:
        return (1.0, 1.0) if self.widths is None else (self.widths.min(), self.widths.max())

    def reach(self, tail: float) -> np.ndarray:
        """By feature, how far a kernel of width 1 extends, short of this share of its mass."""
        return self.smoothing.sigma * self.kernel.reach(len(self.axes), tail)

    def extent(self, tail: float) -> np.ndarray:
        return binning.extent(self.centres, self.widths, self.reach(tail))

    @cached_property
    def images(self) -> list[list[tuple[int, float, float]]]:
        """By feature, the images of a point y that kernels can reach, y itself first.

        An image (sign, mirror, shift) lies at `mirror + shift + sign * (y - mirror)`.
        """
        found = []
        for f, axis in enumerate(self.axes):
            low, high = Axis().mirrors if self.truncated else axis.mirrors
            images = [
                (1, 0.0, 0.0),
                *((-1, edge, 0.0) for edge in (low, high) if math.isfinite(edge)),
            ]
            if math.isfinite(length := high - low):
                least, most = self.centres[:, f].min(), self.centres[:, f].max()
                farthest = max(least - low, high - most, (most - least) / 2)
                needed = math.hypot(farthest, self.reach(1e-13)[f] * self.width_range[1])
                for tile in range(2, min(math.ceil(needed / length), MAX_IMAGES) + 1):
                    shift, sign = tile // 2 * 2 * length, -1 if tile % 2 else 1
                    images += [(sign, high, shift), (sign, low, -shift)]
            found.append(images)
        if math.prod(map(len, found)) > MAX_IMAGES:
            raise ValueError(
                f"Reflecting at these edges takes more than {MAX_IMAGES:,} images of each point. "
                f"Use boundary='logit', fewer bounded features, or a narrower bandwidth."
            )
        return found

    @cached_property
    def _layer(self) -> tuple[Layer, float]:
        logs = np.zeros(1)  # of each kernel's height, over that of a plain one
        if self.widths is not None:
            logs = -len(self.axes) * np.log(self.widths)
        if self.truncated:
            logs = logs - np.log(np.diff(self._cut_levels(slice(None)), axis=0)[0]).sum(axis=1)
        weights = self.weights * np.exp(logs - logs.max()) if logs.any() else self.weights
        features = feature_map(self.smoothing, Rows(self.centres, weights, weights))
        centres = mapped(features, self.centres)
        log_height = self.kernel.log_normaliser(len(self.axes)) - features.log_volume + logs.max()
        layer = Layer(features, self.kernel, centres, weights, widths=self.widths)
        return layer, log_height - math.log(self.weights.sum())

    def _deviations(self, rows: Any) -> np.ndarray:
        return self.smoothing.sigma * (1 if self.widths is None else self.widths[rows, None])

    def _cut_levels(self, rows: Any) -> np.ndarray:
        """Each Gaussian's distribution function at the mirrors, by (side, row, feature)."""
        mirrors = np.array([axis.mirrors for axis in self.axes]).T[:, None]
        return ndtr((mirrors - self.centres[rows]) / self._deviations(rows) * self.kernel.sharpness)

    def unfolded_log_density(self, Y: np.ndarray, n_threads: int | None) -> np.ndarray:
        layer, log_height = self._layer
        logs = np.empty(len(Y))
        for block in layer.sums(Y, n_threads):
            logs[block.rows] = block.sums[0, 0]
        return logs + log_height

    def log_density(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        if all(axis == Axis() for axis in self.axes):
            return self.unfolded_log_density(X, n_threads)
        low, high = np.array(self.axes).T[:2]
        Y = by_axis(self.axes, "warp", X.clip(low, high))
        inside = ((low <= X) & (high >= X) & np.isfinite(Y)).all(axis=1)
        Y, logs = Y[inside], np.full(len(X), -np.inf)
        for image in itertools.product(*self.images):
            sign, mirror, shift = np.array(image).T
            found = self.unfolded_log_density(mirror + shift + sign * (Y - mirror), n_threads)
            logs[inside] = np.logaddexp(logs[inside], found)
        logs[inside] += by_axis(self.axes, "log_slope", X[inside]).sum(axis=1)
        return logs

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        if self.weights.min() == self.weights.max():
            chosen = rng.integers(len(self.weights), size=n)
        else:
            chosen = rng.choice(len(self.weights), n, p=self.weights / self.weights.sum())
        noise = self.kernel.draw(rng, n, len(self.axes))
        if self.smoothing.correlation is not None:
            noise = noise @ np.linalg.cholesky(self.smoothing.correlation).T
        if self.truncated:
            noise = ndtri(rng.uniform(*self._cut_levels(chosen))) / self.kernel.sharpness
        Y = self.centres[chosen] + noise * self._deviations(chosen)
        for f, axis in enumerate(self.axes):
            Y[:, f] = axis.inverse(fold(Y[:, f], *axis.mirrors))
        return Y

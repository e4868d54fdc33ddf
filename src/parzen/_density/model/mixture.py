"""Kernels on one warped scale, folded at its edges."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from parzen._core import binning
from parzen._core.gaussians import Gaussians
from parzen._core.geometry import Geometry
from parzen._core.knots import Profile
from parzen._core.level_sums import LevelSums
from parzen._core.runtime import serial_blas
from parzen._core.sums import Patterns
from parzen._data.summaries import log_total
from parzen._density.model.axis import NO_IMAGES, Axis, imaged, log_slopes, warped
from parzen._density.model.levels import Levels, numbered
from parzen.kernels import NAMED, Kernel, as_kernel

MAX_IMAGES = 4096
BATCH = 2**23  # query values mapped at a time, which bounds the memory
LEAST_ORDERED = 512  # kernels: a tree over fewer costs more than it saves
LONE = 4  # kernels of one shape: the engine takes as long over fewer
FEW_PAIRS = 2**20  # of a kernel and a query: so many take as long as setting up the engine
LOST = 1e-13  # of the sum over a point's images
FAR = 1e150  # sigmas: a query is put no farther, so that its square is still a number


@dataclass(frozen=True, eq=False)
class Mixture:
    """Kernel j has the covariance S Sᵀ, where S = widths[j] × diag(sigma) × shapes[parts[j]]."""

    centres: np.ndarray  # (kernels, features)
    weights: np.ndarray
    sigma: np.ndarray
    axes: list[Axis]
    kernel: Kernel = NAMED["gaussian"]
    widths: np.ndarray | None = None
    shapes: np.ndarray | None = None  # lower triangular; with none, kernels follow the axes
    parts: np.ndarray | None = None  # ascending, and given with the shapes, each of which is used
    # Gaussians are cut off at the mirrors and rescaled, not folded. Each feature with a mirror is
    # then uncorrelated with the others.
    truncated: bool = False
    # If the density is nowhere tiny between two edges, folding may leave out whatever lies beyond
    # this share of a kernel's tail. Otherwise it must be right relative to the nearest kernel.
    tail: float | None = None
    # With them, a row has a code for each of their columns after its numbers, and there are shapes.
    levels: Levels | None = None

    def saved(self) -> dict[str, Any]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays["levels"] = self.levels and tuple(self.levels)
        return arrays | {"kernel": self.kernel.saved(), "axes": list(map(Axis.saved, self.axes))}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Mixture:
        axes, levels = list(map(Axis.load, state["axes"])), state.get("levels")
        kernel = as_kernel(state["kernel"])
        return replace(cls(**state), kernel=kernel, axes=axes, levels=levels and Levels(*levels))

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is cached, since Dask moves mixtures that have been used between workers."""
        return Mixture.load, (self.saved(),)

    def take(self, which: np.ndarray) -> Mixture:
        """Some of the kernels, by a mask or by ascending positions."""
        shapes, parts = self.shapes, self.parts
        if shapes is not None and parts is not None:
            used, parts = np.unique(parts[which], return_inverse=True)
            shapes = shapes[used]
        widths = None if self.widths is None else self.widths[which]
        centres, weights = self.centres[which], self.weights[which]
        some = replace(self, centres=centres, weights=weights, widths=widths, shapes=shapes)
        return replace(some, parts=parts, levels=self.levels and self.levels.take(which))

    def shaped(self) -> Mixture:
        """The same density, with shapes. If it had none, they take the place of any widths."""
        if self.shapes is not None:
            return self
        n, eye = len(self.weights), np.eye(len(self.axes))
        if self.widths is None:
            return replace(self, shapes=eye[None], parts=np.zeros(n, np.intp))
        shapes = self.widths[:, None, None] * eye
        return replace(self, widths=None, shapes=shapes, parts=np.arange(n))

    def by_part(self, matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Each kernel's vector, multiplied by its part's matrix."""
        result = np.empty((len(vectors), matrices.shape[1]))
        bounds = np.searchsorted(np.asarray(self.parts), np.arange(len(matrices) + 1)).tolist()
        with serial_blas():
            for matrix, (start, stop) in zip(matrices, pairwise(bounds), strict=True):
                np.matmul(vectors[start:stop], matrix.T, out=result[start:stop])
        return result

    def deviations(self, feature: int) -> np.ndarray:
        """Each kernel's standard deviation along one feature."""
        widths = np.ones(len(self.weights)) if self.widths is None else self.widths
        if self.shapes is not None:
            widths = widths * np.linalg.norm(self.shapes[:, feature], axis=1)[self.parts]
        return widths * self.sigma[feature]

    @cached_property
    def width_range(self) -> tuple[float, float]:
        return (1.0, 1.0) if self.widths is None else (self.widths.min(), self.widths.max())

    def reach(self, tail: float) -> np.ndarray:
        """By feature, how far a kernel of width 1 can extend, short of this share of its mass."""
        longest = 1 if self.shapes is None else np.linalg.norm(self.shapes, axis=2).max(axis=0)
        return self.sigma * longest * self.kernel.reach(len(self.axes), tail)

    def extent(self, tail: float) -> np.ndarray:
        return binning.extent(self.centres, self.widths, self.reach(tail))

    @cached_property
    def edges(self) -> np.ndarray:
        """By (side, feature)."""
        return np.array([axis[:2] for axis in self.axes]).T

    def is_cut(self, feature: int) -> bool:
        return self.truncated and self.axes[feature].is_folded and not self.axes[feature].wraps

    def cut_levels(self, feature: int) -> np.ndarray:
        """Each Gaussian's distribution function at one feature's mirrors, by (side, kernel)."""
        mirrors = np.array(self.axes[feature].mirrors)[:, None]
        return ndtr((mirrors - self.centres[:, feature]) / self.deviations(feature))

    def log_kept(self, features: Any) -> np.ndarray | float:
        """The logarithm of the share of each kernel that the cuts along some features leave."""
        cuts = (self.cut_levels(f) for f in features if self.is_cut(f))
        return sum(np.log(above - below) for below, above in cuts)

    @cached_property
    def images(self) -> list[np.ndarray]:
        """By feature, the maps to the images of a point that kernels can reach."""
        found = [NO_IMAGES] * len(self.axes)
        for f, axis in enumerate(self.axes):
            if axis.is_folded and not self.is_cut(f):
                least, most = self.centres[:, f].min(), self.centres[:, f].max()
                low, high = axis.mirrors
                # A point's nearest image may be this far from any kernel, and others count with it.
                farthest = max(least - low, high - most, (most - least) / 2)
                needed = self.reach(self.tail or LOST)[f] * self.width_range[1]
                if self.tail and min(least - low, high - most) > needed:
                    continue
                needed = math.hypot(min(farthest, high - low), needed)
                found[f] = axis.images(least - needed, most + needed)
        return found

    @property
    def n_images(self) -> int:
        return math.prod(map(len, self.images))

    def image_maps(self, features: Any) -> np.ndarray:
        """Every combination of some features' images, by (image, feature, 3)."""
        counts = [len(self.images[f]) for f in features]
        numbers = np.arange(math.prod(counts))
        maps = np.empty((len(numbers), len(counts), 3))
        for place, (f, count) in enumerate(zip(features, counts, strict=True)):
            numbers, digits = np.divmod(numbers, count)
            maps[:, place] = self.images[f][digits]
        return maps

    @cached_property
    def _patterns(self) -> tuple[Patterns, np.ndarray]:
        """The kernels as the engine takes them, and the logarithm of each part's height."""
        p, weights, unit = len(self.axes), self.weights, self.kernel.unit(len(self.axes))
        logs = -self.log_kept(range(p) if self.truncated else ())
        stretch, top = None, 0.0
        if self.widths is not None:
            logs, stretch = logs - p * np.log(self.widths), self.widths**-2.0
        if np.ndim(logs):
            weights = weights * np.exp(logs - (top := np.max(logs)))
        height = self.kernel.log_normaliser(p) - np.log(self.sigma).sum() + top
        heights = np.array([height - math.log(self.weights.sum())])
        if self.shapes is None or self.parts is None:
            geometry = Geometry(
                self.centres, unit / self.sigma, stretch=stretch, least_ordered=LEAST_ORDERED
            )
            return Patterns(geometry, weights), heights

        frames = self._frames
        geometry = Geometry(
            self.whitened(), np.full(p, unit), self.parts, stretch=stretch, frames=frames
        )
        return Patterns(geometry, weights), heights + np.log(np.linalg.diagonal(frames[1])).sum(1)

    @cached_property
    def _frames(self) -> tuple[np.ndarray, np.ndarray]:
        """For each part, the origin and the matrix under which its kernels are round."""
        with serial_blas():
            whiteners = np.tril(np.linalg.inv(np.asarray(self.shapes)))
        bounds = np.searchsorted(np.asarray(self.parts), np.arange(len(whiteners) + 1))
        return self._standardised(self.centres[(bounds[:-1] + bounds[1:]) // 2]), whiteners

    def whitened(self) -> np.ndarray:
        """Each centre, in coordinates where a kernel of its part and of width 1 is standard."""
        Z = self._standardised(self.centres)
        if self.parts is None:
            return Z
        return self.by_part(self._frames[1], Z - self._frames[0][self.parts])

    def _standardised(self, Y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            Z = (Y - self.centres[len(self.centres) // 2]) / self.sigma
        return Z.clip(-FAR, FAR, out=Z)

    @cached_property
    def _is_lone(self) -> np.ndarray:
        """By kernel, whether it is a Gaussian that shares its shape with few others."""
        if self.kernel.profile != Profile.GAUSSIAN or self.parts is None:
            return np.zeros(1, bool)
        return (np.bincount(self.parts) <= LONE)[self.parts]

    def _is_brief(self, n_queries: int) -> bool:
        """Whether Gaussians of unlike widths on a line are summed sooner than they are packed."""
        is_line = len(self.axes) == 1 and self.width_range[0] < self.width_range[1]
        is_gaussian = self.kernel.profile == Profile.GAUSSIAN
        return is_line and is_gaussian and len(self.weights) * n_queries <= FEW_PAIRS

    @cached_property
    def _gaussians(self) -> Gaussians:
        p, widths = len(self.axes), 1.0 if self.widths is None else self.widths[:, None, None]
        if self.parts is None:
            means, whiteners, log_unit = self.centres, 1 / (self.sigma * widths), 0.0
        else:
            means, whiteners = self._standardised(self.centres), self._frames[1][self.parts]
            whiteners /= widths
            log_unit = np.log(self.sigma).sum()
        with np.errstate(divide="ignore"):
            logs = np.log(self.weights / self.weights.sum()) - self.log_kept(range(p))
        logs += np.log(np.linalg.diagonal(whiteners)).sum(axis=1) - log_unit
        return Gaussians(means, whiteners, logs - p / 2 * math.log(2 * math.pi))

    @cached_property
    def _level_sums(self) -> LevelSums:
        assert self.levels
        p, (origins, whiteners) = len(self.axes), self._frames
        starts = np.searchsorted(np.asarray(self.parts), np.arange(len(origins) + 1))
        widths = np.ones(len(self.weights)) if self.widths is None else self.widths
        with np.errstate(divide="ignore"):
            logs = np.log(self.weights / self.weights.sum()) - self.log_kept(range(p))
        logs += np.log(np.linalg.diagonal(whiteners)).sum(axis=1)[self.parts] - p * np.log(widths)
        logs += self.kernel.log_normaliser(p) - np.log(self.sigma).sum()
        tables, bonuses, loyalties = self.levels.terms(starts[:-1])
        kernels = self.whitened(), 0.5 / np.square(widths) / math.log(2), logs / math.log(2)
        own = self.levels.own.astype(np.float64)
        return LevelSums(origins, whiteners, tables, starts, *kernels, own, bonuses, loyalties)

    def level_sums(
        self, Y: np.ndarray, levels: np.ndarray, n_threads: int | None, with_shares: bool = False
    ) -> np.ndarray:
        """For warped rows with numbered levels: the unfolded log density, and then perhaps, for
        each column, the chance that its level is that of the kernel which the row came from."""
        return self._level_sums(self._standardised(Y), levels, n_threads, with_shares)

    @cached_property
    def _kinds(self) -> list[Mixture]:
        return [self.take(self._is_lone), self.take(~self._is_lone)]

    def unfolded_log_density(self, Y: np.ndarray, n_threads: int | None) -> np.ndarray:
        if self._is_lone.any() and not self._is_lone.all():
            shares = np.array([[kind.weights.sum()] for kind in self._kinds]) / self.weights.sum()
            logs = np.array([kind.unfolded_log_density(Y, n_threads) for kind in self._kinds])
            return log_total(logs + np.log(shares))
        logs, queries = np.empty(len(Y)), Y if self.shapes is None else self._standardised(Y)
        if self._is_lone[0] or self._is_brief(len(Y)):
            return self._gaussians.log_sums(queries, n_threads)
        (patterns, heights), knots = self._patterns, self.kernel.knots(np.ones(1))[0]
        for block in patterns.blocks(queries, knots, n_threads=n_threads):
            logs[block.rows] = log_total(np.add(block.sums[0], heights[:, None], out=block.sums[0]))
        return logs

    @cached_property
    def _ghosts(self) -> Mixture:
        """The kernels, and those of their images that reach between the edges.

        A narrow kernel has few, so these are far fewer than the pairs of a kernel and a point's
        image.
        """
        maps, shapes, parts = self.image_maps(range(len(self.axes))), self.shapes, self.parts
        is_near = np.ones((len(maps), len(self.weights)), bool)
        reach = self.kernel.reach(1, self.tail or LOST)
        for f, axis in enumerate(self.axes):
            low, high = axis.mirrors
            if len(self.images[f]) > 1 and math.isfinite(high - low):
                y = imaged(maps[:, f, None], self.centres[:, f])
                is_near &= np.maximum(low - y, y - high) < reach * self.deviations(f)
        image, kernel = np.nonzero(is_near)
        if shapes is not None and parts is not None:
            pairs, parts = np.unique(image * len(shapes) + parts[kernel], return_inverse=True)
            signs = maps[pairs // len(shapes), :, 0]
            shapes = shapes[pairs % len(shapes)] * signs[:, None] * signs[..., None]
        return replace(
            self,
            centres=imaged(maps[image], self.centres[kernel]),
            weights=self.weights[kernel],
            widths=None if self.widths is None else self.widths[kernel],
            shapes=shapes,
            parts=parts,
            levels=self.levels and self.levels.take(kernel),
        )

    def log_density(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """For rows within one turn of any period."""
        source, maps, offset = self, None, 0.0
        if self.levels:
            X, levels = (
                X[:, : len(self.axes)],
                numbered(X[:, len(self.axes) :], self.levels.n_levels),
            )
        # Each ghost has a shape to invert, which a few kernels of many features would not repay.
        if self.n_images > 1 and self.tail and len(self.weights) > X.shape[1]:
            source = self._ghosts
            offset = math.log(source.weights.sum() / self.weights.sum())
        elif self.n_images > 1:
            maps = self.image_maps(range(len(self.axes)))
        if all(axis == Axis() for axis in self.axes) and X.size <= BATCH and not self.levels:
            return self.unfolded_log_density(X, n_threads)
        logs = np.empty(len(X))
        step = max(BATCH // max(X.shape[1], 1) // (1 if maps is None else len(maps)), 32)
        for start in range(0, len(X), step):
            some = X[start : start + step]
            Y, is_inside = some, None
            if any(axis != Axis() for axis in self.axes):
                Y = warped(self.axes, within := some.clip(*self.edges))
                # A warp may send its edge to infinity, where the density is 0.
                if not (is_inside := ((within == some) & np.isfinite(Y)).all(axis=1)).all():
                    Y = np.where(is_inside[:, None], Y, self.centres[0])
            if maps is not None:
                Y = imaged(maps[:, None], Y).reshape(-1, X.shape[1])
            if self.levels:
                own = np.tile(levels[start : start + step], (len(Y) // len(some), 1))
                found = source.level_sums(Y, own, n_threads)[:, 0]
            else:
                found = source.unfolded_log_density(Y, n_threads)
            found = log_total(found.reshape(-1, len(some)))
            if is_inside is not None:
                found[~is_inside] = -np.inf
                found[is_inside] += log_slopes(self.axes, some[is_inside])
            logs[start : start + step] = found + offset if offset else found
        return logs

    def draws(self, chosen: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """A row from each chosen kernel, in ascending order, given standard draws by column."""
        some, (noise, rest) = self.take(chosen), np.split(noise, [len(self.axes)], axis=1)
        Y = noise if some.shapes is None else some.by_part(some.shapes, noise)
        Y = some.centres + Y * (self.sigma * (1 if some.widths is None else some.widths[:, None]))
        for f, axis in enumerate(self.axes):
            if self.is_cut(f):
                below, above = some.cut_levels(f)
                steps = ndtri(below + (above - below) * ndtr(noise[:, f]))
                Y[:, f] = some.centres[:, f] + steps * some.deviations(f)
            if axis != Axis():
                Y[:, f] = axis.inverse(axis.folded(Y[:, f]))
        return np.hstack((Y, some.levels.draws(ndtr(rest)))) if some.levels else Y

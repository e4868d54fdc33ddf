"""The pattern and summation layers: a kernel on each training row, summed by group."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from parzen._core.runtime import matmul
from parzen._core.screen import Screen
from parzen._core.sums import FLOAT32, FLOAT64, Block, Patterns, Profile
from parzen._local_linear import EXACT, LocalLinear
from parzen._statistics import group_means
from parzen._task import Task
from parzen.kernels import Kernel
from parzen.smoothing import Smoothing

BATCH = 2**21  # query values transformed at a time


class Space:
    """Coordinates in which a smoothing's kernel is round, up to the factors in `scale`."""

    def __init__(self, smoothing: Smoothing, X: np.ndarray) -> None:
        self.smoothing = smoothing
        self.sigma = np.broadcast_to(smoothing.sigma, X.shape[1])
        self.scale = 1 / self.sigma
        self.log_volume = float(np.log(self.sigma).sum())
        self.whitening = smoothing.whitening()
        if self.whitening is not None:
            self.origin = np.median(smoothing.warp(X[:: len(X) // 64 + 1]), axis=0).astype(float)
            self.scale = np.ones(X.shape[1])
            self.log_volume -= np.log(self.whitening.diagonal()).sum()

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Without a warp or a matrix this is X itself, whose differences the engine keeps exact."""
        Z = self.smoothing.warp(X)
        return self.round(Z, check=Z is not X)

    def round(self, Z: np.ndarray, check: bool = False) -> np.ndarray:
        """From warped features."""
        if self.whitening is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                Z, check = matmul((Z - self.origin) / self.sigma, self.whitening), True
        if check and not np.isfinite(Z).all():
            raise ValueError("X holds values so large, in units of sigma, that they overflow.")
        return Z

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        if self.whitening is not None:
            Z = Z @ np.linalg.inv(self.whitening) * self.sigma + self.origin
        centre, knee = self.smoothing.centre, self.smoothing.knee
        return Z if knee is None else centre + knee * np.sinh((Z / knee).clip(-300, 300))


class Layer:
    """Kernel sums for one set of training rows, one smoothing and one kernel.

    Parameters
    ----------
    groups : ndarray, optional
        Codes of the groups that are summed apart.
    widths : ndarray, optional
        A factor on sigma for each row. It must be the same within a group, or `weights` must
        allow for the change in each kernel's mass.
    targets : ndarray of shape (n_rows, n_targets), optional
        For `regress`.
    means : ndarray, optional
        Each group's mean warped row, if X is only a part of the rows.
    """

    def __init__(
        self,
        X: np.ndarray,
        weights: np.ndarray,
        smoothing: Smoothing,
        kernel: Kernel,
        *,
        groups: np.ndarray | None = None,
        widths: np.ndarray | None = None,
        targets: np.ndarray | None = None,
        means: np.ndarray | None = None,
    ) -> None:
        self.space, self.precision, p = Space(smoothing, X), X.dtype, X.shape[1]
        centres = self.space(X)
        if groups is not None and smoothing.pull:
            means = (
                group_means(centres, groups, weights) if means is None else self.space.round(means)
            )
            centres = centres + smoothing.pull * (means[groups] - centres)

        # Added to a group's log sum, this gives its log density in the warped space.
        log_totals = np.log([weights.sum()] if groups is None else np.bincount(groups, weights))
        self.log_height = kernel.log_normaliser(p) - self.space.log_volume - log_totals
        self.offsets = np.zeros_like(self.log_height)
        self.knots = kernel.knots(np.ones(1))[0]
        self.ridge, self.linear, values = smoothing.ridge, None, targets
        if targets is not None:
            self.target_range = targets.min(axis=0), targets.max(axis=0)
            if self.ridge is not None:
                scale = self.space.scale * kernel.sharpness
                self.linear = LocalLinear(centres, scale, targets, weights, self.ridge > EXACT)
                values = self.linear.values
        stretch = None if widths is None else widths**-2.0
        scale = self.space.scale * kernel.unit(p)
        self.patterns = Patterns(centres, scale, groups, weights, stretch=stretch, values=values)

    @classmethod
    def for_task(cls, task: Task, smoothing: Smoothing, means: np.ndarray | None = None) -> "Layer":
        if task.labels is None:
            return cls(task.X, task.weights, smoothing, task.kernel, targets=task.y)
        widths = np.array([smoothing.widths.get(label, 1.0) for label in task.labels])
        by_row = widths[task.y] if smoothing.widths else None
        layer = cls(
            task.X, task.weights, smoothing, task.kernel, groups=task.y, widths=by_row, means=means
        )
        layer.log_height -= task.X.shape[1] * np.log(widths)
        layer.offsets += [smoothing.offsets.get(label, 0.0) for label in task.labels]
        return layer

    def batches(
        self, X: np.ndarray, only: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of row numbers, with those rows of X in the kernel's coordinates."""
        rows, step = np.arange(len(X)) if only is None else only, max(BATCH // X.shape[1], 1024)
        for start in range(0, len(rows), step):
            run = slice(start, start + step)
            yield rows[run], self.space(X[run] if only is None else X[rows[run]])

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.patterns)

    def screened(self, X: np.ndarray, n_threads: int | None) -> Iterator[tuple[Block, np.ndarray]]:
        """Rough blocks with bounds on their errors, or none if they would save no time."""
        work = len(X) * len(self.patterns.X) * (X.shape[1] + 10)
        if self.knots.profiles[0] == Profile.GAUSSIAN and work > 2e7 and self._screen.usable:
            for rows, Z in self.batches(X):
                for block, error in self._screen.blocks(Z, n_threads):
                    yield block._replace(rows=rows[block.rows]), error

    def sums(
        self, X: np.ndarray, n_threads: int | None, only: np.ndarray | None = None
    ) -> Iterator[Block]:
        """The engine's blocks for X, in float32 if both X and the training rows are.

        `only` picks some rows, to be summed in float64.
        """
        single = X.dtype == self.precision == FLOAT32 and only is None
        dtype = FLOAT32 if single else FLOAT64
        for rows, Z in self.batches(X, only):
            for block in self.patterns.blocks(Z, self.knots, dtype=dtype, n_threads=n_threads):
                if dtype == FLOAT32:
                    self._redo_far_rows(block, Z, n_threads)
                yield checked(block._replace(rows=rows[block.rows]))

    def _redo_far_rows(self, block: Block, Z: np.ndarray, n_threads: int | None) -> None:
        """Far from every pattern, float32 cannot tell the groups apart, or overflows."""
        far = np.flatnonzero((block.nearest.min(0) > 1e4) | np.isinf(block.nearest).any(0))
        if len(far):
            for exact in self.patterns.blocks(Z[block.rows][far], self.knots, n_threads=n_threads):
                block.sums[..., far[exact.rows]] = exact.sums
                block.nearest[:, far[exact.rows]] = exact.nearest

    def unchecked(self, X: np.ndarray, n_threads: int | None) -> Iterator[Block]:
        """Blocks in float64, in which a distance that overflows is a sum of 0 and no error."""
        for rows, Z in self.batches(X):
            for block in self.patterns.blocks(Z, self.knots, n_threads=n_threads):
                yield block._replace(rows=rows[block.rows])

    def columns(self, X: np.ndarray, n_threads: int | None, largest: int = 0) -> Iterator[Block]:
        """Blocks in float64 with means of the values, or with the largest shares."""
        for rows, Z in self.batches(X):
            for block in self.patterns.blocks(Z, self.knots, largest=largest, n_threads=n_threads):
                block = self.patterns.reach_all(block, Z, None, n_threads)
                yield checked(block._replace(rows=rows[block.rows]))

    def regress(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """The local fit of the targets at each row of X."""
        predictions = np.empty((len(X), len(self.target_range[0])))
        for block in self.columns(X, n_threads):
            means = block.columns[0, 0]
            if self.linear is None or self.ridge is None:
                predictions[block.rows] = means.T
            else:
                queries = self.space(X[block.rows])
                predictions[block.rows] = self.linear.predict(means, queries, [self.ridge])[0]
        return predictions


def checked(block: Block) -> Block:
    if block.nearest.max() == np.inf and (lost := np.isinf(block.nearest).all(axis=0)).any():
        raise ValueError(
            f"Row {np.asarray(block.rows)[lost].min()} of X is so many sigmas from every "
            f"training row that the squared distance overflows."
        )
    return block

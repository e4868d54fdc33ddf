"""The pattern and summation layers: a kernel on each centre, summed by class."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from parzen._core.accuracy import FLOAT32, FLOAT64
from parzen._core.geometry import Geometry
from parzen._core.knots import Profile
from parzen._core.screen import Screen
from parzen._core.sums import Block, Patterns
from parzen._data.features import FeatureMap
from parzen.kernels import Kernel

BATCH = 2**21  # query values mapped at a time, which bounds the memory
FAR = 1e4  # a scaled squared distance, beyond which float32 cannot tell classes apart
SCREENED_WORK = 2e7  # multiply-adds, below which a second, rough pass saves no time


class Layer:
    """Kernel sums for queries in the user's units. A block's rows are an array of row numbers.

    Parameters
    ----------
    centres : ndarray
        In the coordinates of `features`.
    classes : ndarray, optional
        Codes of the classes that are summed apart.
    widths : ndarray, optional
        A factor on sigma for each centre. A kernel's height stays as it is.
    is_single : bool
        Whether float32 queries may be summed in float32.
    """

    def __init__(
        self,
        features: FeatureMap,
        kernel: Kernel,
        centres: np.ndarray,
        weights: np.ndarray,
        classes: np.ndarray | None = None,
        widths: np.ndarray | None = None,
        is_single: bool = False,
    ) -> None:
        self.features, self.is_single = features, is_single
        self.knots = kernel.knots(np.ones(1))[0]
        scale = features.scale * kernel.unit(centres.shape[1])
        stretch = None if widths is None else widths**-2.0
        self.geometry = Geometry(centres, scale, classes, stretch=stretch)
        self.patterns = Patterns(self.geometry, weights)

    def _batches(
        self, X: np.ndarray, only: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of row numbers, with those rows of X in the kernel's coordinates."""
        rows, step = np.arange(len(X)) if only is None else only, max(BATCH // X.shape[1], 1024)
        for start in range(0, len(rows), step):
            run = slice(start, start + step)
            yield rows[run], mapped(self.features, X[run] if only is None else X[rows[run]])

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.patterns)

    def screened(self, X: np.ndarray, n_threads: int | None) -> Iterator[tuple[Block, np.ndarray]]:
        """Rough blocks with bounds on their errors, or none if they would save no time."""
        work = len(X) * len(self.geometry.X) * (X.shape[1] + 10)
        is_gaussian = self.knots.profiles[0] == Profile.GAUSSIAN
        if is_gaussian and work > SCREENED_WORK and self._screen.usable:
            for rows, Z in self._batches(X):
                for block, error in self._screen.blocks(Z, n_threads):
                    yield block._replace(rows=rows[block.rows]), error

    def sums(
        self,
        X: np.ndarray,
        n_threads: int | None,
        only: np.ndarray | None = None,
        patterns: Patterns | None = None,
    ) -> Iterator[Block]:
        """The engine's blocks for X.

        `only` picks some rows, and `patterns` may put values on the geometry. With either, the
        sums are in float64.
        """
        is_single = self.is_single and X.dtype == FLOAT32 and only is patterns is None
        dtype, patterns = FLOAT32 if is_single else FLOAT64, patterns or self.patterns
        for rows, Z in self._batches(X, only):
            for block in patterns.blocks(Z, self.knots, dtype=dtype, n_threads=n_threads):
                if is_single:
                    self._redo_far_rows(block, Z, n_threads)
                yield block._replace(rows=rows[block.rows])

    def _redo_far_rows(self, block: Block, Z: np.ndarray, n_threads: int | None) -> None:
        """Far from every pattern, float32 cannot tell the classes apart, or overflows."""
        far = np.flatnonzero((block.nearest.min(0) > FAR) | np.isinf(block.nearest).any(0))
        if len(far):
            for exact in self.patterns.blocks(Z[block.rows][far], self.knots, n_threads=n_threads):
                block.sums[..., far[exact.rows]] = exact.sums
                block.nearest[:, far[exact.rows]] = exact.nearest

    def columns(
        self, patterns: Patterns, X: np.ndarray, n_threads: int | None, largest: int = 0
    ) -> Iterator[Block]:
        """Blocks in float64 with the means of some patterns' values, or their largest shares."""
        for rows, Z in self._batches(X):
            for block in patterns.blocks(Z, self.knots, largest=largest, n_threads=n_threads):
                block = patterns.reach_all(block, Z, None, n_threads)
                yield block._replace(rows=rows[block.rows])


def mapped(features: FeatureMap, X: np.ndarray) -> np.ndarray:
    """The coordinates of X, none of which overflows."""
    Z = features(X)
    if Z is not X and not np.isfinite(Z).all():
        raise ValueError("X holds values so large, in units of sigma, that they overflow.")
    return Z


def reached(block: Block) -> Block:
    """The block, unless some query's every distance overflows."""
    if block.nearest.max() == np.inf and (lost := np.isinf(block.nearest).all(axis=0)).any():
        raise ValueError(
            f"Row {np.asarray(block.rows)[lost].min()} of X is so many sigmas from every "
            f"training row that the squared distance overflows."
        )
    return block

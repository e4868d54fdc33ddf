"""The pattern and summation layers: a kernel on each centre, summed by class."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from parzen._core.accuracy import FLOAT32, FLOAT64
from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.schedule import KNOT_WORK
from parzen._core.screen import Screen
from parzen._core.sums import Block, Patterns
from parzen._core.transform import MAX_FEATURES
from parzen._data.features import FeatureMap, Marginal
from parzen.kernels import Kernel

BATCH = 2**21  # query values mapped at a time, which bounds the memory
TRANSFORM_ROWS = 2**21  # at a time, where `_core.transform` applies: it is set up for each batch
FAR = 1e4  # a scaled squared distance, beyond which float32 cannot tell classes apart
SCREENED_WORK = 2e7  # multiply-adds, below which a second, rough pass saves no time
FEWEST = 1024  # rows at a time however wide, so that every thread has tiles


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
    tags : ndarray, optional
        A centre is left out for the queries that bring its tag.
    is_single : bool
        Whether float32 queries may be summed in float32.
    narrowings : floats
        Ascending. Sums are given for sigma divided by each.
    """

    def __init__(
        self,
        features: FeatureMap,
        kernel: Kernel,
        centres: np.ndarray,
        weights: np.ndarray,
        classes: np.ndarray | None = None,
        widths: np.ndarray | None = None,
        tags: np.ndarray | None = None,
        is_single: bool = False,
        narrowings: tuple[float, ...] = (1.0,),
    ) -> None:
        self.features, self.kernel, self.is_single = features, kernel, is_single
        self.narrowings = np.array(narrowings)
        self.knots = kernel.knots(self.narrowings)[0]
        self.n_columns = features.n_numeric + features.n_coded
        scale = features.scale * kernel.unit(self.n_columns)
        stretch = None if widths is None else widths**-2.0
        self.geometry = Geometry(
            centres, scale, classes, n_coded=features.n_coded, stretch=stretch, tags=tags
        )
        self.patterns = Patterns(self.geometry, weights)

    def batches(
        self, X: np.ndarray, only: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, Marginal, Knots]]:
        """Sets of row numbers, with those rows of X as the engine takes them, and their kernel.

        A query that lacks some columns gets the kernel that a table without them would have.
        """
        rows, step = np.arange(len(X)) if only is None else only, max(BATCH // X.shape[1], FEWEST)
        step = TRANSFORM_ROWS if X.shape[1] <= MAX_FEATURES else step
        for start in range(0, len(rows), step):
            run = slice(start, start + step)
            cells = X[run] if only is None else X[rows[run]]
            for part in self.features.marginals(cells):
                knots, p = self.knots, self.n_columns
                if part.is_unknown is None:
                    _check_range(part.Z, cells)
                else:
                    _check_range(np.where(part.is_unknown, 0, part.Z), cells)
                    known = p - self.features.unknown_cells(cells[part.rows][:1]).sum()
                    narrowing = self.kernel.unit(known) / self.kernel.unit(p)
                    knots = self.kernel.knots(self.narrowings * narrowing)[0]
                yield rows[run][part.rows], part, knots

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.patterns)

    def screened(self, X: np.ndarray, n_threads: int | None) -> Iterator[tuple[Block, np.ndarray]]:
        """Rough blocks of complete rows, with bounds on their errors, if they save time."""
        work = len(X) * len(self.geometry.X) * (X.shape[1] + KNOT_WORK)
        is_gaussian = self.knots.profiles[0] == Profile.GAUSSIAN
        if is_gaussian and work > SCREENED_WORK:
            for rows, part, _ in self.batches(X):
                if self.patterns.shortcuts(part.Z, self.knots) or not self._screen.usable:
                    return
                if part.is_unknown is None or not part.is_unknown.any():
                    for block, error in self._screen.blocks(part.Z, n_threads):
                        yield block._replace(rows=rows[block.rows]), error

    def sums(
        self,
        X: np.ndarray,
        n_threads: int | None,
        only: np.ndarray | None = None,
        patterns: Patterns | None = None,
        tags: np.ndarray | None = None,
        with_nearest: bool = False,
    ) -> Iterator[Block]:
        """The engine's blocks for X.

        `only` picks some rows, and `patterns` may put values on the geometry. With either, the
        sums are in float64.
        """
        may_be_single = self.is_single and X.dtype == FLOAT32 and only is patterns is None
        for rows, part, knots in self.batches(X, only):
            is_single = may_be_single and part.is_unknown is None
            for block in (patterns or self.patterns).blocks(
                part.Z,
                knots,
                tags=None if tags is None else tags[rows],
                ignored=part.ignored,
                dtype=FLOAT32 if is_single else FLOAT64,
                with_nearest=with_nearest,
                n_threads=n_threads,
            ):
                if is_single:
                    self._redo_far_rows(block, part.Z, n_threads)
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
        for rows, part, knots in self.batches(X):
            for block in patterns.blocks(
                part.Z, knots, ignored=part.ignored, largest=largest, n_threads=n_threads
            ):
                block = patterns.reach_all(block, part.Z, n_threads, ignored=part.ignored)
                yield block._replace(rows=rows[block.rows])


def mapped(features: FeatureMap, X: np.ndarray) -> np.ndarray:
    """The coordinates of training rows, none of which overflows."""
    _check_range(Z := features(X), X)
    return Z


def _check_range(Z: np.ndarray, X: np.ndarray) -> None:
    if Z is not X and not np.isfinite(Z).all():
        raise ValueError("X holds values so large, in units of sigma, that they overflow.")


def reached(block: Block) -> Block:
    """The block, unless some query's every distance overflows."""
    if block.nearest.max() == np.inf and (lost := np.isinf(block.nearest).all(axis=0)).any():
        raise ValueError(
            f"Row {np.asarray(block.rows)[lost].min()} of X is so many sigmas from every "
            f"training row that the squared distance overflows."
        )
    return block

"""Rows as windows see them, and one step of correction."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parzen._committee.corrections.axes import Axes, RankAxis
from parzen._committee.tasks import Task
from parzen._core.runtime import checkpoint, thread_count
from parzen._core.windows import Windows, slopes_at
from parzen._data.rows import Rows

MOST_AXES = 5  # in a window: with more, even the coarsest cells would be nearly empty
MOST_TARGETS = 16  # that are corrected: the first, or the heaviest classes
RATE = 0.5  # of Newton's step, since the windows that follow see much the same residuals
LARGEST_LOGIT = 1.0  # of one step, beyond which the log loss is no longer like a parabola
SHARED_NUMBERS = 2**15  # below which a second thread costs more than it saves


class Window(NamedTuple):
    axes: tuple[RankAxis, ...]
    ridge: float  # λ, in rows of unit curvature


def threads_for(n_numbers: int, n_threads: int | None) -> int:
    return thread_count(n_threads) if n_numbers > SHARED_NUMBERS else 1


def largest_step(are_odds: bool) -> float:
    return LARGEST_LOGIT if are_odds else np.inf


def steps_of(sums: np.ndarray, ridge: float, are_odds: bool) -> np.ndarray:
    """By (cell, chain, target), from a window's sums over all the rows."""
    k, largest = sums.shape[2] // 2, largest_step(are_odds)
    return (RATE * sums[..., :k] / (sums[..., k:] + ridge)).clip(-largest, largest)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Some rows' targets, beside the fits of one or more chains: see `_core/windows.pyx`."""

    axes: Axes
    codes: np.ndarray
    bounds: np.ndarray
    fits: np.ndarray  # by (row, chain, target)
    targets: np.ndarray  # by (row, target)
    weights: np.ndarray
    are_odds: bool  # whether fits are probabilities, whose odds a step multiplies
    n_threads: int | None

    @classmethod
    def of(
        cls,
        axes: Axes,
        rows: Rows,
        fitted: tuple[np.ndarray, np.ndarray],
        task: Task,
        n_threads: int | None,
        bounds: np.ndarray | None = None,
    ) -> Residuals:
        """`fitted` are the fits and the targets, for those that `Task.corrigible` names."""
        bounds = np.array([0, len(rows.y)]) if bounds is None else bounds
        return cls(
            axes,
            axes.codes(rows.X, threads_for(len(rows.y) * len(axes.sizes), n_threads)),
            bounds.astype(np.int64),
            np.ascontiguousarray(fitted[0][:, None].repeat(len(bounds) - 1, axis=1)),
            np.ascontiguousarray(fitted[1]),
            rows.weights * task.stakes(fitted[0]),
            len(task.frequencies) > 0,
            n_threads,
        )

    @cached_property
    def slopes(self) -> np.ndarray:
        n_threads = threads_for(self.fits.size, self.n_threads)
        return slopes_at(self.fits, self.targets, self.weights, self.are_odds, n_threads)

    def windows(self) -> Windows:
        sizes, is_blurred = self.axes.sizes, self.axes.is_blurred
        return Windows(self.codes, sizes, is_blurred, self.bounds, self.slopes, MOST_AXES)

    def sums(self, window: np.ndarray) -> np.ndarray:
        return self.windows().sums(window)

    def stepped(self, window: np.ndarray, steps: np.ndarray) -> Residuals:
        checkpoint()
        steps = np.exp(steps) if self.are_odds else steps
        n_threads = threads_for(self.fits.size, self.n_threads)
        fits = self.windows().moved(window, steps, self.fits, self.are_odds, n_threads)
        return replace(self, fits=fits)

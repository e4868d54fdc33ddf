"""Chosen windows, laid on rows: a table of steps for each, which a query only looks up."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from parzen._committee.corrections.axes import Axes, RankAxis, padded
from parzen._committee.corrections.steps import (
    MOST_AXES,
    Residuals,
    Window,
    steps_of,
    threads_for,
)
from parzen._core.windows import looked_up


class Corrections(NamedTuple):
    axes: Axes
    targets: np.ndarray  # those that are corrected
    windows: np.ndarray  # distinct, as places among the axes
    starts: np.ndarray  # of each one's cells
    steps: np.ndarray  # by (cell, target)

    @classmethod
    def of(
        cls, windows: list[Window], axes: Axes, targets: np.ndarray, steps: list[np.ndarray]
    ) -> Corrections:
        """From what `replayed` gave. A window that was used again has one table."""
        totals: dict[tuple[int, ...], Any] = {}
        for window, own in zip(places_of(windows), steps, strict=True):
            totals[window] = totals.get(window, 0) + own[:, 0]
        counts = np.array([len(own) for own in totals.values()], np.int64)
        tables = np.vstack(list(totals.values()))
        return cls(axes, targets, padded(totals, MOST_AXES), counts.cumsum() - counts, tables)

    def __call__(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """By (row, corrected target). A window says nothing if one of its cells is infinite."""
        n_threads = threads_for(len(X) * len(self.windows), n_threads)
        codes = self.axes.codes(X, n_threads)
        return looked_up(codes, self.axes.sizes, self.windows, self.starts, self.steps, n_threads)

    def saved(self) -> tuple[Any, ...]:
        return tuple(self.axes), *self[1:]

    @classmethod
    def load(cls, state: tuple[Any, ...]) -> Corrections:
        return cls(Axes(*state[0]), *state[1:])


def axes_of(windows: list[Window]) -> list[RankAxis]:
    return sorted({axis for window in windows for axis in window.axes})


def places_of(windows: list[Window]) -> list[tuple[int, ...]]:
    """Of each window's axes, among `axes_of` them all."""
    places = {axis: place for place, axis in enumerate(axes_of(windows))}
    return [tuple(places[axis] for axis in window.axes) for window in windows]


def replayed(
    windows: list[Window],
    parts: list[Any],
    are_odds: bool,
    lazily: Callable[[Any], Any] = lambda function: function,
    total: Callable[[list[Any]], Any] = sum,
) -> list[Any]:
    """Each window's steps, for `Residuals` in several parts. With Dask's `delayed` for `lazily`,
    and a lazy `total`, the parts and the steps are lazy too."""
    found = []
    for window, places in zip(windows, padded(places_of(windows), MOST_AXES), strict=True):
        sums = total([lazily(Residuals.sums)(part, places) for part in parts])
        found.append(lazily(steps_of)(sums, window.ridge, are_odds))
        parts = [lazily(Residuals.stepped)(part, places, found[-1]) for part in parts]
    return found


def save_windows(windows: list[Window]) -> list[Any]:
    return [([tuple(axis) for axis in window.axes], window.ridge) for window in windows]


def load_windows(state: list[Any]) -> list[Window]:
    return [Window(tuple(RankAxis(*axis) for axis in axes), ridge) for axes, ridge in state]

"""The ways in which a column is put in bins."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from parzen._core.windows import binned

SPANS = 8 * 4 ** np.arange(6)  # bins of a blurred axis: a finer one would hold few rows in each
MOST_VALUES = 8192  # that have a bin of their own, for the same reason
LEAST_ROWS = 2  # of a value that has one: a single row could never be held out against it


class RankAxis(NamedTuple):
    """If blurred, ranks in about `n_bins` spans. If not, each of the commonest values by itself."""

    column: int
    n_bins: int  # at most
    is_blurred: bool


def offered(x: np.ndarray, column: int, is_coded: bool) -> list[RankAxis]:
    """For some cells, from the coarsest to the finest."""
    counts = np.unique(x, return_counts=True)[1]
    spans = [] if is_coded else SPANS[len(counts) > SPANS].tolist()
    axes = [RankAxis(column, n_bins, True) for n_bins in spans]
    n_common = np.count_nonzero(counts >= LEAST_ROWS)
    if n_common and len(counts) > 1 and (is_coded or len(counts) <= MOST_VALUES):
        # With room for the values that more rows will bring.
        axes.append(RankAxis(column, min(int(n_common + n_common // 4 + 1), MOST_VALUES), False))
    return axes


class Axes(NamedTuple):
    """Some axes laid on rows. Each has one more bin, for gaps if blurred and else for the rest."""

    columns: np.ndarray
    sizes: np.ndarray
    is_blurred: np.ndarray
    starts: np.ndarray  # of each one's marks
    marks: np.ndarray  # the upper ends of the spans, or the values

    @classmethod
    def of(cls, axes: list[RankAxis], X: np.ndarray) -> Axes:
        counted = {f: np.unique(X[:, f], return_counts=True) for f in {a.column for a in axes}}
        marks = [(_ends if a.is_blurred else _values)(*counted[a.column], a.n_bins) for a in axes]
        counts = np.array([len(own) for own in marks], np.int64)
        return cls(
            np.array([axis.column for axis in axes], np.int64),
            counts + 1,
            np.array(
                [axis.is_blurred and len(own) > 1 for axis, own in zip(axes, marks, strict=True)],
                np.uint8,
            ),
            counts.cumsum() - counts,
            np.concatenate([*marks, [np.inf]]),
        )

    def codes(self, X: np.ndarray, n_threads: int) -> np.ndarray:
        """By (axis, row). An infinite cell is unknown."""
        return binned(X, *self, n_threads)


def padded(windows: Iterable[tuple[int, ...]], width: int) -> np.ndarray:
    """Places among some axes, as the engine takes them."""
    return np.array([window + (-1,) * (width - len(window)) for window in windows], np.int64)


def _ends(values: np.ndarray, counts: np.ndarray, n_bins: int) -> np.ndarray:
    """A rank is halfway between that among the rows and that among the values, so neither a common
    value nor a long tail takes most of the bins."""
    values, counts = values[is_known := ~np.isnan(values)], counts[is_known]
    by_row = (counts.cumsum() - counts / 2) / max(counts.sum(), 1)
    ranks = (by_row + (np.arange(len(values)) + 0.5) / max(len(values), 1)) / 2
    last = np.flatnonzero(np.diff(np.floor(ranks * n_bins)))
    return np.r_[values[last] / 2 + values[last + 1] / 2, np.finfo(np.float64).max]


def _values(values: np.ndarray, counts: np.ndarray, n_bins: int) -> np.ndarray:
    """Those that tie for the last bin all go without, so that codes decide nothing."""
    too_few = np.sort(counts)[-n_bins - 1] if len(counts) > n_bins else 0
    return np.nan_to_num(values[counts > max(too_few, LEAST_ROWS - 1)], nan=np.inf)

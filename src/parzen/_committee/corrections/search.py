"""Chooses windows one after another, each for what it gains on rows that it has not seen.

Three chains of corrections are kept, each without a third of the groups, so a window is never
judged on a residual that its own rows, or their subject's, have shaped. A step judges only the
candidates that did best before, and the neighbours of the last choice: that window with an axis
more or fewer, or with one finer or coarser.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from parzen._committee.corrections.axes import Axes, RankAxis, offered, padded
from parzen._committee.corrections.steps import (
    MOST_AXES,
    RATE,
    Residuals,
    Window,
    largest_step,
    steps_of,
    threads_for,
)
from parzen._committee.tasks import Task
from parzen._core.windows import n_chains
from parzen._data.holdout import dealt
from parzen._data.rows import Rows

MOST_COLUMNS = 64  # that get windows: those of the greatest effects
PARTNERS = 24  # the first of those, which may join any window. Every pair of them is tried
RIDGES = 2.0 ** np.array([-1, 1, 3, 5, 7])  # from cells that differ as rows do, to a tenth of that
LEAST_GAIN = 6.0  # nats on the held-out rows: the best of a thousand windows on noise gains less
MOST_STEPS = 160  # for one target; several cost more, and get this over the root of their number
RIVALS = 12  # of the earlier candidates are judged again at each step
STALLED = 4  # times as many, and the neighbours of all that were chosen, before the search ends
ROOM_EACH = 0.1  # of the room that is left, which one more table may take

Candidate = tuple[int, ...]  # places among the axes, ascending
Fitter = Callable[[Rows], tuple[np.ndarray, np.ndarray]]


def choose_windows(
    rows: Rows,
    fitter: Fitter,
    task: Task,
    columns: np.ndarray,
    coded: list[int],
    start: list[Window],
    n_threads: int | None,
    room: float = math.inf,
) -> list[Window]:
    """`rows` have weights that add up to their worth, and `fitter` gives what is to be corrected.
    `columns` are in order of effect. The search goes on from the windows at the `start`.
    Their tables together hold at most `room` numbers."""
    folds = dealt(rows, n_chains).clip(0)
    rows, counts = rows.take(np.argsort(folds, kind="stable")), np.bincount(folds)
    by_column = {f: offered(rows.X[:, f], f, f in coded) for f in columns[:MOST_COLUMNS].tolist()}
    if np.count_nonzero(counts) < n_chains or not any(by_column.values()):
        return start
    axes = [axis for own in by_column.values() for axis in own]
    residuals = Residuals.of(
        Axes.of(axes, rows.X), rows, fitter(rows), task, n_threads, np.r_[0, counts.cumsum()]
    )
    search = _Search(axes, residuals, task, room)
    for window in start:
        search.resume(window)
    while len(search.chosen) * math.sqrt(residuals.targets.shape[1]) < MOST_STEPS:
        if not search.step():
            break
    return [Window(tuple(axes[a] for a in window), ridge) for window, ridge in search.chosen]


class _Search:
    def __init__(self, axes: list[RankAxis], residuals: Residuals, task: Task, room: float) -> None:
        self.room = room / residuals.targets.shape[1]  # in cells
        self.axes, self.residuals, self.task = axes, residuals, task
        self.sizes, self.columns = residuals.axes.sizes.tolist(), [axis.column for axis in axes]
        self.most_cells = len(residuals.targets) / residuals.targets.shape[1]
        self.coarsest = [self.columns.index(f) for f in dict.fromkeys(self.columns)][:PARTNERS]
        self.chosen: list[tuple[Candidate, float]] = []
        self.gains: dict[Candidate, float] = {}  # as last judged
        self.due = [*((a,) for a in range(len(axes))), *combinations(self.coarsest, 2)]

    def resume(self, window: Window) -> None:
        """Take a step that was chosen on other rows, whose values may have been more or fewer."""
        places = {_kind(axis): a for a, axis in enumerate(self.axes)}
        if all(_kind(axis) in places for axis in window.axes):
            self._take(tuple(sorted(places[_kind(axis)] for axis in window.axes)), window.ridge)

    def step(self) -> bool:
        """Take the best step, unless none is worth taking."""
        if found := self._best(self.due) or self._best(self._last_hopes()):
            self._take(*found)
            self.due = self._leading(RIVALS) + self._new(self._neighbours(found[0]))
        return bool(found)

    def _last_hopes(self) -> list[Candidate]:
        leading = self._leading(STALLED * RIVALS)
        sources = [*leading[:STALLED], *(window for window, _ in self.chosen)]
        return leading + self._new(near for own in sources for near in self._neighbours(own))

    def _leading(self, count: int) -> list[Candidate]:
        return heapq.nlargest(count, self.gains, key=self.gains.__getitem__)

    def _new(self, candidates: Iterator[Candidate]) -> list[Candidate]:
        return [own for own in dict.fromkeys(candidates) if own not in self.gains]

    def _neighbours(self, window: Candidate) -> Iterator[Candidate]:
        for i, a in enumerate(window):
            if rest := window[:i] + window[i + 1 :]:
                yield rest
            for other in (a - 1, a + 1):
                if 0 <= other < len(self.axes) and self.columns[other] == self.columns[a]:
                    yield tuple(sorted((*rest, other)))
        used = [self.columns[a] for a in window]
        for a in self.coarsest if len(window) < MOST_AXES else ():
            if self.columns[a] not in used:
                yield tuple(sorted((*window, a)))

    def _best(self, candidates: list[Candidate]) -> tuple[Candidate, float] | None:
        own = self.residuals
        tabled = {window for window, _ in self.chosen}
        most = min(self.most_cells, ROOM_EACH * (self.room - sum(map(self._cells, tabled))))
        candidates = [own for own in candidates if own in tabled or self._cells(own) <= most]
        if not candidates:
            return None
        n_threads = threads_for(len(candidates) * own.targets.size // n_chains, own.n_threads)
        gains = own.windows().gains(
            padded(candidates, MOST_AXES), RIDGES, RATE, largest_step(own.are_odds), n_threads
        )
        gains = (gains / self._noise()).astype(np.float32)  # so that rounding breaks no tie
        self.gains.update(zip(candidates, gains.max(axis=1).tolist(), strict=True))
        best, ridge = np.unravel_index(gains.argmax(), gains.shape)
        return (candidates[best], float(RIDGES[ridge])) if gains.max() > LEAST_GAIN else None

    def _cells(self, window: Candidate) -> int:
        return math.prod(self.sizes[a] for a in window)

    def _noise(self) -> float:
        """From each row's residual in the chain that has not seen it."""
        own, squares = self.residuals, 0.0
        for chain in range(n_chains):
            held = slice(*own.bounds[chain : chain + 2])
            errors = own.targets[held] - own.fits[held, chain]
            squares += np.einsum("i,it,it", own.weights[held], errors, errors)
        return self.task.noise(squares, own.weights.sum() * own.targets.shape[1])

    def _take(self, window: Candidate, ridge: float) -> None:
        own, (places,) = self.residuals, padded([window], MOST_AXES)
        self.residuals = own.stepped(places, steps_of(own.sums(places), ridge, own.are_odds))
        self.chosen.append((window, ridge))


def _kind(axis: RankAxis) -> tuple[int, int]:
    return axis.column, axis.n_bins * axis.is_blurred

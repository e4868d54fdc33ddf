"""What members are given: a table to fit, a lesson to learn their settings from, and queries."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parzen._committee.basis import Basis, Plan, Terms
from parzen._committee.tasks import Task
from parzen._data.features import FeatureMap
from parzen._data.holdout import Together
from parzen._data.rows import Rows
from parzen._data.warps import Warp
from parzen._data.weights import evened
from parzen._model.settings import Settings
from parzen.smoothing import Smoothing, feature_map

MOST_ROWS = 32_768  # in a table: beyond, a few hundred coefficients are as good as known


class Source(NamedTuple):
    """What a saved model has at hand without fitting anything."""

    every: Rows  # all the rows, with targets on the scale of their links
    settings: Settings  # the kernel, the schema, the labels and the threads
    smoothing: Smoothing  # the Parzen kernel that was learned from all the rows
    task: Task

    def features(self) -> FeatureMap:
        """The coordinates in which rows are near or far: the Parzen kernel's, less its scores of
        levels. Those hold each row's own target, and would put rows of like targets together."""
        smoothing = replace(self.smoothing, level_scores=None)
        if smoothing.correlation is not None:
            n = self.settings.schema.n_columns + len(smoothing.gap_distances or {})
            smoothing = replace(smoothing, correlation=smoothing.correlation[:n, :n])
        return feature_map(smoothing, self.every, self.settings.schema)


@dataclass(frozen=True, eq=False)
class Table:
    source: Source
    rows: Rows  # distinct, at most `MOST_ROWS`, in an order that owes nothing to how they came
    basis: Basis
    terms: np.ndarray  # by (row, term)

    @classmethod
    def of(cls, source: Source, rows: Rows, plan: Plan) -> Table:
        warp = Warp(np.asarray(source.smoothing.centre), np.asarray(source.smoothing.knee))
        return cls(source, rows, *Basis.fitted(plan, source.settings.schema, warp, rows))

    def part(self, which: np.ndarray) -> Table:
        rows = self.rows.take(which)
        return Table(
            self.source._replace(every=rows), rows, *self.basis.within(rows, self.terms[which])
        )

    @property
    def task(self) -> Task:
        return self.source.task

    @cached_property
    def values(self) -> np.ndarray:
        """Centred targets, by (row, target)."""
        return self.task.values(self.rows.y)

    @cached_property
    def weights(self) -> np.ndarray:
        """They add up to the number of equal rows that they are worth."""
        return evened(self.rows)


@dataclass(frozen=True, eq=False)
class Lesson:
    """A table, and what must be held out together to judge settings on it."""

    table: Table
    found: Together  # the same rows, with their copies and twins
    groups: np.ndarray  # by row: those that share one go out together
    worth: float  # how many independent rows they are worth
    n_steps: int  # of descent, for a member that learns by it
    learned: dict[str, Any] = field(default_factory=dict)  # by name, earlier members' own notes

    @property
    def independence(self) -> float:
        """The factor that makes the table's weights add up to its worth."""
        return self.worth / self.table.weights.sum()


class Queries(NamedTuple):
    X: np.ndarray  # cells, within the range of the rows
    terms: Terms
    unknown: np.ndarray | None  # by (row, column), the share of the cell's variance that is unknown
    is_beyond: bool  # whether any cell had to be brought within range

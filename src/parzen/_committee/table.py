"""What members are given: a table to fit, a lesson to learn their settings from, and queries."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parzen._committee.basis import Basis, Plan, Terms
from parzen._committee.guess import CORRELATED_ROWS, Guess
from parzen._committee.tasks import Task
from parzen._data.features import FeatureMap
from parzen._data.holdout import Together, sampled
from parzen._data.rows import Rows
from parzen._data.warps import Warp
from parzen._data.weights import evened
from parzen._model.settings import Settings
from parzen.smoothing import Smoothing, feature_map

# So many rows have terms: enough to fix a few hundred coefficients, since corrections do the rest.
LEAST_ROWS, MOST_ROWS, MOST_TERMS = 10_000, 32_768, 2**23


def rows_for(plan: Plan) -> int:
    return min(max(MOST_TERMS // (len(plan.owners) + 1), LEAST_ROWS), MOST_ROWS)


class Source(NamedTuple):
    """What a saved model has at hand without fitting anything."""

    every: Rows  # all the rows, with targets on the scale of their links
    settings: Settings  # the kernel, the schema, the labels and the threads
    smoothing: Smoothing  # the Parzen kernel; or while the members learn, only its warps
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
    """Rows come in an order that owes nothing to how they came. Their `ids` are their places among
    the distinct rows of the whole table."""

    source: Source
    distinct: Rows  # all of them
    rows: Rows  # those, or a sample of them
    basis: Basis
    terms: np.ndarray  # by (row, term)

    @classmethod
    def of(cls, source: Source, distinct: Rows, plan: Plan, most_rows: int) -> Table:
        warp = Warp(np.asarray(source.smoothing.centre), np.asarray(source.smoothing.knee))
        rows = sampled(distinct, most_rows)
        return cls(source, distinct, rows, *Basis.fitted(plan, source.settings.schema, warp, rows))

    def part(self, distinct: Rows, most_rows: int) -> Table:
        """For some of the distinct rows."""
        places = np.flatnonzero(np.isin(np.asarray(self.rows.ids), np.asarray(distinct.ids)))
        rows = sampled(self.rows.take(places), most_rows)
        places = places[rows.ids]
        rows = rows._replace(ids=np.asarray(self.rows.ids)[places])
        source = self.source._replace(every=distinct)
        return Table(source, distinct, rows, *self.basis.within(rows, self.terms[places]))

    @property
    def task(self) -> Task:
        return self.source.task

    @property
    def n_threads(self) -> int | None:
        return self.source.settings.n_threads

    @cached_property
    def guess(self) -> Guess:
        return Guess.of(self.basis.bent(self.rows.X[:: len(self.terms) // CORRELATED_ROWS + 1]))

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
    found: Together  # its distinct rows, with their copies and twins
    groups: np.ndarray  # by distinct row of the whole table: those that share one go out together
    total_worth: float  # how many independent rows its distinct ones are worth
    n_steps: int  # of descent, for a member that learns by it
    effort: float = 1.0  # the share of the steps and of the rows that it is worth
    learned: dict[str, Any] = field(default_factory=dict)  # by name, earlier members' own notes

    def grouped(self, rows: Rows) -> Rows:
        """Some of its rows, with the groups of this scale."""
        return rows._replace(groups=self.groups[np.asarray(rows.ids)])

    @property
    def worth(self) -> float:
        """Of the table's rows."""
        return min(self.total_worth, self.table.weights.sum())

    @property
    def independence(self) -> float:
        """The factor that makes the table's weights add up to its worth."""
        return self.worth / self.table.weights.sum()


class Queries(NamedTuple):
    X: np.ndarray  # cells, within the range of the rows
    terms: Terms
    unknown: np.ndarray | None  # by (row, column), the share of the cell's variance that is unknown
    is_beyond: bool  # whether any cell had to be brought within range

    def take(self, which: np.ndarray | slice) -> Queries:
        terms = Terms._make(part[which] for part in self.terms)
        unknown = None if self.unknown is None else self.unknown[which]
        return Queries(self.X[which], terms, unknown, self.is_beyond)

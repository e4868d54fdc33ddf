"""A committee's settings laid on rows: all that answers a query, and its saved form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parzen._committee.edges import Edges
from parzen._committee.heed import heeds_of
from parzen._committee.members.base import Output
from parzen._committee.nearby import Near, Nearby, Places
from parzen._committee.panel import Panel, Seat
from parzen._committee.repeats import counts_of
from parzen._committee.settings import CommitteeSettings
from parzen._committee.table import Queries, Source, Table
from parzen._committee.tasks import Task
from parzen._committee.trials import Sounding
from parzen._core.runtime import serial_blas
from parzen._data.holdout import Merged, observations

BATCH = 2**19  # numbers for the queries that are answered at a time, which bounds the memory


class View(NamedTuple):
    """All that is known of some queries before their answers are blended."""

    X: np.ndarray  # in the committee's order
    queries: Queries
    near: Near
    shares: np.ndarray  # by (blend, query)
    outputs: dict[Seat, Output]
    is_blank: np.ndarray  # whether nothing is known of a query


@dataclass(frozen=True, eq=False)
class Fitted:
    """It takes cells in the user's order of columns."""

    learned: CommitteeSettings
    source: Source
    panel: Panel
    steps: np.ndarray  # by column, the mean squared distance that it puts between two rows
    counts: np.ndarray | None  # by row, its weight under the short kernel, if there is one
    heeds: np.ndarray  # by column, the share of a step past its edges that counts

    @classmethod
    def of(cls, learned: CommitteeSettings, table: Table, found: Merged) -> Fitted:
        """`found` are all the distinct rows, of which the table may be a sample."""
        source, counts = table.source, None
        features = source.features()
        if learned.short:
            counts = np.zeros(len(source.every.y))
            places = np.searchsorted(np.asarray(source.every.ids), np.asarray(found.rows.keys))
            counts[places.clip(max=len(counts) - 1)] = counts_of(
                found.rows, found.counts, *observations(found)
            )
        steps = 2 * features.column_variances(table.rows.X, table.rows.weights)
        panel = Panel.fitted(learned.members, table, learned.has_edges)
        fitted = cls(learned, source, panel, steps, counts, np.ones(len(steps)))

        def mixed(X: np.ndarray) -> np.ndarray:
            answers = fitted(X.take(np.argsort(learned.order), axis=1), table.n_threads)
            return source.task.unanswered(answers).T

        fitted.heeds[:] = heeds_of(table, panel, steps, mixed)
        return fitted

    def saved(self) -> dict[str, Any]:
        arrays = {"steps": self.steps, "counts": self.counts, "heeds": self.heeds}
        return arrays | {"panel": self.panel.saved()}

    @classmethod
    def load(cls, state: dict[str, Any], learned: CommitteeSettings, source: Source) -> Fitted:
        panel = Panel.load(state["panel"], learned.plan, source)
        return cls(learned, source, panel, state["steps"], state["counts"], state["heeds"])

    def __reduce__(self) -> tuple[Any, ...]:
        """For Dask's workers, which pack the rows anew."""
        return Fitted.load, (self.saved(), self.learned, self.source)

    @property
    def task(self) -> Task:
        return self.source.task

    @cached_property
    def nearby(self) -> Nearby:
        rows, task, features = self.source.every, self.task, self.source.features()
        if self.counts is None:
            return Nearby(Places.of(features, rows.X))
        rows = rows._replace(weights=self.counts).take(self.counts > 0)
        return Nearby(Places.of(features, rows.X), None, rows.weights, task.poolable(rows.y))

    def _look(self, X: np.ndarray, n_threads: int | None) -> tuple[np.ndarray, Queries, Near]:
        """X in the committee's order, its queries, and what is near them."""
        X = X.take(self.learned.order, axis=1).astype(np.float64, copy=False)
        if self.panel.edges.are_passed(X):
            X = self.panel.edges.heeded(X, self.heeds)
        queries = self.panel.queries(X)
        width = self.learned.short.width if self.learned.short else 0.0
        cells = self.panel.edges.widened(X) if queries.is_beyond else X
        if queries.unknown is None:
            return X, queries, self.nearby(cells, n_threads, width)
        cells = self.nearby.features.without(cells, queries.unknown > 0)  # unseen levels too
        near = self.nearby(cells, n_threads, width)
        return X, queries, near.farther(queries.unknown @ self.steps, width)

    def clamped(self, X: np.ndarray) -> np.ndarray:
        """The cells at which members answer, still in the user's order."""
        places = np.argsort(self.learned.order)
        return Edges(*(end[places] for end in self.panel.edges)).clamped(X)

    def __call__(
        self, X: np.ndarray, n_threads: int | None, parzen: np.ndarray | None = None
    ) -> np.ndarray:
        """By (class, row), log probabilities under the classes' frequencies; or means by target.

        `parzen` are that member's outputs, if they were summed over other rows than these.
        """
        return self.sounded(X, n_threads, parzen).answers

    def sounded(
        self, X: np.ndarray, n_threads: int | None, parzen: np.ndarray | None = None
    ) -> Sounding:
        def sounded(run: slice) -> Sounding:
            view = self.view(X[run], n_threads, None if parzen is None else parzen[:, run])
            answers = self.blended(view.outputs, view.shares, view.near)
            answers = np.where(view.is_blank, self.task.prior, answers)
            variances = self.panel.variances(view.X, view.queries)
            return Sounding(answers, view.near.distances, view.shares[2], variances)

        if len(X) == 1:  # BLAS runs this on one thread by itself
            return sounded(slice(None))
        step = max(BATCH // (self.learned.plan.n_plain + 16 * len(self.task.mean)), 256)
        with serial_blas():
            return Sounding.joined([sounded(slice(i, i + step)) for i in range(0, len(X), step)])

    def view(self, X: np.ndarray, n_threads: int | None, parzen: np.ndarray | None = None) -> View:
        X, queries, near = self._look(X, n_threads)
        unknown, is_blank, blends = np.zeros(len(X)), np.zeros(len(X), bool), self.learned.blends
        if queries.unknown is not None:
            unknown = np.minimum(queries.unknown @ self.steps / (self.steps.sum() + 1e-100), 1)
            is_blank = self.nearby.features.unknown_share(queries.unknown > 0) == 1
        shares = blends.shares(near.distances, unknown)
        outputs = self.panel.untempered(X, queries, blends.asked(shares), n_threads, parzen)
        return View(X, queries, near, shares, outputs, is_blank)

    def blended(self, outputs: dict[Seat, Output], shares: np.ndarray, near: Near) -> np.ndarray:
        task, short = self.task, self.learned.short
        mixed = self.learned.blends(task, self.panel.tempered(outputs), self.panel.ends, shares)
        if doubt := self.learned.doubt:
            both = np.array([mixed, task.observed(np.zeros_like(mixed))])
            mixed = task.mixed(both, np.array([[1 - doubt], [doubt]]))
        if short:
            both = np.array([mixed, task.observed(near.means)])
            mixed = task.mixed(both, short.shares(near.counts * (1 - shares[1])))
        return task.answers(mixed)

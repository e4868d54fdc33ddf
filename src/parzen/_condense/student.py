"""What a committee is condensed to.

    outputs(x) = trend(x) + corrections(x) + Σ_j α_j (1 + d_j) exp(−d_j)

The distance d_j to pattern j is in coordinates that, like the trend, are sums of one curve for each
column. Unknown cells and steps past the edges are treated as the committee treats them.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from parzen._committee.basis import Plan, Product
from parzen._committee.members.trend import Trend
from parzen._committee.panel import GUIDE, Panel
from parzen._committee.tasks import Task, load_task, save_task
from parzen._committee.trials import Sounding
from parzen._condense.curves import Curves
from parzen._condense.surface import Surface
from parzen._core.runtime import serial_blas
from parzen._data.fields import UNSEEN

BATCH = 2**21  # numbers for the queries that are answered at a time, which bounds the memory


class Placed(NamedTuple):
    """Some queries, before the patterns have spoken. Arrays are by row."""

    Z: np.ndarray
    outputs: np.ndarray  # by (row, target), of the trend and the corrections
    rises: np.ndarray  # likewise, what steps past the edges add
    variances: np.ndarray
    unknown: np.ndarray

    def only(self, row: int) -> Placed:
        return Placed._make(own[row : row + 1] for own in self)


@dataclass(frozen=True, eq=False)
class Student:
    """All but the patterns. It takes cells in the user's order of columns."""

    order: np.ndarray  # the committee's, in which the arrays by column are
    n_levels: np.ndarray  # negative for a numeric column
    heeds: np.ndarray
    shares: np.ndarray  # of the distance between rows
    panel: Panel  # whose one member is the trend, and whose ends are those of the outputs
    calibration: np.ndarray  # it only says how much of a rise past those is kept
    metric: np.ndarray  # by (term, coordinate)

    @property
    def trend(self) -> Trend:
        return self.panel.members[GUIDE]

    def with_trend(self, **changes: Any) -> Student:
        members = {GUIDE: replace(self.trend, **changes)}
        return replace(self, panel=replace(self.panel, members=members))

    def terms(self, X: np.ndarray) -> np.ndarray:
        """By (row, term), for teaching."""
        return self.panel.basis.formed(self.panel.queries(X.take(self.order, axis=1)).terms)

    @cached_property
    def _lookups(self) -> tuple[Curves, Product]:
        basis, matrix = self.panel.basis, np.hstack((self.metric, self.trend.coefficients[:-1]))
        with serial_blas():
            curves = Curves.of(basis, self.panel.edges, self.n_levels, matrix, self.order)
            return curves, Product(basis, matrix)

    def placed(self, X: np.ndarray, n_threads: int | None) -> Placed:
        (curves, product), panel, trend = self._lookups, self.panel, self.trend
        sums, is_odd = curves(X := X.astype(np.float64, copy=False), n_threads)
        rises, (variances, unknown) = (
            np.zeros((len(X), len(panel.task.mean))),
            np.zeros((2, len(X))),
        )
        if len(odd := np.flatnonzero(is_odd)):
            cells = X[odd].take(self.order, axis=1)
            is_new = (self.n_levels >= 0) & (cells >= self.n_levels) & np.isfinite(cells)
            cells = panel.edges.heeded(np.where(is_new, UNSEEN, cells), self.heeds)
            with serial_blas():
                sums[odd] = product((queries := panel.queries(cells)).terms, n_threads)
                variances[odd] = panel.variances(cells, queries)
                unknown[odd] = 0 if queries.unknown is None else queries.unknown @ self.shares
                rises[odd] = panel.continued(cells, queries)[0].T
        Z, outputs = np.split(sums, [self.metric.shape[1]], axis=1)
        outputs = outputs + trend.coefficients[-1]
        if trend.corrections:
            outputs[:, trend.corrections.targets] += trend.corrections(X, n_threads)
        return Placed(Z, outputs, rises, variances, unknown.clip(max=1))

    def answers(self, placed: Placed, heights: np.ndarray) -> np.ndarray:
        """By (target, row), given the surface's by (row, target). They fall back to the answer that
        knows nothing as a query's cells come to be unknown."""
        task, ends = self.panel.task, self.panel.ends
        outputs = ((placed.outputs + heights).T.clip(*ends).T + placed.rises).T
        if placed.variances.any() or placed.unknown.any():
            outputs = task.tempered(outputs, placed.variances) * (1 - np.square(placed.unknown))
        return task.answers(task.calibrated(np.ascontiguousarray(outputs), ends, self.calibration))

    def saved(self) -> dict[str, Any]:
        """Steps have been rounded to float16 already."""
        corrections = self.trend.corrections
        halved = corrections and corrections._replace(steps=corrections.steps.astype(np.float16))
        panel = self.with_trend(corrections=halved).panel
        return {f.name: getattr(self, f.name) for f in fields(self)} | {
            "panel": (panel.saved(), panel.basis.plan._asdict(), save_task(panel.task))
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> Student:
        panel, plan, task = state["panel"]
        source: Any = SimpleNamespace(task=load_task(*task))  # a trend needs no more of it
        state = state | {"panel": Panel.load(panel, Plan(**plan), source)}
        student = cls(**state)
        own = student.trend.corrections
        return student.with_trend(corrections=own and own._replace(steps=own.steps.astype(float)))


class Served(NamedTuple):
    student: Student
    surface: Surface

    @property
    def task(self) -> Task:
        return self.student.panel.task

    def sounded(self, X: np.ndarray, n_threads: int | None) -> Sounding:
        def sounded(start: int) -> Sounding:
            placed = self.student.placed(X[start : start + step], n_threads)
            heights, distances = self.surface(placed.Z, n_threads)
            answers = self.student.answers(placed, heights)
            return Sounding(answers, distances, placed.unknown, placed.variances)

        step = BATCH // (self.surface.Z.shape[1] + 4 * self.surface.n_targets) + 1
        return Sounding.joined([sounded(start) for start in range(0, len(X), step)])

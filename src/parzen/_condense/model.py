"""The model whose answers are a student's.

Its surface is the kernel ridge regression of a *height* at each row that it holds. The patterns'
heights are those that give the α which was taught. So patterns can be forgotten and rows added with
no new kernel, and a share is a weight in that regression.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from parzen._committee.model import BlendedModel, by_priors
from parzen._committee.shares import leading
from parzen._committee.tasks import on_links
from parzen._condense.student import Placed, Served, Student
from parzen._condense.surface import Surface, whitened
from parzen._core.runtime import checkpoint, serial_blas
from parzen._data.rows import Rows
from parzen._model.fitted import ParzenModel
from parzen._model.forgetting import pruned_smoothing, with_rows

NOISE = 0.3  # of one training row, where a kernel's height is 1: as is usual for pattern weights


class Taught(NamedTuple):
    """Arrays are by pattern."""

    ids: np.ndarray
    heights: np.ndarray
    alpha: np.ndarray
    held: np.ndarray  # the ids of all the rows that α was solved for
    unit: float  # the weight of one training row


@dataclass(frozen=True, eq=False, kw_only=True)
class CondensedModel(BlendedModel):
    has_student = True

    student: Student
    taught: Taught

    @classmethod
    def of(
        cls, model: BlendedModel, student: Student, alpha: np.ndarray, unit: float
    ) -> CondensedModel:
        """`model` holds the patterns. Only their levels need scores."""
        rows = model.store.rows
        scores = with_rows(ParzenModel(*model.parts), rows).smoothing.level_scores
        model = replace(model, smoothing=replace(pruned_smoothing(model), level_scores=scores))
        root = whitened(Z := student.placed(rows.X, 1).Z, Z)[0]
        heights = root @ (root.T @ alpha) + NOISE * unit / rows.weights[:, None] * alpha
        ids = np.asarray(rows.ids)
        taught = Taught(ids, heights, alpha, ids, unit)
        return cls(*model.parts, student=student, taught=taught)

    def saved(self) -> dict[str, Any]:
        """With nothing of a pattern that is gone."""
        taught, ids = self.taught, np.asarray(self.rows.ids)
        kept, alpha = np.isin(taught.ids, ids), self.prepare(1).surface.alpha
        taught = taught._replace(ids=taught.ids[kept], heights=taught.heights[kept], alpha=alpha)
        return {"student": self.student.saved(), "taught": tuple(taught._replace(held=ids))}

    @classmethod
    def load(cls, model: ParzenModel, state: dict[str, Any]) -> CondensedModel:
        student, taught = Student.load(state["student"]), Taught(*state["taught"])
        return cls(*model.parts, student=student, taught=taught)

    def prepare(self, n_threads: int | None) -> Served:
        def served() -> Served:
            is_solved = np.array_equal(np.asarray(self.rows.ids), self.taught.held)
            alpha = self.taught.alpha if is_solved else self._solved()
            return Served(self.student, self._surface(alpha))

        return self.derived("served", served)

    # The regression of the heights

    @cached_property
    def _placed(self) -> Placed:
        return self.student.placed(self.rows.X, 1)

    @cached_property
    def _is_pattern(self) -> np.ndarray:
        return np.isin(np.asarray(self.rows.ids), self.taught.ids)

    @property
    def _linked(self) -> Rows:
        return on_links(self.rows, self.links)

    @property
    def _gain(self) -> float:
        """What turns a change in the values into one in the outputs: Newton's step from nothing."""
        task = self.student.panel.task
        return float(1 / task.curvature(np.zeros((1, len(task.mean))))[0])

    def _surface(self, alpha: np.ndarray) -> Surface:
        return Surface(self._placed.Z[self._is_pattern], alpha, len(self.student.panel.task.mean))

    @cached_property
    def _hats(self) -> tuple[np.ndarray, np.ndarray]:
        """By (pattern, row), the weight of each row's height in Lᵀ α; and L."""
        Z, is_pattern = self._placed.Z, self._is_pattern
        root, white = whitened(Z, Z[is_pattern])
        white[is_pattern] = root
        weighted = white.T * (self.rows.weights / self.taught.unit)
        return cho_solve(cho_factor(weighted @ white + NOISE * np.eye(len(root))), weighted), root

    @serial_blas()
    def _solved(self) -> np.ndarray:
        """A row that was added has the height that the patterns alone give, plus its residual."""
        task, is_pattern, (hats, root) = self.student.panel.task, self._is_pattern, self._hats
        own = self.taught.heights[np.isin(self.taught.ids, np.asarray(self.rows.ids))]
        noise = np.diag(NOISE * self.taught.unit / self.rows.weights[is_pattern])
        found = self._surface(np.linalg.solve(root @ root.T + noise, own))(self._placed.Z, 1)[0]
        errors = task.values(self._linked.y) - task.expected(self._placed.outputs + found)
        heights = (found + self._gain * errors)[:, : task.rank]
        heights[is_pattern] = own
        return solve_triangular(root.T, hats @ heights)

    @serial_blas()
    def largest_shares(
        self, X: np.ndarray, top: int, n_threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A pattern's target is changed in all the rows that it stands for."""
        (student, surface), y = self.prepare(n_threads), self._linked.y
        task, placed = student.panel.task, student.placed(X, n_threads)
        changes = np.vstack((np.zeros(len(task.mean)), self._gain * task.changes(y, None)[0]))
        heights, white = surface(placed.Z, n_threads)[0], whitened(placed.Z, surface.Z)[1]
        places, shares = np.empty((len(X), top), np.intp), np.empty((len(X), top))
        for query, own in enumerate(white):
            checkpoint()
            moves = np.r_[0, own @ self._hats[0]][:, None] * changes
            answers = student.answers(placed.only(query), heights[query] + moves)
            answers = by_priors(answers, self.classes, task) if self.classes else answers
            found = task.shares(answers[:, :1], answers[:, 1:], y)
            places[query] = leading(found, top)
            shares[query] = found[places[query]]
        return places, shares


def settled(model: ParzenModel) -> ParzenModel:
    """What a condensed model has learned holds for its own classes, and while its patterns have
    most of the weight."""
    if legacy := model.legacy:
        rows = model.store.rows
        is_added = np.asarray(rows.ids) >= legacy.n_patterns
        is_outgrown = is_added.all() or rows.weights @ is_added > legacy.weight
        if is_outgrown or model.settings().labels != legacy.labels:
            return unsettled(model)
    return model


def unsettled(model: ParzenModel) -> ParzenModel:
    """An ordinary model of the same rows, without the levels that only a student needed."""
    if not model.legacy:
        return model
    return with_rows(replace(ParzenModel(*model.parts), legacy=None), model.store.rows)

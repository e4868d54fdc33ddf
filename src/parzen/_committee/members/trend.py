"""The additive trend, one curve for each column, and the corrections of what it leaves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from parzen._committee.basis import Basis, Product
from parzen._committee.corrections.axes import Axes
from parzen._committee.corrections.fitted import (
    Corrections,
    axes_of,
    load_windows,
    replayed,
    save_windows,
)
from parzen._committee.corrections.search import choose_windows
from parzen._committee.corrections.steps import MOST_TARGETS, Residuals, Window
from parzen._committee.edges import Edges, end_slopes
from parzen._committee.members.base import Member, MemberSettings, Output
from parzen._committee.members.trend_influence import TrendInfluence
from parzen._committee.ridge import Note, Ridge, learn_ridge
from parzen._committee.table import Lesson, Queries, Source, Table
from parzen._committee.tasks import Task
from parzen._core.crew import side_by_side
from parzen._data.holdout import sampled
from parzen._data.rows import Rows
from parzen._data.summaries import members_by
from parzen._data.weights import evened

SEARCHED_ROWS = 2**17  # on which windows are chosen and their bins placed; all the rows fill them
EFFECT_ROWS = 4096  # over which the variance of a curve is taken
BATCH = 2**18  # numbers for the rows whose terms are held at a time


@dataclass(frozen=True, eq=False)
class Trend(Member):
    """Its settings are each term's prior variance over the noise; the windows of its
    corrections; and the share of an independent row that one counts for, in each of the two."""

    name = "trend"
    prior_count = 1.0  # until the rows say more, it is the safest

    coefficients: np.ndarray  # by (term, target), with the intercept last
    effects: np.ndarray  # by column, the variance of its curve over the rows
    slopes: np.ndarray  # of those curves at their ends, and their variances: see `edges`
    slope_variances: np.ndarray
    corrections: Corrections | None = None

    @classmethod
    def learn(cls, folds: list[Lesson], whole: Lesson) -> list[MemberSettings]:
        """The whole goes on from the folds' mean notes, and from the first one's windows."""

        def settings(lesson: Lesson, start: Note | None, first: Any) -> MemberSettings:
            table = lesson.table
            weights = table.weights * lesson.independence
            ridge = learn_ridge(
                table.terms, table.values, weights, table.task, table.basis.plan, start
            )
            lesson.learned[cls.name] = Note.of(ridge)
            row_worth = min(lesson.total_worth / evened(table.distinct).sum(), 1)
            windows = _windows(lesson, ridge, row_worth, load_windows(first))
            return {
                "variances": ridge.variances * lesson.independence,
                "independence": lesson.independence,
                "row_worth": row_worth,
                "windows": save_windows(windows),
            } | ({} if lesson is whole else {"guess": ridge.coefficients})

        found = side_by_side(lambda fold: settings(fold, None, []), folds, whole.table.n_threads)
        if not folds:
            return [settings(whole, None, [])]
        start = Note.mean([fold.learned[cls.name] for fold in folds])
        return [*found, settings(whole, start, found[0]["windows"])]

    @classmethod
    def fit(cls, settings: MemberSettings, table: Table) -> Self:
        share = settings["independence"]
        ridge = Ridge.fitted(
            table.terms,
            table.values,
            table.weights * share,
            table.task,
            settings["variances"] / share,
            settings.get("guess"),
        )
        trend = cls(ridge.coefficients, _effects(ridge, table), *end_slopes(ridge, table))
        if not (windows := load_windows(settings["windows"])):
            return trend
        rows = _inside(table.distinct, table, settings["row_worth"])
        axes = Axes.of(axes_of(windows), sampled(rows, SEARCHED_ROWS).X)
        part = trend.residuals(axes, table.basis, table.task, table.n_threads, rows)
        del rows  # its cells may be a copy of the whole table's
        return trend.corrected(windows, axes, table.task, replayed(windows, [part], part.are_odds))

    def residuals(
        self, axes: Axes, basis: Basis, task: Task, n_threads: int | None, rows: Rows
    ) -> Residuals:
        """Of some rows, before any correction."""
        fitted = _fits(self.coefficients, basis, task, n_threads, rows)
        return Residuals.of(axes, rows, fitted, task, n_threads)

    def corrected(
        self, windows: list[Window], axes: Axes, task: Task, steps: list[np.ndarray]
    ) -> Self:
        targets = task.corrigible(MOST_TARGETS)
        return replace(self, corrections=Corrections.of(windows, axes, targets, steps))

    def __call__(self, queries: Queries, basis: Basis, n_threads: int | None) -> Output:
        sums = self.product(basis, self.coefficients[:-1])(queries.terms, n_threads)
        X, variances = queries.X, 0.0
        if queries.unknown is not None:
            X = np.where(basis.unknown_cells(X), np.inf, X)
            variances = queries.unknown @ self.effects
        if self.corrections:
            sums[:, self.corrections.targets] += self.corrections(X, n_threads)
        return Output((sums + self.coefficients[-1]).T, variances)

    def influence(self, settings: MemberSettings, table: Table) -> TrendInfluence:
        share, windows = settings["independence"], load_windows(settings["windows"])
        weights, variances = table.weights * share, settings["variances"] / share
        ridge = Ridge(table.terms, table.values, weights, table.task, variances, self.coefficients)
        ridge.outputs = ridge.terms @ self.coefficients[ridge.active]
        rows = _inside(table.distinct, table, settings["row_worth"])
        part = self.corrections and self.residuals(
            self.corrections.axes, table.basis, table.task, table.n_threads, rows
        )
        return TrendInfluence(ridge, table, windows, rows.X, part or None)

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"corrections": self.corrections and self.corrections.saved()}

    @classmethod
    def load(cls, state: dict[str, Any], source: Source) -> Self:
        corrections = state["corrections"] and Corrections.load(state["corrections"])
        return replace(cls(**state), corrections=corrections)


def _effects(ridge: Ridge, table: Table) -> np.ndarray:
    plan, used = table.basis.plan, ridge.active[:-1]
    terms = ridge.terms[:: len(ridge.terms) // EFFECT_ROWS + 1, :-1].T
    terms, effects = terms - terms.mean(axis=1, keepdims=True), np.zeros(len(plan.has_gaps))
    for f, own in enumerate(members_by(plan.owners[used]) if len(used) else ()):
        coefficients, some = ridge.coefficients[used[own]], terms[own]
        effects[f] = np.vdot(coefficients, some @ some.T @ coefficients)
    return effects / terms.shape[1] / table.task.rank


def _inside(rows: Rows, table: Table, row_worth: float) -> Rows:
    """Within the range of the table's rows, as queries are, and weighing what they are worth."""
    edges = Edges.of(table.rows.X, table.source.settings.schema.coded, are_closed=True)
    X = rows.X.clip(*edges) if edges.are_passed(rows.X) else rows.X
    return rows._replace(X=X, weights=evened(rows) * row_worth)


def _windows(lesson: Lesson, ridge: Ridge, row_worth: float, start: list[Window]) -> list[Window]:
    table = lesson.table
    fitter: Callable[[Rows], Any] = partial(
        _fits, ridge.coefficients, table.basis, table.task, table.n_threads
    )
    return choose_windows(
        _inside(sampled(lesson.grouped(table.distinct), SEARCHED_ROWS), table, row_worth),
        fitter,
        table.task,
        np.argsort(-_effects(ridge, table).astype(np.float32), kind="stable"),
        table.source.settings.schema.coded,
        start,
        table.n_threads,
    )


def _fits(
    coefficients: np.ndarray, basis: Basis, task: Task, n_threads: int | None, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """By (row, corrected target), the trend's probabilities or means, and what they aim at."""
    product, targets = Product(basis, coefficients[:-1]), task.corrigible(MOST_TARGETS)
    origin = task.frequencies[targets] if len(task.frequencies) else 0.0
    step = max(BATCH // (basis.plan.n_plain + len(task.mean)), 256)

    def both(start: int) -> np.ndarray:
        some = rows.take(slice(start, start + step))
        expected = task.expected(product(basis.terms(some.X), 1) + coefficients[-1])
        return np.array([expected[:, targets], task.values(some.y)[:, targets]]) + origin

    fits, aims = np.concatenate(side_by_side(both, range(0, len(rows.y), step), n_threads), axis=1)
    return fits, aims

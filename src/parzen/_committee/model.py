"""The model whose answers are a committee's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from parzen._committee import format2
from parzen._committee.basis import Plan
from parzen._committee.fitted import Fitted
from parzen._committee.settings import CommitteeSettings, pruned
from parzen._committee.shares import Shares
from parzen._committee.stack import in_order, retried
from parzen._committee.table import Source, Table
from parzen._committee.tasks import Task, load_task, on_links, save_task, task_of
from parzen._committee.trials import Trials
from parzen._core.runtime import serial_blas
from parzen._data.holdout import Merged, merged, together, without_identifiers
from parzen._data.rows import Rows
from parzen._data.slips import trust
from parzen._data.weights import NEGLIGIBLE
from parzen._model import decision
from parzen._model.classes import Classes
from parzen._model.fitted import ParzenModel
from parzen._model.interface import Rule
from parzen.smoothing import reordered


@dataclass(frozen=True, eq=False)
class BlendedModel(ParzenModel):
    """A `ParzenModel` whose answers are those of what it prepares. Its densities are still the
    Parzen kernel's."""

    def pruned_committee(self) -> dict[str, Any] | None:
        committee = self.smoothing.committee
        return committee and pruned(committee, self.settings().labels, self.schema)

    def log_joint(
        self, X: np.ndarray, n_threads: int | None = None, then: Rule = None
    ) -> np.ndarray:
        assert self.classes is not None
        own = self.prepare(n_threads)
        log_joint = by_priors(own.sounded(X, n_threads).answers, self.classes, own.task)
        log_joint = self._with_absent(log_joint, -np.inf)
        return np.asfortranarray(then(log_joint) if then else log_joint)

    def decisions(self, X: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        assert self.classes is not None
        return decision.merits(self.log_joint(X, n_threads), self.classes.loss).argmax(axis=0)

    def means(self, X: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        return self.prepare(n_threads).sounded(X, n_threads).answers.T


@dataclass(frozen=True, eq=False)
class CommitteeModel(BlendedModel):
    """Its members are fitted to its rows."""

    @cached_property
    def rows(self) -> Rows:
        rows = self.dense_codes(self.store.rows)
        return rows._replace(weights=rows.weights * trust(rows, self.schema.coded))

    @cached_property
    def learned(self) -> CommitteeSettings:
        targets = self.settings().labels or list(range(self.store.rows.y[0].size))
        return CommitteeSettings.load(self.smoothing.committee or {}, targets)

    # What is made of the rows

    def prepare(self, n_threads: int | None) -> Fitted:
        """Fit the members to the rows, unless that is done. Threads change no bit of them."""

        @serial_blas()
        def fitted() -> Fitted:
            learned = self.learned
            return Fitted.of(
                learned,
                *self.table(
                    learned.order, learned.links, learned.plan, learned.most_rows, n_threads
                ),
            )

        return self.derived("fitted", fitted)

    def table(
        self,
        order: np.ndarray,
        links: dict[int, float],
        plan: Plan,
        most_rows: int,
        n_threads: int | None,
    ) -> tuple[Table, Merged]:
        given, settings = in_order(self.dense_codes(self.store.rows), self.settings(), order)
        given = without_identifiers(given, coded := settings.schema.coded)
        found = merged(given, coded)
        # Only a rare level's term leaves a row's group out, and the groups are dear to find.
        rows = together(given, coded, n_threads).rows if plan.rare else found.rows
        source = self._source(order, links, task_of(rows, links), n_threads)
        return Table.of(source, on_links(rows, links), plan, most_rows), found

    def _source(
        self, order: np.ndarray, links: dict[int, float], task: Task, n_threads: int | None
    ) -> Source:
        rows, settings = in_order(self.rows, self.settings(n_threads=n_threads), order)
        if (is_slip := rows.weights < NEGLIGIBLE * self.store.rows.weights).any():
            rows = rows.take(~is_slip)
        return Source(on_links(rows, links), settings, reordered(self.smoothing, order), task)

    def trials(self, n_threads: int | None) -> dict[str, Trials]:
        """The held-out answers. Unless a search or a file left them, they cost most of a fit."""

        @serial_blas()
        def tried() -> dict[str, Trials]:
            rows, settings = self.dense_codes(self.store.rows), self.settings(n_threads=n_threads)
            return retried(rows, settings, self.smoothing, self.learned)

        return self.derived("tried", tried)

    def keep_trials(self, trials: dict[str, Trials]) -> None:
        self.derived("tried", lambda: trials)

    def saved(self, n_threads: int | None) -> dict[str, Any]:
        fitted, trials = self.prepare(n_threads), self.trials(n_threads)
        return fitted.saved() | {
            "task": save_task(fitted.source.task),
            "trials": {scale: own._asdict() for scale, own in trials.items()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Take what `saved` gave, in place of fitting anything."""
        learned = self.learned
        source = self._source(learned.order, learned.links, load_task(*state["task"]), None)
        self.derived("fitted", lambda: Fitted.load(state, learned, source))
        self.keep_trials({scale: Trials(**own) for scale, own in state["trials"].items()})

    # Answers

    @serial_blas()
    def largest_shares(
        self, X: np.ndarray, top: int, n_threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row that the model has set aside has a share of 0."""
        fitted, learned, rows = self.prepare(n_threads), self.learned, self.rows
        table, found = self.table(
            learned.order, learned.links, learned.plan, learned.most_rows, n_threads
        )
        keys = np.asarray(table.distinct.keys)
        order = np.argsort(keys)
        places = order[np.searchsorted(keys[order], found.stand_ins).clip(max=len(keys) - 1)]
        weights = rows.weights * (keys[places] == found.stand_ins)
        portions = weights / np.maximum(np.bincount(places, weights)[places], 1e-300)

        def finish(answers: np.ndarray, drift: np.ndarray) -> np.ndarray:
            if self.classes is None or not self.classes.has_priors:
                return answers
            return by_priors(answers - drift, self.classes, table.task)

        largest = list(Shares(fitted, table, places, portions, finish).largest(X, top))
        leading, shares = (np.reshape([own[i] for own in largest], (-1, top)) for i in (0, 1))
        return leading.astype(np.intp), shares


def by_priors(logs: np.ndarray, classes: Classes, task: Task) -> np.ndarray:
    """The blend's log probabilities, on which the user's priors act by Bayes' rule."""
    if not classes.has_priors:
        return logs
    return logs + (decision.log(classes.priors[classes.present, None]) - task.prior)


def seated(model: ParzenModel) -> ParzenModel:
    """The same rows and smoothing, as a committee if the smoothing has one, and otherwise not. A
    condensed committee stays as it is."""
    committee = model.smoothing.committee
    if model.has_student:
        return model
    kind = CommitteeModel if committee else ParzenModel
    model = model if type(model) is kind else kind(*model.parts)
    if committee and isinstance(model, CommitteeModel) and format2.is_its(committee):
        with serial_blas():
            committee = format2.upgraded(
                committee,
                lambda order, plan: model.table(order, {}, plan, format2.MOST_ROWS, None)[0],
            )
        return replace(model, smoothing=replace(model.smoothing, committee=committee))
    return model

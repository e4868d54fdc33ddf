"""The additive trend: one curve for each column, by ridge or logistic regression on the basis."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from parzen._committee.basis import Basis
from parzen._committee.edges import end_slopes
from parzen._committee.members.base import Member, MemberSettings, Output
from parzen._committee.ridge import Ridge, learn_ridge
from parzen._committee.table import Lesson, Queries, Table


class Note(NamedTuple):
    """What the trend leaves in a lesson, for the members after it."""

    variances: np.ndarray
    coefficients: np.ndarray


@dataclass(frozen=True, eq=False)
class Trend(Member):
    """Its settings are each term's prior variance over the noise, and the rows' independence."""

    name = "trend"
    prior_count = 1.0  # until the rows say more, it is the safest

    coefficients: np.ndarray  # by (term, target), with the intercept last
    effects: np.ndarray  # by column, the variance of its curve over the rows
    slopes: np.ndarray  # of those curves at their ends, and their variances: see `edges`
    slope_variances: np.ndarray

    @classmethod
    def learn(cls, folds: list[Lesson], whole: Lesson) -> list[MemberSettings]:
        for lesson in (*folds, whole):
            known = [fold.learned[cls.name].variances for fold in folds if lesson is whole]
            table, start = lesson.table, np.mean(known, axis=0) if known else None
            weights = table.weights * lesson.independence
            ridge = learn_ridge(
                table.terms, table.values, weights, table.task, table.basis.plan, start
            )
            lesson.learned[cls.name] = Note(ridge.variances, ridge.coefficients)
        return [
            {
                "variances": lesson.learned[cls.name].variances * lesson.independence,
                "independence": lesson.independence,
            }
            for lesson in (*folds, whole)
        ]

    @classmethod
    def fit(cls, settings: MemberSettings, table: Table) -> Self:
        share, plan = settings["independence"], table.basis.plan
        ridge = Ridge.fitted(
            table.terms,
            table.values,
            table.weights * share,
            table.task,
            settings["variances"] / share,
        )
        effects, used = np.zeros(len(plan.has_gaps)), ridge.active[:-1]
        for f in np.unique(plan.owners[used]):
            own = used[plan.owners[used] == f]
            effects[f] = (table.terms[:, own] @ ridge.coefficients[own]).var(axis=0).sum()
        return cls(ridge.coefficients, effects / table.task.rank, *end_slopes(ridge, table))

    def __call__(self, queries: Queries, basis: Basis, n_threads: int | None) -> Output:
        sums = self.product(basis, self.coefficients[:-1])(queries.terms, n_threads)
        variances = 0.0 if queries.unknown is None else queries.unknown @ self.effects
        return Output((sums + self.coefficients[-1]).T, variances)

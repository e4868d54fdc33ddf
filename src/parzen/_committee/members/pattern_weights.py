"""Learned pattern weights: kernel ridge regression on the centred targets.

    f(x) = Σ_j α_j [(1 + d_j) exp(−d_j) + Σ_t v_t φ_t(x) φ_t(x_j) + 1]

Where a Parzen sum gives every row the same weight, here each has its own, α_j, of either sign. The
distance d_j is in coordinates that are linear in the basis's terms φ, plus a cost for each level
that differs. The second sum is an additive trend, to which f returns far from the rows.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from parzen._committee.basis import Basis
from parzen._committee.members.base import Member, MemberSettings, Output
from parzen._committee.members.metric import Layout, MetricLearner
from parzen._committee.members.solver import Operator, solver
from parzen._committee.members.trend import Trend
from parzen._committee.moves import (
    Change,
    Influence,
    Linear,
    Moves,
    spread_over,
    through_rare_levels,
)
from parzen._committee.table import Lesson, Queries, Table
from parzen._core.crew import side_by_side
from parzen._core.dense import MATERN, matern
from parzen._core.geometry import Geometry
from parzen._core.signed import SignedPatterns
from parzen._data.encoding import gap_coded
from parzen._data.holdout import sampled
from parzen._data.rows import Rows
from parzen._data.weights import evened

DENSE = 2**18  # entries, up to which the map from terms to coordinates is one dense matrix


@dataclass(frozen=True, eq=False)
class PatternWeights(Member):
    """Its settings are those of `metric.MetricLearner`."""

    name = "pattern_weights"
    prior_count = 0.5
    after = Trend.name

    matrix: Any  # by term: the coordinates before any `mixing`, then the trend of each free target
    mixing: np.ndarray | None
    coded: np.ndarray  # the columns that have a cost of differing
    code_scales: np.ndarray
    patterns: np.ndarray  # their coordinates, then their codes
    alpha: np.ndarray  # by (pattern, free target)
    spread: np.ndarray  # the task's

    @classmethod
    def learn(cls, folds: list[Lesson], whole: Lesson) -> list[MemberSettings]:
        """The folds' metrics are averaged, which is steadier than any one of them. That goes on
        learning from the whole, by the share of its rows that no fold held out."""
        layout = Layout.of(whole.table, whole.learned[Trend.name].coefficients)
        n_steps = round(whole.n_steps * whole.effort)

        def learned(lesson: Lesson, n_steps: int, start: np.ndarray | None = None) -> Any:
            learner = MetricLearner(layout, lesson, lesson.learned[Trend.name])
            return (metric := learner.learn(n_steps, start)), learner.settings(metric)

        found = side_by_side(lambda fold: learned(fold, n_steps), folds, whole.table.n_threads)
        unseen = 1 - sum(1 - len(fold.found.places) / len(whole.found.places) for fold in folds)
        start = np.mean([metric for metric, _ in found], axis=0) if folds else None
        return [
            settings for _, settings in (*found, learned(whole, round(n_steps * unseen), start))
        ]

    @classmethod
    def n_kernels(cls, settings: MemberSettings, n_rows: int) -> int:
        return min(settings["n_patterns"], n_rows)

    @classmethod
    def fit(cls, settings: MemberSettings, table: Table) -> Self:
        rows = sampled(table.rows, settings["n_patterns"])
        task, q = table.task, settings["n_coordinates"]
        terms, mixing = table.terms, settings["mixing"]
        places = settings["terms"], settings["coordinates"]
        mapping = sparse.csr_array((settings["weights"], places), (terms.shape[1], q))
        if is_dense := terms.shape[1] * q <= DENSE:
            mapping, mixing = mapping.toarray() if mixing is None else mapping @ mixing, None
        coded, code_scales = settings["coded"], settings["code_scales"]
        patterns = _coordinates(terms[rows.ids] @ mapping, mixing, rows.X[:, coded])

        additive = _additive(settings, terms[rows.ids])
        solve = _solver(settings, rows, patterns, additive, task.rank, table.n_threads)
        alpha = solve(table.values[rows.ids, : task.rank])
        trend, used = np.zeros((terms.shape[1], task.rank)), settings["variances"] > 0
        trend[used] = np.sqrt(settings["variances"][used, None]) * (additive.T @ alpha)[:-1]
        matrix = np.hstack((mapping, trend)) if is_dense else sparse.hstack((mapping, trend), "csr")
        return cls(matrix, mixing, coded, code_scales, patterns, alpha, task.spread)

    @cached_property
    def _weighted(self) -> SignedPatterns:
        return SignedPatterns(_geometry(self.patterns, self.code_scales), self.alpha)

    def placed(
        self, queries: Queries, basis: Basis, n_threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The queries' coordinates, and their additive trends."""
        products = self.product(basis, self.matrix)(queries.terms, n_threads)
        Z, trends = np.split(products, [-len(self.spread)], axis=1)
        return _coordinates(Z, self.mixing, queries.X[:, self.coded]), trends

    def __call__(self, queries: Queries, basis: Basis, n_threads: int | None) -> Output:
        Z, trends = self.placed(queries, basis, n_threads)
        sums = self._weighted.sums(Z, MATERN, n_threads=n_threads)[0, 0].T
        return Output(((sums + trends + self.alpha.sum(axis=0)) @ self.spread).T)

    def influence(self, settings: MemberSettings, table: Table) -> Influence:
        """A fit is k(x)ᵀ (K + noise)⁻¹ times the values, so one more solve gives their weights."""
        rows, basis, task = sampled(table.rows, settings["n_patterns"]), table.basis, table.task
        additive, rank = _additive(settings, table.terms[rows.ids]), len(self.spread)
        solve = _solver(settings, rows, self.patterns, additive, 1, table.n_threads)
        trend = sparse.csr_array(self.matrix[:, -rank:]).toarray()

        def influence(queries: Queries) -> Moves:
            Z = self.placed(queries, basis, table.n_threads)[0]
            kernels = matern(Z.clip(-1e4, 1e6), self.patterns, np.square(self.code_scales))
            kernels = kernels.T + additive @ _additive(settings, basis.formed(queries.terms)).T
            weights = spread_over(table, np.asarray(rows.ids), solve(kernels).T[..., None])
            linear = Linear(weights, through_rare_levels(table, queries.X, trend, -weights))
            outputs, totals = self(queries, basis, table.n_threads).means.T, weights.sum(axis=1)

            def moves(query: int, change: Change) -> np.ndarray:
                fits = linear(query, change, rank) - totals[query] * change.shifts[:, :rank]
                steps = fits @ self.spread
                return (steps + (outputs[query] + steps) * task.stretch(change.shifts)).T

            return lambda query: partial(moves, query)

        return influence


def _additive(settings: MemberSettings, terms: np.ndarray) -> np.ndarray:
    """The rows whose dot products are the kernel's second sum, and its 1."""
    used = settings["variances"] > 0
    return np.c_[terms[:, used] * np.sqrt(settings["variances"][used]), np.ones(len(terms))]


def _solver(
    settings: MemberSettings,
    rows: Rows,
    patterns: np.ndarray,
    additive: np.ndarray,
    n_targets: int,
    n_threads: int | None,
) -> Operator:
    weights = evened(rows)
    noise = settings["noise"] * np.average(weights, weights=weights) / weights
    geometry = _geometry(patterns, settings["code_scales"])
    return solver(geometry, additive, noise, n_targets, n_threads)


def _coordinates(Z: np.ndarray, mixing: np.ndarray | None, cells: np.ndarray) -> np.ndarray:
    """An unknown level differs from every pattern's. Ignoring it would inflate each term."""
    return np.hstack((Z if mixing is None else Z @ mixing, gap_coded(cells)))


def _geometry(patterns: np.ndarray, code_scales: np.ndarray) -> Geometry:
    scale = np.r_[np.ones(patterns.shape[1] - len(code_scales)), code_scales]
    return Geometry(patterns, scale, n_coded=len(code_scales))

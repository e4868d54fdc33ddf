"""Learned pattern weights: kernel ridge regression on the centred targets.

    f(x) = Σ_j α_j [(1 + d_j) exp(−d_j) + Σ_t v_t φ_t(x) φ_t(x_j) + 1]

Where a Parzen sum gives every row the same weight, here each has its own, α_j, of either sign. The
distance d_j is in coordinates that are linear in the basis's terms φ, plus a cost for each level
that differs. The second sum is an additive trend, to which f returns far from the rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from parzen._committee.basis import Basis
from parzen._committee.members.base import Member, MemberSettings, Output
from parzen._committee.members.metric import Layout, MetricLearner
from parzen._committee.members.solver import solve
from parzen._committee.members.trend import Trend
from parzen._committee.table import Lesson, Queries, Table
from parzen._core.crew import side_by_side
from parzen._core.dense import MATERN
from parzen._core.geometry import Geometry
from parzen._core.signed import SignedPatterns
from parzen._data.encoding import gap_coded
from parzen._data.holdout import sampled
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
        terms, weights, mixing = table.terms, evened(rows), settings["mixing"]
        places = settings["terms"], settings["coordinates"]
        mapping = sparse.csr_array((settings["weights"], places), (terms.shape[1], q))
        if is_dense := terms.shape[1] * q <= DENSE:
            mapping, mixing = mapping.toarray() if mixing is None else mapping @ mixing, None
        coded, code_scales = settings["coded"], settings["code_scales"]
        patterns = _coordinates(terms[rows.ids] @ mapping, mixing, rows.X[:, coded])

        used = np.flatnonzero(settings["variances"])
        variances, own = settings["variances"][used], np.ix_(np.asarray(rows.ids), used)
        alpha = solve(
            _geometry(patterns, code_scales),
            np.c_[terms[own] * np.sqrt(variances), np.ones(len(weights))],
            settings["noise"] * np.average(weights, weights=weights) / weights,
            table.values[rows.ids, : task.rank],
            table.n_threads,
        )
        trend = np.zeros((terms.shape[1], task.rank))
        trend[used] = variances[:, None] * (terms[own].T @ alpha)
        matrix = np.hstack((mapping, trend)) if is_dense else sparse.hstack((mapping, trend), "csr")
        return cls(matrix, mixing, coded, code_scales, patterns, alpha, task.spread)

    @cached_property
    def _weighted(self) -> SignedPatterns:
        return SignedPatterns(_geometry(self.patterns, self.code_scales), self.alpha)

    def __call__(self, queries: Queries, basis: Basis, n_threads: int | None) -> Output:
        products = self.product(basis, self.matrix)(queries.terms, n_threads)
        rank = len(self.spread)
        Z = _coordinates(products[:, :-rank], self.mixing, queries.X[:, self.coded])
        sums = self._weighted.sums(Z, MATERN, n_threads=n_threads)[0, 0].T
        return Output(((sums + products[:, -rank:] + self.alpha.sum(axis=0)) @ self.spread).T)


def _coordinates(Z: np.ndarray, mixing: np.ndarray | None, cells: np.ndarray) -> np.ndarray:
    """An unknown level differs from every pattern's. Ignoring it would inflate each term."""
    return np.hstack((Z if mixing is None else Z @ mixing, gap_coded(cells)))


def _geometry(patterns: np.ndarray, code_scales: np.ndarray) -> Geometry:
    scale = np.r_[np.ones(patterns.shape[1] - len(code_scales)), code_scales]
    return Geometry(patterns, scale, n_coded=len(code_scales))

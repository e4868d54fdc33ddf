"""The size of the errors at a query: a trend, fitted to the sizes of held-out errors.

Its logarithm is a sum of curves: in the prediction, in the distance to the rows, and in the few
columns that go most with those sizes.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from parzen._committee.basis import Basis, Plan, Product
from parzen._committee.edges import Edges
from parzen._committee.ridge import Ridge, learn_ridge
from parzen._committee.tasks.numbers import Numbers
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import effective_size, quantile, sums_by

N_BINS = 5  # of a numeric column, while columns are chosen
FLOOR = 0.3  # of the usual size is added to each before its logarithm, which 0 would swamp
LEAST_USUAL = 0.01  # of the mean size, in case most errors are 0
POWER_SPREAD = 0.5  # of a normal prior about 1
MOST_LEVERAGE = 0.9  # of a group, so that one which alone has some term is not sent far off


class ErrorScale(NamedTuple):
    """It takes a table's cells, and *cues*: the prediction and the log distance."""

    columns: np.ndarray
    edges: Edges
    basis: Basis
    coefficients: np.ndarray  # by term
    intercept: float
    ends: np.ndarray  # the least and the greatest sum of terms that was fitted

    @classmethod
    def learned(
        cls, errors: Rows, cues: np.ndarray, schema: Schema, most_columns: int
    ) -> tuple[ErrorScale, np.ndarray]:
        """With each row's logarithm, without its group's help. The rows' targets are errors, and
        their weights add up to their worth. The mean of a size over its scale is 1."""
        sizes, weights = abs(errors.y), errors.weights
        usual = max(quantile(sizes, weights, 0.5), LEAST_USUAL * sizes.mean(), 1e-12)
        logs = np.log(sizes + FLOOR * usual)
        codes = np.unique(np.asarray(errors.groups), return_inverse=True)[1]
        weights = weights * min(_worth(logs, weights, codes) / weights.sum(), 1)
        columns = _telling(errors.X, logs, weights, schema.coded)[:most_columns]
        schema = Schema(len(columns) + cues.shape[1], schema.reordered(columns).fields)
        rows = Rows(np.c_[errors.X[:, columns], cues], logs[:, None], weights, errors.groups)
        (basis, terms), task = Basis.unsearched(rows, schema), Numbers.of(rows, np.array([np.inf]))
        ridge = learn_ridge(terms, task.values(rows.y), weights, task, basis.plan)

        coefficients, offset = np.split(task.unit * ridge.coefficients[:, 0], [-1])
        fits = terms @ coefficients
        ends = np.array([fits.min(), fits.max()])
        held = (task.unit * _without_groups(ridge, codes) - offset).clip(*ends)
        power = _power(sizes, held, weights)
        coefficients, ends, held = power * coefficients, power * ends, power * held
        intercept = float(np.log(np.average(sizes / np.exp(held), weights=weights) + 1e-12))
        edges = Edges.of(rows.X, schema.coded, are_closed=True)
        return cls(columns, edges, basis, coefficients, intercept, ends), held + intercept

    def __call__(self, X: np.ndarray, cues: np.ndarray, n_threads: int | None) -> np.ndarray:
        """Logarithms."""
        terms = self.basis.terms(self.edges.clamped(np.c_[X[:, self.columns], cues]))
        sums = Product(self.basis, self.coefficients[:, None])(terms, n_threads)[:, 0]
        return self.intercept + sums.clip(*self.ends)

    def saved(self) -> tuple[Any, ...]:
        basis = self.basis.plan._asdict(), self.basis.saved()
        return self.columns, tuple(self.edges), basis, *self[3:]

    @classmethod
    def load(cls, state: tuple[Any, ...]) -> ErrorScale:
        columns, edges, (plan, basis), *rest = state
        return cls(columns, Edges(*edges), Basis(Plan(**plan), **basis), *rest)


def _worth(logs: np.ndarray, weights: np.ndarray, codes: np.ndarray) -> float:
    """In independent rows, by Kish's design effect: a group's errors are often of one size."""
    parts = weights * (logs - np.average(logs, weights=weights))
    effect = (np.square(np.bincount(codes, parts)).sum() + 1e-100) / (parts @ parts + 1e-100)
    return effective_size(weights) / max(effect, 1)


def _power(sizes: np.ndarray, logs: np.ndarray, weights: np.ndarray) -> float:
    """Of the scales, since the floor has drawn them together. It is likeliest if the root of a size
    over its scale is exponential, which is so long a tail that no one error decides it."""
    logs, roots = logs - np.average(logs, weights=weights), np.sqrt(sizes)

    def cost(power: float) -> float:
        mean = np.average(roots * np.exp(-power * logs / 2), weights=weights) + 1e-100
        return weights.sum() * np.log(mean) + ((power - 1) / POWER_SPREAD) ** 2 / 2

    return minimize_scalar(cost, bounds=(0, 2), options={"xatol": 1e-3}).x


def _without_groups(ridge: Ridge, codes: np.ndarray) -> np.ndarray:
    """Each row's fit without its group. It is exact if the group's rows have the same terms."""
    fits, terms = ridge.outputs[:, 0], ridge.terms
    pulls = sums_by(codes, terms, ridge.weights * (ridge.values[:, 0] - fits))
    leverages = ridge.variances_of(sums_by(codes, terms, ridge.weights))
    leverages = (leverages / np.bincount(codes, ridge.weights)).clip(max=MOST_LEVERAGE)
    return fits - np.vecdot(terms, ridge.divided(pulls.T).T[codes]) / (1 - leverages[codes])


def _telling(X: np.ndarray, logs: np.ndarray, weights: np.ndarray, coded: list[int]) -> np.ndarray:
    """The columns, in order of how far their bins' mean logarithms differ beyond chance."""
    logs = logs - np.average(logs, weights=weights)
    logs /= np.sqrt(np.average(np.square(logs), weights=weights**2)) + 1e-100
    scores = np.zeros(X.shape[1])
    for f, x in enumerate(X.T):
        _, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
        if f not in coded:
            bins = ((counts.cumsum() - counts / 2) * N_BINS / len(x)).astype(np.intp)
            codes = np.where(np.isnan(x), N_BINS, bins[codes])
        sums, squares = np.bincount(codes, weights * logs), np.bincount(codes, weights**2)
        freedom = np.count_nonzero(squares) - 1
        scores[f] = (sums**2 @ (1 / (squares + 1e-300)) - freedom) / np.sqrt(freedom + 1)
    return np.argsort(-scores.astype(np.float32), kind="stable")

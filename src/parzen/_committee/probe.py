"""A quick look at the targets, by which a further reading is judged before any search.

A reading that says nothing still blurs every distance until the searches have learned to ignore
it. So it must first show that it goes with the targets, or with what an additive trend leaves of
them, which is far less noisy where other columns explain much.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from parzen._committee.basis import Basis, Kind, Product
from parzen._committee.ridge import learn_ridge
from parzen._committee.tasks import Task, task_of
from parzen._data.holdout import merged, sample, sampled
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import sums_by
from parzen._data.weights import evened

TREND_ROWS = 2048  # enough for a trend that only has to take out the large effects
MOST_TARGETS = 16  # or the heaviest classes
MOST_PARTNERS = 32  # terms whose effect a reading may change
PARTNERED = 2  # residuals in which that is looked for: the first targets, or the heaviest classes
BRIEF_ROWS = 16_384  # an effect that so many cannot show is under a thousandth of the variance
BATCH = 4096  # rows whose terms are held at a time


class Probe(NamedTuple):
    rows: Rows  # distinct, with weights that add up to their worth, and the user's groups
    targets: np.ndarray  # by (row, target): centred flags of classes, or normal scores of numbers
    residuals: np.ndarray  # likewise
    partners: np.ndarray  # by (row of the `brief` probe, term): those of the greatest effects

    @classmethod
    def of(cls, rows: Rows, schema: Schema, left_out: list[int]) -> Probe:
        """The trend is of the main readings, but for the columns that are `left_out`."""
        found = merged(rows._replace(ids=np.arange(len(rows.y))), schema.coded)
        rows = found.rows._replace(weights=evened(found.rows), groups=found.named, keys=None)
        if rows.has_classes:
            rows = rows._replace(y=np.unique(rows.y, return_inverse=True)[1])
        X = np.where(np.isin(range(schema.n_main), left_out), 0, rows.X[:, : schema.n_main])
        task = task_of(rows, {})
        basis, fit = _trend(rows._replace(X=X, groups=np.arange(len(X))), schema.main, task)

        trend, batches = Product(basis, fit[:-1]), np.array_split(X, len(X) // BATCH + 1)
        outputs = np.vstack([trend(basis.terms(batch), 1) for batch in batches]) + fit[-1]
        targets = task.values(rows.y)
        residuals = targets - task.expected(outputs)
        terms = basis.terms(X[_brief(rows)]).plain
        own = np.flatnonzero(basis.plan.kinds[: basis.plan.n_plain] != Kind.STRAIGHT)
        effects = np.square(fit[own]).sum(axis=1) * terms[:, own].var(axis=0)
        partners = terms[:, own[np.argsort(-effects, kind="stable")[:MOST_PARTNERS]]]
        return cls(rows, _tamed(targets, rows), _tamed(residuals, rows), partners)

    def brief(self) -> Probe:
        some = _brief(self.rows)
        return Probe(self.rows.take(some), self.targets[some], self.residuals[some], self.partners)

    def chance(self, binnings: list[np.ndarray]) -> float:
        """For a `brief` probe, the probability that noise would differ as much between bins.

        Each binning has a code for each row, or NaN. The tests are of each target, each residual,
        and residuals times partners, which finds an effect that only changes another column's.
        They are joined by Bonferroni's bound.
        """
        products = self.residuals[:, :PARTNERED, None] * self.partners[:, None]
        families = np.hstack((self.targets, self.residuals)), products.reshape(len(products), -1)
        least = [
            values.shape[1] * _p_values(codes, values, self.rows.weights).min()
            for codes in binnings
            for values in families
            if values.size
        ]
        return len(least) * min(least)


def _brief(rows: Rows) -> np.ndarray:
    """The places of the rows on which readings are judged."""
    return np.asarray(sample(rows._replace(ids=np.arange(len(rows.y))), BRIEF_ROWS, False).ids)


def _trend(rows: Rows, schema: Schema, task: Task) -> tuple[Basis, np.ndarray]:
    """Its basis and its coefficients, with the intercept last."""
    rows = sampled(rows, TREND_ROWS)
    basis, terms = Basis.unsearched(rows, schema)
    ridge = learn_ridge(terms, task.values(rows.y), evened(rows), task, basis.plan)
    return basis, ridge.coefficients


def _tamed(values: np.ndarray, rows: Rows) -> np.ndarray:
    if not rows.has_classes:
        return _normal(values, rows.weights)
    return values[:, np.argsort(-np.bincount(rows.y, rows.weights), kind="stable")[:MOST_TARGETS]]


def _normal(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The normal scores of their ranks, so that none is wild."""
    scores = []
    for column in values.T[:MOST_TARGETS]:
        ranks = np.unique(column.astype(np.float32), return_inverse=True)[1]
        shares = np.bincount(ranks, weights / weights.sum())
        scores.append(ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9))[ranks])
    return np.transpose(scores)


def _p_values(codes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By column of values, that of a chi-square test of equal means in the bins. A bin's variance
    is the greater of its own and the pooled one, so that no rare value makes it look sure."""
    is_known = ~np.isnan(codes)
    codes = np.unique(codes[is_known], return_inverse=True)[1]
    if codes.max(initial=0) == 0:
        return np.ones(1)
    weights = weights[is_known]
    values = values[is_known] - np.average(values[is_known], axis=0, weights=weights)
    own = sums_by(codes, np.square(values), np.square(weights))
    pooled = np.outer(np.bincount(codes, np.square(weights)), own.sum(axis=0) / (weights @ weights))
    squares = np.square(sums_by(codes, values, weights)) / (np.maximum(own, pooled) + 1e-100)
    return chdtrc(codes.max(), squares.sum(axis=0))

"""A quick look at the targets, by which a further reading is judged before any search.

A reading that says nothing still blurs every distance until the searches have learned to ignore
it. So it must first show that it goes with the targets, or with what an additive trend leaves of
them, which is far less noisy where other columns explain much.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from parzen._committee.basis import Basis, Kind, Plan, Product
from parzen._committee.ridge import learn_ridge
from parzen._committee.tasks import task_of
from parzen._data.holdout import merged, sampled
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import sums_by
from parzen._data.warps import Warp
from parzen._data.weights import evened
from parzen._gradient.standard import ignoring

TREND_ROWS = 2048  # enough for a trend that only has to take out the large effects
MOST_TARGETS = 16  # or the heaviest classes
MOST_PARTNERS = 32  # terms whose effect a reading may change
PARTNER_ROWS = 16_384  # in which that is looked for
BATCH = 4096  # rows whose terms are held at a time


class Probe(NamedTuple):
    rows: Rows  # distinct, with weights that add up to their worth, and the user's groups
    targets: np.ndarray  # by (row, target): centred flags of classes, or normal scores of numbers
    residuals: np.ndarray  # likewise
    partners: np.ndarray  # by (row, term), for every so many rows

    @classmethod
    def of(cls, rows: Rows, schema: Schema, left_out: list[int]) -> Probe:
        """The trend is of the main readings, but for the columns that are `left_out`."""
        n, main = schema.n_main, schema.main
        found = merged(rows._replace(ids=np.arange(len(rows.y))), schema.coded)
        rows = found.rows._replace(weights=evened(found.rows), groups=found.named, keys=None)
        if rows.has_classes:
            rows = rows._replace(y=np.unique(rows.y, return_inverse=True)[1])
        X = np.where(np.isin(range(n), left_out), 0, rows.X[:, :n])
        some = sampled(rows._replace(X=X, groups=np.arange(len(X))), TREND_ROWS)
        task, smoothing = task_of(rows, {}), ignoring(some, main, warp=True)
        warp = Warp(np.asarray(smoothing.centre), np.asarray(smoothing.knee))
        basis, terms = Basis.fitted(plan := Plan.of(some, main), main, warp, some)
        fit = learn_ridge(terms, task.values(some.y), evened(some), task, plan).coefficients
        trend = Product(basis, fit[:-1])
        outputs = np.vstack(
            [trend(basis.terms(X[i : i + BATCH]), 1) for i in range(0, len(X), BATCH)]
        )
        values = task.values(rows.y)
        both = values, values - task.expected(outputs + fit[-1])
        if rows.has_classes:
            heaviest = np.argsort(-np.bincount(rows.y, rows.weights), kind="stable")[:MOST_TARGETS]
            both = both[0][:, heaviest], both[1][:, heaviest]
        else:
            both = _normal(both[0], rows.weights), _normal(both[1], rows.weights)
        plain = basis.terms(X[:: len(X) // PARTNER_ROWS + 1]).plain
        own = np.flatnonzero(plan.kinds[: plan.n_plain] != Kind.STRAIGHT)
        sizes = np.square(plain[:, own]).mean(axis=0) * np.square(fit[own]).sum(axis=1)
        return cls(rows, *both, plain[:, own[np.argsort(-sizes, kind="stable")[:MOST_PARTNERS]]])

    def chance(self, binnings: list[np.ndarray]) -> float:
        """The probability that noise would differ as much between bins, by Bonferroni's bound.

        Each binning has a code for each row, or NaN. The tests are of each target, each residual,
        and each residual times each partner, which finds an effect that changes another's.
        """
        step = len(self.targets) // PARTNER_ROWS + 1
        products = self.residuals[::step, :2, None] * self.partners[:, None]
        families = [
            (np.hstack((self.targets, self.residuals)), slice(None)),
            (products.reshape(len(products), -1), slice(None, None, step)),
        ]
        least = [
            values.shape[1] * _p_values(codes[some], values, self.rows.weights[some]).min(initial=1)
            for codes in binnings
            for values, some in families
            if values.size
        ]
        return len(least) * min(least)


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

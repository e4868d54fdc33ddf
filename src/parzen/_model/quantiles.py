"""Quantiles of a regression, from residuals of rows that the model had not seen.

A quantile is the prediction plus a local scale times a quantile of the scaled residuals. The scale
is a kernel mean of the residuals' sizes. The scaled residuals are those of rows with a like
prediction, mixed with all of them. A residual is scaled without its own help, or the intervals
would be too narrow.

A query with twins in the table errs in another way than one at a new place, so each has its own
law.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from parzen._data.holdout import Together, comparable, dealt, together, without_identifiers
from parzen._data.rows import Rows, Store
from parzen._data.schema import Schema
from parzen._data.summaries import distinct_rows, effective_size, mean_and_spread
from parzen._data.weights import NEGLIGIBLE
from parzen._model.fitted import ParzenModel
from parzen._model.remoteness import nearness, usual_distance
from parzen._model.twin_sums import TwinSums

N_FOLDS = 7  # so each fit has six sevenths of the rows, and errs almost as the whole model does
N_RESIDUALS = 2000  # enough to place the 5% quantile within half a point
ENOUGH = 0.75  # of that number: once there are so many, one more fold is not worth a fit
LEAST_SCALE = 0.05  # of the mean scale, so that no residual is divided by nearly nothing
N_ANCHORS = 24  # predictions at which the scaled residuals' quantiles are taken
NEAR_ROWS = 60  # of like prediction: the standard deviation, in ranks, of their weights
POOLED_ROWS = 40  # what all the residuals together count for, beside those
FEW_REVISITS = 20  # rows with twins, below which their own law is trusted less and less
# Fits a model to other rows: a local mean if the flag is set, and otherwise one like the user's.
Fit = Callable[[Rows, Schema, bool], ParzenModel]


class Residuals(NamedTuple):
    rows: Rows  # with predictions and residuals side by side as targets
    nearest: np.ndarray  # their least squared distances
    # If the errors are known to grow with that distance, what measures it for queries.
    measure: Callable[[np.ndarray, int | None], np.ndarray] | None = None


def _held_out(model: ParzenModel, found: Together, refit: Fit, n_threads: int | None) -> Residuals:
    """Holds out one fold after another, until there are enough residuals."""
    rows = found.rows
    folds = dealt(rows, max(N_FOLDS, len(rows.y) // N_RESIDUALS))
    places, means, nearest = [np.zeros(0, np.intp)], [rows.y[:0]], [np.zeros(0)]
    for fold in range(folds.max() + 1):
        if sum(map(len, places)) >= N_RESIDUALS * ENOUGH:
            break
        if len(test := np.flatnonzero(folds == fold)):
            train = found.take(np.flatnonzero(folds != fold))
            other = refit(
                train.rows._replace(groups=train.rows.groups if train.is_named else None),
                model.schema,
                False,
            )
            places.append(test)
            means.append(other.means(rows.X[test], n_threads))
            nearest.append(replace(model, store=other.store).nearest(rows.X[test], n_threads))
    tested, predictions = rows.take(np.concatenate(places)), np.vstack(means)
    return Residuals(
        tested._replace(y=np.c_[predictions, tested.y - predictions]), np.concatenate(nearest)
    )


def _revisited(
    model: ParzenModel, twins: TwinSums, has_replicates: bool, n_threads: int | None
) -> Rows:
    """Some rows that have twins, each predicted with those left in; targets as in `Residuals`.

    If the targets at a place ever differ, rows that are equal in their targets too are mere copies.
    """
    rows = model.store.rows
    first, copies = distinct_rows(comparable(rows, model.schema.coded), rows.y)
    some = first[:: len(first) // (N_FOLDS * N_RESIDUALS) + 1]
    if not has_replicates:
        copies = np.arange(len(copies))
    some = some[
        twins.sums(rows.X[some], None, n_threads)[0] > np.bincount(copies)[copies[some]] + 0.5
    ]
    some = some[:: len(some) // N_RESIDUALS + 1]
    predictions = np.empty_like(rows.y[some])
    for fold in range(min(N_FOLDS, len(some))):
        test = some[fold::N_FOLDS]
        others = Store(rows.take(np.flatnonzero(~np.isin(copies, copies[test]))))
        predictions[fold::N_FOLDS] = replace(model, store=others).means(rows.X[test], n_threads)
    tested = rows.take(some)
    # Within a place, a held-out prediction mirrors its residual. The whole model's does not.
    y = np.c_[model.means(tested.X, n_threads), tested.y - predictions]
    return tested._replace(y=y, groups=np.arange(len(some)))


def _bounds(found: Together) -> np.ndarray:
    """By (end, target): an extreme at which unrelated rows pile up, as costs do at 0; else none."""
    y, codes = found.rows.y, found.twins.codes
    return np.array(
        [
            [
                end if len(np.unique(codes[own == end])) > 2 else endless
                for own, end in zip(y.T, ends, strict=True)
            ]
            for ends, endless in ((y.min(axis=0), -np.inf), (y.max(axis=0), np.inf))
        ]
    )


class Quantiles:
    """`known` are the model's held-out residuals, if it keeps them."""

    def __init__(
        self, model: ParzenModel, refit: Fit, n_threads: int | None, known: Residuals | None = None
    ) -> None:
        coded = model.schema.coded
        found = together(without_identifiers(model.store.rows, coded), coded, n_threads)
        rows, nearest, self.measure = known or _held_out(model, found, refit, n_threads)
        if not len(nearest):
            raise ValueError(
                "Quantiles need at least two distinct training rows, to measure errors on. They "
                "must be in different groups, and neither may weigh next to nothing."
            )
        self.model, self.usual = model, usual_distance(nearest)
        self.spreads = mean_and_spread(found.rows.y, found.rows.weights)[1]
        self.bounds, n_targets = _bounds(found), len(self.spreads)
        if known:  # such a model keeps its targets' sign
            is_signed = np.array([found.rows.y.min(axis=0) >= 0, found.rows.y.max(axis=0) <= 0])
            self.bounds[is_signed & np.isinf(self.bounds)] = 0

        def laws(rows: Rows) -> list[Errors]:
            schema = replace(model.schema, n_columns=rows.X.shape[1] + 1)
            each = (rows._replace(y=rows.y[:, k::n_targets]) for k in range(n_targets))
            return [Errors(own, schema, refit, n_threads) for own in each]

        rows = rows._replace(X=self._beside(rows.X, nearest)).take(rows.weights > 0)
        self.laws, self.trust, X = [laws(rows)], 0.0, model.store.rows.X
        if not found.is_named and found.twins.codes.max() + 1 < found.observations.sum():
            self.twins = TwinSums(X, X[:, :0], np.ones(len(X)), found.twins.unit_scale, coded)
            has_replicates = found.places.max() + 1 < len(found.places)
            if (n := len((rows := _revisited(model, self.twins, has_replicates, n_threads)).y)) > 1:
                self.laws.append(laws(rows))
                share = min(n / len(found.places), 1)  # n also counts rows that weigh nothing
                self.trust = max(share, -np.expm1(-((n / FEW_REVISITS) ** 2)))

    def _beside(self, X: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """What the size of an error at a new place may depend on."""
        return np.c_[X, np.log(nearest)] if self.measure else X

    def __call__(self, X: np.ndarray, quantiles: np.ndarray, n_threads: int | None) -> np.ndarray:
        """By (row, quantile, target)."""
        means = self.model.means(X, n_threads)
        nearest = (self.measure or self.model.nearest)(X, n_threads)
        steps, *at_twins = (
            np.dstack(
                [law(cells, m, quantiles, n_threads) for law, m in zip(own, means.T, strict=True)]
            )
            for own, cells in zip(self.laws, (self._beside(X, nearest), X), strict=False)
        )
        if at_twins:
            is_known = self.twins.sums(X, None, n_threads)[0] > 0.5
            steps[is_known] += self.trust * (at_twins[0] - steps)[is_known]
        # Far from the data, as little is known as before any was seen.
        lost = 1 - nearness(nearest, self.usual)
        wide = np.multiply.outer(lost, np.outer(ndtri(quantiles), self.spreads))
        return (means[:, None] + steps + wide).clip(*self.bounds)


class Errors:
    """The law of one target's residuals. The rows' targets are a prediction and its residual."""

    def __init__(self, rows: Rows, schema: Schema, refit: Fit, n_threads: int | None) -> None:
        predictions, residuals = rows.y.T
        # No row may be so light that the search drops it, or one group might be all that is left.
        rows = rows._replace(
            weights=np.maximum(rows.weights, 10 * NEGLIGIBLE * rows.weights.mean())
        )
        roots = np.sqrt(abs(residuals))  # nearly normal, where the sizes themselves are skewed
        sizes = rows._replace(X=np.c_[rows.X, predictions], y=roots[:, None])
        self.sizes = refit(sizes, schema, True)
        self.least = LEAST_SCALE * np.average(roots**2, weights=rows.weights) + 1e-300
        scaled = residuals / self._scales(self.sizes.held_out_means(n_threads))

        order, ranks = np.argsort(scaled), np.argsort(np.argsort(predictions))
        anchors = np.linspace(0, len(ranks) - 1, N_ANCHORS)
        near = np.exp(-np.square((ranks - anchors[:, None]) / NEAR_ROWS) / 2)
        weights = (near + POOLED_ROWS / len(ranks)) * rows.weights
        self.anchors = np.interp(anchors, range(len(ranks)), np.sort(predictions))
        self.scaled = scaled[order]
        # The k-th of n values has k / (n + 1) of new ones below it.
        ends = 1 / np.array([effective_size(own) for own in weights])[:, None]
        shares = weights[:, order] / weights.sum(axis=1, keepdims=True)
        self.levels = (shares.cumsum(axis=1) - shares / 2 + ends / 2) / (1 + ends)

    def _scales(self, roots: np.ndarray) -> np.ndarray:
        return np.square(roots[:, 0]) + self.least

    def __call__(
        self, X: np.ndarray, means: np.ndarray, quantiles: np.ndarray, n_threads: int | None
    ) -> np.ndarray:
        """Quantiles of the residuals at some rows, whose predictions are `means`."""
        scales = self._scales(self.sizes.means(np.c_[X, means], n_threads))
        table = np.array([np.interp(quantiles, levels, self.scaled) for levels in self.levels])
        return scales[:, None] * np.column_stack(
            [np.interp(means, self.anchors, own) for own in table.T]
        )

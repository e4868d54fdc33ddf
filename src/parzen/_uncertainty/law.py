"""The law of one target, given its prediction m and the scale s of its errors.

It is a Parzen mean over held-out rows whose m and s rank about as the query's do. Such a row either
*moves*, to the query's m + s × its own scaled error, or *stays* at its own target. Rows that stay
give atoms, gaps and branches. The share that stays is chosen by held-out loss: one for the largest
pile of equal targets, one for the other piles, and one for the rest.

Both parts are tabled at a grid of anchors, so a query's cost does not grow with the rows. Past
the last anchor of s is one more, with a normal law, for errors that no held-out row has shown.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import expit, ndtr

from parzen._core.dense import single
from parzen._core.laws import evaluated
from parzen._core.runtime import thread_count
from parzen._data.summaries import effective_size
from parzen._uncertainty.anchors import N_ANCHORS, Anchors, Cells, Sample, places_among, quantiles

POOLED_ROWS = 10.0  # what all the errors together count for, beside those near an anchor
ERROR_LEVELS = np.r_[0, expit(np.linspace(-7, 7, 41)), 1]  # at which the scaled errors have knots
TAIL_STEPS = np.array([1, 3, 6])  # knots beyond the last error, in units of its exponential tail
N_VALUES, N_GAPS = 96, 12  # knots among the targets, beside those of piles; gaps that get two
N_THRESHOLDS = 24  # by which the shares that stay are judged
BETWEEN = 4.0  # on errors between thresholds, which are smaller but alone show a gap that is filled
PRIORS, PRIOR_ROWS = np.array([0, 1, 1]), 0.02  # those shares until rows speak, and their pull
# A share within this of 0 or 1 is taken to be so. A little staying would only blur the tails, and a
# little moving the atoms.
MARGIN = 0.25
REACH = 2.0  # from a row to an anchor: in deviations by prediction, and in logarithms by scale
LEAST_STAYING = 0.01  # which is worth a table
DEVIATION = np.sqrt(np.pi / 2)  # of a normal law, over the mean size of its errors
SHARED_ROWS = 512  # below which a second thread costs more than it saves


class Law(NamedTuple):
    """See `_core/laws.pyx`."""

    centres: np.ndarray  # by anchor
    log_scales: np.ndarray
    fixed: np.ndarray
    values: np.ndarray
    moving: np.ndarray
    errors: np.ndarray

    @classmethod
    def learned(cls, sample: Sample, piles: np.ndarray, n_threads: int | None) -> Law:
        """`piles` are targets that may be atoms, the largest first."""
        y, weights, anchors = sample.y, sample.weights, Anchors(sample, n_threads)
        z, is_piled = sample.errors / np.exp(sample.log_scales), np.isin(y, piles)
        by_error = Cells.of(z, np.unique(quantiles(z, weights, ERROR_LEVELS)))
        values = np.union1d(_knots(y, weights), piles)
        by_value = Cells.of(y, np.sort(np.r_[values, piles]), is_piled)

        kernel = anchors.kernel(by_value, 0) * _in_reach(anchors)
        kernel /= kernel.sum(axis=0)
        kinds = is_piled + 1 * np.isin(y, piles[:1])
        staying = _staying(anchors, kernel, kinds, by_value, by_error)[kinds]
        # Where anchors lie over a deviation apart, one's targets cannot stand for a query's.
        gaps = np.interp(anchors.places[0], range(N_ANCHORS[0]), np.gradient(anchors.values[0]))
        staying *= _within(gaps / DEVIATION / np.exp(sample.log_scales))
        staying *= staying > LEAST_STAYING
        used = slice(None if staying.any() else 0)
        fixed = by_value.table(kernel * staying[:, None])[:, 0, used]
        moves = np.maximum(1 - staying, 1e-6)
        moving = by_error.table(anchors.kernel(by_error, POOLED_ROWS, moves))[:, 0]
        moving, errors = _with_tails(moving, by_error.knots, z, weights * moves)
        normal = np.r_[0, ndtr(errors[1:-1] / DEVIATION), 1]
        fixed, moving = _with_anchor(fixed, np.zeros(fixed.shape[1])), _with_anchor(moving, normal)
        centres, log_scales = anchors.values
        return cls(centres, log_scales, fixed, by_value.knots[used], moving, errors)

    def __call__(
        self,
        centres: np.ndarray,
        deviations: np.ndarray,
        untested: np.ndarray | float,
        asked: np.ndarray,
        is_inverse: bool,
        n_threads: int | None,
    ) -> np.ndarray:
        """By (query, asked). `untested` is the share of each variance that takes the normal law.
        Rows cease to stay for a query that lies over a deviation past all the anchors."""
        scales = deviations / DEVIATION
        beyond = abs(centres - centres.clip(*self.centres[[0, -1]])) / deviations
        by_scale = places_among(np.log(scales), self.log_scales)
        by_scale += untested * (len(self.log_scales) - by_scale)
        return evaluated(
            *self[2:],
            np.array([places_among(centres, self.centres), by_scale]),
            centres,
            scales,
            np.exp(-np.square((beyond - 1).clip(0, 25))),
            asked,
            is_inverse,
            thread_count(n_threads) if len(centres) > SHARED_ROWS else 1,
        )


def _knots(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Quantiles, and both ends of the widest gaps, across which a cell would spread its rows."""
    distinct = np.unique(y)
    widest = np.argsort(-np.diff(distinct), kind="stable")[:N_GAPS]
    even = quantiles(y, weights, np.linspace(0, 1, N_VALUES))
    return np.r_[even, distinct[widest], distinct[widest + 1]]


def _in_reach(anchors: Anchors) -> np.ndarray:
    """By (row, anchor), whether the one's target can stand for the other's. Ranks hide gaps."""
    centres, log_scales = anchors.sample.centres[:, None], anchors.sample.log_scales[:, None]
    first = _within(abs(centres - anchors.values[0]) / (REACH * DEVIATION * np.exp(log_scales)))
    second = _within(abs(log_scales - anchors.values[1]) / REACH)
    return (first[:, :, None] * second[:, None]).reshape(len(centres), -1)


def _within(x: np.ndarray) -> np.ndarray:
    """A smooth step, from 1 to nearly 0 as x passes 1."""
    return np.exp(-np.square(np.square(x.clip(max=3))))


def _with_anchor(table: np.ndarray, last: np.ndarray) -> np.ndarray:
    """By (anchor, anchor, knot), with one more anchor of the scale."""
    table = table.reshape(*N_ANCHORS, len(last))
    return single(np.hstack((table, np.tile(last, (len(table), 1, 1)))))


def _staying(
    anchors: Anchors, kernel: np.ndarray, kinds: np.ndarray, by_value: Cells, by_error: Cells
) -> np.ndarray:
    """By kind of row, the share that stays. Brier's score is quadratic in it, for lying below
    some thresholds and for lying between them."""
    y, errors, _, log_scales, weights, _ = (own[anchors.judged, None] for own in anchors.sample)
    truth, last = by_value.below(anchors.judged), len(by_error.knots) - 1
    levels = np.average(truth, axis=0, weights=weights[:, 0])
    ranks = levels[:-1].searchsorted((np.arange(N_THRESHOLDS) + 0.5) / N_THRESHOLDS)
    knots = np.sort(np.r_[ranks, (ranks - 1).clip(0)])  # so that an atom is seen from both sides
    places = places_among((by_value.knots[knots] - y + errors) / np.exp(log_scales), by_error.knots)
    left, totals = places.astype(np.intp), anchors.held_out(kernel, by_error)[:, -1:] + 1e-12

    misses, changes = truth[:, knots], np.zeros((len(PRIORS), *left.shape))
    for kind in np.unique(kinds):
        own = kernel * (kinds == kind)[:, None]
        table = anchors.held_out(own, by_error) / totals
        low, high = (np.take_along_axis(table, at.clip(max=last), 1) for at in (left, left + 1))
        misses -= (moved := low + (places - left) * (high - low))
        changes[kind] = anchors.held_out(own, by_value)[:, knots] / totals - moved
    misses, changes = (
        np.concatenate((own, BETWEEN * np.diff(own)), axis=-1) for own in (misses, changes)
    )
    roots = np.sqrt(weights / len(knots))
    A, b = (changes * roots).reshape(len(PRIORS), -1), (misses * roots).ravel()
    root = np.linalg.cholesky(A @ A.T + PRIOR_ROWS * np.eye(len(PRIORS)))
    aims = np.linalg.solve(root, A @ b + PRIOR_ROWS * PRIORS)
    return ((lsq_linear(root.T, aims, (0, 1), "bvls").x - MARGIN) / (1 - 2 * MARGIN)).clip(0, 1)


def _with_tails(
    table: np.ndarray, knots: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Beyond each end of n errors lie 1 / (n + 1) of new ones. They fall off as the errors do from
    their outer fifth to their outer fiftieth, or a tenth as fast as over their middle."""
    share = 1 / (max(min(effective_size(weights), weights.sum()), 2) + 1)
    low, middle, high = np.diff(quantiles(errors, weights, np.array([0.02, 0.2, 0.8, 0.98])))
    low, high = np.array([low, high]) / np.log(10) + middle / 10 + 1e-3
    beyond = np.tile(share * np.r_[np.exp(-TAIL_STEPS[:-1]), 0], (len(table), 1))
    table = np.hstack((beyond[:, ::-1], share + (1 - 2 * share) * table, 1 - beyond))
    return table, np.r_[knots[0] - low * TAIL_STEPS[::-1], knots, knots[-1] + high * TAIL_STEPS]

"""Numbers: outputs are standardised targets on the scale of their link, and are averaged there.

The link is knee × arcsinh(y / knee), a logarithm beyond the knee. An infinite knee is no link.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from parzen._committee.tasks.base import (
    ABOVE,
    BELOW,
    GAIN,
    GAIN_SPREAD,
    LEAST_GAIN,
    PER_REACH,
    UNCALIBRATED,
    KernelMoves,
    KernelOutputs,
    Misfit,
    Task,
)
from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread
from parzen._data.warps import Warp
from parzen._data.weights import HEAVY, evened
from parzen._model.influence import KernelInfluence
from parzen._model.placement import Placement
from parzen._model.regression import Regression

LEAST_NOISE = 1e-9  # of the targets' variance, so that an exact fit stays well conditioned
FALSE_OVERSHOOTS = 8.0  # held-out outputs wrongly past an end, at which 1/e of an overshoot is kept
LONG_TAIL = 0.2  # a tail longer than a normal one by this share keeps 1/e of an overshoot
NUDGE = 1e-3  # of a deviation: a change in a target that is small, yet far above rounding
LARGEST_CORRECTION = 3.0  # in the targets' deviations: no held-out mean is farther off


def linked(y: np.ndarray, knees: np.ndarray, inverse: bool = False) -> np.ndarray:
    """Targets, along the last axis, on the scale of their links; or back from it."""
    if not (is_bent := np.isfinite(knees)).any():
        return y
    y, warp = y.copy(), Warp(np.zeros(is_bent.sum()), knees[is_bent])
    with np.errstate(over="ignore"):
        y[..., is_bent] = (warp.inverse if inverse else warp)(y[..., is_bent])
    return np.nan_to_num(y, copy=False)


@dataclass(frozen=True, eq=False)
class Numbers(Task):
    """`mean` and `unit` are on the scale of the links, as are the targets that methods take."""

    unit: np.ndarray
    knees: np.ndarray
    summary: np.ndarray  # the least, mean and greatest target, in the user's units
    shortness: np.ndarray  # by (end, target): 1 unless that tail is longer than a normal law's

    @classmethod
    def of(cls, rows: Rows, knees: np.ndarray) -> Numbers:
        """From rows in the user's units."""
        mean, spread = mean_and_spread(linked(rows.y, knees), evened(rows))
        centre, deviation = mean_and_spread(rows.y, rows.weights)
        summary = np.array([rows.y.min(axis=0), centre, rows.y.max(axis=0)])
        normal = deviation * np.sqrt(2 * np.log(len(rows.y) + 1))  # the farthest of so many draws
        lengths = (abs(summary[::2] - centre) / np.maximum(normal, 1e-300)).clip(1, 100)
        return cls(mean, spread, knees, summary, np.exp(-np.square((lengths - 1) / LONG_TAIL)))

    @property
    def rank(self) -> int:
        return len(self.mean)

    @property
    def spread(self) -> np.ndarray:
        return np.eye(self.rank)

    def values(self, y: np.ndarray) -> np.ndarray:
        return (y - self.mean) / np.where(self.unit > 0, self.unit, np.inf)

    def expected(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def curvature(self, expected: np.ndarray, steps: np.ndarray | None = None) -> np.ndarray:
        return np.ones(len(expected)) if steps is None else np.square(steps).sum(axis=1)

    def noise(self, squares: float, freedom: float) -> float:
        return max(squares / max(freedom, 1), LEAST_NOISE)

    @property
    def frequencies(self) -> np.ndarray:
        return np.zeros(0)

    def corrigible(self, most: int) -> np.ndarray:
        return np.arange(min(self.rank, most))

    def stakes(self, fits: np.ndarray) -> np.ndarray:
        """The slope of the inverse link: on a logarithm's scale, large targets matter more."""
        own = slice(fits.shape[1])
        sizes = ((self.mean[own] + self.unit[own] * fits) / self.knees[own]).clip(-300, 300)
        slopes = np.cosh(sizes) / np.hypot(1, self.summary[1, own] / self.knees[own])
        return np.minimum(slopes.mean(axis=1), HEAVY)

    def kernel_outputs(
        self, placement: Placement, rows: Rows, ridge: float | None
    ) -> KernelOutputs:
        fit = Regression(placement.layer(rows), rows, placement.kernel, ridge)
        return lambda X, n_threads: self.outputs_of(
            fit.predict(X, n_threads).clip(*fit.target_range).T
        )

    def outputs_of(self, answers: np.ndarray) -> np.ndarray:
        return self.values(answers.T).T

    def tempered(self, outputs: np.ndarray, variances: Any) -> np.ndarray:
        return outputs

    def calibration(
        self, outputs: np.ndarray, ends: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """One gain for all targets. A member keeps its overshoots unless they proved false, as
        they do where targets pile up at a bound; or unless that end is the tip of a long tail,
        past which a wrong answer would outweigh all the right ones."""
        values, calibration = self.values(y).T, np.outer(UNCALIBRATED, np.ones(self.rank))
        for setting, sign, end in zip((BELOW, ABOVE), (-1, 1), ends, strict=True):
            is_past, is_true = (sign * (own - end) > 0 for own in (outputs, values))
            n_false = (is_past * np.where(is_true, -1, 1)).sum(axis=1)
            calibration[setting] = np.exp(-np.square(n_false.clip(0) / FALSE_OVERSHOOTS))
        calibration[[BELOW, ABOVE]] *= self.shortness
        outputs = self.calibrated(outputs, ends, calibration)
        squares, products = ((own * outputs).mean(axis=0) @ weights for own in (outputs, values))
        noise = np.square(outputs - values).mean(axis=0) @ weights / max(weights.sum(), 1e-300)
        prior = noise / GAIN_SPREAD**2 + 1e-300
        calibration[GAIN] = np.clip((products + prior) / (squares + prior), LEAST_GAIN, 1)
        calibration[PER_REACH] = 1 / abs(outputs).max(axis=1, initial=1e-9)
        return calibration

    def calibrated(
        self, outputs: np.ndarray, ends: np.ndarray, calibration: np.ndarray
    ) -> np.ndarray:
        inside = outputs.clip(*ends)
        kept = np.where(outputs < inside, calibration[BELOW, :, None], calibration[ABOVE, :, None])
        outputs = inside + kept * (outputs - inside)
        tested = outputs / np.maximum(abs(outputs) * calibration[PER_REACH, :, None], 1)
        return outputs - (1 - calibration[GAIN, :, None]) * tested

    def poolable(self, y: np.ndarray) -> np.ndarray:
        return linked(y, self.knees, inverse=True) - self.summary[1]

    def observed(self, means: np.ndarray) -> np.ndarray:
        return self.values(linked(means.T + self.summary[1], self.knees)).T

    def mixed(self, calibrated: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return (calibrated * shares[:, None]).sum(axis=0)

    def misfit(self, calibrated: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Misfit:
        errors = calibrated - self.values(y).T
        moments = np.einsum("atn,btn->abn", errors, errors) * weights

        def misfit(shares: np.ndarray) -> tuple[float, np.ndarray]:
            products = (moments * shares).sum(axis=1)
            total = (products * shares).sum() + 1e-100
            return weights.sum() / 2 * np.log(total), products * (weights.sum() / total)

        return misfit

    def correction(self, mixed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A mean on the scale of a link is not the mean. This shift makes the totals agree.

        Rows count by the inverse root of their size, or the few largest would decide it alone.
        """
        sizes = ((self.mean + self.unit * mixed.T) / self.knees).T.clip(-300, 300)

        def excess(shift: float, t: int) -> float:
            fits = self.mean[t] + self.unit[t] * (mixed[t] + shift)
            found, wanted = np.sinh((np.array([fits, y[:, t]]) / self.knees[t]).clip(-300, 300))
            return (found - wanted) @ (weights / np.sqrt(np.cosh(sizes[t])))

        shifts = np.zeros(self.rank)
        for t in np.flatnonzero(np.isfinite(self.knees)).tolist():
            if excess(-LARGEST_CORRECTION, t) < 0 < excess(LARGEST_CORRECTION, t):
                shifts[t] = brentq(excess, -LARGEST_CORRECTION, LARGEST_CORRECTION, (t,))
        return shifts

    def corrected(self, mixed: np.ndarray, correction: np.ndarray) -> np.ndarray:
        return mixed + correction[:, None]

    def losses(self, mixed: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.square(mixed - self.values(y).T).mean(axis=0)

    def answers(self, mixed: np.ndarray) -> np.ndarray:
        """A target of one sign keeps it."""
        with np.errstate(over="ignore"):
            means = np.nan_to_num(self.mean + self.unit * mixed.T)
        low, _, high = self.summary
        return -_signed(-_signed(linked(means, self.knees, inverse=True), low), -high).T

    def unanswered(self, answers: np.ndarray) -> np.ndarray:
        return self.values(linked(answers.T, self.knees)).T

    @property
    def prior(self) -> np.ndarray:
        return self.summary[1, :, None]

    def changes(self, y: np.ndarray, turns: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        return np.full(y.shape, NUDGE), self.poolable(y + NUDGE * self.unit) - self.poolable(y)

    def shares(self, before: np.ndarray, after: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The mean over the targets that vary."""
        nudges = self.changes(y, None)[1]
        slopes = (after - before).T / np.where(nudges > 0, nudges, np.inf)
        return slopes.sum(axis=1) / max(np.count_nonzero(self.unit), 1)

    def growth(self, y: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        return self.values(y) * shifts

    def kernel_moves(self, kernel: KernelInfluence, x: np.ndarray) -> KernelMoves:
        weights = kernel.weights(x)
        fits = weights @ kernel.rows.y
        is_free = (fits >= kernel.rows.y.min(axis=0)) & (fits <= kernel.rows.y.max(axis=0))
        return lambda rows, changes: (weights[rows, None] * changes * is_free).T


def _signed(means: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Below a least target m ≥ 0, a mean y becomes m² / (2m − y), which joins smoothly at m."""
    if not (is_below := (means < low) & (low >= 0)).any():
        return means
    with np.errstate(all="ignore"):
        curved = np.maximum(low / (2 - means / low), np.minimum(low, np.finfo(float).tiny))
    return np.where(is_below, curved, means)

"""One blend of the members near the rows, one far from them, and a gate between the two.

Each member is calibrated, and weighed by a posterior mean and not a best fit, so a few rows cannot
make the weights extreme. The far blend's share of an answer is a logistic curve in the logarithm
of the query's distance to the rows. All of it is fitted to held-out outputs. As far as a query is
unknown, the Parzen member answers alone.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from parzen._committee.panel import FAR, MARGINAL, NEAR, Asked, Seat
from parzen._committee.tasks import Task
from parzen._committee.tasks.base import TEMPER
from parzen._data.rows import Rows, joined

LEAST_WEIGHT = 0.02  # below which a member is left out
# So is one that does not pay for its time. It must save up to this share of the held-out loss, and
# half of that if it sums so many kernels for a query.
DEAREST, HALF_PRICE = 0.005, 50_000
UNSURE = 2.0  # rows' worth of loss are added to what it saves, so that a few rows drop no member
# A gate's normal priors: its middle lies about where so many near rows do, within one factor of e
# in the distance; and its slope is about that, within a factor of two.
USUAL, STEEPNESS, STEEPNESS_SPREAD = 0.95, 4.0, 0.7
# For the gate, a far row counts so many times a near one if it lies beyond all of those, and less
# by that power of the share that it lies beyond. A query that looks ordinary is taken to be so.
FAR_ODDS, FAR_POWER = 4.0, 4
# If strangers lie among the rows, a query's distance says nothing. Far rows count in full only once
# they lie beyond this much more than half of the near ones, on average.
TOLD_APART = 0.15
SHUT = 0.1  # of the logistic curve is cut off each end, so that most queries meet one blend alone


class HeldOut(NamedTuple):
    """The members' outputs for rows that they had not seen. Rows lie along the last axis."""

    outputs: dict[Seat, np.ndarray]  # by (target, row)
    ends: np.ndarray  # of the values that each was fitted to, by (end, target, row)
    distances: np.ndarray  # logarithms
    rows: Rows  # with weights that add up to the number of independent rows that they are worth


class Blend(NamedTuple):
    weights: dict[Seat, float]  # none of which is 0
    calibrations: dict[Seat, np.ndarray]
    correction: np.ndarray

    def __call__(self, task: Task, outputs: dict[Seat, np.ndarray], ends: np.ndarray) -> np.ndarray:
        return task.corrected(self.mixed(task, outputs, ends), self.correction)

    def alone(self, seat: Seat) -> Blend:
        return self._replace(weights={seat: 1.0})

    def mixed(self, task: Task, outputs: dict[Seat, np.ndarray], ends: np.ndarray) -> np.ndarray:
        """What further mixtures are judged by. A link's correction would look like a bias there."""
        calibrated = [
            task.calibrated(outputs[seat], ends, self.calibrations[seat]) for seat in self.weights
        ]
        shares = np.array(list(self.weights.values()))[:, None]
        return task.mixed(np.array(calibrated), shares)


class Gate(NamedTuple):
    middle: float
    steepness: float

    def __call__(self, distances: np.ndarray) -> np.ndarray:
        """The far blend's share."""
        shares = expit(self.steepness * (distances - self.middle))
        return np.minimum(np.maximum((shares - SHUT) / (1 - 2 * SHUT), 0), 1)


class Blends(NamedTuple):
    near: Blend
    far: Blend
    marginal: Blend  # the Parzen member alone, which can leave a column out exactly
    gate: Gate

    def shares(self, distances: np.ndarray, unknown: np.ndarray | float = 0.0) -> np.ndarray:
        """By (blend, query). `unknown` is the share of the distance between rows that lies in the
        query's unknown cells."""
        far = self.gate(distances)
        return np.array([(1 - unknown) * (1 - far), (1 - unknown) * far, unknown + 0 * far])

    def held_out(self, task: Task, held: HeldOut) -> np.ndarray:
        return self(task, held.outputs, held.ends, self.shares(held.distances))

    def asked(self, shares: np.ndarray) -> Asked:
        """The queries in whose answers each seat has a say."""
        masks: dict[Seat, np.ndarray] = {}
        for blend, has_say in zip(self[:3], shares > 0, strict=True):
            for seat in blend.weights if has_say.any() else ():
                masks[seat] = has_say | masks.get(seat, False)
        return {seat: slice(None) if own.all() else own for seat, own in masks.items()}

    def __call__(
        self, task: Task, outputs: dict[Seat, np.ndarray], ends: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        if not shares.size:
            return np.zeros((len(task.mean), 0))
        has_say = shares.any(axis=1)
        answers = [blend(task, outputs, ends) for blend in compress(self[:3], has_say)]
        return answers[0] if len(answers) == 1 else task.mixed(np.array(answers), shares[has_say])


def learn_blend(task: Task, held: HeldOut, n_kernels: dict[Seat, int]) -> Blend:
    """Of some seats, each of which sums so many kernels for a query."""
    y, weights = held.rows.y, held.rows.weights
    calibrations = {
        seat: task.calibration(held.outputs[seat], held.ends, y, weights) for seat in n_kernels
    }
    calibrated = {
        seat: task.calibrated(held.outputs[seat], held.ends, own)
        for seat, own in calibrations.items()
    }
    shares, mixed = _weighed(task, calibrated, held.rows)
    for seat in sorted(n_kernels, key=n_kernels.__getitem__, reverse=True):
        price = DEAREST * n_kernels[seat] / (n_kernels[seat] + HALF_PRICE)
        if seat in shares and len(shares) > 1 and price * weights.sum() > UNSURE:
            rest = {other: calibrated[other] for other in shares if other != seat}
            without = _weighed(task, rest, held.rows)
            before, after = (task.losses(own, y) @ weights for own in (mixed, without[1]))
            if after < before * (1 + price - UNSURE / weights.sum()):
                shares, mixed = without
    return Blend(shares, calibrations, task.correction(mixed, y, weights))


def gated(task: Task, near: Blend, far: Blend, held: dict[str, HeldOut]) -> Blends:
    return Blends(near, far, near.alone(MARGINAL), _gate(task, near, far, held[NEAR], held[FAR]))


def _weighed(
    task: Task, by_seat: dict[Seat, np.ndarray], rows: Rows
) -> tuple[dict[Seat, float], np.ndarray]:
    """The weights of some calibrated outputs, and their mixture."""
    calibrated = np.array(list(by_seat.values()))
    counts = np.array([seat.kind.prior_count for seat in by_seat])
    misfit = task.misfit(calibrated, rows.y, rows.weights)

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        """With Dirichlet's prior, whose mode in these coordinates is its mean."""
        shares = softmax(x)
        loss, slopes = misfit(shares[:, None])
        slopes = TEMPER * slopes.sum(axis=1) * shares - counts
        return TEMPER * loss - counts @ np.log(shares), slopes - shares * slopes.sum()

    bounds = [(-20, 20)] * len(counts)
    shares = softmax(
        minimize(objective, np.log(counts), jac=True, method="L-BFGS-B", bounds=bounds).x
    )
    shares *= shares >= LEAST_WEIGHT
    shares /= shares.sum()
    weights = {seat: share for seat, share in zip(by_seat, shares.tolist(), strict=True) if share}
    return weights, task.mixed(calibrated, shares[:, None])


def _gate(task: Task, near: Blend, far: Blend, singly: HeldOut, clustered: HeldOut) -> Gate:
    """If nothing could be held out, the near blend serves within a kernel's width."""
    sizes = np.array([singly.rows.weights.sum(), clustered.rows.weights.sum()])
    if not sizes.all():
        return Gate(0.0, STEEPNESS)
    both = [
        [blend.mixed(task, held.outputs, held.ends) for blend in (near, far)]
        for held in (singly, clustered)
    ]
    beyond = np.searchsorted(np.sort(singly.distances), clustered.distances) / len(singly.distances)
    odds = FAR_ODDS * np.clip((beyond.mean() - 0.5) / TOLD_APART, 0, 1) ** 2
    weights = np.sqrt(sizes.prod()) * np.concatenate(
        [
            singly.rows.weights / sizes[0],
            clustered.rows.weights / sizes[1] * odds * beyond**FAR_POWER,
        ]
    )
    misfit = task.misfit(
        np.concatenate(both, axis=2), joined(singly.rows, clustered.rows).y, weights
    )
    distances = np.r_[singly.distances, clustered.distances]
    usual = np.quantile(singly.distances, USUAL)

    def gate(x: np.ndarray) -> Gate:
        return Gate(float(usual + x[0]), float(STEEPNESS * np.exp(STEEPNESS_SPREAD * x[1])))

    def objective(x: np.ndarray) -> float:
        shares = gate(x)(distances)
        return TEMPER * misfit(np.array([1 - shares, shares]))[0] + x @ x / 2

    return gate(minimize(objective, np.zeros(2), method="L-BFGS-B", bounds=[(-8, 8), (-2, 2)]).x)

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

from parzen._committee.panel import FAR, MARGINAL, NEAR, Seat
from parzen._committee.tasks import Task
from parzen._committee.tasks.base import TEMPER
from parzen._data.rows import Rows, joined

LEAST_WEIGHT = 0.02  # below which a member is not worth its time, and is left out
# A gate's normal priors: its middle lies about where so many near rows do, within one factor of e
# in the distance; and its slope is about that, within a factor of two.
USUAL, STEEPNESS, STEEPNESS_SPREAD = 0.95, 4.0, 0.7
# For the gate, a far row counts so many times a near one if it lies beyond all of those, and less
# by that power of the share that it lies beyond. A query that looks ordinary is taken to be so.
FAR_ODDS, FAR_POWER = 4.0, 4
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

    def seats(self, shares: np.ndarray) -> list[Seat]:
        """Those that have a say."""
        blends = compress(self[:3], shares.any(axis=1))
        return list({seat: None for blend in blends for seat in blend.weights})

    def __call__(
        self, task: Task, outputs: dict[Seat, np.ndarray], ends: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        if not shares.size:
            return np.zeros((len(task.mean), 0))
        has_say = shares.any(axis=1)
        answers = [blend(task, outputs, ends) for blend in compress(self[:3], has_say)]
        return answers[0] if len(answers) == 1 else task.mixed(np.array(answers), shares[has_say])


def learn_blends(task: Task, held: dict[str, HeldOut]) -> Blends:
    near, far = (_blend(task, held[scale], scale) for scale in (NEAR, FAR))
    return Blends(near, far, near.alone(MARGINAL), _gate(task, near, far, held[NEAR], held[FAR]))


def _blend(task: Task, held: HeldOut, scale: str) -> Blend:
    y, weights = held.rows.y, held.rows.weights
    outputs = {seat: own for seat, own in held.outputs.items() if seat.scale == scale}
    calibrations = {
        seat: task.calibration(own, held.ends, y, weights) for seat, own in outputs.items()
    }
    calibrated = np.array(
        [task.calibrated(outputs[s], held.ends, calibrations[s]) for s in outputs]
    )
    counts = np.array([seat.kind.prior_count for seat in outputs])
    misfit = task.misfit(calibrated, y, weights)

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
    return Blend(
        {seat: share for seat, share in zip(outputs, shares.tolist(), strict=True) if share},
        calibrations,
        task.correction(task.mixed(calibrated, shares[:, None]), y, weights),
    )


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
    weights = np.sqrt(sizes.prod()) * np.concatenate(
        [
            singly.rows.weights / sizes[0],
            clustered.rows.weights / sizes[1] * FAR_ODDS * beyond**FAR_POWER,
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

"""Classes: outputs are logits over the classes' frequencies, and probabilities are mixed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from parzen._committee.tasks.base import (
    BIAS,
    GAIN,
    GAIN_SPREAD,
    LEAST_GAIN,
    TEMPER,
    UNCALIBRATED,
    KernelMoves,
    KernelOutputs,
    Misfit,
    Task,
)
from parzen._data.rows import Rows
from parzen._data.summaries import NO_UNDERFLOW, log_total
from parzen._data.weights import evened
from parzen._model.decision import log_posterior, posterior
from parzen._model.influence import KernelInfluence
from parzen._model.placement import Placement

FLOOR = 1e-3  # on a Parzen probability over its class's frequency: Gaussian tails are too thin
LOGIT_GAIN = 3.0  # about what turns a least-squares fit of classes into logits, for each class
# Standard deviations of normal priors, centred on no correction: factors of 1 and biases of 0.
CLASS_GAIN_SPREAD, BIAS_SPREAD, SHARPNESS_SPREAD = 0.4, 0.7, 0.1
SHORT_AXIS = 32  # classes, with fewer of which NumPy is quicker along the rows than across them
FEW_ROWS = 4  # for each class, at which its own priors are halved: it would learn them by heart
DEVIATIONS = np.linspace(-3, 3, 13)  # of a normal prior, at which a posterior is summed


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """`mean` holds the classes' frequencies."""

    @classmethod
    def of(cls, rows: Rows) -> Classification:
        totals = np.bincount(rows.y, evened(rows))
        return cls(np.maximum(totals / totals.sum(), 1e-300))

    @property
    def rank(self) -> int:
        return max(len(self.mean) - 1, 1)

    @property
    def spread(self) -> np.ndarray:
        """The fits add up to 0. A rare class's are small, as its variance is, so each is divided
        by the root of that."""
        spread = np.eye(len(self.mean))[: self.rank]
        spread[:, -1] -= 1
        return spread * (LOGIT_GAIN / 2 / np.sqrt(self.mean * (1 - self.mean) + 1e-12))

    def values(self, y: np.ndarray) -> np.ndarray:
        return np.equal.outer(y, range(len(self.mean))) - self.mean

    def expected(self, outputs: np.ndarray) -> np.ndarray:
        odds = np.add(outputs.T, self.prior, order="C" if len(self.mean) < SHORT_AXIS else "F")
        odds -= odds.max(axis=0)
        odds = np.exp(odds, out=odds)
        return (odds / odds.sum(axis=0) - self.mean[:, None]).T

    def curvature(self, expected: np.ndarray, steps: np.ndarray | None = None) -> np.ndarray:
        P = expected + self.mean
        if steps is None:
            return (1 + 1e-9 - np.einsum("it,it->i", P, P)) / self.rank
        return np.einsum("it,it->i", P * steps, steps) - np.square(np.einsum("it,it->i", P, steps))

    def noise(self, squares: float, freedom: float) -> float:
        return 1.0

    @property
    def frequencies(self) -> np.ndarray:
        return self.mean

    def corrigible(self, most: int) -> np.ndarray:
        """The heaviest classes. Of two, one is enough."""
        heaviest = np.argsort(-self.mean.astype(np.float32), kind="stable")
        return heaviest[: most if len(heaviest) > 2 else 1]

    def kernel_outputs(
        self, placement: Placement, rows: Rows, ridge: float | None
    ) -> KernelOutputs:
        layer = placement.layer(rows)

        def outputs(X: np.ndarray, n_threads: int | None) -> np.ndarray:
            log_joint = np.empty((len(self.mean), len(X)))
            for block in layer.sums(X, n_threads):
                log_joint[:, block.rows] = placement.log_joint(block, X)
            return self.outputs_of(log_joint)

        return outputs

    def outputs_of(self, answers: np.ndarray) -> np.ndarray:
        return np.log((posterior(answers) / self.mean[:, None] + FLOOR) / (1 + FLOOR))

    def tempered(self, outputs: np.ndarray, variances: Any) -> np.ndarray:
        """MacKay's rule for the mean of a logistic function. A difference of two logits has twice
        the variance of one."""
        if not np.any(variances):
            return outputs
        return (outputs + self.prior) / np.sqrt(1 + np.pi / 4 * variances) - self.prior

    def calibration(
        self, outputs: np.ndarray, ends: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """A bias for each class, and one overall gain times a factor for each class."""
        k, own = len(outputs), (y, np.arange(len(y)))
        spreads = np.repeat([GAIN_SPREAD, CLASS_GAIN_SPREAD, BIAS_SPREAD], [1, k, k])
        spreads[1:] *= len(y) / (len(y) + FEW_ROWS * k)

        def unpack(x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            x = x * spreads
            return 1 + x[0], np.exp(x[1 : k + 1]), x[k + 1 :]

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            overall, factors, biases = unpack(x)
            logs = self.calibrated(outputs, ends, np.array([overall * factors, biases]))
            residuals = np.exp(np.maximum(logs, NO_UNDERFLOW))
            residuals[own] -= 1
            by_gain = (residuals * outputs) @ weights * factors
            gradient = np.r_[by_gain.sum(), overall * by_gain, residuals @ weights] * spreads
            return x @ x / 2 - logs[own] @ weights, gradient + x

        bounds = [((LEAST_GAIN - 1) / GAIN_SPREAD, None)] + [(-6, 6)] * (2 * k)
        options = {"maxiter": 30, "ftol": 1e-6}
        found = minimize(
            objective,
            np.zeros(2 * k + 1),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=options,
        )
        overall, factors, biases = unpack(found.x)
        calibration = np.outer(UNCALIBRATED, np.ones(k))
        calibration[GAIN], calibration[BIAS] = overall * factors, biases
        return calibration

    def calibrated(
        self, outputs: np.ndarray, ends: np.ndarray, calibration: np.ndarray
    ) -> np.ndarray:
        gains, biases = calibration[GAIN, :, None], calibration[BIAS, :, None]
        return log_posterior(outputs * gains + (biases + self.prior))

    def poolable(self, y: np.ndarray) -> np.ndarray:
        return self.values(y)

    def observed(self, means: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(means + self.mean[:, None], 1e-300))

    def mixed(self, calibrated: np.ndarray, shares: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return log_total(calibrated + np.log(shares[:, None]))

    def misfit(self, calibrated: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Misfit:
        right = np.exp(calibrated[:, y, np.arange(len(y))]) + 1e-12

        def misfit(shares: np.ndarray) -> tuple[float, np.ndarray]:
            mixed = (shares * right).sum(axis=0)
            return -np.log(mixed) @ weights, right * (-weights / mixed)

        return misfit

    def correction(self, mixed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """What is added to a power of 1 on the probabilities, which mixing has blurred."""
        steps = SHARPNESS_SPREAD * DEVIATIONS
        losses = [self.losses(log_posterior((1 + step) * mixed), y) @ weights for step in steps]
        odds = softmax(-TEMPER * np.array(losses) - np.square(DEVIATIONS) / 2)
        return np.full(len(mixed), odds @ steps)

    def corrected(self, mixed: np.ndarray, correction: np.ndarray) -> np.ndarray:
        return log_posterior(mixed * (1 + correction.mean()))

    def losses(self, mixed: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -mixed[y, np.arange(len(y))]

    def answers(self, mixed: np.ndarray) -> np.ndarray:
        return mixed

    def unanswered(self, answers: np.ndarray) -> np.ndarray:
        outputs = answers - self.prior
        return outputs - outputs.mean(axis=0)

    @property
    def prior(self) -> np.ndarray:
        return np.log(self.mean)[:, None]

    @property
    def n_turns(self) -> int:
        return max(len(self.mean) - 1, 1)

    def changes(self, y: np.ndarray, turns: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """A row is relabelled as the class so many places after the next."""
        k, own = len(self.mean), self.values(y)
        if turns is None:
            changes = (1 - k * (own + self.mean)) / self.n_turns
        else:
            changes = self.values((y + 1 + turns) % k) - own
        return changes, changes

    def shares(self, before: np.ndarray, after: np.ndarray, y: np.ndarray) -> np.ndarray:
        return posterior(before)[y, 0] - posterior(after)[y, np.arange(len(y))]

    def curvatures(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The other classes give way by their shares of the rest of the probability."""
        P = (expected + self.mean).clip(1e-12, 1 - 1e-12)
        squares = np.square(P[:, : len(self.mean) if self.rank > 1 else 1])
        own = np.sqrt(squares) - squares
        rivals = (np.square(P).sum(axis=1, keepdims=True) - squares) * squares / np.square(own)
        curvatures = own * (1 + rivals.clip(1 / self.rank, 1))
        return curvatures, curvatures.sum(axis=0) / own.sum(axis=0)

    def drift(self, shifts: np.ndarray) -> np.ndarray:
        return np.log1p(np.maximum(shifts / self.mean, -0.5))  # or a lone row's would be infinite

    def stretch(self, shifts: np.ndarray) -> np.ndarray | float:
        return np.expm1(-self.drift(shifts) / 2 + shifts / (2 - 2 * self.mean + 1e-12))

    def kernel_moves(self, kernel: KernelInfluence, x: np.ndarray) -> KernelMoves:
        moved = kernel.relabelled(x)
        before = self.outputs_of(moved(np.zeros(1, np.intp), np.zeros((1, len(self.mean)))))
        return lambda rows, changes: self.outputs_of(moved(rows, changes)) - before

"""Calibrates the members' outputs and mixes them, both as held-out rows suggest.

A classifier's members give logits relative to the classes' frequencies. Each gets a gain and a bias
for each class, and their probabilities are averaged. A regression's give centred targets, and each
gets a gain. The weights are a posterior mean and not a best fit, so a few rows cannot make them
extreme.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from parzen._data.summaries import NO_UNDERFLOW, log_total
from parzen._model.decision import log_posterior

MEMBERS = ("parzen", "trend", "pattern_weights")
# Candidate weights are in proportion to the squares of three whole numbers that add up to this.
# Squaring makes the grid finest near a weight of 0.
GRID_STEPS = 20
PRIOR_COUNTS = np.array([0.5, 2, 1])  # Dirichlet's: until the rows say more, the trend is safest
TEMPER = 0.5  # of the log likelihood, since folds share their training rows
LEAST_WEIGHT = 0.02  # below which a member is not worth its time, and is left out
# Standard deviations of normal priors, centred on no correction: factors of 1 and biases of 0.
GAIN_SPREAD, CLASS_GAIN_SPREAD, BIAS_SPREAD, SHARPNESS_SPREAD = 0.3, 0.4, 0.7, 0.1
LEAST_GAIN = 0.02  # so that a member never speaks against its own answer
DEVIATIONS = np.linspace(-3, 3, 13)  # of a normal prior, at which a posterior is summed


class Blend(NamedTuple):
    """Arrays are by member, then by class or target."""

    weights: np.ndarray
    gains: np.ndarray
    biases: np.ndarray
    sharpness: float = 1.0  # a power of the mixed probabilities, which averaging has blurred
    doubt: float = 0.0  # the share left to the frequencies, for classes that were never tested

    def log_probabilities(
        self,
        logits: dict[int, np.ndarray],
        log_frequencies: np.ndarray,
        weights: np.ndarray,
        known: Any = 1.0,
    ) -> np.ndarray:
        """By (class, row), from some members' logits and every member's weight for each row.

        `known` is the share of each row's columns that are known, with which calibration fades.
        """
        stacked, members = np.stack(list(logits.values())), list(logits)
        stacked = stacked * self.gains[members, :, None] + self.biases[members, :, None] * known
        logs = log_posterior(stacked + log_frequencies) + np.log(
            np.maximum(weights[members, None], 1e-300)
        )
        mixed = log_total(logs)
        mixed = log_posterior(mixed + (self.sharpness - 1) * known * mixed)
        if not self.doubt:
            return mixed
        return np.logaddexp(mixed + np.log1p(-self.doubt), log_frequencies + np.log(self.doubt))


def _candidates() -> np.ndarray:
    first, second = np.triu_indices(GRID_STEPS + 1)
    squares = np.square([first, second - first, GRID_STEPS - second])
    return (squares / squares.sum(axis=0)).T


def _posterior_mean(log_likelihoods: np.ndarray) -> np.ndarray:
    weights = (
        softmax(TEMPER * log_likelihoods + np.log(_candidates() + LEAST_WEIGHT / 2) @ PRIOR_COUNTS)
        @ _candidates()
    )
    weights *= weights >= LEAST_WEIGHT
    return weights / weights.sum()


def blend_classes(
    logits: np.ndarray, y: np.ndarray, weights: np.ndarray, log_frequencies: np.ndarray
) -> Blend:
    """`logits` are by (member, class, row). `weights` add up to what the rows are worth."""
    gains, biases = np.stack(
        [_calibration(own, y, weights, log_frequencies) for own in logits], axis=1
    )
    logs = log_posterior(logits * gains[..., None] + biases[..., None] + log_frequencies)
    right = np.exp(logs[:, y, np.arange(len(y))])
    blend = Blend(_posterior_mean(np.log(_candidates() @ right + 1e-12) @ weights), gains, biases)
    mixed = blend.log_probabilities(
        dict(enumerate(logits)), log_frequencies, blend.weights[:, None]
    )
    powers = 1 + SHARPNESS_SPREAD * DEVIATIONS
    scores = [log_posterior(power * mixed)[y, np.arange(len(y))] @ weights for power in powers]
    odds = softmax(TEMPER * np.array(scores) - np.square((powers - 1) / SHARPNESS_SPREAD) / 2)
    return blend._replace(sharpness=float(odds @ powers))


def _calibration(
    logits: np.ndarray, y: np.ndarray, weights: np.ndarray, log_frequencies: np.ndarray
) -> np.ndarray:
    """Each class's gain and bias. The gains are one overall, times a factor for each class."""
    k, own = len(logits), (y, np.arange(len(y)))
    spreads = np.repeat([GAIN_SPREAD, CLASS_GAIN_SPREAD, BIAS_SPREAD], [1, k, k])

    def unpack(x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        x = x * spreads
        return 1 + x[0], np.exp(x[1 : k + 1]), x[k + 1 :]

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        overall, factors, biases = unpack(x)
        logs = log_posterior(
            logits * (overall * factors)[:, None] + biases[:, None] + log_frequencies
        )
        residuals = np.exp(np.maximum(logs, NO_UNDERFLOW))
        residuals[own] -= 1
        by_gain = (residuals * logits) @ weights * factors
        gradient = np.r_[by_gain.sum(), overall * by_gain, residuals @ weights] * spreads
        return x @ x / 2 - logs[own] @ weights, gradient + x

    bounds = [((LEAST_GAIN - 1) / GAIN_SPREAD, None)] + [(-6, 6)] * (2 * k)
    options = {"maxiter": 30, "ftol": 1e-6}
    found = minimize(
        objective, np.zeros(2 * k + 1), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    overall, factors, biases = unpack(found.x)
    return np.array([overall * factors, biases])


def blend_targets(outputs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Blend:
    """`outputs` are by (member, target, row), and `y` by (target, row), both standardised."""
    size = weights.sum()
    squares, products = (((a * outputs).mean(axis=1) @ weights) for a in (outputs, y))
    noise = np.square(outputs - y).mean(axis=1) @ weights / max(size, 1e-300)
    prior = noise / GAIN_SPREAD**2 + 1e-300
    gains = ((products + prior) / (squares + prior)).clip(LEAST_GAIN, 1)
    errors = outputs * gains[:, None, None] - y
    moments = np.einsum("atn,btn,n->ab", errors, errors, weights)
    totals = np.einsum("ca,ab,cb->c", _candidates(), moments, _candidates())
    shares = _posterior_mean(-size / 2 * np.log(np.maximum(totals, 1e-300)))
    return Blend(shares, gains[:, None], np.zeros((len(gains), 1)))

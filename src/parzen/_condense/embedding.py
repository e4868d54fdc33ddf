"""Learns the student's metric, with a trend and a surface beside it, by Adam's method.

With K = (1 + d) exp(−d), the slope of K in d² is −exp(−d) / 2. A row's coordinates and a pattern's
are both their terms times the metric, so each gives it a slope.
"""

import numpy as np

from parzen._committee.tasks import Task
from parzen._core.dense import single
from parzen._core.runtime import checkpoint

BATCH = 256
PASSES, FEWEST_STEPS, MOST_STEPS = 10, 100, 1200  # over the probes
# For the metric, the logarithm of a factor on it, the trend, and α. The last two are in units of
# the trend's error. The metric is slowest, since it is good from the start.
RATES = 0.005, 0.03, 0.01, 0.2
MOMENTUM, MEMORY = 0.9, 0.99
DAMPING = 0.3  # of the usual slope, so that a term which few probes have moves little
WARM_UP = 0.05  # of the steps, while the surface rises from nothing


def learn_metric(
    terms: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    task: Task,
    patterns: np.ndarray,
    metric: np.ndarray,
    coefficients: np.ndarray,
) -> np.ndarray:
    """From a first metric and trend. `patterns` are their terms."""
    if not metric.size:  # no column varies
        return metric
    rng, (n, k) = np.random.default_rng(0), values.shape
    n_steps = min(max(PASSES * n // BATCH, FEWEST_STEPS), MOST_STEPS)
    terms, patterns = single(np.c_[terms, np.ones(n)]), single(patterns)
    errors = values - task.expected(terms @ coefficients)
    unit = np.sqrt(task.noise(np.vdot(errors, errors), errors.size))
    x = [single(own) for own in (metric, np.zeros(1), coefficients, np.zeros((len(patterns), k)))]
    rates = np.multiply(RATES, [1, 1, unit, unit])
    means, squares = ([np.zeros_like(own) for own in x] for _ in range(2))
    for step, rows in enumerate(rng.choice(n, (n_steps, BATCH), p=weights / weights.sum()), 1):
        checkpoint()
        pace = min(step / n_steps / WARM_UP, 1) * (1 - step / (n_steps + 1))
        slopes = _slopes(x, terms[rows], values[rows], patterns, task)
        for own, slope, mean, square, rate in zip(x, slopes, means, squares, rates, strict=True):
            mean += (1 - MOMENTUM) * (slope - mean)
            square += (1 - MEMORY) * (np.square(slope) - square)
            sizes = np.sqrt(square / (1 - MEMORY**step))
            own -= np.float32(rate * pace) * mean / (sizes + DAMPING * sizes.mean() + 1e-30)
    return x[0] * np.exp(x[1])


def _slopes(
    x: list[np.ndarray], terms: np.ndarray, values: np.ndarray, patterns: np.ndarray, task: Task
) -> list[np.ndarray]:
    """Of a batch's loss: in the metric, the log of a factor on it, the trend, and α."""
    metric, log_size, coefficients, alpha = x
    scaled = metric * np.exp(log_size)
    Z, C = terms[:, :-1] @ scaled, patterns @ scaled
    K = Z @ (-2 * C.T)
    K += np.vecdot(C, C)
    K += np.vecdot(Z, Z)[:, None]
    K = np.sqrt(K.clip(0, 900, out=K), out=K)
    decay = np.exp(-K)
    K += 1
    K *= decay
    errors = single(task.expected(terms @ coefficients + K @ alpha) - values)
    decay *= errors @ alpha.T
    by_row = decay @ C - decay.sum(axis=1)[:, None] * Z
    by_pattern = decay.T @ Z - decay.sum(axis=0)[:, None] * C
    by_metric = (terms[:, :-1].T @ by_row + patterns.T @ by_pattern) * np.exp(log_size)
    return [by_metric, np.vdot(by_metric, metric)[None], terms.T @ errors, K.T @ errors]

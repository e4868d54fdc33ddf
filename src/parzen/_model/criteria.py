"""Losses for each held-out row. Arrays are by (sigma, class, row); lower is better."""

import numpy as np

from parzen._model.decision import TINY, log_posterior, posterior


def _own(array: np.ndarray, y: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), -1).take(y * len(y) + np.arange(len(y)), axis=1)


def brier(log_joint: np.ndarray, y: np.ndarray) -> np.ndarray:
    residuals = posterior(log_joint)
    residuals[:, y, np.arange(len(y))] -= 1
    residuals += 1e-100  # the squares of tiny numbers are subnormal, and slow
    return np.einsum("skn,skn->sn", residuals, residuals)


def log_loss(log_joint: np.ndarray, y: np.ndarray) -> np.ndarray:
    own = _own(log_posterior(log_joint), y)
    return -np.where(np.isneginf(own), np.log(TINY), own)


def error(merit: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether the largest merit is another class's. As in `predict`, the first class wins a tie."""
    best = merit == merit.max(axis=1, keepdims=True)
    if np.count_nonzero(best) > len(merit) * len(y):
        return merit.argmax(axis=1) != y
    return ~_own(best, y)


LOSSES = {"brier": brier, "log_loss": log_loss, "error": error}

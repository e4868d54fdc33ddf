"""The decision layer: Bayes' rule, with losses. Classes lie along the last axis but one."""

import numpy as np

from parzen._core.runtime import matmul

TINY = np.finfo(np.float64).tiny
LEAST_NORMAL = -707.5  # an exponential of less is near the subnormal numbers, which are slow


def log(x: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(x)


def with_absent(by_class: np.ndarray, present: np.ndarray, value: float) -> np.ndarray:
    """Make room for the classes that have no patterns."""
    if present.all():
        return by_class
    full = np.full((*by_class.shape[:-2], len(present), by_class.shape[-1]), value, np.float64)
    full[..., present, :] = by_class
    return full


def nearest_where_unreached(
    log_joint: np.ndarray, nearest: np.ndarray, log_priors: np.ndarray | float = 0.0
) -> np.ndarray:
    """Where no class has any evidence, the class of the nearest pattern takes it all.

    Classes that tie for nearest share it in proportion to their priors.
    """
    if log_joint.min() > -np.inf:
        return log_joint
    unreached = log_joint.max(axis=-2, keepdims=True) == -np.inf
    nearest = np.where(np.isneginf(log_priors), np.inf, nearest)
    ties = nearest <= nearest.min(axis=0) * (1 + 1e-9)
    return np.where(unreached, np.where(ties, log_priors, -np.inf), log_joint)


def log_posterior(log_joint: np.ndarray) -> np.ndarray:
    shifted = log_joint - log_joint.max(axis=-2, keepdims=True)
    shifted -= np.log(_exp(shifted).sum(axis=-2, keepdims=True))
    return shifted


def posterior(log_joint: np.ndarray) -> np.ndarray:
    """Probabilities. One that is not exactly 0 is at least the smallest normal number."""
    odds = _exp(log_joint - log_joint.max(axis=-2, keepdims=True))
    odds /= odds.sum(axis=-2, keepdims=True)
    return np.maximum(odds, TINY, out=odds, where=log_joint > -np.inf)


def _exp(x: np.ndarray) -> np.ndarray:
    """exp, with 0 for subnormal results, which take NumPy many times as long."""
    result = np.exp(np.maximum(x, LEAST_NORMAL))
    result *= x > LEAST_NORMAL
    return result


def merits(log_joint: np.ndarray, loss: np.ndarray | None) -> np.ndarray:
    """By (class, row), a score whose largest is the decision of least expected loss."""
    if loss is None:
        return log_joint
    if loss.ndim == 1:
        return log_joint + log(np.maximum(loss, TINY))[:, None]
    loss, top = loss / max(loss.max(), TINY), log_joint.max(axis=0)
    risks = matmul(loss.T, _exp(log_joint - top))
    result = -log(risks) - top
    for row in np.flatnonzero((risks < 1e-280).sum(axis=0) > 1):  # ties that underflow made
        result[:, row] = -np.logaddexp.reduce(log_joint[:, row, None] + log(loss), axis=0)
    return result


def certain(log_joint: np.ndarray, error: np.ndarray, loss: np.ndarray | None) -> np.ndarray:
    """Each row's decision, or -1 if errors of this size in `log_joint` could change it."""
    known = (error < np.inf).all(axis=0)
    log_joint, error = np.where(known, log_joint, 0), np.where(known, error, 1)
    ends = merits(log_joint - error, loss), merits(log_joint + error, loss)
    low, high = np.minimum(*ends), np.maximum(*ends)
    contenders = high >= low.max(axis=0)
    return np.where(known & (contenders.sum(axis=0) == 1), contenders.argmax(axis=0), -1)

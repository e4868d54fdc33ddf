"""The decision layer: priors, losses and Bayes' rule. Classes lie along the last axis but one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from parzen._core.runtime import matmul
from parzen._validation import check_numbers, check_option

TINY = np.finfo(np.float64).tiny


def check_priors(priors: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Probabilities that sum to 1 over the classes that have rows."""
    if priors is None:
        shares = totals
    elif isinstance(priors, str):
        check_option("priors, if text,", priors, ["uniform"])
        shares = np.ones(len(classes))
    else:
        shares = _by_class("priors", priors, classes, ndims=(1,))
    shares = shares * (totals > 0)
    if not shares.any():
        raise ValueError("priors must be positive for at least one class that has rows.")
    shares = shares / shares.max()
    return shares / shares.sum()


def check_loss(loss: Any, classes: np.ndarray) -> np.ndarray | None:
    """None, a cost of missing each class, or costs by (true class, predicted class)."""
    if loss is None:
        return None
    costs = _by_class("loss", loss, classes, ndims=(1, 2))
    if len(classes) > 1 and not costs.any():
        raise ValueError("loss is zero everywhere, so no decision is better than another.")
    return costs


def _by_class(name: str, value: Any, classes: np.ndarray, ndims: tuple[int, ...]) -> np.ndarray:
    labels = classes.tolist()
    if hasattr(value, "columns") and set(labels) <= set(value.columns) and hasattr(value, "loc"):
        value = value.loc[labels, labels]
    elif isinstance(value, Mapping) or (hasattr(value, "value_counts") and hasattr(value, "keys")):
        if missing := [label for label in labels if label not in value]:
            raise ValueError(f"{name} has no entry for class {', '.join(map(repr, missing))}.")
        value = [value[label] for label in labels]
    numbers = check_numbers(name, value)
    if numbers.shape not in [(len(labels),) * ndim for ndim in ndims]:
        raise ValueError(
            f"{name} has shape {numbers.shape}, but there are {len(labels)} classes. "
            f"A dict by label also works."
        )
    if (numbers < 0).any():
        raise ValueError(f"{name} must not be negative; got {value!r}.")
    return numbers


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
    result = np.exp(np.maximum(x, -707.5))
    result *= x > -707.5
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

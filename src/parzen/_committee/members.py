"""The members' outputs, in the one form that they are calibrated and blended in."""

from typing import Any

import numpy as np

from parzen._committee.targets import Targets
from parzen._model import decision
from parzen._model.fitted import ParzenModel

PARZEN, TREND, PATTERN_WEIGHTS = range(3)
FLOOR = 1e-3  # on a Parzen probability over its class's frequency: Gaussian tails are too thin
LOGIT_GAIN = 3.0  # about what turns a least-squares fit of classes into logits, for each class


def parzen_logits(
    model: ParzenModel, X: np.ndarray, n_threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """By (class, row), over the classes that have rows; and each row's least squared distance."""
    placement = model.unbiased_placement
    logits, nearest = np.empty((len(placement.totals), len(X))), np.empty(len(X))
    for block in model.layer.sums(X, n_threads, with_nearest=True):
        ratios = decision.posterior(placement.log_joint(block, X)) / placement.priors[:, None]
        logits[:, block.rows] = np.log((ratios + FLOOR) / (1 + FLOOR))
        nearest[block.rows] = block.nearest.min(axis=0)
    return logits, nearest


def weighted_outputs(outputs: np.ndarray, targets: Targets) -> np.ndarray:
    """From the pattern weights' fit, by (row, target). A rare class's outputs are small, as its
    variance is, so each is divided by the root of that."""
    if not targets.are_classes:
        return outputs.T
    return (outputs * (LOGIT_GAIN / 2 / np.sqrt(targets.mean * (1 - targets.mean) + 1e-12))).T


def reliance(
    terms: np.ndarray,
    owners: np.ndarray,
    coefficients: np.ndarray,
    settings: dict[str, Any],
    n_columns: int,
) -> np.ndarray:
    """By (member, column), the share of what the trend and the pattern weights go by."""
    shares, sizes = np.zeros((3, n_columns)), np.zeros(len(owners))
    np.add.at(sizes, settings["terms"], abs(settings["weights"]))
    for f in np.unique(owners):
        own = owners == f
        shares[TREND, f] = (terms[:, own] @ coefficients[:-1][own]).var(axis=0).sum()
        shares[PATTERN_WEIGHTS, f] = (terms[:, own] @ sizes[own]).var()
    shares[PATTERN_WEIGHTS, settings["coded"]] += np.square(settings["code_scales"]) / 4
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    shares[PATTERN_WEIGHTS] = (shares[PATTERN_WEIGHTS] + shares[TREND]) / (1 + shares[TREND].sum())
    return shares

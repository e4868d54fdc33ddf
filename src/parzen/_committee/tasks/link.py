"""Chooses the scale on which each numeric target is fitted, by the trend's leave-one-out error."""

import numpy as np

from parzen._committee.basis import Basis
from parzen._committee.ridge import learn_ridge
from parzen._committee.tasks.numbers import Numbers, linked
from parzen._data.holdout import Together
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.weights import evened

KNEES = np.array([np.inf, 2, 1 / 2, 1 / 8, 1 / 64])  # in median sizes: from no link to a logarithm
DEVIANCE_KNEE = 0.5  # likewise, where the loss that judges them turns from squares to Poisson's
JUDGED_ROWS = 2048  # enough to tell five links apart
PRIOR = 3.0  # nats by which a link must beat none
BITS = 3  # of a knee, so that it gives back no row's target


def choose_links(found: Together, schema: Schema) -> dict[int, float]:
    """By target, the knee of its link, if it is to have one."""
    if found.rows.has_classes:
        return {}
    rows = found.sampled(JUDGED_ROWS).rows
    y, weights = rows.y, evened(rows)
    sizes = np.array([np.median(abs(own[own != 0])) if own.any() else 1 for own in y.T])
    fractions, powers = np.frexp(sizes := sizes.clip(1e-290, 1e290))
    knees = np.outer(KNEES, np.ldexp(np.rint(fractions * 2**BITS), powers - BITS))
    means = _held_out_means(rows, weights, knees.ravel(), schema).reshape(len(y), *knees.shape)
    errors = _deviance(
        *((own / (DEVIANCE_KNEE * sizes)).clip(-1e50, 1e50) for own in (y[:, None], means))
    )

    # Under a long tail, a few rows are most of the loss, and are all the evidence.
    losses = np.einsum("i,ikt->kt", weights, errors) + 1e-100
    worth = losses[0] ** 2 / (np.einsum("i,it->t", weights, np.square(errors[:, 0])) + 1e-200)
    costs = worth * np.log(losses) + PRIOR * np.isfinite(knees)
    chosen = knees[costs.argmin(axis=0), np.arange(len(sizes))]
    return {t: float(chosen[t]) for t in np.flatnonzero(np.isfinite(chosen)).tolist()}


def _deviance(y: np.ndarray, means: np.ndarray) -> np.ndarray:
    """∫ (arcsinh t − arcsinh m) dt from m to y: a squared error near 0, and Poisson's beyond.

    The mean makes it least, yet unlike a squared error it heeds the small targets too.
    """
    return (y * (np.arcsinh(y) - np.arcsinh(means)) - np.hypot(1, y) + np.hypot(1, means)).clip(0)


def _held_out_means(
    rows: Rows, weights: np.ndarray, knees: np.ndarray, schema: Schema
) -> np.ndarray:
    """By (row, candidate), in the user's units."""
    y = np.tile(rows.y, len(KNEES))
    task = Numbers.of(rows._replace(y=y), knees)
    basis, terms = Basis.unsearched(rows, schema)
    values = task.values(bent := linked(y, knees))
    ridge = learn_ridge(terms, values, weights, task, basis.plan)
    leverages = (weights * ridge.variances_of(ridge.terms)).clip(max=0.99)
    errors = (values - ridge.outputs) / (1 - leverages[:, None])
    held_out = (values - errors).clip(values.min(axis=0), values.max(axis=0)).T
    return task.answers(task.corrected(held_out, task.correction(held_out, bent, weights))).T

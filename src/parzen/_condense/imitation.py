"""Moves and reweights a few patterns until they give a whole classifier's probabilities."""

import numpy as np
from scipy.optimize import minimize

from parzen._data.rows import Rows
from parzen._model.decision import log_posterior, posterior
from parzen._model.differentiable import DifferentiableModel, precision_for
from parzen._model.terms import ClassTerms

RIDGE = 0.3  # holds the clusters near where k-means left them
STEPS = 50  # of L-BFGS
SIZE_UNIT = 0.1  # the common size acts on every pattern, so it takes smaller steps than one of them


def imitate(
    asked: Rows,
    student: Rows,
    terms: ClassTerms,
    code_scales: np.ndarray,
    freedom: tuple[np.ndarray, np.ndarray | None],
    factor: float,
    n_rows: int,
    n_threads: int | None,
) -> tuple[Rows, float, np.ndarray]:
    """The student's rows, factor on sigma and log gains that have the least cross-entropy.

    All are in round coordinates. The targets of the `asked` probes are the probabilities of a model
    of `n_rows`, and their weights have a mean of 1. `freedom` is that of `Pinned`.
    """
    (is_free, directions), points = freedom, asked.X
    d, target = points.shape[1] - len(code_scales), asked.y.T * asked.weights
    centre = np.median(points, axis=0) * (np.arange(points.shape[1]) < d)
    dtype = precision_for((points - centre)[:, :d])
    m, p = is_free.shape
    ones = np.ones(len(points))
    probes = Rows((points - centre).astype(dtype), ones, ones, ones)

    def model(some: Rows, size: float) -> DifferentiableModel:
        some = some._replace(X=some.X - centre, groups=np.zeros(len(some.y)))  # none is left out
        widened = terms._replace(log_widths=terms.log_widths + np.log(size))
        return DifferentiableModel(some, widened, code_scales / size, n_threads, dtype)

    units = np.r_[SIZE_UNIT / np.sqrt(m), np.ones(m), factor * is_free.ravel()]
    ridge = RIDGE * len(points) / n_rows

    def unpack(x: np.ndarray) -> tuple[Rows, float]:
        x = x * units
        size, log_weights = np.exp(x[0].clip(-5, 5)), x[1 : m + 1].clip(-10, 10)
        moves = x[m + 1 :].reshape(m, p)
        X = student.X + (moves if directions is None else moves @ directions)
        return student._replace(X=X, weights=student.weights * np.exp(log_weights)), factor * size

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        current = model(*unpack(x))
        log_joint, means = current.forward(probes)
        logs = log_posterior(log_joint)
        by = current.backward(posterior(logs) * asked.weights - target, means)
        by_size = by.log_widths.sum() - by.log_code_scales.sum()
        by_move = by.centres if directions is None else by.centres @ directions[:, :d].T
        gradient = np.r_[by_size, by.log_weights, by_move.ravel()] * units
        return -np.vdot(target, logs) + ridge * x @ x, gradient + 2 * ridge * x

    options = {"maxiter": STEPS, "maxfun": 2 * STEPS}
    x = minimize(objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", options=options).x
    found, size = unpack(x)
    # Each class keeps its total weight, which is its prior; the rest goes into its gain.
    growth = np.bincount(found.y, found.weights) / np.bincount(found.y, student.weights)
    found = found._replace(weights=found.weights / growth[found.y])
    return found, size, terms.log_gains + np.log(growth)

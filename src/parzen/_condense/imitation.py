"""Moves and reweights a few patterns until they give a whole classifier's probabilities."""

import numpy as np
from scipy.optimize import minimize

from parzen._data.rows import Rows
from parzen._model.decision import log_posterior, posterior
from parzen._model.differentiable import DifferentiableModel, precision_for
from parzen._model.terms import ClassTerms

N_PROBES = 20_000
JITTER = 0.5  # of a probe around its row, in sigmas
RIDGE = 0.3  # holds the clusters near where k-means left them
STEPS = 50


def _probes(rows: Rows, widths: np.ndarray) -> np.ndarray:
    """Points scattered around the rows, at which the two models are compared."""
    rng, (n, p) = np.random.default_rng(0), rows.X.shape
    n_probes = int(np.clip(2**22 // (len(widths) * p), 1000, min(N_PROBES, 8 * n)))
    chosen = rng.choice(n, n_probes, p=rows.weights / rows.weights.sum())
    noise = rng.normal(size=(n_probes, p)) * (np.ptp(rows.X, axis=0) > 0)
    return rows.X[chosen] + JITTER * noise * widths[rows.y[chosen], None]


def imitate(
    teacher: Rows,
    rows: Rows,
    student: Rows,
    terms: ClassTerms,
    factor: float,
    n_threads: int | None,
) -> tuple[Rows, float, np.ndarray]:
    """The student's rows, factor on sigma and log gains that have the least cross-entropy.

    All are in round coordinates. `teacher` holds the whole model's centres, and `rows` its rows.
    """
    points = _probes(rows, np.exp(terms.log_widths))
    centre = np.median(points[:1000], axis=0)
    dtype, (m, p), ones = precision_for(points - centre), student.X.shape, np.ones(len(points))
    probes = Rows((points - centre).astype(dtype), ones, ones, ones)

    def model(some: Rows, size: float) -> DifferentiableModel:
        some = some._replace(X=some.X - centre, groups=np.zeros(len(some.y)))  # none is left out
        widened = terms._replace(log_widths=terms.log_widths + np.log(size))
        return DifferentiableModel(some, widened, n_threads, dtype)

    teacher = teacher.take(np.argsort(teacher.y, kind="stable"))
    target = posterior(model(teacher, 1).forward(probes)[0])
    units = np.r_[0.1 / np.sqrt(m), np.ones(m), np.full(m * p, factor)]
    ridge = RIDGE * len(points) / len(rows.y)

    def unpack(x: np.ndarray) -> tuple[Rows, float]:
        x = x * units
        size, log_weights = np.exp(x[0].clip(-5, 5)), x[1 : m + 1].clip(-10, 10)
        X = student.X + x[m + 1 :].reshape(m, p)
        return student._replace(X=X, weights=student.weights * np.exp(log_weights)), factor * size

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        current = model(*unpack(x))
        log_joint, means = current.forward(probes)
        logs = log_posterior(log_joint)
        by = current.backward(posterior(logs) - target, means)
        gradient = np.r_[by.log_widths.sum(), by.log_weights, by.centres.ravel()] * units
        return -np.vdot(target, logs) + ridge * x @ x, gradient + 2 * ridge * x

    options = {"maxiter": STEPS, "maxfun": 2 * STEPS}
    x = minimize(objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", options=options).x
    found, size = unpack(x)
    # Each class keeps its total weight, which is its prior; the rest goes into its gain.
    growth = np.bincount(found.y, found.weights) / np.bincount(found.y, student.weights)
    found = found._replace(weights=found.weights / growth[found.y])
    return found, size, terms.log_gains + np.log(growth)

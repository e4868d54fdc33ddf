"""Moves and reweights a few patterns until they give a whole classifier's probabilities."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from parzen._data.rows import Rows
from parzen._model.decision import log_posterior, posterior
from parzen._model.differentiable import DifferentiableModel, precision_for
from parzen._model.terms import ClassTerms

N_PROBES = 20_000  # at most: the points at which the two models are compared
JITTER = 0.5  # of a probe around its row, in sigmas
RIDGE = 0.3  # holds the clusters near where k-means left them
STEPS = 50  # of L-BFGS
STEP_WORK = 2**22  # probes × classes × features, which sets the cost of a step
LEAST_PROBES, PROBES_EACH = 1000, 8  # in all, and the most for each row: more would say nothing new
SIZE_UNIT = 0.1  # the common size acts on every pattern, so it takes smaller steps than one of them


def _probes(rows: Rows, widths: np.ndarray, n_measured: int) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and points scattered around them at which the two models are compared."""
    rng, (n, p) = np.random.default_rng(0), rows.X.shape
    n_probes = int(
        np.clip(STEP_WORK // (len(widths) * p), LEAST_PROBES, min(N_PROBES, PROBES_EACH * n))
    )
    chosen = rng.choice(n, n_probes, p=rows.weights / rows.weights.sum())
    noise = rng.normal(size=(n_probes, p)) * (
        (np.ptp(rows.X, axis=0) > 0) & (np.arange(p) < n_measured)
    )
    return chosen, rows.X[chosen] + JITTER * noise * widths[rows.y[chosen], None]


def imitate(
    teacher: Rows | Callable[[np.ndarray, np.ndarray], np.ndarray],
    rows: Rows,
    student: Rows,
    terms: ClassTerms,
    code_scales: np.ndarray,
    freedom: tuple[np.ndarray, np.ndarray | None],
    factor: float,
    n_threads: int | None,
) -> tuple[Rows, float, np.ndarray]:
    """The student's rows, factor on sigma and log gains that have the least cross-entropy.

    All are in round coordinates. `rows` are the whole model's. `teacher` holds its centres; or
    gives its probabilities by (class, point), from some rows' numbers and points near those.
    `freedom` is that of `Pinned`.
    """
    (is_free, directions), d = freedom, rows.X.shape[1] - len(code_scales)
    chosen, points = _probes(rows, np.exp(terms.log_widths), d)
    centre = np.median(points[:LEAST_PROBES], axis=0) * (np.arange(points.shape[1]) < d)
    dtype = precision_for((points - centre)[:, :d])
    m, p = is_free.shape
    ones = np.ones(len(points))
    probes = Rows((points - centre).astype(dtype), ones, ones, ones)

    def model(some: Rows, size: float) -> DifferentiableModel:
        some = some._replace(X=some.X - centre, groups=np.zeros(len(some.y)))  # none is left out
        widened = terms._replace(log_widths=terms.log_widths + np.log(size))
        return DifferentiableModel(some, widened, code_scales / size, n_threads, dtype)

    if isinstance(teacher, Rows):
        teacher = teacher.take(np.argsort(teacher.y, kind="stable"))
        target = posterior(model(teacher, 1).forward(probes)[0])
    else:
        target = teacher(chosen, points)
    units = np.r_[SIZE_UNIT / np.sqrt(m), np.ones(m), factor * is_free.ravel()]
    ridge = RIDGE * len(points) / len(rows.y)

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
        by = current.backward(posterior(logs) - target, means)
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

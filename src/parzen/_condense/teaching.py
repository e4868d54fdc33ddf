"""Fits a student to a committee's answers.

The metric starts as the committee's, and is learned further. Given that, the trend and the surface
are one ridge regression. Corrections are then chosen for what it leaves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.linear_model import ridge_regression
from sklearn.utils.extmath import randomized_svd

from parzen._committee.corrections.axes import Axes
from parzen._committee.corrections.fitted import Corrections, axes_of, replayed
from parzen._committee.corrections.search import choose_windows
from parzen._committee.corrections.steps import MOST_TARGETS, Residuals
from parzen._committee.ridge import Ridge, learn_ridge
from parzen._committee.tasks import Task
from parzen._condense.embedding import learn_metric
from parzen._condense.student import Served, Student
from parzen._condense.surface import Surface, whitened
from parzen._data.rows import Rows

MOST_COORDINATES = 32  # each of which a query pays for at every pattern
WIDEST = 20.0  # the mean squared distance between two rows, with which a metric starts at most
SPARE_COORDINATES = 4  # for directions that the committee's metric lacks
LIGHT_RIDGE = 1e-3  # for each probe, since terms repeat each other
# Prior variances, over the noise. A term that the trend alone had no use for may have one now.
TERM_VARIANCE, SURFACE_VARIANCE = 0.01, 5.0
MOST_WORTH = 20.0  # rows, that one probe counts for where the whole model's answers are all but met
ROOM = 400_000  # numbers in the corrections' tables: under a megabyte when saved


class Lesson(NamedTuple):
    """Probes, with the whole model's answers as their values."""

    terms: np.ndarray
    values: np.ndarray
    weights: np.ndarray  # of mean 1
    task: Task


def taught(
    student: Student, lesson: Lesson, Z: np.ndarray, patterns: np.ndarray, n_threads: int | None
) -> Served:
    """With a metric, a trend and a surface. Z are the committee's coordinates of the probes."""
    trend, terms = learn_ridge(*lesson, student.panel.basis.plan), student.terms(patterns)
    metric = learn_metric(*lesson, terms, _first_metric(lesson, Z), trend.coefficients)
    coefficients, alpha = _surface(lesson, trend, metric, terms)
    student = replace(student, metric=metric).with_trend(coefficients=coefficients)
    placed = student.placed(patterns, n_threads)
    return Served(student, Surface(placed.Z, alpha, len(lesson.task.mean)))


def _first_metric(lesson: Lesson, Z: np.ndarray) -> np.ndarray:
    """What gives the main directions of the probes' coordinates Z from their terms. A few more
    coordinates start near 0."""
    Z = (Z - Z.mean(axis=0)) * min(np.sqrt(WIDEST / (2 * Z.var(axis=0).sum() + 1e-100)), 1)
    Z = Z @ randomized_svd(Z, min(MOST_COORDINATES, *Z.shape), random_state=0)[2].T
    if not lesson.terms.shape[1]:
        return np.zeros((0, 1))
    slopes = ridge_regression(lesson.terms, Z, LIGHT_RIDGE * len(Z), solver="cholesky")
    metric = slopes.reshape(Z.shape[1], -1).T
    shape = len(metric), min(SPARE_COORDINATES, MOST_COORDINATES - Z.shape[1])
    return np.hstack((metric, np.random.default_rng(0).normal(0, 0.1 / len(metric) ** 0.5, shape)))


def _surface(
    lesson: Lesson, trend: Ridge, metric: np.ndarray, patterns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The trend's coefficients, and α. `patterns` are their terms."""
    terms, values, weights, task = lesson
    root, white = whitened(terms @ metric, patterns @ metric)
    variances = np.r_[trend.variances + TERM_VARIANCE, np.full(len(root), SURFACE_VARIANCE)]
    weights = _worth(values, trend.outputs, weights, task)
    found = Ridge.fitted(np.hstack((terms, white)), values, weights, task, variances).coefficients
    own = slice(terms.shape[1], -1)
    return np.delete(found, own, axis=0), solve_triangular(root.T, found[own, : task.rank])


def corrected(
    served: Served, probes: Rows, values: np.ndarray, coded: list[int], n_threads: int | None
) -> Student:
    """`values` are the whole model's at the probes. A row and its children are held out
    together."""
    student, task = served.student, served.student.panel.task
    placed, targets = student.placed(probes.X, n_threads), task.corrigible(MOST_TARGETS)
    outputs = placed.outputs + served.surface(placed.Z, n_threads)[0]
    origin = task.frequencies[targets] if len(task.frequencies) else 0.0
    fits, aims = task.expected(outputs)[:, targets] + origin, values[:, targets] + origin
    places = np.arange(len(values))
    worth = _worth(values, outputs, probes.weights, task)
    rows = probes._replace(weights=worth, groups=probes.ids, ids=places)
    columns = student.order[np.argsort(-student.shares - student.trend.effects, kind="stable")]
    windows = choose_windows(
        rows,
        lambda some: (fits[some.ids], aims[some.ids]),
        task,
        columns,
        coded,
        [],
        n_threads,
        ROOM,
    )
    if not windows:
        return student
    axes = Axes.of(axes_of(windows), rows.X)
    part = Residuals.of(axes, rows, (fits, aims), task, n_threads)
    found = Corrections.of(windows, axes, targets, replayed(windows, [part], part.are_odds))
    steps = found.steps.clip(-1e4, 1e4).astype(np.float16).astype(np.float64)
    return student.with_trend(corrections=found._replace(steps=steps))


def _worth(values: np.ndarray, outputs: np.ndarray, weights: np.ndarray, task: Task) -> np.ndarray:
    """The weights, raised as far as the whole model's probabilities are less noisy than labels."""
    expected = task.expected(outputs)
    squares = weights @ np.square(values - expected).sum(axis=1)
    noise = task.noise(squares, weights.sum() * values.shape[1])
    usual = noise * task.rank * (weights @ task.curvature(expected))
    return weights * np.clip(usual / (squares + 1e-100), 1, MOST_WORTH)

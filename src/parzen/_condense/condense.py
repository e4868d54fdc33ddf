"""The steps of `condense`: cluster, resize the kernel, imitate."""

from dataclasses import replace

import numpy as np

from parzen._condense.clusters import cluster
from parzen._condense.imitation import imitate
from parzen._condense.pinned import Pinned
from parzen._core.runtime import serial_blas
from parzen._data.holdout import Fold, sample
from parzen._data.levels import spelled_out
from parzen._data.rows import Rows
from parzen._data.summaries import means_by
from parzen._model.fitted import ParzenModel
from parzen._model.forgetting import with_rows
from parzen._model.scores import best_fit
from parzen.kernels import Gaussian

FACTORS = 2 ** np.arange(-1, 4.1, 0.25)  # on sigma: clusters lie farther apart than rows did
PLANE_FACTORS = FACTORS[4::2]  # every other one from 1 up: a local plane wants a wider kernel
N_SCORED = 2048  # rows that choose among those factors


def condensed(model: ParzenModel, n_patterns: int, n_threads: int | None) -> ParzenModel:
    """A model of that many patterns, numbered from 0. A regression keeps its degree."""
    whole, features, layer = model.rows, model.placement.features, model.layer
    settings = replace(model.settings(n_threads=n_threads), degree=int(bool(model.smoothing.ridge)))
    origin = layer.geometry.X[0] * (np.arange(len(features.sigma)) < features.n_measured)

    def round_(Z: np.ndarray) -> np.ndarray:
        return (Z - origin.astype(np.float64)) * features.rounding

    def cells(Z: np.ndarray) -> np.ndarray:
        return pinned.into(features.numeric_columns(Z / features.rounding + origin))

    def blended(chosen: np.ndarray, Z: np.ndarray) -> np.ndarray:
        """A committee's probabilities, under the frequencies. Levels and gaps stay as they are."""
        X, numeric = whole.X[chosen].astype(np.float64), features.owners[: features.n_numeric]
        moved = features.numeric_columns(Z / features.rounding + origin)
        X[:, numeric] = np.where(np.isnan(X[:, numeric]), np.nan, moved)
        return np.exp(model.prepare(n_threads)(X, n_threads))

    teacher = Rows(round_(layer.geometry.X), whole.y, whole.weights)
    rows = teacher._replace(X=round_(features(whole.X)))
    code_scales = features.scale[features.n_measured :]
    spelled = spelled_out(teacher.X, code_scales)
    clusters = cluster(spelled, whole.classes, whole.weights, n_patterns)
    student, pinned = _merged(teacher, clusters), Pinned.of(whole, clusters, model.schema, spelled)
    if features.encoding is not None or pinned.is_fixed.any():
        student = student._replace(X=round_(features(cells(student.X))))

    # The centres have been pulled already.
    smoothing = replace(model.smoothing, pull=0.0, committee=None)
    with serial_blas():
        queries = sample(rows, N_SCORED, rows.has_classes)
        fold = Fold(student, queries, len(queries.y))
        imitates = len(settings.labels or ()) > 1 and isinstance(model.kernel, Gaussian)
        # Imitation goes by the log loss, and cannot mend a start that Brier's score left too sure.
        criterion = "log_loss" if imitates else "brier"
        code_sigmas = features.sigma[features.n_measured :]
        factor, ridge = best_fit(settings, fold, code_sigmas, FACTORS, PLANE_FACTORS, criterion)
        if imitates:
            terms = model.placement.terms._replace(pull=0.0)
            sharp = terms._replace(log_widths=terms.log_widths - np.log(model.kernel.sharpness))
            student, factor, log_gains = imitate(
                blended if model.smoothing.committee else teacher,
                rows,
                student,
                sharp,
                code_scales * model.kernel.sharpness,
                pinned.freedom(features),
                factor,
                n_threads,
            )
            terms = terms._replace(log_gains=log_gains)
            written = terms.written(smoothing, settings.labels or [], features.n_numeric)
            smoothing = replace(smoothing, offsets=written.offsets)
        X = cells(student.X).astype(whole.X.dtype)

    X = np.where((whole.X[0] == whole.X).all(axis=0), whole.X[0], X)
    y = student.y if model.classes is None else np.flatnonzero(model.classes.present)[student.y]
    places = np.arange(len(X))
    model = replace(
        model, smoothing=replace(smoothing, sigma=smoothing.sigma * factor, ridge=ridge)
    )
    return with_rows(model, Rows(X, y, student.weights, np.full(len(X), -1), places, places))


def _merged(rows: Rows, clusters: np.ndarray) -> Rows:
    """One row for each cluster."""
    if rows.has_classes:
        y = rows.y[np.unique(clusters, return_index=True)[1]]
    else:
        y = means_by(clusters, rows.y, rows.weights)
    return Rows(means_by(clusters, rows.X, rows.weights), y, np.bincount(clusters, rows.weights))

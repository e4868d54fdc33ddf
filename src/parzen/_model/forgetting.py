"""Takes rows out of a model, with every trace that they alone left in its smoothing."""

from dataclasses import replace
from typing import Any

import numpy as np

from parzen._data.columns import Kind
from parzen._data.fields import Field
from parzen._data.readings.text import Text
from parzen._data.rows import Rows, Store
from parzen._data.schema import Schema
from parzen._data.warps import KNEE, ONE_SIDED_KNEE
from parzen._model.fitted import ParzenModel
from parzen.smoothing import Smoothing


def without(model: ParzenModel, is_gone: np.ndarray) -> ParzenModel:
    if is_gone.all():
        raise ValueError("Forgetting these rows would leave the model with none.")
    before = model.store.rows
    gone, kept = before.X[is_gone], before.take(np.flatnonzero(~is_gone))
    smoothing = _recentred(model.smoothing, gone, kept.X, (schema := model.schema).coded)
    model = replace(model, smoothing=_rebent(smoothing, gone, kept.X, schema.coded))
    if model.has_student:
        return with_rows(model, kept)
    for f in schema.positions(Kind.ORDERED):  # other declared levels stay, with or without rows
        lost = set(np.setdiff1d(gone[:, f], kept.X[:, f]).tolist())
        levels = {level: rank for level, rank in schema.field(f).levels.items() if rank not in lost}
        schema = replace(schema, fields=schema.fields | {f: Field(Kind.ORDERED, levels)})
    model = with_rows(replace(model, schema=schema), kept)
    return replace(model, schema=_unworded(model.schema))


def _unworded(schema: Schema) -> Schema:
    """With no spelling of a text that its fields lack."""
    texts = {f: form for f, form in schema.forms.items() if isinstance(form, Text)}
    pruned = {f: form.pruned(schema.field(f).levels) for f, form in texts.items()}
    return replace(schema, forms=schema.forms | pruned)


def with_rows(model: ParzenModel, rows: Rows) -> ParzenModel:
    """The model of other rows that have its codes, less the labels and levels that they lack."""
    schema, X = (model.schema, rows.X) if model.has_student else model.schema.pruned(rows.X)
    classes, y = (
        (None, rows.y) if model.classes is None else model.classes.recounted(rows.y, rows.weights)
    )
    model = replace(model, store=Store(rows._replace(X=X, y=y)), schema=schema, classes=classes)
    pruned = pruned_smoothing(model)
    return model if pruned == model.smoothing else replace(model, smoothing=pruned)


def pruned_smoothing(model: ParzenModel) -> Smoothing:
    """Less the labels and levels that the model lacks."""
    schema, smoothing, labels = model.schema, model.smoothing, model.settings().labels or []
    scores = smoothing.level_scores or {}
    return replace(
        smoothing,
        widths=_only(labels, smoothing.widths),
        offsets=_only(labels, smoothing.offsets),
        level_scores={f: _only([*schema.field(f).levels, None], scores[f]) for f in scores} or None,
        committee=model.pruned_committee(),
    )


def _only(keys: list[Any], entries: dict[Any, Any]) -> dict[Any, Any]:
    return {key: entries[key] for key in keys if key in entries}


def _recentred(
    smoothing: Smoothing, gone: np.ndarray, kept: np.ndarray, coded: list[int]
) -> Smoothing:
    """A warp's centre is some row's value. If that is gone, the nearest one left stands in."""
    if smoothing.centre is None:
        return smoothing
    centre = smoothing.centre.copy()
    for f in np.setdiff1d(np.flatnonzero((gone == centre).any(axis=0)), coded).astype(np.intp):
        values = kept[~np.isnan(kept[:, f]), f]
        centre[f] = values[abs(values - centre[f]).argmin()] if len(values) else 0
    return smoothing if (centre == smoothing.centre).all() else replace(smoothing, centre=centre)


def _rebent(
    smoothing: Smoothing, gone: np.ndarray, kept: np.ndarray, coded: list[int]
) -> Smoothing:
    """A warp's knee is a multiple of the step between two rows' values. If only rows that are gone
    had one of those, the nearest step from the median to a value that is left stands in."""
    if smoothing.knee is None:
        return smoothing
    knee = smoothing.knee.copy()
    for f in np.setdiff1d(range(len(knee)), coded).tolist():
        values = kept[~np.isnan(kept[:, f]), f].astype(np.float64)
        lost = np.setdiff1d(gone[~np.isnan(gone[:, f]), f], values)
        every = np.sort(np.r_[values, lost])
        for factor in (KNEE, ONE_SIDED_KNEE) if len(lost) else ():
            step = smoothing.knee[f] / factor
            others = np.r_[lost - step, lost + step]
            first, last = (np.searchsorted(every, others + side * 1e-12 * step) for side in (-1, 1))
            if (first < last).any():
                steps = abs(values - np.median(values)) if len(values) else values
                steps = steps[steps > 1e-290] if (steps > 1e-290).any() else np.ones(1)
                knee[f] = factor * steps[abs(steps - step).argmin()]
    return smoothing if (knee == smoothing.knee).all() else replace(smoothing, knee=knee)

"""Takes rows out of a model, with every trace that they alone left in its smoothing."""

from dataclasses import replace
from typing import Any

import numpy as np

from parzen._data.rows import Rows, Store
from parzen._model.fitted import ParzenModel
from parzen.smoothing import Smoothing


def without(model: ParzenModel, is_gone: np.ndarray) -> ParzenModel:
    if is_gone.all():
        raise ValueError("Forgetting these rows would leave the model with none.")
    before = model.store.rows
    model = with_rows(model, before.take(np.flatnonzero(~is_gone)))
    smoothing = _recentred(model.smoothing, before.X[is_gone], model.store.rows.X)
    labels = model.settings().labels or []
    if not smoothing.widths.keys() | smoothing.offsets.keys() <= set(labels):
        widths, offsets = (_only(labels, terms) for terms in (smoothing.widths, smoothing.offsets))
        smoothing = replace(smoothing, widths=widths, offsets=offsets)
    return replace(model, smoothing=smoothing)


def with_rows(model: ParzenModel, rows: Rows) -> ParzenModel:
    """The model of other rows, which have its class codes. Labels that they lack are dropped."""
    if model.classes is None:
        return replace(model, store=Store(rows))
    classes, codes = model.classes.recounted(rows.y, rows.weights)
    return replace(model, store=Store(rows._replace(y=codes)), classes=classes)


def _only(keys: list[Any], entries: dict[Any, Any]) -> dict[Any, Any]:
    return {key: entries[key] for key in keys if key in entries}


def _recentred(smoothing: Smoothing, gone: np.ndarray, kept: np.ndarray) -> Smoothing:
    """A warp's centre is some row's value. If that is gone, the nearest one left stands in."""
    if smoothing.centre is None:
        return smoothing
    centre = smoothing.centre.copy()
    for f in np.flatnonzero((gone == centre).any(axis=0)):
        centre[f] = kept[abs(kept[:, f] - centre[f]).argmin(), f]
    return smoothing if (centre == smoothing.centre).all() else replace(smoothing, centre=centre)

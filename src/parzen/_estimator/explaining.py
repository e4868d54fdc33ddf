"""Gathers the evidence for a model's answers, in the user's own names and values."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

import numpy as np

from parzen._core.crew import side_by_side
from parzen._data.tables import Source
from parzen._data.values import given_values, values
from parzen._display.evidence import COVERAGE, Evidence
from parzen._display.table import Table
from parzen._model import decision
from parzen._model.fitted import ParzenModel
from parzen._model.reasons import paired_distances, without_each
from parzen._uncertainty.calibration import calibration, distributed, sets


def gather(
    model: ParzenModel, source: Source, names: list[Any], top: int, n_threads: int | None
) -> Evidence:
    X = model.schema.cells(source).astype(np.float64, copy=False)
    (m, p), rows = source.shape, model.store.rows
    model.prepare(n_threads)  # once, before the jobs need it
    jobs: list[Callable[[], Any]] = [
        partial(model.largest_shares, X, top, n_threads),
        partial(_regressed if model.classes is None else _classified, model, X, n_threads),
        partial(model.typicality, X, n_threads),
    ]
    (places, shares), (answers, effects), typicality = side_by_side(call, jobs, n_threads)
    keys = np.arange(m) if source.index is None else source.keys()
    answers = Table(query=np.arange(m), key=keys, **answers, typicality=typicality)
    queries = np.nonzero(places >= 0)[0]
    shares = shares[places >= 0]
    behind = rows.take(places[places >= 0])
    return Evidence(
        answers=answers,
        rows=Table(
            query=queries,
            key=np.asarray(behind.keys),
            target=_column(behind.y) if model.classes is None else model.classes.labels[behind.y],
            share=shares,
            distance=paired_distances(model.placement.features, X[queries], behind.X),
        ),
        features=Table(
            query=np.arange(m).repeat(p),
            feature=np.tile(_objects(names), m),
            effect=effects.ravel(),
        ),
        members=model.smoothing.members,
        query_values=Table(zip(names, given_values(model.schema, source), strict=True)),
        row_values=Table(zip(names, values(model.schema, behind.X).T, strict=True)),
    )


def _classified(
    model: ParzenModel, X: np.ndarray, n_threads: int | None
) -> tuple[dict[str, Any], np.ndarray]:
    assert model.classes is not None
    codes = model.decisions(X, n_threads)

    def probability(cells: np.ndarray, queries: np.ndarray) -> np.ndarray:
        return model.log_joint(cells, n_threads, decision.posterior)[
            codes[queries], np.arange(len(cells))
        ]

    whole = probability(X, np.arange(len(X)))
    effects = whole[:, None] - without_each(
        model.placement.features, model.schema.owners, X, probability
    )
    kept = _objects(
        tuple(model.classes.labels[own].tolist()) for own in sets(model, X, COVERAGE, n_threads)
    )
    return {"answer": model.classes.labels[codes], "probability": whole, "set": kept}, effects


def _regressed(
    model: ParzenModel, X: np.ndarray, n_threads: int | None
) -> tuple[dict[str, Any], np.ndarray]:
    whole = model.means(X, n_threads)
    steps = whole[:, None] - without_each(
        model.placement.features,
        model.schema.owners,
        X,
        lambda cells, _: model.means(cells, n_threads),
    )
    effects = steps[..., 0] if whole.shape[1] == 1 else np.hypot.reduce(steps, axis=2)
    ends = np.full((len(X), 2, whole.shape[1]), np.nan)
    if calibration(model, n_threads):
        ends = distributed(model, X, 0.5 + np.array([-0.5, 0.5]) * COVERAGE, True, n_threads)
    found = {"answer": whole, "low": ends[:, 0], "high": ends[:, 1]}
    return {name: _column(own) for name, own in found.items()}, effects


def _column(targets: np.ndarray) -> np.ndarray:
    """One target as it is, and several as tuples."""
    return targets[:, 0] if targets.shape[1] == 1 else _objects(map(tuple, targets.tolist()))


def _objects(items: Any) -> np.ndarray:
    return np.fromiter(items, object)

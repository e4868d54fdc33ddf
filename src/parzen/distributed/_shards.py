"""Cuts a table into shards of rows, and what the workers do to one shard alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import dask
import dask.array as da
import narwhals.stable.v2 as nw
import numpy as np

from parzen._data.arguments import as_array, in_memory
from parzen._data.readings.base import Survey
from parzen._data.readings.forms import Forms, chosen, read_in, suited, surveys
from parzen._data.readings.text import Text
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.tables import Source, check_categorical
from parzen._data.targets import check_labels, check_targets, check_weights
from parzen._estimator.lazy import by_rows, is_dask_array, stand_in


def is_dask_table(value: Any) -> bool:
    return hasattr(type(value), "to_dask_array")


def blocks_of(X: Any) -> tuple[list[Any], tuple[int, ...]]:
    """Lazy blocks of whole rows, and their sizes. A table that is in memory is one block."""
    if is_dask_array(X):
        if X.ndim != 2 or np.isnan(X.shape).any():
            raise ValueError("X must be a 2-D array with known chunks: see compute_chunk_sizes.")
        return list(by_rows(X).to_delayed().ravel()), X.chunks[0]
    if nw.dependencies.is_dask_dataframe(X):
        return X.to_delayed(), tuple(X.map_partitions(len).compute())
    source = Source(in_memory(X))
    return [dask.delayed(source.native, traverse=False)], source.shape[:1]


def header(X: Any) -> Source:
    """A few rows with X's columns."""
    if nw.dependencies.is_dask_dataframe(X):
        return Source(X._meta.reindex([0]))
    return Source(stand_in(X) if is_dask_array(X) else X)


def aligned_with(sizes: tuple[int, ...], y: Any, sample_weight: Any) -> list[Any]:
    """y and the weights as Dask arrays, in blocks of these sizes."""
    weights = da.ones(sum(sizes), chunks=(sizes,)) if sample_weight is None else sample_weight
    return [by_rows(_aligned(column, sizes)) for column in (y, weights)]


def _aligned(column: Any, sizes: tuple[int, ...]) -> Any:
    if is_dask_table(column):
        column = column.to_dask_array(lengths=True)
    column = column if is_dask_array(column) else as_array(column)
    if column.shape[:1] != (sum(sizes),):
        raise ValueError("X, y and sample_weight must have the same number of rows.")
    if is_dask_array(column):
        return column.rechunk({0: sizes})
    return da.from_array(column, chunks=(sizes, *column.shape[1:]), asarray=False)


def raw_shards(arrays: list[Any]) -> list[tuple[Any, ...]]:
    """The lazy X, y and weights of each block that has rows."""
    X, *columns = arrays
    blocks = zip(*blocks_of(X), *(column.to_delayed().ravel() for column in columns), strict=True)
    return [(block, *others) for block, size, *others in blocks if size]


def table_schema(
    arrays: list[Any], source: Source, categorical_features: Any, given: Forms, may_widen: bool
) -> Schema:
    """That of all the shards. No one of them can tell how a column is written."""
    shards, listed = raw_shards(arrays), check_categorical(source, categorical_features)
    forms = given = suited(given, source, listed)

    def over_shards(function: Callable[..., Any], width: int, *arguments: Any) -> tuple[Any, ...]:
        shared = [dask.delayed(argument, traverse=False) for argument in arguments]
        return dask.compute(*(dask.delayed(function)(*s[:width], *shared) for s in shards))

    if source.numbers is None or (is_dask_array(arrays[0]) and arrays[0].dtype.kind not in "biuf"):
        found: dict[int, Survey] = {}
        for part in over_shards(survey_of, 1, {*listed, *given}):
            found |= {f: own.joined(found.get(f, own)) for f, own in part.items()}
        forms = chosen(found, source) | given
    if forms and may_widen:
        parts = over_shards(further_of, 1, forms)
        for f, form in forms.items():
            further = tuple(sorted({name for part in parts for name in part[f]}))
            forms[f] = (
                Text(is_lenient=True) if isinstance(form, Text) else replace(form, further=further)
            )
    return reduce(lambda a, b: a.joined(b, source), over_shards(schema_of, 3, forms, listed))


def sample_of(shards: list[Any], share: float) -> tuple[Rows, ...]:
    return dask.compute(*(dask.delayed(drawn)(own, share, i) for i, own in enumerate(shards)))


# What follows runs on the workers.


def survey_of(X: Any, skipped: set[int]) -> dict[int, Survey]:
    return surveys(Source(X), skipped)


def further_of(X: Any, forms: Forms) -> dict[int, tuple[str, ...]]:
    return {f: form.further for f, form in read_in(forms, Source(X), may_widen=True)[0].items()}


def schema_of(X: Any, y: Any, weights: Any, forms: Forms, listed: list[int]) -> Schema:
    """Of the rows that count."""
    source = Source(X)
    schema, read = Schema.of(source, forms, listed)
    is_counted = check_weights(weights, source.shape[0], allow_zero=True) > 0
    counted = schema.cells(source, read)[is_counted]
    return schema.pruned(counted if len(counted) else stand_in(counted))[0]


def cells_of(X: Any, schema: Schema) -> np.ndarray:
    return schema.cells(Source(X)).astype(np.float64, copy=False)


def checked(X: Any, y: Any, weights: Any, schema: Schema, classify: bool) -> Rows:
    """The rows that count, with labels and not yet class codes."""
    X = cells_of(X, schema)
    y = check_labels(y, len(X)) if classify else check_targets(y, len(X)).reshape(len(X), -1)
    rows = Rows(X, y, check_weights(weights, len(X), allow_zero=True))
    return rows if rows.weights.all() else rows.take(np.flatnonzero(rows.weights))


def drawn(shard: Rows, share: float, seed: int) -> Rows:
    """Rows of every class, whose weights add up to the class's. Each shard needs its own seed, or
    shards that are ordered alike would give the same rows."""
    strata = np.unique(shard.classes, return_inverse=True)[1]
    lots = np.random.default_rng(seed).random(len(strata))
    chosen, order = lots < share, np.argsort(lots)
    chosen[order[np.unique(strata[order], return_index=True)[1]]] = True
    rows = shard.take(chosen)
    growth = np.bincount(strata, shard.weights) / np.bincount(strata[chosen], rows.weights)
    return rows._replace(weights=rows.weights * growth[strata[chosen]])

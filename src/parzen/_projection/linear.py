"""A mixed table as plain numbers, since a linear map cannot compare codes.

Each common level gets an axis of its own. The rare levels of a column share its scores.
"""

from typing import Any

import numpy as np

from parzen._data.encoding import Encoding
from parzen._data.holdout import Fold
from parzen._data.levels import LevelScorer, level_codes
from parzen._data.rows import Rows
from parzen._data.schema import Schema

MAX_AXES = 32  # for one column, so that memory does not grow with its levels
COMMON_ROWS = 10  # a level with fewer would get a direction that only fits their noise
COMMON_SHARE = 0.05  # but in a small table, this share of the rows is enough


def linear_rows(rows: Rows, schema: Schema) -> tuple[Rows, Encoding | None, list[tuple[int, Any]]]:
    """Distinct rows in numbers; their encoding; and each number's column, with what it says.

    A row's scores owe nothing to its own class.
    """
    scorer = LevelScorer(Fold(rows, rows, len(rows.y))) if schema.coded else None
    tables, own, meanings = {}, [], []
    for f in schema.coded:
        levels = [*schema.field(f).levels, None]
        codes = level_codes(rows.X[:, f], len(levels) - 1)
        common = _common(
            np.bincount(codes, minlength=len(levels)), np.bincount(codes, rows.weights, len(levels))
        )
        table = np.equal.outer(np.arange(len(levels)), common).astype(np.float64)
        own.append(table[codes])
        is_rare = ~table.any(axis=1, keepdims=True)
        if scorer and is_rare[codes].any() and (found := scorer((codes, codes), len(levels))):
            table = np.hstack((table, found.scores * is_rare))
            own.append(found.held_out * is_rare[codes])
        tables[f] = dict(zip(levels, table, strict=True))
        meanings += [(f, " is missing" if levels[k] is None else f"={levels[k]}") for k in common]
        meanings += [(f, f" score {k}") for k in range(table.shape[1] - len(common))]
    if (encoding := Encoding.of(schema, np.asarray, rows, level_scores=tables)) is None:
        return rows, None, [(f, "") for f in range(schema.n_columns)]
    X = numbers(encoding, rows.X)
    X[:, encoding.learned] = np.hstack([X[:, :0], *own])
    meanings = [(f, "") for f in encoding.numeric.tolist()] + meanings
    return (
        rows._replace(X=X),
        encoding,
        meanings + [(f, " is missing") for f in encoding.gap_distances],
    )


def numbers(encoding: Encoding | None, X: np.ndarray) -> np.ndarray:
    """NaN stands for what is unknown."""
    return (
        X if encoding is None else encoding(X, X)[:, : len(encoding.owners) - len(encoding.coded)]
    )


def _common(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Codes, heaviest first. Levels that tie at the limit are all left out."""
    limit = np.sort(weights)[-MAX_AXES - 1] if len(weights) > MAX_AXES else 0
    is_common = (weights > limit) & (counts >= min(COMMON_ROWS, COMMON_SHARE * counts.sum()))
    order = np.argsort(-weights, kind="stable")
    return order[is_common[order]]

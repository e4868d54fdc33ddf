"""One fit of one of a study's estimators, on some of the rows."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from parzen._data.arguments import is_frame


class Entrant(NamedTuple):
    name: Any
    estimator: Any
    scoring: Any  # None if no score is wanted


class Answer(NamedTuple):
    predictions: np.ndarray
    score: float


def retrain(
    entrant: Entrant,
    seed: int,
    X: Any,
    y: np.ndarray,
    groups: np.ndarray | None,
    split: tuple[np.ndarray, np.ndarray],
    ask_all: bool,
) -> list[Answer]:
    """Its score on a split's test rows, and its predictions for those or for every row."""
    (train, test), estimator = split, entrant.estimator
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        X = _safe_indexing(X, train, axis=1)
    tests, groups = [(_rows(X, test), y[test])], None if groups is None else groups[train]
    return answers(entrant, seed, _rows(X, train), y[train], tests, groups, X if ask_all else None)


def _rows(X: Any, which: np.ndarray) -> Any:
    return nw.from_native(X)[which, :].to_native() if is_frame(X) else _safe_indexing(X, which)


def answers(
    entrant: Entrant,
    seed: int,
    X: Any,
    y: Any,
    tests: list[tuple[Any, np.ndarray]],
    groups: Any = None,
    asked: Any = None,
) -> list[Answer]:
    """Of one fit, for each test set. The predictions are for `asked`, if that is given."""
    name, estimator, scoring = entrant
    try:
        model = clone(estimator)
        unseeded = [
            key
            for key, value in model.get_params().items()
            if value is None and key.rpartition("__")[2] == "random_state"
        ]
        # Seeds are offset so that two parts of one model do not draw the same numbers.
        model.set_params(**{key: (seed + i) % 2**32 for i, key in enumerate(unseeded)})
        model.fit(X, y, **dict.fromkeys([] if groups is None else _group_keywords(model), groups))
        return [
            Answer(
                np.reshape(model.predict(table if asked is None else asked), (-1, *y.shape[1:])),
                np.nan if scoring is None else float(scoring(model, table, truth)),
            )
            for table, truth in tests
        ]
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"Estimator {name!r} failed: {type(error).__name__}: {error}") from error


def _group_keywords(model: Any) -> list[str]:
    """The arguments of `fit` through which a model, or its parts, take groups."""
    is_routed = get_config()["enable_metadata_routing"]
    if has_fit_parameter(model, "groups"):
        return ["groups"]
    if isinstance(model, Pipeline) and not is_routed:
        return [f"{name}__{key}" for name, step in model.steps for key in _group_keywords(step)]
    # Without routing, a search hands groups to its splitter and to nothing else.
    asker, method = (model, "fit") if is_routed else (getattr(model, "cv", None), "split")
    return ["groups"] if get_routing_for_object(asker).consumes(method, ["groups"]) else []

"""The numbers in an explanation: each feature's effect, and each row's distance."""

from collections.abc import Callable

import numpy as np

from parzen._data.features import FeatureMap, Marginal

HELD_CELLS = 2**21  # of altered queries at a time, which bounds the memory


def without_each(
    features: FeatureMap,
    owners: np.ndarray,
    X: np.ndarray,
    answer: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """By (query, column), the answer when that column is unknown.

    `owners` has the user's column for each one of X.
    `answer` takes altered queries, and the number of the query that each came from.
    """
    m, p, parts = len(X), owners.max() + 1, []
    for start in range(0, m * p, step := HELD_CELLS // len(owners) + 1):
        queries, columns = np.divmod(np.arange(start, min(start + step, m * p)), p)
        parts.append(answer(features.without(X[queries], np.equal.outer(columns, owners)), queries))
    return np.concatenate(parts).reshape(m, p, *parts[0].shape[1:])


def paired_distances(features: FeatureMap, X: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each query to its own training row, in sigmas, over what the query knows."""
    distances = np.empty(len(X))
    for part in features.marginals(X):
        steps = steps_between(features, part, features(others[part.rows])[:, None])
        distances[part.rows] = np.hypot.reduce(steps[:, 0], axis=1)
    return distances


def steps_between(features: FeatureMap, part: Marginal, Z: np.ndarray) -> np.ndarray:
    """From some queries to the points Z, by (query, point, coordinate), in sigmas. What a query
    does not know is left out, and a code's step is its cost or 0."""
    steps, d = Z - part.Z[:, None], features.n_measured
    if part.is_unknown is not None:
        steps = np.nan_to_num(steps, copy=False)
    steps[..., d:] = steps[..., d:] != 0
    steps *= features.scale
    if part.ignored is not None:
        steps[..., :d] -= steps[..., :d] @ part.ignored.mT @ part.ignored
    return steps

"""The training and test splits of a study, from what its user gave as `cv`."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)

N_FOLDS = N_REPEATS = 10  # the papers' protocols
Split = tuple[np.ndarray, np.ndarray]


def shuffled_splits(cv: Any, X: Any, y: np.ndarray, groups: Any, seed: int) -> list[Split]:
    """An integer is that many shuffled folds; a share is ten random splits that test on it."""
    if isinstance(cv, Integral):
        folds = StratifiedKFold if groups is None else StratifiedGroupKFold
        cv = folds(cv, shuffle=True, random_state=seed)
    elif isinstance(cv, Real):
        shuffle = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
        cv = shuffle(N_REPEATS, test_size=float(cv), random_state=seed)
    return _splits([cv], X, y, groups)


def repeated_splits(
    cv: Any, X: Any, y: np.ndarray, groups: Any, seed: int, has_classes: bool
) -> list[Split]:
    """None is repeated ten-fold cross-validation; the rest is read as scikit-learn reads it."""
    by_group = StratifiedGroupKFold if has_classes else GroupKFold
    if cv is not None:
        is_grouped = groups is not None and isinstance(cv, Integral)
        splitter = by_group(cv) if is_grouped else check_cv(cv, y, classifier=has_classes)
        return _splits([splitter], X, y, groups)
    if groups is None:
        repeated = RepeatedStratifiedKFold if has_classes else RepeatedKFold
        splitters = [repeated(n_splits=N_FOLDS, n_repeats=N_REPEATS, random_state=seed)]
    else:
        n_folds, state = min(N_FOLDS, groups.max() + 1), np.random.RandomState(seed)
        splitters = [by_group(n_folds, shuffle=True, random_state=state)] * N_REPEATS
    # With few groups or rows, repeats give the same folds, which are no evidence.
    return list({split[1].tobytes(): split for split in _splits(splitters, X, y, groups)}.values())


def _splits(splitters: list[Any], X: Any, y: np.ndarray, groups: Any) -> list[Split]:
    rows = np.arange(len(y))
    return [
        (rows[train], rows[test])
        for splitter in splitters
        for train, test in check_cv(splitter, y, classifier=True).split(X, y, groups)
        if len(test)
    ]

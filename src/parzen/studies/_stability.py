"""Ben Othman's criterion: how much a classifier's error rate moves."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from parzen._data.arguments import as_array, in_memory
from parzen._data.holdout import repeated_splits
from parzen._data.parameters import as_seed
from parzen._data.targets import check_groups, check_labels, check_targets
from parzen._display.progress import progress
from parzen.studies import _scoring
from parzen.studies._fitting import Answer, Entrant, answers, retrain
from parzen.studies._stability_result import ERROR_RATE, SQUARED_ERROR, StabilityComparison


def compare_stability(
    estimators: Mapping[Any, Any],
    X: ArrayLike,
    y: ArrayLike,
    *,
    scoring: Any = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    test_sets: Iterable[tuple[ArrayLike, ArrayLike]] | None = None,
    disagreement: bool = True,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> StabilityComparison:
    """Compare models by the whole distribution of their errors or scores.

    Parameters
    ----------
    estimators : dict
        scikit-learn classifiers, or else regressors, by name. They are cloned, not changed.
    X, y : array-like
    scoring : str or callable, optional
        Any scikit-learn scorer, such as "balanced_accuracy" or "neg_log_loss"; higher is better.
        By default models are compared by their error rate, or by their mean squared error.
    cv : int, splitter or iterable of splits, optional
        By default, ten repeats of ten-fold cross-validation, stratified for classifiers. Every
        estimator is retrained on the same splits.
    groups : array-like, optional
        For the splitter, and for each `fit` that takes or requests them. The default splitter
        keeps each group on one side.
    test_sets : iterable of (X, y), optional
        The paper's protocol instead: fit once on X and y, and test on each of these. That measures
        the noise of the test sets, not the stability of training.
    disagreement : bool, default=True
        Whether to measure how much two fits differ about the same held-out row. If the
        splitter holds no row out twice, every fit is asked about every row instead.
    n_jobs : int, optional
        As in joblib. It does not change the result.
    random_state : int or RandomState, optional
        Seeds the default splitter, and each fit of an estimator whose own `random_state` is None.
        None is the same as 0.
    verbose : bool, default=False

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> models = {"Bayes": GaussianNB(), "tree": DecisionTreeClassifier()}
    >>> result = compare_stability(models, *load_wine(return_X_y=True))
    >>> result.errors["tree"].shape
    (100,)
    >>> result.disagreement["Bayes"] < result.disagreement["tree"]
    True
    """
    has_classes = _are_classifiers(estimators)
    scorer = None if scoring is None else get_scorer(_checked(scoring))
    entrants = [Entrant(name, estimator, scorer) for name, estimator in estimators.items()]
    y, seed = _targets(y, has_classes), as_seed(random_state)
    X, splits, ask_all = indexable(in_memory(X), y)[0], [], False
    if test_sets is None:
        splits = repeated_splits(cv, X, y, check_groups(groups, len(y)), seed, has_classes)
        if len(splits) < 2:
            raise ValueError(
                "cv must give at least two splits, or there is no variance to measure."
            )
        groups = None if groups is None else as_array(groups)
        tested = np.concatenate([test for _, test in splits])
        ask_all = disagreement and int(np.bincount(tested).max()) < 2
        seeds = np.random.default_rng(seed).integers(2**31, size=len(splits)).tolist()
        jobs = [
            delayed(retrain)(entrant, fit_seed, X, y, groups, split, ask_all)
            for entrant in entrants
            for fit_seed, split in zip(seeds, splits, strict=True)
        ]
        truths = [y[test] for _, test in splits]
        # Overlapping training sets make the splits' errors correlated: see `compare`.
        overlap = len(tested) / sum(len(train) for train, _ in splits)
    else:
        if cv is not None or groups is not None:
            raise ValueError("test_sets takes the place of cv and groups: give one or the other.")
        tests = _test_sets(test_sets, has_classes)
        truths, overlap = [truth for _, truth in tests], 0.0
        jobs = [delayed(answers)(entrant, seed, X, y, tests) for entrant in entrants]

    found: list[Answer] = []
    with progress("compare_stability", len(jobs), verbose) as advance:
        for some in Parallel(n_jobs, return_as="generator")(jobs):
            found += some
            advance(1)

    errors, scores, differences = {}, {}, dict.fromkeys(estimators, np.nan)
    for index, name in enumerate(estimators):
        own, marks = zip(*found[index * len(truths) : (index + 1) * len(truths)], strict=True)
        if splits and disagreement:
            rows = np.tile(np.arange(len(y)), len(own)) if ask_all else tested
            differences[name] = _scoring.disagreement(rows, np.concatenate(own), has_classes)
        if ask_all:
            own = tuple(answer[test] for answer, (_, test) in zip(own, splits, strict=True))
        pairs = zip(truths, own, strict=True)
        errors[name] = np.array([_scoring.error(name, *pair, has_classes) for pair in pairs])
        scores[name] = np.array(marks)
        if scorer is not None and not np.isfinite(marks).all():
            raise ValueError(f"Estimator {name!r} has a score that is not finite. Use fewer folds.")
    sizes, measure = np.array([len(truth) for truth in truths]), _measure(scoring, has_classes)
    return StabilityComparison(
        errors, differences, sizes, overlap, scores if scorer else None, measure
    )


def _are_classifiers(estimators: Any) -> bool:
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError("estimators must be a dict of models by name, with at least one.")
    regressors = [
        name
        for name, each in estimators.items()
        if hasattr(each, "__sklearn_tags__") and is_regressor(each)
    ]
    if 0 < len(regressors) < len(estimators):
        raise ValueError(
            f"estimators must be all classifiers or all regressors, but only {regressors} regress."
        )
    return not regressors


def _checked(scoring: Any) -> Any:
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer, or the name of one; got {scoring!r}.")
    return scoring


def _measure(scoring: Any, has_classes: bool) -> str:
    if scoring is None:
        return ERROR_RATE if has_classes else SQUARED_ERROR
    return scoring if isinstance(scoring, str) else "Score"


def _targets(y: Any, has_classes: bool) -> np.ndarray:
    return check_labels(y, None) if has_classes else check_targets(y, None)


def _test_sets(test_sets: Any, has_classes: bool) -> list[tuple[Any, np.ndarray]]:
    pairs = list(test_sets)
    if len(pairs) < 2 or any(len(pair) != 2 for pair in pairs):
        raise ValueError("test_sets must hold at least two (X, y) pairs.")
    return [tuple(indexable(X, _targets(y, has_classes))) for X, y in pairs]

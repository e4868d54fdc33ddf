"""Ben Othman's criterion: how much a classifier's error rate moves."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from parzen._data.arguments import as_array, in_memory
from parzen._data.holdout import repeated_splits
from parzen._data.parameters import as_seed
from parzen._data.targets import check_groups, check_labels
from parzen._display.progress import progress
from parzen.studies._fitting import predictions, retrain
from parzen.studies._stability_result import StabilityComparison


def compare_stability(
    estimators: Mapping[Any, Any],
    X: ArrayLike,
    y: ArrayLike,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    test_sets: Iterable[tuple[ArrayLike, ArrayLike]] | None = None,
    disagreement: bool = True,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> StabilityComparison:
    """Compare classifiers by the whole distribution of their error rates.

    Parameters
    ----------
    estimators : dict
        scikit-learn classifiers or pipelines, by name. They are cloned, not changed.
    X, y : array-like
    cv : int, splitter or iterable of splits, optional
        By default, ten repeats of stratified ten-fold cross-validation. Every estimator is
        retrained on the same splits.
    groups : array-like, optional
        For the splitter, and for each `fit` that takes or requests them. The default splitter
        keeps each group on one side.
    test_sets : iterable of (X, y), optional
        The paper's protocol instead: fit once on X and y, and test on each of these. That measures
        the noise of the test sets, not the stability of training.
    disagreement : bool, default=True
        Whether to measure how often two fits label the same held-out row differently. If the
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
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError("estimators must be a dict of classifiers by name, with at least one.")
    labels, seed = check_labels(y, None), as_seed(random_state)
    X = indexable(in_memory(X), labels)[0]
    if test_sets is None:
        splits = repeated_splits(cv, X, labels, check_groups(groups, len(labels)), seed)
        if len(splits) < 2:
            raise ValueError(
                "cv must give at least two splits, or there is no variance to measure."
            )
        groups = None if groups is None else as_array(groups)
        tested = np.concatenate([test for _, test in splits])
        ask_all = disagreement and np.bincount(tested).max() < 2
        seeds = np.random.default_rng(seed).integers(2**31, size=len(splits)).tolist()
        jobs = [
            delayed(retrain)(name, estimator, fit_seed, X, labels, groups, split, ask_all)
            for name, estimator in estimators.items()
            for fit_seed, split in zip(seeds, splits, strict=True)
        ]
        truths = [labels[test] for _, test in splits]
        # Overlapping training sets make the splits' errors correlated: see `compare`.
        overlap = len(tested) / sum(len(train) for train, _ in splits)
    else:
        if cv is not None or groups is not None:
            raise ValueError("test_sets takes the place of cv and groups: give one or the other.")
        pairs = list(test_sets)
        if len(pairs) < 2 or any(len(pair) != 2 for pair in pairs):
            raise ValueError("test_sets must hold at least two (X, y) pairs.")
        truths, overlap = [check_labels(truth, None) for _, truth in pairs], 0.0
        tables = [indexable(pair[0], truth)[0] for pair, truth in zip(pairs, truths, strict=True)]
        jobs = [delayed(predictions)(*item, seed, X, labels, tables) for item in estimators.items()]

    answers: list[np.ndarray] = []
    with progress("compare_stability", len(jobs), verbose) as advance:
        for some in Parallel(n_jobs, return_as="generator")(jobs):
            answers += some
            advance(1)

    errors, disagreements = {}, dict.fromkeys(estimators, np.nan)
    for index, name in enumerate(estimators):
        own = answers[index * len(truths) : (index + 1) * len(truths)]
        if test_sets is None and disagreement:
            rows = np.tile(np.arange(len(labels)), len(own)) if ask_all else tested
            disagreements[name] = _disagreement(rows, np.concatenate(own))
            if ask_all:
                own = [answer[test] for answer, (_, test) in zip(own, splits, strict=True)]
        errors[name] = np.array([_error(name, *pair) for pair in zip(truths, own, strict=True)])
    return StabilityComparison(errors, disagreements, np.array([len(t) for t in truths]), overlap)


def _error(name: Any, truth: np.ndarray, answer: np.ndarray) -> float:
    continuous = answer.dtype.kind == "f" and (answer % 1).any()
    if continuous or isinstance(truth[0], str) != isinstance(answer[0], str):
        raise ValueError(f"Estimator {name!r} gave {answer[0]!r} for labels like {truth[0]!r}.")
    return 1 - float(np.mean(truth == answer))


def _disagreement(rows: np.ndarray, answers: np.ndarray) -> float:
    """Of all pairs of answers about the same row, the share that differ."""

    def pairs(keys: np.ndarray) -> int:
        counts = np.unique_counts(keys).counts
        return int(counts @ (counts - 1))

    codes = np.unique(answers, return_inverse=True)[1]
    return 1 - pairs(rows * (codes.max() + 1) + codes) / pairs(rows)

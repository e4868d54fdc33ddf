"""Gorunescu's benchmark of activation functions, on any table."""

import copy
from collections.abc import Mapping
from functools import lru_cache, partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from parzen._data.holdout import shuffled_splits
from parzen._data.parameters import as_seed, check_threads
from parzen._data.rows import Rows
from parzen._data.tables import Source
from parzen._data.targets import check_groups, check_labels
from parzen._data.training import read_table
from parzen._display.progress import progress
from parzen._model.settings import Settings
from parzen.kernels import NAMED, Compact, Gaussian, Kernel, Sharpened, Taylor, as_kernel
from parzen.pnn import PNNClassifier
from parzen.search import CandidateSearch, Grid
from parzen.studies._kernels_result import KernelComparison

MAX_KNOTS = 5000  # every coarser grid within one is scored, which takes their square


def compare_kernels(
    X: ArrayLike,
    y: ArrayLike,
    *,
    kernels: Any = None,
    search: Any = None,
    cv: Any = 10,
    groups: ArrayLike | None = None,
    categorical_features: Any = "auto",
    n_threads: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> KernelComparison:
    """Compare activation functions by Gorunescu's rules: errors, and the knots each one needs.

    On each split, every kernel is searched over the same sigmas, then tested at its best.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    kernels : list, or dict by name, optional
        By default the paper's 19: f_1, f_kn for k = 2, 3 and n = 1 to 4, and f_T1 to f_T10.
    search : Grid, MonteCarlo or Genetic, optional
        With one sigma. By default ``Grid(criterion="error")``. "N knots" of a grid are N that
        divide it evenly, ending at its top; of the other searches, their first N candidates.
    cv : int, float or splitter, default=10
        An int gives that many shuffled, stratified folds. A float gives ten random stratified
        splits that test on that share of the rows: 0.15 is the paper's 85 : 15.
    groups : array-like of shape (n_rows,), optional
        Rows that stay together, in the splits and in the search.
    categorical_features : "auto", or a list of names, positions or booleans, default="auto"
        Columns whose numbers are codes for levels. Text and categorical columns need no listing.
    n_threads : int, optional
    random_state : int or RandomState, optional
        Seeds the splits and the search. None is the same as 0.
    verbose : bool, default=False

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> result = compare_kernels(*load_wine(return_X_y=True), kernels=["gaussian", Taylor(7)])
    >>> result.summary()["kernel"].tolist()
    ['f_1', 'f_T7', 'default PNN']
    """
    X, schema, source, *_ = read_table(Source(X), categorical_features)
    X = X.astype(np.float64, copy=False)
    classes, codes = np.unique(check_labels(y, len(X)), return_inverse=True)
    check_threads(n_threads)
    named, search = _named(kernels), Grid(criterion="error") if search is None else search
    if not isinstance(search, CandidateSearch) or getattr(search, "per_feature", False):
        raise ValueError(f"search must be a one-sigma Grid, MonteCarlo or Genetic; got {search!r}.")
    seed, gaussian = as_seed(random_state), NAMED["gaussian"]
    rows = Rows(X, codes, np.ones(len(X)), check_groups(groups, len(X)))
    settings = Settings(gaussian, schema, classes.tolist(), n_threads=n_threads, random_state=seed)
    every = [*named.values(), *([] if gaussian in named.values() else [gaussian])]

    splits = shuffled_splits(cv, X, codes, rows.groups, seed)
    found: list[list[tuple[Any, ...]]] = []
    with progress("compare_kernels", len(splits), verbose) as advance:
        for split in splits:
            found.append(_one_split(rows, settings, split, search, every))
            advance(1)
    length = max(len(row[-1]) for some in found for row in some)  # a Genetic may stop early
    curves = np.array([[_padded(row[-1], length) for row in some] for some in found]).swapaxes(0, 1)
    train, test, sigma, seconds = np.array([[row[:4] for row in some] for some in found]).T[
        :, : len(named)
    ]
    classical = curves[every.index(gaussian)]
    families = [_family(kernel) for kernel in named.values()]
    model = PNNClassifier(categorical_features=categorical_features, n_threads=n_threads)
    default = partial(_default_errors, model, copy.deepcopy(source.native), rows, splits)
    return KernelComparison(
        list(named), train, test, sigma, seconds, curves[: len(named)], classical, families, default
    )


def _family(kernel: Kernel) -> str:
    kinds = {Sharpened: "sharpened", Taylor: "Taylor", Gaussian: "Gaussian", Compact: "compact"}
    return next((name for kind, name in kinds.items() if isinstance(kernel, kind)), kernel.name)


def _default_errors(model: PNNClassifier, table: Any, rows: Rows, splits: Any) -> np.ndarray:
    """In percent, by split. It reads the user's table for itself, in more ways than the others."""
    errors = []
    for train, test in splits:
        _, y, _, groups, *_ = rows.take(train)
        is_grouped = groups is not None and np.ptp(groups) > 0
        model.fit(_safe_indexing(table, train), y, groups=groups if is_grouped else None)
        errors.append(100 * (1 - model.score(_safe_indexing(table, test), rows.y[test])))
    return np.array(errors)


def _padded(curve: np.ndarray, length: int) -> np.ndarray:
    return curve[np.minimum(np.arange(length), len(curve) - 1)]


def _named(kernels: Any) -> dict[str, Kernel]:
    if kernels is None:
        sharpened = [Sharpened(k, n) for k in (2, 3) for n in (1, 2, 3, 4)]
        kernels = ["gaussian", *sharpened, *(Taylor(order) for order in range(1, 11))]
    if isinstance(kernels, Mapping):
        named = {str(name): as_kernel(kernel) for name, kernel in kernels.items()}
    else:
        kernels = [kernels] if isinstance(kernels, str | Kernel) else list(kernels)
        named = {kernel.name: kernel for kernel in map(as_kernel, kernels)}
    if not named or len(named) < len(kernels):
        raise ValueError("kernels must hold at least one, and no name twice. A dict can name them.")
    return named


def _one_split(
    rows: Rows, settings: Settings, split: Any, search: CandidateSearch, kernels: list[Kernel]
) -> list[tuple[Any, ...]]:
    """For each kernel: training error, test error, sigma, seconds, and error by knots."""
    training = search.prepare(rows.take(split[0]), settings)
    testing = search.objective(rows, settings, [split], training.spread)
    limits, found = search.limits(training, settings.kernel), []
    for kernel in kernels:
        started = perf_counter()
        results = search.explore(training, kernel, limits, also="error")
        seconds = perf_counter() - started
        chosen, errors = search.best(results), 100 * results["error"]
        sigma = results["sigma"][chosen]
        test = 100 * testing.scores(np.array([sigma]), ["error"], kernel)[0, 0]
        curve = errors
        if isinstance(search, Grid):
            knots, starts = _subgrids(len(errors))
            curve = np.minimum.reduceat(errors[knots], starts)
        found.append((errors[chosen], test, sigma, seconds, np.minimum.accumulate(curve)))
    return found


@lru_cache(maxsize=1)
def _subgrids(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The knots that divide a grid into 1, 2, 3... equal parts, and where each such run starts."""
    if size > MAX_KNOTS:
        raise ValueError(f"compare_kernels takes at most {MAX_KNOTS:,} knots; got {size:,}.")
    counts = np.arange(1, size + 1)
    knots = [(2 * size * counts[:n] + n) // (2 * n) - 1 for n in counts]
    return np.concatenate(knots), counts.cumsum() - counts

"""Gorunescu's benchmark of activation functions, on any table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import (
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)

from parzen import _plotting
from parzen._progress import progress
from parzen._task import Task
from parzen._validation import as_seed, check_groups, check_labels, check_table, check_threads
from parzen.kernels import NAMED, Kernel, Sharpened, Taylor, as_kernel
from parzen.search import Grid
from parzen.search._base import CandidateSearch, best
from parzen.search._holdout import make_folds
from parzen.search._objective import Objective
from parzen.studies._table import Study, Table


@dataclass(frozen=True, repr=False, eq=False)
class KernelComparison(Study):
    """What `compare_kernels` found. Errors are in percent.

    Attributes
    ----------
    names : list of str
    train_error, test_error, sigma, seconds : ndarray of shape (n_kernels, n_splits)
    curves : ndarray of shape (n_kernels, n_splits, n_knots)
        The least training error with at most 1, 2, 3... knots.
    classical_curves : ndarray of shape (n_splits, n_knots)
        The same for the Gaussian, f_1, whether or not it was one of the kernels.
    """

    names: list[str]
    train_error: np.ndarray
    test_error: np.ndarray
    sigma: np.ndarray
    seconds: np.ndarray
    curves: np.ndarray
    classical_curves: np.ndarray

    def summary(self) -> Table:
        """A row for each kernel.

        ``train_error``, ``test_error``
            Means over the splits, at the chosen sigma. The first is under the search's hold-out.
        ``sigma``
            The median of the chosen sigmas, in the search's units.
        ``knots``
            The median number of knots that reach f_1's least training error; NaN if most splits
            never do.
        ``speed``
            The paper's: f_1's knots divided by these.
        ``seconds``
            The measured time of a search, averaged over the splits.
        """
        target = self.classical_curves[:, -1:] + 1e-9

        def needed(curves: np.ndarray) -> np.ndarray:
            reached = curves <= target
            knots = np.where(reached.any(axis=-1), reached.argmax(axis=-1) + 1, np.inf)
            return np.nan_to_num(np.median(knots, axis=-1), posinf=np.nan)

        knots = needed(self.curves)
        return Table(
            kernel=np.array(self.names),
            train_error=self.train_error.mean(axis=1),
            test_error=self.test_error.mean(axis=1),
            sigma=np.median(self.sigma, axis=1),
            knots=knots,
            speed=needed(self.classical_curves) / knots,
            seconds=self.seconds.mean(axis=1),
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the paper's two figures on a pair of axes, and return the pair."""
        ax = _plotting.axes(ax, ncols=2, figsize=(12, 4.2))
        if np.shape(ax) != (2,):
            raise ValueError("plot takes a pair of axes. For one, use plot_speed or plot_errors.")
        self.plot_speed(ax[0])
        self.plot_errors(ax[1])
        return ax

    def plot_speed(self, ax: Any = None) -> Any:
        """Draw each kernel's speed relative to f_1, and return the axes."""
        ax, speed = _plotting.axes(ax), self.summary()["speed"]
        ax.bar(np.arange(len(speed)), np.nan_to_num(speed))
        ax.axhline(1, color="black", linewidth=0.8)
        for place in np.flatnonzero(np.isnan(speed)):
            ax.text(place, 0, " not reached", rotation=90, ha="center", va="bottom", size="small")
        ax.set_xticks(
            np.arange(len(speed)), self.names, rotation=90, parse_math=False, usetex=False
        )
        ax.set(xlabel="Activation", ylabel="Speed relative to f_1 (ratio of knots)")
        return ax

    def plot_errors(self, ax: Any = None, names: Iterable[str] | None = None) -> Any:
        """Draw training error against the number of knots, for all kernels or the named ones."""
        names = self.names if names is None else list(names)
        if unknown := [name for name in names if name not in self.names]:
            raise ValueError(f"No kernel is named {unknown[0]!r}; the names are {self.names}.")
        ax, knots = _plotting.axes(ax), np.arange(1, self.curves.shape[2] + 1)
        lines = [
            ax.plot(knots, self.curves[self.names.index(name)].mean(axis=0), **style)[0]
            for name, style in zip(names, _plotting.line_styles(), strict=False)
        ]
        ax.set(xlabel="Number of knots", ylabel="Training error (%)", xscale="log")
        options = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(names) // 12}
        _plotting.legend(ax, lines, names, fontsize="small", handlelength=3.5, **options)
        return ax


def compare_kernels(
    X: ArrayLike,
    y: ArrayLike,
    *,
    kernels: Any = None,
    search: Any = None,
    cv: Any = 10,
    groups: ArrayLike | None = None,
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
    n_threads : int, optional
    random_state : int or RandomState, optional
        Seeds the splits and the search. None is the same as 0.
    verbose : bool, default=False

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> result = compare_kernels(*load_wine(return_X_y=True), kernels=["gaussian", Taylor(7)])
    >>> result.summary()["kernel"].tolist()
    ['f_1', 'f_T7']
    """
    X = check_table(X)
    classes, codes = np.unique(check_labels(y, X), return_inverse=True)
    check_threads(n_threads)
    named, search = _named(kernels), Grid(criterion="error") if search is None else search
    if not isinstance(search, CandidateSearch) or getattr(search, "per_feature", False):
        raise ValueError(f"search must be a one-sigma Grid, MonteCarlo or Genetic; got {search!r}.")
    seed, gaussian = as_seed(random_state), NAMED["gaussian"]
    task = Task(X, codes, np.ones(len(X)), check_groups(groups, len(X)), gaussian, n_threads, seed)
    task = replace(task, labels=classes.tolist())
    every = [*named.values(), *([] if gaussian in named.values() else [gaussian])]

    splits = list(_splitter(cv, task).split(X, codes, task.groups))
    found: list[list[tuple[Any, ...]]] = []
    with progress("compare_kernels", len(splits), verbose) as advance:
        for split in splits:
            found.append(_one_split(task, split, search, every))
            advance(1)
    length = max(len(row[-1]) for rows in found for row in rows)  # a Genetic may stop early
    curves = np.array([[_padded(row[-1], length) for row in rows] for rows in found]).swapaxes(0, 1)
    train, test, sigma, seconds = np.array([[row[:4] for row in rows] for rows in found]).T[
        :, : len(named)
    ]
    classical = curves[every.index(gaussian)]
    return KernelComparison(
        list(named), train, test, sigma, seconds, curves[: len(named)], classical
    )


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


def _splitter(cv: Any, task: Task) -> Any:
    seed, grouped = task.random_state, task.groups is not None
    if isinstance(cv, float):
        shuffle = GroupShuffleSplit if grouped else StratifiedShuffleSplit
        return shuffle(10, test_size=cv, random_state=seed)
    if isinstance(cv, Integral):
        folds = StratifiedGroupKFold if grouped else StratifiedKFold
        return folds(cv, shuffle=True, random_state=seed)
    return check_cv(cv, task.y, classifier=True)


def _one_split(
    task: Task, split: Any, search: CandidateSearch, kernels: list[Kernel]
) -> list[tuple[Any, ...]]:
    """For each kernel: training error, test error, sigma, seconds, and error by knots."""
    rows = np.arange(len(task.y))[split[0]]
    groups = None if task.groups is None else task.groups[rows]
    training = search.prepare(
        replace(task, X=task.X[rows], y=task.y[rows], weights=task.weights[rows], groups=groups)
    )
    testing = Objective(task, make_folds(task, [split]), training.spread)
    limits, found = search.limits(training, task.kernel), []
    for kernel in kernels:
        started = perf_counter()
        results = search.explore(training, kernel, limits, also="error")
        seconds = perf_counter() - started
        chosen, errors = best(results), 100 * results["error"]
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
    if size > 5000:
        raise ValueError(f"compare_kernels takes at most 5,000 knots; got {size:,}.")
    counts = np.arange(1, size + 1)
    knots = [(2 * size * counts[:n] + n) // (2 * n) - 1 for n in counts]
    return np.concatenate(knots), counts.cumsum() - counts

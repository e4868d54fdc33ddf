"""Hold-out scores of many sigmas at once, with each distance computed once for them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from parzen._core import taylor
from parzen._core.runtime import keep_freed_pages, thread_count
from parzen._core.sums import FLOAT64, Block, Knots, Patterns, Profile
from parzen._decision import nearest_where_unreached, with_absent
from parzen._local_linear import EXACT, LocalLinear
from parzen._statistics import robust_spread
from parzen._task import Task
from parzen.kernels import Kernel, Taylor
from parzen.search._criteria import LOSSES
from parzen.search._holdout import Fold, Side

MAX_KNOTS = 256  # in one pass, so that their running sums stay in cache
RIDGES = [1e-5, 0.02, 0.1, 0.5, 2.5]  # for a damped local-linear fit, in units of sigma squared
NEAREST = Knots([Profile.TOPHAT], [1e30])  # reaches nothing, so only the nearest is found


class Objective:
    """Scores the kernels of width ``sigma * spread``, for any number of sigmas.

    A score is the weighted mean loss over the queries of every fold. Classes are weighed by
    their frequencies: priors and losses apply to the fitted model, not to its smoothing.
    """

    def __init__(
        self, task: Task, folds: list[Fold], spread: bool | np.ndarray, ridges: Sequence[float] = ()
    ) -> None:
        """`spread` may be True for the features' standard deviations, or False for ones."""
        keep_freed_pages()
        self.task, self.folds = task, folds
        rows = task if folds[0].is_split else folds[0].patterns
        deviation = robust_spread(rows.X, rows.weights)
        if not isinstance(spread, np.ndarray):
            spread = np.where((deviation > 1e-290) & spread, deviation, 1)
        self.spread = spread
        self.width = float(np.hypot.reduce(deviation / spread)) or 1.0  # the unit of distances
        self.ridges = list(ridges) or ([EXACT] if task.degree == 1 else [])
        self.n_queries = sum(len(fold.queries.y) for fold in folds)
        self.progress: Callable[[int], object] = lambda n_scored: None
        self.dtype: np.dtype = FLOAT64
        self._first = self._pack(folds[0].patterns)

    def _pack(self, side: Side) -> tuple[Patterns, np.ndarray, LocalLinear | None]:
        scale, linear = 1 / (self.spread * self.width), None
        if self.task.labels is None:
            if self.ridges:
                linear = LocalLinear(side.X, scale, side.y, side.weights, self.ridges != [EXACT])
            groups, present, values = (
                None,
                np.ones(1, bool),
                side.y if linear is None else linear.values,
            )
        else:
            present = np.bincount(side.y, minlength=len(self.task.labels)) > 0
            groups, values = (present.cumsum() - 1)[side.y], None
        patterns = Patterns(side.X, scale, groups, side.weights, tags=side.tags, values=values)
        return patterns, present, linear

    def bounds(self) -> tuple[float, float]:
        """Sigmas from well below the gap between neighbours to above the data's whole width."""
        side = self.folds[0].patterns
        probes = side.take(np.arange(0, len(side.y), len(side.y) // 64 + 1))
        blocks = self._first[0].blocks(
            probes.X, NEAREST, tags=probes.tags, n_threads=self.task.n_threads
        )
        gaps = np.concatenate([block.nearest.min(axis=0) for block in blocks])
        gaps = np.sort(gaps[(gaps > 1e-24) & (gaps < 1)])
        gap = np.sqrt(gaps[len(gaps) // 2]) if len(gaps) else len(side.y) ** (-1 / len(self.spread))
        return gap / (4 * np.sqrt(len(self.spread))) * self.width, 1.5 * self.width

    def scores(
        self, sigmas: np.ndarray, criteria: Sequence[str], kernel: Kernel | None = None
    ) -> np.ndarray:
        """Scores by (criterion, sigma), or for a local-linear fit by (ridge, sigma)."""
        kernel = kernel or self.task.kernel
        narrowing = kernel.unit(len(self.spread)) * (self.width / sigmas)
        if not ((narrowing > 1e-100) & (narrowing < 1e100)).all():
            raise ValueError("bounds must lie within 1e100 times the width of the data.")
        totals = np.zeros((len(self.ridges or criteria), len(sigmas)))
        for index, fold in enumerate(self.folds):
            packed = self._pack(fold.patterns) if index else self._first
            for start in range(0, len(sigmas), MAX_KNOTS):
                some = slice(start, start + MAX_KNOTS)
                for rows, places, losses in self._losses(
                    fold, *packed, kernel, narrowing[some], criteria
                ):
                    weights = fold.queries.weights[rows]
                    for total, loss in zip(totals, losses, strict=True):
                        total[some] += np.einsum("sn,n->s", loss, weights)[places]
                    self.progress(len(weights) * len(places))
        return totals / sum(fold.queries.weights.sum() for fold in self.folds)

    def shaped(self, sigma: np.ndarray, criteria: Sequence[str], kernel: Kernel) -> np.ndarray:
        """Scores of one candidate with a sigma for each feature."""
        other = Objective(self.task, self.folds, self.spread * sigma)
        other.progress = self.progress
        return other.scores(np.ones(1), criteria, kernel)

    def _losses(
        self,
        fold: Fold,
        patterns: Patterns,
        present: np.ndarray,
        linear: LocalLinear | None,
        kernel: Kernel,
        narrowing: np.ndarray,
        criteria: Sequence[str],
    ) -> Iterator[tuple[np.ndarray | slice, np.ndarray, list[np.ndarray]]]:
        """For each block: its queries, each sigma's knot, and losses by (knot, query)."""
        queries, n_threads = fold.queries, self.task.n_threads
        knots, places = kernel.knots(narrowing)
        for block in patterns.blocks(
            None if queries.X is fold.patterns.X else queries.X,
            knots,
            tags=queries.tags,
            dtype=self.dtype,
            n_threads=n_threads,
        ):
            y = queries.y[block.rows]
            if isinstance(kernel, Taylor):
                losses = [self._taylor_errors(block, present, narrowing**2, y)] * len(criteria)
            elif self.task.labels is not None:
                log_joint = nearest_where_unreached(block.sums, block.nearest)
                log_joint = with_absent(log_joint, present, -np.inf)
                losses = [LOSSES[name](log_joint, y) for name in criteria]
            else:
                means = patterns.reach_all(block, queries.X, queries.tags, n_threads).columns[:, 0]
                if linear is None:
                    predictions = means.transpose(0, 2, 1)[None]
                else:
                    X = queries.X[block.rows]
                    sigmas = kernel.unit(X.shape[1]) / narrowing[places.argsort()]
                    fits = [
                        linear.predict(mean, X, [ridge * sigma**2 for ridge in self.ridges])
                        for mean, sigma in zip(means, sigmas, strict=True)
                    ]
                    predictions = np.stack(fits, axis=1)
                losses = list(np.square(predictions - y).mean(axis=-1))
            yield block.rows, places, losses

    def _taylor_errors(
        self, block: Block, present: np.ndarray, rates: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        """NaN where the polynomial could overflow."""
        truth = np.where(present, present.cumsum() - 1, -1)[y]
        errors = taylor.errors(block.sums, rates, truth, thread_count(self.task.n_threads)).astype(
            float
        )
        with np.errstate(over="ignore", invalid="ignore"):  # no term is larger than these
            errors[~np.isfinite(np.polyval(block.sums.max(axis=(1, 2))[::-1], rates))] = np.nan
        return errors


def best_fit(
    task: Task, fold: Fold, constant: np.ndarray, linear: np.ndarray
) -> tuple[float, float | None]:
    """The best sigma and ridge, of the constant and the linear fits that the task allows."""
    plain = replace(task, degree=0)
    choices: list[tuple[float, float, float | None]] = []
    if task.degree != 1:
        scores = Objective(plain, [fold], False).scores(constant, ["brier"])[0]
        choices += [(score, constant[j], None) for j, score in enumerate(scores)]
    if task.degree:
        table = Objective(plain, [fold], False, RIDGES).scores(linear, ["brier"])
        choices += [(score, linear[j], RIDGES[i]) for (i, j), score in np.ndenumerate(table)]
    return min(choices, key=lambda choice: choice[0])[1:]

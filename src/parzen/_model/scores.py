"""Hold-out scores of many sigmas at once, with each distance computed once for them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from parzen._core import taylor
from parzen._core.accuracy import FLOAT64
from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.runtime import keep_freed_pages, thread_count
from parzen._core.sums import Block, Patterns
from parzen._data.holdout import Fold
from parzen._data.rows import Rows
from parzen._data.summaries import column_spreads
from parzen._model.criteria import LOSSES
from parzen._model.decision import nearest_where_unreached, with_absent
from parzen._model.local_linear import EXACT, LocalLinear, check_plane_size
from parzen._model.settings import Settings
from parzen.kernels import Kernel, Taylor
from parzen.smoothing import IGNORED

MAX_KNOTS = 256  # in one pass, so that their running sums stay in cache
RIDGES = [1e-5, 0.02, 0.1, 0.5, 2.5]  # for a damped local-linear fit, in units of sigma squared
NEAREST = Knots([Profile.TOPHAT], [1e30])  # reaches nothing, so only the nearest is found
N_PROBES = 64  # rows whose nearest neighbours give the usual gap
BELOW_GAP, ABOVE_WIDTH = 4, 1.5  # factors beyond which a score no longer changes


class Objective:
    """Scores the kernels of width ``sigma * spread``, for any number of sigmas.

    A score is the weighted mean loss over the queries of every fold. Classes are weighed by
    their frequencies: priors and losses apply to the fitted model, not to its smoothing.
    """

    def __init__(
        self,
        settings: Settings,
        folds: list[Fold],
        spread: bool | np.ndarray,
        ridges: Sequence[float] = (),
        table: Rows | None = None,
        n_coded: int = 0,
        owners: np.ndarray | None = None,
    ) -> None:
        """The folds hold encoded coordinates, and `owners` says which column each comes from.

        `spread` is by column. It may be True for their standard deviations, or False for ones.
        Those are of `table`, which by default is the first fold's patterns.
        """
        keep_freed_pages()
        self.settings, self.folds, self.n_coded = settings, folds, n_coded
        self.table = folds[0].patterns if table is None else table
        self.owners = np.arange(self.table.X.shape[1]) if owners is None else owners
        deviation = column_spreads(self.table.X, self.table.weights, n_coded, self.owners)
        if not isinstance(spread, np.ndarray):
            is_code = np.isin(range(len(deviation)), self.owners[len(self.owners) - n_coded :])
            constant = np.where(is_code & spread, IGNORED, 1)
            spread = np.where((deviation > 1e-290) & spread, deviation, constant)
        self.spread = spread
        self.width = float(np.hypot.reduce(deviation / spread)) or 1.0  # the unit of distances
        self.scale = 1 / (spread * self.width)[self.owners]
        self.ridges = list(ridges) or ([EXACT] if settings.degree == 1 else [])
        self.n_queries = sum(len(fold.queries.y) for fold in folds)
        self.progress: Callable[[int], object] = lambda n_scored: None
        self.dtype: np.dtype = FLOAT64
        self._first = self._pack(folds[0].patterns)

    def _pack(self, rows: Rows) -> tuple[Patterns, np.ndarray, LocalLinear | None]:
        scale, linear = self.scale, None
        values = None if rows.has_classes else rows.y
        if self.ridges:
            measured = scale[: len(scale) - self.n_coded]
            if self.ridges == [EXACT]:
                check_plane_size(len(rows.y), len(measured), rows.y.shape[1], EXACT)
            linear = LocalLinear(rows.X, measured, rows.weights, self.ridges != [EXACT])
            values = linear.values(rows.X, rows.y)
        present = np.bincount(rows.classes, minlength=len(self.settings.labels or ())) > 0
        geometry = Geometry(
            rows.X,
            scale,
            (present.cumsum() - 1)[rows.classes],
            n_coded=self.n_coded,
            tags=rows.groups,
        )
        return Patterns(geometry, rows.weights, values), present, linear

    def bounds(self) -> tuple[float, float]:
        """Sigmas from well below the gap between neighbours to above the data's whole width."""
        rows = self.folds[0].patterns
        probes = rows.take(np.arange(0, len(rows.y), len(rows.y) // N_PROBES + 1))
        blocks = self._first[0].blocks(
            probes.X, NEAREST, tags=probes.groups, n_threads=self.settings.n_threads
        )
        gaps = np.concatenate([block.nearest.min(axis=0) for block in blocks])
        gaps = np.sort(gaps[(gaps > 1e-24) & (gaps < 1)])
        gap = np.sqrt(gaps[len(gaps) // 2]) if len(gaps) else len(rows.y) ** (-1 / len(self.spread))
        return gap / (BELOW_GAP * np.sqrt(len(self.spread))) * self.width, ABOVE_WIDTH * self.width

    def narrowing(self, sigmas: np.ndarray, kernel: Kernel) -> np.ndarray:
        """What each sigma multiplies a distance by, which is refused if its square overflows."""
        with np.errstate(over="ignore"):
            narrowing = kernel.unit(len(self.spread)) * (self.width / sigmas)
        if not ((narrowing > 1e-100) & (narrowing < 1e100)).all():
            raise ValueError("bounds must lie within 1e100 times the width of the data.")
        return narrowing

    def scores(
        self, sigmas: np.ndarray, criteria: Sequence[str], kernel: Kernel | None = None
    ) -> np.ndarray:
        """Scores by (criterion, sigma), or for a local-linear fit by (ridge, sigma)."""
        kernel = kernel or self.settings.kernel
        narrowing = self.narrowing(sigmas, kernel)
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
        other = Objective(
            self.settings,
            self.folds,
            self.spread * sigma,
            (),
            self.table,
            self.n_coded,
            self.owners,
        )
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
        queries, n_threads = fold.queries, self.settings.n_threads
        knots, places = kernel.knots(narrowing)
        for block in patterns.blocks(
            None if queries.X is fold.patterns.X else queries.X,
            knots,
            tags=queries.groups,
            dtype=self.dtype,
            n_threads=n_threads,
        ):
            y = queries.y[block.rows]
            if isinstance(kernel, Taylor):
                losses = [self._taylor_errors(block, present, narrowing**2, y)] * len(criteria)
            elif self.settings.labels is not None:
                log_joint = nearest_where_unreached(block.sums, block.nearest)
                log_joint = with_absent(log_joint, present, -np.inf)
                losses = [LOSSES[name](log_joint, y) for name in criteria]
            else:
                means = patterns.reach_all(
                    block, queries.X, n_threads, tags=queries.groups
                ).columns[:, 0]
                if linear is None:
                    predictions = means.transpose(0, 2, 1)[None]
                else:
                    X = queries.X[block.rows]
                    sigmas = kernel.unit(len(self.spread)) / narrowing[places.argsort()]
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
        errors = taylor.errors(
            block.sums, rates, truth, thread_count(self.settings.n_threads)
        ).astype(float)
        with np.errstate(over="ignore", invalid="ignore"):  # no term is larger than these
            errors[~np.isfinite(np.polyval(block.sums.max(axis=(1, 2))[::-1], rates))] = np.nan
        return errors


def best_fit(
    settings: Settings,
    fold: Fold,
    code_sigmas: np.ndarray,
    constant: np.ndarray,
    linear: np.ndarray,
    price: float = 0.0,
) -> tuple[float, float | None]:
    """The best sigma and ridge, of the constant and the linear fits that the settings allow.

    The fold is in round coordinates, and then codes that have these sigmas. A linear fit
    must do better by its `price`, a share of its loss.
    """
    spread = np.r_[np.ones(fold.patterns.X.shape[1] - len(code_sigmas)), code_sigmas]
    objective = partial(
        Objective, replace(settings, degree=0), [fold], spread, n_coded=len(code_sigmas)
    )
    choices: list[tuple[float, float, float | None]] = []
    if settings.degree != 1:
        scores = objective().scores(constant, ["brier"])[0]
        choices += [(score, constant[j], None) for j, score in enumerate(scores)]
    if settings.degree:
        table = objective(RIDGES).scores(linear, ["brier"]) * (1 + price)
        choices += [(score, linear[j], RIDGES[i]) for (i, j), score in np.ndenumerate(table)]
    return min(choices, key=lambda choice: choice[0])[1:]

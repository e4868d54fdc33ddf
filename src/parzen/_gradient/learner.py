"""The stages in which a metric is learned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parzen._core.accuracy import FLOAT32
from parzen._data.holdout import Fold
from parzen._data.levels import MAX_CLASSES, centred_targets
from parzen._data.rows import Rows
from parzen._data.summaries import sums_by
from parzen._gradient.descent import PENALTIES, descend
from parzen._gradient.metric import Metric, MetricLoss, project
from parzen._model.scores import Objective
from parzen._model.settings import Settings

KEEP = 0.9  # the least first value of 1 − pull: kernels start at most a tenth of the way in
ROWS_PER_FEATURE = 30  # at which the penalty doubles
FEW_ROWS = 500  # from which `resized` trusts the leave-one-out score, however many the features
RUNG, N_RUNGS = 1.25, 9  # the ladder that a learned kernel is rescaled on: up to sixfold
SIFTING_STEPS = 3  # on the features' scales alone, before anything else is freed
DIAGONAL = {"size", "features"}
LEAST_RIDGE = 0.1  # on a variance of 1, so that whitening blows up no direction over 2 times
# With so few rows for each feature, classes seem to separate by chance, so the ridge grows by 1.
ROWS_EACH = 4
LEAST_EFFECT = 0.003  # of the greatest, which bounds how far apart the guessed scales lie
BINS = 3  # to a standard deviation, out to three of those, in which a feature shows its own effect
START_QUERIES = 512  # enough to choose one size


@dataclass(frozen=True)
class Learner:
    """Folds hold standardised features. `free` names the kinds of parameter to learn."""

    settings: Settings
    criterion: str
    free: set[str]
    penalty: float
    max_iter: int
    knobs: np.ndarray  # the scale that each coordinate shares
    n_coded: int
    mixing: float  # how freely the features mix, from 0 to 1

    def _loss(self, fold: Fold) -> MetricLoss:
        return MetricLoss(fold, self.criterion, self.settings.n_threads, self.n_coded)

    def learn(self, fold: Fold, advance: Callable[[int], Any]) -> tuple[Metric, np.ndarray]:
        """The metric, and the score at each step."""
        loss, free = self._loss(fold), self.free
        # Few rows for each feature are easily fitted, so they need a firmer hold.
        penalty = self.penalty * (1 + ROWS_PER_FEATURE * (self.knobs.max() + 1) / fold.size)
        moved, n_steps = np.zeros(self.knobs.max() + 1), self.max_iter
        scores: list[float] = []
        if free > DIAGONAL and n_steps > 2 * SIFTING_STEPS:
            # With everything free at once, many useless features lead to a linear rule that no
            # small step improves. So the features are sifted first.
            moved, scores = self._sifted(fold, loss, penalty, advance)
            n_steps -= SIFTING_STEPS
        start = self._start(fold, loss, free, np.exp(moved)[self.knobs])
        moved = moved if "features" in free else moved[:0]
        metric, later = descend(
            loss, start, free, self.knobs, penalty, n_steps, advance, moved, self.mixing
        )
        return metric, np.array(scores[:-1] + later) / fold.size

    def _sifted(
        self, fold: Fold, loss: MetricLoss, penalty: float, advance: Callable[[int], Any]
    ) -> tuple[np.ndarray, list[float]]:
        """Log scales, and the loss at each step toward them from a round kernel.

        A round kernel that suits a fine feature can be narrower than the steps of a coarse one,
        such as an hour, and then no slope leads away. So the descent has to beat a guess from each
        feature's own effect.
        """
        reached, effects = np.zeros((2, self.knobs.max() + 1))
        start = self._start(fold, loss, DIAGONAL, np.ones(len(self.knobs)))
        sifted, scores = descend(loss, start, DIAGONAL, self.knobs, penalty, SIFTING_STEPS, advance)
        reached[self.knobs] = np.log(np.r_[sifted.matrix, sifted.code_scales])
        reached -= reached.mean()

        np.maximum.at(effects, self.knobs, _own_effects(fold.queries, self.n_coded))
        guess = np.log(effects + LEAST_EFFECT * (effects.max() or 1))
        guess -= guess.mean()
        guessed = loss(self._start(fold, loss, DIAGONAL, np.exp(guess)[self.knobs]), False)[0]
        dearer = penalty * PENALTIES["features"] * (guess @ guess - reached @ reached)
        return (guess if guessed + dearer < scores[-1] else reached), scores

    def _start(self, fold: Fold, loss: MetricLoss, free: set[str], scales: np.ndarray) -> Metric:
        """The best size for a first shape: if full, halfway to whitening within classes."""
        scales, code_scales = np.split(scales, [len(scales) - self.n_coded])
        shape, shares = scales, loss.patterns.weights / loss.patterns.weights.sum()
        if "mixing" in free:
            variances, axes = np.linalg.eigh((loss.residuals.T * shares) @ loss.residuals)
            ridge = LEAST_RIDGE + (ROWS_EACH * len(scales) / fold.size) ** 2
            shape = scales[:, None] * (
                axes * (abs(variances) + ridge) ** (-self.mixing / 4) @ axes.T
            )
        fold = fold.sample(len(fold.patterns.y), START_QUERIES)
        fold = fold.map(lambda Z: project(Z, shape))
        objective = Objective(
            replace(self.settings, degree=0),
            [fold],
            np.r_[np.ones(len(scales)), 1 / code_scales],
            n_coded=self.n_coded,
        )
        objective.dtype = FLOAT32
        low, high = objective.bounds()
        sigmas = high * 0.5 ** np.arange(0, np.log2(high / low), 0.5)
        sigma = sigmas[objective.scores(sigmas, [self.criterion])[0].argmin()]
        keep = 1.0
        if "keep" in free:  # the pull that undoes the variance which the kernel adds
            variance = shares @ np.square(project(loss.residuals, shape)).mean(axis=1)
            keep = max(KEEP, np.sqrt(variance / (variance + sigma**2)))
        log_widths, log_gains = np.zeros((2, len(loss.means)))
        return Metric(shape / sigma, keep, log_widths, log_gains, code_scales / sigma)

    def resized(self, metric: Metric, fold: Fold, whole: Fold | None) -> Metric:
        """Rescale a kernel to suit the rows that it will meet, which `fold` only stood for.

        If it was a sample of `whole`, that has more rows and may want a narrower kernel. With few
        rows for each feature, even the leave-one-out score is fitted to their noise; so kernels
        learned without a third of the rows say how much wider that third wants them.
        """
        trials: list[tuple[MetricLoss, Metric]] = []
        if whole is not None:
            trials, step = [(self._loss(whole), metric)], 1 / RUNG
        elif fold.size < min(ROWS_PER_FEATURE * (self.knobs.max() + 1), FEW_ROWS):
            step = RUNG
            for learning, testing in fold.thirds():
                trials.append((self._loss(testing), self.learn(learning, lambda steps: None)[0]))
        if not trials:
            return metric
        least, factor = np.inf, 1.0
        for rung in step ** np.arange(N_RUNGS):
            total = sum(loss(_widened(m, rung), gradient=False)[0] for loss, m in trials)
            if not total < least:
                break
            least, factor = total, rung
        return _widened(metric, factor)


def _own_effects(rows: Rows, n_coded: int) -> np.ndarray:
    """By standardised coordinate, the variance of the targets that it explains, less chance's."""
    targets, shares = centred_targets(rows, MAX_CLASSES), rows.weights / rows.weights.sum()
    by_chance = np.square(shares) @ np.square(targets).sum(axis=1)
    effects = []
    for f, z in enumerate(rows.X.T):
        bins = z if f >= rows.X.shape[1] - n_coded else np.floor(BINS * z.clip(-3, 3))
        codes = np.unique(bins, return_inverse=True)[1]
        squares = np.square(sums_by(codes, targets, shares)).sum(axis=1)
        effects.append(squares @ (1 / np.bincount(codes, shares)) - codes.max() * by_chance)
    return np.maximum(effects, 0)


def _widened(metric: Metric, factor: float) -> Metric:
    """A wider kernel gives weaker evidence for gains to balance; a narrower one needs less pull."""
    return metric._replace(
        matrix=metric.matrix / factor,
        code_scales=metric.code_scales / factor,
        log_gains=metric.log_gains / max(factor, 1) ** 2,
        keep=1 - (1 - metric.keep) * min(factor, 1) ** 2,
    )

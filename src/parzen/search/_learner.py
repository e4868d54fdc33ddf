"""The stages in which a metric is learned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parzen._core.accuracy import FLOAT32
from parzen._data.holdout import Fold
from parzen._model.scores import Objective
from parzen._model.settings import Settings
from parzen.search._descent import descend
from parzen.search._metric import Metric, MetricLoss, project

KEEP = 0.9  # at the start, at least
ROWS_PER_FEATURE = 30  # at which the penalty doubles
FEW_ROWS = 500
SIFTING_STEPS = 3
DIAGONAL = {"size", "features"}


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
            start = self._start(fold, loss, DIAGONAL, np.exp(moved)[self.knobs])
            sifted, scores = descend(
                loss, start, DIAGONAL, self.knobs, penalty, SIFTING_STEPS, advance
            )
            moved[self.knobs] = np.log(np.r_[sifted.matrix, sifted.code_scales])
            moved -= moved.mean()
            n_steps -= SIFTING_STEPS
        start = self._start(fold, loss, free, np.exp(moved)[self.knobs])
        moved = moved if "features" in free else moved[:0]
        metric, later = descend(loss, start, free, self.knobs, penalty, n_steps, advance, moved)
        return metric, np.array(scores[:-1] + later) / fold.size

    def _start(self, fold: Fold, loss: MetricLoss, free: set[str], scales: np.ndarray) -> Metric:
        """The best size for a first shape: if full, halfway to whitening within classes."""
        scales, code_scales = np.split(scales, [len(scales) - self.n_coded])
        shape, shares = scales, loss.patterns.weights / loss.patterns.weights.sum()
        if "mixing" in free:
            variances, axes = np.linalg.eigh((loss.residuals.T * shares) @ loss.residuals)
            ridge = (
                0.1 + (4 * len(scales) / fold.size) ** 2
            )  # few rows would seem to separate anyway
            shape = scales[:, None] * (axes * (abs(variances) + ridge) ** -0.25 @ axes.T)
        fold = fold.sample(len(fold.patterns.y), 512)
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
        return Metric(shape / sigma, keep, *np.zeros((2, len(loss.means))), code_scales / sigma)

    def widen(self, fold: Fold, metric: Metric) -> Metric:
        """Widen a small table's kernel by as much as suits rows that had no part in learning it.

        With few rows for each feature, even the leave-one-out score is fitted to their noise.
        """
        if fold.size >= min(ROWS_PER_FEATURE * (self.knobs.max() + 1), FEW_ROWS):
            return metric
        factors, totals = 1.3 ** np.arange(7), np.zeros(7)
        for learning, testing in fold.thirds():
            other, loss = self.learn(learning, lambda steps: None)[0], self._loss(testing)
            totals += [loss(_widened(other, factor), gradient=False)[0] for factor in factors]
        return _widened(metric, factors[totals.argmin()])

    def narrow(self, fold: Fold, metric: Metric) -> Metric:
        """Narrow a kernel that was learned on a sample, for as long as the whole table gains."""
        loss = self._loss(fold)
        least = loss(metric, gradient=False)[0]
        for _ in range(8):
            narrower = metric._replace(
                matrix=metric.matrix * 1.2,
                code_scales=metric.code_scales * 1.2,
                keep=1 - (1 - metric.keep) / 1.2**2,
            )
            if not (value := loss(narrower, gradient=False)[0]) < least:
                break
            metric, least = narrower, value
        return metric


def _widened(metric: Metric, factor: float) -> Metric:
    return metric._replace(
        matrix=metric.matrix / factor,
        code_scales=metric.code_scales / factor,
        log_gains=metric.log_gains / factor**2,
    )

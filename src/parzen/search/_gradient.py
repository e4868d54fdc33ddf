"""Smoothing learned by following the gradient of the leave-one-out score."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._core.sums import FLOAT32
from parzen._layer import Space
from parzen._progress import progress
from parzen._statistics import mean_and_spread, median_and_deviation
from parzen._task import Task
from parzen._validation import check_count, check_numbers, check_option
from parzen.kernels import NAMED, Gaussian
from parzen.search._base import Results, Search, ranks
from parzen.search._descent import descend
from parzen.search._holdout import Fold, make_folds
from parzen.search._metric import Metric, MetricLoss, project
from parzen.search._objective import Objective, best_fit
from parzen.search._warp import choose_warp
from parzen.smoothing import Smoothing

MAX_PATTERNS = 32_768
MAX_MOMENTS = 2**22  # scored rows × classes × features, which sets the cost of a step
MAX_FULL = 100  # features, for metric="auto"
MAX_TARGETS = 4  # principal components of many targets
KEEP = 0.9  # at the start, at least
ROWS_PER_FEATURE = 30  # at which the penalty doubles
FEW_ROWS = 500
SIFTING_STEPS = 3
DIAGONAL = {"size", "features"}
IGNORED = 1e9  # a constant feature's sigma, in units of its size


class Gradient(Search):
    """Learn the kernel's shape from the leave-one-out score, by L-BFGS.

    It starts from the best single sigma, and a ridge penalty holds it near there unless the rows
    give a reason to move. It uses no random numbers. The kernel must be Gaussian or `Sharpened`.

    Parameters
    ----------
    metric : {"auto", "scalar", "diagonal", "full"}, default="auto"
        One sigma, one for each feature, or a covariance matrix. "auto" is "full" up to 100
        features and "diagonal" above, and turns on the next three options.
    per_class : bool or "auto", default="auto"
        Also learn a width and an offset for each class.
    pull : bool or "auto", default="auto"
        Also learn how far to move each kernel toward its class's mean.
    warp : bool or "auto", default="auto"
        Compress each feature's long tails with arcsinh, so that skew and outliers do no harm.
    max_iter : int, default=18
        Steps of L-BFGS.
    penalty : float, default=1.0
        A factor on the ridge penalty.
    max_rows : int, default=4096
        How many rows are scored, at most, against up to 32,768 others. With very many classes or
        features, as few as 1,024 are.
    criterion : {"brier", "log_loss"}, default="brier"
        For regression, "brier" (or "squared_error") is the squared error.
    scale : bool, default=True
        Whether to start from features divided by their spread.

    See Also
    --------
    parzen.Smoothing : What is learned.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from parzen import PNNClassifier
    >>> PNNClassifier(Gradient("diagonal")).fit(*load_iris(return_X_y=True)).sigma_.shape
    (4,)
    """

    def __init__(
        self,
        metric: str = "auto",
        *,
        per_class: bool | str = "auto",
        pull: bool | str = "auto",
        warp: bool | str = "auto",
        max_iter: int = 18,
        penalty: float = 1.0,
        max_rows: int = 4096,
        criterion: str = "brier",
        scale: bool = True,
    ) -> None:
        self.metric = metric
        self.per_class = per_class
        self.pull = pull
        self.warp = warp
        self.max_iter = max_iter
        self.penalty = penalty
        self.max_rows = max_rows
        self.criterion = criterion
        self.scale = scale

    def _wants(self, option: str) -> bool:
        value = getattr(self, option)
        check_option(option, value, ["auto", True, False])
        return self.metric == "auto" if value == "auto" else value

    def run(self, task: Task) -> tuple[Smoothing, Results]:
        self._check(task, ["brier", "log_loss"])
        check_option("metric", self.metric, ["auto", "scalar", "diagonal", "full"])
        check_count("max_iter", self.max_iter)
        check_count("max_rows", self.max_rows, low=10)
        if check_numbers("penalty", self.penalty).ndim or self.penalty < 0:
            raise ValueError(f"penalty must be a number, and not negative; got {self.penalty!r}.")
        if not isinstance(task.kernel, Gaussian):
            raise ValueError(
                f"Gradient needs a Gaussian or Sharpened kernel, not {task.kernel.name}. "
                f"Use Grid, or Genetic(per_feature=True)."
            )
        sharpness, task = task.kernel.sharpness, replace(task, kernel=NAMED["gaussian"])
        (whole,) = make_folds(task, "loo")
        if task.labels is None:
            whole = _principal_targets(whole)
        affordable = max(MAX_MOMENTS // (task.X.shape[1] * len(task.labels or [0])), 1024)
        fold = whole.sample(
            MAX_PATTERNS, min(self.max_rows, affordable), stratify=task.labels is not None
        )
        with serial_blas(), progress("Gradient", self.max_iter + 1, task.verbose) as advance:
            smoothing, results = self._learn(task, fold, whole, advance)
            if task.degree:
                smoothing = _choose_degree(task, whole, smoothing)
        sigma = smoothing.sigma * sharpness
        if self.metric == "scalar" and not self.scale:
            sigma = float(sigma.min())
        return replace(smoothing, sigma=sigma), results

    def _learn(
        self, task: Task, fold: Fold, whole: Fold, advance: Callable[[int], Any]
    ) -> tuple[Smoothing, Results]:
        classes = task.labels is not None and len(task.labels) > 1
        per_class, pull = self._wants("per_class") and classes, self._wants("pull") and classes
        X, weights = fold.patterns.X, fold.patterns.weights
        mean, spread = mean_and_spread(X, weights)
        varies, warped = spread > 1e-290, X
        smoothing = Smoothing(IGNORED * abs(mean).clip(1, 1e290))
        if self._wants("warp"):
            centre, knee = choose_warp(fold.patterns, spread)
            knee = np.where(varies, knee, smoothing.sigma)
            smoothing = replace(smoothing, centre=centre, knee=knee)
            mean, spread = mean_and_spread(warped := smoothing.warp(X), weights)
        if not varies.any():
            return smoothing, {"step": np.arange(1), "score": np.zeros(1), "rank": np.ones(1, int)}
        if self.metric != "scalar":  # a rare value's standard deviation understates its size
            spread = np.maximum(spread, 0.6 * median_and_deviation(warped, weights, 0.75)[1])
        unit = spread[varies] if self.scale else np.full(varies.sum(), spread.max())

        def standardise(X: np.ndarray, warp: Smoothing = smoothing) -> np.ndarray:
            return (warp.warp(X) - mean)[:, varies] / unit

        whole = replace(fold, patterns=whole.patterns) if whole.patterns.X is not X else fold
        sampled, fold, p = whole is not fold, fold.map(standardise), len(unit)
        full = self.metric == "full" or (self.metric == "auto" and 1 < p <= MAX_FULL)
        if full and p > 1000:
            raise ValueError(f"metric='full' takes at most 1,000 features, but X has {p:,}.")
        wanted = {"size": True, "features": self.metric != "scalar", "mixing": full, "keep": pull}
        wanted |= {"widths": per_class, "offsets": per_class}
        free = {name for name in wanted if wanted[name]}
        metric, scores = self._descend(task, fold, free, advance)
        if self.metric == "auto" and fold.size < min(ROWS_PER_FEATURE * p, FEW_ROWS):
            metric = _widened(metric, self._overconfidence(task, fold, free))
        if sampled:
            metric = _narrow(
                MetricLoss(whole.map(standardise), self.criterion, task.n_threads), metric
            )

        sigma, correlation = smoothing.sigma.copy(), None
        if full:
            correlation = np.eye(len(sigma))
            sigma[varies], correlation[np.ix_(varies, varies)] = _covariance(metric.matrix)
        else:
            sigma[varies] = 1 / metric.matrix
        sigma[varies] *= unit
        smoothing = replace(smoothing, sigma=sigma, correlation=correlation, pull=1 - metric.keep)
        if per_class:
            # The loss left each class's normaliser inside its offset.
            offsets = metric.offsets + len(sigma) * metric.log_widths
            smoothing = replace(
                smoothing,
                widths=dict(
                    zip(task.labels or (), np.exp(metric.log_widths).tolist(), strict=True)
                ),
                offsets=dict(zip(task.labels or (), offsets.tolist(), strict=True)),
            )
        return smoothing, {"step": np.arange(len(scores)), "score": scores, "rank": ranks(scores)}

    def _descend(
        self, task: Task, fold: Fold, free: set[str], advance: Callable[[int], Any]
    ) -> tuple[Metric, np.ndarray]:
        loss = MetricLoss(fold, self.criterion, task.n_threads)
        # Few rows for each feature are easily fitted, so they need a firmer hold.
        penalty = self.penalty * (1 + ROWS_PER_FEATURE * fold.patterns.X.shape[1] / fold.size)
        moved, n_steps = np.zeros(fold.patterns.X.shape[1]), self.max_iter
        scores: list[float] = []
        if free > DIAGONAL and n_steps > 2 * SIFTING_STEPS:
            # With everything free at once, many useless features lead to a linear rule that no
            # small step improves. So the features are sifted first.
            start = _start(task, fold, loss, self.criterion, DIAGONAL, np.exp(moved))
            sifted, scores = descend(loss, start, DIAGONAL, penalty, SIFTING_STEPS, advance)
            moved = np.log(sifted.matrix) - np.log(sifted.matrix).mean()
            n_steps -= SIFTING_STEPS
        start = _start(task, fold, loss, self.criterion, free, np.exp(moved))
        moved = moved if "features" in free else moved[:0]
        metric, later = descend(loss, start, free, penalty, n_steps, advance, moved)
        return metric, np.array(scores[:-1] + later) / fold.size

    def _overconfidence(self, task: Task, fold: Fold, free: set[str]) -> float:
        """How much wider a kernel does best on rows that had no part in learning it.

        With few rows for each feature, even the leave-one-out score is fitted to their noise.
        """
        factors, totals = 1.3 ** np.arange(7), np.zeros(7)
        for learning, testing in fold.thirds(stratify=task.labels is not None):
            metric = self._descend(task, learning, free, lambda steps: None)[0]
            loss = MetricLoss(testing, self.criterion, task.n_threads)
            totals += [loss(_widened(metric, factor), gradient=False)[0] for factor in factors]
        return float(factors[totals.argmin()])


def _widened(metric: Metric, factor: float) -> Metric:
    return metric._replace(matrix=metric.matrix / factor, offsets=metric.offsets / factor**2)


def _principal_targets(fold: Fold) -> Fold:
    """Standardised targets, or the main components of many, with a total variance of 1."""
    y, weights = fold.patterns.y, fold.patterns.weights
    mean, spread = mean_and_spread(y, weights)
    axes = np.diag(1 / np.where(spread > 0, spread, 1) / np.sqrt(len(mean)))
    if len(mean) > MAX_TARGETS:
        standard = (y - mean) @ axes * np.sqrt(weights)[:, None]
        axes = axes @ np.linalg.svd(standard, full_matrices=False)[2][:MAX_TARGETS].T
    return fold.map(lambda y: (y - mean) @ axes, "y")


def _start(
    task: Task, fold: Fold, loss: MetricLoss, criterion: str, free: set[str], gains: np.ndarray
) -> Metric:
    """The best size for a first shape. A full metric starts halfway to whitening within classes."""
    shape, shares = gains, loss.patterns.weights / loss.patterns.weights.sum()
    if "mixing" in free:
        variances, axes = np.linalg.eigh((loss.offsets.T * shares) @ loss.offsets)
        ridge = 0.1 + (4 * len(gains) / fold.size) ** 2  # few rows would seem to separate anyway
        shape = gains[:, None] * (axes * (abs(variances) + ridge) ** -0.25 @ axes.T)
    fold = fold.sample(MAX_PATTERNS, 512, stratify=task.labels is not None)
    fold = fold.map(lambda Z: project(Z, shape))
    objective = Objective(replace(task, degree=0), [fold], False)
    objective.dtype = FLOAT32
    low, high = objective.bounds()
    sigmas = high * 0.5 ** np.arange(0, np.log2(high / low), 0.5)
    sigma = sigmas[objective.scores(sigmas, [criterion])[0].argmin()]
    keep = 1.0
    if "keep" in free:  # the pull that undoes the variance which the kernel adds
        variance = shares @ np.square(project(loss.offsets, shape)).mean(axis=1)
        keep = max(KEEP, np.sqrt(variance / (variance + sigma**2)))
    return Metric(shape / sigma, keep, *np.zeros((2, len(loss.members))))


def _covariance(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standard deviations and correlations of the kernel that `matrix` makes round."""
    lengths = np.linalg.norm(matrix, axis=1)
    rows = matrix / lengths[:, None]
    covariance = np.linalg.inv(rows @ rows.T + 1e-9 * np.eye(len(rows)))
    deviations = np.sqrt(covariance.diagonal())
    correlation = (covariance + covariance.T) / 2 / deviations / deviations[:, None]
    return deviations / lengths, correlation


def _narrow(loss: MetricLoss, metric: Metric) -> Metric:
    """Narrow a kernel that was learned on a sample, for as long as the whole table gains."""
    least = loss(metric, gradient=False)[0]
    for _ in range(8):
        narrower = metric._replace(matrix=metric.matrix * 1.2, keep=1 - (1 - metric.keep) / 1.2**2)
        if not (value := loss(narrower, gradient=False)[0]) < least:
            break
        metric, least = narrower, value
    return metric


def _choose_degree(task: Task, fold: Fold, smoothing: Smoothing) -> Smoothing:
    """Try local-linear fits with the learned kernel. They do best with a wider one."""
    space = Space(smoothing, fold.patterns.X)
    fold = fold.sample(len(fold.patterns.y), 1024, stratify=False)
    fold = fold.map(lambda X: space(X) * space.scale)
    factor, ridge = best_fit(task, fold, np.ones(1), 2 ** np.arange(0, 2.1, 0.5))
    return replace(smoothing, sigma=smoothing.sigma * factor, ridge=ridge)

"""Smoothing learned by following the gradient of the leave-one-out score."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._data.holdout import Fold, make_folds, without_identifiers
from parzen._data.mixing import mixing_share
from parzen._data.parameters import check_count, check_numbers, check_option
from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread
from parzen._display.progress import progress
from parzen._model.scores import best_fit
from parzen._model.settings import Settings
from parzen.kernels import NAMED, Gaussian
from parzen.search._base import Results, Search, ranks
from parzen.search._learner import Learner
from parzen.search._standard import Standardiser
from parzen.smoothing import Smoothing, feature_map

MAX_PATTERNS = 32_768  # rows that carry kernels while learning; the result is resized for all
STEP_WORK = 2**22  # scored rows × classes × features, which sets the cost of a step
MAX_TARGETS = 4  # principal components of many targets
LEAST_QUERIES = 1024  # rows that are scored however dear a step is, and that choose the degree
MAX_FULL = 1000  # features, for a matrix whose entries are their square
WIDENINGS = 2 ** np.arange(0, 2.1, 0.5)  # of the learned kernel, for a local-linear fit


class Gradient(Search):
    """Learn the kernel's shape from the leave-one-out score, by L-BFGS.

    It starts from the best single sigma, and a ridge penalty holds it near there unless the rows
    give a reason to move. It uses no random numbers. The kernel must be Gaussian or `Sharpened`.

    Parameters
    ----------
    metric : {"auto", "scalar", "diagonal", "full"}, default="auto"
        One sigma, one for each feature, or a covariance matrix. "auto" is "full" up to 100
        features, fades to "diagonal" at 200, and turns on the next three options.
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

    def run(self, rows: Rows, settings: Settings) -> tuple[Smoothing, Results]:
        self._check(settings, ["brier", "log_loss"])
        check_option("metric", self.metric, ["auto", "scalar", "diagonal", "full"])
        check_count("max_iter", self.max_iter)
        check_count("max_rows", self.max_rows, low=10)
        if check_numbers("penalty", self.penalty).ndim or self.penalty < 0:
            raise ValueError(f"penalty must be a number, and not negative; got {self.penalty!r}.")
        if not isinstance(settings.kernel, Gaussian):
            raise ValueError(
                f"Gradient needs a Gaussian or Sharpened kernel, not {settings.kernel.name}. "
                f"Use Grid, or Genetic(per_feature=True)."
            )
        coded = settings.schema.coded
        (whole,) = make_folds(without_identifiers(rows, coded), "loo", coded, settings.n_threads)
        with (
            serial_blas(),
            progress("Gradient", int(self.max_iter) + 1, settings.verbose) as advance,
        ):
            smoothing, scores = self.on_fold(whole, settings, advance)
        return smoothing, {"step": np.arange(len(scores)), "score": scores, "rank": ranks(scores)}

    def on_fold(
        self, whole: Fold, settings: Settings, advance: Callable[[int], Any], is_final: bool = True
    ) -> tuple[Smoothing, np.ndarray]:
        """The smoothing and each step's score. Unless it `is_final`, the caller calibrates it."""
        sharpness, settings = settings.kernel.sharpness, replace(settings, kernel=NAMED["gaussian"])
        if settings.labels is None:
            whole = _principal_targets(whole)
        work = whole.patterns.X.shape[1] * len(settings.labels or [0])
        fold = whole.sample(
            MAX_PATTERNS, min(int(self.max_rows), max(STEP_WORK // work, LEAST_QUERIES))
        )
        smoothing, scores = self._learn(settings, fold, whole, advance, is_final)
        if settings.degree:
            smoothing = _choose_degree(settings, whole, smoothing)
        sigma = smoothing.sigma * sharpness
        if self.metric == "scalar" and not self.scale:
            sigma = float(sigma.min())
        return replace(smoothing, sigma=sigma), scores

    def _free(self, settings: Settings, n_features: int) -> set[str]:
        full = (self.metric == "full" and n_features > 0) or (
            self.metric == "auto" and mixing_share(n_features) > 0
        )
        if full and n_features > MAX_FULL:
            raise ValueError(
                f"metric='full' takes at most {MAX_FULL:,} features; X has {n_features:,}."
            )
        classes = len(settings.labels or ()) > 1
        per_class, pull = self._wants("per_class") and classes, self._wants("pull") and classes
        wanted = {
            "size": True,
            "features": self.metric != "scalar",
            "mixing": full,
            "keep": pull and n_features > 0,
        }
        wanted |= {"widths": per_class, "gains": per_class}
        return {name for name in wanted if wanted[name]}

    def _learn(
        self,
        settings: Settings,
        fold: Fold,
        whole: Fold,
        advance: Callable[[int], Any],
        is_final: bool,
    ) -> tuple[Smoothing, np.ndarray]:
        """`fold` is a sample of `whole`, or all of it."""
        warp, scalar = self._wants("warp"), self.metric == "scalar"
        standardiser = Standardiser(
            fold,
            whole,
            settings.schema,
            warp=warp,
            score=self.metric == "auto",
            scale=self.scale,
            plain_spread=scalar,
        )
        features = standardiser.features
        free = self._free(settings, features.n_measured)
        if not standardiser.varies.any():
            return standardiser.ignoring, np.zeros(1)
        learner = Learner(
            settings,
            self.criterion,
            free,
            self.penalty,
            int(self.max_iter),
            standardiser.knobs,
            features.n_coded,
            mixing_share(features.n_measured) if self.metric == "auto" else 1.0,
        )
        standard = standardiser.standardised(fold)
        metric, scores = learner.learn(standard, advance)
        if fold.patterns is not whole.patterns:
            longer = standardiser.standardised(replace(fold, patterns=whole.patterns))
            metric = learner.resized(metric, standard, longer)
        elif self.metric == "auto" and is_final:
            metric = learner.resized(metric, standard, None)
        return standardiser.smoothing(
            metric, (settings.labels or []) if "widths" in free else []
        ), scores


def _principal_targets(fold: Fold) -> Fold:
    """Standardised targets, or the main components of many, with a total variance of 1."""
    y, weights = fold.patterns.y, fold.patterns.weights
    mean, spread = mean_and_spread(y, weights)
    axes = np.diag(1 / np.where(spread > 0, spread, 1) / np.sqrt(len(mean)))
    if len(mean) > MAX_TARGETS:
        standard = (y - mean) @ axes * np.sqrt(weights)[:, None]
        axes = axes @ np.linalg.svd(standard, full_matrices=False)[2][:MAX_TARGETS].T
    return fold.map(lambda y: (y - mean) @ axes, "y")


def _choose_degree(settings: Settings, fold: Fold, smoothing: Smoothing) -> Smoothing:
    """Try local-linear fits with the learned kernel. They do best with a wider one."""
    features = feature_map(smoothing, fold.patterns, settings.schema)
    fold = fold.sample(len(fold.patterns.y), LEAST_QUERIES).map(
        lambda X: features(X) * features.rounding
    )
    factor, ridge = best_fit(settings, fold, features, np.ones(1), WIDENINGS)
    return replace(smoothing, sigma=smoothing.sigma * factor, ridge=ridge)

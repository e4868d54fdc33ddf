"""From a fold to a smoothing: what `search.Gradient` and the default's Parzen member run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parzen._data.holdout import Fold, sample
from parzen._data.mixing import mixing_share
from parzen._data.summaries import mean_and_spread
from parzen._gradient.learner import Learner
from parzen._gradient.metric import Metric, project
from parzen._gradient.standard import Standardiser, ignoring
from parzen._model.scores import RIDGES, best_fit
from parzen._model.settings import Settings
from parzen.kernels import NAMED
from parzen.smoothing import Smoothing

MAX_PATTERNS = 32_768  # rows that carry kernels while learning; the result is resized for all
STEP_WORK = 2**22  # scored rows × classes × features, which sets the cost of a step
MAX_TARGETS = 4  # principal components of many targets
LEAST_QUERIES = 1024  # rows that are scored however dear a step is, and that choose the degree
MAX_FULL = 1000  # features, for a matrix whose entries are their square
WIDENINGS = 2 ** np.arange(0, 2.1, 0.5)  # of the learned kernel, for a local-linear fit


@dataclass(frozen=True)
class KernelSearch:
    """The checked options of `search.Gradient`, and then two by which the default saves time."""

    metric: str = "auto"
    per_class: bool = True
    pull: bool = True
    warp: bool = True
    max_iter: int = 18
    penalty: float = 1.0
    max_rows: int = 4096
    criterion: str = "brier"
    scale: bool = True
    max_patterns: int = MAX_PATTERNS
    plane_price: float = 0.0  # the share of the loss that a local-linear fit must save

    def on_fold(
        self,
        whole: Fold,
        settings: Settings,
        advance: Callable[[int], Any],
        warps: Smoothing | None = None,
    ) -> tuple[Smoothing, np.ndarray]:
        """The smoothing and each step's score. A caller that gives the `warps` has folds of
        its own, by which it calibrates the kernel."""
        sharpness, settings = settings.kernel.sharpness, replace(settings, kernel=NAMED["gaussian"])
        if settings.labels is None:
            whole = _principal_targets(whole)
        work = whole.patterns.X.shape[1] * len(settings.labels or [0])
        n_queries = min(self.max_rows, max(STEP_WORK // work, LEAST_QUERIES))
        fold = whole.sample(self.max_patterns, n_queries)
        smoothing, scores = self._learn(settings, fold, whole, advance, warps)
        sigma = smoothing.sigma * sharpness
        if self.metric == "scalar" and not self.scale:
            sigma = float(sigma.min())
        return replace(smoothing, sigma=sigma), scores

    def unlearned(self, whole: Fold, settings: Settings) -> Smoothing:
        """A smoothing with the warps that `on_fold` gives, and so wide that no column counts."""
        rows = sample(whole.patterns, MAX_PATTERNS, whole.patterns.has_classes)
        return ignoring(rows, settings.schema, self.warp)

    def _free(self, settings: Settings, n_features: int) -> set[str]:
        full = (self.metric == "full" and n_features > 0) or (
            self.metric == "auto" and mixing_share(n_features) > 0
        )
        if full and n_features > MAX_FULL:
            raise ValueError(
                f"metric='full' takes at most {MAX_FULL:,} features; X has {n_features:,}."
            )
        classes = len(settings.labels or ()) > 1
        per_class, pull = self.per_class and classes, self.pull and classes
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
        warps: Smoothing | None,
    ) -> tuple[Smoothing, np.ndarray]:
        """`fold` is a sample of `whole`, or all of it."""
        standardiser = Standardiser(
            fold,
            whole,
            settings.schema,
            warps or self.unlearned(whole, settings),
            score=self.metric == "auto",
            scale=self.scale,
            plain_spread=self.metric == "scalar",
        )
        features = standardiser.features
        free = self._free(settings, features.n_measured)
        if not standardiser.varies.any():
            ridge = RIDGES[0] if settings.degree == 1 else None
            return replace(standardiser.ignoring, ridge=ridge), np.zeros(1)
        learner = Learner(
            settings,
            self.criterion,
            free,
            self.penalty,
            self.max_iter,
            standardiser.knobs,
            features.n_coded,
            mixing_share(features.n_measured) if self.metric == "auto" else 1.0,
        )
        standard = standardiser.standardised(fold)
        metric, scores = learner.learn(standard, advance)
        labels = (settings.labels or []) if "widths" in free else []
        is_sample = fold.patterns is not whole.patterns
        if self.metric == "auto" and not warps and not is_sample:
            metric = learner.resized(metric, standard, None)
        factor, ridge = self._degree(settings, standard, metric)
        if is_sample:
            longer = standardiser.standardised(replace(fold, patterns=whole.patterns))
            metric = learner.resized(metric, standard, longer)
        smoothing = standardiser.smoothing(metric, labels)
        return replace(smoothing, sigma=smoothing.sigma * factor, ridge=ridge), scores

    def _degree(self, settings: Settings, fold: Fold, metric: Metric) -> tuple[float, float | None]:
        """A factor on sigma and a ridge: local-linear fits do best with a wider kernel."""
        if not settings.degree:
            return 1.0, None
        fold = fold.sample(len(fold.patterns.y), LEAST_QUERIES)
        fold = fold.map(lambda Z: project(Z, metric.matrix))
        return best_fit(
            settings, fold, 1 / metric.code_scales, np.ones(1), WIDENINGS, price=self.plane_price
        )


def _principal_targets(fold: Fold) -> Fold:
    """Standardised targets, or the main components of many, with a total variance of 1."""
    y, weights = fold.patterns.y, fold.patterns.weights
    mean, spread = mean_and_spread(y, weights)
    axes = np.diag(1 / np.where(spread > 0, spread, 1) / np.sqrt(len(mean)))
    if len(mean) > MAX_TARGETS:
        standard = (y - mean) @ axes * np.sqrt(weights)[:, None]
        axes = axes @ np.linalg.svd(standard, full_matrices=False)[2][:MAX_TARGETS].T
    return fold.map(lambda y: (y - mean) @ axes, "y")

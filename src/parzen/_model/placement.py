"""Where a smoothing puts each row's kernel, and how their sums are read as densities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from parzen._core import taylor
from parzen._core.runtime import thread_count
from parzen._core.sums import Block
from parzen._data.features import FeatureMap
from parzen._data.rows import Rows
from parzen._data.summaries import sums_by
from parzen._model import decision
from parzen._model.layer import Layer, mapped, reached
from parzen._model.terms import ClassTerms, log_heights
from parzen.kernels import Kernel, Taylor
from parzen.smoothing import Smoothing, feature_map

# Adds up a function of rows over a whole table, whether that is here or in shards.
Total = Callable[[Callable[[Rows], np.ndarray]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Placement:
    """All that a model knows beside its rows, so shards of one table share it.

    Arrays are by class code, over the classes that have rows. A regression has one class.
    """

    features: FeatureMap
    kernel: Kernel
    terms: ClassTerms
    totals: np.ndarray  # of the rows' weights
    priors: np.ndarray
    means: np.ndarray | None  # in the map's coordinates, if kernels are pulled toward them

    @classmethod
    def of(
        cls,
        smoothing: Smoothing,
        kernel: Kernel,
        labels: list[Any] | None,
        priors: np.ndarray,
        some: Rows,
        total: Total,
    ) -> "Placement":
        """`some` are any rows of the table that `total` adds up, with its weight in each class."""
        features, totals = feature_map(smoothing, some.X), np.bincount(some.classes, some.weights)
        terms = ClassTerms.of(smoothing, labels, len(features.scale))
        means = total(partial(_mean_parts, features, totals)) if terms.pull else None
        return cls(features, kernel, terms, totals, priors, means)

    def layer(self, rows: Rows) -> Layer:
        """The kernels of some rows. Its sums skip the classes that they lack."""
        centres, classes, widths = mapped(self.features, rows.X), None, None
        if self.means is not None:
            centres = self.terms.centres(centres, rows.classes, self.means)
        if self.terms.log_widths.any():
            widths = np.exp(self.terms.log_widths)[rows.y]
        if rows.has_classes:
            classes = ((np.bincount(rows.y) > 0).cumsum() - 1)[rows.y]
        is_single = rows.X.dtype == np.float32
        return Layer(self.features, self.kernel, centres, rows.weights, classes, widths, is_single)

    @cached_property
    def _log_heights(self) -> np.ndarray:
        """Added to a class's log sum, this gives its log density after the warp."""
        p = len(self.features.scale)
        height = self.kernel.log_normaliser(p) - self.features.log_volume - np.log(self.totals)
        return (height + log_heights(self.terms.log_widths, p))[:, None]

    @cached_property
    def _log_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's log prior, and the log of all that multiplies its sum."""
        log_priors = decision.log(self.priors)
        factors = self.terms.log_gains - np.log(self.totals)
        return log_priors[:, None], (log_priors + (factors - factors.max()))[:, None]

    def log_density(self, block: Block, X: np.ndarray) -> np.ndarray:
        """By (class, row), for the block's rows of X."""
        return reached(block).sums[0] + self._log_heights + self._log_jacobian(block, X)

    def _log_jacobian(self, block: Block, X: np.ndarray) -> Any:
        return 0.0 if self.features.warp is None else self.features.log_jacobian(X[block.rows])

    def activations(self, block: Block, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """By (class, row), as Gorunescu prints them: not in logarithms, and normalised at sigma."""
        kernel = self.kernel
        with np.errstate(over="ignore", invalid="ignore"):
            if not isinstance(kernel, Taylor):
                return np.exp(self.log_density(block, X) - X.shape[1] * np.log(kernel.sharpness))
            sums = taylor.sums(reached(block).sums, 1, kernel.constant, thread_count(n_threads))
            return _finite(sums * np.exp(self._log_heights + self._log_jacobian(block, X)), block)

    def log_joint(self, block: Block) -> np.ndarray:
        """By (class, row), log prior plus log density, up to a constant for each row."""
        log_priors, log_factors = self._log_factors
        log_sums = reached(block).sums[0]
        if isinstance(self.kernel, Taylor):
            _finite(taylor.sums(block.sums, 1, True, 1), block)
            log_sums = decision.log(taylor.evidence(block.sums))
        return decision.nearest_where_unreached(log_sums + log_factors, block.nearest, log_priors)


def _mean_parts(features: FeatureMap, totals: np.ndarray, rows: Rows) -> np.ndarray:
    """What some rows add to each class's mean."""
    shares = rows.weights / totals[rows.classes]
    return sums_by(rows.classes, mapped(features, rows.X), shares, len(totals))


def _finite(polynomial: np.ndarray, block: Block) -> np.ndarray:
    if (spoilt := ~np.isfinite(polynomial).all(axis=0)).any():
        raise ValueError(
            f"The Taylor polynomial overflows at row {np.asarray(block.rows)[spoilt].min()} of X. "
            f"Raise sigma or lower the order."
        )
    return polynomial

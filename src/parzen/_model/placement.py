"""Where a smoothing puts each row's kernel, and how their sums are read as densities."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from parzen._core import taylor
from parzen._core.runtime import thread_count
from parzen._core.sums import Block
from parzen._data.encoding import Total
from parzen._data.features import FeatureMap
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import sums_by
from parzen._model import decision
from parzen._model.layer import Layer, mapped, reached
from parzen._model.terms import ClassTerms, log_heights
from parzen.kernels import Kernel, Taylor
from parzen.smoothing import Smoothing, feature_map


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
        schema: Schema,
        labels: list[Any] | None,
        priors: np.ndarray,
        some: Rows,
        total: Total,
    ) -> Placement:
        """`some` are any rows of the table that `total` adds up, with its weight in each class."""
        features = feature_map(smoothing, some, schema, total)
        totals = np.bincount(some.classes, some.weights)
        terms = ClassTerms.of(smoothing, labels, features.n_numeric)
        means = total(partial(_mean_parts, features, totals)) if terms.pull else None
        return cls(features, kernel, terms, totals, priors, means)

    def by_frequency(self) -> Placement:
        """With the classes' frequencies as their priors."""
        return replace(self, priors=self.totals / self.totals.sum())

    def layer(
        self, rows: Rows, tags: np.ndarray | None = None, narrowings: tuple[float, ...] = (1.0,)
    ) -> Layer:
        """The kernels of some rows. Its sums skip the classes that they lack."""
        centres, classes, widths = mapped(self.features, rows.X), None, None
        if self.means is not None:
            centres = self.terms.centres(centres, rows.classes, self.means)
        if self.terms.log_widths.any():
            widths = np.exp(self.terms.log_widths)[rows.y]
        if rows.has_classes:
            classes = ((np.bincount(rows.y) > 0).cumsum() - 1)[rows.y]
        is_single = rows.X.dtype == np.float32
        return Layer(
            self.features,
            self.kernel,
            centres,
            rows.weights,
            classes,
            widths,
            tags,
            is_single,
            narrowings,
        )

    def log_heights(self, X: np.ndarray) -> np.ndarray:
        """By (class, row), what turns a class's log sum into its log density."""
        features, heights = self.features, np.empty(len(X))
        for part in features.marginals(X):
            d, n_coded = features.n_measured, features.n_coded
            is_known = (
                np.ones((1, d + n_coded), bool) if part.is_unknown is None else ~part.is_unknown
            )
            height = self.kernel.log_normaliser(int(is_known[0, :d].sum())) - features.log_volume
            heights[part.rows] = height - part.log_volumes - is_known[:, d:] @ self._log_level_sums
        by_class = log_heights(self.terms.log_widths[:, None], self.n_known(X))
        return by_class - np.log(self.totals)[:, None] + (heights + features.log_jacobian(X))

    @cached_property
    def _log_level_sums(self) -> np.ndarray:
        """Of a Gaussian over each coded column's levels: Aitchison and Aitken's divisor."""
        if (encoding := self.features.encoding) is None:
            return np.zeros(0)
        others = (encoding.n_levels + encoding.has_gaps - 1)[encoding.coded]
        distances = self.features.scale[self.features.n_measured :] * self.kernel.sharpness
        return np.log1p(others * np.exp(-np.square(distances.clip(max=40)) / 2))

    def n_known(self, X: np.ndarray) -> Any:
        """How many numeric columns each row has."""
        features = self.features
        numeric = features.unknown_cells(X)[:, features.owners[: features.n_numeric]]
        return features.n_numeric - numeric.sum(axis=1)

    @cached_property
    def _log_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's log prior, and the log of all that multiplies its sum for a whole row."""
        log_priors = decision.log(self.priors)
        factors = self.terms.log_gains - np.log(self.totals)
        return log_priors[:, None], (log_priors + (factors - factors.max()))[:, None]

    def log_density(self, block: Block, X: np.ndarray) -> np.ndarray:
        """By (class, row), for the block's rows of X."""
        return reached(block).sums[0] + self.log_heights(X[block.rows])

    def activations(self, block: Block, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """By (class, row), as Gorunescu prints them: not in logarithms, and normalised at sigma."""
        kernel = self.kernel
        with np.errstate(over="ignore", invalid="ignore"):
            if not isinstance(kernel, Taylor):
                blunting = self.n_known(X[block.rows]) * np.log(kernel.sharpness)
                return np.exp(self.log_density(block, X) - blunting)
            sums = taylor.sums(reached(block).sums, 1, kernel.constant, thread_count(n_threads))
            return _finite(sums * np.exp(self.log_heights(X[block.rows])), block)

    def log_joint(self, block: Block, X: np.ndarray) -> np.ndarray:
        """By (class, row), log prior plus log density, up to a constant for each row."""
        log_priors, log_factors = self._log_factors
        log_sums = reached(block).sums[0]
        if isinstance(self.kernel, Taylor):
            _finite(taylor.sums(block.sums, 1, True, 1), block)
            log_sums = decision.log(taylor.evidence(block.sums))
        if self._has_gains and (is_unknown := self.features.unknown_cells(X[block.rows])).any():
            log_factors = log_factors + self._lost_gains(X[block.rows], is_unknown)
        return decision.nearest_where_unreached(log_sums + log_factors, block.nearest, log_priors)

    @cached_property
    def _has_gains(self) -> bool:
        return bool(self.terms.log_gains.any() or self.terms.log_widths.any())

    def _lost_gains(self, X: np.ndarray, is_unknown: np.ndarray) -> np.ndarray:
        """By (class, row), what unknown columns change in the log gains.

        Kernels keep their mass in the columns that remain. An offset was learned to balance the
        evidence of whole rows, so it fades with the share that is known, down to the bare prior.
        """
        log_widths, p = self.terms.log_widths[:, None], self.features.n_numeric
        offsets = self.terms.log_gains[:, None] - log_heights(log_widths, p)
        share = self.features.unknown_share(is_unknown)
        return -log_heights(log_widths, p - self.n_known(X)) - offsets * share


def _mean_parts(features: FeatureMap, totals: np.ndarray, rows: Rows) -> np.ndarray:
    """What some rows add to each class's mean."""
    shares = rows.weights / totals[rows.classes]
    return sums_by(
        rows.classes, mapped(features, rows.X)[:, : features.n_measured], shares, len(totals)
    )


def _finite(polynomial: np.ndarray, block: Block) -> np.ndarray:
    if (spoilt := ~np.isfinite(polynomial).all(axis=0)).any():
        raise ValueError(
            f"The Taylor polynomial overflows at row {np.asarray(block.rows)[spoilt].min()} of X. "
            f"Raise sigma or lower the order."
        )
    return polynomial

"""A density whose rows lie in shards."""

import copy
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from sklearn.base import DensityMixin, clone
from sklearn.utils.validation import check_is_fitted

from parzen._data.arguments import as_array, in_memory, is_frame
from parzen._data.parameters import check_count
from parzen._data.rows import Rows, joined
from parzen._data.summaries import log_total
from parzen._data.tables import check_columns, check_table
from parzen._data.targets import check_weights
from parzen._density.arguments import total
from parzen._density.fit import Recipe, fit_density, is_blended
from parzen._density.model.axis import within_turn
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._density.sample.support import check_within
from parzen._density.textbook.fit import TextbookRecipe
from parzen._estimator.base import Estimator, atomic
from parzen._estimator.lazy import is_dask_array
from parzen.distributed._model import reduced
from parzen.distributed._shards import (
    aligned_with,
    blocks_of,
    header,
    is_dask_table,
    raw_shards,
    sample_of,
)
from parzen.kde import KDE, source_of


class ShardedKDE(DensityMixin, Estimator):
    """A `KDE` over a sample too large for one machine.

    With a number or a named rule as bandwidth, it answers as one `KDE` with ``bandwidth_`` would on
    all the rows, within the accuracy contract. With the default, the sample chooses the warps, the
    clusters and the kernels' sizes, and every shard puts those kernels on its own rows.

    It refers to X without copying it: persist X first, and do not change it.

    Parameters
    ----------
    estimator : KDE, optional
        Gives the bandwidth, kernel, support and period. Only the default bandwidth may be adaptive.
    n_sampled : int, default=32768
        About how many rows a bandwidth is chosen on.

    Attributes
    ----------
    estimator_ : KDE
        Fitted to the sample. It serves for plots, marginals and the like.
    bandwidth_, n_features_in_
    """

    def __init__(self, estimator: Any = None, *, n_sampled: int = 32_768) -> None:
        self.estimator = estimator
        self.n_sampled = n_sampled

    @atomic
    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """X is a Dask array or frame, whose blocks of rows are the shards."""
        kde = KDE() if self.estimator is None else clone(self.estimator)
        if kde.nan_policy == "marginalize" or not isinstance(kde.categorical_features, str):
            raise ValueError(
                "A sharded density takes only numbers: no categorical_features, and no gaps unless "
                "nan_policy='omit'."
            )
        check_columns(self, source := header(X := _as_table(X)), reset=True)
        is_lazy = is_dask_array(X) or is_dask_table(X)
        X, sizes = X if is_lazy else copy.deepcopy(source.native), blocks_of(X)[1]
        self._arrays = [X, *aligned_with(sizes, da.zeros(sum(sizes)), sample_weight)]
        self._least = check_count("n_sampled", self.n_sampled)
        shards = _shards(self._arrays, kde.nan_policy == "omit")
        parts = sample_of(shards, self._least / sum(sizes))
        rows = joined(*parts)
        if isinstance(kde.bandwidth, str) and kde.bandwidth == "auto":
            rows = _with_extremes(rows, shards)
        table = source.like(rows.X)
        self.estimator_ = kde.fit(
            table, sample_weight=None if sample_weight is None else rows.weights
        )
        self.bandwidth_ = kde.bandwidth_
        self._parts = _parts(self._arrays, self._least, kde)
        dask.compute(*(part[1] for part in self._parts))  # so that a bad row is refused now
        return self

    def score_samples(self, X: Any) -> Any:
        """The log density at each row: lazy for a Dask array, and computed for anything else."""
        check_is_fitted(self)
        check_columns(self, header(X := _as_table(X)), reset=False)
        kde, blocks = self.estimator_, []
        for block, size in zip(*blocks_of(X), strict=True):
            if size:
                queries = dask.delayed(check_table)(block, kde.nan_policy == "omit")
                sums = [dask.delayed(_sums)(part, queries, kde.n_threads) for part in self._parts]
                logs = dask.delayed(_normalised)(reduced(_added, sums))
                blocks.append(da.from_delayed(logs, (size,), np.float64))
        result = da.concatenate(blocks) if blocks else da.empty(0, chunks=-1)
        return result if is_dask_array(X) else result.compute()

    def pdf(self, X: Any) -> Any:
        """The density at each row."""
        return np.exp(self.score_samples(X))

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The total log likelihood of X, with each row's multiplied by its weight."""
        return total(np.asarray(self.score_samples(X)), sample_weight)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_parts"}

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        if "estimator_" not in state:
            return state
        return state | {"_parts": _parts(state["_arrays"], state["_least"], state["estimator_"])}


def _as_table(X: Any) -> Any:
    if is_dask_table(X) and X.ndim == 1:
        return X.to_frame()
    if not (is_dask_array(X) or is_dask_table(X)):
        X = in_memory(X) if is_frame(X) else as_array(X)
    return X[:, None] if len(X.shape) == 1 else X


def _shards(arrays: list[Any], may_lack: bool) -> list[Any]:
    return [dask.delayed(_checked)(X, weights, may_lack) for X, _, weights in raw_shards(arrays)]


def _with_extremes(sample: Rows, shards: list[Any]) -> Rows:
    """So that no edge is found, and no feature taken for constant, that other rows would belie."""
    ends = _extremes(joined(*dask.compute(*map(dask.delayed(_extremes), shards))))
    low, high = sample.X.min(axis=0, initial=np.inf), sample.X.max(axis=0, initial=-np.inf)
    return joined(sample, ends.take((ends.X.clip(low, high) != ends.X).any(axis=1)))


def _parts(arrays: list[Any], least: int, kde: KDE) -> list[Any]:
    """Lazy densities, each with its weight: the sample's recipe, built from each run of shards."""
    shards, (given, options, density) = _shards(arrays, kde.nan_policy == "omit"), source_of(kde)
    if not is_blended(options):
        recipe = dask.delayed(TextbookRecipe.of(density.members[0], options), traverse=False)
        return [dask.delayed(_built)(shard, recipe) for shard in shards]
    # The default's recipe is not saved, but it is always chosen alike.
    chosen = fit_density(given, options).recipe
    plain = TextbookRecipe(
        chosen.bandwidth, None, [a.unwarped for a in options.axes], None, options
    )
    logs = np.sort(density.log_density(given.X, options.n_threads))
    floor = logs[min(2 * given.X.shape[1], len(logs) - 1)]  # past any extremes that were added
    shared = dask.delayed((chosen, plain, density, floor), traverse=False)
    sizes = np.array([size for size in blocks_of(arrays[0])[1] if size])
    runs = np.minimum((sizes.cumsum() - sizes) // least, max(sizes.sum() // least - 1, 0))
    by_run = [[shards[k] for k in np.flatnonzero(runs == run)] for run in np.unique(runs)]
    return list(dask.persist(*(dask.delayed(_built_by_default)(run, shared) for run in by_run)))


# What follows runs on the workers.


def _checked(X: Any, weights: Any, may_lack: bool) -> Rows:
    X = check_table(X, may_lack)
    weights = check_weights(weights, len(X), allow_zero=True)
    rows = Rows(X, np.zeros((len(X), 1)), weights)
    return rows.take((weights > 0) & ~np.isnan(X).any(axis=1))


def _extremes(rows: Rows) -> Rows:
    """Those with the least and the greatest of each feature."""
    if not len(rows.X):
        return rows
    return rows.take(np.union1d(rows.X.argmin(axis=0), rows.X.argmax(axis=0)))


def _within(rows: Rows, options: Options) -> np.ndarray:
    """The rows, within one turn of any period. One that is outside the support is refused."""
    for f, (x, axis) in enumerate(zip(rows.X.T, options.axes, strict=True)):
        if not axis.wraps:
            check_within(x, axis, options.boundary, f"column {f}")
    return within_turn(options.axes, rows.X)


def _built(rows: Rows, recipe: Recipe) -> tuple[Density | None, float]:
    if not len(rows.X):
        return None, 0.0
    given = Given(_within(rows, recipe.options), rows.weights, None)
    return recipe.build(recipe.read(given)), rows.weights.sum()


def _built_by_default(
    shards: list[Rows], shared: tuple[Recipe, Recipe, Density, float]
) -> tuple[Density | None, float]:
    """A row that is less likely than the sampled ones is unlike them, and gets a plain kernel."""
    (chosen, plain, sampled, floor), rows = shared, joined(*shards)
    if not len(rows.X):
        return None, 0.0
    is_unlike = sampled.log_density(rows.X, chosen.options.n_threads) < floor
    parts = _built(rows.take(~is_unlike), chosen), _built(rows.take(is_unlike), plain)
    members = [member for part, _ in parts if part for member in part.members]
    masses = np.concatenate([part.shares * weight for part, weight in parts if part])
    return Density(members, masses / masses.sum()), masses.sum()


def _sums(
    part: tuple[Density | None, float], X: np.ndarray, n_threads: int | None
) -> tuple[np.ndarray, float]:
    """The logarithm of a part's density times its weight, and that weight."""
    (density, weight), is_whole = part, ~np.isnan(X).any(axis=1)
    logs = np.where(is_whole, -np.inf, np.nan)
    if density is not None:
        logs[is_whole] = density.log_density(X[is_whole], n_threads) + np.log(weight)
    return logs, weight


def _added(*sums: tuple[np.ndarray, float]) -> tuple[np.ndarray, float]:
    logs, weights = zip(*sums, strict=True)
    return log_total(np.array(logs)), sum(weights)


def _normalised(sums: tuple[np.ndarray, float]) -> np.ndarray:
    return sums[0] - np.log(sums[1])

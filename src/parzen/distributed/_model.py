"""A fitted model whose rows lie in shards."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from parzen._core.sums import Block, Patterns, merge_pieces
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._model.fitted import ParzenModel
from parzen._model.interface import Model, Rule
from parzen._model.layer import reached
from parzen._model.local_linear import LocalLinear
from parzen._model.placement import Placement
from parzen.distributed._shards import blocks_of, cells_of

FAN_IN = 8  # partial sums merged by one task
Sums = tuple[np.ndarray, np.ndarray, np.ndarray]  # as in a Block: sums, nearest and columns


@dataclass(frozen=True, eq=False)
class ShardedModel(Model):
    """A `Model` of Dask arrays and frames.

    `sample` was fitted to some of the rows, weighted so that each class weighs as in the whole.
    """

    sample: ParzenModel
    shards: list[Any]

    @cached_property
    def coded(self) -> list[Any]:
        if self.sample.classes is None:
            return self.shards
        return [dask.delayed(_with_codes)(s, self.sample.classes.labels) for s in self.shards]

    @cached_property
    def placement(self) -> Placement:
        return self.sample.placed(self.total)

    def prepare(self, n_threads: int | None) -> Any:
        """Make now the passes over the shards that do not depend on a query."""
        return self.placement

    def total(self, function: Callable[[Rows], np.ndarray]) -> np.ndarray:
        return np.sum(dask.compute(*map(dask.delayed(function), self.coded)), axis=0)

    def log_joint(self, X: Any, n_threads: int | None = None, then: Rule = None) -> Any:
        return self._answer(X, partial(_log_joint, then), len(self.placement.totals), n_threads)

    def log_density(self, X: Any, n_threads: int | None = None) -> Any:
        return self._answer(X, Placement.log_density, len(self.placement.totals), n_threads)

    def means(self, X: Any, n_threads: int | None = None) -> Any:
        return self._answer(X, _means, self.sample.rows.y.shape[1], n_threads).T

    def _answer(self, X: Any, read: Callable[..., Any], height: int, n_threads: int | None) -> Any:
        """A reading of each block's sums over every shard."""
        placement = whole(self.placement)

        def answer(cells: Any) -> Any:
            block = self.summed(placement, self.coded, cells, n_threads)
            return dask.delayed(read)(placement, block, cells)

        return by_block(X, self.sample.schema, answer, height)

    @staticmethod
    def summed(
        placement: Any, shards: list[Any], X: Any, n_threads: int | None, plane: Any = None
    ) -> Any:
        """A lazy `Block` for all of X. With a `plane`, its columns are those of a local fit."""
        parts = [dask.delayed(_sums)(placement, plane, shard, X, n_threads) for shard in shards]
        return dask.delayed(_block)(reduced(_merged, parts))


def whole(value: Any) -> Any:
    """One node of a graph, which Dask does not look into."""
    return dask.delayed(value, traverse=False)


def by_block(X: Any, schema: Schema, answer: Callable[[Any], Any], height: int) -> Any:
    """By (class or target, row), the lazy answers for each block's lazy cells."""
    shared = whole(schema)
    blocks = [
        da.from_delayed(answer(dask.delayed(cells_of)(block, shared)), (height, size), np.float64)
        for block, size in zip(*blocks_of(X), strict=True)
        if size
    ]
    return da.concatenate(blocks, 1) if blocks else da.empty((height, 0), chunks=-1)


def reduced(merge: Callable[..., Any], parts: list[Any]) -> Any:
    """Lazy parts, merged a few at a time."""
    while len(parts) > 1:
        parts = [dask.delayed(merge)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    return parts[0]


# What follows runs on the workers.


def _with_codes(shard: Rows, labels: np.ndarray) -> Rows:
    return shard._replace(y=np.searchsorted(labels, shard.y))


def _sums(
    placement: Placement,
    plane: LocalLinear | None,
    shard: Rows,
    X: np.ndarray,
    n_threads: int | None,
) -> Sums:
    n_classes, n_targets = len(placement.totals), 0 if shard.has_classes else shard.y.shape[1]
    sums, nearest = np.full((1, n_classes, len(X)), -np.inf), np.full((n_classes, len(X)), np.inf)
    columns = np.zeros((1, n_classes, plane.n_values(n_targets) if plane else n_targets, len(X)))
    if len(shard.y):
        layer = placement.layer(shard)
        values = plane.values(layer.geometry.X, shard.y) if plane else shard.y
        patterns = Patterns(layer.geometry, shard.weights, values if n_targets else None)
        for block in layer.sums(X, n_threads, patterns=patterns):
            at = np.ix_(np.unique(shard.classes), np.asarray(block.rows))
            sums[0][at], nearest[at] = block.sums[0], block.nearest
            if n_targets:
                columns[..., block.rows] = block.columns
    return sums, nearest, columns


def _merged(*parts: Sums) -> Sums:
    def interleaved(field: int, axis: int) -> np.ndarray:
        stacked = np.stack([part[field] for part in parts], axis + 1)
        shape = stacked.shape
        return stacked.reshape(*shape[:axis], shape[axis] * len(parts), *shape[axis + 2 :])

    firsts = np.arange(len(parts[0][1])) * len(parts)
    return merge_pieces(interleaved(0, 1), interleaved(1, 0), interleaved(2, 1), firsts)


def _block(sums: Sums) -> Block:
    return Block(np.arange(sums[0].shape[-1]), *sums, None)


def _log_joint(then: Rule, placement: Placement, block: Block, X: np.ndarray) -> np.ndarray:
    return (then or np.asarray)(placement.log_joint(block, X))


def _means(placement: Placement, block: Block, X: np.ndarray) -> np.ndarray:
    return reached(block).columns[0, 0]

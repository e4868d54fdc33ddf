"""The default model over shards.

The trend and the pattern weights are those of the sample, as they are in any long table. The
corrections and the Parzen member are sums, and are taken over all the shards.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import dask
import numpy as np

from parzen._committee.corrections.fitted import load_windows, replayed
from parzen._committee.corrections.steps import Residuals
from parzen._committee.fitted import Fitted
from parzen._committee.model import CommitteeModel, by_priors
from parzen._committee.panel import MARGINAL, Seat
from parzen._committee.tasks import on_links
from parzen._core.runtime import serial_blas
from parzen._core.sums import Block
from parzen._data.holdout import merged
from parzen._data.rows import Rows
from parzen._data.slips import trust
from parzen._data.weights import NEGLIGIBLE, evened
from parzen._model.classes import Classes
from parzen._model.interface import Rule
from parzen._model.layer import reached
from parzen._model.local_linear import LocalLinear
from parzen._model.placement import Placement
from parzen._model.regression import local_fits
from parzen.distributed._model import ShardedModel, by_block, reduced, whole


@dataclass(frozen=True, eq=False)
class ShardedCommittee(ShardedModel):
    sample: CommitteeModel

    def prepare(self, n_threads: int | None) -> Fitted:
        super().prepare(n_threads)
        if "_fitted" not in self.__dict__:
            self.__dict__["_fitted"] = self._corrected(self.sample.prepare(n_threads), n_threads)
        return self.__dict__["_fitted"]

    @cached_property
    def _linked(self) -> list[Any]:
        """The shards as members take them, but for the order of their columns."""
        if self.sample.classes is not None:
            return self.coded
        y = self.sample.prepare(None).source.every.y
        ends, links = (y.min(axis=0), y.max(axis=0)), self.sample.learned.links
        linked = dask.delayed(partial(_on_links, links, ends, self.sample.schema.coded))
        return [linked(shard) for shard in self.coded]

    def _corrected(self, fitted: Fitted, n_threads: int | None) -> Fitted:
        """With each window's sums taken again, over all the shards."""
        members, task, shared = dict(fitted.panel.members), fitted.source.task, whole(fitted)
        for seat, settings in fitted.learned.members.items():
            if windows := load_windows(settings.get("windows", [])):
                unit, residuals = settings["row_worth"] * self._unit, dask.delayed(_residuals)
                parts = [residuals(shared, whole(seat), s, unit, n_threads) for s in self._linked]
                are_odds, total = self.sample.classes is not None, partial(reduced, _added)
                steps = dask.compute(*replayed(windows, parts, are_odds, dask.delayed, total))
                axes = members[seat].corrections.axes
                members[seat] = members[seat].corrected(windows, axes, task, steps)
        return replace(fitted, panel=replace(fitted.panel, members=members))

    @cached_property
    def _unit(self) -> float:
        """Makes the weights add up to the sample's worth, times how much longer the shards are."""
        sample = self.sample.rows
        worth = evened(merged(sample, self.sample.schema.coded).rows).sum()
        growth = self.total(lambda shard: np.array(len(shard.y))) / len(sample.y)
        return worth * growth / sample.weights.sum()

    def log_joint(self, X: Any, n_threads: int | None = None, then: Rule = None) -> Any:
        assert self.sample.classes is not None
        return self._blended(X, partial(_log_joint, self.sample.classes, then), n_threads)

    def means(self, X: Any, n_threads: int | None = None) -> Any:
        return self._blended(X, lambda fitted, means: means, n_threads).T

    def _blended(self, X: Any, finish: Any, n_threads: int | None) -> Any:
        """Unless the Parzen member has weight in the blend, no shard is read."""
        fitted, placement = self.prepare(n_threads), self.placement.by_frequency()
        plane = self.sample.regression.plane if self.sample.classes is None else None
        shared, placed, planar = whole(fitted), whole(placement), whole(plane)

        def answer(cells: Any) -> Any:
            parzen = None
            if MARGINAL in fitted.learned.blends.near.weights:
                inside = dask.delayed(Fitted.clamped)(shared, cells)
                block = self.summed(placed, self._linked, inside, n_threads, planar)
                parzen = dask.delayed(_parzen)(shared, placed, planar, block, inside)
            answers = dask.delayed(Fitted.__call__)(shared, cells, n_threads, parzen)
            return dask.delayed(finish)(shared, answers)

        return by_block(X, self.sample.schema, answer, len(fitted.source.task.mean))


# What follows runs on the workers.


def _on_links(
    links: dict[int, float], ends: tuple[np.ndarray, np.ndarray], coded: list[int], shard: Rows
) -> Rows:
    """Less the slips. A target is doubted only beyond the sample's trusted ones, and then as it
    would be in a table that was this shard."""
    linked = on_links(shard, links)
    if not (is_beyond := ((linked.y < ends[0]) | (linked.y > ends[1])).any(axis=1)).any():
        return linked
    factors = np.where(is_beyond, trust(shard, coded), 1)
    return linked._replace(weights=shard.weights * factors).take(factors > NEGLIGIBLE)


@serial_blas()
def _residuals(
    fitted: Fitted, seat: Seat, shard: Rows, unit: float, n_threads: int | None
) -> Residuals:
    if len(shard.y):
        weights, X = evened(shard), fitted.clamped(shard.X).take(fitted.learned.order, axis=1)
        rows = Rows(X, shard.y, weights * (unit * shard.weights.sum() / weights.sum()))
    else:
        rows = fitted.source.every.take(slice(1))._replace(weights=np.zeros(1))
    trend, panel = fitted.panel.members[seat], fitted.panel
    return trend.residuals(trend.corrections.axes, panel.basis, panel.task, n_threads, rows)


def _added(*sums: np.ndarray) -> np.ndarray:
    return np.sum(sums, axis=0)


def _parzen(
    fitted: Fitted, placement: Placement, plane: LocalLinear | None, block: Block, X: np.ndarray
) -> np.ndarray:
    """That member's outputs, from its sums over all the shards."""
    task, (every, _, smoothing, _) = fitted.source.task, fitted.source
    if every.has_classes:
        return task.outputs_of(placement.log_joint(block, X))
    fits = local_fits(reached(block).columns[0, 0], X, placement.features, plane, smoothing.ridge)
    return task.outputs_of(fits.T).clip(*fitted.panel.ends)


def _log_joint(classes: Classes, then: Rule, fitted: Fitted, logs: np.ndarray) -> np.ndarray:
    return (then or np.asarray)(by_priors(logs, classes, fitted.source.task))

"""A row's share: how far the whole answer moves when its target changes, with fixed settings.

Each member says how its outputs would move, and those are put through the blend. Every row is tried
with the mean of its possible changes. Those that lead are then tried with each one.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from parzen._committee.fitted import Fitted, View
from parzen._committee.members.base import Output
from parzen._committee.members.trend_influence import TrendInfluence
from parzen._committee.moves import Change, Influence, Moves
from parzen._committee.nearby import Near
from parzen._committee.panel import Seat
from parzen._committee.table import Table
from parzen._committee.tasks.base import GAIN
from parzen._core.crew import side_by_side
from parzen._core.runtime import checkpoint
from parzen._model.reasons import steps_between

BATCH = 2**22  # numbers by (query, row, target) that a member holds at a time
# Leaders are tried in full: as many as were asked for, up to the first of these, and so many more.
# That is done again, at most so often, if others then come to lead.
MOST_LEADERS, SPARE_LEADERS, ROUNDS = 64, 6, 4
SPARE_WORK = 2**17  # a short table can afford more: this over its rows and their changes


class Shares:
    """Some given rows are each a `portion` of the weight of the table's distinct row at `place`.

    `finish` turns an answer, and how far the one that knows nothing has drifted, into the user's.
    """

    def __init__(
        self,
        fitted: Fitted,
        table: Table,
        places: np.ndarray,
        portions: np.ndarray,
        finish: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> None:
        self.fitted, self.table, self.task, self.finish = fitted, table, table.task, finish
        self.places, self.portions = places, portions
        self.fractions = table.distinct.weights / table.distinct.weights.sum()
        self.influence = cache(self._influence)
        if fitted.counts is not None:
            ids, keys = np.asarray(fitted.source.every.ids), np.asarray(table.distinct.keys)
            self.counts = fitted.counts[ids[:-1].searchsorted(keys)]
            self.Z = fitted.nearby.features(table.distinct.X)

    def _influence(self, seat: Seat) -> Influence:
        member = self.fitted.panel.members[seat]
        return member.influence(self.fitted.learned.members[seat], self.table)

    def largest(self, X: np.ndarray, top: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each query, the given rows whose shares are largest in size, and those shares."""
        step = max(BATCH // (len(self.fractions) * len(self.task.mean)), 1)
        for start in range(0, len(X), step):
            view = self.fitted.view(X[start : start + step], self.table.n_threads)
            moves = self._moves(view)
            for query in range(len(view.X)):
                checkpoint()
                yield self._largest(self._tried(view, moves, query), top)

    def _moves(self, view: View) -> dict[Seat | None, Moves]:
        """By seat; and under None, of the slopes that go on past the edges."""
        panel, seats = self.fitted.panel, list(view.outputs)
        found = side_by_side(lambda s: self.influence(s)(view.queries), seats, self.table.n_threads)
        moves: dict[Seat | None, Moves] = dict(zip(seats, found, strict=True))
        if view.queries.is_beyond:
            guide = self.influence(panel.guide)
            assert isinstance(guide, TrendInfluence)
            moves[None] = guide.beyond(panel.edges.steps(view.X, panel.basis, panel.guess))
        return moves

    def _largest(
        self, tried: Callable[[np.ndarray, np.ndarray | None], np.ndarray], top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        shares, n_turns = tried(np.arange(len(self.places)), None), self.task.n_turns
        is_rough, count = np.ones(len(shares), bool), min(top, MOST_LEADERS)
        n_spare = max(SPARE_LEADERS, SPARE_WORK // (len(shares) * n_turns))
        for _ in range(ROUNDS):
            if not is_rough[(rows := leading(shares, count + n_spare))[:count]].any():
                break
            rows = rows[is_rough[rows]]
            each = tried(rows.repeat(n_turns), np.tile(np.arange(n_turns), len(rows)))
            shares[rows], is_rough[rows] = each.reshape(len(rows), n_turns).mean(axis=1), False
        least = abs(shares[~is_rough][leading(shares[~is_rough], count)[-1]])
        shares[is_rough] = shares[is_rough].clip(-least, least) * (1 - 1e-9)  # behind the leaders
        return (rows := leading(shares, top)), shares[rows]

    def _tried(
        self, view: View, by_seat: dict[Seat | None, Moves], query: int
    ) -> Callable[[np.ndarray, np.ndarray | None], np.ndarray]:
        """What gives some rows' shares of one answer, if each takes one of its turns."""
        fitted, task, blends = self.fitted, self.task, self.fitted.learned.blends
        own = slice(query, query + 1)
        shares, near = view.shares[:, own], Near._make(part[..., own] for part in view.near)
        outputs = {}
        for seat in blends.asked(shares):
            means, variances = view.outputs[seat]
            outputs[seat] = Output(means[:, own], np.asarray(variances)[own])
        moves = {seat: by_seat[seat](query) for seat in (*outputs, None) if seat in by_seat}
        before = self.finish(fitted.blended(outputs, shares, near), np.zeros(1))
        at_place = self._at_place(view, query)

        def tried(given: np.ndarray, turns: np.ndarray | None) -> np.ndarray:
            y, portions = self.table.distinct.y[rows := self.places[given]], self.portions[given]
            values, poolable = (a * portions[:, None] for a in task.changes(y, turns))
            shifts = values * self.fractions[rows, None]
            change = Change(rows, values, shifts, task.drift(shifts).T, turns is not None)
            rise, growth = moves[None](change) if None in moves else 0.0, task.growth(y, shifts).T
            moved = {}
            for seat, (means, variances) in outputs.items():
                blend = next(own for own in blends[:3] if seat in own.weights)
                later = change.drift + blend.correction[:, None] * growth  # added after the gain
                steps = moves[seat](change) + rise + later / blend.calibrations[seat][GAIN, :, None]
                moved[seat] = Output(means + steps, variances)
            nearby = near
            if len(at_place):
                nearby = near._replace(means=near.means + at_place[rows] * poolable.T)
            after = fitted.blended(moved, shares, nearby)
            return task.shares(before, self.finish(after, change.drift), y)

        def in_batches(given: np.ndarray, turns: np.ndarray | None) -> np.ndarray:
            step = max(BATCH // 16 // len(task.mean), 1)
            runs = (slice(start, start + step) for start in range(0, len(given), step))
            found = [tried(given[run], None if turns is None else turns[run]) for run in runs]
            return np.concatenate(found) * ~view.is_blank[query]

        return in_batches

    def _at_place(self, view: View, query: int) -> np.ndarray:
        """Each distinct row's share of the short kernel."""
        if not (short := self.fitted.learned.short):
            return np.zeros(0)
        features, x = self.fitted.nearby.features, view.queries.X[query : query + 1]
        if view.queries.unknown is not None:
            x = features.without(x, view.queries.unknown[query : query + 1] > 0)
        steps = steps_between(features, next(features.marginals(x)), self.Z)[0].clip(-1e50, 1e50)
        logs = -np.square(steps / short.width).sum(axis=1) / 2
        weights = self.counts * np.exp(logs - logs.max())
        return weights / (weights.sum() or 1)


def leading(shares: np.ndarray, count: int) -> np.ndarray:
    """The places of the largest in size, in order. Ties go to the earlier."""
    sizes = abs(shares)
    least = np.partition(sizes, -count)[-count] if count < len(sizes) else 0
    some = np.flatnonzero(sizes >= least)
    return some[np.argsort(-sizes[some], kind="stable")[:count]]

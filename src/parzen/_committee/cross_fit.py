"""Learns each member in every fold, and gathers what it says of the rows that it has not seen."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from parzen._committee.blend import HeldOut
from parzen._committee.holdouts import HoldoutScale, held_out
from parzen._committee.members.base import MemberSettings
from parzen._committee.nearby import Nearby, Places
from parzen._committee.panel import GUIDE, Panel, Seat, all_seats
from parzen._committee.table import Lesson, Table
from parzen._core.crew import side_by_side
from parzen._data.holdout import Together, sampled
from parzen._data.rows import Rows
from parzen._data.weights import evened

# A held-out row that lies so far past the others that a slope adds this much to its output counts
# half, and soon not at all. Or one mistyped cell would be most of the loss, and decide the blend.
FAR_RISE = 2.0

Advance = Callable[[int], Any]


class CrossFit:
    """The folds of one scale. `found` are all the distinct rows, of which `table` is made.

    Attributes
    ----------
    learned : dict
        For each seat of this scale, its settings in each fold, and then for all the rows.
    held : HeldOut
        Its outputs wait for `ask`, and its distances for `measure`.
    """

    def __init__(
        self,
        found: Together,
        table: Table,
        scale: HoldoutScale,
        has_edges: bool,
        n_steps: int,
        advance: Advance,
    ) -> None:
        self.found, self.table, self.scale, self.has_edges = found, table, scale, has_edges
        tests, sample = held_out(found.rows, scale, len(table.task.mean)), table.rows.ids
        # One group can be so large that the table's sample has no other.
        self.tests = [test for test in tests if not np.isin(np.asarray(sample), test).all()]
        *self.folds, self.whole = side_by_side(
            lambda test: self._lesson(test, n_steps),
            [*self.tests, np.zeros(0, np.intp)],
            table.n_threads,
        )
        self.learned: dict[Seat, list[MemberSettings]] = {}
        self._learn(None, advance)
        self.learned = {seat: self.learned[seat] for seat in all_seats() if seat in self.learned}

        scored = self._scored()
        shape = len(table.task.mean), len(scored.y)
        self.held = HeldOut({}, np.empty((2, *shape)), np.zeros(len(scored.y)), scored)

    def _lesson(self, test: np.ndarray, n_steps: int) -> Lesson:
        """Without the rows that a fold holds out."""
        rows, scale = self.found.rows, self.scale
        found = (
            self.found.take(np.delete(np.arange(len(rows.y)), test)) if len(test) else self.found
        )
        table = self.table.part(found.rows, scale.most_rows) if len(test) else self.table
        worth = scale.worth * table.rows.weights.sum() / rows.weights.sum()
        return Lesson(table, found, scale.groups, worth, n_steps, scale.effort)

    def _learn(self, after: str | None, advance: Advance) -> None:
        """The seats that wait for one member's notes, and then those that wait for theirs."""

        def learn(seat: Seat) -> None:
            self.learned[seat] = seat.kind.learn(self.folds, self.whole)
            advance(1)
            self._learn(seat.name, advance)

        seats = [s for s in all_seats() if s.scale == self.scale.name and s.kind.after == after]
        side_by_side(learn, seats, self.table.n_threads)

    def _scored(self) -> Rows:
        """Some of the held-out rows, with weights that add up to their worth."""
        rows, places = self.found.rows, np.sort(np.concatenate([np.zeros(0, np.intp), *self.tests]))
        scored = sampled(rows.take(places), self.scale.n_scored)
        scored = scored._replace(ids=places[scored.ids])
        if not len(places):
            return scored
        worth = self.scale.worth * scored.weights.sum() / rows.weights.sum()
        weights = evened(scored)
        return scored._replace(weights=weights * min(worth / weights.sum(), 1))

    def ask(self, owner: CrossFit, seats: Collection[Seat]) -> None:
        """Add the outputs of some of `owner`'s seats in these folds. A seat of the other scale
        borrows the settings of one of its own folds, which have seen some of these rows; only the
        gate goes by that."""
        scored, outputs = self.held.rows, self.held.outputs
        if not (seats := [seat for seat in seats if seat not in outputs]):
            return
        outputs |= {seat: np.empty(self.held.ends.shape[1:]) for seat in seats}
        fitted = {*seats, GUIDE._replace(scale=owner.scale.name)}

        def answer(i: int) -> None:
            if (own := np.isin(np.asarray(scored.ids), self.tests[i])).any():
                settings = {
                    seat: each[min(i, len(each) - 1)]
                    for seat, each in owner.learned.items()
                    if seat in fitted
                }
                table, X = self.folds[i].table, scored.X[own]
                panel = Panel.fitted(settings, table, self.has_edges)
                queries, asked = panel.queries(X), dict.fromkeys(seats, slice(None))
                untempered = panel.untempered(X, queries, asked, table.n_threads)
                for seat, found in panel.tempered(untempered).items():
                    outputs[seat][:, own] = found
                self.held.ends[..., own] = panel.ends
                if owner is self:
                    rise = panel.continued(X, queries)[0]
                    scored.weights[own] /= 1 + (np.square(rise).mean(axis=0) / FAR_RISE**2) ** 2

        side_by_side(answer, range(len(self.folds)), self.table.n_threads)

    def measure(self, places: Places, farthest: float = np.inf) -> None:
        """Distances are taken in the whole table, as a query's will be. Holding out a cluster
        leaves a wider hole than a new subject comes to, so they are brought in to `farthest`."""
        scored, groups = self.held.rows, self.scale.groups
        if len(scored.y):
            nearby = Nearby(places, groups)
            distances = nearby(scored.X, self.table.n_threads, groups=groups[scored.ids]).distances
            self.held.distances[:] = distances - max(np.median(distances) - farthest, 0)

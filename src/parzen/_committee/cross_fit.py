"""Learns each member in every fold, and gathers what it says of the rows that it has not seen."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parzen._committee.basis import Plan
from parzen._committee.blend import HeldOut
from parzen._committee.holdouts import (
    SCORED_ROWS,
    Scale,
    far_scale,
    held_out,
    near_scale,
)
from parzen._committee.members.base import MemberSettings
from parzen._committee.nearby import Nearby
from parzen._committee.panel import FAR, NEAR, Panel, Seat, all_seats
from parzen._committee.table import Lesson, Source, Table
from parzen._data.features import FeatureMap
from parzen._data.holdout import Together, sampled
from parzen._data.weights import evened

Advance = Callable[[int], Any]


class CrossFit:
    """`found` are the rows of a table, with targets on the scale of their links.

    Attributes
    ----------
    settings : dict
        Each seat's, for all the rows.
    held : dict
        By scale, every seat's held-out outputs.
    """

    def __init__(
        self,
        source: Source,
        found: Together,
        plan: Plan,
        has_edges: bool,
        n_steps: int,
        advance: Advance,
    ) -> None:
        self.found, self.has_edges, self.n_steps = found, has_edges, n_steps
        self.table = Table.of(source, found.rows, plan)
        features = source.features()
        scales = {NEAR: near_scale(found), FAR: far_scale(found, self.table, features)}
        tests = {name: held_out(found.rows, scale) for name, scale in scales.items()}
        self.learned: dict[Seat, list[MemberSettings]] = {}
        folds = {
            name: [self._lesson(scales[name], test) for test in tests[name]] for name in scales
        }
        wholes = {name: self._lesson(scale, np.zeros(0, np.intp)) for name, scale in scales.items()}
        for seat in all_seats():
            self.learned[seat] = seat.kind.learn(folds[seat.scale], wholes[seat.scale])
            advance(1)
        self.settings = {seat: own[-1] for seat, own in self.learned.items()}
        self.held = {
            name: self._answered(scales[name], folds[name], tests[name], features)
            for name in scales
        }

    def _lesson(self, scale: Scale, test: np.ndarray) -> Lesson:
        """Without the rows that a fold holds out."""
        rows = self.found.rows
        which = np.delete(np.arange(len(rows.y)), test)
        table = self.table.part(which) if len(test) else self.table
        worth = min(
            scale.worth * table.rows.weights.sum() / rows.weights.sum(), table.weights.sum()
        )
        return Lesson(
            table,
            self.found.take(which),
            scale.groups[which],
            worth,
            round(self.n_steps * scale.effort),
        )

    def _answered(
        self, scale: Scale, folds: list[Lesson], tests: list[np.ndarray], features: FeatureMap
    ) -> HeldOut:
        """Every seat answers in every fold. One of the other scale borrows the settings of one of
        its own folds, which have seen some of these rows; only the gate goes by that."""
        rows, n_threads = self.found.rows, self.table.source.settings.n_threads
        places = np.sort(np.concatenate([np.zeros(0, np.intp), *tests]))
        scored = sampled(rows.take(places), SCORED_ROWS)
        scored = scored._replace(ids=places[scored.ids])
        if len(places):
            worth, weights = scale.worth * scored.weights.sum() / rows.weights.sum(), evened(scored)
            scored = scored._replace(weights=weights * min(worth / weights.sum(), 1))

        # Distances are taken in the whole table, as a query's will be. Holding out a cluster leaves
        # a wider hole than a new subject comes to, so they are brought in to a stranger's.
        nearby = Nearby(features, rows.X, scale.groups)
        distances = nearby(scored.X, n_threads, groups=scale.groups[scored.ids]).distances
        distances -= max(np.median(distances) - scale.farthest, 0) if len(places) else 0

        shape = len(self.table.task.mean), len(distances)
        outputs, ends = {seat: np.empty(shape) for seat in self.learned}, np.empty((2, *shape))
        for i, (fold, test) in enumerate(zip(folds, tests, strict=True)):
            if (own := np.isin(np.asarray(scored.ids), test)).any():
                settings = {
                    seat: each[min(i, len(each) - 1)] for seat, each in self.learned.items()
                }
                panel, X = Panel.fitted(settings, fold.table, self.has_edges), scored.X[own]
                for seat, found in panel.outputs(X, panel.queries(X), settings, n_threads).items():
                    outputs[seat][:, own] = found
                ends[..., own] = panel.ends
        return HeldOut(outputs, ends, distances, scored)

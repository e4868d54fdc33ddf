"""Members fitted to one table, and the one way in which they are asked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parzen._committee.basis import Basis, Plan
from parzen._committee.edges import Edges
from parzen._committee.guess import Guess
from parzen._committee.members import MEMBERS
from parzen._committee.members.base import Member, MemberSettings, Output
from parzen._committee.members.parzen import Parzen
from parzen._committee.members.trend import Trend
from parzen._committee.table import Queries, Source, Table
from parzen._committee.tasks import Task
from parzen._core.crew import side_by_side

NEAR, FAR = "near", "far"


class Seat(NamedTuple):
    """A member, with the settings that it learned from rows or from clusters held out."""

    name: str
    scale: str

    @property
    def kind(self) -> type[Member]:
        return next(kind for kind in MEMBERS if kind.name == self.name)


MARGINAL = Seat(Parzen.name, NEAR)  # which needs no guess of an unknown cell
# Whose slopes go on beyond the rows. The near folds come first, and take the near trend's.
GUIDE = Seat(Trend.name, FAR)
Asked = Mapping[Seat, np.ndarray | slice]  # the queries that each seat is to answer


def all_seats() -> list[Seat]:
    near = [Seat(kind.name, NEAR) for kind in MEMBERS]
    return near + [Seat(kind.name, FAR) for kind in MEMBERS if kind.serves_far]


@dataclass(frozen=True, eq=False)
class Panel:
    task: Task
    basis: Basis
    members: dict[Seat, Any]
    edges: Edges
    guess: Guess
    ends: np.ndarray  # the least and the greatest of the task's values, by (end, target, 1)

    @classmethod
    def fitted(cls, settings: dict[Seat, MemberSettings], table: Table, has_edges: bool) -> Panel:
        every, task = table.source.every, table.task
        members = side_by_side(lambda s: s.kind.fit(settings[s], table), settings, table.n_threads)
        return cls(
            task,
            table.basis,
            dict(zip(settings, members, strict=True)),
            Edges.of(table.rows.X, table.source.settings.schema.coded, has_edges),
            table.guess,
            task.values(np.array([every.y.min(axis=0), every.y.max(axis=0)]))[..., None],
        )

    def queries(self, X: np.ndarray) -> Queries:
        basis, is_beyond = self.basis, self.edges.are_passed(X)
        X = self.edges.clamped(X) if is_beyond else X
        if not (is_unknown := basis.unknown_cells(X)).any():
            return Queries(X, basis.terms(X), None, is_beyond)
        numeric, unknown = basis.plan.numeric, is_unknown.astype(np.float64)
        bent, shares = self.guess(basis.bent(X), is_unknown[:, numeric])
        unknown[:, numeric] *= 1 - np.square(shares)
        return Queries(X, basis.terms(X, (bent, shares)), unknown, is_beyond)

    @property
    def guide(self) -> Seat:
        return GUIDE if GUIDE in self.members else Seat(Trend.name, NEAR)

    @property
    def effects(self) -> np.ndarray:
        """By column, the variance of its curve, in the trend in which that is largest."""
        return np.max([own.effects for own in self.members.values() if isinstance(own, Trend)], 0)

    def continued(self, X: np.ndarray, queries: Queries) -> tuple[np.ndarray, np.ndarray]:
        """What steps past the edges add to every output, by (target, row), and to its variance."""
        if not queries.is_beyond:
            return np.zeros((len(self.task.mean), len(X))), np.zeros(len(X))
        guide = self.members[self.guide]
        return self.edges.continued(X, self.basis, self.guess, guide.slopes, guide.slope_variances)

    def variances(self, X: np.ndarray, queries: Queries) -> np.ndarray:
        """Of an output, from those steps and from unknown cells."""
        variances = self.continued(X, queries)[1]
        return variances if queries.unknown is None else variances + queries.unknown @ self.effects

    def untempered(
        self,
        X: np.ndarray,
        queries: Queries,
        asked: Asked,
        n_threads: int | None,
        parzen: np.ndarray | None = None,
    ) -> dict[Seat, Output]:
        """For the queries that were made of X; 0 where a seat is not asked. The `parzen` member's
        means may be given."""
        (rise, variance), outputs = self.continued(X, queries), {}
        for seat, rows in asked.items():
            if seat == MARGINAL and parzen is not None:
                own = Output(parzen[:, rows])
            else:
                own = self.members[seat](queries.take(rows), self.basis, n_threads)
            means, variances = np.zeros_like(rise), np.zeros(len(X))
            means[:, rows] = own.means + rise[:, rows]
            variances[rows] = own.variances + variance[rows]
            outputs[seat] = Output(means, variances)
        return outputs

    def tempered(self, outputs: dict[Seat, Output]) -> dict[Seat, np.ndarray]:
        """By (target, row)."""
        return {seat: self.task.tempered(*own) for seat, own in outputs.items()}

    def saved(self) -> dict[str, Any]:
        return {
            "basis": self.basis.saved(),
            "members": {tuple(seat): member.saved() for seat, member in self.members.items()},
            "edges": tuple(self.edges),
            "guess": tuple(self.guess),
            "ends": self.ends,
        }

    @classmethod
    def load(cls, state: dict[str, Any], plan: Plan, source: Source) -> Panel:
        members = {Seat(*key): own for key, own in state["members"].items()}
        return cls(
            source.task,
            Basis(plan, **state["basis"]),
            {seat: seat.kind.load(own, source) for seat, own in members.items()},
            Edges(*state["edges"]),
            Guess(*state["guess"]),
            state["ends"],
        )

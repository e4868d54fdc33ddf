"""All that a committee learns, and its form as plain arrays in `Smoothing.committee`."""

from typing import Any, NamedTuple

import numpy as np

from parzen._committee.basis import Plan
from parzen._committee.blend import Blend, Blends, Gate
from parzen._committee.members.base import MemberSettings
from parzen._committee.panel import Seat
from parzen._committee.repeats import ShortKernel
from parzen._committee.tasks.base import GAIN, UNCALIBRATED
from parzen._data.schema import Schema

BLENDS = Blends._fields[:3]


class CommitteeSettings(NamedTuple):
    """Columns are counted in the committee's own `order`."""

    order: np.ndarray  # the user's columns
    links: dict[int, float]  # by target, its knee if it has one
    plan: Plan
    members: dict[Seat, MemberSettings]
    blends: Blends
    short: ShortKernel | None
    doubt: float  # the share of every answer that is left to the one that knows nothing
    has_edges: bool  # a format 2 committee has none
    most_rows: int  # with terms
    n_steps: int  # of `Committee`

    def saved(self, targets: list[Any], weights: dict[str, float]) -> dict[str, Any]:
        """`targets` are labels or numbers, under which each one's part of a blend is filed."""
        return {
            "weights": weights,
            "order": self.order,
            "links": self.links,
            "basis": self.plan._asdict(),
            "members": {tuple(seat): own for seat, own in self.members.items()},
            "blends": {
                name: _saved(blend, targets)
                for name, blend in zip(BLENDS, self.blends[:3], strict=True)
            },
            "gate": tuple(self.blends.gate),
            "short": self.short and tuple(self.short),
            "doubt": self.doubt,
            "has_edges": self.has_edges,
            "most_rows": self.most_rows,
            "steps": self.n_steps,
        }

    @classmethod
    def load(cls, state: dict[str, Any], targets: list[Any]) -> CommitteeSettings:
        near, far, marginal = (_loaded(state["blends"][name], targets) for name in BLENDS)
        return cls(
            state["order"],
            state["links"],
            Plan(**state["basis"]),
            {Seat(*key): own for key, own in state["members"].items()},
            Blends(near, far, marginal, Gate(*state["gate"])),
            state["short"] and ShortKernel(*state["short"]),
            state["doubt"],
            state["has_edges"],
            state["most_rows"],
            state["steps"],
        )


def _saved(blend: Blend, targets: list[Any]) -> dict[str, Any]:
    calibrations = np.array([blend.calibrations[seat] for seat in blend.weights])
    return {
        "weights": {tuple(seat): weight for seat, weight in blend.weights.items()},
        "gains": calibrations[:, GAIN].mean(axis=1),
        "calibrations": dict(zip(targets, calibrations.transpose(2, 0, 1), strict=True)),
        "corrections": dict(zip(targets, blend.correction.tolist(), strict=True)),
    }


def _loaded(state: dict[str, Any], targets: list[Any]) -> Blend:
    """A target that the search never saw gets each member's mean gain."""
    weights = {Seat(*key): weight for key, weight in state["weights"].items()}
    usual = np.tile(UNCALIBRATED, (len(weights), 1))
    usual[:, GAIN] = state["gains"]
    calibrations = np.stack([state["calibrations"].get(t, usual) for t in targets], axis=2)
    correction = np.array([state["corrections"].get(t, 0.0) for t in targets])
    return Blend(weights, dict(zip(weights, calibrations, strict=True)), correction)


def pruned(state: dict[str, Any], labels: list[Any] | None, schema: Schema) -> dict[str, Any]:
    """Saved settings, less the labels and levels that no row has. `schema` is the user's."""
    levels = {
        f: {
            level: term
            for level, term in own.items()
            if level is None or level in schema.field(int(state["order"][f])).levels
        }
        for f, own in state["basis"]["levels"].items()
    }
    blends = {scale: dict(blend) for scale, blend in state["blends"].items()}
    for blend in blends.values() if labels else ():
        for name in ("calibrations", "corrections"):
            blend[name] = {
                label: blend[name][label] for label in labels or () if label in blend[name]
            }
    return state | {"basis": state["basis"] | {"levels": levels}, "blends": blends}

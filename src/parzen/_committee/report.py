"""What users are shown of a committee."""

from typing import Any

from parzen._committee.blend import Blends, HeldOut
from parzen._committee.corrections.fitted import load_windows
from parzen._committee.panel import FAR, Seat
from parzen._committee.settings import CommitteeSettings
from parzen._committee.tasks import Task


def shown_windows(learned: CommitteeSettings, owners: list[int]) -> list[dict[str, Any]]:
    """The windows that have a say, as `Smoothing.corrections` gives them."""
    return [
        {
            "blend": seat.scale,
            "columns": tuple(owners[axis.column] for axis in window.axes),
            "bins": tuple(axis.n_bins if axis.is_blurred else None for axis in window.axes),
        }
        for seat in (*learned.blends.near.weights, *learned.blends.far.weights)
        for window in load_windows(learned.members[seat].get("windows", []))
    ]


def summary(task: Task, blends: Blends, held: HeldOut) -> tuple[dict[str, float], dict[str, float]]:
    """By name, each member's mean weight in the held-out answers, and its loss."""
    y, weights = held.rows.y, held.rows.weights / (held.rows.weights.sum() or 1)
    far = min(float(blends.gate(held.distances) @ weights), 1) if len(y) else 1.0
    shares, losses = {}, {}
    for seat, calibration in blends.near.calibrations.items():
        both = blends.near.weights.get(seat, 0), blends.far.weights.get(Seat(seat.name, FAR), 0)
        shares[seat.name] = (1 - far) * both[0] + far * both[1]
        calibrated = task.calibrated(held.outputs[seat], held.ends, calibration)
        losses[seat.name] = float(task.losses(calibrated, y) @ weights)
    return shares, losses | {
        "committee": float(task.losses(blends.held_out(task, held), y) @ weights)
    }

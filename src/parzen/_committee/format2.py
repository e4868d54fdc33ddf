"""Turns the settings of a format 2 committee into today's. Its blend serves at every distance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parzen._committee.basis import Kind, Plan
from parzen._committee.blend import STEEPNESS, Blend, Blends, Gate
from parzen._committee.panel import GUIDE, MARGINAL, NEAR, Seat
from parzen._committee.repeats import WIDTHS, ShortKernel
from parzen._committee.settings import CommitteeSettings
from parzen._committee.table import Table
from parzen._committee.tasks.base import UNCALIBRATED

N_STEPS = 60  # that format's default; it did not record how many were taken
MOST_ROWS, WEIGHTED_ROWS = 32_768, 10_000  # to which it fitted the trend and the pattern weights


def is_its(committee: dict[str, Any]) -> bool:
    return "reliance" in committee


def upgraded(old: dict[str, Any], table_of: Callable[[np.ndarray, Plan], Table]) -> dict[str, Any]:
    """`table_of` lays a plan on the model's rows, with the columns in a given order."""
    basis = old["basis"]
    order = np.arange(len(basis["has_gaps"]))
    plan = Plan(
        **{name: basis.get(name, np.zeros((2, len(basis["ramped"])))) for name in Plan._fields}
    )
    plan = plan._replace(ranks=_ranks(basis, table_of(order, plan)))
    table = table_of(order, plan)

    # Terms are now scaled by the rows at hand, and not by those of the last search.
    new, n, p = table.basis, plan.n_plain, len(plan.numeric)
    before, after = basis["scales"].copy(), new.scales.copy()
    before[:p], after[:p] = before[:p] / basis["reach"], after[:p] / new.reach
    before[n:], after[n:] = before[n:] * basis["slopes"], after[n:] * new.slopes
    ratios = np.where(plan.kinds == Kind.FLAGS, 1, before / np.where(after > 0, after, np.inf))
    weighted = old["pattern_weights"]
    settings = {
        "parzen": {},
        "trend": {
            "variances": old["trend"] * ratios**2,
            "independence": 1.0,
            "row_worth": 1.0,
            "windows": [],
        },
        "pattern_weights": weighted
        | {
            "weights": weighted["weights"] * ratios[weighted["terms"]],
            "variances": weighted["variances"] * ratios**2,
            "n_patterns": WEIGHTED_ROWS,
        },
    }

    targets = table.source.settings.labels or list(range(len(table.task.mean)))
    blend = _blend(old, targets)
    members = {seat: settings[seat.name] for seat in (*blend.weights, GUIDE, MARGINAL)}
    blends = Blends(blend, blend, blend.alone(MARGINAL), Gate(np.inf, STEEPNESS))
    short = old["back_off"] and ShortKernel(float(WIDTHS[0]), old["back_off"]["strength"])  # copies
    learned = CommitteeSettings(
        order, {}, plan, members, blends, short, old["doubt"], False, MOST_ROWS, N_STEPS
    )
    return learned.saved(targets, old["weights"])


def _ranks(basis: dict[str, Any], table: Table) -> np.ndarray:
    """It kept the ends of its ramps as values, on the scale of a warp of its own."""
    ends = np.array([basis["starts"], basis["starts"] + 1 / basis["slopes"]])
    for k in np.unique(basis["ramped"]):
        own, x = basis["ramped"] == k, np.unique(table.rows.X[:, basis["numeric"][k]])
        bent = np.arcsinh((x[~np.isnan(x)] - basis["centre"][k]) / basis["knee"][k])
        ends[:, own] = (
            np.interp(ends[:, own], bent, np.linspace(0, 1, len(bent))) if len(bent) else 0
        )
    return ends


def _blend(old: dict[str, Any], targets: list[Any]) -> Blend:
    """It kept no overshoot."""
    seats = [Seat(name, NEAR) for name in old["weights"]]
    usual = np.array([old["gains"], np.zeros(3)])
    known = np.stack([old["by_class"].get(target, usual) for target in targets], axis=2)
    calibrations = np.pad(known, ((0, len(UNCALIBRATED) - 2), (0, 0), (0, 0))).transpose(1, 0, 2)
    return Blend(
        {seat: old["weights"][seat.name] for seat in seats if old["weights"][seat.name]},
        dict(zip(seats, calibrations, strict=True)),
        np.full(len(targets), old["sharpness"] - 1),
    )

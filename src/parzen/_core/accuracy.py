"""The accuracy contract, as the limits that the engine works to."""

import math
from typing import NamedTuple

import numpy as np

from parzen._core.knots import Knots, Profile

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

# The contract's error is shared out between a distance's absolute error, its relative error, and
# the share of a sum that is skipped. What remains covers the exponential and the additions.
BUDGETS = {FLOAT64: (5e-10, 2e-13, 2e-10), FLOAT32: (1.2e-3, 9e-5, 1e-5)}
STRIP = 128  # layout.pxd
MOMENT_TOLERANCE = 1e-10  # relative, since powers of a distance have no scale of their own


class Accuracy(NamedTuple):
    """When the engine subtracts coordinates, and what it skips. See layout.pxd."""

    rounding: float
    tolerance: float
    relative_tolerance: float
    negligible: float


def contract(knots: Knots, dtype: np.dtype, n_features: int, doublings: float) -> Accuracy:
    """For classes that weigh at most 2 ** `doublings` times their lightest pattern."""
    rounding = ((min(n_features, STRIP) + (n_features - 1) // STRIP) / 2 + 8) * 2.0 ** (
        -24 if dtype == FLOAT32 else -53
    )
    tolerance, relative, skipped = BUDGETS[dtype]
    if knots.profiles[0] == Profile.MOMENT:
        tolerance, relative = 0, MOMENT_TOLERANCE
    elif knots.profiles[0].is_compact and len(knots.rates) > 1:
        tolerance = 0  # only one edge is watched, so always subtract
    negligible = doublings - math.log2(skipped)
    return Accuracy(rounding, tolerance / max(knots.rates), relative, negligible)

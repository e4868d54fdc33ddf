"""How much each candidate counts, and what the user's settings do to it."""

import math
from typing import NamedTuple

import numpy as np

from parzen._core import line
from parzen._data.summaries import NO_UNDERFLOW
from parzen._density.options import Options

STEPS = 40  # of expectation-maximisation; the last do little but drop candidates
GUARD = 1.6  # h of the Gaussian that is always kept, for whatever the sample has not shown yet
GUARD_ROWS = 0.5  # its weight
FINE_TAIL = 1e-12  # of a kernel, that folding may lose: beside the guard, that is rounding
SPLIT = 0.75  # standard deviations, from the mean of a cluster that is halved to each half's
WIDEST = 0.9  # h of a kernel on each row: any wider, they would all lie on their cluster's mean


def stacked(logs: np.ndarray, counts: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Weights for candidates, given their log densities at held-out rows by (candidate, row).

    They maximise the likelihood of the blend. A candidate pays its cost, in rows, at every step,
    so one that adds little ends with no weight at all.
    """
    densities = np.exp(np.maximum(logs - logs.max(axis=0), NO_UNDERFLOW / 2))
    return line.blend(densities, np.ascontiguousarray(counts), costs, STEPS)


class Size(NamedTuple):
    """Kernels of h times their cluster's width, which keep this share of their distance from it."""

    h: float
    spread: float

    @classmethod
    def pulled(cls, h: float) -> Size:
        return cls(h, math.sqrt(max(1 - h * h, 0)))


WHOLE = Size(1.0, 0.0)  # the cluster's own Gaussian


def adjusted(size: Size, usual: float, options: Options) -> list[tuple[float, Size]]:
    """Shares of a candidate's weight, and their sizes, once the bandwidth is times `adjust`.

    `usual` is the h that a plain estimate of a normal cluster would take. Any width beyond that
    stands for the cluster's own shape, and is no bandwidth: it is neither multiplied, nor given to
    a kernel of another shape.
    """
    h, adjust = min(size.h, usual), options.adjust
    plain = Size(adjust * h, Size.pulled(min(h, WIDEST)).spread)
    if not options.is_gaussian:
        return [(1.0, plain)]
    if adjust >= 1:
        return [(1.0, size._replace(h=math.sqrt(size.h**2 + (adjust**2 - 1) * h * h)))]
    return [(adjust**2, size), (1 - adjust**2, plain)]

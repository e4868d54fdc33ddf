"""The warp that makes a feature most nearly normal: it follows skew, heavy tails and edges."""

import math

import numpy as np

from parzen._density.model.axis import Axis
from parzen._density.sample.bins import Bins

KNEES = np.array([0.1, 0.3, 1.0, 3.0])  # for heavy tails, in interquartile ranges
# For an edge, a bend lies as far beyond the last value as these quantiles lie within it.
DEPTHS = np.array([0.0, 0.001, 0.01, 0.04, 0.15, 0.5, 0.95])
# It is at least 4 + 0.15 √n values deep, since a nearer bend would make a spike of those few.
LEAST_DEPTH, ROOT_DEPTH = 4, 0.15
EDGE_KNEE = 0.5  # of that distance; the warp is then a logarithm over all the values
PAIRED = 4  # the first of those distances, which are also tried at both edges together
LEAST_KNEE = 1e-290  # of the range, so that nothing overflows


def bent(bins: Bins) -> tuple[Axis, float]:
    """The best warp, and the nats by which a normal law fits better with it than without."""
    ranks, unit = bins.counts.cumsum(), bins.x[-1] - bins.x[0]
    shares, n, last = bins.counts / ranks[-1], ranks[-1], len(ranks) - 1
    first, middle, third = ranks.searchsorted([0.25 * n, 0.5 * n, 0.75 * n]).tolist()
    x, blur = (bins.x - bins.x[middle]) / unit, bins.blur / unit
    depths = np.maximum(DEPTHS * n, LEAST_DEPTH + ROOT_DEPTH * math.sqrt(n))
    below = x[ranks.searchsorted(depths).clip(1, last)] - x[0]
    above = x[-1] - x[ranks.searchsorted(n - depths).clip(0, last - 1)]
    spread = max(x[third] - x[first], 4 * blur[middle]) or x[min(middle + 1, last)] - x[middle - 1]
    centres = np.concatenate((x[0] - below, x[-1] + above, 0 * KNEES))[:, None]
    knees = np.concatenate((below * EDGE_KNEE, above * EDGE_KNEE, abs(spread) * KNEES))
    knees = np.maximum(knees, LEAST_KNEE)[:, None]

    Y, slopes = np.arcsinh((x - centres) / knees), 1 / np.hypot(x - centres, knees)
    low, high = slice(PAIRED), slice(len(DEPTHS), len(DEPTHS) + PAIRED)
    Y = np.concatenate(([x], Y, Y[low] + Y[high]))
    slopes = np.concatenate((np.ones((1, len(x))), slopes, slopes[low] + slopes[high]))
    Y -= (Y @ shares)[:, None]
    variances = (np.square(Y) + np.square(np.minimum(slopes * blur, 1e100))) @ shares
    fits = np.log(slopes) @ shares - np.log(variances + LEAST_KNEE) / 2
    best = int(fits[1:].argmax())
    pair = best - len(knees)
    chosen = [best] if pair < 0 else [pair, len(DEPTHS) + pair]
    bends = tuple(
        (float(bins.x[middle] + centres[k, 0] * unit), float(knees[k, 0] * unit)) for k in chosen
    )
    gain = float(fits[1 + best] - fits[0]) * n
    return Axis(bends=bends), gain if math.isfinite(gain) else 0.0

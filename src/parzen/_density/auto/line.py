"""The default for one feature: clusters are grown on bins, and scored with no refitting."""

import math
from typing import NamedTuple

import numpy as np

from parzen._density.auto.bends import bent
from parzen._density.auto.blend import GUARD, GUARD_ROWS, WHOLE, Size, adjusted, stacked
from parzen._density.auto.growth import Clustering, Scale
from parzen._density.axis import Axis
from parzen._density.bins import Bins
from parzen._density.density import Density
from parzen._density.mixture import Mixture
from parzen._density.request import Request
from parzen._density.resolution import SPIKE_WIDTH, Resolution
from parzen._density.rules import normal_reference

BEND_COST = 8.0  # nats: what choosing among the warps can gain on a sample that needs none
NEAR = 12.0  # nats from the best clustering: those that are worse would get no weight
COST = 0.5  # rows that each candidate pays for its place in the blend
# Kernel sizes, as multiples of the usual one: within the best clusters, and regardless of them.
CLUSTERED, PLAIN = 1.5, 0.35
WIDEST = 0.9  # h, short of the cluster's own Gaussian
RUNG, LEAST_RUNG = 4.0, 1e-9  # from PLAIN, sizes go down by this ratio
FINE_ROWS = 24  # to the span of a bin, or of so many observations if that is longer
FINE_COST = 0.01  # of the rows: what those sizes pay, since bins flatter kernels as narrow as they
FLAT = 0.6  # of the length between two edges: a Gaussian this wide folds to within 0.2% of flat


class Candidate(NamedTuple):
    scale: Scale
    clustering: Clustering
    size: Size
    cost: float = COST


def _usual(scale: Scale, clustering: Clustering) -> float:
    return normal_reference(scale.n / len(clustering.shares), 1)


def fit_line(
    values: Resolution, bins: Bins, axis: Axis, request: Request
) -> tuple[Density, np.ndarray]:
    """The density, and its typical bandwidth in the user's units."""
    scales = [Scale(bins, axis, 0.0)]
    if axis == Axis():
        warp, gain = bent(bins)
        if gain > BEND_COST:
            scales.append(Scale(bins, warp, BEND_COST))
    candidates = _candidates(scales)
    logs = np.array([c.scale.held_out(c.clustering, c.size) for c in candidates])
    weights = stacked(logs, bins.counts, np.array([c.cost for c in candidates])).tolist()
    chosen = [pair for pair in zip(weights, candidates, strict=True) if pair[0]]
    members = [
        _member(scale, own, request)
        for scale in scales
        if (own := [pair for pair in chosen if pair[1].scale is scale])
    ]
    width = math.exp(sum(weight * _log_width(*candidate[:3]) for weight, candidate in chosen))
    if values.spikes is not None:
        members.append(_spikes(values, width, axis, request))
    return Density.of(members), np.array([width * request.adjust])


def _candidates(scales: list[Scale]) -> list[Candidate]:
    """Each good clustering's Gaussians; kernels within the best; and kernels that ignore them."""
    grown = [Candidate(scale, found, WHOLE) for scale in scales for found in scale.grown()]
    scale, best, *_ = max(grown, key=lambda candidate: candidate.clustering.score)
    candidates = [c for c in grown if c.clustering.score > best.score - NEAR]
    h = min(CLUSTERED * _usual(scale, best), WIDEST)
    candidates.append(Candidate(scale, best, Size.pulled(h)))

    one = next(c.clustering for c in grown if c.scale is scale)
    h, ranks = PLAIN * _usual(scale, one), scale.counts.cumsum()
    candidates.append(Candidate(scale, one, Size.pulled(h)))
    ends = np.minimum(ranks.searchsorted(ranks + FINE_ROWS), len(ranks) - 1)
    spans = np.sort(scale.x[ends] - scale.x)
    finest = max(spans[len(spans) // 2] / math.sqrt(one.variances.item()), h * LEAST_RUNG)
    while (h := h / RUNG) > finest / 2:
        candidates.append(Candidate(scale, one, Size.pulled(h), FINE_COST * scale.n))
    if math.isfinite(scale.length):
        flat = Size(FLAT * scale.length / math.sqrt(one.variances.item()), 0)
        candidates.append(Candidate(scale, one, flat))
    return candidates


def _log_width(scale: Scale, clustering: Clustering, size: Size) -> float:
    """The mean logarithm of a candidate's bandwidth, in the user's units."""
    log_size = math.log(min(size.h, _usual(scale, clustering)))
    log_deviation = clustering.shares @ np.log(clustering.variances.ravel()) / 2
    return log_size + log_deviation - scale.counts @ scale.log_slopes / scale.n


def _member(scale: Scale, chosen: list[tuple[float, Candidate]], request: Request) -> Mixture:
    """The kernels of some weighted candidates, and the guard."""
    parts = [
        (weight * share, *scale.kernels(clustering, size))
        for weight, (_, clustering, given, _) in chosen
        for share, size in adjusted(given, _usual(scale, clustering), request)
    ]
    if request.is_gaussian:
        weight = sum(weight for weight, _ in chosen) * GUARD_ROWS / scale.n
        parts.append((weight, *scale.kernels(scale.whole, Size(GUARD, 0))))
    weights = np.concatenate([weight * shares for weight, shares, _, _ in parts])
    centres, variances = (np.concatenate([part[k] for part in parts]) for k in (2, 3))
    centres, sigma = centres[:, None] * scale.unit + scale.origin, np.array([scale.unit])
    return Mixture(centres, weights, sigma, [scale.axis], request.kernel, np.sqrt(variances))


def _spikes(values: Resolution, width: float, axis: Axis, request: Request) -> Mixture:
    """A narrow kernel on each spike, with weights that are relative to all the other values'."""
    spikes = np.asarray(values.spikes)
    sigma = max(values.step / math.sqrt(12), SPIKE_WIDTH * width) * request.adjust
    plain = Axis(axis.low, axis.high, wraps=axis.wraps)
    centres, weights = values.x[spikes > 0, None], spikes[spikes > 0] / values.counts.sum()
    return Mixture(centres, weights, np.array([sigma]), [plain], request.kernel)

"""The default for one feature: clusters are grown on bins, and scored with no refitting."""

import math
from typing import NamedTuple

import numpy as np

from parzen._density.default.bends import bent
from parzen._density.default.blend import (
    FINE_TAIL,
    GUARD,
    GUARD_ROWS,
    WHOLE,
    WIDEST,
    Size,
    adjusted,
    stacked,
)
from parzen._density.default.growth import Clustering, Scale
from parzen._density.model.axis import Axis
from parzen._density.model.density import Density
from parzen._density.model.mixture import Mixture
from parzen._density.options import Options
from parzen._density.sample.bins import Bins
from parzen._density.sample.resolution import SPIKE_WIDTH, Resolution
from parzen._density.sample.support import chosen_axis
from parzen._density.textbook.rules import normal_reference

BEND_COST = 8.0  # nats: what choosing among the warps can gain on a sample that needs none
EDGE_ROWS = 16  # the last values, whose spacing shows how far beyond them an edge lies
NEAR = 12.0  # nats from the best clustering: those that are worse would get no weight
COST = 0.5  # rows that each candidate pays for its place in the blend
# Kernel sizes, as multiples of the usual one: within the best clusters, and regardless of them.
CLUSTERED, PLAIN = 1.5, 0.35
PLAIN_COST = 1.5  # rows: the second is rough, and on a small sample would often win by chance
FEW_ROWS, LEAST_SHARE = 70, 1e-3  # the rows at which that leaning is halved; and the least worth it
RUNG, LEAST_RUNG = 4.0, 1e-9  # from PLAIN, sizes go down by at most this ratio
FINE_ROWS = 24  # to half the span of a bin, or of so many observations if that is longer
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
    values: Resolution, bins: Bins, axis: Axis, options: Options
) -> tuple[Density, np.ndarray]:
    """The density, and its typical bandwidth in the user's units."""
    scales = [Scale(bins, axis, 0.0)]
    if axis == Axis():
        warp, gain = bent(bins)
        if gain > BEND_COST:
            rivals = [Scale(bins, each, BEND_COST) for each in _edged(warp, bins, values)]
            if not rivals or rivals[0].whole.score < scales[0].whole.score + gain - BEND_COST:
                rivals.append(Scale(bins, warp, BEND_COST))
            scales.insert(0, max(rivals, key=lambda scale: scale.whole.score))
    candidates = _candidates(scales)
    logs = np.array([c.scale.held_out(c.clustering, c.size) for c in candidates])
    weights = stacked(logs, bins.counts, np.array([c.cost for c in candidates]))
    weights = _steadied(weights, logs @ bins.counts, scales[0].n).tolist()
    chosen = [pair for pair in zip(weights, candidates, strict=True) if pair[0]]
    members = _members(scales, chosen, axis, options)
    width = math.exp(sum(weight * _log_width(*candidate[:3]) for weight, candidate in chosen))
    if values.spikes is not None:
        members.append(_spikes(values, width, axis, options))
    return Density.of(members), np.array([width * options.adjust])


def _steadied(weights: np.ndarray, scores: np.ndarray, n: float) -> np.ndarray:
    """Weights from a few rows are noisy, so they lean to the last candidate, which is the textbook
    estimate, unless the rows speak clearly against it."""
    share = math.exp((scores[-1] - scores.max()) / BEND_COST) / (1 + (n / FEW_ROWS) ** 4)
    if share > LEAST_SHARE:
        weights = weights * (1 - share)
        weights[-1] += share
    return weights


def _edged(warp: Axis, bins: Bins, values: Resolution) -> list[Axis]:
    """Mirrors in place of bends beyond the ends, if the density jumps at both or at the denser.

    Such an edge is one usual gap beyond the last value, or half a cell if that is more.
    """
    x, ranks = values.x, bins.counts.cumsum()
    if any(x[0] <= centre <= x[-1] for centre, _ in warp.bends):
        return []
    inner = bins.x[ranks.searchsorted([EDGE_ROWS, ranks[-1] - EDGE_ROWS]).clip(1, len(ranks) - 2)]
    below, above = np.maximum(abs(inner - x[[0, -1]]) / EDGE_ROWS, values.step / 2).tolist()
    low, high = float(x[0]) - below, float(x[-1]) + above
    options = [Axis(low, high)] * (len(warp.bends) > 1)
    for option in [*options, Axis(low=low) if below < above else Axis(high=high)]:
        if 0 not in (axis := chosen_axis(option, bins, values))[2:4]:
            return [axis]
    return []


def _candidates(scales: list[Scale]) -> list[Candidate]:
    """Each good clustering's Gaussians; kernels within the best; and kernels that ignore them."""
    grown: list[Candidate] = []
    for scale in scales:
        rival = max((c.clustering.score for c in grown), default=-math.inf) - NEAR
        grown += [Candidate(scale, found, WHOLE) for found in scale.grown(rival)]
    scale, best, *_ = max(grown, key=lambda candidate: candidate.clustering.score)
    candidates = [c for c in grown if c.clustering.score > best.score - NEAR]
    h = min(CLUSTERED * _usual(scale, best), WIDEST)
    candidates.append(Candidate(scale, best, Size.pulled(h)))

    one = next(c.clustering for c in grown if c.scale is scale)
    h, ranks = PLAIN * _usual(scale, one), scale.counts.cumsum()
    candidates.append(Candidate(scale, one, Size.pulled(h), PLAIN_COST))
    ends = np.minimum(ranks.searchsorted(ranks + FINE_ROWS), len(ranks) - 1)
    spans = np.sort(scale.x[ends] - scale.x)
    finest = max(spans[len(spans) // 2] / math.sqrt(one.variances.item()), h * LEAST_RUNG)
    n_rungs = max(math.floor(math.log(2 * h / finest, RUNG)), 0)
    for size in (
        np.geomspace(finest / 2, h, n_rungs + 1, endpoint=False).tolist() if n_rungs else ()
    ):
        candidates.append(Candidate(scale, one, Size.pulled(size), FINE_COST * scale.n))
    if math.isfinite(scale.length):
        flat = Size(FLAT * scale.length / math.sqrt(one.variances.item()), 0)
        candidates.append(Candidate(scale, one, flat))
    scale, one = scales[-1], scales[-1].whole
    return [*candidates, Candidate(scale, one, Size.pulled(min(_usual(scale, one), WIDEST)))]


def _log_width(scale: Scale, clustering: Clustering, size: Size) -> float:
    """The mean logarithm of a candidate's bandwidth, in the user's units."""
    log_size = math.log(min(size.h, _usual(scale, clustering)))
    log_deviation = clustering.shares @ np.log(clustering.variances.ravel()) / 2
    return log_size + log_deviation - scale.counts @ scale.log_slopes / scale.n


def _members(
    scales: list[Scale], chosen: list[tuple[float, Candidate]], axis: Axis, options: Options
) -> list[Mixture]:
    """The kernels of some weighted candidates, and a guard, on each scale.

    The first member has the user's support, though a later one may end at edges that were found.
    """
    parts: dict[Scale, list[tuple]] = {scale: [] for scale in reversed(scales)}
    for weight, (scale, clustering, given, _) in chosen:
        for share, size in adjusted(given, _usual(scale, clustering), options):
            parts[scale].append((weight * share, *scale.kernels(clustering, size)))
    weights = {scale: sum(part[0] for part in own) for scale, own in parts.items()}
    for scale, weight in weights.items():
        guarded = scale if scale.axis[:2] == axis[:2] else scales[-1]
        if weight and (options.is_gaussian or guarded is not scale):
            kernels = guarded.kernels(guarded.whole, Size(GUARD, 0))
            parts[guarded].append((weight * GUARD_ROWS / scale.n, *kernels))
    return [_member(scale, own, options) for scale, own in parts.items() if own]


def _member(scale: Scale, parts: list[tuple], options: Options) -> Mixture:
    weights = np.concatenate([weight * shares for weight, shares, _, _ in parts])
    centres, variances = (np.concatenate([part[k] for part in parts]) for k in (2, 3))
    centres, sigma = centres[:, None] * scale.unit + scale.origin, np.array([scale.unit])
    widths, tail = np.sqrt(variances), FINE_TAIL if options.is_gaussian else None
    return Mixture(centres, weights, sigma, [scale.axis], options.kernel, widths, tail=tail)


def _spikes(values: Resolution, width: float, axis: Axis, options: Options) -> Mixture:
    """A narrow kernel on each spike, with weights that are relative to all the other values'."""
    spikes = np.asarray(values.spikes)
    sigma = max(values.step / math.sqrt(12), SPIKE_WIDTH * width) * options.adjust
    plain = Axis(axis.low, axis.high, wraps=axis.wraps)
    centres, weights = values.x[spikes > 0, None], spikes[spikes > 0] / values.counts.sum()
    return Mixture(centres, weights, np.array([sigma]), [plain], options.kernel)

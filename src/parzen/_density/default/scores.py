"""The scale of normal scores, on which each feature alone is a standard normal.

A feature's own default density, with the distribution function F, gives it the warp Φ⁻¹(F(x)). One
uncorrelated Gaussian there is the product of those densities. So a table's density has that to fall
back on, and its clusters need only learn how the features go together.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from parzen._data.holdout import sampled
from parzen._data.rows import Rows
from parzen._density.answers.cdf import Cdf
from parzen._density.answers.grid import marks
from parzen._density.default.blend import terms_by_view
from parzen._density.default.clustering import Scale
from parzen._density.default.line import chosen_on_line
from parzen._density.default.scales import BEND_COST, Feature, scales_for
from parzen._density.model.axis import Axis
from parzen._density.model.density import Density
from parzen._density.model.spline import Spline
from parzen._density.options import Options
from parzen._density.sample.tally import Tally
from parzen.kernels import NAMED

MAX_SCORED = 2**14  # rows that shape the warps
LEAST_GAIN = 0.04  # nats a row, in all the features: clusters make up for less, and sooner
TAIL = 1e-6  # of the mass lies beyond the knots at each end
KNOTS_EACH = 3  # for each mark of the density, which puts the warp's slope within 0.4% of its own


class NormalScores(NamedTuple):
    knots: np.ndarray
    log_slopes: np.ndarray
    flattery: float  # nats, of a row that shaped them
    gain: float  # nats a row, over one Gaussian under the simpler warp


def with_scores(
    scales: list[Scale], features: list[Feature], rows: Rows, options: Options
) -> list[Scale]:
    """With that scale too, if the features that have no edges gain by it."""
    curved = [scale for scale in scales if not scale.is_cut][-1]
    axes, flattery, gain, some = list(curved.axes), 0.0, 0.0, sampled(rows, MAX_SCORED)
    groups = np.asarray(some.groups)
    clumping = float(np.median(np.bincount(groups)[groups]))
    plain = options._replace(kernel=NAMED["gaussian"], adjust=1.0, boundary="auto")
    for f, feature in enumerate(features):
        x, is_known = some.X[:, f], ~np.isnan(some.X[:, f])
        if feature.axis != Axis() or not is_known.any() or not np.ptp(x[is_known]):
            continue
        origin, unit = np.median(x := x[is_known]), np.ptp(x)  # so that no unit changes the knots
        tally = Tally.of((x - origin) / unit, some.weights[is_known] / some.weights.min())
        if found := _warp(Feature(tally, Axis(), "auto", clumping), axes[f].is_folded, plain):
            knots, first = np.unique(found.knots * unit + origin, return_index=True)
            axes[f] = Axis(spline=Spline(knots, found.log_slopes[first] - math.log(unit)))
            flattery, gain = flattery + found.flattery, gain + found.gain
    scored = curved._replace(axes=tuple(axes), flattery=flattery)
    return [*scales, scored] if gain > LEAST_GAIN else scales


def _warp(feature: Feature, is_folded: bool, options: Options) -> NormalScores | None:
    """None if a simpler warp will do. A table can fold only a few features at their edges."""
    views = [feature.view(scale) for scale in scales_for([feature], options)]
    chosen, held_out = chosen_on_line(views)
    simpler = feature.view(Scale((feature.curved if is_folded else feature.bent[0],)))
    if (gain := held_out - max(views[0].whole.score, simpler.whole.score)) < BEND_COST:
        return None
    pairs = zip(views, terms_by_view(views, chosen, options), strict=True)
    density = Density.of([view.members(own, options.kernel)[0] for view, own in pairs if own])
    x = marks(density, 0)
    x = np.unique(np.interp(np.arange(0, len(x), 1 / KNOTS_EACH), np.arange(len(x)), x))
    below, logs = Cdf(density, 1, is_brief=True).below(x), density.log_density(x[:, None], 1)
    is_kept = (below > TAIL) & (below < 1 - TAIL) & np.isfinite(logs)
    if is_kept.sum() < 2:
        return None
    log_normal = -np.square(ndtri(below[is_kept])) / 2 - math.log(2 * math.pi) / 2
    bins = feature.bins
    own = density.log_density(bins.x[:, None], 1) @ bins.counts
    flattery, gain = max(own - held_out, 0) / views[0].n, gain / views[0].n
    return NormalScores(x[is_kept], logs[is_kept] - log_normal, flattery, gain)

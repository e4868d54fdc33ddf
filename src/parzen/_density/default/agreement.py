"""The estimate must agree with its own rows at a coarse scale, whatever was guessed about them.

Blur both by the *coarse* width. The mass that then lies in different places is what the estimate
has *moved*. Chance moves about 1 / √n. If the blend moves more than is allowed, it is mixed with
just enough of a plain estimate that moves less.
"""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d

from parzen._core import line
from parzen._density.answers.cdf import Cdf
from parzen._density.default.blend import Candidate, Chosen
from parzen._density.default.clustering import Scale, Size, Term
from parzen._density.default.line_view import LineView
from parzen._density.default.scales import Feature
from parzen._density.model.density import Density
from parzen._density.sample.bins import Bins
from parzen.kernels import NAMED

# Over √n: what chance moves on average; and more for its bad draws, unless clumps were guessed.
USUAL, UNLUCKY = 1.0, 0.6
UNSEEN = 0.005  # of the mass: so much may always be moved, since no picture would show it
BULK = 0.05, 0.95  # quantiles. The comparison reaches half as far again beyond each
CELLS, COARSE = 128, 4.0  # across that; and the coarse width in cells: 0.2 of a normal's deviation
PLAIN = 0.6  # of what is allowed, for the plain estimate. Less would make it rougher
NARROWEST = 0.1  # of the coarse width, for the plain estimate's kernel


def agreeing(feature: Feature, chosen: Chosen, n: float) -> Chosen:
    values, axis = feature.values, feature.axis
    y, ranks = axis.warp(values.x), np.concatenate(([0], values.counts.cumsum()))
    low, high = y[ranks[1:].searchsorted(np.multiply(BULK, ranks[-1]))].tolist()
    if low == high:
        return chosen
    edges, step = np.linspace(1.5 * low - high / 2, 1.5 * high - low / 2, CELLS + 1, retstep=True)
    # A rounded value fills its cell, so nothing finer than that is compared.
    cell = values.step * float(axis.slope(axis.inverse(np.array(low / 2 + high / 2))))
    coarse = max(COARSE, cell / step)
    shares = np.diff(ranks[y.searchsorted(edges)]) / ranks[-1]

    def moved(masses: np.ndarray) -> float:
        return abs(gaussian_filter1d(masses - shares, coarse, mode="constant")).sum() / 2

    def moved_by(some: Chosen) -> float:
        return moved(np.diff(Cdf(_density(some), 1, is_brief=True).below(axis.inverse(edges))))

    allowed = max((USUAL + UNLUCKY / feature.clumping) / math.sqrt(n), UNSEEN)
    if (found := moved_by(chosen)) <= allowed:
        return chosen
    # What a narrow kernel moves grows as the square of its width.
    rate = moved(gaussian_filter1d(shares, coarse / 2, mode="nearest")) * 4
    width = min(max(math.sqrt(allowed * PLAIN / rate), NARROWEST), 1) * coarse * step
    bins = Bins.between(values, line.runs(y, width / 2))
    view = LineView(bins, Scale((axis,)))
    h = width / view.frame.unit.item() / view.deviation
    plain = Candidate(view, [view.whole.clustering], Size(h, 1.0))
    least = moved_by([(1.0, plain)])
    share = min((found - allowed) / (found - least), 1.0) if least < found else 0.0
    mixed = [(weight * (1 - share), candidate) for weight, candidate in chosen] + [(share, plain)]
    return [pair for pair in mixed if pair[0]]


def _density(chosen: Chosen) -> Density:
    by_view: dict = {}
    for weight, (view, (clustering,), size, *_) in chosen:
        by_view.setdefault(view, []).append(Term(weight, clustering, size))
    return Density.of([view.members(own, NAMED["gaussian"])[0] for view, own in by_view.items()])

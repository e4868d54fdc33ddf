"""The scorer for one feature: clusters are grown on bins, and scored with no refitting."""

import math

import numpy as np

from parzen._density.default.blend import COST, Candidate, Chosen, stacked
from parzen._density.default.clustering import WHOLE, WIDEST, Size
from parzen._density.default.line_view import Grown, LineView
from parzen._density.textbook.rules import normal_reference

NEAR = 12.0  # nats from the best clustering: those that are worse would get no weight
# Kernel sizes, as multiples of the usual one: within the best clusters, and regardless of them.
CLUSTERED, PLAIN = 1.5, 0.35
PLAIN_COST = 1.5  # rows: the second is rough, and on a small sample would often win by chance
FEW_ROWS, LEAST_SHARE = 70, 1e-3  # the rows at which that leaning is halved; and the least worth it
CLEAR = 8.0  # nats by which the textbook estimate must fall short to lose a factor e of its share
RUNG, LEAST_RUNG = 4.0, 1e-9  # from PLAIN, sizes go down by at most this ratio
FINE_ROWS = 24  # to half the span of a bin, or of so many observations if that is longer
FINE_COST = 0.01  # of the rows: what those sizes pay, since bins flatter kernels as narrow as they
FLAT = 0.6  # of the length between two edges: a Gaussian this wide folds to within 0.2% of flat

type Entry = tuple[LineView, Grown, Size, float]


def chosen_on_line(views: list[LineView]) -> Chosen:
    entries, counts = _entries(views), views[0].counts
    logs = np.array([view.held_out(grown, size) for view, grown, size, _ in entries])
    candidates = [Candidate(view, [grown.clustering], *rest) for view, grown, *rest in entries]
    weights = _steadied(stacked(logs, counts, candidates), logs @ counts, views[0].n).tolist()
    return [pair for pair in zip(weights, candidates, strict=True) if pair[0]]


def _steadied(weights: np.ndarray, scores: np.ndarray, n: float) -> np.ndarray:
    """Weights from a few rows are noisy, so they lean to the last candidate, which is the textbook
    estimate, unless the rows speak clearly against it."""
    share = math.exp((scores[-1] - scores.max()) / CLEAR) / (1 + (n / FEW_ROWS) ** 4)
    if share > LEAST_SHARE:
        weights = weights * (1 - share)
        weights[-1] += share
    return weights


def _entries(views: list[LineView]) -> list[Entry]:
    """Each good clustering's Gaussians; kernels within the best; and kernels that ignore them."""
    found: list[tuple[LineView, Grown]] = []
    for view in reversed(views):
        rival = max((grown.score for _, grown in found), default=-math.inf) - NEAR
        found += [(view, grown) for grown in view.grown(rival)]
    view, best = max(found, key=lambda pair: pair[1].score)
    entries = [(*pair, WHOLE, COST) for pair in found if pair[1].score > best.score - NEAR]
    h = CLUSTERED * normal_reference(view.n / len(best.clustering.shares), 1)
    entries.append((view, best, Size.pulled(min(h, WIDEST)), COST))

    usual, deviation = normal_reference(view.n, 1), view.whole.clustering.covariances.item() ** 0.5
    h, ranks = PLAIN * usual, view.counts.cumsum()
    entries.append((view, view.whole, Size.pulled(h), PLAIN_COST))
    ends = np.minimum(ranks.searchsorted(ranks + FINE_ROWS), len(ranks) - 1)
    spans = np.sort(view.x[ends] - view.x)
    finest = max(spans[len(spans) // 2] / deviation, h * LEAST_RUNG)
    n_rungs = max(math.floor(math.log(2 * h / finest, RUNG)), 0)
    for size in (
        np.geomspace(finest / 2, h, n_rungs + 1, endpoint=False).tolist() if n_rungs else ()
    ):
        entries.append((view, view.whole, Size.pulled(size), FINE_COST * view.n))
    if math.isfinite(view.length):
        entries.append((view, view.whole, Size(FLAT * view.length / deviation, 0), COST))
    return [*entries, (views[0], views[0].whole, Size.pulled(min(usual, WIDEST)), COST)]

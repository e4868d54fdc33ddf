"""The scorer for one feature: clusters are grown on bins, and scored with no refitting."""

import math
from typing import NamedTuple

import numpy as np

from parzen._data.summaries import log_total
from parzen._density.default.blend import COST, Candidate, Chosen, stacked
from parzen._density.default.clustering import WHOLE, WIDEST, Size
from parzen._density.default.line_view import Grown, LineView
from parzen._density.textbook.rules import normal_reference

NEAR = 12.0  # nats from the best clustering: those that are worse would get no weight
SPARE = 1  # clusters more than a rival scale needed, that another may take to catch up
# Kernel sizes, as multiples of the usual one: within the best clusters, and regardless of them.
CLUSTERED, PLAIN = 1.5, 0.35
PLAIN_COST = 1.5  # rows: the second is rough, and on a small sample would often win by chance
FEW_ROWS = 70  # at which the leaning to the textbook estimate is halved
LEAST_SHARE = 1e-3  # of that estimate: less is not worth its kernels
CLEAR = 8.0  # nats by which the textbook estimate must fall short to lose a factor e of its share
RUNG, LEAST_RUNG = 2.0, 1e-9  # from PLAIN, sizes go down by at most this ratio, and so far
FINE_SHARE, FINE_ROWS = 0.5, 6  # down to this share of the span of so many observations
FINE_BINS = 1.4  # or to the span of so many bins
WORTH = 3.5  # times narrower than PLAIN they must get, or the clusters do as well
DENSEST = 0.15  # the share of the rows around which those spans are taken
FINE_COST = 0.01  # of the rows, and those few: what such sizes pay, since bins flatter them
FLAT = 0.6  # of the length between two edges: a Gaussian this wide folds to within 0.2% of flat


class Entry(NamedTuple):
    candidate: Candidate
    logs: np.ndarray  # held out, by bin

    @classmethod
    def of(cls, view: LineView, grown: Grown, size: Size, cost: float = COST) -> Entry:
        return cls(Candidate(view, [grown.clustering], size, cost), view.held_out(grown, size))


def chosen_on_line(views: list[LineView]) -> tuple[Chosen, float]:
    """The blend, and the log likelihood of held-out rows under it."""
    candidates, logs = zip(*_entries(views), strict=True)
    logs, counts = np.array(logs), views[0].counts
    weights = _steadied(stacked(logs, counts, list(candidates)), logs @ counts, views[0].n)
    score = log_total(logs[weights > 0] + np.log(weights[weights > 0])[:, None]) @ counts
    return [pair for pair in zip(weights.tolist(), candidates, strict=True) if pair[0]], score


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
        _, rival = max(found or [(view, view.whole)], key=lambda pair: pair[1].score)
        most = len(rival.clustering.shares) + SPARE
        found += [(view, grown) for grown in view.grown(rival.score - NEAR, most)]
    view, best = max(found, key=lambda pair: pair[1].score)
    usual = normal_reference(view.n, 1)
    plain = [Entry.of(view, view.whole, Size.pulled(PLAIN * usual), PLAIN_COST)]
    # If the best scale shows nothing fine, the others have only its skew to show.
    for each in sorted(views, key=lambda each: each is not view):
        if not (fine := _fine(each)):
            break
        plain += fine
        if seeded := _seeded(each, fine, best.score):
            found.append((each, seeded))
    view, best = max(found, key=lambda pair: pair[1].score)
    entries = [Entry.of(*pair, WHOLE) for pair in found if pair[1].score > best.score - NEAR]
    h = CLUSTERED * normal_reference(view.n / len(best.clustering.shares), 1)
    entries += [Entry.of(view, best, Size.pulled(min(h, WIDEST))), *plain]
    if math.isfinite(view.length):
        entries.append(Entry.of(view, view.whole, Size(FLAT * view.length / view.deviation, 0)))
    return [*entries, Entry.of(views[0], views[0].whole, Size.pulled(min(usual, WIDEST)))]


def peaks(view: LineView) -> Grown | None:
    """A cluster on each narrow peak, if there are any that wider kernels would miss."""
    if not (fine := _fine(view)):
        return None
    plain = Entry.of(view, view.whole, Size.pulled(PLAIN * normal_reference(view.n, 1)))
    return _seeded(view, fine, plain.logs @ view.counts + FINE_COST * view.n)


def _seeded(view: LineView, fine: list[Entry], rival: float) -> Grown | None:
    """Peaks too many to be added one at a time show under the best of the narrow kernels."""
    candidate, logs = max(fine, key=lambda entry: entry.logs @ view.counts)
    return view.seeded(candidate.size) if logs @ view.counts > rival else None


def _fine(view: LineView) -> list[Entry]:
    """Ever narrower kernels, for as long as the bins and the rows can show what they would."""
    ranks, h = view.counts.cumsum(), PLAIN * normal_reference(view.n, 1)
    ends = ranks.searchsorted(ranks + FINE_ROWS).clip(max=len(ranks) - 1)
    spans = np.maximum((view.x[ends] - view.x)[:-1] * FINE_SHARE, FINE_BINS * np.diff(view.x))
    order = np.argsort(spans)
    densest = order[view.counts[order].cumsum().searchsorted(DENSEST * ranks[-2])]
    finest = max(spans[densest] / view.deviation, h * LEAST_RUNG)
    if h < WORTH * finest:
        return []
    n = math.ceil(math.log(h / finest, RUNG))
    sizes = [Size.pulled(h * (finest / h) ** (k / n)) for k in range(1, n + 1)]
    return [Entry.of(view, view.whole, size, FINE_ROWS + FINE_COST * view.n) for size in sizes]

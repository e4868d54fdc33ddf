"""The scales on which candidates are made: straight, warped, and with edges that were found."""

from functools import cached_property

import numpy as np

from parzen._density.default.bends import bent
from parzen._density.default.clustering import Scale, Seed
from parzen._density.default.line import peaks
from parzen._density.default.line_view import LineView
from parzen._density.model.axis import Axis
from parzen._density.options import Options
from parzen._density.sample.bins import Bins
from parzen._density.sample.resolution import resolution
from parzen._density.sample.support import chosen_axis, given_axis, near_edges
from parzen._density.sample.tally import Tally

MAX_FOLDED = 3  # features, since each multiplies the cost of a query by three or more
BEND_COST = 8.0  # nats: what choosing among the warps can gain on a sample that needs none
EDGE_ROWS = 16  # the last values, whose spacing shows how far beyond them an edge lies
BY_EDGE = 0.1  # of the interquartile range: the rows this near an edge show how much it matters


class Feature:
    """One that varies. `axis` has the user's support, under the warp that suits its edges.

    `clumping` is the rows that make one observation, if they are known to be more than it shows.
    """

    def __init__(self, tally: Tally, axis: Axis, boundary: str, clumping: float = 1.0) -> None:
        self.resolution = resolution(tally)
        self.values = self.resolution.smoothed(axis)
        self.clumping = max(self.values.clumping(), clumping)
        self.bins = Bins.of(self.values, self.clumping)
        if boundary == "auto":
            axis = chosen_axis(near_edges(axis, self.values), self.bins, self.values)
        self.axis = axis
        self._views: dict[Scale, LineView] = {}

    def view(self, scale: Scale) -> LineView:
        if scale not in self._views:
            cost = BEND_COST * (scale.axes != (self.axis,))
            self._views[scale] = LineView(self.bins, scale, cost)
        return self._views[scale]

    def _score(self, axis: Axis) -> float:
        return self.view(Scale((axis,))).whole.score

    @cached_property
    def bent(self) -> tuple[Axis, float]:
        """With bends if those pay, and the nats that they gain beyond their cost."""
        axis, gain = bent(self.bins) if self.axis == Axis() else (self.axis, 0.0)
        return (axis, gain - BEND_COST) if gain > BEND_COST else (self.axis, 0.0)

    @cached_property
    def curved(self) -> Axis:
        """That, or mirrors in place of the bends, whichever makes it more nearly normal."""
        (axis, gain), edged = self.bent, self._edged()
        if edged is None:
            return axis
        is_clear = self._score(edged) >= self._score(self.axis) + gain
        return edged if is_clear else max(edged, axis, key=self._score)

    def _edged(self) -> Axis | None:
        """If the bends lie beyond the ends, and the density jumps at both or at the denser.

        Such an edge is one usual gap beyond the last value, or half a cell if that is more.
        """
        bends, bins, x = self.bent[0].bends, self.bins, self.values.x
        if not bends or any(x[0] <= centre <= x[-1] for centre, _ in bends):
            return None
        ranks = bins.counts.cumsum()
        places = ranks.searchsorted([EDGE_ROWS, ranks[-1] - EDGE_ROWS]).clip(1, len(ranks) - 2)
        gaps = abs(bins.x[places] - x[[0, -1]]) / EDGE_ROWS
        below, above = np.maximum(gaps, self.values.step / 2).tolist()
        low, high = float(x[0]) - below, float(x[-1]) + above
        denser = Axis(low=low) if below < above else Axis(high=high)
        for mirrors in [Axis(low, high), denser] if len(bends) > 1 else [denser]:
            axis = chosen_axis(mirrors, bins, self.values)
            if axis.low_shift and axis.high_shift:  # else it vanishes or diverges there
                return axis
        return None

    def by_edge(self) -> float:
        """The share of its values that lie near an edge."""
        (x, counts), axis = self.bins[:2], self.curved
        first, third = np.quantile(x, [0.25, 0.75], weights=counts, method="inverted_cdf")
        is_near = np.minimum(x - axis.low, axis.high - x) <= BY_EDGE * (third - first)
        return counts[is_near].sum() / counts.sum()


def spare_folds(options: Options) -> int:
    """How many more features may be folded, beyond those that the user's settings fold."""
    is_free = options.boundary == "auto"
    return MAX_FOLDED - sum(axis.wraps or (axis.is_folded and not is_free) for axis in options.axes)


def scales_for(features: list[Feature], options: Options) -> list[Scale]:
    """The first has the user's support. A warped one tames skew, and may end where the rows do.

    With several features, the first is as straight as its edges allow, to keep linear relations;
    and if the user gave edges, there is another on which Gaussians are cut off at them.
    """
    axes = [feature.axis for feature in features]
    straight, curved = list(axes), [feature.curved for feature in features]
    if len(features) <= 1:
        return [Scale(each) for each in dict.fromkeys([tuple(straight), tuple(curved)])]

    def by_need(some: list[int]) -> list[int]:
        return sorted(some, key=lambda f: -features[f].by_edge())

    is_free = options.boundary == "auto"
    bounded = [f for f, axis in enumerate(axes) if is_free and axis.is_bounded and not axis.wraps]
    mirrored = by_need([f for f in bounded if axes[f].is_folded])
    room = spare_folds(options)
    for f in mirrored[:room]:
        straight[f] = axes[f].unwarped
    for f in mirrored[room:]:
        straight[f] = curved[f] = given_axis(axes[f].low, axes[f].high, "logit")
    found = by_need([f for f, axis in enumerate(axes) if curved[f][:2] != axis[:2]])
    for f in found[max(room - len(mirrored), 0) :]:
        curved[f] = features[f].bent[0]

    n_closed = sum(np.isfinite(axes[f].mirrors).all() for f in mirrored)
    is_poor = bool(len(mirrored) > room or n_closed > 1)
    scales = [Scale(each, False, is_poor) for each in dict.fromkeys(map(tuple, (straight, curved)))]
    if mirrored and options.is_gaussian:
        plain = (axis.unwarped if f in bounded else axis for f, axis in enumerate(axes))
        scales.append(Scale(tuple(plain), is_cut=True))
    return scales


def seed_for(features: list[Feature], scale: Scale) -> Seed | None:
    """From the feature that has the most bins, since those multiply where there are peaks."""
    if not features:
        return None
    f = max(range(len(features)), key=lambda f: len(features[f].bins.x))
    # Its bins may lie on an edge that this scale warps away.
    if features[f].axis.unwarped != scale.axes[f]:
        return None
    view = features[f].view(Scale(scale.axes[f : f + 1]))
    return Seed(f, found.clustering, view.frame) if (found := peaks(view)) else None


def move_inside(X: np.ndarray, scales: list[Scale]) -> None:
    """Values on an edge that a logarithm is to take go, in place, halfway to the nearest other."""
    for scale in scales:
        for x, axis in zip(X.T, scale.axes, strict=True):
            for edge, shift in ((axis.low, axis.low_shift), (axis.high, axis.high_shift)):
                if shift == 0 and (is_on := x == edge).any():
                    others = x[~is_on & ~np.isnan(x)]
                    x[is_on] = edge / 2 + others[abs(others - edge).argmin()] / 2

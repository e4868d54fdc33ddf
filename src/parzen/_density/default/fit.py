"""From rows to the default's recipe, by one of two scorers."""

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._density.default.blend import terms_by_view
from parzen._density.default.line import chosen_on_line
from parzen._density.default.recipe import Blend, Ingredients
from parzen._density.default.scales import MAX_FOLDED, Feature, move_inside, scales_for
from parzen._density.default.space import chosen_in_space
from parzen._density.options import Given, Options
from parzen._density.sample.observed import distinct, unrounded
from parzen._density.sample.tally import Tally, constant_width

MAX_FEATURES = 512  # each kernel's covariance takes their square in memory and in time


def can_blend(options: Options) -> bool:
    is_free = options.boundary == "auto"
    n_folded = sum(axis.wraps or (axis.is_folded and not is_free) for axis in options.axes)
    return n_folded <= MAX_FOLDED and len(options.axes) <= MAX_FEATURES


def choose_blend(given: Given, tallies: list[Tally], options: Options) -> tuple[Blend, Ingredients]:
    varying = [f for f, tally in enumerate(tallies) if len(tally.x) > 1]
    features = [Feature(tallies[f], options.axes[f], options.boundary) for f in varying]
    resolutions = [feature.resolution for feature in features]
    views: list
    if len(features) == 1 and given.groups is None:
        (feature,) = features
        views = [feature.view(scale) for scale in scales_for(features, options)]
        chosen, bins, spikes = chosen_on_line(views), feature.bins, feature.spikes
        terms = terms_by_view(views, chosen, options)
    else:
        rows = distinct(given._replace(X=given.X[:, varying]), options.n_threads)
        rows = unrounded(rows, resolutions, [f.axis for f in features], given.groups is not None)
        scales, bins, spikes = scales_for(features, options), None, None
        move_inside(rows.X, scales)
        with serial_blas():
            views, chosen = chosen_in_space(rows, scales, options.n_threads)
            terms = terms_by_view(views, chosen, options)
    bandwidth = constant_width(given.X[0])
    bandwidth[varying] = np.exp(sum(weight * each.log_widths() for weight, each in chosen))
    frames, row = [view.frame for view in views], given.X[0].copy()
    recipe = Blend(
        frames, terms, varying, resolutions, bins, row, bandwidth * options.adjust, options
    )
    return recipe, Ingredients(views, spikes)

"""From rows to the default's recipe, by one of two scorers."""

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._density.default.agreement import agreeing
from parzen._density.default.blend import terms_by_view
from parzen._density.default.filling import filled
from parzen._density.default.line import chosen_on_line
from parzen._density.default.recipe import DefaultRecipe, Ingredients
from parzen._density.default.scales import Feature, move_inside, scales_for, seed_for, spare_folds
from parzen._density.default.scores import with_scores
from parzen._density.default.space import chosen_in_space
from parzen._density.options import Given, Options
from parzen._density.sample.observed import observed
from parzen._density.sample.spikes import Spikes
from parzen._density.sample.tally import Tally, constant_width

WHOLE_WIDTH = 0.05  # the widest kernel for a constant whole number, whose draws must round to it
MAX_FEATURES = 2048  # a covariance takes their square in memory, and their cube in time


def can_blend(options: Options) -> bool:
    return spare_folds(options) >= 0


def choose_blend(
    given: Given, tallies: list[Tally], options: Options
) -> tuple[DefaultRecipe, Ingredients]:
    varying = [f for f, tally in enumerate(tallies) if len(tally.x) > 1]
    if len(tallies) > MAX_FEATURES:
        raise ValueError(
            f"The default density takes up to {MAX_FEATURES:,} features, not {len(tallies):,}. "
            f"Project them first, or give bandwidth='scott'."
        )
    features = [Feature(tallies[f], options.axes[f], options.boundary) for f in varying]
    resolutions = [feature.resolution for feature in features]
    if len(features) == 1 and given.groups is None and not options.n_levels:
        (feature,), values = features, features[0].values
        spikes, excess = Spikes.of(values.x[:, None], values.counts, values.spikes)
        views: list = [feature.view(scale) for scale in scales_for(features, options)]
        chosen = chosen_on_line(views)[0]
        if feature.clumping > 1 or values.has_ties:
            chosen = agreeing(feature, chosen, given.n_counted())
        views = list(dict.fromkeys(views + [candidate.view for _, candidate in chosen]))
        bins: list | None = [view.bins for view in views]
        terms = terms_by_view(views, chosen, options)
    else:
        rows, spikes, excess = observed(given, varying, resolutions, options)
        scales, bins = scales_for(features, options), None
        seed = seed_for(features, scales[0])
        move_inside(rows.X, scales)
        with serial_blas():
            scales = with_scores(scales, features, rows, options)
            rows = filled(rows, scales, options.n_levels)
            views, chosen = chosen_in_space(rows, scales, seed, options)
            terms = terms_by_view(views, chosen, options)
    row = np.array([tally.x[0] for tally in tallies])
    bandwidth = constant_width(row)
    np.minimum(bandwidth, WHOLE_WIDTH, out=bandwidth, where=row % 1 == 0)
    bandwidth[varying] = np.exp(sum(weight * each.log_widths() for weight, each in chosen))
    frames = [view.frame for view in views]
    bandwidth *= options.adjust
    recipe = DefaultRecipe(
        frames, terms, varying, resolutions, bins, spikes, excess, row, bandwidth, options
    )
    return recipe, Ingredients(views, excess)

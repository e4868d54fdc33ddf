"""From rows and settings to a density."""

from typing import NamedTuple

import numpy as np

from parzen._core.runtime import keep_freed_pages
from parzen._data.weights import NEGLIGIBLE
from parzen._density.default.fit import can_blend, fit_blend
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._density.sample.tally import Tally
from parzen._density.textbook.fit import fit_textbook

RULES = ["auto", "sj", "isj", "iterative", "silverman", "scott", "lscv", "mlcv"]
WIDEST, NARROWEST = 1e300, 1e-290  # spans whose halves and hundredths are still ordinary floats


class Fit(NamedTuple):
    density: Density
    bandwidth: np.ndarray  # by feature, or a covariance matrix


def is_blended(options: Options) -> bool:
    return options.rule == "auto" and options.adaptive is not False and can_blend(options)


def fit_density(given: Given, options: Options) -> Fit:
    """The density may share memory with the rows, and their order may change."""
    if is_blended(options) and given.weights is not None:
        given = given.take(given.weights > NEGLIGIBLE * given.weights.mean())
    X, weights, _ = given
    is_needed = options.rule or (options.adaptive is True and X.shape[1] == 1)
    keep_freed_pages()
    if is_needed and X.shape[1] == 1 and weights is given.groups is None:
        X[:, 0].sort()
        columns = [Tally.of_sorted(X[:, 0], None)]
    else:
        columns = [Tally.of(x, weights) for x in X.T] if is_needed else []
    spans = [column.x[-1] / 2 - column.x[0] / 2 for column in columns]
    if options.rule and not any(len(column.x) > 1 for column in columns):
        raise ValueError(
            f"No bandwidth can be chosen from {len(X)} sample(s) whose values are all identical. "
            f"Give one, as in KDE(bandwidth=1.0)."
        )
    if any(span > WIDEST for span in spans):
        raise ValueError("X spans more than 1e300. Rescale it.")
    if any(len(c.x) > 1 and span < NARROWEST for c, span in zip(columns, spans, strict=True)):
        raise ValueError("X varies by less than 1e-290. Rescale it.")
    if is_blended(options):
        return Fit(*fit_blend(given, columns, options))
    mixture, bandwidth = fit_textbook(given, columns, options)
    return Fit(Density([mixture], np.ones(1)), bandwidth)

"""L-BFGS over a metric's free parameters, each measured from where it started."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from parzen._gradient.metric import Metric, MetricLoss

# Ridge penalties against the summed loss, on each kind of step away from the start.
PENALTIES = {"size": 0.1, "features": 2, "mixing": 40, "keep": 1, "widths": 5, "gains": 0.1}
SIZE_UNIT = 0.5  # of the logarithm of the common width, on which the loss depends most steeply
FARTHEST = 12  # on any parameter, most of which are logarithms, so that no trial step overflows
# A strong negative pull scatters each class about its mean, but a held-out row's own class least,
# since that has a row fewer. In a class of two, that alone would give the row away.
MOST_KEEP = 1.1
LINE_STEPS = 6  # for one line search: past that, float32's noise is what is being chased


def descend(
    loss: MetricLoss,
    start: Metric,
    free: set[str],
    knobs: np.ndarray,
    penalty: float,
    max_iter: int,
    advance: Callable[[int], Any],
    moved: np.ndarray | float = 0.0,
    mixing_share: float = 1.0,
) -> tuple[Metric, list[float]]:
    """The metric after at most `max_iter` steps, and the loss before and after each.

    `free` names the kinds of parameter that may change. `knobs` says which scale each coordinate
    has, and `moved` how far each log scale has come already, which counts in its penalty.
    """
    p, n_classes = len(start.matrix), len(start.log_gains)
    counts = zip(PENALTIES, [1, knobs.max() + 1, p * p, 1, n_classes, n_classes], strict=True)
    sizes = [count * (name in free) for name, count in counts]
    ridge, cuts = np.repeat(list(PENALTIES.values()), sizes), np.cumsum(sizes)[:-1]
    head_start = np.zeros(len(ridge))
    head_start[cuts[0] : cuts[1]] = moved
    unit = 1 / np.sqrt(ridge + 1)  # so that the penalties do not make the problem ill-conditioned
    unit[0] = SIZE_UNIT
    unit[cuts[1] : cuts[2]] *= mixing_share
    unit[cuts[2] : cuts[3]] = 2 * np.sqrt(1 - start.keep)  # a narrow kernel bears little pull
    tried: list[tuple[float, Metric]] = []

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        theta = (x * unit).clip(-FARTHEST, FARTHEST)
        size, features, mixing, keep, widths, gains = np.split(theta, cuts)
        scales = np.exp(size + (features[knobs] if len(features) else np.zeros(len(knobs))))
        matrix = unmixed = (start.matrix.T * scales[:p]).T
        if len(mixing):
            matrix = unmixed + unmixed @ mixing.reshape(p, p)
        widths, gains = (widths, gains) if len(widths) else (start.log_widths, start.log_gains)
        metric = Metric(
            matrix,
            min(start.keep * float(np.exp(keep.sum())), MOST_KEEP),
            widths,
            gains,
            start.code_scales * scales[p:],
        )
        value, by = loss(metric)
        tried.append((value, metric))

        by_row = by.matrix * matrix
        by_scale = np.bincount(
            knobs, np.r_[by_row.sum(axis=1) if by_row.ndim == 2 else by_row, by.code_scales]
        )
        by_mixing = unmixed.T @ by.matrix if len(mixing) else mixing
        parts: tuple[Any, ...] = (
            by_scale.sum(),
            by_scale,
            by_mixing,
            by.keep * metric.keep * (metric.keep < MOST_KEEP),
            by.log_widths,
            by.log_gains,
        )
        gradient = np.concatenate([np.ravel(a)[:n] for a, n in zip(parts, sizes, strict=True)])
        away = theta + head_start
        return value + penalty * ridge @ away**2, (gradient + 2 * penalty * ridge * away) * unit

    def record(_: np.ndarray) -> None:
        steps.append(len(tried) - 1)
        advance(1)

    steps, x = [0], np.zeros(len(ridge))
    options = {"maxiter": max_iter, "maxfun": 2 * max_iter + 5, "maxls": LINE_STEPS, "ftol": 1e-7}
    minimize(objective, x, jac=True, method="L-BFGS-B", callback=record, options=options)
    return tried[steps[-1]][1], [tried[step][0] for step in steps]

"""L-BFGS over a metric's free parameters, each measured from where it started."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from parzen.search._metric import Metric, MetricLoss

# Ridge penalties against the summed loss, on each kind of step away from the start.
PENALTIES = {"size": 0.01, "features": 2, "mixing": 40, "keep": 1, "widths": 1, "offsets": 0.1}


def descend(
    loss: MetricLoss,
    start: Metric,
    sizes: dict[str, int],
    penalty: float,
    max_iter: int,
    advance: Callable[[int], Any],
) -> tuple[Metric, np.ndarray]:
    """The best metric found, and the loss at each step. `sizes` counts the free parameters."""
    ridge = np.repeat([PENALTIES[name] for name in sizes], list(sizes.values()))
    # Steps are scaled so that the penalties do not make the problem ill-conditioned.
    unit = 1 / np.sqrt(ridge + 1)
    unit[0] = 0.5
    cuts = np.cumsum(list(sizes.values()))[:-1]
    p = len(start.matrix)
    tried: list[tuple[float, float, Metric]] = []

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        theta = (x * unit).clip(-12, 12)
        size, features, mixing, keep, widths, offsets = np.split(theta, cuts)
        gains = np.exp(size + (features if len(features) else np.zeros(p)))
        matrix = unmixed = (start.matrix.T * gains).T
        if len(mixing):
            matrix = unmixed + unmixed @ mixing.reshape(p, p)
        per_class = (widths, offsets) if len(widths) else start[2:]
        metric = Metric(matrix, start.keep * float(np.exp(keep.sum())), *per_class)
        value, by = loss(metric)
        by_gain = (by.matrix * matrix).reshape(p, -1).sum(axis=1)
        parts = [
            [by_gain.sum()],
            by_gain,
            (unmixed.T @ by.matrix).ravel() if len(mixing) else [],
            [by.keep * metric.keep],
            by.log_widths,
            by.offsets,
        ]
        gradient = np.concatenate([part[:n] for part, n in zip(parts, sizes.values(), strict=True)])
        tried.append((value + penalty * ridge @ theta**2, value, metric))
        return tried[-1][0], (gradient + 2 * penalty * ridge * theta) * unit

    steps = [0]

    def record(_: np.ndarray) -> None:
        steps.append(len(tried) - 1)
        advance(1)

    if max_iter:
        options = {"maxiter": max_iter, "maxfun": 2 * max_iter + 5, "maxls": 6, "ftol": 1e-6}
        x = np.zeros(len(ridge))
        minimize(objective, x, jac=True, method="L-BFGS-B", callback=record, options=options)
    else:
        objective(np.zeros(len(ridge)))
    return tried[steps[-1]][2], np.array([tried[step][1] for step in steps])

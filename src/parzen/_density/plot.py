"""Pictures of a mixture's exact density."""

from typing import Any

import numpy as np

from parzen._data.summaries import quantile
from parzen._density.mixture import Mixture
from parzen._display import plotting


def view(mixture: Mixture, feature: int, size: int) -> np.ndarray:
    """Points across the bulk of one feature, leaving out the farthest outliers."""
    axis, y, weights = mixture.axes[feature], mixture.centres[:, feature], mixture.weights
    x = axis.inverse(y)
    low, high = (quantile(x, weights, q) for q in (0.025, 0.975))
    near = (x >= low - 1.5 * (high - low)) & (x <= high + 1.5 * (high - low))
    widths = 1 if mixture.widths is None else np.minimum(mixture.widths[near], 2)
    reach = mixture.reach(0.003)[feature] * widths
    ends = axis.inverse(np.array([(y[near] - reach).min(), (y[near] + reach).max()]))
    if axis.is_warped and high > low:  # a warp can stretch the last kernel's tail without end
        ends = ends.clip(low - 2 * (high - low), high + 2 * (high - low))
    return np.linspace(ends[0], ends[1], size)


def plot_density(
    mixture: Mixture, names: list[str], ax: Any, n_threads: int | None, style: dict[str, Any]
) -> Any:
    if len(names) > 2:
        raise ValueError(f"plot takes one or two features, but the density has {len(names)}.")
    ax = plotting.axes(ax)
    if len(names) == 1:
        x = view(mixture, 0, 1000)
        y = mixture.centres[:: len(mixture.centres) // 150 + 1]  # peaks may be narrower than a step
        peaks = mixture.axes[0].inverse(y + mixture.reach(0.003) * np.linspace(-1, 1, 7))
        x = np.union1d(x, peaks.clip(x[0], x[-1]))
        ax.plot(x, np.exp(mixture.log_density(x[:, None], n_threads)), **style)
        ax.update_datalim([(x[0], 0)])
        ax.autoscale_view()
    else:
        x, y = np.meshgrid(view(mixture, 0, 150), view(mixture, 1, 150))
        density = np.exp(mixture.log_density(np.c_[x.ravel(), y.ravel()], n_threads))
        defaults = {"levels": 12} | ({} if "colors" in style else {"cmap": "Blues"})
        contours = ax.contourf(x, y, density.reshape(x.shape), **defaults | style)
        ax.figure.colorbar(contours, ax=ax, label="Density")
    plotting.as_typed(ax.set_xlabel(names[0]), ax.set_ylabel([*names, "Density"][1]))
    return ax

"""Summaries and pictures of a comparison of kernels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen._display import plotting
from parzen._display.table import Table
from parzen.studies._study import Study


@dataclass(frozen=True, repr=False, eq=False)
class KernelComparison(Study):
    """What `compare_kernels` found. Errors are in percent.

    Attributes
    ----------
    names : list of str
    train_error, test_error, sigma, seconds : ndarray of shape (n_kernels, n_splits)
    curves : ndarray of shape (n_kernels, n_splits, n_knots)
        The least training error with at most 1, 2, 3... knots.
    classical_curves : ndarray of shape (n_splits, n_knots)
        The same for the Gaussian, f_1, whether or not it was one of the kernels.
    """

    names: list[str]
    train_error: np.ndarray
    test_error: np.ndarray
    sigma: np.ndarray
    seconds: np.ndarray
    curves: np.ndarray
    classical_curves: np.ndarray

    def summary(self) -> Table:
        """A row for each kernel.

        ``train_error``, ``test_error``
            Means over the splits, at the chosen sigma. The first is under the search's hold-out.
        ``sigma``
            The median of the chosen sigmas, in the search's units.
        ``knots``
            The median number of knots that reach f_1's least training error; NaN if most splits
            never do.
        ``speed``
            The paper's: f_1's knots divided by these.
        ``seconds``
            The measured time of a search, averaged over the splits.
        """
        target = self.classical_curves[:, -1:] + 1e-9

        def needed(curves: np.ndarray) -> np.ndarray:
            reached = curves <= target
            knots = np.where(reached.any(axis=-1), reached.argmax(axis=-1) + 1, np.inf)
            return np.nan_to_num(np.median(knots, axis=-1), posinf=np.nan)

        knots = needed(self.curves)
        return Table(
            kernel=np.array(self.names),
            train_error=self.train_error.mean(axis=1),
            test_error=self.test_error.mean(axis=1),
            sigma=np.median(self.sigma, axis=1),
            knots=knots,
            speed=needed(self.classical_curves) / knots,
            seconds=self.seconds.mean(axis=1),
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the paper's two figures on a pair of axes, and return the pair."""
        ax = plotting.axes(ax, ncols=2, figsize=(12, 4.2))
        if np.shape(ax) != (2,):
            raise ValueError("plot takes a pair of axes. For one, use plot_speed or plot_errors.")
        self.plot_speed(ax[0])
        self.plot_errors(ax[1])
        return ax

    def plot_speed(self, ax: Any = None) -> Any:
        """Draw each kernel's speed relative to f_1, and return the axes."""
        ax, speed = plotting.axes(ax), self.summary()["speed"]
        ax.bar(np.arange(len(speed)), np.nan_to_num(speed))
        ax.axhline(1, color="black", linewidth=0.8)
        for place in np.flatnonzero(np.isnan(speed)):
            ax.text(place, 0, " not reached", rotation=90, ha="center", va="bottom", size="small")
        ax.set_xticks(
            np.arange(len(speed)), self.names, rotation=90, parse_math=False, usetex=False
        )
        ax.set(xlabel="Activation", ylabel="Speed relative to f_1 (ratio of knots)")
        return ax

    def plot_errors(self, ax: Any = None, names: Iterable[str] | None = None) -> Any:
        """Draw training error against the number of knots, for all kernels or the named ones."""
        names = self.names if names is None else list(names)
        if unknown := [name for name in names if name not in self.names]:
            raise ValueError(f"No kernel is named {unknown[0]!r}; the names are {self.names}.")
        ax, knots = plotting.axes(ax), np.arange(1, self.curves.shape[2] + 1)
        lines = [
            ax.plot(knots, self.curves[self.names.index(name)].mean(axis=0), **style)[0]
            for name, style in zip(names, plotting.line_styles(), strict=False)
        ]
        ax.set(xlabel="Number of knots", ylabel="Training error (%)", xscale="log")
        options = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(names) // 12}
        plotting.legend(ax, lines, names, fontsize="small", handlelength=3.5, **options)
        return ax

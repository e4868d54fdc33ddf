"""Summaries and pictures of a comparison of kernels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from parzen._display import plotting
from parzen._display.table import Table
from parzen.studies._study import Study

DEFAULT = "default PNN"
FAMILIES = ["Gaussian", "sharpened", "Taylor", "exponential", "compact", DEFAULT]
TIE = 1e-9  # percent: errors this close differ by rounding


@dataclass(frozen=True, repr=False, eq=False)
class KernelComparison(Study):
    """What `compare_kernels` found. Errors are in percent.

    Attributes
    ----------
    names, families : list of str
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
    families: list[str]
    _test_default: Callable[[], np.ndarray]

    @cached_property
    def default_error(self) -> np.ndarray:
        """The test error of ``PNNClassifier()`` on each split. It is fitted at first use."""
        return self._test_default()

    @property
    def _caption(self) -> str:
        return "Errors are in percent. A knot is one of the sigmas that a search tries."

    def summary(self) -> Table:
        """A row for each kernel, and a last one with the test error of the default PNN.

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
        knots = self._needed(self.curves)
        columns = {
            "train_error": self.train_error.mean(axis=1),
            "test_error": self.test_error.mean(axis=1),
            "sigma": np.median(self.sigma, axis=1),
            "knots": knots,
            "speed": self._needed(self.classical_curves) / knots,
            "seconds": self.seconds.mean(axis=1),
        }
        columns = {name: np.r_[column, np.nan] for name, column in columns.items()}
        columns["test_error"][-1] = self.default_error.mean()
        return Table(kernel=np.array([*self.names, DEFAULT]), **columns)

    def _needed(self, curves: np.ndarray) -> np.ndarray:
        reached = curves <= self.classical_curves[:, -1:] + TIE
        knots = np.where(reached.any(axis=-1), reached.argmax(axis=-1) + 1, np.inf)
        return np.nan_to_num(np.median(knots, axis=-1), posinf=np.nan)

    def plot(self, ax: Any = None) -> Any:
        """Draw each kernel's speed and its test error on a pair of axes, and return the pair."""
        ax = plotting.axes(ax, ncols=2, figsize=(12, 4.4))
        if np.shape(ax) != (2,):
            raise ValueError(
                "plot takes a pair of axes. For one, use plot_speed or plot_test_error."
            )
        self.plot_speed(ax[0])
        self.plot_test_error(ax[1])
        return ax

    @property
    def _colors(self) -> list[str]:
        return [f"C{FAMILIES.index(family)}" for family in self.families]

    def _name_ticks(self, ax: Any, names: list[str]) -> None:
        ax.set_xticks(np.arange(len(names)), names, rotation=90, parse_math=False, usetex=False)
        ax.set_xlabel("Activation")

    def plot_speed(self, ax: Any = None) -> Any:
        """Draw each kernel's speed relative to f_1, and return the axes."""
        ax = plotting.axes(ax)
        speed = self._needed(self.classical_curves) / self._needed(self.curves)
        ax.bar(np.arange(len(speed)), np.nan_to_num(speed), color=self._colors)
        ax.axhline(1, color="black", linewidth=0.8)
        for place in np.flatnonzero(np.isnan(speed)):
            ax.text(place, 0, " not reached", rotation=90, ha="center", va="bottom", size="small")
        self._name_ticks(ax, self.names)
        ax.set_ylabel("Speed relative to f_1 (ratio of knots)")
        return ax

    def plot_test_error(self, ax: Any = None) -> Any:
        """Draw each kernel's mean test error and its standard error, beside the default PNN's."""
        ax, errors = plotting.axes(ax), np.vstack((self.test_error, self.default_error))
        means = errors.mean(axis=1)
        margins = errors.std(axis=1) / max(errors.shape[1] - 1, 1) ** 0.5
        families, handles = np.array([*self.families, DEFAULT]), {}
        for family in dict.fromkeys(families.tolist()):
            at, k = np.flatnonzero(families == family), FAMILIES.index(family)
            style = {"fmt": plotting.MARKERS[k], "color": "black" if family == DEFAULT else f"C{k}"}
            handles[family] = ax.errorbar(at, means[at], margins[at], **style)
        ax.axhline(means[-1], color="black", linewidth=0.8, linestyle=":")
        self._name_ticks(ax, [*self.names, DEFAULT])
        ax.set(ylabel="Test error (%)", ylim=0)
        plotting.legend(ax, list(handles.values()), list(handles), **plotting.BESIDE)
        return ax

    def plot_errors(self, ax: Any = None, names: Iterable[str] | None = None) -> Any:
        """Draw training error against the number of knots, and return the axes.

        Kernels that you name get a line style each. Otherwise they are coloured by family.
        """
        chosen = self.names if names is None else list(names)
        if unknown := [name for name in chosen if name not in self.names]:
            raise ValueError(f"No kernel is named {unknown[0]!r}; the names are {self.names}.")
        ax, knots, lines = plotting.axes(ax), np.arange(1, self.curves.shape[2] + 1), {}
        for name, style in zip(chosen, plotting.line_styles(), strict=False):
            if names is None:
                style = {"color": self._colors[self.names.index(name)], "linewidth": 1.2}
            key = self.families[self.names.index(name)] if names is None else name
            (lines[key],) = ax.plot(
                knots, self.curves[self.names.index(name)].mean(axis=0), **style
            )
        ax.set(xlabel="Number of knots", ylabel="Training error (%)", xscale="log")
        plotting.legend(ax, list(lines.values()), list(lines), handlelength=3.5, **plotting.BESIDE)
        return ax

"""What a plot of a table shows: the density of its numbers, or one for each level of a column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from parzen._data.columns import Kind
from parzen._density.answers.kept import Answers
from parzen._density.answers.plot import plot_corner, plot_density, plot_levels
from parzen._density.layout import TableLayout
from parzen._density.model.density import Density
from parzen._density.model.slices import among, is_seen, marginal
from parzen._display import plotting
from parzen._display.times import Shown

MASSES = (0.68, 0.95)  # what one and two standard deviations of a normal law hold
MAX_CURVES, MAX_BARS = 30, 200  # that a reader could tell apart


@dataclass(frozen=True)
class Picture:
    answers: Answers
    layout: TableLayout
    names: list[Any]
    by: int | None  # the user's column
    n_threads: int | None

    def plot(self, ax: Any, masses: Any, band: float | None, style: dict[str, Any]) -> Any:
        if self.layout.leveled and len(self.names) == 1 and self.by is None:
            levels = self._levels(0, MAX_BARS)
            plot_levels(ax := plotting.axes(ax), self.answers, levels, self.names[0], band, style)
            return ax
        if len(shown := self._shown()) > 2:
            raise ValueError(
                f"plot takes one or two features, but the density has {len(shown)}. Use corner(), "
                f"or plot a marginal()."
            )
        if band and len(shown) > 1:
            raise ValueError("A band is drawn around a curve. Plot the marginal() of one feature.")
        if masses is None:
            masses = np.array(MASSES if len(shown) > 1 else ())
        parts, ax = list(self._parts(style)), plotting.axes(ax)
        for answers, own in parts:
            line = plot_density(ax, answers, shown, masses, band, own, self.n_threads)
            plotting.add_to_legend(ax, line, own.get("label"))
        self._name_legend(ax)
        return ax

    def corner(self, axes: Any, masses: np.ndarray, style: dict[str, Any]) -> np.ndarray:
        shown = self._shown()
        for answers, own in self._parts(style):
            axes = plot_corner(answers.density, shown, axes, masses, own, self.n_threads)
        self._name_legend(axes[0, 0])
        return np.asarray(axes)

    def _name_legend(self, ax: Any) -> None:
        if self.by is not None:
            ax.get_legend().set_title(str(self.names[self.by]))
            plotting.as_typed(ax.get_legend().get_title())

    def _shown(self) -> list[Shown]:
        """Each column of numbers or of times."""
        layout = self.layout
        if not (columns := layout.order[: len(self.answers.density.axes)]):
            raise ValueError("Every column holds levels. Plot the marginal() of one of them.")
        zones = {f: getattr(form, "zone", 0) for f, form in layout.schema.forms.items()}
        return [
            Shown(self.names[f], layout.kind(f), partial(layout.values, f), zones.get(f, 0))
            for f in columns
        ]

    def _levels(self, column: int, most: int) -> dict[int, Any]:
        """By code, those that some row had, in their declared order or else sorted."""
        density, place = self.answers.density, self.layout.leveled.index(column)
        if (n := density.n_levels[place]) > most:
            raise ValueError(f"{self.names[column]!r} has {n:,} levels; this plot takes {most}.")
        codes = [code for code in range(n) if is_seen(density, place, code)]
        levels = self.layout.values(column, np.array(codes, float)).tolist()
        pairs = list(zip(codes, levels, strict=True))
        if self.layout.kind(column) != Kind.ORDERED:
            pairs.sort(key=lambda pair: _sorting(pair[1]))
        return dict(pairs)

    def _parts(self, style: dict[str, Any]) -> Iterator[tuple[Answers, dict[str, Any]]]:
        """The densities to draw, each with its style."""
        by, layout = self.by, self.layout
        if by is None:
            yield self._given({}) if layout.leveled else self.answers, style
            return
        if by not in layout.leveled:
            raise ValueError(
                f"by takes a column of levels, but {self.names[by]!r} holds {layout.kind(by)}. "
                f"List it in categorical_features, with the default bandwidth."
            )
        if style.keys() & {"color", "label"}:
            raise ValueError("With by, each level has its own color and label, so give neither.")
        for k, (code, level) in enumerate(self._levels(by, MAX_CURVES).items()):
            own = plotting.nth_style(k) | style | {"label": level, "fill": bool(style["fill"])}
            yield self._given({layout.leveled.index(by): np.array([code])}), own

    def _given(self, allowed: dict[int, np.ndarray]) -> Answers:
        numbers = list(range(len(self.answers.density.axes)))

        def cut(density: Density) -> Density:
            return marginal(among(density, allowed)[1], numbers)

        return self.answers.of(numbers, cut, cut(self.answers.density), self.n_threads)


def _sorting(level: Any) -> tuple[bool, Any]:
    return (False, level) if isinstance(level, Real) else (True, str(level))

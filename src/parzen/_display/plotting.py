"""What plots share. matplotlib is imported only when one is drawn."""

from itertools import cycle, product
from typing import Any

import numpy as np

MARKERS = "osD^vPX<>*"
DASHES = ["-", "--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5))]
LABEL_INCHES = 0.9  # room for the labels of an axis and of its ticks
BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}  # a legend, off the data
LISTED = "parzen"  # marks the lines that `add_to_legend` was given


def _pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError:
        raise ImportError("Plots need matplotlib: install it, or parzen's extra 'plot'.") from None
    return plt


def axes(ax: Any, **figure: Any) -> Any:
    """The given axes, or those of a new figure."""
    return _pyplot().subplots(layout="constrained", **figure)[1] if ax is None else ax


def triangle(n: int, inches: float) -> np.ndarray:
    """A new figure's axes by (row, column), with None above the diagonal.

    A column shares its x axis, and a row its y axis but for the last panel. The margins are fixed,
    since a layout engine would take longer than all the drawing.
    """
    from matplotlib.ticker import MaxNLocator

    figure, grid = _pyplot().figure(figsize=(inches, inches)), np.full((n, n), None)
    near, far = LABEL_INCHES / inches, 1 - 0.2 * LABEL_INCHES / inches
    cells = figure.add_gridspec(
        n, n, left=near, bottom=near, right=far, top=far, wspace=0.06, hspace=0.06
    )
    for row in range(n):
        for column in range(row + 1):
            beside = grid[row, 0] if column < row else None
            ax = figure.add_subplot(cells[row, column], sharex=grid[column, column], sharey=beside)
            ax.tick_params(labelsize="small", labelbottom=row == n - 1, labelleft=column == 0 < row)
            ax.tick_params(axis="x", labelrotation=45)
            for axis in (ax.xaxis, ax.yaxis):  # an offset would be written under the next panel
                axis.set(major_locator=MaxNLocator(4, prune="both"), major_formatter="{x:.10g}")
            ax.yaxis.set_visible(column < row)
            grid[row, column] = ax
    return grid


def line_styles() -> Any:
    """Styles that can be told apart in grey."""
    return cycle({"linestyle": d, "linewidth": w} for w, d in product([1.8, 3.0, 0.9], DASHES))


def nth_style(k: int) -> dict[str, Any]:
    """For lines that take the axes' colours in turn: dashes, once those have all been used."""
    turn = k // len(_pyplot().rcParams["axes.prop_cycle"])
    return {"linestyle": DASHES[turn % len(DASHES)]} if turn else {}


def as_typed(*texts: Any) -> None:
    """Stop matplotlib from reading users' text as mathematics or TeX."""
    for text in texts:
        text.set(parse_math=False, usetex=False)


def legend(ax: Any, handles: list[Any], names: list[Any], **options: Any) -> None:
    """A legend that shows every name as typed, even one that starts with an underscore."""
    texts = ax.legend(handles, ["name"] * len(handles), **options).get_texts()
    for text, name in zip(texts, names, strict=True):
        text.set_text(str(name))
    as_typed(*texts)


def add_to_legend(ax: Any, line: Any, label: Any, **options: Any) -> None:
    """If there is a label, draw a legend of it and of those that came before."""
    if label is not None:
        line.set(label=str(label), gid=LISTED)
        listed = ax.get_legend_handles_labels()[0]  # which leaves out a label such as "_a"
        handles = [each for each in ax.lines if each.get_gid() == LISTED or each in listed]
        handles += [each for each in listed if each not in handles]
        legend(ax, handles, [handle.get_label() for handle in handles], **options)

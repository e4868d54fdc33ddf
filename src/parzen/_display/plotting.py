"""What plots share. matplotlib is imported only when one is drawn."""

from itertools import cycle, product
from typing import Any

MARKERS = "osD^vPX<>*"


def axes(ax: Any, **figure: Any) -> Any:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError:
        raise ImportError("Plots need matplotlib: install it, or parzen's extra 'plot'.") from None
    return plt.subplots(layout="constrained", **figure)[1]


def line_styles() -> Any:
    """Styles that can be told apart in grey."""
    dashes = ["-", "--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5))]
    return cycle({"linestyle": d, "linewidth": w} for w, d in product([1.8, 3.0, 0.9], dashes))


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

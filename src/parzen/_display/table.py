"""Results as a table, without needing pandas."""

from datetime import datetime
from html import escape
from typing import Any

import numpy as np

AS_TYPED = "tex2jax_ignore mathjax_ignore"  # or a notebook typesets text between dollar signs


def as_text(value: Any) -> str:
    """A value for people to read. A gap is a dash, and no character can command a terminal."""
    if value is None or isinstance(value, float):
        if value is None or np.isnan(value):
            return "-"
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, tuple):
        return f"({', '.join(map(as_text, value))})"
    text = str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Table(dict[Any, np.ndarray]):
    """A dict of columns that prints as a table. The first column names the rows.

    ``pandas.DataFrame(table)`` and ``polars.DataFrame(table)`` both take it.
    """

    def _cells(self) -> list[list[str]]:
        return [[as_text(name), *map(as_text, column.tolist())] for name, column in self.items()]

    def __repr__(self) -> str:
        return plain(self._cells())

    def _repr_html_(self) -> str:
        return html(self._cells())

    def to_frame(self) -> Any:
        """As a pandas DataFrame, indexed by the first column."""
        import pandas as pd

        return pd.DataFrame(dict(self)).set_index(next(iter(self)))


def html(columns: list[list[str]]) -> str:
    """Columns of text, each headed by its name, as an HTML table."""
    rows = [
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
        for index, cells in enumerate(zip(*columns, strict=True))
        for tag in ["td" if index else "th"]
    ]
    return f'<table class="{AS_TYPED}"><tr>' + "</tr><tr>".join(rows) + "</tr></table>"


def plain(columns: list[list[str]]) -> str:
    """The same for a terminal."""
    padded = [
        [(str.rjust if index else str.ljust)(cell, max(map(len, cells))) for cell in cells]
        for index, cells in enumerate(columns)
    ]
    return "\n".join(map("  ".join, zip(*padded, strict=True)))

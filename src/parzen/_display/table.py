"""Results as a table, without needing pandas."""

from html import escape
from typing import Any

import numpy as np


class Table(dict[str, np.ndarray]):
    """A dict of columns that prints as a table. The first column names the rows.

    ``pandas.DataFrame(table)`` and ``polars.DataFrame(table)`` both take it.
    """

    def _cells(self) -> list[list[str]]:
        def text(value: Any) -> str:
            if isinstance(value, float):
                return "-" if np.isnan(value) else f"{value:.4g}"
            return str(value)

        return [[name, *map(text, column.tolist())] for name, column in self.items()]

    def __repr__(self) -> str:
        columns = [
            [(str.rjust if index else str.ljust)(cell, max(map(len, cells))) for cell in cells]
            for index, cells in enumerate(self._cells())
        ]
        return "\n".join(map("  ".join, zip(*columns, strict=True)))

    def _repr_html_(self) -> str:
        rows = [
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
            for index, cells in enumerate(zip(*self._cells(), strict=True))
            for tag in ["td" if index else "th"]
        ]
        # The classes stop a notebook from typesetting text between dollar signs.
        opening = '<table class="tex2jax_ignore mathjax_ignore"><tr>'
        return opening + "</tr><tr>".join(rows) + "</tr></table>"

    def to_frame(self) -> Any:
        """As a pandas DataFrame, indexed by the first column."""
        import pandas as pd

        return pd.DataFrame(dict(self)).set_index(next(iter(self)))

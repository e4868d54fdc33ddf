"""What the printouts of evidence share: a few cases, each a headline and a table, then notes."""

from html import escape
from typing import Any

import numpy as np

from parzen._data.arguments import is_gap
from parzen._display.table import AS_TYPED, Table, as_text, html, plain

# What fits on a screen. The tables hold everything.
SHOWN_QUERIES, SHOWN_FEATURES, SHOWN_CHARACTERS = 3, 10, 24


class Cases:
    answers: Table
    query_values: Table

    def _headline(self, query: int) -> list[str]:
        raise NotImplementedError

    def _sheet(self, query: int) -> list[list[str]]:
        """Columns of text, with a line for each feature."""
        raise NotImplementedError

    def _meanings(self) -> list[str]:
        """Of the sheet's terms."""
        raise NotImplementedError

    def _answer(self, query: int) -> dict[str, Any]:
        return {name: own[query : query + 1].tolist()[0] for name, own in self.answers.items()}

    def _notes(self) -> list[str]:
        notes = self._meanings()
        n_queries, n_features = len(self.answers["query"]), len(self.query_values)
        if n_features > SHOWN_FEATURES:
            notes.append(
                f"{SHOWN_FEATURES} of {n_features:,} features are shown; .features has all."
            )
        if n_queries > SHOWN_QUERIES:
            notes.append(f"{SHOWN_QUERIES} of {n_queries:,} cases are shown; .answers has all.")
        return notes

    def __repr__(self) -> str:
        cases = [
            "\n".join([*self._headline(query), "", plain(self._sheet(query))])
            for query in self.answers["query"][:SHOWN_QUERIES]
        ]
        return "\n\n".join([*cases, "\n".join(self._notes())])

    def _repr_html_(self) -> str:
        parts = []
        for query in self.answers["query"][:SHOWN_QUERIES]:
            answer, *lines = map(escape, self._headline(query))
            headline = "<br>".join([f"<strong>{answer}</strong>", *lines])
            parts.append(f"<p>{headline}</p>{html(self._sheet(query))}")
        notes = "<br>".join(map(escape, self._notes()))
        return f'<div class="{AS_TYPED}">{"".join(parts)}<p><small>{notes}</small></p></div>'


def bars(ax: Any, lengths: np.ndarray, labels: list[str], colors: Any) -> None:
    ax.barh(-np.arange(len(labels)), lengths, color=colors)
    ax.set_yticks(-np.arange(len(labels)), labels, parse_math=False, usetex=False)
    ax.locator_params(axis="x", nbins=6)


def percent(share: float) -> str:
    """Never rounded to a certainty that it is not."""
    if 0 < share < 0.001 or 0.999 < share <= 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}"


def short(value: Any, gap: str = "-") -> str:
    text = gap if is_gap(value) else as_text(value)
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 3] + "..."

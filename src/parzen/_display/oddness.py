"""The evidence that rows are outliers, as text, as HTML and as a plot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen._data.parameters import check_count
from parzen._display import plotting
from parzen._display.cases import SHOWN_FEATURES, Cases, bars, percent, short
from parzen._display.table import Table, as_text


@dataclass(frozen=True, repr=False, eq=False)
class OutlierEvidence(Cases):
    """Why rows are unusual. Print it, show it in a notebook, or call `plot`.

    Each attribute is a dict of columns, which ``pandas.DataFrame`` takes. In each, ``query`` is a
    row's position in the X that was asked about.

    Attributes
    ----------
    answers : dict
        For each ``query``: its ``key`` in its own frame's index, the ``answer`` that `predict`
        gives, its ``score`` as in `score_samples`, and its ``typicality``.
    features : dict
        For each ``query`` and ``feature``, the oddest first: the ``effect``, which is the share of
        the row's oddness that this column carries; and the ``usual`` value there, among the
        training rows that are most like it in the other columns.
    query_values : dict
        By feature, the values of the queries.
    """

    answers: Table
    features: Table
    query_values: Table

    def _chosen(self, query: int) -> list[tuple[Any, float, Any, Any]]:
        """Its oddest features, each with its effect, its value and the usual one."""
        places = np.flatnonzero(self.features["query"] == query)[:SHOWN_FEATURES]
        columns = (self.features[name][places].tolist() for name in ("feature", "effect", "usual"))
        return [
            (name, effect, self.query_values[name][query], usual)
            for name, effect, usual in zip(*columns, strict=True)
        ]

    def _headline(self, query: int) -> list[str]:
        found = self._answer(query)
        verdict = "an outlier" if found["answer"] < 0 else "not an outlier"
        rank = f"{percent(found['typicality'])} of the training rows are at least as unusual"
        return [f"Case {as_text(found['key'])} is {verdict}.", f"{rank.capitalize()}."]

    def _sheet(self, query: int) -> list[list[str]]:
        lines = [
            [short(name), f"{effect:.0%}", short(value), short(usual)]
            for name, effect, value, usual in self._chosen(query)
        ]
        return [
            list(cells) for cells in zip(["", "effect", "this case", "usual"], *lines, strict=True)
        ]

    def _meanings(self) -> list[str]:
        return [
            "effect: the share of the case's oddness that the feature carries.",
            "usual: what training rows have there, if their other features are like this case's.",
        ]

    def plot(self, ax: Any = None, query: int = 0) -> Any:
        """Draw one query's effects, beside its values and the usual ones, and return the axes."""
        query = check_count("query", query, low=0, high=len(self.answers["query"]) - 1)
        chosen, ax = self._chosen(query), plotting.axes(ax, figsize=(7.5, 4.4))
        labels = [
            f"{short(name)} = {short(value, 'missing')} (usually {short(usual, 'missing')})"
            for name, _, value, usual in chosen
        ]
        bars(ax, np.array([100 * effect for _, effect, *_ in chosen]), labels, "C0")
        ax.set(xlabel="Share of the oddness (%)", xlim=(0, 100))
        plotting.as_typed(ax.set_title("\n".join(self._headline(query)), fontsize="medium"))
        return ax

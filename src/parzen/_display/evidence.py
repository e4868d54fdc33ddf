"""The evidence for a model's answers, as text, as HTML and as a plot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen._data.parameters import check_count
from parzen._display import plotting
from parzen._display.cases import SHOWN_FEATURES, Cases, bars, percent, short
from parzen._display.table import Table, as_text

SHOWN_ROWS, SHOWN_CLASSES = 5, 6
COVERAGE = 0.9  # of the set or interval that is shown
ATYPICAL = 0.05  # a typicality is a p-value, and below the usual 5% a row is called unusual


@dataclass(frozen=True, repr=False, eq=False)
class Evidence(Cases):
    """Why a model answered as it did. Print it, show it in a notebook, or call `plot`.

    Each attribute but ``members`` is a dict of columns, which ``pandas.DataFrame`` takes. In
    each, ``query`` is a row's position in the X that was asked about.

    Attributes
    ----------
    answers : dict
        For each ``query``: its ``key`` in its own frame's index, the ``answer``, a classifier's
        ``probability`` of that answer and its ``set`` of labels as in `predict_set`, or the ``low``
        and ``high`` ends of a regressor's interval, and the query's ``typicality``. The set or the
        interval has a coverage of 90%.
    rows : dict
        The training rows behind each ``query``, by size of share: the row's ``key`` in the
        training frame's index (or else its arrival number), its ``target``, its ``share`` of the
        answer as in `explain`, and its ``distance`` from the query, in sigmas.
    features : dict
        For each ``query`` and ``feature``, the ``effect``: the answer's probability, or the
        prediction, less the same when that feature is unknown. With several targets, it is the
        length of that change.
    members : dict
        By name, each member's weight in the answers. Distances are the Parzen member's.
    query_values, row_values : dict
        By feature, the values of the queries, and of the rows in ``rows``.
    """

    answers: Table
    rows: Table
    features: Table
    members: dict[str, float]
    query_values: Table
    row_values: Table

    def _chosen(self, query: int, n_rows: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A query's strongest features, their effects, and its places in `rows`."""
        effects = self.features["effect"][self.features["query"] == query]
        order = np.argsort(-abs(effects), kind="stable")[:SHOWN_FEATURES]
        return order, effects[order], np.flatnonzero(self.rows["query"] == query)[:n_rows]

    def _headline(self, query: int) -> list[str]:
        found = self._answer(query)
        answer, doubt = f"Case {as_text(found['key'])}: {as_text(found['answer'])}", []
        if "probability" in found:
            answer += f", with probability {percent(found['probability'])}"
            labels = [short(label) for label in found["set"]]
            if len(labels) > SHOWN_CLASSES:
                labels[SHOWN_CLASSES:] = [f"and {len(labels) - SHOWN_CLASSES:,} more"]
            doubt = [f"Not ruled out, at {COVERAGE:.0%} coverage: {', '.join(labels)}."]
        elif not np.isnan(found["low"]).any():
            low, high = as_text(found["low"]), as_text(found["high"])
            doubt = [f"The {COVERAGE:.0%} interval is from {low} to {high}."]
        verdict = "unusual, so take care" if found["typicality"] < ATYPICAL else "ordinary"
        rank = f"{percent(found['typicality'])} of the training rows are at least as unusual"
        return [f"{answer}.", *doubt, f"It is {verdict}: {rank}."]

    def _change(self, effect: float, largest: float) -> str:
        if "probability" in self.answers:
            return f"{round(100 * effect, 1) + 0.0:+.1f}"
        digits = int(np.clip(2 - np.floor(np.log10(largest or 1)), 0, 12))
        return f"{round(effect, digits) + 0.0:+.{digits}f}"

    def _sheet(self, query: int) -> list[list[str]]:
        """Columns of text, with the case beside the rows behind it, and a line for each feature."""
        order, effects, places = self._chosen(query, SHOWN_ROWS)
        names = [list(self.query_values)[f] for f in order]
        columns = [
            ["", "target", "share", "distance", *names],
            ["effect", "", "", "", *(self._change(effect, abs(effects[0])) for effect in effects)],
            ["this case", "", "", "", *(self.query_values[name][query] for name in names)],
        ]
        for place in places:
            row = {
                name: column[place : place + 1].tolist()[0] for name, column in self.rows.items()
            }
            head = (
                f"row {as_text(row['key'])}",
                row["target"],
                percent(row["share"]),
                f"{row['distance']:.2f}",
            )
            columns.append([*head, *(self.row_values[name][place] for name in names)])
        return [[short(cell) for cell in column] for column in columns]

    def _share_meaning(self) -> str:
        """Of a share."""
        if len(self.members) == 1:
            return "the part of the answer that rests on a training row"
        if "probability" in self.answers:
            return "how far the probability of a row's class would fall if it were relabelled"
        return "the part of any change in a row's target that the answer would follow"

    def _meanings(self) -> list[str]:
        unit = "the points of probability that" if "probability" in self.answers else "what"
        notes = [
            f"effect: {unit} knowing the feature adds to the answer.",
            f"share: {self._share_meaning()}.",
            "distance: from this case to that row, in kernel widths.",
        ]
        if len(self.members) > 1:
            parts = (
                f"{name.replace('_', ' ')} {weight:.0%}" for name, weight in self.members.items()
            )
            notes.append(f"The answer blends three models: {', '.join(parts)}.")
            notes.append("They are: similar rows, a curve for each feature, and a fitted surface.")
        return notes

    def plot(self, ax: Any = None, query: int = 0) -> Any:
        """Draw one query's effects and the rows behind it on a pair of axes, and return them."""
        query = check_count("query", query, low=0, high=len(self.answers["query"]) - 1)
        is_own = ax is None
        ax = plotting.axes(ax, ncols=2, figsize=(11, 4.4))
        if np.shape(ax) != (2,):
            raise ValueError("plot takes a pair of axes, for the features and for the rows.")
        order, effects, places = self._chosen(query, SHOWN_FEATURES)
        is_classifier, columns = "probability" in self.answers, list(self.query_values.items())
        labels = [
            f"{short(columns[f][0])} = {short(columns[f][1][query], 'missing')}" for f in order
        ]
        bars(
            ax[0],
            effects * (100 if is_classifier else 1),
            labels,
            np.where(effects > 0, "C0", "C1"),
        )
        ax[0].axvline(0, color="black", linewidth=0.8)
        unit = (
            "Points added to the answer's probability"
            if is_classifier
            else "Change in the prediction"
        )
        ax[0].set(title="What knowing each feature does", xlabel=unit)

        keys, targets = (self.rows[name][places].tolist() for name in ("key", "target"))
        answer = self.answers["answer"][query]
        colors = ["C1" if is_classifier and target != answer else "C0" for target in targets]
        labels = [f"row {short(k)}: {short(t)}" for k, t in zip(keys, targets, strict=True)]
        bars(ax[1], 100 * self.rows["share"][places], labels, colors)
        ax[1].axvline(0, color="black", linewidth=0.8)
        ax[1].set(title="The training rows behind it", xlabel="Share (%)")
        if is_own:
            plotting.as_typed(ax[0].figure.suptitle("\n".join(self._headline(query))))
        return ax

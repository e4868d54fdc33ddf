"""Text that is neither dates nor amounts: truth values, or levels and their spelling."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parzen._data.columns import Column, Kind, factorised, looked_up
from parzen._data.fields import folded
from parzen._data.readings.base import MAIN, Form, Readings
from parzen._data.readings.grams import tidied
from parzen._data.readings.spelling import Spelling

TRUTH = {"false": 0.0, "true": 1.0}
FOLDED = "folded"  # the reading in which case and spaces make no difference
SPELLING = "spelling"  # with a number, those of `Spelling`


def as_truths(column: Column) -> Column | None:
    """Levels as booleans, if they all are."""
    truths = [TRUTH.get(str(level).strip().lower()) for level in column.levels]
    if not truths or None in truths:
        return None
    return Column(Kind.BOOLEAN, looked_up(np.array(truths), column.cells))


@dataclass(frozen=True, eq=False, kw_only=True)
class Truths(Form):
    name = "boolean"

    def read(self, column: Column, name: str) -> Readings:
        return {MAIN: as_truths(column) or column}


@dataclass(frozen=True, eq=False, kw_only=True)
class Text(Form):
    name = "text"

    folds: bool = False  # whether a query's new spelling is taken for the level that it folds to
    spelling: Spelling | None = None
    has_gaps: bool = False  # if so a gap is spelled as no text is; and if not, it is unknown

    def read(self, column: Column, name: str) -> Readings:
        return {MAIN: column._replace(kind=Kind.CATEGORY)}

    def completed(self, found: Readings) -> Readings:
        main, found = found[MAIN], dict(found)
        if FOLDED in self.further:
            by_level = factorised(Kind.CATEGORY, [folded(level) for level in main.levels])
            found[FOLDED] = by_level._replace(cells=looked_up(by_level.cells, main.cells))
        if self.spelling:
            table = self.spelling([tidied(str(level)) for level in main.levels])
            numbers = looked_up(table, main.cells, 0 if self.has_gaps else np.nan)
            found |= {f"{SPELLING} {i}": Column(Kind.NUMBER, x) for i, x in enumerate(numbers.T)}
        return found

    def pruned(self, main: Column) -> Form:
        if not self.spelling:
            return self
        return replace(self, spelling=self.spelling.pruned([tidied(str(t)) for t in main.levels]))

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"spelling": self.spelling and vars(self.spelling)}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Form:
        spelling = state["spelling"] and Spelling(**state["spelling"])
        return super().load(state | {"spelling": spelling})

"""Times of day and durations that are written as text, such as "2:30 PM" or "3 days 01:00:00"."""

import math
import re
from dataclasses import dataclass

import numpy as np

from parzen._data.columns import Column, Kind
from parzen._data.readings.base import LONGEST, MAIN, Form, Readings, if_most, marked

DURATION = re.compile(
    r"""(?:(?P<days>-?\d+)\sdays?,?\s\+?)? (?P<sign>-?)
    (?P<first>\d+) (?=:|\s?[ap]\.?m) (?::(?P<second>[0-5]\d(?:\.\d+)?))?
    (?::(?P<third>[0-5]\d(?:\.\d+)?))? \s?(?:(?P<half>[ap])\.?m\.?|Z)?""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Durations(Form):
    name = "duration"

    unit: int = 3600  # seconds, of the first of two numbers

    @classmethod
    def chosen(cls, texts: list[str], name: str) -> Durations | None:
        """If most of the texts are. "59:30" is minutes and seconds beside "1:02:10"."""
        if not (found := if_most(_matched, texts).values()):
            return None
        hours = [int(parts["first"]) for parts in found if parts["third"]]
        firsts = [int(parts["first"]) for parts in found if not parts["third"]]
        return cls(unit=60 if hours and firsts and np.median(firsts) > max(hours) else 3600)

    def read(self, column: Column, name: str) -> Readings:
        seconds = [self._seconds(_matched(str(level))) for level in column.levels]
        return marked(column, Kind.DURATION, np.array(seconds)) if seconds else {MAIN: column}

    def _seconds(self, found: re.Match[str] | None) -> float:
        if not found:
            return math.nan
        first, unit = int(found["first"]), 3600 if found["third"] or found["half"] else self.unit
        if found["half"]:
            first = first % 12 + 12 * (found["half"] in "pP")
        clock = (
            first * unit + float(found["second"] or 0) * (unit // 60) + float(found["third"] or 0)
        )
        return 86_400 * int(found["days"] or 0) + (-clock if found["sign"] else clock)


def _matched(text: str) -> re.Match[str] | None:
    return DURATION.fullmatch(text.strip()) if len(text) <= LONGEST else None

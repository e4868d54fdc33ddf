"""Dates, and the zone in which their hours are counted."""

import datetime
import re
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np

from parzen._data.columns import Column, Kind, factorised, looked_up
from parzen._data.readings.base import MAIN, Form, Readings, are_most, glance, if_most, marked
from parzen._data.readings.calendar import DAY, READINGS, Zone, offsets_in, zone_of
from parzen._data.readings.date_text import EPOCH, date_shaped, in_century, moment_of, split_clock
from parzen._data.readings.day_order import chosen_order, possible_orders, span, triples

OFFSET = "offset"  # the reading that holds each date's own offset from UTC, where they are mixed
CENTURIES = range(1970, 1890, -10)  # first years of the hundred that two digits may stand for
MOST_INVALID = 0.1  # of the groups of digits that are shaped like dates. With more, they are codes
ONLY_DIGITS = re.compile(r"[-/.\d]+")


@dataclass(frozen=True, eq=False, kw_only=True)
class Dates(Form):
    name = "date"

    zone: Zone = 0
    order: str | None = None  # of three numbers, unless the first has four digits
    century: int = CENTURIES[0]

    @classmethod
    def chosen(cls, texts: list[str], name: str) -> Dates | None:
        """If most of the texts are dates."""
        if not if_most(date_shaped, glance(texts)):
            return None
        counts = Counter(split_clock(text)[0] for text in texts)
        shaped = {day: text for day in counts if (text := date_shaped(day))}
        examples, most_invalid = triples(shaped.values()), max(MOST_INVALID * len(shaped), 1)
        if sum(not possible_orders(numbers) for numbers in examples) > most_invalid:
            return None
        order = chosen_order(examples, name)
        moments = {day: moment_of(text, order, CENTURIES[0]) for day, text in shaped.items()}
        known = {day: moment for day, moment in moments.items() if moment}
        invalid = [day for day in moments.keys() - known.keys() if ONLY_DIGITS.fullmatch(day)]
        if len(invalid) > most_invalid or not are_most(sum(map(counts.__getitem__, known)), texts):
            return None
        years = {moment.year for day, moment in known.items() if f"{moment.year:04}" not in day}
        return cls(
            zone=zone_of({int(_instant(moment)[1]) for moment in known.values()}),
            order=order,
            century=min(CENTURIES, key=lambda first: span([in_century(y, first) for y in years])),
        )

    def read(self, column: Column, name: str) -> Readings:
        found = self._read_text(column, name) if column.levels else {MAIN: column}
        seconds, offsets = found[MAIN].cells, found[MAIN].offsets
        if self.zone is None:
            found[OFFSET] = Column(Kind.NUMBER, 0 * seconds + (0 if offsets is None else offsets))
        is_shifted = "hour" in self.further and self.zone not in (None, 0, "UTC")
        if is_shifted and offsets is None and not np.isnan(seconds).all():
            message = f"Column {name} had a time zone at fit, but now has none. It is taken as UTC."
            warnings.warn(message, stacklevel=2)
        return found

    def completed(self, found: Readings) -> Readings:
        found = super().completed(found)
        if not (names := [name for name in self.further if name in READINGS]):
            return found
        local = self.local(found)
        return found | {name: READINGS[name](local) for name in names}

    def local(self, found: Readings) -> np.ndarray:
        """The time on the wall's clock, in seconds since 1970."""
        seconds = found[MAIN].cells
        if self.zone is None:
            return seconds + (found[OFFSET].cells if OFFSET in found else 0)
        return seconds + offsets_in(self.zone, seconds)

    def _read_text(self, column: Column, name: str) -> Readings:
        days, wholes, fractions = zip(
            *(split_clock(str(t).strip()) for t in column.levels), strict=True
        )
        _, codes, distinct, *_ = factorised(Kind.TEXT, list(days))
        shaped = [date_shaped(day) for day in distinct]
        examples = triples(filter(None, shaped))
        for numbers, text in examples.items() if self.order else ():
            if (orders := possible_orders(numbers)) and self.order not in orders:
                raise ValueError(
                    f"Column {name} held dates in the order {self.order!r} at fit, but now holds "
                    f"{text!r}. Write its dates in that order, or as YYYY-MM-DD."
                )
        order = self.order or chosen_order(examples, name)
        moments = [moment_of(text, order, self.century) if text else None for text in shaped]
        seconds, offsets = looked_up(np.array([_instant(moment) for moment in moments]), codes).T
        found = marked(column, Kind.DATE, seconds + wholes + fractions)
        if any(moment and moment.tzinfo for moment in moments):
            found[MAIN] = found[MAIN]._replace(offsets=looked_up(offsets, column.cells))
        return found


def _instant(moment: datetime.datetime | None) -> tuple[float, float]:
    """Seconds since 1970 began in UTC, and the offset. They round as those of a typed column do."""
    if moment is None:
        return np.nan, np.nan
    offset = moment.utcoffset() or datetime.timedelta()
    since = moment.replace(tzinfo=None) - EPOCH - offset
    return since.days * DAY + since.seconds + since.microseconds / 1e6, offset.total_seconds()

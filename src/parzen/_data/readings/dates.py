"""Dates, and the zone in which their hours are counted."""

import datetime
import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dateutil import parser

from parzen._data.columns import Column, Kind, looked_up
from parzen._data.readings.base import (
    LONGEST,
    MAIN,
    UNMARKED,
    Form,
    Readings,
    are_most,
    as_mark,
    marked,
)
from parzen._data.readings.calendar import DAY, READINGS, Zone, offsets_in, zone_of

OFFSET = "offset"  # the reading that holds each date's own offset from UTC, where they are mixed
EPOCH = datetime.datetime(1970, 1, 1)
ORDERS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}  # where year, month and day stand
CENTURIES = range(1970, 1890, -10)  # first years of the hundred that two digits may stand for
MOST_INVALID = 0.1  # of the texts that are shaped like dates. With more, they are codes

THREE_NUMBERS = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)([T\s,].*)?")
MONTH_OF_YEAR = re.compile(r"((?:1[89]|20)\d\d)[-/](\d\d)|(\d\d?)[-/]((?:1[89]|20)\d\d)")
BARE = re.compile(r"[-/.\d]+")
WEEK = re.compile(r"(\d{4})[- ]?(W\d\d(-\d)?)")
QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
COMPACT = re.compile(r"\d{8}T\d.*")
MONTH_NAME = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
CLOCK = re.compile(r"(?<![\d+-])(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
# dateutil reads "GMT+2" as POSIX does, two hours behind. People mean ahead.
ZONE_WORDS = re.compile(r"(?:GMT|UTC)(?=[-+])|\s\([^()]*\)$")


@dataclass(frozen=True, eq=False, kw_only=True)
class Dates(Form):
    name = "date"

    zone: Zone = 0
    order: str | None = None  # of three numbers, unless the first has four digits
    century: int = CENTURIES[0]

    @classmethod
    def chosen(cls, texts: list[str], name: str) -> Dates | None:
        """If most of the texts are dates."""
        shaped = [text for text in texts if _is_shaped(text)]
        if not are_most(len(shaped), texts):
            return None
        triples = _triples(shaped)
        if _are_codes(sum(not _orders(numbers) for numbers in triples.values()), shaped):
            return None
        form = cls(order=_order(triples, name))
        moments = dict(zip(shaped, form._parsed(shaped), strict=True))
        known = {text: own for text, own in moments.items() if own}
        n_invalid = sum(
            not own and BARE.fullmatch(text) is not None for text, own in moments.items()
        )
        if _are_codes(n_invalid, shaped) or not are_most(len(known), texts):
            return None
        years = {own.year % 100 for text, own in known.items() if f"{own.year:04}" not in text}
        return replace(
            form,
            zone=zone_of({int(_instant(own)[1]) for own in known.values()}),
            century=min(CENTURIES, key=lambda first: _span(_in_century(y, first) for y in years)),
        )

    def read(self, column: Column, name: str) -> Readings:
        if column.levels:
            found, offsets = self._read_text(column, name)
        else:
            found, offsets = {MAIN: column}, column.offsets
        if self.zone is None:
            seconds = found[MAIN].cells
            found[OFFSET] = Column(Kind.NUMBER, 0 * seconds + (0 if offsets is None else offsets))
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

    def _read_text(self, column: Column, name: str) -> tuple[Readings, np.ndarray | None]:
        texts = [str(level).strip() for level in column.levels]
        triples = _triples(texts)
        for text, numbers in triples.items():
            if self.order and (orders := _orders(numbers)) and self.order not in orders:
                raise ValueError(
                    f"Column {name} held dates in the order {self.order!r} at fit, but now holds "
                    f"{text!r}. Write its dates in that order, or as YYYY-MM-DD."
                )
        moments = replace(self, order=self.order or _order(triples, name))._parsed(texts)
        seconds, offsets = np.array([_instant(own) for own in moments]).T
        marks = [UNMARKED if own else as_mark(t) for t, own in zip(texts, moments, strict=True)]
        return marked(column, Kind.DATE, seconds.tolist(), marks), looked_up(offsets, column.cells)

    def _parsed(self, texts: list[str]) -> list[datetime.datetime | None]:
        parse = functools.cache(_by_dateutil)
        return [self._moment(text, parse) if _is_shaped(text) else None for text in texts]

    def _moment(
        self, text: str, parse: Callable[[str], datetime.datetime]
    ) -> datetime.datetime | None:
        try:
            if not MONTH_NAME.search(text):
                return _moment_of(self._year_first(text), parse)
            moment = _moment_of(text, parse)
            if f"{moment.year:04}" in text:
                return moment
            return moment.replace(year=_in_century(moment.year, self.century))
        except ValueError, OverflowError:
            return None

    def _year_first(self, text: str) -> str:
        """Its day as YYYY-MM-DD, since the parser would swap a day and a month to suit itself."""
        if found := THREE_NUMBERS.fullmatch(text):
            order = "ymd" if len(found[1]) == 4 else self.order or "dmy"
            year, month, day = (found.group(1, 3, 4)[place] for place in ORDERS[order])
            whole = year if len(year) == 4 else _in_century(int(year), self.century)
            return f"{whole}-{month:0>2}-{day:0>2}{found[5] or ''}"
        if found := MONTH_OF_YEAR.fullmatch(text):
            return f"{found[1] or found[4]}-{found[2] or found[3]:0>2}-01"
        if found := QUARTER.fullmatch(text):
            return f"{found[1]}-{3 * int(found[2]) - 2:02}-01"
        return f"{found[1]}-{found[2]}" if (found := WEEK.fullmatch(text)) else text


def _instant(moment: datetime.datetime | None) -> tuple[float, float]:
    """Seconds since 1970 began in UTC, and the offset. They round as those of a typed column do."""
    if moment is None:
        return np.nan, np.nan
    offset = moment.utcoffset() or datetime.timedelta()
    since = moment.replace(tzinfo=None) - EPOCH - offset
    return since.days * DAY + since.seconds + since.microseconds / 1e6, offset.total_seconds()


def _are_codes(n_invalid: int, shaped: list[str]) -> bool:
    return n_invalid > max(MOST_INVALID * len(shaped), 1)


def _is_shaped(text: str) -> bool:
    """Whether it may name a month of some year. The parser would take "5" or "May" for a date."""
    if len(text) > LONGEST:
        return False
    if found := THREE_NUMBERS.fullmatch(text):
        first, last = len(found[1]), len(found[4])
        is_version = found[2] == "." and 4 not in (first, last) and first + len(found[3]) < 4
        return first + last < 8 and (first == 4 or last > 1) and not is_version
    if MONTH_NAME.search(text):
        numbers = re.findall(r"\d+", CLOCK.sub("", text))
        return len(numbers) > 1 or any(len(number) == 4 for number in numbers)
    return any(shape.fullmatch(text) for shape in (MONTH_OF_YEAR, QUARTER, WEEK, COMPACT))


def _moment_of(text: str, parse: Callable[[str], datetime.datetime]) -> datetime.datetime:
    """The parser is slow, so it is shown each hour only once, and ISO 8601 not at all."""
    try:
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        text = ZONE_WORDS.sub("", text)
    if not (clock := CLOCK.search(text)):
        return parse(text)
    hour = parse(f"{text[: clock.end(1)]}:00{text[clock.end() :]}")
    seconds = float((clock[3] or "0").replace(",", "."))
    return hour + datetime.timedelta(minutes=int(clock[2]), seconds=seconds)


def _by_dateutil(text: str) -> datetime.datetime:
    """A zone's abbreviation, such as CST, has several meanings, and so is passed over."""
    moment = parser.parse(text, default=EPOCH, tzinfos=lambda name, offset: offset)
    moment.utcoffset()  # which refuses one of a day or more
    return moment


def _triples(texts: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The three numbers of each text that starts with no year of four digits."""
    matches = (THREE_NUMBERS.fullmatch(text) for text in texts if len(text) <= LONGEST)
    return {own[0]: own.group(1, 3, 4) for own in matches if own and len(own[1]) < 4}


def _orders(numbers: tuple[str, ...]) -> set[str]:
    """Those in which three numbers could be a date."""
    return {
        order
        for order, (_, month, day) in ORDERS.items()
        if 1 <= int(numbers[month]) <= 12 and 1 <= int(numbers[day]) <= 31
    }


def _order(triples: dict[str, tuple[str, ...]], name: str) -> str | None:
    """The one that suits every date. If either end could be the year, it is the one that varies
    less. None if the order makes no difference."""
    examples = {numbers: text for text, numbers in triples.items()}
    suited = {numbers: orders for numbers in examples if (orders := _orders(numbers))}
    orders = set(ORDERS).intersection(*suited.values())
    if "ymd" in orders and len(orders) > 1:
        first, last = (_span(int(numbers[end]) for numbers in suited) for end in (0, 2))
        orders = {"ymd"} if first < last else orders - {"ymd"}
    if len(orders) == 1:
        return orders.pop()
    if not (unsure := [examples[own] for own in suited if int(own[0]) != int(own[1])]):
        return None
    if orders:
        cause = f"no value tells whether {min(unsure)!r} has its day or its month first"
    else:
        clashes = [
            min(examples[own] for own in suited if order not in suited[own])
            for order in ("mdy", "dmy")
        ]
        cause = f"{clashes[0]!r} and {clashes[1]!r} have their day and month in different places"
    raise ValueError(
        f"Column {name} is ambiguous: {cause}. Parse it, as pandas.to_datetime does with a "
        f"`format`, or list it in categorical_features."
    )


def _in_century(year: int, first: int) -> int:
    return first + (year - first) % 100


def _span(numbers: Iterable[Any]) -> int:
    return max(numbers := list(numbers), default=0) - min(numbers, default=0)

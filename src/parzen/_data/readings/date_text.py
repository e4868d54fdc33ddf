"""One text as a moment. dateutil parses it, once it is known to be a date and its day is plain."""

import datetime
import functools
import re
from typing import Any

from dateutil import parser

from parzen._data.readings.base import LONGEST, MONTHS
from parzen._data.readings.day_order import ORDERS, THREE_NUMBERS

EPOCH = datetime.datetime(1970, 1, 1)
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ][-+:.\dZ]+)?")
MONTH_NAME = re.compile(rf"(?<![a-z])({MONTHS})", re.IGNORECASE)
CLOCK = re.compile(r"(?<![\d+-])(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
WEEK_OF_YEAR = re.compile(r"\d{4}-W\d\d(-\d)?")
_YEAR = r"(?:1[89]|20)\d\d"
# Forms that the parser lacks or misreads, and what each is written as.
_REWRITES: list[tuple[str, Any]] = [
    (r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", ""),
    (r"^(\d\d?:[\d:]+(?: ?[AaPp][Mm])?),? (\d+[-/.]\d+[-/.]\d+)$", r"\2 \1"),
    (rf"^({_YEAR}):?(\d\d):?(\d\d)(?=[ T]\d)", r"\1-\2-\3"),
    (r"^(\d{4})年(\d\d?)月(\d\d?)日", r"\1-\2-\3"),
    (r"([A-Za-z]/?\d{4}):(?=\d\d:)", r"\1 "),
    (rf"^({_YEAR})[-/](\d\d)$", r"\1-\2-01"),
    (rf"^(\d\d?)[-/.]({_YEAR})$", r"\2-\1-01"),
    (r"^Q([1-4])[- ]?(\d{4})$", r"\2Q\1"),
    (r"^(\d{4})[- ]?Q([1-4])$", lambda found: f"{found[1]}-{3 * int(found[2]) - 2}-01"),
    (r"^(\d{4}) ?(W\d\d)$", r"\1-\2"),
    (r"(?:GMT|UTC)(?=[-+])|\s\([^()]*\)$", ""),  # it takes GMT+2 as POSIX does: behind
]
REWRITES = [(re.compile(form), written) for form, written in _REWRITES]


def date_shaped(text: str) -> str | None:
    """The text in a form for `Parser`, if it may name a month of some year. dateutil alone would
    take "5" or "May" for a date."""
    if len(text) > LONGEST:
        return None
    if ISO.fullmatch(text):  # which needs no rewriting, and is by far the commonest
        return text
    for form, written in REWRITES:
        text = form.sub(written, text)
    if found := THREE_NUMBERS.fullmatch(text):
        first, middle, last = map(len, found.group(1, 3, 4))
        is_version = found[2] == "." and 4 not in (first, last) and first + middle < 4
        is_shaped = first + last < 8 and (first == 4 or last > 1) and not is_version
    elif MONTH_NAME.search(text):
        numbers = re.findall(r"\d+", CLOCK.sub("", text))
        is_shaped = len(numbers) > 1 or any(len(number) == 4 for number in numbers)
    else:
        is_shaped = bool(WEEK_OF_YEAR.fullmatch(text))
    return text if is_shaped else None


def in_century(year: int, first: int) -> int:
    """The year with the same last two digits, among the hundred from `first`."""
    return first + (year - first) % 100


class Parser:
    """For one column, whose `order` is of three numbers. It takes what `date_shaped` gives."""

    def __init__(self, order: str | None, century: int) -> None:
        self.order, self.century = order or "dmy", century
        self._by_dateutil = functools.cache(_by_dateutil)

    def __call__(self, text: str) -> datetime.datetime | None:
        try:
            if found := THREE_NUMBERS.fullmatch(text):
                return self._parsed(self._year_first(found))
            moment = self._parsed(text)
            if f"{moment.year:04}" in text or WEEK_OF_YEAR.fullmatch(text):
                return moment
            return moment.replace(year=in_century(moment.year, self.century))
        except ValueError, OverflowError:
            return None

    def _year_first(self, found: re.Match[str]) -> str:
        """As YYYY-MM-DD, since dateutil would swap a day and a month to suit itself."""
        places = ORDERS["ymd" if len(found[1]) == 4 else self.order]
        year, month, day = (found.group(1, 3, 4)[place] for place in places)
        whole = year if len(year) == 4 else in_century(int(year), self.century)
        return f"{whole}-{month:0>2}-{day:0>2}{found[5] or ''}"

    def _parsed(self, text: str) -> datetime.datetime:
        """dateutil is slow, so it is shown each hour only once, and ISO 8601 not at all."""
        try:
            return datetime.datetime.fromisoformat(text)
        except ValueError:
            clock = CLOCK.search(text)
        if not clock:
            return self._by_dateutil(text)
        hour = self._by_dateutil(f"{text[: clock.end(1)]}:00{text[clock.end() :]}")
        seconds = float((clock[3] or "0").replace(",", "."))
        return hour + datetime.timedelta(minutes=int(clock[2]), seconds=seconds)


def _by_dateutil(text: str) -> datetime.datetime:
    """A zone's abbreviation, such as CST, has several meanings, and so is passed over."""
    moment = parser.parse(text, default=EPOCH, tzinfos=lambda name, offset: offset)
    moment.utcoffset()  # which refuses one of a day or more
    return moment

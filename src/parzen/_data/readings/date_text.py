"""One text as a moment. dateutil parses it, once it is known to be a date and its day is plain."""

import datetime
import re
from contextlib import suppress
from typing import Any

from dateutil import parser

from parzen._data.readings.base import LONGEST, MONTHS
from parzen._data.readings.day_order import ORDERS, THREE_NUMBERS

EPOCH = datetime.datetime(1970, 1, 1)
MONTH_NAME = re.compile(rf"(?<![a-z])({MONTHS})", re.IGNORECASE)
CLOCK = re.compile(  # and not an offset, nor a day that is written with colons
    r"(?<![\d+-])([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?"
    r"(?![:\d]| \d\d?:)( ?[AaPp]\.?[Mm])?"
)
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


def split_clock(text: str) -> tuple[str, int, float]:
    """The text with its clock put to one o'clock; and the whole seconds, and the fraction, to add.

    Parsing is slow, and this leaves only a few texts to parse for each day.
    """
    if len(text) > LONGEST or not (clock := CLOCK.search(text)):
        return text, 0, 0.0
    hour, minute, second, decimals, half = clock.groups("")
    if half and int(hour) > 12:
        return text, 0, 0.0
    hours = int(hour) % 12 if half else int(hour)
    return (
        f"{text[: clock.start()]}01:00{half}{text[clock.end() :]}",
        (hours - 1) * 3600 + int(minute) * 60 + int(second or 0),
        float(f"0.{decimals}") if decimals else 0.0,
    )


def date_shaped(text: str) -> str | None:
    """The text in a form for `moment_of`, if it may name a month of some year. dateutil alone would
    take "5" or "May" for a date."""
    if len(text) > LONGEST:
        return None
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


def moment_of(text: str, order: str | None, century: int) -> datetime.datetime | None:
    """Of a text from `date_shaped`. The `order` is that of three numbers."""
    try:
        if found := THREE_NUMBERS.fullmatch(text):
            return _parsed(_year_first(found, order or "dmy", century))
        moment = _parsed(text)
        if f"{moment.year:04}" in text or WEEK_OF_YEAR.fullmatch(text):
            return moment
        return moment.replace(year=in_century(moment.year, century))
    except ValueError, OverflowError:
        return None


def _year_first(found: re.Match[str], order: str, century: int) -> str:
    """As YYYY-MM-DD, since dateutil would swap a day and a month to suit itself."""
    places = ORDERS["ymd" if len(found[1]) == 4 else order]
    year, month, day = (found.group(1, 3, 4)[place] for place in places)
    whole = year if len(year) == 4 else in_century(int(year), century)
    return f"{whole}-{month:0>2}-{day:0>2}{found[5] or ''}"


def _parsed(text: str) -> datetime.datetime:
    """A zone's abbreviation, such as CST, has several meanings, and so is passed over."""
    with suppress(ValueError):  # ISO 8601, of which dateutil lacks the weeks
        return datetime.datetime.fromisoformat(text)
    moment = parser.parse(text, default=EPOCH, tzinfos=lambda name, offset: offset)
    moment.utcoffset()  # which refuses one of a day or more
    return moment

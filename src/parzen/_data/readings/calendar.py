"""A date's hour, weekday and season."""

import datetime
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from parzen._data.columns import LAST_SECOND, Column, Kind, looked_up

HOUR, DAY = 3600, 86_400
WEEK, YEAR = 7 * DAY, 365.2425 * DAY
WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # 1970's
CHANGE = 900  # seconds: clocks are put forward or back on a quarter of an hour
FIRST_SECOND = -62_135_596_800  # of the year 1

# A zone's name; a fixed offset from UTC, in seconds; or None, where each date keeps its own.
Zone = str | int | None


def zone_of(seen: Collection[str | int]) -> Zone:
    return next(iter(seen), 0) if len(seen) < 2 else None


def offsets_in(zone: str | int, seconds: np.ndarray) -> np.ndarray | int:
    if isinstance(zone, int):
        return zone
    within = np.nan_to_num(seconds).clip(FIRST_SECOND + WEEK, LAST_SECOND - WEEK)
    times, places = np.unique(within // CHANGE * CHANGE, return_inverse=True)
    epoch, info = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC), ZoneInfo(zone)
    moments = ((epoch + datetime.timedelta(seconds=t)).astimezone(info) for t in times.tolist())
    return np.array([own.utcoffset() for own in moments], "m8[s]").astype(float)[places]


def _hour(local: np.ndarray) -> Column:
    return Column(Kind.NUMBER, local % DAY / HOUR)


def _weekday(local: np.ndarray) -> Column:
    days = local // DAY % 7
    seen, codes = np.unique(days[~np.isnan(days)]).astype(np.intp), np.zeros(7)
    codes[seen] = range(len(seen))
    return Column(Kind.CATEGORY, looked_up(codes, days), tuple(WEEKDAYS[day] for day in seen))


def _day_of_year(local: np.ndarray) -> np.ndarray:
    """From 0, as in a leap year, so that a holiday has one number."""
    days = (np.nan_to_num(local) // DAY).astype(np.int64).astype("M8[D]")
    months = days.astype("M8[M]")
    starts = (np.datetime64("2000-01") + (months.astype(np.int64) % 12).astype("m8[M]")).astype(
        "M8[D]"
    )
    return (starts - np.datetime64("2000-01-01") + (days - months)).astype(float) + 0 * local


def _season(wave: Callable[[np.ndarray], np.ndarray] | None, local: np.ndarray) -> Column:
    days = _day_of_year(local)
    return Column(Kind.NUMBER, wave(days * (2 * np.pi / 366)) if wave else days)


# Each is a function of the seconds on the wall's clock. The waves put December beside January.
READINGS: dict[str, Callable[[np.ndarray], Column]] = {
    "hour": _hour,
    "weekday": _weekday,
    "season": partial(_season, None),
    "season sine": partial(_season, np.sin),
    "season cosine": partial(_season, np.cos),
}


class Cycle(NamedTuple):
    readings: tuple[str, ...]
    period: float  # in seconds
    n_bins: tuple[int, ...]  # in which to look for an effect: few for a broad one, many for a sharp

    def recurs_in(self, local: np.ndarray) -> bool:
        """Whether some dates come round it again. Within a single turn it says nothing that the
        time does not, and would mislead about later dates."""
        return bool(np.fmax.reduce(local) - np.fmin.reduce(local) > self.period)

    def binnings(self, local: np.ndarray) -> list[np.ndarray]:
        return [local * n // self.period % n for n in self.n_bins]


CYCLES = [
    Cycle(("hour",), DAY, (4, 24)),
    Cycle(("weekday",), WEEK, (7,)),
    Cycle(("season", "season sine", "season cosine"), YEAR, (4, 12, 52)),
]

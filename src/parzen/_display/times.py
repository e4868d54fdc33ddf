"""A column along a plot's axis, where it may be dates or durations."""

import datetime
from collections.abc import Callable
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from parzen._data.columns import Kind
from parzen._data.readings.calendar import DAY, HOUR, Zone
from parzen._display import plotting

# In seconds, the steps between the ticks of durations. Outside them, any round number will do.
STEPS = np.array([1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, *HOUR * np.r_[1:4, 6, 12, 24]])


class Shown(NamedTuple):
    name: Any
    kind: Kind
    dates: Callable[[np.ndarray], np.ndarray]  # from days
    zone: Zone = 0

    @property
    def is_time(self) -> bool:
        return self.kind in (Kind.DATE, Kind.DURATION)

    def places(self, x: np.ndarray) -> np.ndarray:
        """matplotlib has no durations, so those stay in days."""
        return self.dates(x) if self.kind == Kind.DATE else x

    def label(self, axis: Any, n_ticks: int = 7) -> None:
        from matplotlib import dates, ticker

        plotting.as_typed(axis.set_label_text(self.name))
        if self.kind == Kind.DATE:
            zone = _zone(self.zone)
            axis.set_major_locator(ticks := dates.AutoDateLocator(zone, n_ticks // 2, n_ticks + 2))
            axis.set_major_formatter(dates.ConciseDateFormatter(ticks, zone))
        elif self.kind == Kind.DURATION:
            least = np.ptp(axis.get_view_interval()) * DAY / n_ticks
            if STEPS[0] <= least <= STEPS[-1]:
                axis.set_major_locator(ticker.MultipleLocator(STEPS[least <= STEPS][0] / DAY))
            axis.set_major_formatter(_duration)


def _zone(zone: Zone) -> datetime.tzinfo:
    if isinstance(zone, str):
        return ZoneInfo(zone)
    return datetime.timezone(datetime.timedelta(seconds=zone or 0))


def _duration(days: float, _: Any) -> str:
    text = str(datetime.timedelta(days=min(abs(days), 1e8))).removesuffix(", 0:00:00")
    return "−" * bool(days < -1e-12) + (text.rstrip("0") if "." in text else text)

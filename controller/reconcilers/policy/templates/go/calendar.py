"""Dates in any year, and time zones."""

import os
import time
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from .values import Named

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
_EPOCH = date(1970, 1, 1).toordinal()
_ERA = 146_097
"""The days of 400 years, after which dates and weekdays repeat. Python has only the years 1 to 9999."""


class Zone(NamedTuple):
    name: str
    offset: int
    summer: bool = False


@dataclass(frozen=True)
class Location(Named):
    go_type = "*time.Location"

    name: str
    rules: Zone | tzinfo | None
    """`None` for those of this machine."""

    def String(self) -> str:
        return self.name

    def zone_at(self, seconds: int) -> Zone:
        if isinstance(self.rules, Zone):
            return self.rules
        seconds = max(-(10**10), min(seconds, 10**11))
        if self.rules is None:
            local = time.localtime(seconds)
            return Zone(local.tm_zone, local.tm_gmtoff, local.tm_isdst > 0)
        moment = datetime.fromtimestamp(seconds, self.rules)
        offset = moment.utcoffset()
        return Zone(moment.tzname() or "", int(offset.total_seconds()) if offset else 0, bool(moment.dst()))

    def instant_of(self, wall: int) -> int:
        """When the clocks here show these seconds since 1970."""
        return wall - self.zone_at(wall - self.zone_at(wall).offset).offset


UTC, LOCAL = Location("UTC", Zone("UTC", 0)), Location(os.environ.get("TZ", "Local"), None)


def load_location(name: str) -> Location:
    """UTC, if there is none of that name."""
    try:
        return LOCAL if name == "Local" else Location(name, ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return UTC


class Civil(NamedTuple):
    """What a clock and a calendar show."""

    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    nanosecond: int
    weekday: int
    year_day: int
    zone: Zone


def civil(nanoseconds: int, location: Location) -> Civil:
    seconds, nanosecond = divmod(nanoseconds, 10**9)
    zone = location.zone_at(seconds)
    days, clock = divmod(seconds + zone.offset, 86400)
    eras, ordinal = divmod(days + _EPOCH - 1, _ERA)
    day = date.fromordinal(ordinal + 1)
    return Civil(
        *(day.year + 400 * eras, day.month, day.day, clock // 3600, clock // 60 % 60, clock % 60, nanosecond),
        weekday=day.isoweekday() % 7,
        year_day=day.timetuple().tm_yday,
        zone=zone,
    )


def days_since_1970(year: int, month: int, day: int) -> int:
    """A month or a day out of range carries over."""
    years, month = divmod(month - 1, 12)
    eras, year = divmod(year + years - 1, 400)
    return date(year + 1, month + 1, 1).toordinal() + eras * _ERA + day - 1 - _EPOCH

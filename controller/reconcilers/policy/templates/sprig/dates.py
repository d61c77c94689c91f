"""Times and durations."""

import time
from contextlib import suppress
from typing import Any

from ..go.calendar import LOCAL, load_location
from ..go.durations import DAY, HOUR, MINUTE, SECOND, Duration, parse_duration
from ..go.layouts import parse_time
from ..go.times import Time
from ..go.values import GoError, Int64, wrapped
from .numbers import atoi
from .registry import Functions

FUNCTIONS = Functions()
named, lenient = FUNCTIONS.named, FUNCTIONS.lenient

_UNITS = {"y": 365 * DAY, "mo": 30 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}


@named("now")
def now() -> Time:
    return Time(time.time_ns(), LOCAL)


def _moment(value: Any) -> Time:
    """A time, or seconds since 1970. Anything else stands for now."""
    if type(value) in (int, Int64):
        return Time(value * SECOND, LOCAL)
    return value if isinstance(value, Time) else now()


@named("dateInZone", "date_in_zone")
def date_in_zone(layout: str, value: Any, zone: str) -> str:
    return _moment(value).In(load_location(zone)).Format(layout)


@named("date")
def date(layout: str, value: Any) -> str:
    return date_in_zone(layout, value, "Local")


@named("htmlDateInZone")
def html_date_in_zone(value: Any, zone: str) -> str:
    return date_in_zone("2006-01-02", value, zone)


@named("htmlDate")
def html_date(value: Any) -> str:
    return html_date_in_zone(value, "Local")


@lenient("toDate", fallback=lambda *_: Time())
@named("mustToDate")
def to_date(layout: str, text: str) -> Time:
    return Time(*parse_time(layout, text, LOCAL))


@lenient("dateModify", "date_modify", fallback=lambda _, moment: moment)
@named("mustDateModify", "must_date_modify")
def date_modify(change: str, moment: Time) -> Time:
    return moment.Add(parse_duration(change))


@named("unixEpoch")
def unix_epoch(moment: Time) -> str:
    return str(moment.Unix())


@named("ago")
def ago(value: Any) -> str:
    return now().Sub(_moment(value)).Round(Duration(SECOND)).String()


@named("duration")
def duration(value: Any) -> str:
    seconds = atoi(value) if isinstance(value, str) else value if type(value) is Int64 else 0
    return Duration(wrapped(seconds * SECOND)).String()


@named("durationRound")
def duration_round(value: Any) -> str:
    size = now().Sub(value) if isinstance(value, Time) else value if type(value) is Int64 else 0
    with suppress(GoError):
        size = parse_duration(value) if isinstance(value, str) else size
    return next((f"{abs(size) // unit}{name}" for name, unit in _UNITS.items() if abs(size) > unit), "0s")

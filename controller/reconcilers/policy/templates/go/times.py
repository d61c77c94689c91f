"""Go's `time.Time`."""

from dataclasses import dataclass
from functools import cached_property

from . import calendar
from .calendar import LOCAL, MONTHS, WEEKDAYS, Civil, civil, days_since_1970
from .durations import DAY, SECOND, Duration, saturated
from .layouts import RFC3339_NANO, format_time
from .strconv import quote
from .values import GoError, Int64, Named, wrapped

_YEAR_ONE = days_since_1970(1, 1, 1) * DAY


class Month(Named, int):
    go_type = "time.Month"

    def String(self) -> str:
        return MONTHS[self - 1] if 1 <= self <= 12 else f"%!Month({int(self)})"


class Weekday(Named, int):
    go_type = "time.Weekday"

    def String(self) -> str:
        return WEEKDAYS[self]


@dataclass(frozen=True)
class Time(Named):
    go_type = "time.Time"

    nanoseconds: int = _YEAR_ONE
    """Since 1970."""
    location: calendar.Location = calendar.UTC

    @cached_property
    def _civil(self) -> Civil:
        return civil(self.nanoseconds, self.location)

    def as_text(self) -> str:
        """In JSON and YAML."""
        if not 0 <= self.Year() <= 9999:
            raise GoError("Time.MarshalJSON: year outside of range [0,9999]")
        return self.Format(RFC3339_NANO)

    def Format(self, layout: str) -> str:
        return format_time(self._civil, layout)

    def String(self) -> str:
        return self.Format("2006-01-02 15:04:05.999999999 -0700 MST")

    def GoString(self) -> str:
        known = {calendar.UTC: "time.UTC", LOCAL: "time.Local"}
        where = known.get(self.location, f"time.Location({quote(self.location.name)})")
        clock = ", ".join(map(str, self._civil[2:7]))
        return f"time.Date({self.Year()}, time.{self.Month().String()}, {clock}, {where})"

    def Add(self, duration: Duration) -> "Time":
        return Time(self.nanoseconds + duration, self.location)

    def AddDate(self, years: int, months: int, days: int) -> "Time":
        now = self._civil
        date = days_since_1970(now.year + years, now.month + months, now.day + days)
        wall = date * 86400 + now.hour * 3600 + now.minute * 60 + now.second
        return Time(self.location.instant_of(wall) * SECOND + now.nanosecond, self.location)

    def Sub(self, other: "Time") -> Duration:
        return saturated(self.nanoseconds - other.nanoseconds)

    def Truncate(self, unit: Duration) -> "Time":
        return self.Add(Duration(-((self.nanoseconds - _YEAR_ONE) % unit))) if unit > 0 else self

    def Round(self, unit: Duration) -> "Time":
        return self.Add(Duration(unit // 2)).Truncate(unit) if unit > 0 else self

    def After(self, other: "Time") -> bool:
        return self.nanoseconds > other.nanoseconds

    def Before(self, other: "Time") -> bool:
        return self.nanoseconds < other.nanoseconds

    def Equal(self, other: "Time") -> bool:
        return self.nanoseconds == other.nanoseconds

    def Compare(self, other: "Time") -> int:
        return self.After(other) - self.Before(other)

    def IsZero(self) -> bool:
        return self.nanoseconds == _YEAR_ONE

    def IsDST(self) -> bool:
        return self._civil.zone.summer

    def In(self, location: calendar.Location) -> "Time":
        if location is None:
            raise GoError("time: missing Location in call to Time.In")
        return Time(self.nanoseconds, location)

    def UTC(self) -> "Time":
        return self.In(calendar.UTC)

    def Local(self) -> "Time":
        return self.In(LOCAL)

    def Location(self) -> calendar.Location:
        return self.location

    def Year(self) -> int:
        return self._civil.year

    def Month(self) -> Month:
        return Month(self._civil.month)

    def Day(self) -> int:
        return self._civil.day

    def YearDay(self) -> int:
        return self._civil.year_day

    def Weekday(self) -> Weekday:
        return Weekday(self._civil.weekday)

    def Hour(self) -> int:
        return self._civil.hour

    def Minute(self) -> int:
        return self._civil.minute

    def Second(self) -> int:
        return self._civil.second

    def Nanosecond(self) -> int:
        return self._civil.nanosecond

    def Unix(self) -> Int64:
        return self._since_1970(SECOND)

    def UnixMilli(self) -> Int64:
        return self._since_1970(10**6)

    def UnixMicro(self) -> Int64:
        return self._since_1970(1000)

    def UnixNano(self) -> Int64:
        return self._since_1970(1)

    def _since_1970(self, unit: int) -> Int64:
        return Int64(wrapped(self.nanoseconds // unit))

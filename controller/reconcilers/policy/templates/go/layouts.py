"""Writes and reads times by Go's layouts, which show how `Mon Jan 2 15:04:05 MST 2006` would look."""

import re
from dataclasses import dataclass, field

from .calendar import MONTHS, UTC, WEEKDAYS, Civil, Location, Zone, days_since_1970
from .durations import SECOND
from .strconv import quote
from .values import GoError

RFC3339_NANO = "2006-01-02T15:04:05.999999999Z07:00"
_ELEMENT = re.compile(
    r"(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|002|0[1-6]|15|2006|__2|_2(?!006)|[1-5]|PM|pm"
    r"|[-Z]07(?::00:00|0000|:00|00)?|[.,](?:0+|9+)(?![0-9]))"
)
# For each number: its field, its digits when written, and how it is read.
_NUMBERS = {
    "2006": ("year", "04d", "[0-9]{4}"),
    "06": ("year of century", "02d", "[0-9]{2}"),
    "002": ("day-of-year", "03d", "[0-9]{3}"),
    "__2": ("day-of-year", "3d", " {0,2}[0-9]{1,3}"),
    "_2": ("day", "2d", " ?[0-9]{1,2}"),
    "15": ("hour", "02d", "[0-9]{1,2}"),
}
for _digit, _name in enumerate(("month", "day", "hour of 12", "minute", "second"), 1):
    _NUMBERS |= {f"{_digit}": (_name, "d", "[0-9]{1,2}"), f"0{_digit}": (_name, "02d", "[0-9]{2}")}
_RANGES = {
    "month": range(1, 13),
    "hour": range(24),
    "hour of 12": range(13),
    "minute": range(60),
    "second": range(60),
}
_NAMES = {
    "January": MONTHS,
    "Jan": [name[:3] for name in MONTHS],
    "Monday": WEEKDAYS,
    "Mon": [name[:3] for name in WEEKDAYS],
}
_ZONE_NAME = r"ChST|MeST|WITA|GMT(?:[-+][0-9]+)?|[-+][0-9]+|(?:[A-Z]{3,4}T|[A-Z]{3})(?![A-Z])"


def format_time(time: Civil, layout: str) -> str:
    numbers = time._asdict() | {
        "year of century": max(time.year, 0) % 100,
        "day-of-year": time.year_day,
        "hour of 12": time.hour % 12 or 12,
    }

    def written(found: re.Match[str]) -> str:
        element = found[0]
        if element in _NUMBERS:
            name, digits, _ = _NUMBERS[element]
            return "-" * (numbers[name] < 0) + format(abs(numbers[name]), digits)
        if element in _NAMES:
            return _NAMES[element][time.month - 1 if element[0] == "J" else time.weekday]
        if element in ("PM", "pm"):
            return element if time.hour >= 12 else {"PM": "AM", "pm": "am"}[element]
        if element == "MST":
            return time.zone.name or _offset(time.zone.offset, "-0700")
        if element[0] in "-Z":
            return _offset(time.zone.offset, element)
        fraction = f"{element[0]}{time.nanosecond:09d}"[: len(element)]
        return fraction.rstrip("0").rstrip(".,") if element[1] == "9" else fraction

    return _ELEMENT.sub(written, layout)


def _offset(seconds: int, element: str) -> str:
    if seconds == 0 and element[0] == "Z":
        return "Z"
    parts = iter((abs(seconds) // 3600, abs(seconds) // 60 % 60, abs(seconds) % 60))
    return ("-" if seconds < 0 else "+") + re.sub("0[07]", lambda _: f"{next(parts):02d}", element[1:])


def parse_time(layout: str, text: str, location: Location) -> tuple[int, Location]:
    """Nanoseconds since 1970, and where. `location` is for a text that names no zone."""
    reader, pieces = _Reader(layout, text, text), _ELEMENT.split(layout)
    for at, piece in enumerate(pieces):
        if at % 2 == 0:
            reader.take(piece, "(?: +|$)".join(map(re.escape, re.split(" +", piece))))
            continue
        reader.read(piece)
        # Seconds may have a fraction that the layout does not show.
        if piece in ("5", "05") and not "".join(pieces[at + 2 : at + 3]).startswith((".", ",")):
            reader.read(".9")
    if reader.rest:
        raise reader.error(f": extra text: {quote(reader.rest)}")
    return reader.result(location)


@dataclass
class _Reader:
    layout: str
    text: str
    rest: str
    fields: dict[str, int] = field(default_factory=dict)
    zone: str = ""

    def error(self, cause: str) -> GoError:
        return GoError(f"parsing time {quote(self.text)}{cause}")

    def take(self, element: str, pattern: str) -> str:
        if not (found := re.match(pattern, self.rest)):
            raise self.error(f" as {quote(self.layout)}: cannot parse {quote(self.rest)} as {quote(element)}")
        self.rest = self.rest[found.end() :]
        return found[0]

    def read(self, element: str) -> None:
        if element in _NUMBERS:
            self._read_number(element)
        elif element in _NAMES:
            name = self.take(element, "(?ai)" + "|".join(_NAMES[element])).capitalize()
            self.fields["month" if element[0] == "J" else "weekday"] = _NAMES[element].index(name) + 1
        elif element in ("PM", "pm"):
            self.fields["afternoon"] = self.take(element, "[AP]M" if element == "PM" else "[ap]m") == element
        elif element == "MST":
            self.zone = self.take(element, f"UTC|{_ZONE_NAME}")
        elif element[0] in "-Z":
            self._read_offset(element)
        else:
            digits = f"[.,][0-9]{{{len(element) - 1}}}" if element[1] == "0" else "([.,][0-9]+)?"
            self.fields["nanosecond"] = int(self.take(element, digits)[1:10].ljust(9, "0"))

    def _read_number(self, element: str) -> None:
        name, _, pattern = _NUMBERS[element]
        number, short_name = int(self.take(element, pattern)), name.split()[0]
        if name in _RANGES and number not in _RANGES[name]:
            raise self.error(f": {short_name} out of range")
        self.fields[short_name] = number + (1900 if number >= 69 else 2000) * (element == "06")

    def _read_offset(self, element: str) -> None:
        text = self.take(element, "Z|" * (element[0] == "Z") + "[-+]" + re.sub("[07]", "[0-9]", element[1:]))
        if text == "Z":
            self.zone = "UTC"
            return
        hours, minutes, seconds, *_ = *map(int, re.findall("[0-9]{2}", text)), 0, 0
        if hours > 24 or minutes > 60 or seconds > 60:
            raise self.error(": time zone offset out of range")
        self.fields["offset"] = (hours * 3600 + minutes * 60 + seconds) * (-1 if text[0] == "-" else 1)

    def _days(self) -> int:
        year, month, day = (self.fields.get(*each) for each in (("year", 0), ("month", 1), ("day", 1)))
        days = days_since_1970(year, month, day)
        if "day-of-year" in self.fields:
            counted = days_since_1970(year, 1, self.fields["day-of-year"])
            if not days_since_1970(year, 1, 1) <= counted < days_since_1970(year + 1, 1, 1):
                raise self.error(": day-of-year out of range")
            if "day" in self.fields and counted != days:
                raise self.error(": day-of-year does not match day")
            return counted
        if day < 1 or days >= days_since_1970(year, month + 1, 1):
            raise self.error(": day out of range")
        return days

    def result(self, location: Location) -> tuple[int, Location]:
        fields = self.fields
        hour = fields.get("hour", 0)
        if "afternoon" in fields and hour <= 12:
            hour = hour % 12 + 12 * fields["afternoon"]
        wall = self._days() * 86400 + hour * 3600 + fields.get("minute", 0) * 60 + fields.get("second", 0)
        if self.zone == "UTC":
            seconds, location = wall, UTC
        elif "offset" in fields:
            seconds = wall - fields["offset"]
            here = location.zone_at(seconds)
            if here.offset != fields["offset"] or self.zone not in ("", here.name):
                location = Location(self.zone, Zone(self.zone, fields["offset"]))
        elif self.zone in ("", location.zone_at(wall).name):
            seconds = location.instant_of(wall)
        else:
            hours = int(self.zone[3:] or 0) if self.zone.startswith("GMT") else 0
            seconds, location = wall, Location(self.zone, Zone(self.zone, hours * 3600))
        return seconds * SECOND + fields.get("nanosecond", 0), location

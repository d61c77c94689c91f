"""Go's `time.Duration`."""

import re

from .strconv import quote
from .values import MAX_INT, MIN_INT, GoError, Int64, Named, quotient

SECOND = 10**9
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
_UNITS = {"ns": 1, "us": 1000, "µs": 1000, "μs": 1000, "ms": 10**6, "s": SECOND, "m": MINUTE, "h": HOUR}
_SPAN = re.compile(r"([0-9]*)(?:\.([0-9]*))?([^0-9.]*)")


class Duration(Named, int):
    """Nanoseconds."""

    go_type = "time.Duration"

    def String(self) -> str:
        sign, size = "-" * (self < 0), abs(self)
        if 0 < size < SECOND:
            unit = "ns" if size < 1000 else "µs" if size < 10**6 else "ms"
            return sign + _decimal(size, _UNITS[unit]) + unit
        hours = f"{size // HOUR}h" if size >= HOUR else ""
        minutes = f"{size // MINUTE % 60}m" if size >= MINUTE else ""
        return f"{sign}{hours}{minutes}{_decimal(size % MINUTE, SECOND)}s"

    def Hours(self) -> float:
        return self._in(HOUR)

    def Minutes(self) -> float:
        return self._in(MINUTE)

    def Seconds(self) -> float:
        return self._in(SECOND)

    def Milliseconds(self) -> Int64:
        return Int64(quotient(self, 10**6))

    def Microseconds(self) -> Int64:
        return Int64(quotient(self, 1000))

    def Nanoseconds(self) -> Int64:
        return Int64(self)

    def Abs(self) -> "Duration":
        return saturated(abs(self))

    def Truncate(self, unit: "Duration") -> "Duration":
        return Duration(quotient(self, unit) * unit) if unit > 0 else self

    def Round(self, unit: "Duration") -> "Duration":
        return (
            saturated(quotient(2 * self + (unit if self > 0 else -unit), 2 * unit) * unit)
            if unit > 0
            else self
        )

    def _in(self, unit: int) -> float:
        whole = quotient(self, unit)
        return whole + (self - whole * unit) / unit


def saturated(nanoseconds: int) -> Duration:
    return Duration(max(MIN_INT, min(nanoseconds, MAX_INT)))


def _decimal(amount: int, unit: int) -> str:
    return f"{amount // unit}.{str(unit + amount % unit)[1:]}".rstrip("0").rstrip(".")


def parse_duration(text: str) -> Duration:
    """Exact to the nanosecond, and with a sign, unlike the runtime's."""
    invalid = GoError(f"time: invalid duration {quote(text)}")
    spans, total = text[text.startswith(("-", "+")) :], 0
    if not spans:
        raise invalid
    for whole, fraction, unit in _SPAN.findall(spans)[:-1] if spans != "0" else ():
        if not (whole or fraction):
            raise invalid
        if unit not in _UNITS:
            problem = f"unknown unit {quote(unit)}" if unit else "missing unit"
            raise GoError(f"time: {problem} in duration {quote(text)}")
        total += int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction)
    total = -total if text[0] == "-" else total
    if saturated(total) != total:
        raise invalid
    return Duration(total)

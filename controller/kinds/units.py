"""Kubernetes' spellings of times, durations and quantities."""

import re
from datetime import UTC, datetime
from decimal import Decimal

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_SPAN = re.compile(rf"({_NUMBER})({'|'.join(_SECONDS)})")
_FACTORS = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(rf"([+-]?{_NUMBER})(?:([eE][+-]?[0-9]{{1,3}})|({'|'.join(_FACTORS)}))")


def timestamp(*, micro: bool = False) -> str:
    """The time now. Leases and Events need exactly six fraction digits: `micro`."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ" if micro else "%Y-%m-%dT%H:%M:%SZ")


def parse_duration(text: str) -> float:
    """The seconds in a duration such as `15s` or `1h30m`."""
    if text != "0" and (not text or _SPAN.sub("", text)):
        raise ValueError(f"{text!r} is not a duration: write it like 500ms, 15s or 1h30m")
    return sum((float(number) * _SECONDS[unit] for number, unit in _SPAN.findall(text)), 0.0)


def parse_quantity(value: str | float) -> Decimal:
    """The number that a quantity such as `500m` or `1Gi` stands for."""
    match = _QUANTITY.fullmatch(str(value))
    if not match:
        raise ValueError(f"{value!r} is not a quantity: write it like 2, 500m or 1Gi")
    number, exponent, suffix = match.groups("")
    return Decimal(number + exponent) * _FACTORS[suffix]

"""Text from others: kept harmless on a terminal or in a log, and never taken for its letters."""

import re
from collections.abc import Iterable
from typing import TypeAlias

Strings: TypeAlias = Iterable[str] | str | None

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def strings(given: Strings) -> tuple[str, ...]:
    """A lone text is one value."""
    return (given,) if isinstance(given, str) else tuple(given or ())


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot forge a line or steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)

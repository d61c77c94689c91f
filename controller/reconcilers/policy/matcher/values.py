"""When two scalars mean the same, and a form of any value that has no order."""

from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from quiesce.controller import parse_quantity

TEXT_MAPS = frozenset(
    {"annotations", "binaryData", "data", "labels", "matchLabels", "nodeSelector", "options"}
    | {"parameters", "selector", "stringData", "volumeAttributes"}
)
"""Maps whose keys and values are the user's own text."""

_QUANTITY_MAPS = frozenset(
    {"allocatable", "allocatedResources", "capacity", "default", "defaultRequest", "hard", "limits", "max"}
    | {"maxLimitRequestRatio", "min", "overhead", "podFixed", "requests", "used"}
)
_QUANTITY_KEYS = frozenset(
    {"averageValue", "cpu", "divisor", "ephemeral-storage", "memory", "sizeLimit", "storage"}
)
_encode = msgspec.json.Encoder(order="sorted").encode


def text(value: Any) -> str:
    """A scalar as Go prints it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "<nil>" if value is None else str(value)


def meaning(value: Any, parent: str, key: str) -> str | Decimal:
    """What a scalar at `parent.key` stands for: its amount on a quantity field, and elsewhere its text.

    Other fields may hold quantities too, but `"1.10"` is not `"1.1"` in a label: there the server decides.
    """
    if parent in _QUANTITY_MAPS or (key in _QUANTITY_KEYS and parent not in TEXT_MAPS):
        return _amount(text(value))
    return value if type(value) is str else text(value)


@lru_cache(maxsize=4096)
def _amount(spelling: str) -> str | Decimal:
    try:
        return parse_quantity(spelling)
    except ValueError:
        return spelling


def identical(one: Any, other: Any) -> bool:
    """The usual case, settled in C. To `==` alone, `true` is `1`."""
    return bool(one == other and _encode(one) == _encode(other))


def canonical(value: Any) -> bytes:
    """Equal for two values exactly when they differ by no more than the order of keys and list items."""
    return _encode(_sorted(value))


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(item) if isinstance(item, (dict, list)) else item for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(_sorted, value), key=_encode)
    return value

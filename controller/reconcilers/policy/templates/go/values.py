"""Go's values as Python's.

- `int` is Go's `int`, the type of a literal. A whole number in an object is an `Int64`.
- A string holds any bytes: those that are not UTF-8 are lone surrogates, as `surrogateescape` makes them.
- `None` is a nil that a map or a list holds. `MISSING` is no value at all, as from a key that is absent.
- `dict` and `list` hold anything. Each other type of map or slice, and each nil one, is a subclass.
"""

import enum
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

Map: TypeAlias = dict[str, Any]
List: TypeAlias = list[Any]

MAX_INT, MIN_INT = 2**63 - 1, -(2**63)


class GoError(Exception):
    """A function returned an error, or panicked."""


class _Missing(enum.Enum):
    MISSING = 0

    def __bool__(self) -> bool:
        return False


MISSING = _Missing.MISSING


class Named:
    """A type that Python has no like of. Templates can call its methods that start with a capital."""

    __slots__ = ()
    go_type: ClassVar[str]


class Int64(Named, int):
    go_type = "int64"


class Unsigned(Named, int):
    pass


class Uint8(Unsigned):
    go_type = "uint8"


class Uint32(Unsigned):
    go_type = "uint32"


class Uint64(Unsigned):
    go_type = "uint64"


class StringMap(Named, dict[str, str]):
    go_type = "map[string]string"


class Strings(Named, list[str]):
    go_type = "[]string"


class Ints(Named, list[int]):
    go_type = "[]int"


class Lists(Named, list[List]):
    go_type = "[][]interface {}"


class Nil:
    """A nil map or slice: empty, but equal to `nil`, and `null` in JSON."""


class NilMap(Nil, dict[str, Any]):
    pass


class NilList(Nil, list[Any]):
    pass


class NilStrings(Nil, Strings):
    pass


@dataclass
class Struct:
    """Unlike in a map, a missing field is an error."""

    fields: Map

    @property
    def name(self) -> str:
        members = "; ".join(f"{name} {type_of(value)}" for name, value in self.fields.items())
        return f"struct {{ {members} }}" if members else "struct {}"


TYPE_NAMES: dict[Any, str] = {
    type(None): "<nil>",
    str: "string",
    bool: "bool",
    int: "int",
    float: "float64",
    **dict.fromkeys((dict, NilMap, Map), "map[string]interface {}"),
    **dict.fromkeys((list, NilList, List), "[]interface {}"),
}


def type_of(value: Any) -> str:
    return TYPE_NAMES.get(type(value)) or (value.name if isinstance(value, Struct) else value.go_type)


def kind_of(value: Any) -> str:
    """As `reflect` names it."""
    if value is None:
        return "invalid"
    if isinstance(value, dict | list):
        return "map" if isinstance(value, dict) else "slice"
    name = type_of(value)
    if name.startswith("*"):
        return "ptr"
    if isinstance(value, int) and "." in name:
        return "int64" if name == "time.Duration" else "int"
    return name if isinstance(value, str | int | float) else "struct"


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


_REPLACEMENTS = dict.fromkeys(range(0xD800, 0xE000), 0xFFFD)


def runes(text: str) -> str:
    """As a loop over a string sees it: with U+FFFD for each byte that is not UTF-8."""
    return text if text.isascii() else text.translate(_REPLACEMENTS)


def wrapped(number: int) -> int:
    """After the overflow of 64 bits."""
    return (number - MIN_INT) % 2**64 + MIN_INT


def quotient(dividend: int, divisor: int) -> int:
    """Rounded towards zero."""
    if divisor == 0:
        raise GoError("runtime error: integer divide by zero")
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def deep_equal(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(deep_equal(one[key], other[key]) for key in one)
    if isinstance(one, list):
        return len(one) == len(other) and all(map(deep_equal, one, other))
    return bool(one == other)


def sorted_keys(mapping: Map) -> list[str]:
    return sorted(mapping, key=to_bytes)


def asserted(value: Any, expected: type) -> Any:
    """Go's `value.(T)`."""
    if type_of(value) != TYPE_NAMES[expected]:
        found = "nil" if value is None else type_of(value)
        raise GoError(f"interface conversion: interface {{}} is {found}, not {TYPE_NAMES[expected]}")
    return value

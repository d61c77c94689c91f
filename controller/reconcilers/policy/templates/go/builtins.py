"""The functions that every Go template has. Sprig replaces `slice`."""

from typing import Any
from urllib.parse import quote_plus

from .calls import Callee
from .fmt import show, sprint, sprintf, sprintln
from .values import GoError, Nil, StringMap, Uint8, kind_of, to_bytes, type_of

_HTML = str.maketrans({"\0": "\ufffd", '"': "&#34;", "'": "&#39;", "&": "&amp;", "<": "&lt;", ">": "&gt;"})


def _basic_kind(value: Any) -> type | None:
    return next((kind for kind in (str, bool, int, float) if isinstance(value, kind)), None)


def _incompatible(one: Any, other: Any) -> GoError:
    return GoError(f"incompatible types for comparison: {type_of(one)} and {type_of(other)}")


def _equal(one: Any, other: Any) -> bool:
    if one is None or other is None:
        return all(each is None or isinstance(each, Nil) for each in (one, other))
    kind = _basic_kind(one)
    if kind is not _basic_kind(other):
        raise _incompatible(one, other)
    if kind:
        return bool(one == other)
    if kind_of(one) != kind_of(other):
        raise GoError(f"non-comparable types {show(one)}: {type_of(one)}, {type_of(other)}: {show(other)}")
    if isinstance(one, Nil) or isinstance(other, Nil):
        return isinstance(one, Nil) and isinstance(other, Nil)
    if isinstance(other, dict | list):
        raise GoError(f"non-comparable type {sprintf('%s', other)}: {type_of(other)}")
    return one is other if kind_of(one) == "ptr" else bool(one == other)


def eq(first: Any, *others: Any) -> bool:
    if not others:
        raise GoError("missing argument for comparison")
    return any(_equal(first, other) for other in others)


def ne(one: Any, other: Any) -> bool:
    return not _equal(one, other)


def lt(one: Any, other: Any) -> bool:
    kind, other_kind = _basic_kind(one), _basic_kind(other)
    if kind and other_kind and kind is not other_kind:
        raise _incompatible(one, other)
    if kind in (None, bool) or other_kind is None:
        raise GoError("invalid type for comparison")
    return to_bytes(one) < to_bytes(other) if kind is str else bool(one < other)


def le(one: Any, other: Any) -> bool:
    return lt(one, other) or _equal(one, other)


def gt(one: Any, other: Any) -> bool:
    return not le(one, other)


def ge(one: Any, other: Any) -> bool:
    return not lt(one, other)


def only_operand(first: Any, *others: Any) -> Any:
    """`and` or `or` of a piped value alone. With arguments they stop early, so they are not called."""
    return first


def negate(value: Any) -> bool:
    return not value


def length(value: Any) -> int:
    if value is None:
        raise GoError("reflect: call of reflect.Value.Type on zero Value")
    if not isinstance(value, str | list | dict):
        raise GoError(f"len of type {type_of(value)}")
    return len(to_bytes(value) if isinstance(value, str) else value)


def index(value: Any, *keys: Any) -> Any:
    if value is None:
        raise GoError("index of untyped nil")
    for key in keys:
        if isinstance(value, dict):
            if not isinstance(key, str):
                found = "is nil" if key is None else f"has type {type_of(key)}"
                raise GoError(f"value {found}; should be {'of type ' * (key is None)}string")
            value = value.get(key, "" if isinstance(value, StringMap) else None)
        elif isinstance(value, list):
            value = value[_position(key, len(value))]
        elif isinstance(value, str):
            value = Uint8((data := to_bytes(value))[_position(key, len(data))])
        else:
            raise GoError(
                "index of nil pointer" if value is None else f"can't index item of type {type_of(value)}"
            )
    return value


def _position(key: Any, size: int) -> int:
    if _basic_kind(key) is not int:
        raise GoError(f"cannot index slice/array with {'nil' if key is None else f'type {type_of(key)}'}")
    if not 0 <= key < size:
        raise GoError(
            "reflect: slice index out of range" if key == size else f"index out of range: {int(key)}"
        )
    return int(key)


def call(function: Any, *arguments: Any) -> Any:
    """No value that a template can get is a function."""
    raise GoError(
        "call of nil" if function is None else f"non-function {show(function)} of type {type_of(function)}"
    )


def _printed(values: tuple[Any, ...]) -> str:
    return sprint(*("<no value>" if value is None else value for value in values))


def html(*values: Any) -> str:
    return _printed(values).translate(_HTML)


def js(*values: Any) -> str:
    def escaped(char: str) -> str:
        if char in "\\'\"":
            return "\\" + char
        plain = char.isprintable() or char == "\x7f" or "\udc80" <= char <= "\udcff"
        return char if plain and char not in "<>&=" else f"\\u{ord(char):04X}"

    return "".join(map(escaped, _printed(values)))


def urlquery(*values: Any) -> str:
    return quote_plus(to_bytes(_printed(values)))


BUILTINS: dict[str, Callee] = {
    **{each.__name__: each for each in (eq, ne, lt, le, gt, ge, index, call, html, js, urlquery)},
    "and": only_operand,
    "or": only_operand,
    "not": negate,
    "len": length,
    "print": sprint,
    "printf": sprintf,
    "println": sprintln,
}

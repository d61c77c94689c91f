"""What a function accepts. Go converts no argument, so an `int64` is not an `int`.

A function's annotations are its Go signature: `Any` takes everything, and `*values` is variadic.
"""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, signature
from typing import Any, NamedTuple, TypeAlias

from .nodes import Constant
from .strconv import fits
from .values import MISSING, TYPE_NAMES, GoError, List, Map, NilList, NilMap, Unsigned, type_of

Callee: TypeAlias = Callable[..., Any]


class Signature(NamedTuple):
    fixed: tuple[Any, ...]
    rest: Any
    """The type of any further arguments, or `None`."""


@cache
def signature_of(function: Callee, *, method: bool = False) -> Signature:
    parameters = list(signature(function, eval_str=True).parameters.values())[method:]
    fixed = tuple(each.annotation for each in parameters if each.kind is Parameter.POSITIONAL_OR_KEYWORD)
    rest = (each.annotation for each in parameters if each.kind is Parameter.VAR_POSITIONAL)
    return Signature(fixed, next(rest, None))


def checked(value: Any, wanted: Any) -> Any:
    """`value` as an argument of the type `wanted`."""
    if wanted is Any:
        return None if value is MISSING else value
    if type(value) is wanted:
        return value
    name = _name(wanted)
    if value is MISSING:
        if not _has_nil(wanted):
            raise GoError(f"invalid value; expected {name}")
        return NilMap() if wanted == Map else NilList() if wanted == List else None
    if (found := "interface {}" if value is None else type_of(value)) != name:
        raise GoError(f"wrong type for value; expected {name}; got {found}")
    return value


def literal(constant: Constant, wanted: Any) -> Any:
    """A constant has no type of its own: `2.0` will do for an `int`, and `5` for a duration."""
    value = constant.value
    if value is None:
        if not (wanted is Any or _has_nil(wanted)):
            raise GoError(f"cannot assign nil to {_name(wanted)}")
        return checked(MISSING, wanted)
    if wanted is Any or type(value) is wanted:
        if type(value) is int and fits(value) is None:
            raise GoError(f"{constant} overflows int")
        return value
    is_number = type(value) in (int, float)
    if wanted is float and is_number:
        return float(value)
    if wanted in (str, bool, float):
        raise GoError(f"expected {_name(wanted).removesuffix('64')}; found {constant}")
    if not (isinstance(wanted, type) and issubclass(wanted, int)):
        raise GoError(f"can't handle {constant} for arg of type {_name(wanted)}")
    unsigned = issubclass(wanted, Unsigned)
    if not is_number or value % 1 or fits(int(value)) is None or (unsigned and value < 0):
        raise GoError(f"expected {'unsigned ' * unsigned}integer; found {constant}")
    return wanted(value)


def _name(wanted: Any) -> str:
    return TYPE_NAMES.get(wanted) or wanted.go_type


def _has_nil(wanted: Any) -> bool:
    return _name(wanted).startswith(("map[", "[]", "*"))

"""Defaults, conditions and types."""

from typing import Any

from ..go.values import GoError, deep_equal, kind_of, type_of
from .registry import Functions

FUNCTIONS = Functions({"typeOf": type_of, "kindOf": kind_of, "deepEqual": deep_equal})
named = FUNCTIONS.named


@named("empty")
def is_empty(value: Any) -> bool:
    return not value


@named("default")
def default(fallback: Any, *given: Any) -> Any:
    return given[0] if given and given[0] else fallback


@named("coalesce")
def coalesce(*values: Any) -> Any:
    return next(filter(None, values), None)


@named("all")
def all_set(*values: Any) -> bool:
    return all(values)


@named("any")
def any_set(*values: Any) -> bool:
    return any(values)


@named("ternary")
def ternary(if_true: Any, if_false: Any, condition: bool) -> Any:
    return if_true if condition else if_false


@named("fail")
def fail(message: str) -> str:
    raise GoError(message)


@named("typeIs")
def type_is(name: str, value: Any) -> bool:
    return type_of(value) == name


@named("typeIsLike")
def type_is_like(name: str, value: Any) -> bool:
    return type_of(value) in (name, f"*{name}")


@named("kindIs")
def kind_is(name: str, value: Any) -> bool:
    return kind_of(value) == name

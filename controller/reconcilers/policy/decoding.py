"""Reads typed values from data that no API server has checked, the way Go's JSON library does."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")
Field = tuple[str | int, ...]
"""The keys and positions that lead to a value."""

_shape_of: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def decode(value: Any, model: type[T], unknown: Callable[[Field], None] = lambda path: None) -> T:
    """Field names match in any case, and `null` means unset. Raises `msgspec.ValidationError`."""
    return msgspec.convert(_respell(value, _shape_of(model), (), unknown), model)


def _respell(value: Any, shape: inspect.Type, path: Field, unknown: Callable[[Field], None]) -> Any:
    if isinstance(shape, inspect.Metadata):
        return _respell(value, shape.type, path, unknown)
    if isinstance(shape, inspect.UnionType):
        return _respell(value, shape.types[0], path, unknown)
    if isinstance(shape, inspect.ListType) and isinstance(value, list):
        return [_respell(item, shape.item_type, (*path, at), unknown) for at, item in enumerate(value)]
    if not (isinstance(shape, inspect.StructType) and isinstance(value, dict)):
        return value
    fields = {field.encode_name.lower(): field for field in shape.fields}
    respelt = {}
    for key, item in value.items():
        if (field := fields.get(key.lower())) is None:
            unknown((*path, key))
        elif item is not None:
            respelt[field.encode_name] = _respell(item, field.type, (*path, key), unknown)
    return respelt

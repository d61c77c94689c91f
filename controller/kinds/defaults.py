"""The defaults of typed resources: left out when encoded, and stated in the CRD."""

from functools import cache
from typing import Any

import msgspec
from msgspec.structs import FieldInfo, fields

from quiesce.controller.kinds.objects import to_plain


def is_filled_in(default: object) -> bool:
    """Whether a CRD states this default. Empty ones it leaves out: absent already means that."""
    return default not in (None, "", [], {}, (), msgspec.NODEFAULT, msgspec.UNSET)


def add_defaults(value: Any, plain: Any) -> None:
    """Put into `plain`, the JSON form of `value`, the defaults that the server would."""
    if isinstance(value, msgspec.Struct):
        for field in _fields_with_defaults(type(value)):
            inner = getattr(value, field.name)
            if field.encode_name not in plain and is_filled_in(inner):
                plain[field.encode_name] = to_plain(inner)
            if field.encode_name in plain:
                add_defaults(inner, plain[field.encode_name])
    elif isinstance(value, list | tuple):
        for inner, item in zip(value, plain, strict=True):
            add_defaults(inner, item)
    elif isinstance(value, dict):
        for key in value.keys() & plain.keys():
            add_defaults(value[key], plain[key])


@cache
def _fields_with_defaults(model: type[msgspec.Struct]) -> list[FieldInfo]:
    """The fields that have a default, or hold one at some depth. Long lists seldom do, and are not walked."""

    def holds_one(field: FieldInfo) -> bool:
        _, parts = msgspec.json.schema_components([field.type])
        inner = (each for part in parts.values() for each in part.get("properties", {}).values())
        return any(is_filled_in(each.get("default")) for each in inner)

    return [field for field in fields(model) if is_filled_in(field.default) or holds_one(field)]

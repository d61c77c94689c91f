"""The merge patch that sets parts of a status and leaves the rest alone."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from quiesce.controller.errors import InvalidObject
from quiesce.controller.kinds.defaults import add_defaults
from quiesce.controller.kinds.kind import Kind, versions_of
from quiesce.controller.kinds.objects import Object, to_plain
from quiesce.controller.writes.compare import replacement
from quiesce.controller.writes.conditions import Condition, merge_conditions


def status_patch(
    live: dict[str, Any] | None,
    status: msgspec.Struct | Mapping[str, Any] | None,
    conditions: Sequence[Condition],
    generation: int,
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The patch, and the live status as the caller's type sees it, to compare the patch with."""
    if status and isinstance(status, list | tuple | Condition):
        raise InvalidObject("a status is a dict or a Model: pass a list of conditions as `conditions=`")
    seen = live
    wanted: dict[str, Any] = to_plain(status or {})
    if wanted != status:  # it is typed, or may have typed parts
        add_defaults(status, wanted)
    if isinstance(status, msgspec.Struct):
        # Through the type, the fields that it lacks drop out.
        with suppress(msgspec.ValidationError):
            seen = live and _as_typed(msgspec.convert(live, type(status)), live)
        wanted = dict.fromkeys(set(status.__struct_encode_fields__) - {"conditions"}) | wanted
    patch = {name: replacement((seen or {}).get(name), value) for name, value in wanted.items()}
    if conditions:
        held = (live or {}).get("conditions")
        patch["conditions"] = merge_conditions(held or [], conditions, generation)
        seen = {**(seen or {}), "conditions": held}
    return patch, seen


def may_be_misspelt(kind: Kind[Any], patch: dict[str, Any]) -> bool:
    """Whether the server is to refuse a field that it does not know, and not drop it.

    One that the type has is no mistake: the CRD may just be older. Nor is what we add to a condition, which a
    kind that others define may lack.
    """
    model: Any = kind.model
    if model is Object:
        return "conditions" not in patch
    shape = _status_shape(model)
    if shape and not _has_unknown_field(
        patch | {"conditions": []} if "conditions" in patch else patch, shape
    ):
        return False
    return "conditions" not in patch or any(each.kind.model is model for each in versions_of(kind))


@cache
def _status_shape(model: Any) -> inspect.Type | None:
    fields = msgspec.structs.fields(model)
    return next((inspect.type_info(each.type) for each in fields if each.encode_name == "status"), None)


def _has_unknown_field(value: Any, shape: inspect.Type) -> bool:
    match shape, value:
        case inspect.Metadata(), _:
            return _has_unknown_field(value, shape.type)
        case inspect.UnionType(), dict() | list():
            return any(_has_unknown_field(value, each) for each in shape.types)
        case inspect.CollectionType(), list():
            return any(_has_unknown_field(item, shape.item_type) for item in value)
        case inspect.DictType(), dict():
            return any(_has_unknown_field(item, shape.value_type) for item in value.values())
        case inspect.StructType(), dict():
            known = {field.encode_name: field.type for field in shape.fields}
            named = ((name, item) for name, item in value.items() if item is not None)
            return any(name not in known or _has_unknown_field(item, known[name]) for name, item in named)
    return False


def _as_typed(status: msgspec.Struct, live: dict[str, Any]) -> dict[str, Any]:
    """An absent field counts as being at a default of zero or false, which Go leaves out, and at no other."""
    plain = to_plain(status)
    add_defaults(status, plain)
    return {
        name: value for name, value in plain.items() if name in live or not value or isinstance(value, dict)
    }

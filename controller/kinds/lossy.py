"""Refuses values that JSON would turn into something else, and that the server would then take."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec

from quiesce.controller.errors import InvalidObject
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.openapi import fields_of

Steps: TypeAlias = tuple[str, ...]

_BINARY = {("v1", "Secret"): "data", ("v1", "ConfigMap"): "binaryData"}
"""The only fields of bytes in the API groups that have no dot."""


def _refuse_lossy(kind: Kind[Any], value: Any, at: Steps = ()) -> None:
    """`value` is an object of `kind`, a merge patch of one, or its part at these steps."""
    for steps, leaf in _leaves(_with_bytes(value), at):
        if isinstance(leaf, float) and not math.isfinite(leaf):
            raise InvalidObject(f"{kind.kind}: {'.'.join(steps)} is {leaf}, which JSON cannot hold")
        if isinstance(leaf, bytes | bytearray) and steps and _is_text(kind, steps[0]):
            raise InvalidObject(
                f"{kind.kind}: {'.'.join(steps)} is bytes, and would be stored as base64: `.decode()` it"
            )


def refuse_lossy_object(kind: Kind[Any], obj: Any, manifest: dict[str, Any]) -> None:
    """The same, but quicker: it passes over the fields that came through whole into `manifest`."""
    for field, value in _with_bytes(obj).items():
        if value != manifest.get(field) and field != _BINARY.get(kind.gvk):
            _refuse_lossy(kind, value, (field,))


def refuse_lossy_patch(kind: Kind[Any], patch: Any) -> None:
    """For a merge patch, or the operations of a JSON Patch."""
    if not isinstance(patch, list | tuple):
        _refuse_lossy(kind, patch)
        return
    for each in patch:
        if isinstance(each, dict):
            _refuse_lossy(kind, each.get("value"), tuple(str(each.get("path")).split("/")[1:]))


def _with_bytes(value: Any) -> Any:
    return msgspec.to_builtins(value, builtin_types=(bytes, bytearray, msgspec.Raw), enc_hook=fields_of)


def _is_text(kind: Kind[Any], field: str) -> bool:
    """Whether it surely holds no bytes, at any depth."""
    return field == "metadata" or ("." not in kind.group and field != _BINARY.get(kind.gvk))


def _leaves(value: Any, steps: Steps) -> Iterator[tuple[Steps, Any]]:
    if isinstance(value, dict | list | tuple):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*steps, str(step)))
    else:
        yield steps, value

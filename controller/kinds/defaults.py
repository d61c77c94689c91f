"""The defaults of typed resources: left out when encoded, and stated in the CRD."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args, get_origin

import msgspec
from msgspec.structs import FieldInfo, fields

from quiesce.controller.errors import InvalidObject
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.foreign import refuse_pydantic
from quiesce.controller.kinds.objects import ObjectMeta, to_plain

_TIME = re.compile(rb'"\d{4}-\d\d-\d\d[T"]')


def is_filled_in(default: object) -> bool:
    """Whether a CRD states this default. Empty ones it leaves out: absent already means that."""
    return default not in (None, "", b"", [], {}, (), frozenset(), msgspec.NODEFAULT, msgspec.UNSET)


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


def refuse_unsent_defaults(patch: Any, plain: Any, live: Any) -> None:
    """Such a value may mean "set this default" or "leave this alone", and either guess can be wrong."""
    if path := next(_unsent_defaults(patch, plain, live), None):
        raise InvalidObject(
            f"a typed value in a patch leaves out its defaults, so {path} would not be set: "
            "patch with a dict of the fields to change, or use update"
        )


def _unsent_defaults(value: Any, plain: Any, live: Any, path: str = "") -> Iterator[str]:
    """The paths at which `plain`, the JSON form of a merge patch, leaves out a default that `live` does not have."""
    if not (isinstance(plain, dict) and isinstance(live, dict)):
        return
    if isinstance(value, msgspec.Struct):
        value = {field.encode_name: getattr(value, field.name) for field in _fields(type(value))}
    for name, inner in value.items() if isinstance(value, dict) else ():
        if name in plain:
            yield from _unsent_defaults(inner, plain[name], live.get(name), f"{path}{name}.")
        elif inner not in (None, msgspec.UNSET) and name in live and to_plain(inner) != live[name]:
            yield f"{path}{name}"


def factory_defaults(model: Any) -> dict[str, Any]:
    """What a CRD states of this struct's `default_factory` fields, in JSON form, by their names on the wire."""
    stated = {}
    for field in _fields(model):
        if field.default_factory is msgspec.NODEFAULT or not is_filled_in(value := field.default_factory()):
            continue
        if value != field.default_factory() or _TIME.search(wire.encode(value)):
            continue  # a random value or a time is no default for every object
        plain = to_plain(value)
        add_defaults(value, plain)
        # A struct of zero values is a placeholder, which may not even pass its own validation.
        if not (isinstance(value, msgspec.Struct) and isinstance(plain, dict)) or any(plain.values()):
            stated[field.encode_name] = plain
    return stated


def models_in(annotation: Any) -> list[Any]:
    """The structs that a value of this type can be or hold, at any depth."""
    found: dict[Any, None] = {}
    pending, aliases = [annotation], set()
    while pending:
        each = pending.pop()
        origin = get_origin(each) or each
        if not (isinstance(origin, type) and issubclass(origin, msgspec.Struct)):
            refuse_pydantic(origin)
            pending += get_args(each)
            # What a `NewType` or a `type` statement stands for. The latter may name itself.
            meaning = getattr(origin, "__supertype__", None) or getattr(origin, "__value__", None)
            if meaning and origin not in aliases:
                aliases.add(origin)
                pending.append(meaning)
        elif each not in found:
            found[each] = None
            pending += [field.type for field in _fields(each)]
    return list(found)


@cache
def _fields(model: Any) -> tuple[FieldInfo, ...]:
    # ObjectMeta's zero values stand for absence, also in a Pod template. They are nobody's defaults.
    return () if model is ObjectMeta else fields(model)


@cache
def _fields_with_defaults(model: type[msgspec.Struct]) -> list[FieldInfo]:
    """The fields that have a default, or hold one at some depth. Long lists seldom do, and are not walked."""

    def holds_one(field: FieldInfo) -> bool:
        return any(is_filled_in(each.default) for inner in models_in(field.type) for each in _fields(inner))

    return [field for field in _fields(model) if is_filled_in(field.default) or holds_one(field)]

"""Rules that the API server checks, written in CEL and attached with `Annotated`."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec

T = TypeVar("T")

VALIDATIONS = "x-kubernetes-validations"
_IMMUTABLE = "x-quiesce-immutable"
"""A mark that never reaches a CRD: the rules for it depend on where the field is."""
_RESERVED = {
    *("true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function", "if"),
    *("import", "let", "loop", "package", "namespace", "return", "var", "void", "while"),
}
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}

Immutable: TypeAlias = Annotated[T, msgspec.Meta(extra_json_schema={_IMMUTABLE: True})]
"""`Immutable[str]` is a field that cannot be changed, added or removed. In a status it can be added."""


def cel(rule: str, message: str = "", *, message_expression: str = "", field_path: str = "") -> msgspec.Meta:
    """A rule for a field, as in `Annotated[int, cel("self % 2 == 1", "must be odd")]`, or for `@resource(rules=)`.

    `message_expression` is CEL that gives the message, and `field_path` is the inner field to blame.
    """
    said = {"message": message, "messageExpression": message_expression, "fieldPath": field_path}
    stated = {"rule": rule} | {name: value for name, value in said.items() if value}
    return msgspec.Meta(extra_json_schema={VALIDATIONS: [stated]})


def has_rules(schema: dict[str, Any]) -> bool:
    return VALIDATIONS in schema or _IMMUTABLE in schema


def add_rules(schema: dict[str, Any], *rules: msgspec.Meta) -> None:
    for rule in rules:
        schema[VALIDATIONS] = [*schema.get(VALIDATIONS, ()), *(rule.extra_json_schema or {})[VALIDATIONS]]


def enforce_immutability(anchor: dict[str, Any], where: str = "", paired: bool = True) -> None:
    """Put rules in place of the marks of `Immutable`. Raises `TypeError` where none can hold.

    The server runs a rule with `oldSelf` only if its field is in both the old and the new object. So a rule on
    the `anchor` (the root, or an item of a list or map) keeps an optional field from going and coming back.
    `paired` says whether the server can find the anchor's old value.
    """
    for path, schema, always_there in _fields(anchor, (), True):
        place = ".".join((where, *path))
        if schema.pop(_IMMUTABLE, False):
            if not paired:
                raise TypeError(f"{place} is Immutable inside a list whose items have no keys: mark the list")
            if "type" not in schema and "x-kubernetes-int-or-string" not in schema:
                raise TypeError(f"{place} is Immutable, and CEL cannot compare a field of no single type")
            add_rules(schema, cel("self == oldSelf", "is immutable"))
            if not always_there:
                add_rules(anchor, _presence(path, may_be_added=f"{place}.".startswith(".status.")))
        if "items" in schema:
            keyed = schema.get("x-kubernetes-list-type") == "map"
            enforce_immutability(schema["items"], f"{place}[]", paired and keyed)
        elif "additionalProperties" in schema:
            enforce_immutability(schema["additionalProperties"], f"{place}[]", paired)


def _fields(
    schema: dict[str, Any], path: tuple[str, ...], always_there: bool
) -> Iterator[tuple[tuple[str, ...], dict[str, Any], bool]]:
    """`schema`, and each field below it that is in no list or map."""
    yield path, schema, always_there
    for name, inner in schema.get("properties", {}).items():
        certain = name in schema.get("required", ()) or "default" in inner
        yield from _fields(inner, (*path, name), always_there and certain)


def _presence(path: tuple[str, ...], may_be_added: bool) -> msgspec.Meta:
    def has(root: str) -> str:
        steps = [root, *map(_escaped, path)]
        return " && ".join(f"has({'.'.join(steps[: end + 1])})" for end in range(1, len(steps)))

    was, now = has("oldSelf"), has("self")
    rule = f"!({was}) || ({now})" if may_be_added else f"({was}) == ({now})"
    return cel(rule, "is immutable", field_path="".join(f"['{n}']" if "." in n else f".{n}" for n in path))


def _escaped(name: str) -> str:
    """A field's name as the API server spells it in CEL."""
    return f"__{name}__" if name in _RESERVED else re.sub(r"__|[-./]", lambda found: _ESCAPES[found[0]], name)

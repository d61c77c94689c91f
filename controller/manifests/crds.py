"""CustomResourceDefinitions, generated from typed resources."""

import re
from typing import Any

import msgspec

from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.builtin import CustomResourceDefinition
from quiesce.controller.kinds.defaults import is_filled_in
from quiesce.controller.kinds.kind import Definition, KindLike, as_kind, versions_of
from quiesce.controller.kinds.objects import Object

Schema = dict[str, Any]

_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
_UNSUPPORTED = ("title", "$ref", "anyOf", "discriminator", "propertyNames", "prefixItems", "uniqueItems")
_TYPES = {str: "string", bool: "boolean", int: "integer"}
_SCALARS = ("string", "integer", "number", "boolean")


def crd_of(kind: KindLike[Any]) -> Object:
    """The CRD of a typed resource, with every version that has been declared for its kind."""
    kind = as_kind(kind)
    versions = sorted(versions_of(kind), key=lambda each: each.kind.version)
    stored = [each for each in versions if each.storage]
    if len(stored) != 1:
        raise ConfigError(
            f"{kind.kind} needs exactly one @resource class with storage=True, not {len(stored)}"
        )
    main = stored[0]
    names: dict[str, Any] = {"kind": kind.kind, "listKind": f"{kind.kind}List"}
    names |= {"plural": main.kind.plural, "singular": kind.kind.lower()}
    names |= {k: list(v) for k, v in (("shortNames", main.short_names), ("categories", main.categories)) if v}
    return CustomResourceDefinition.new(
        f"{main.kind.plural}.{kind.group}",
        metadata=main.labels and {"labels": main.labels},
        spec={
            "group": kind.group,
            "names": names,
            "scope": "Namespaced" if main.namespaced else "Cluster",
            "versions": [_version(each) for each in versions],
        },
    )


def _version(definition: Definition) -> dict[str, Any]:
    try:
        (root,), parts = msgspec.json.schema_components([definition.kind.model], ref_template="{name}")
    except TypeError as error:
        raise ConfigError(f"{definition.kind!r} has no schema: {error}") from None
    schema = _structural(root, parts, ())
    identity = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
    schema["properties"] = identity | schema["properties"] | {"metadata": {"type": "object"}}
    version = {"name": definition.kind.version, "served": True, "storage": definition.storage}
    version["schema"] = {"openAPIV3Schema": schema}
    if definition.deprecated:
        version["deprecated"] = True
    if "status" in schema["properties"]:
        version["subresources"] = {"status": {}}
    if definition.columns:
        version["additionalPrinterColumns"] = [
            *({"name": n, "jsonPath": p, "type": _type_at(schema, p)} for n, p in definition.columns.items()),
            {"name": "Age", "jsonPath": ".metadata.creationTimestamp", "type": "date"},
        ]
    return version


def _structural(source: Schema, parts: dict[str, Schema], within: tuple[str, ...]) -> Schema:
    """JSON Schema as Kubernetes takes it: no references, and one type for each field."""
    schema = {name: value for name, value in source.items() if name not in _UNSUPPORTED}
    if not is_filled_in(schema.get("default")):
        schema.pop("default", None)
    if name := source.get("$ref"):
        inner = (
            {"type": "object", **_ANYTHING}
            if name in within
            else _structural(parts[name], parts, (*within, name))
        )
        return inner | schema
    if "anyOf" in source:
        options = [_structural(each, parts, within) for each in source["anyOf"] if each.get("type") != "null"]
        if {each.get("type") for each in options} == {"integer", "string"}:
            return {"x-kubernetes-int-or-string": True} | schema
        return (options[0] if len(options) == 1 else _ANYTHING) | schema
    if "enum" in schema:
        schema["enum"] = [value for value in schema["enum"] if value is not None]
        schema.setdefault("type", _TYPES[type(schema["enum"][0])])
    for bound in ("Minimum", "Maximum"):
        if f"exclusive{bound}" in schema:
            schema |= {bound.lower(): schema[f"exclusive{bound}"], f"exclusive{bound}": True}
    if schema.pop("contentEncoding", None):
        schema["format"] = "byte"
    if not schema.get("required"):
        schema.pop("required", None)
    if schema.get("type") == "array":
        schema["items"] = _structural(schema.get("items") or {}, parts, within)
        if source.get("uniqueItems") and schema["items"].get("type") in _SCALARS:
            schema["x-kubernetes-list-type"] = "set"
    elif "properties" in schema:
        schema["properties"] = {k: _structural(v, parts, within) for k, v in schema["properties"].items()}
        schema.pop("additionalProperties", None)
    elif "additionalProperties" in schema:
        schema["additionalProperties"] = _structural(schema["additionalProperties"], parts, within)
    elif schema.get("type", "object") == "object":
        schema |= _ANYTHING
    return schema


def _type_at(schema: Schema, path: str) -> str:
    for name in re.sub(r"\[.*?\]", "", path).strip(".").split("."):
        schema = schema.get("items", schema).get("properties", {}).get(name, {})
    if schema.get("format") == "date-time":
        return "date"
    return str(schema["type"]) if schema.get("type") in _SCALARS else "string"

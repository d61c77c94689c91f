"""CustomResourceDefinitions, generated from typed resources."""

import re
from typing import Any

from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.builtin import CustomResourceDefinition
from quiesce.controller.kinds.kind import Definition, KindLike, as_kind, versions_of
from quiesce.controller.kinds.objects import Object
from quiesce.controller.manifests.schemas import SCALARS, Schema, schema_of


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
        schema = schema_of(definition.kind.model)
    except TypeError as error:
        raise ConfigError(f"{definition.kind!r} has no schema: {error}") from None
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


def _type_at(schema: Schema, path: str) -> str:
    for name in re.sub(r"\[.*?\]", "", path).strip(".").split("."):
        schema = schema.get("items", schema).get("properties", {}).get(name, {})
    if schema.get("format") == "date-time":
        return "date"
    return str(schema["type"]) if schema.get("type") in SCALARS else "string"

"""The part of an OpenAPI v3 schema that decides a Python type."""

import msgspec
from msgspec import field


class GroupVersionKind(msgspec.Struct, frozen=True):
    group: str
    version: str
    kind: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


class Schema(msgspec.Struct, rename="camel"):
    type: str | None = None
    format: str | None = None
    nullable: bool | None = None
    properties: "dict[str, Schema] | None" = None
    additional_properties: "Schema | bool | None" = None
    items: "Schema | None" = None
    all_of: "list[Schema] | None" = None
    ref: str | None = field(default=None, name="$ref")
    int_or_string: bool | None = field(default=None, name="x-kubernetes-int-or-string")
    embedded_resource: bool | None = field(default=None, name="x-kubernetes-embedded-resource")
    preserve_unknown_fields: bool | None = field(default=None, name="x-kubernetes-preserve-unknown-fields")
    kinds: list[GroupVersionKind] = field(default_factory=list, name="x-kubernetes-group-version-kind")

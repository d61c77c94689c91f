"""The source of one module of typed kinds.

Every field is optional and defaults to `None`, so that an object says only what its author set: an apply claims
no more, and may be partial. Enums are plain strings, since a newer server may have more values.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from quiesce.controller.codegen.names import attribute_name, class_name, literal, unused
from quiesce.controller.codegen.schema import GroupVersionKind, Schema
from quiesce.controller.kinds.objects import Resource

API = "quiesce.controller"

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_IMPORTED_CLASSES = {"Any", "Model", "ObjectMeta", "Resource"}
_USED_IN_CLASSES = {*_SCALARS.values(), "bytes", "datetime", "dict", "list", "msgspec", "self", "mro"}
_HEAD = ("apiVersion", "kind", "metadata")
_PLAIN_CAMEL = re.compile(r"[a-z]+(?:[A-Z][a-z]+)*")
_UNNAMEABLE = re.compile(r'["\\\x00-\x1f]')
"""msgspec has no field with these in its name."""


@dataclass(frozen=True)
class Served:
    """How the API server serves a kind."""

    gvk: GroupVersionKind
    plural: str
    namespaced: bool


class Module:
    """`names` are those of the classes that the caller will add. `resolve` gives the type for a `$ref`."""

    def __init__(self, names: Iterable[str], resolve: Callable[[str], str] | None = None) -> None:
        self.left_out: list[str] = []
        """The fields that no class can have."""
        self._given = set(names)
        self._taken = self._given | _IMPORTED_CLASSES
        self._resolve = resolve
        self._imports: defaultdict[str, set[str]] = defaultdict(set)
        self._classes: list[str] = []
        self._renames = False

    def add_kind(self, name: str, schema: Schema, served: Served) -> None:
        arguments = [literal(served.gvk.api_version)]
        if name != served.gvk.kind:
            arguments.append(f"kind={literal(served.gvk.kind)}")
        if served.plural:
            arguments.append(f"plural={literal(served.plural)}")
        if not served.namespaced:
            arguments.append("namespaced=False")
        decorator = f"@{self.imported(API, 'resource')}({', '.join(arguments)}, crd=False)"
        own = {field: each for field, each in (schema.properties or {}).items() if field not in _HEAD}
        if schema.preserve_unknown_fields:
            own = {"spec": Schema(), "status": Schema()} | own
        body = self._class(name, "Resource", own, dir(Resource))
        self._classes.append(f"{decorator}\n{body}")

    def add_model(self, name: str, schema: Schema) -> None:
        self._classes.append(self._class(name, "Model", schema.properties or {}, ()))

    def imported(self, module: str, name: str) -> str:
        """Import `name`, and return what it is called here: a kind may be named `Model`."""
        local = f"_{name}" if name in self._given else name
        self._imports[module].add(name if local == name else f"{name} as {local}")
        return local

    def type_of(self, schema: Schema, name: str) -> str:
        """An annotation. If it needs a new class, that is called `name`."""
        refs = [each.ref for each in (schema, *(schema.all_of or ())) if each.ref]
        if refs and self._resolve:
            return self._resolve(refs[0])
        if schema.int_or_string:
            return "int | str"
        if schema.type == "string" and schema.format == "date-time":
            return self.imported("datetime", "datetime")
        if schema.type == "string" and schema.format == "byte":
            return "bytes"
        if schema.type in _SCALARS:
            return _SCALARS[schema.type]
        if schema.type == "array":
            return f"list[{self._item_type(schema.items, name)}]"
        if schema.type != "object":
            return self.imported("typing", "Any")
        if not schema.properties or schema.embedded_resource:
            return f"dict[str, {self._item_type(schema.additional_properties, name)}]"
        name = unused(name, self._taken)
        self._taken.add(name)
        self.add_model(name, schema)
        return name

    def source(self, docstring: str) -> str:
        def imports(ours: bool) -> str:
            return "\n".join(
                f"from {module} import {', '.join(sorted(names))}"
                for module, names in sorted(self._imports.items())
                if module.startswith(API) == ours
            )

        head = [f'"""{docstring}"""', "from __future__ import annotations"]
        head += [imports(ours=False), "import msgspec" if self._renames else "", imports(ours=True)]
        return "\n\n\n".join(["\n\n".join(filter(None, head)), *self._classes]) + "\n"

    def _item_type(self, schema: Schema | bool | None, name: str) -> str:
        if not isinstance(schema, Schema):
            return self.imported("typing", "Any")
        return self.type_of(schema, name) + (" | None" if schema.nullable else "")

    def _class(self, name: str, base: str, properties: dict[str, Schema], inherited: Iterable[str]) -> str:
        taken, lines = {*_USED_IN_CLASSES, *inherited}, []
        # Plain names go first, so that `fooBar` is `foo_bar` also beside a `foo-bar`.
        for field in sorted(properties, key=lambda each: (not each.isalnum(), each)):
            if _UNNAMEABLE.search(field):
                self.left_out.append(f"{literal(field)} of {name}")
                continue
            attribute = unused(attribute_name(field), taken)
            taken.add(attribute)
            default = "None"
            if not _PLAIN_CAMEL.fullmatch(field) or attribute != attribute_name(field):
                default, self._renames = f"msgspec.field(default=None, name={literal(field)})", True
            annotation = self.type_of(properties[field], name + class_name(field))
            lines.append(f"    {attribute}: {annotation} | None = {default}")
        return "\n".join(
            [f"class {name}({self.imported(API, base)}, kw_only=True):", *(lines or ["    pass"])]
        )

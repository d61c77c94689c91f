"""A module of typed kinds for anybody's CRDs."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import field

from quiesce.controller.codegen.module import Module, Served
from quiesce.controller.codegen.names import class_name, unused
from quiesce.controller.codegen.schema import GroupVersionKind, Schema
from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.builtin import CustomResourceDefinition
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import Model, Object, group_of

MAX_DEPTH = 100
"""Python's parser gives up on an annotation at twice this."""

_Label = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?\Z")]


class _Validation(Model):
    root: Schema = field(name="openAPIV3Schema")


class _Version(Model):
    name: str
    served: bool
    storage: bool
    schema: _Validation


class _Names(Model):
    kind: _Label
    plural: _Label


class _Spec(Model):
    group: str
    names: _Names
    scope: Literal["Namespaced", "Cluster"]
    versions: list[_Version]


class _Crd(Model):
    spec: _Spec


def is_crd(manifest: dict[str, Any]) -> bool:
    return f"{manifest['kind']}.{group_of(manifest['apiVersion'])}" == CustomResourceDefinition.group_kind


def module_for(crds: Iterable[dict[str, Any]]) -> Module:
    """A class for each served version. The stored one is named for its kind, and the others as `KindV1beta1`."""
    specs: dict[tuple[str, str], _Spec] = {}
    for crd in map(Object, crds):
        spec = _read(crd)
        if specs.setdefault((spec.names.kind, spec.group), spec) != spec:
            raise ConfigError(f"the CRD {crd.name} is given twice, and the two differ: pass one")
    versions = [each for _, spec in sorted(specs.items()) for each in _served(spec)]
    if not versions:
        raise ConfigError("these CRDs serve no version")
    kinds: dict[str, tuple[Schema, Served]] = {}
    for name, schema, served in versions:
        if any(kind == served.gvk.kind and group != served.gvk.group for kind, group in specs):
            name += class_name(served.gvk.group)
        kinds[unused(name, kinds)] = schema, served
    module = Module(kinds)
    for name, (schema, served) in kinds.items():
        module.add_kind(name, schema, served)
    return module


def _read(crd: Object) -> _Spec:
    try:
        if crd["apiVersion"] != CustomResourceDefinition.api_version:
            raise ConfigError(
                f"it is {crd['apiVersion']}, and only {CustomResourceDefinition.api_version} is read"
            )
        spec = msgspec.convert(crd, _Crd).spec
        for version in spec.versions:
            Kind(f"{spec.group}/{version.name}", spec.names.kind)  # or the module would fail on import
            _check_depth(version.schema.root, 0)
    except (msgspec.ValidationError, ConfigError) as error:
        raise ConfigError(f"the CRD {crd.name or 'with no name'}: {error}") from None
    return spec


def _check_depth(schema: Schema, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ConfigError(f"its schema is nested more than {MAX_DEPTH} levels deep")
    for each in (*(schema.properties or {}).values(), schema.items, schema.additional_properties):
        if isinstance(each, Schema):
            _check_depth(each, depth + 1)


def _served(spec: _Spec) -> Iterator[tuple[str, Schema, Served]]:
    versions = sorted((each for each in spec.versions if each.served), key=lambda each: not each.storage)
    for version in versions:
        name = class_name(spec.names.kind) + ("" if version is versions[0] else class_name(version.name))
        gvk = GroupVersionKind(spec.group, version.name, spec.names.kind)
        yield name, version.schema.root, Served(gvk, spec.names.plural, spec.scope == "Namespaced")

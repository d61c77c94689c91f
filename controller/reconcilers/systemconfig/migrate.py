"""Rewrites a SystemConfiguration manifest of any age as today's, and measures it."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

from quiesce.controller import LAST_APPLIED, InvalidObject, Model, Object, as_kind
from quiesce.controller.reconcilers.systemconfig import validation
from quiesce.controller.reconcilers.systemconfig.annotations import LIMIT, Saved, size_of
from quiesce.controller.reconcilers.systemconfig.computes import external_among
from quiesce.controller.reconcilers.systemconfig.resources import (
    DEFAULT_COOLDOWN,
    GROUP,
    ComputeAccess,
    ComputeNode,
    StorageNode,
    SystemConfiguration,
)
from quiesce.controller.reconcilers.systemconfig.versions import KIND, SpecV1alpha2, V1alpha2

MAX_STORED = 1536 * 1024
"""What etcd takes in one request, by default."""
MAX_LISTED = 10

_API_VERSION = re.compile(rf"{re.escape(GROUP)}/v1alpha[1-7]")
_SERVER_OWNED = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")
_ITEMS: dict[str, type[Model]] = {
    "spec": SpecV1alpha2,
    "storageNodes": StorageNode,
    "computesAccess": ComputeAccess,
    "computeNodes": ComputeNode,
    "externalComputeNodes": ComputeNode,
}
_FIELDS = {key: model.__struct_encode_fields__ for key, model in _ITEMS.items()} | {
    "": ("apiVersion", "kind", "metadata", "spec", "status")
}


@dataclass(frozen=True)
class Migration:
    manifest: Object
    report: list[str]


def migrate(source: dict[str, Any]) -> Migration:
    """Raises `InvalidObject` rather than guess at anything that might hold a compute."""
    if not _API_VERSION.fullmatch(source["apiVersion"]):
        raise InvalidObject(f"apiVersion is {source['apiVersion']!r}, not {GROUP}/v1alpha1 to v1alpha7")
    manifest = Object(_without_nulls({key: value for key, value in source.items() if key != "status"}))
    try:
        old = msgspec.convert(manifest, V1alpha2)  # it has the fields of every version
    except msgspec.ValidationError as error:
        hint = "; put it in quotes" * str(error).startswith("Expected `str`")
        raise InvalidObject(f"{error}{hint}") from None
    _refuse_unknown_fields(manifest)
    _clean_metadata(manifest)
    size_before = applied_size(manifest)

    listed = old.spec.external_compute_nodes + external_among(old.spec.compute_nodes, old.spec.storage_nodes)
    external = list(dict.fromkeys(compute.name for compute in listed))
    spec = manifest.setdefault("spec", {})
    spec.pop("computeNodes", None)
    if external:
        spec["externalComputeNodes"] = [{"name": name} for name in external]
    saved = Saved.take_from(manifest.annotations)
    if source["apiVersion"].endswith("/v1alpha1") and saved.cooldown != DEFAULT_COOLDOWN:
        spec.setdefault("portsCooldownInSeconds", saved.cooldown)
    if not manifest.annotations:
        manifest.metadata.pop("annotations", None)
    manifest["apiVersion"] = as_kind(SystemConfiguration).api_version
    return Migration(manifest, _report(manifest, size_before))


def applied_size(manifest: Object) -> int:
    """The bytes of annotations that the object has after `kubectl apply`, which keeps a copy in one."""
    metadata = {"namespace": "default", "annotations": {}} | manifest.metadata
    copy = msgspec.json.encode(manifest | {"metadata": metadata}).decode() + "\n"
    as_go_writes_it = re.sub("[<>&\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", copy)
    return size_of(manifest.annotations | {LAST_APPLIED: as_go_writes_it})


def _without_nulls(value: Any) -> Any:
    """To the API server, a key with nothing after it is absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _refuse_unknown_fields(part: dict[str, Any], key: str = "", path: str = "") -> None:
    """The API server would drop one, and with it the computes in a misspelt or misplaced list."""
    for name, value in part.items():
        if name not in _FIELDS[key]:
            raise InvalidObject(f"{path}{name} is no field of a {KIND}: expected {', '.join(_FIELDS[key])}")
        if name == "spec":
            _refuse_unknown_fields(value, name, "spec.")
        elif name in _FIELDS:
            for place, item in enumerate(value):
                _refuse_unknown_fields(item, name, f"{path}{name}[{place}].")


def _clean_metadata(manifest: Object) -> None:
    """Drop what `kubectl get` adds, so that an exported object can be applied again."""
    for name in _SERVER_OWNED:
        manifest.metadata.pop(name, None)
    manifest.annotations.pop(LAST_APPLIED, None)


def _report(manifest: Object, size_before: int) -> list[str]:
    spec = msgspec.convert(manifest, SystemConfiguration).spec
    computes, external = len(spec.computes()), len(spec.external_compute_nodes)
    size = applied_size(manifest)
    lines = [
        f"{computes:,} computes ({computes - external:,} attached, {external:,} external) "
        f"and {len(spec.storage_nodes):,} storage nodes",
        f"`kubectl apply` would need {size:,} bytes of annotations (before: {size_before:,}), "
        f"which is {size / LIMIT:.0%} of the limit of {LIMIT:,} (256 KiB)",
    ]
    if size > LIMIT:
        lines.append(
            f"That is {size - LIMIT:,} bytes over. Use `kubectl apply --server-side`, or `kubectl create` and "
            "`kubectl replace`: they keep no copy in an annotation"
        )
    if size > MAX_STORED:
        lines.append("It is also over the 1.5 MiB that etcd takes by default: raise its --max-request-bytes")
    faults = list(validation.faults(spec))
    lines += [f"Invalid: {f.field} is {f.value!r}: {f.message}" for f in faults[:MAX_LISTED]]
    if len(faults) > MAX_LISTED:
        lines.append(f"Invalid: {len(faults) - MAX_LISTED:,} more fields")
    return lines + [f"Warning: {warning}" for warning in validation.warnings(spec)]

"""From what a reconciler passes to what is sent."""

from typing import Any

from quiesce.controller.api.discovery import APIResource
from quiesce.controller.errors import InvalidObject
from quiesce.controller.kinds.objects import PartialObject
from quiesce.controller.kinds.rebase import spelled_out


def whole_manifest(obj: Any, resource: APIResource, default_namespace: str) -> dict[str, Any]:
    """A copy of `obj` to create or apply. A typed object's defaults are a part of what it asks for."""
    if isinstance(obj, PartialObject):
        raise InvalidObject(
            f"only the metadata of {resource.kind} {obj.key} was read, so it cannot be written as a whole: "
            "update or patch it"
        )
    manifest = spelled_out(obj)
    manifest["apiVersion"] = resource.api_version  # in place of `group/*`
    metadata = manifest["metadata"] = manifest.get("metadata") or {}
    if not resource.namespaced:
        metadata.pop("namespace", None)
    elif not metadata.get("namespace"):
        if not default_namespace:
            raise InvalidObject(f"{resource.kind} {metadata.get('name')!r} needs a namespace")
        metadata["namespace"] = default_namespace
    return manifest

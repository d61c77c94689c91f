"""What a configuration asks of its Storage objects."""

from collections.abc import Mapping
from typing import Any

from quiesce.controller import as_label_value, is_label_value, is_object_name
from quiesce.controller.reconcilers.systemconfig.resources import (
    GROUP,
    ResourceError,
    Storage,
    SystemConfiguration,
)

TYPE_LABEL = f"{GROUP}/storage"
DRIVER_FINALIZER = "nnf.cray.hpe.com/nnf_systemconfiguration"
MAX_REPORTED = 10


def owner_labels(config: SystemConfiguration) -> dict[str, str]:
    name = as_label_value(config.name)
    owner = {"kind": "SystemConfiguration", "name": name, "namespace": config.namespace, "uid": config.uid}
    return {f"{GROUP}/owner.{field}": value for field, value in owner.items()}


def wanted_types(config: SystemConfiguration) -> dict[str, str]:
    """The type of each Storage, by name. Of a name that is repeated, the last entry counts."""
    return {node.name: node.type for node in config.spec.storage_nodes}


def unfit(name: str, node_type: str) -> str | None:
    """Why the server would refuse this node's Storage. Known here, it costs no write on each restart."""
    if not is_object_name(name):
        return "the name is not a lower-case DNS subdomain"
    if not is_label_value(node_type):
        return f"the type {node_type[:80]!r} cannot be the value of a label"
    return None


def rival(storage: Storage, config: SystemConfiguration) -> str | None:
    """The other object that controls `storage`. An earlier configuration of the same name is none."""
    for owner in storage.metadata.owner_references:
        if owner.controller and (owner.kind, owner.name) != ("SystemConfiguration", config.name):
            return f"{owner.kind} {owner.name}"
    return None


def is_as_wanted(storage: Storage, labels: Mapping[str, str], config: SystemConfiguration) -> bool:
    owned = any(owner.controller and owner.uid == config.uid for owner in storage.metadata.owner_references)
    return owned and labels.items() <= storage.labels.items()


def status_changes(
    config: SystemConfiguration, failures: Mapping[str, str], complete: bool
) -> dict[str, Any]:
    """The fields of the status that are ours, and have to change. It is ready once every Storage exists."""
    status, ready = config.status, complete and not failures
    if DRIVER_FINALIZER in config.finalizers:
        # A storage driver has more to do, and says itself when it is done. The schema needs a first value.
        ready = bool(status and status.ready)
    wanted = {"ready": ready, "error": _error_of(failures)}
    return {field: value for field, value in wanted.items() if not status or getattr(status, field) != value}


def _error_of(failures: Mapping[str, str]) -> ResourceError | None:
    """Failures are listed by name, so that the text does not depend on timing."""
    if not failures:
        return None
    listed = [f"Storage {name}: {failures[name]}" for name in sorted(failures)[:MAX_REPORTED]]
    if len(failures) > MAX_REPORTED:
        listed.append(f"and {len(failures) - MAX_REPORTED} more")
    return ResourceError("; ".join(listed), "Internal", "Minor")

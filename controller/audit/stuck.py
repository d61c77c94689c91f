"""Finds objects that stay in deletion."""

from datetime import datetime
from typing import NamedTuple

from quiesce.controller.audit.findings import Finding, Subject
from quiesce.controller.audit.managers import owners_of
from quiesce.controller.kinds import wire

_HELD = "see why the finalizer's controller is failing; remove the finalizer by hand only if that is gone for good"
_NOT_EMPTY = "see what is left in the namespace: its `status.conditions` say"
_UNCONFIRMED = "no finalizer holds it: see whether its node's kubelet is running"


class Deletion(NamedTuple):
    due: float
    """When its grace period ended, in seconds since the epoch."""
    finding: Finding
    """What to report if it stays."""


def deletion_of(subject: Subject, raw: bytes) -> Deletion | None:
    if b'"deletionTimestamp"' not in raw or not (due := (meta := wire.meta_of(raw)).deletion_timestamp):
        return None
    obj = wire.decode(raw)
    steps, finalizers, cure = ("metadata", "finalizers"), meta.finalizers, _HELD
    if not finalizers and subject.kind.gvk == ("v1", "Namespace"):
        steps, finalizers, cure = ("spec", "finalizers"), obj["spec"].get("finalizers", []), _NOT_EMPTY
    elif not finalizers:
        steps, cure = ("metadata", "deletionTimestamp"), _UNCONFIRMED
    finding = subject.finding(
        "stuck", ".".join(steps), owners_of(obj, steps), cure, finalizers=tuple(sorted(finalizers))
    )
    return Deletion(datetime.fromisoformat(due).timestamp(), finding)

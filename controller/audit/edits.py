"""What one write did to an object, and who sent it."""

import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from quiesce.controller.audit import managers
from quiesce.controller.audit.findings import general
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import LAST_APPLIED
from quiesce.controller.writes.classify import Difference, classify, content, differences

HEARTBEATS = {
    ("", "Node"): {"status.conditions[].lastHeartbeatTime"},
    ("", "Event"): {"count", "lastTimestamp", "series.count", "series.lastObservedTime"},
    ("events.k8s.io", "Event"): {
        *("deprecatedCount", "deprecatedLastTimestamp", "series.count", "series.lastObservedTime")
    },
    ("coordination.k8s.io", "Lease"): {"spec.renewTime"},
    ("coordination.k8s.io", "LeaseCandidate"): {"spec.pingTime", "spec.renewTime"},
    ("batch", "CronJob"): {"status.lastScheduleTime", "status.lastSuccessfulTime"},
}
"""Fields whose job is to move, by group and kind."""
HEARTBEAT_ANNOTATIONS = {
    "cluster-autoscaler.kubernetes.io/last-updated",
    "control-plane.alpha.kubernetes.io/leader",
    "endpoints.kubernetes.io/last-change-trigger-time",
    "kubectl.kubernetes.io/restartedAt",
}


class Edit(NamedTuple):
    type: Literal["reordered", "timestamp", "changed"]
    """The gravest kind of difference."""
    differences: list[Difference]
    """Those of that kind."""
    manager: str
    result: dict[str, Any]


def edit_between(kind: Kind[Any], old: dict[str, Any], new: dict[str, Any]) -> Edit | None:
    """`None` for a heartbeat, and for a write that shows nothing."""
    found = [leaf for each in differences(content(old), content(new)) for leaf in _leaves(each)]
    manager = sys.intern(managers.writer_of(old, new, found))
    if not found and classify(managers.entries(old), managers.entries(new))[0] in ("timestamp", "reordered"):
        # An apply that changes nothing can still move its own time, and the entries are sorted by time.
        found = [Difference("timestamp", ("metadata", "managedFields"), None, None)]
    # kubectl's copy of the manifest changes along with whatever the manifest changes.
    found = [each for each in found if each.steps[-1] != LAST_APPLIED] or found
    found = [each for each in found if not _is_heartbeat(kind, each)]
    for type in ("changed", "reordered", "timestamp"):
        if gravest := [each for each in found if each.type == type]:
            return Edit(type, gravest, manager, new)
    return None


def _leaves(difference: Difference) -> Iterator[Difference]:
    """A map that came or went, as its fields: the server drops `labels` along with the last label."""
    _, steps, old, new = difference
    whole = old if new is None else new if old is None else None
    if not (whole and isinstance(whole, dict)):
        yield difference
        return
    for name in whole:
        yield from _leaves(Difference("changed", (*steps, name), old and old[name], new and new[name]))


def _is_heartbeat(kind: Kind[Any], difference: Difference) -> bool:
    if difference.steps[-2:-1] == ("annotations",):
        return difference.steps[-1] in HEARTBEAT_ANNOTATIONS
    beats = HEARTBEATS.get((kind.group, kind.kind))
    return beats is not None and general(difference.path) in beats

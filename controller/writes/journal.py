"""What one reconcile has written."""

from collections.abc import Container, Sequence
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import field

from quiesce.controller.cache.tracking import Change
from quiesce.controller.kinds.objects import AnyObject, Object
from quiesce.controller.writes.classify import Difference

Target: TypeAlias = tuple[str, str]
"""An object's `Kind.group`, after its cluster if that is not our own, and its key."""
Attempt: TypeAlias = tuple[str, str, str, str, str]
"""A write's outcome, `Kind.group` and key; and if it landed, its verb and the version that it made."""

KEEP_VERSIONS = 64


class Landed(msgspec.Struct, gc=False):
    """A write that the server carried out, whether or not it changed anything."""

    change: Change
    verb: Literal["create", "edit", "delete"]
    edits: Sequence[Difference] = ()
    """The first few, and only for a target that the key has written lately."""
    managed_fields: Sequence[dict[str, Any]] = ()
    """As they were before those edits."""
    cluster: str = ""

    @property
    def target(self) -> Target:
        return self.cluster + self.change.kind, self.change.key


class Journal(msgspec.Struct):
    written_lately: Container[Target] = ()
    applied: dict[Target, int] | None = None
    """Fingerprints of applies that the server rewrites. They pass from one reconcile of a key to the next."""
    landed: list[Landed] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    refused: int = 0
    """Requests that were sent and did not land."""
    changed: bool = False
    events: list[Object] = field(default_factory=list)
    successors: dict[tuple[str, str], str] = field(default_factory=dict)
    """For a UID and version, the version that a write of ours, and nothing else, made of it."""
    kept: set[Target] | None = None
    """What it has applied, if its controller prunes."""
    deleted: set[Target] = field(default_factory=set)

    def latest(self, obj: AnyObject) -> str:
        """The version that `obj` has now, unless somebody else wrote it. Our own writes are no conflict."""
        version = obj.resource_version
        while (obj.uid, version) in self.successors:
            version = self.successors[obj.uid, version]
        return version

    def trim(self, attempts: int) -> None:
        """For a run that never ends: forget all but its last attempts, and the versions that it may still name."""
        self.changed, self.applied = False, None
        self.landed.clear()
        del self.attempts[:-attempts]
        self.deleted.clear()
        if len(self.successors) > 4 * KEEP_VERSIONS:
            # The oldest stay too: a daemon often goes on writing to the `obj` that it was given.
            steps, latest = list(self.successors), dict(self.successors)
            for uid, version in reversed(steps):
                latest[uid, version] = latest.get((uid, latest[uid, version]), latest[uid, version])
            self.successors = {each: latest[each] for each in steps[:KEEP_VERSIONS] + steps[-KEEP_VERSIONS:]}

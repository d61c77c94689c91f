"""What a controller's finalizer asks for: it turns on whether the object has it, and whether the object is leaving.

An object leaves by being deleted, or by no longer matching the controller's selector. Several copies of an
operator may share one finalizer, each with a selector of its own. So where objects can leave a selector, the
finalizer is stored under a field manager that names that selector, and each copy cleans up only after its own.
"""

from dataclasses import replace
from datetime import UTC, datetime
from enum import Enum, auto
from hashlib import sha256
from typing import Any

from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import AnyObject
from quiesce.controller.kinds.selectors import EVERYTHING
from quiesce.controller.runtime.controller import Controller

MARK = "/selector-"
OTHER_SELECTOR_WAIT = 600.0
"""Seconds for which a deletion is left to the copy whose selector stored the finalizer. There may be none any more."""


class Step(Enum):
    ADD = auto()
    """Store it, and then reconcile."""
    RECONCILE = auto()
    CLEAN_UP = auto()
    """And then remove it."""
    NOTHING = auto()


def holders_of(controller: Controller[Any]) -> Kind[Any] | None:
    """Where to find objects that have left the controller's selector with its finalizer, if any can."""
    kind = controller.kind
    if not (controller.finalizer and kind.scope.can_be_left):
        return None
    placed = controller.partition_by or controller.shard_key  # by their content
    scope = replace(kind.scope, labels=EVERYTHING, fields="", finalizer=controller.finalizer[0])
    return kind.scoped(scope) if placed else kind.scoped(scope).metadata_only()


class Finalizer:
    def __init__(self, name: str, controller: Controller[Any]) -> None:
        scope = controller.kind.scope
        digest = sha256(f"{scope.labels};{scope.fields}".encode()).hexdigest()[:8]
        self.name = name
        self.manager = f"{controller.name}{MARK}{digest}" if scope.can_be_left else ""
        """Its field manager, if it needs one of its own."""
        self._controller = controller.name
        self._quoted = wire.encode(self.manager)

    def step(self, obj: AnyObject, raw: bytes) -> Step:
        """For an object in the selector."""
        if obj.deleting:
            return Step.CLEAN_UP if self.name in obj.finalizers else Step.NOTHING
        stored = self.name in obj.finalizers and (not self.manager or self._quoted in raw)
        return Step.RECONCILE if stored else Step.ADD

    def wait_outside(self, raw: bytes) -> float | None:
        """For an object outside the selector: the seconds until it is to be cleaned up, or `None` for never."""
        metadata = wire.decode(wire.only_metadata(raw))["metadata"]
        if self.name not in metadata.get("finalizers", ()):
            return None
        marked = {
            entry["manager"]
            for entry in metadata.get("managedFields", ())
            if MARK in entry.get("manager", "")
            and f'v:"{self.name}"' in entry["fieldsV1"].get("f:metadata", {}).get("f:finalizers", ())
        }
        if self.manager in marked:
            return 0.0
        if not (deleted := metadata.get("deletionTimestamp")):
            return None  # it may be in another copy's care
        if not marked:
            return 0.0
        if not any(each.startswith(self._controller + MARK) for each in marked):
            return None
        return max(
            0.0, OTHER_SELECTOR_WAIT - (datetime.now(UTC) - datetime.fromisoformat(deleted)).total_seconds()
        )

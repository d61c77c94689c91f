"""Turns objects' changes into findings. It does no I/O, and is told the time."""

from collections import OrderedDict
from typing import Any, NamedTuple

from quiesce.controller.audit.churn import WINDOW, History, Write
from quiesce.controller.audit.edits import edit_between
from quiesce.controller.audit.findings import Finding, Subject
from quiesce.controller.audit.size import oversize
from quiesce.controller.audit.stuck import Deletion, deletion_of
from quiesce.controller.errors import InvalidObject
from quiesce.controller.kinds import wire

MAX_FOLLOWED = 150_000
"""Fields, over all objects. Past this, the objects that have been quiet for longest are forgotten."""
MAX_FINDINGS = 100_000
MAX_DEPTH = 500
"""Comparing takes time by the square of the depth."""


class _Sighting(NamedTuple):
    at: float
    finding: Finding


class Detector:
    """A finding outlasts its object and its fault, so that the end of an audit shows all that happened in it.

    `steady` and `stuck_after` are the seconds after which an object is `hot` and `stuck`.
    """

    def __init__(self, steady: float, stuck_after: float) -> None:
        self.changes = 0
        self.omitted = 0
        self.followed = 0
        self._steady = steady
        self._stuck_after = stuck_after
        self._histories: OrderedDict[Subject, History] = OrderedDict()
        self._sightings: dict[tuple[Subject, str, str], _Sighting] = {}
        self._oversized: dict[Subject, Finding] = {}
        self._deletions: dict[Subject, Deletion] = {}

    def observe(self, subject: Subject, old: bytes | None, new: bytes | None, now: float) -> None:
        """Take in a creation, a change or a deletion. `now` is on a monotonic clock.

        Raises `InvalidObject` for an object that is nested too deeply.
        """
        oversized = self._oversized.pop(subject, None)
        self._deletions.pop(subject, None)
        if new is None:
            self._forget(subject)
            if oversized:
                self._record(subject, oversized, now)
            return
        self.changes += old is not None
        if _too_deep(new):
            raise InvalidObject(f"it is nested more than {MAX_DEPTH} levels deep")
        if oversized := oversize(subject, new):
            self._oversized[subject] = oversized
            self._sightings.pop((subject, "size", ""), None)
        if deletion := deletion_of(subject, new):
            self._deletions[subject] = deletion
        if old and (edit := edit_between(subject.kind, wire.decode(old), wire.decode(new))):
            self._judge(Write(subject, edit, len(new), now))

    def findings(self, wall_time: float) -> list[Finding]:
        found = [*(each.finding for each in self._sightings.values()), *self._oversized.values()]
        for due, finding in self._deletions.values():
            if wall_time - due >= self._stuck_after:
                finding.deleting_seconds = int(wall_time - due)
                found.append(finding)
        return found

    def expire(self, now: float) -> None:
        """Drop the findings of faults that have stopped, for an audit that has no end."""
        self._sightings = {key: each for key, each in self._sightings.items() if each.at >= now - WINDOW}

    def _judge(self, write: Write) -> None:
        history = self._histories.setdefault(write.subject, History())
        self._histories.move_to_end(write.subject)
        followed = len(history.fields)
        for finding in history.judge(write, self._steady):
            self._record(write.subject, finding, write.at)
        self.followed += len(history.fields) - followed
        while True:
            subject, quietest = next(iter(self._histories.items()))
            if self.followed <= MAX_FOLLOWED and quietest.written_at >= write.at - WINDOW:
                return
            self._forget(subject)

    def _forget(self, subject: Subject) -> None:
        if history := self._histories.pop(subject, None):
            self.followed -= len(history.fields)

    def _record(self, subject: Subject, finding: Finding, now: float) -> None:
        # `hot` and `size` are about the whole object, whichever field stands out at the moment.
        key = (subject, finding.type, "" if finding.type in ("hot", "size") else finding.path)
        if key in self._sightings or len(self._sightings) < MAX_FINDINGS:
            self._sightings[key] = _Sighting(now, finding)
        else:
            self.omitted += 1


def _too_deep(raw: bytes) -> bool:
    # `managedFields` are mostly empty maps, and those nest nothing.
    if len(raw) <= 2 * MAX_DEPTH or raw.count(b"{") + raw.count(b"[") - raw.count(b"{}") < MAX_DEPTH:
        return False
    level: list[Any] = [wire.decode(raw)]
    for _ in range(MAX_DEPTH):
        children = (child for each in level for child in (each.values() if isinstance(each, dict) else each))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True

"""A replica's last reconciles, within a fixed size. They are worded only when somebody asks."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import cast

import msgspec

from quiesce.controller.cache.tracking import Change
from quiesce.controller.logs import log
from quiesce.controller.runtime.why.diffs import CREATED, Diffs
from quiesce.controller.runtime.why.reports import Reason, Run, Trigger, Write
from quiesce.controller.writes.journal import Attempt

ROOM = 2000
"""Reconciles, triggers and writes in each of two rings, so that a resync pushes out none that did something."""
MAX_TRIGGERS = 4
MAX_WRITES = 32
MAX_ERROR = 400
START, RETRY, REQUEUE, RESYNC, ENQUEUE, ECHO = (
    (Change("", "", each),) for each in ("start", "retry", "requeue", "resync", "enqueue", "echo")
)
"""Causes that are no change of an object."""


class Entry(msgspec.Struct, gc=False):
    controller: str
    key: str
    started: float
    ended: float
    causes: Sequence[Change]
    attempts: list[Attempt]
    result: str
    error: str
    more: int = 0
    size: int = 0


class _Ring:
    def __init__(self) -> None:
        self.entries: deque[Entry] = deque()
        self.size = 0


class History:
    """`observers` are told of each reconcile as it ends."""

    def __init__(self) -> None:
        self.diffs = Diffs()
        self.observers: list[Callable[[Run], None]] = []
        self._rings = _Ring(), _Ring()

    def add(self, entry: Entry, eventful: bool) -> None:
        if len(entry.attempts) > MAX_WRITES:
            entry.more = len(entry.attempts) - MAX_WRITES
            entry.attempts = sorted(entry.attempts, key=lambda each: each[0] == "skipped")[:MAX_WRITES]
        ring, size = self._rings[eventful], 1 + len(entry.causes) + len(entry.attempts)
        if entry.error:
            entry.error, size = entry.error[:MAX_ERROR], size + 2
        ring.entries.append(entry)
        entry.size = size
        ring.size += size
        if ring.size > ROOM:
            while ring.size > ROOM * 0.95:  # several at once cost less each
                ring.size -= ring.entries.popleft().size
        if self.observers:
            run = self._report(entry)
            for observer in self.observers:
                observer(run)

    def runs(self, controller: str, key: str, limit: int) -> list[Run]:
        entries = (each for ring in self._rings for each in ring.entries)
        found = [each for each in entries if each.key == key and each.controller == controller]
        return [self._report(each) for each in sorted(found, key=lambda each: each.started)[-limit:]]

    def log_runs(self) -> None:
        """From now on, if the log's level is debug."""
        if log.is_enabled_for(logging.DEBUG):
            self.observers.append(_log)

    def _report(self, entry: Entry) -> Run:
        return Run(
            entry.controller,
            entry.key,
            wall_time(entry.started),
            round((entry.ended - entry.started) * 1e3, 3),
            [self._trigger(each) for each in entry.causes],
            entry.result,
            [self._write(*each) for each in entry.attempts],
            entry.more,
            entry.error,
        )

    def _trigger(self, change: Change) -> Trigger:
        if not change.kind:
            return Trigger(cast(Reason, change.version or ("waker" if change.key else "cache")))
        paths = self.diffs.paths(change)
        reason: Reason = "created" if paths is CREATED else "changed" if change.version else "deleted"
        return Trigger(reason, change.kind.rstrip("."), change.key, [] if paths is CREATED else list(paths))

    def _write(self, outcome: str, kind: str, key: str, verb: str, version: str) -> Write:
        paths = self.diffs.paths(Change(kind, key, version)) if verb == "edit" and outcome != "noop" else ()
        return Write(outcome, kind.rstrip("."), key, verb, [] if paths is CREATED else list(paths))


_EPOCH = time.time() - time.monotonic()


def wall_time(monotonic: float) -> datetime:
    """The same each time, so that a run can be known by its start."""
    return datetime.fromtimestamp(_EPOCH + monotonic, UTC)


def _log(run: Run) -> None:
    log.debug(
        "reconciled",
        controller=run.controller,
        key=run.key,
        trigger=[str(each) for each in run.triggers],
        ms=run.ms,
        writes=run.written(),
        result=run.result,
        **{"error": run.error} if run.error else {},
    )

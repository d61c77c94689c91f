"""Slows a key whose writes never end.

A reconcile that writes runs up a debt if

- it undoes what somebody else wrote, as the key's last write to that object did; or
- it fails, and has written the same object again; or
- nothing new from outside led to it. The key's own writes are not news, nor are changes to other objects that it
  has just written, nor writes of this process that stand at the end of a long chain of such.

Any other that was led to by news pays some of the debt off, and so does time. Past a burst, the key waits.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from quiesce.controller.cache.tracking import Change
from quiesce.controller.kinds import wire
from quiesce.controller.writes.classify import Difference
from quiesce.controller.writes.journal import Journal, Landed, Target
from quiesce.controller.writes.managed_fields import managers_of

UNJUDGED = 3
"""A key's first few reconciles that write, within `MEMORY`, are only counted."""
BURST = 30.0
"""Writes. Once they are spent, the key gets one for each `INTERVAL`."""
INTERVAL = 5.0
STEPS = 10
"""Reconciles that one piece of news may take, however much each of them writes."""
UNHURRIED = 1.0
"""A reconcile that comes this many seconds after the last is no loop, unless it undoes a write."""
MEMORY = 60.0
"""Seconds for which a write is remembered."""
_MAX_VALUES = 64
_MAX_CHAINS = 4096


class Culprit(NamedTuple):
    """Why a key is slowed. It holds no value."""

    kind: str
    key: str
    path: str
    rivals: list[str]
    rewritten: bool = False
    """One reconcile has written the object more than once."""

    def __str__(self) -> str:
        field = f"{self.path} of " if self.path else ""
        subject = f"{field}{self.kind} {self.key}"
        if self.rivals:
            return f"{subject}, against {', '.join(self.rivals)}"
        return f"{subject}, more than once in a reconcile" if self.rewritten else subject


class Chains:
    """For the process's latest writes, how many reconciles lie between each and the news that set it off."""

    def __init__(self) -> None:
        self._lengths: dict[Change, int] = {}
        self._older: dict[Change, int] = {}

    def length(self, change: Change) -> int:
        return self._lengths.get(change) or self._older.get(change, 0)

    def extend(self, change: Change, length: int) -> None:
        self._lengths[change] = length
        if len(self._lengths) > _MAX_CHAINS:
            self._older, self._lengths = self._lengths, {}


class _Written(msgspec.Struct):
    at: float
    turn: int
    verb: str
    values: dict[tuple[str | int, ...], int] = msgspec.field(default_factory=dict)
    """A digest of what was put at each path."""


class WriteHistory:
    """The recent writes of one key. `own` is the object that it stands for."""

    __slots__ = ("_debt", "_ended", "_own", "_paid", "_refused", "_turn", "culprit", "not_before", "written")

    def __init__(self, own: Target) -> None:
        self.written: dict[Target, _Written] = {}
        self.not_before = 0.0
        """When the key may next run."""
        self.culprit: Culprit | None = None
        """Set from when it is first slowed until it has long been calm."""
        self._own = own
        self._debt = self._paid = self._ended = 0.0
        self._turn = self._refused = 0

    def settle(
        self,
        journal: Journal,
        causes: Collection[Change],
        failed: bool,
        started: float,
        now: float,
        chains: Chains,
    ) -> None:
        """Judge a reconcile that has ended. `causes` are the changes by others that led to it."""
        rested = started - max(self._ended, self.not_before) >= UNHURRIED
        self._ended = now
        self._refused += journal.refused
        if not journal.landed:
            return
        news = (chains.length(each) for each in causes if not self._is_reaction(each))
        chain = 0 if rested else min(news, default=STEPS)
        repeats = [each for each in journal.landed if each.target in self.written]
        known, undoing = {each.target for each in repeats}, None
        self._turn += 1
        for each in journal.landed:
            # Held against the write just before it, which may be of this same reconcile.
            if not undoing and each.target in known:
                undoing = self._undoing(each)
            self._remember(each, now)
            chains.extend(each.change, chain + 1)

        debt = max(0.0, self._debt - (now - self._paid) / INTERVAL)
        if undoing or chain >= STEPS or (failed and repeats and not rested):
            fresh = len(journal.landed) - len(repeats)  # progress, when there are many
            debt += min((max(1, len(repeats)) + self._refused) / max(1, fresh), BURST / (STEPS + 1))
        elif causes:
            debt = max(0.0, debt - STEPS)
        self._debt, self._paid, self._refused = debt, now, 0
        if debt > BURST:
            self.not_before = now + max(1.0, debt - BURST) * INTERVAL
            first = (repeats or journal.landed)[0]
            rewritten = sum(each.target == first.target for each in journal.landed) > 1
            self.culprit = self.culprit or undoing or _culprit(first)._replace(rewritten=rewritten)

    def expire(self, now: float) -> bool:
        """Forget what is old. Returns whether nothing is left."""
        self.written = {target: each for target, each in self.written.items() if each.at > now - MEMORY}
        return not self.written

    def _is_reaction(self, change: Change) -> bool:
        """Such as the status that Kubernetes gives a child that the key has just changed."""
        written = self.written.get(target := (change.kind, change.key))
        return written is not None and written.turn >= self._turn - 1 and target != self._own

    def _undoing(self, landed: Landed) -> Culprit | None:
        last = self.written[landed.target]
        if (landed.verb == "create" and last.verb != "delete") or landed.verb == last.verb == "delete":
            return _culprit(landed)
        undone = []
        for edit in landed.edits:
            # Several keys may share a list, so there it counts only if we put back just what we had put.
            ours, shared = last.values.get(edit.steps), isinstance(edit.new, list | dict)
            if ours is not None and (ours == _digest(edit.new) if shared else ours != _digest(edit.old)):
                undone.append(_culprit(landed, edit, managers_of(landed.managed_fields, edit.steps)))
        # A field that was removed has no manager, and so names no rival.
        return max(undone, key=lambda each: bool(each.rivals), default=None)

    def _remember(self, landed: Landed, now: float) -> None:
        last = self.written.get(landed.target)
        values = last.values if last and landed.verb == "edit" and len(last.values) < _MAX_VALUES else {}
        values.update((edit.steps, _digest(edit.new)) for edit in landed.edits)
        self.written[landed.target] = _Written(now, self._turn, landed.verb, values)


def _culprit(landed: Landed, edit: Difference | None = None, rivals: list[str] | None = None) -> Culprit:
    edit = edit or next(iter(landed.edits), None)
    return Culprit(landed.target[0].rstrip("."), landed.change.key, edit.path if edit else "", rivals or [])


def _digest(value: Any) -> int:
    return hash(wire.encode(value))

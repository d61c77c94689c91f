"""Finds keys with two owners in the audit log.

Each write of a reconcile carries a `Stamp` in its User-Agent, which the API server logs. The replicas share
one machine, so their monotonic clocks compare.
"""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import NamedTuple

from quiesce.controller.api.connections import USER_AGENT
from quiesce.controller.testing.audit import Write


class Stamp(NamedTuple):
    pid: int
    controller: str
    key: str
    partition: str
    gained: float
    """When its replica began to work on the partition."""
    started: float
    """When its reconcile began."""
    number: int
    """Its place among that reconcile's writes, from 1."""
    sent: float

    @property
    def user_agent(self) -> str:
        return f"{USER_AGENT} {json.dumps(self)}"

    def succeeds(self, other: "Stamp") -> bool:
        """Whether this is from a later owner of the same partition."""
        return self.partition == other.partition and self.pid != other.pid and self.gained > other.gained

    @classmethod
    def read(cls, user_agent: str) -> "Stamp | None":
        _, _, fields = user_agent.partition(f"{USER_AGENT} ")
        return cls(*json.loads(fields)) if fields else None


class Ownership:
    """A write is late if a newer owner of its partition, or a newer reconcile of its key, had begun."""

    def __init__(self) -> None:
        self.freezes: Counter[int] = Counter()
        """By process. Each excuses one write, for it may have come between the fence and the send."""
        self.late = 0
        """Writes that were excused, or were on their way before the newer owner began."""
        self._holders: defaultdict[Hashable, set[tuple[Hashable, float]]] = defaultdict(set)

    def judge(self, writes: Iterable[Write]) -> list[str]:
        stamped = [(write, stamp) for write in writes if (stamp := Stamp.read(write.user_agent))]
        for _, stamp in stamped:
            for scope, holder, since in _claims(stamp):
                self._holders[scope].add((holder, since))
        violations = []
        for write, stamp in stamped:
            superseded = self._superseded(stamp)
            if stamp.sent > superseded and not self.freezes[stamp.pid]:
                violations.append(
                    f"two owners: process {stamp.pid} sent {write.verb} {write.resource} {write.name} for "
                    f"{stamp.controller} key {stamp.key} {stamp.sent - superseded:.3f} s after another began"
                )
            elif arrival(write) > superseded:
                self.freezes[stamp.pid] -= stamp.sent > superseded
                self.late += 1
        return violations

    def _superseded(self, stamp: Stamp) -> float:
        rivals = (
            began
            for scope, holder, since in _claims(stamp)
            for (rival, began) in self._holders[scope]
            if rival != holder and began > since
        )
        return min(rivals, default=float("inf"))


def arrival(write: Write) -> float:
    """When the server received it, on the monotonic clock."""
    return datetime.fromisoformat(write.time).timestamp() - time.time() + time.monotonic()


def _claims(stamp: Stamp) -> list[tuple[Hashable, Hashable, float]]:
    """What the write's author took for its own, who that was, and since when."""
    return [
        (stamp.partition, stamp.pid, stamp.gained),
        ((stamp.controller, stamp.key), (stamp.pid, stamp.started), stamp.started),
    ]

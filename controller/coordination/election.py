"""Leader election. The leader only deals partitions, so two leaders for a moment do no harm.

The assignment is stored in the leader's Lease and written with the same compare-and-swap that renews it.
"""

from collections.abc import Callable
from typing import Any

from quiesce.controller.coordination import records
from quiesce.controller.coordination.messages import WriteLease
from quiesce.controller.coordination.partitions import Assignment
from quiesce.controller.coordination.records import Seat
from quiesce.controller.kinds.objects import Object
from quiesce.controller.kinds.wire import ordinal


class Election:
    def __init__(self, seat: Seat) -> None:
        self.assignment: Assignment = {}
        """The last one seen. Members keep to it while there is no leader."""
        self.readable = False
        self.writing_since: float | None = None
        self._seat = seat
        self._lease: Object | None = None
        self._observed = self._retry_at = 0.0
        self._renewed = float("-inf")

    @property
    def holding(self) -> bool:
        return self._lease is not None and records.holder_of(self._lease) == self._seat.identity

    @property
    def leading_until(self) -> float:
        return self._renewed + self._seat.timing.deadline if self.holding else 0.0

    @property
    def due_at(self) -> float:
        """When there will be something to write, if nothing happens meanwhile."""
        if self.holding:
            return max(self._retry_at, self._renewed + self._seat.timing.retry)
        if self._lease and records.holder_of(self._lease):
            return max(self._retry_at, self._observed + records.duration_of(self._lease))
        return self._retry_at

    def lead(self, deal: Callable[[Assignment], Assignment], now: float) -> WriteLease | None:
        """Take, or keep, the lead if we may."""
        if self.writing_since is not None or not self.readable or now < self._retry_at:
            return None
        if not self.holding:
            if now < self.due_at:
                return None
            transitions = self._lease.at("spec", "leaseTransitions", default=0) + 1 if self._lease else 0
            return self._write({"leaseTransitions": transitions}, deal(self.assignment), now)
        assignment = deal(self.assignment)
        return (
            self._write({}, assignment, now) if assignment != self.assignment or now >= self.due_at else None
        )

    def resign(self, now: float) -> WriteLease:
        return self._write({"holderIdentity": "", "leaseDurationSeconds": 1}, self.assignment, now)

    def written(self, landed: bool, lease: Object | None, now: float) -> None:
        sent, self.writing_since = self.writing_since, None
        assert sent is not None
        if landed:
            self._renewed = sent
        else:
            self._retry_at = now + self._seat.timing.retry / 8
        if lease and (
            not self._lease or ordinal(lease.resource_version) > ordinal(self._lease.resource_version)
        ):
            self.saw(lease, now)

    def saw(self, lease: Object | None, now: float) -> None:
        self._lease, self._observed = lease, now
        if lease and (assignment := records.read_assignment(lease)) is not None:
            self.assignment = assignment

    def _write(self, spec: dict[str, Any], assignment: Assignment, now: float) -> WriteLease:
        self.writing_since = now
        annotations = {records.ASSIGNMENT_ANNOTATION: records.write_assignment(assignment)}
        return WriteLease(self._seat.ring, self._lease, spec, annotations)

"""Leader election. The leader only deals partitions, so two leaders for a moment do no harm.

The assignment is stored in the leader's Lease and written with the same compare-and-swap that renews it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from quiesce.controller.coordination import records
from quiesce.controller.coordination.leases import Alarm, Leases
from quiesce.controller.coordination.membership import Membership
from quiesce.controller.coordination.partitions import Assignment, assign
from quiesce.controller.errors import QuiesceError
from quiesce.controller.kinds.builtin import Lease
from quiesce.controller.kinds.objects import Object
from quiesce.controller.kinds.units import timestamp
from quiesce.controller.kinds.wire import ordinal
from quiesce.controller.logs import log


class Election:
    def __init__(self, leases: Leases, membership: Membership, changed: Callable[[], None]) -> None:
        self.assignment: Assignment = {}
        """The last one seen. Members keep to it while there is no leader."""
        self.alarm = Alarm()
        self._leases = leases
        self._membership = membership
        self._changed = changed
        self._lease: Object | None = None
        self._observed = 0.0
        self._renewed = float("-inf")
        self._resigned = False
        self.informer = leases.informer(Lease.named(leases.ring, leases.namespace))
        self.informer.store.observers.append(self._observe)
        self.informer.on_state.append(self.alarm.ring)

    @property
    def leading(self) -> bool:
        return self._holding and time.monotonic() < self._renewed + self._leases.timing.deadline

    def resign(self) -> None:
        """Make `run` release the Lease and return."""
        self._resigned = True
        self.alarm.ring()

    async def run(self) -> None:
        while not self._resigned:
            until = time.monotonic() + self._leases.timing.retry
            if self.informer.readable and self._membership.fresh:
                with suppress(QuiesceError):  # lost the race, or reported by `Leases`
                    until = await self._step()
            await self.alarm.wait(until)
        if self._holding:
            with suppress(QuiesceError):
                await self._write({"holderIdentity": "", "leaseDurationSeconds": 1}, self.assignment)

    @property
    def _holding(self) -> bool:
        return self._lease is not None and records.holder_of(self._lease) == self._leases.identity

    async def _step(self) -> float:
        """Take, or keep, the lead if we may. Returns when to look again."""
        lease, retry = self._lease, self._leases.timing.retry
        if lease and not self._holding and records.holder_of(lease):
            expires = self._observed + records.duration_of(lease)
            if time.monotonic() < expires:
                return expires
        members = {name: member.record.runs for name, member in self._membership.live().items()}
        assignment = assign(self.assignment, members | {self._leases.identity: self._membership.record.runs})
        if not self._holding:
            transitions = lease.at("spec", "leaseTransitions", default=0) + 1 if lease else 0
            await self._write(
                {"acquireTime": timestamp(micro=True), "leaseTransitions": transitions}, assignment
            )
            log.info("leading", ring=self._leases.ring)
        elif assignment != self.assignment or time.monotonic() >= self._renewed + retry:
            await self._write({}, assignment)
            await self._membership.prune()
        return self._renewed + retry

    async def _write(self, spec: dict[str, Any], assignment: Assignment) -> None:
        sent = time.monotonic()
        annotations = {records.ASSIGNMENT_ANNOTATION: records.write_assignment(assignment)}
        lease = await self._leases.write(self._leases.ring, self._lease, spec, annotations)
        self._renewed = sent
        if not self._lease or ordinal(lease.resource_version) > ordinal(self._lease.resource_version):
            self._adopt(lease)

    def _observe(self, key: str, old: bytes | None, new: bytes | None) -> None:
        self._adopt(Lease.decode(new) if new else None)

    def _adopt(self, lease: Object | None) -> None:
        self._lease, self._observed = lease, time.monotonic()
        assignment = records.read_assignment(lease) if lease else None
        if assignment is not None and assignment != self.assignment:
            self.assignment = assignment
            self._changed()
        self.alarm.ring()

"""This replica's member Lease, and its view of the other members.

Two facts carry the ring's safety, and neither compares clocks:

- We may act until `valid_until`: the deadline, counted from when our last good renewal was *sent*.
- A watch delivers in order. Once it shows a write of ours, we have seen all that happened before that write
  was sent (`seen_until`). So a member counts as expired only if our watch was working all the while.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import anyio
import msgspec

from quiesce.controller.coordination import records
from quiesce.controller.coordination.leases import Leases
from quiesce.controller.coordination.records import MemberRecord
from quiesce.controller.errors import Conflict, NotFound, QuiesceError
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.builtin import Lease
from quiesce.controller.kinds.objects import Object


@dataclass
class Member:
    lease: Object
    record: MemberRecord
    observed: float
    """When we last saw its Lease change, on our own clock."""
    deleted: bool = False
    """Its Lease is gone but was never released, so it may still be working."""

    @property
    def expires(self) -> float:
        return self.observed + records.duration_of(self.lease)

    @property
    def still_from(self) -> float:
        """When a silent member's last writes have landed: between its deadline and its expiry."""
        return self.observed + records.duration_of(self.lease) * 0.75


class Membership:
    def __init__(self, leases: Leases, changed: Callable[[], None], lapsed: Callable[[str], None]) -> None:
        self.members: dict[str, Member] = {}
        """Every member but this one, by identity."""
        self.marks: dict[str, int] = {}
        """The highest of the marks that others have left."""
        self.record = MemberRecord()
        """As last written with success."""
        self.valid_until = 0.0
        self.seen_until = 0.0
        self.seen_seq = 0
        self.seq = 0
        self.sent_at = 0.0

        self._leases = leases
        self._changed = changed
        self._lapsed = lapsed
        self._name = records.member_name(leases.ring, leases.identity)
        self._held: Object | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._sent: dict[int, float] = {}
        selector = {records.RING_LABEL: records.ring_label(leases.ring)}
        self.informer = leases.informer(Lease.where(labels=selector, namespace=leases.namespace))
        self.informer.store.observers.append(self._observe)
        self.informer.on_state.append(changed)

    @property
    def fresh(self) -> bool:
        return time.monotonic() < self.valid_until

    @property
    def listed_at(self) -> float:
        return max((each.listed_at for each in self.informer.reflectors.values()), default=0.0)

    def live(self) -> dict[str, Member]:
        return {name: member for name, member in self.members.items() if self.seen_until < member.expires}

    def check(self) -> None:
        """Notice that the deadline has passed."""
        if self.valid_until and not self.fresh:
            self._lapse("the Lease could not be renewed in time")

    async def renew(self, record: MemberRecord, release: bool = False) -> bool:
        self.seq += 1
        record = msgspec.structs.replace(record, seq=self.seq)
        annotations = {records.MEMBER_ANNOTATION: wire.encode(record).decode()}
        sent = self.sent_at = time.monotonic()
        self._sent = {seq: at for seq, at in self._sent.items() if at > sent - self._leases.timing.lease}
        self._sent[self.seq] = sent
        try:
            spec = {"holderIdentity": ""} if release else {}
            self._held = await self._leases.write(self._name, self._held, spec, annotations)
        except NotFound:
            self._gone()
            return False
        except Conflict:
            # An earlier write landed though its reply was lost, or somebody edited the Lease.
            with suppress(QuiesceError), anyio.move_on_after(self._leases.timing.retry):
                self._held = await self._leases.client.get(Lease, self._name, self._leases.namespace)
            return False
        except QuiesceError:
            return False
        # A reply that comes after the deadline proves nothing: others may have taken over before it landed.
        self.check()
        self.record, self.valid_until = record, sent + self._leases.timing.deadline
        # Work must stop on time even while the next renewal waits for the server.
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(
            self.valid_until - time.monotonic() + 0.002, self.check
        )
        return True

    def close(self) -> None:
        self.valid_until = 0.0

    async def delete(self) -> None:
        self.close()
        if self._held:
            with suppress(QuiesceError):
                await self._leases.client.delete(self._held)

    async def prune(self) -> None:
        """Delete the Leases of members that are dead, unless they have just come back."""
        for member in [each for each in self.members.values() if self.seen_until >= each.expires]:
            lease = member.lease
            options = {"preconditions": {"resourceVersion": lease.resource_version}}
            with suppress(QuiesceError), anyio.move_on_after(self._leases.timing.retry):
                await self._leases.client.call("DELETE", Lease, lease.namespace, lease.name, options)

    def _observe(self, key: str, old: bytes | None, new: bytes | None) -> None:
        lease = Lease.decode(new or old or b"")
        if lease.name == self._leases.ring:
            return
        record = records.read_member(lease)
        if lease.name == self._name:
            if not new and self._held and self._held.uid == lease.uid:
                self._gone()
            elif new and record.seq in self._sent:
                self.seen_seq, self.seen_until = record.seq, self._sent[record.seq]
        elif new:
            for kind, mark in record.marks.items():
                self.marks[kind] = max(mark, self.marks.get(kind, 0))
            self.members = {
                name: each for name, each in self.members.items() if each.lease.name != lease.name
            }
            holder = records.holder_of(lease)
            if holder or record.claims:
                self.members[holder or lease.name] = Member(lease, record, time.monotonic())
        elif member := self.members.get(records.holder_of(lease) or lease.name):
            member.deleted = True
        self._changed()

    def _gone(self) -> None:
        self._held = None
        if self.valid_until:
            self._lapse("the Lease was deleted")  # a newcomer would not know of our claims

    def _lapse(self, reason: str) -> None:
        self.valid_until = 0.0
        self._lapsed(reason)

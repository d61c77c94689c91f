"""Which partitions this replica works on, and when.

The leader's assignment only says what to ask for. A replica starts a partition once

1. its own Lease claims it, and its watch has shown that claim, and so every earlier one;
2. no live member claims it too: an old owner drops its claim only when it has drained;
3. its cache has caught up with all that the old owner saw or wrote.

It stops everything the moment that its own Lease lapses. A process frozen between the fence check and the
send can still land that one write.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import anyio
import msgspec
from anyio.abc import TaskGroup

from quiesce.controller.cache.cache import Cache
from quiesce.controller.coordination.election import Election
from quiesce.controller.coordination.leases import Alarm, Leases
from quiesce.controller.coordination.membership import Membership
from quiesce.controller.coordination.partitions import PARTITIONS
from quiesce.controller.coordination.records import MemberRecord
from quiesce.controller.logs import log
from quiesce.metrics import definitions as metrics


class Participant(Protocol):
    """A running controller, as the ring sees it."""

    name: str

    @property
    def ready(self) -> bool: ...

    def busy(self) -> int:
        """The partitions that have a reconcile in progress."""

    def gain(self, mask: int) -> None: ...

    def release(self, mask: int, grace: float) -> None:
        """Start nothing more in these partitions, and cancel what still runs after `grace` seconds."""


@dataclass
class Share:
    """This replica's part of one controller, and of those that run beside it."""

    name: str
    sharded: bool
    participants: list[Participant] = field(default_factory=list)
    active: int = 0
    claimed: int = 0
    claimed_seq: int = 0
    """The first write of our Lease that holds all of `claimed`."""
    claimed_at: float = 0.0
    starting: int | None = None
    """The partitions that wait for the cache to catch up."""

    @property
    def ready(self) -> bool:
        return all(each.ready for each in self.participants)


class Ring:
    def __init__(self, leases: Leases, cache: Cache, namespaces: Sequence[str]) -> None:
        self.shares: dict[str, Share] = {}
        self.leases = leases
        self.membership = Membership(leases, self.review, self._lapsed)
        self.election = Election(leases, self.membership, self.review)
        self._cache = cache
        self._namespaces = sorted(namespaces)
        self._alarm = Alarm()
        self._leaving = False
        self._marks: dict[str, int] = {}
        self._listed_after = 0.0
        """Somebody may have written until this time without leaving marks."""
        self._warned = False
        self._registry = leases.client.registry
        self._registry.series(metrics.LEASE_ERRORS)
        self._registry.sample_with(self._sample)

    @property
    def settled(self) -> bool:
        """Every ready controller has been dealt its partitions, and works on just those."""
        return self.membership.fresh and all(
            share.active == self._wanted(share) and share.name in self.election.assignment
            for share in self.shares.values()
            if share.ready
        )

    def review(self) -> None:
        """Something changed that may move partitions."""
        self._alarm.ring()
        self.election.alarm.ring()

    def leave(self) -> None:
        """Make `run` drain, hand everything over and return."""
        self._leaving = True
        self.election.resign()
        self.review()

    async def watch(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.membership.informer.run)
            tasks.start_soon(self.election.informer.run)

    async def run(self) -> None:
        membership = self.membership
        try:
            async with anyio.create_task_group() as election:
                election.start_soon(self.election.run)
                async with anyio.create_task_group() as tasks:
                    while (record := self._plan()).claims or not self._leaving:
                        await self._step(record, tasks)
                    tasks.cancel_scope.cancel()
                if membership.fresh and await membership.renew(record, release=True):
                    await membership.delete()
        finally:
            membership.close()

    async def _step(self, record: MemberRecord, tasks: TaskGroup) -> None:
        if not self._must_renew(record):
            self._note_silences(tasks)
            self._start_free(tasks)
            await self._alarm.wait(self._next_look())
        elif await self.membership.renew(record):
            self.election.alarm.ring()
        else:
            await anyio.sleep(self.leases.timing.retry / 8)

    def _wanted(self, share: Share) -> int:
        if self._leaving or not share.ready or not self.membership.fresh:
            return 0
        return self.election.assignment.get(share.name, {}).get(self.leases.identity, 0)

    def _plan(self) -> MemberRecord:
        """Stop what is no longer ours, and return what our Lease should say."""
        self.membership.check()
        for share in self.shares.values():
            wanted = self._wanted(share)
            self._stop(share, share.active & ~wanted, "released", self.leases.timing.deadline)
            claims = wanted
            for participant in share.participants:
                claims |= participant.busy()
            if claims & ~share.claimed:
                share.claimed_seq, share.claimed_at = self.membership.seq + 1, time.monotonic()
            if share.claimed & ~claims:
                self._marks = self._cache.marks()
            share.claimed = claims
            share.starting = share.starting and share.starting & wanted
        shares = self.shares.values()
        return MemberRecord(
            runs={share.name: share.sharded for share in shares if share.ready and not self._leaving},
            claims={share.name: f"{share.claimed:x}" for share in shares if share.claimed},
            marks=self._marks,
            namespaces=self._namespaces,
        )

    def _must_renew(self, record: MemberRecord) -> bool:
        membership, now = self.membership, time.monotonic()
        return (
            msgspec.structs.replace(record, seq=membership.seq) != membership.record
            or not membership.fresh
            or now >= membership.sent_at + self.leases.timing.retry
            # Only a write of ours can prove that a member has expired.
            or any(membership.sent_at < member.expires <= now for member in membership.members.values())
        )

    def _next_look(self) -> float:
        now = time.monotonic()
        times = [at for m in self.membership.members.values() for at in (m.still_from, m.expires) if at > now]
        return min([self.membership.sent_at + self.leases.timing.retry, *times])

    def _note_silences(self, tasks: TaskGroup) -> None:
        membership = self.membership
        # A gap in the Lease watch may hide a member's whole life.
        self._listed_after = max(self._listed_after, membership.listed_at)
        for identity, member in list(membership.members.items()):
            if member.record.claims and self._listed_after < member.still_from <= time.monotonic():
                # It left no marks, so only a new list will do. Begin while its Lease runs out.
                self._listed_after = member.still_from
                tasks.start_soon(self._cache.catch_up, {}, self._listed_after)
            if member.deleted and membership.seen_until >= member.expires:
                del membership.members[identity]
            shared = member.record.runs.keys() & self.shares.keys()
            if shared and member.record.namespaces != self._namespaces and not self._warned:
                self._warned = True
                log.warning(
                    "members of one ring watch different namespaces",
                    member=identity,
                    cure="unless this is a rollout, give each Deployment its own --leader-election-id",
                )

    def _start_free(self, tasks: TaskGroup) -> None:
        live = self.membership.live().values()
        for share in self.shares.values():
            if share.starting is None and self.membership.seen_seq >= share.claimed_seq:
                free = self._wanted(share) & share.claimed & ~share.active
                for member in live:
                    free &= ~member.record.claimed(share.name)
                if free:
                    share.starting = free
                    tasks.start_soon(self._start, share)

    async def _start(self, share: Share) -> None:
        await self._cache.catch_up(dict(self.membership.marks), self._listed_after)
        mask, share.starting = (share.starting or 0) & self._wanted(share), None
        self._alarm.ring()
        if not mask:
            return
        share.active |= mask
        for participant in share.participants:
            participant.gain(mask)
            waited = time.monotonic() - share.claimed_at
            self._registry.series(metrics.HANDOFF_TIME, participant.name).observe(waited)
        self._moved(share, mask, "acquired")

    def _stop(self, share: Share, mask: int, direction: str, grace: float) -> None:
        if mask:
            share.active &= ~mask
            for participant in share.participants:
                participant.release(mask, grace)
            self._moved(share, mask, direction)

    def _moved(self, share: Share, mask: int, direction: str) -> None:
        for participant in share.participants:
            self._registry.series(metrics.HANDOFFS, participant.name, direction).value += mask.bit_count()
        owned = share.active.bit_count()
        log.info("partitions moved", controller=share.name, **{direction: mask.bit_count()}, owned=owned)

    def _lapsed(self, reason: str) -> None:
        log.warning("stopping all work until this replica has rejoined", reason=reason)
        self._listed_after = time.monotonic()
        for share in self.shares.values():
            for participant in share.participants:
                participant.release(participant.busy(), 0)
            self._stop(share, share.active, "lost", 0)
            # Claims start over, so that each is checked again against what others did meanwhile.
            share.claimed, share.starting = 0, share.starting and 0
        self._marks = self._cache.marks()
        self._alarm.ring()

    def _sample(self) -> None:
        series = self._registry.series
        series(metrics.RING, self.leases.ring).value = 1
        series(metrics.LEADER, self.leases.ring).value = int(self.election.leading)
        series(metrics.LEASE_FRESH).value = int(self.membership.fresh)
        series(metrics.MEMBERS).value = len(self.membership.live()) + self.membership.fresh
        for share in self.shares.values():
            for participant in share.participants:
                series(metrics.PARTITIONS, participant.name).value = PARTITIONS
                series(metrics.PARTITIONS_OWNED, participant.name).value = share.active.bit_count()
                for direction in ("acquired", "released", "lost"):
                    series(metrics.HANDOFFS, participant.name, direction)

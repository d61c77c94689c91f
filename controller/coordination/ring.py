"""Which partitions this replica works on, and when. It does no I/O and reads no clock: see `step`.

The leader's assignment only says what to ask for. A replica starts a partition once

1. its own Lease claims it, and its watch has shown that claim, and so every earlier one;
2. no live member claims it too: an old owner drops its claim only when it has drained;
3. its cache has caught up with all that the old owner saw or wrote.

A member whose Lease was deleted, or taken back by a restore of etcd, may not know it yet, and one that starts
later never sees its claims. So the leader, which did, deals those to nobody new and keeps the lead, until that
member is back or has expired.

A replica stops everything the moment that its own Lease lapses. A process frozen between the fence check and
the send can still land that one write.
"""

from collections.abc import Iterator
from enum import Enum, auto

import msgspec

from quiesce.controller.coordination import messages as m
from quiesce.controller.coordination.election import Election
from quiesce.controller.coordination.membership import Membership
from quiesce.controller.coordination.partitions import Assignment
from quiesce.controller.coordination.peers import deal, is_peer, withhold
from quiesce.controller.coordination.records import MemberRecord, Offer, Seat, Subject


class Phase(Enum):
    WORKING = auto()
    """It keeps its Lease and takes what it is dealt. Left for `DRAINING` on `Leave`."""
    DRAINING = auto()
    """It keeps its Lease only for what still runs. Left for `RELEASING` when nothing does."""
    RELEASING = auto()
    """One last write hands its versions on. Left for `LEFT` with the answer."""
    LEFT = auto()


class Share(msgspec.Struct):
    """This replica's part of one controller, and of those that run beside it, as masks."""

    subject: Subject
    active: int = 0
    draining: int = 0
    """Released, and perhaps still in a reconcile."""
    claimed: int = 0
    starting: int | None = None
    """Waiting for the cache to catch up. `None` while no `CatchUp` is unanswered."""
    claimed_seq: int = 0
    """The first write of our Lease that holds all of `claimed`."""
    claimed_at: float = 0.0


class Ring:
    """The state that `step` works on."""

    def __init__(self, seat: Seat) -> None:
        self.seat = seat
        self.phase = Phase.WORKING
        self.membership = Membership(seat)
        self.election = Election(seat)
        self.shares: dict[str, Share] = {}
        self.offers: dict[str, Offer] = {}
        self.versions: dict[str, int] = {}
        """The cache's, when it last gave up a partition."""
        self.listed_after = 0.0
        """Somebody may have written until this time without handing on its versions."""
        self.stuck = False
        self.resigned = False

    def wanted(self, name: str) -> int:
        if self.phase is not Phase.WORKING or name not in self.offers or not self.membership.valid_until:
            return 0
        return self.election.assignment.get(name, {}).get(self.seat.identity, 0)

    @property
    def settled(self) -> bool:
        """Every ready controller has been dealt its partitions, and works on just those."""
        return bool(self.membership.valid_until) and all(
            self._is_dealt(name) and self.shares[name].active == self.wanted(name) for name in self.offers
        )

    def wake_at(self, now: float) -> float:
        """When a `Tick` is next needed."""
        membership = self.membership
        times = [membership.valid_until, membership.retry_at, self.election.due_at]
        times += (at for member in membership.members.values() for at in (member.still_from, member.expires))
        times.append(membership.sent_at + self.seat.timing.retry)
        return min((at for at in times if at > now), default=now + self.seat.timing.retry)

    def peers(self, name: str) -> Iterator[MemberRecord]:
        """The records of the live members that may work on the same keys under this name."""
        ours = self.offers[name].subject
        return (
            each.record
            for each in self.membership.live().values()
            if is_peer(ours, each.record.subjects.get(name))
        )

    def watches_differ(self, name: str) -> bool:
        """Whether a peer watches other objects. Nobody then serves those that only it sees, in our partitions."""
        ours = self.offers[name].subject
        return any(
            tuple(each.namespaces) != self.seat.namespaces
            or each.subjects.get(name, ours).selectors != ours.selectors
            for each in self.peers(name)
            if name in each.runs
        )

    def knows_all(self, name: str) -> bool:
        """Whether it has seen the Lease of each member that the leader has dealt to. The rest may claim anything."""
        known = {self.seat.identity, *self.membership.members}
        return known.issuperset(self.election.assignment.get(name, ()))

    def _is_dealt(self, name: str) -> bool:
        dealt = self.election.assignment.get(name, {})
        whole = not self.offers[name].sharded or any(
            each.runs.get(name) is False for each in self.peers(name)
        )
        return self.seat.identity in dealt or (whole and bool(dealt))


def step(ring: Ring, event: m.Event, now: float) -> list[m.Action]:
    """Take in one event, and return what must be done, in order."""
    actions: list[m.Action] = []
    # First: a reply that comes after the deadline proves nothing, for others may have taken over before it landed.
    if 0 < ring.membership.valid_until <= now:
        actions += _lapse(ring, "the Lease could not be renewed in time", now)
    actions += _take_in(ring, event, now)
    if ring.phase in (Phase.WORKING, Phase.DRAINING):
        actions += _claim(ring, now)
        actions += _note_silences(ring, now)
        actions += _start_free(ring)
        actions += _renew(ring, now)
    actions += _lead(ring, now)
    return actions


def _take_in(ring: Ring, event: m.Event, now: float) -> Iterator[m.Action]:
    membership = ring.membership
    match event:
        case m.MemberSeen():
            yield from _saw_member(ring, event, now)
        case m.LeaderSeen(lease):
            ring.election.saw(lease, now)
        case m.LeaderWatched(readable):
            ring.election.readable = readable
        case m.Written(name) if name == membership.name:
            yield from _renewed(ring, event, now)
        case m.Written(_, landed, lease):
            ring.election.written(landed, lease, now)
            if landed and ring.election.holding:
                yield from (m.DeleteLease(each.lease) for each in membership.expired() if not each.deleted)
        case m.Offered(offers):
            ring.offers = dict(offers)
            ring.shares |= {name: Share(offers[name].subject) for name in offers.keys() - ring.shares.keys()}
        case m.CaughtUp(name):
            share = ring.shares[name]
            mask, share.starting = (share.starting or 0) & ring.wanted(name), None
            if mask:
                share.active |= mask
                yield m.Gain(name, mask, now - share.claimed_at)
        case m.Drained(name, mask, versions):
            ring.shares[name].draining &= ~mask
            ring.versions = versions
        case m.Stuck(stuck):
            ring.stuck = stuck
        case m.Restored():
            yield from _start_over(ring, now)
        case m.Leave() if ring.phase is Phase.WORKING:
            ring.phase = Phase.DRAINING


def _saw_member(ring: Ring, event: m.MemberSeen, now: float) -> Iterator[m.Action]:
    membership, lease = ring.membership, event.lease
    ring.listed_after = max(
        ring.listed_after, event.listed_at
    )  # a gap in the watch may hide a member's whole life
    if lease.name not in (membership.name, ring.seat.ring):
        membership.saw_other(lease, event.deleted, now)
    elif lease.name == membership.name and not event.deleted:
        membership.saw_ours(lease)
    elif membership.held and membership.held.uid == lease.uid:
        membership.held = None
        yield from _lapse(ring, "the Lease was deleted", now)  # a newcomer would not know of our claims


def _renewed(ring: Ring, event: m.Written, now: float) -> Iterator[m.Action]:
    membership = ring.membership
    if membership.went_back(event.lease):
        yield from _start_over(ring, now)
    elif membership.held and not event.lease:
        yield from _lapse(ring, "the Lease was deleted", now)
    membership.written(event.landed, event.lease, now)
    if ring.phase is Phase.RELEASING:
        ring.phase, membership.valid_until = Phase.LEFT, 0.0
        if event.landed and event.lease:
            yield m.DeleteLease(event.lease)
    elif event.landed and membership.valid_until > now:
        yield m.Extend(membership.valid_until)
    elif event.landed:
        membership.valid_until = 0.0


def _lapse(ring: Ring, reason: str, now: float) -> Iterator[m.Action]:
    if not ring.membership.valid_until:
        return
    ring.membership.valid_until, ring.listed_after = 0.0, now
    yield m.Lapse(reason)
    for name, share in ring.shares.items():
        yield from _release(name, share, share.active, 0)
        # Claims start over, so that each is checked again against what others did meanwhile.
        share.claimed = 0
        if share.starting:
            share.starting = 0


def _start_over(ring: Ring, now: float) -> Iterator[m.Action]:
    """The Leases went back too, so no claim can be relied on, and no version that one handed on."""
    yield m.StartOver()
    yield from _lapse(ring, "etcd has been restored", now)
    ring.versions, ring.membership.versions, ring.listed_after = {}, {}, now
    ring.membership.record = MemberRecord()


def _release(name: str, share: Share, mask: int, grace: float) -> Iterator[m.Action]:
    if mask:
        share.active &= ~mask
        share.draining |= mask
        yield m.Release(name, mask, grace)


def _claim(ring: Ring, now: float) -> Iterator[m.Action]:
    for name, share in ring.shares.items():
        wanted = ring.wanted(name)
        yield from _release(name, share, share.active & ~wanted, ring.seat.timing.deadline)
        claims = wanted | share.draining
        if claims & ~share.claimed:
            share.claimed_seq, share.claimed_at = ring.membership.seq + 1, now
        share.claimed = claims
        if share.starting:
            share.starting &= wanted


def _note_silences(ring: Ring, now: float) -> Iterator[m.Action]:
    membership = ring.membership
    for identity, member in list(membership.members.items()):
        if member.record.claims and ring.listed_after < member.still_from <= now:
            # It handed on no versions, so only a new list will do. Begin while its Lease runs out.
            ring.listed_after = member.still_from
            yield m.CatchUp(None, {}, ring.listed_after)
        if member.deleted and membership.seen_until >= member.expires:
            del membership.members[identity]


def _start_free(ring: Ring) -> Iterator[m.Action]:
    for name, share in ring.shares.items():
        free = ring.wanted(name) & ~(share.active | share.draining)
        if free and share.starting is None and ring.membership.seen_seq >= share.claimed_seq:
            for record in ring.peers(name):
                free &= ~record.claimed(name)
            if free and ring.knows_all(name):
                share.starting = free
                yield m.CatchUp(name, dict(ring.membership.versions), ring.listed_after)


def _record(ring: Ring) -> MemberRecord:
    """What our Lease should say."""
    working = ring.offers if ring.phase is Phase.WORKING else {}
    return MemberRecord(
        runs={name: offer.sharded for name, offer in working.items()},
        claims={name: f"{share.claimed:x}" for name, share in ring.shares.items() if share.claimed},
        versions=ring.versions,
        namespaces=list(ring.seat.namespaces),
        subjects={name: share.subject for name, share in ring.shares.items()},
        why=ring.seat.why,
    )


def _renew(ring: Ring, now: float) -> Iterator[m.Action]:
    membership = ring.membership
    if membership.writing:
        return
    record = _record(ring)
    if ring.phase is Phase.DRAINING and not record.claims:
        ring.phase = Phase.RELEASING if membership.valid_until else Phase.LEFT
        if membership.valid_until:
            yield membership.renew(record, now, release=True)
    elif not ring.stuck and now >= membership.retry_at:
        unwritten = any(share.claimed_seq > membership.seq for share in ring.shares.values())
        if unwritten or membership.is_due(record, now):
            yield membership.renew(record, now)


def _lead(ring: Ring, now: float) -> Iterator[m.Action]:
    election, membership = ring.election, ring.membership

    def deal_again(previous: Assignment) -> Assignment:
        others = {name: member.record for name, member in membership.live().items()}
        dealt = deal(previous, others | {ring.seat.identity: membership.record})
        return withhold(dealt, previous, membership.missing())

    if ring.phase is Phase.WORKING:
        if membership.valid_until and not ring.stuck and (write := election.lead(deal_again, now)):
            yield write
    elif election.holding and election.writing_since is None and not (ring.resigned or membership.missing()):
        ring.resigned = True
        yield election.resign(now)

"""This replica's member Lease, and its view of the other members.

Two facts carry the ring's safety, and neither compares clocks:

- We may act until `valid_until`: the deadline, counted from when our last good renewal was *sent*.
- A watch delivers in order. Once it shows a write of ours, we have seen all that happened before that write
  was sent (`seen_until`). So a member counts as expired only if our watch was working all the while.
"""

import msgspec

from quiesce.controller.coordination import records
from quiesce.controller.coordination.messages import WriteLease
from quiesce.controller.coordination.records import MemberRecord, Seat
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.objects import Object


class Member(msgspec.Struct):
    lease: Object
    record: MemberRecord
    observed: float
    """When we last saw its Lease change, on our own clock."""
    deleted: bool = False
    """Its Lease is gone but was never released, so it may still be working."""
    undone: bool = False
    """A restore of etcd took its Lease back, and it has not written since. It may be working on anything."""

    @property
    def expires(self) -> float:
        return self.observed + records.duration_of(self.lease)

    @property
    def still_from(self) -> float:
        """When a silent member's last writes have landed: between its deadline and its expiry."""
        return self.observed + records.duration_of(self.lease) * 0.75


class Membership:
    def __init__(self, seat: Seat) -> None:
        self.name = records.member_name(seat.ring, seat.identity)
        self.members: dict[str, Member] = {}
        """Every member but this one, by identity."""
        self.versions: dict[str, int] = {}
        """For each kind, the newest version that another has handed on."""
        self.held: Object | None = None
        self.record = MemberRecord()
        """As last written with success."""
        self.writing: MemberRecord | None = None
        self.valid_until = 0.0
        """Zero while we are no member."""
        self.seen_until = 0.0
        self.seen_seq = 0
        self.seq = 0
        self.sent_at = float("-inf")
        self.retry_at = 0.0
        self._timing = seat.timing
        self._sent: dict[int, float] = {}

    def live(self) -> dict[str, Member]:
        return {name: member for name, member in self.members.items() if self.seen_until < member.expires}

    def expired(self) -> list[Member]:
        return [member for member in self.members.values() if self.seen_until >= member.expires]

    def missing(self) -> list[MemberRecord]:
        """The last records of those that may still be working, on claims that no Lease shows."""
        live = self.live().values()
        return [each.record for each in live if (each.deleted or each.undone) and each.record.claims]

    def is_due(self, record: MemberRecord, now: float) -> bool:
        return (
            msgspec.structs.replace(record, seq=self.seq) != self.record
            or not self.valid_until
            or now >= self.sent_at + self._timing.retry
            # Only a write of ours can prove that a member has expired.
            or any(self.sent_at < member.expires <= now for member in self.members.values())
        )

    def renew(self, record: MemberRecord, now: float, release: bool = False) -> WriteLease:
        self.seq += 1
        self.writing = msgspec.structs.replace(record, seq=self.seq)
        self._sent = {seq: at for seq, at in self._sent.items() if at > now - self._timing.lease}
        self.sent_at = self._sent[self.seq] = now
        annotations = {records.MEMBER_ANNOTATION: wire.encode(self.writing).decode()}
        return WriteLease(self.name, self.held, {"holderIdentity": ""} if release else {}, annotations)

    def written(self, landed: bool, lease: Object | None, now: float) -> None:
        assert self.writing
        if landed:
            self.record, self.valid_until = self.writing, self.sent_at + self._timing.deadline
        else:
            self.retry_at = now + self._timing.retry / 8
        self.held, self.writing = lease, None

    def went_back(self, lease: Object | None) -> bool:
        """Whether the server's copy of our Lease is older than one that it has shown us before."""
        if not (lease and self.held):
            return False
        undone = lease.uid == self.held.uid and 0 < records.read_member(lease).seq < self.record.seq
        return undone or wire.ordinal(lease.resource_version) < wire.ordinal(self.held.resource_version)

    def saw_ours(self, lease: Object) -> None:
        if (seq := records.read_member(lease).seq) in self._sent:
            self.seen_seq, self.seen_until = seq, self._sent[seq]

    def saw_other(self, lease: Object, deleted: bool, now: float) -> None:
        holder = records.holder_of(lease)
        if deleted:
            if member := self.members.get(holder or lease.name):
                member.deleted = True
            return
        record = records.read_member(lease)
        for kind, version in record.versions.items():
            self.versions[kind] = max(version, self.versions.get(kind, 0))
        known, undone = self.members.get(holder), False
        if known and record.seq < known.record.seq:
            record, undone = msgspec.structs.replace(known.record, claims=records.EVERYTHING), True
        self.members = {name: each for name, each in self.members.items() if each.lease.name != lease.name}
        if holder or record.claims:
            self.members[holder or lease.name] = Member(lease, record, now, undone=undone)

"""What a ring stores in its Leases. `docs/reference/leases.md` describes the format."""

import math
import re
import socket
import uuid
from hashlib import sha256
from typing import Annotated

import msgspec

from quiesce.controller.coordination.partitions import ALL, Assignment
from quiesce.controller.kinds.objects import Object

RING_LABEL = "quiesce.dev/ring"
MEMBER_ANNOTATION = "quiesce.dev/member"
ASSIGNMENT_ANNOTATION = "quiesce.dev/assignment"
EVERYTHING = {"*": f"{ALL:x}"}
"""The claims of a member whose own are not known."""


class Timing(msgspec.Struct, frozen=True):
    """All waits follow from the lease duration: at 15 s, the deadline is 10 s and the retry period 2 s."""

    lease: float

    @property
    def deadline(self) -> float:
        """How long after sending its last good renewal a holder may act."""
        return self.lease * 2 / 3

    @property
    def retry(self) -> float:
        return self.lease * 2 / 15

    @property
    def seconds(self) -> int:
        return math.ceil(self.lease)


class Contact(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a replica answers `quiesce why`."""

    port: Annotated[int, msgspec.Meta(gt=0, lt=1 << 16)]
    pod: str = ""
    """As `namespace/name`, if it is one."""


class Seat(msgspec.Struct, frozen=True):
    """Where, and as who, a replica takes part."""

    namespace: str
    ring: str
    identity: str
    timing: Timing
    namespaces: tuple[str, ...] = ()
    """Those that it watches, sorted; or else their selector."""
    why: Contact | None = None


class Subject(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a controller is, besides its name."""

    kind: str
    operator: str
    code: str
    """A digest of its reconciler."""
    namespaces: tuple[str, ...] = ()
    selector: str = ""
    """Of its namespaces."""
    labels: str = ""
    """The label selector of its kind."""
    fields: str = ""
    """The field selector of its kind."""
    workload: str = ""
    """The Deployment, DaemonSet or StatefulSet that it runs in."""

    @property
    def selectors(self) -> tuple[str, str, str]:
        return self.selector, self.labels, self.fields


class Offer(msgspec.Struct, frozen=True):
    sharded: bool
    subject: Subject


class MemberRecord(msgspec.Struct, omit_defaults=True):
    seq: int = 0
    """Rises with each write, so that a member can tell how far its watch has come."""
    runs: dict[str, bool] = {}
    """The controllers that it is ready to run, and whether each is sharded."""
    claims: dict[str, str] = {}
    """The partitions that it works on or is about to, as a hexadecimal mask for each controller."""
    versions: dict[str, int] = msgspec.field(default_factory=dict, name="marks")
    """The newest version of each kind that it had seen or written when it last gave up a partition."""
    namespaces: list[str] = []
    subjects: dict[str, Subject] = {}
    why: Contact | None = None

    def claimed(self, controller: str) -> int:
        return int(self.claims.get(controller) or self.claims.get("*", "0"), 16)


def read_member(lease: Object) -> MemberRecord:
    """A record that cannot be read might claim anything, so it claims everything until it expires."""
    try:
        record = msgspec.json.decode(lease.annotations[MEMBER_ANNOTATION], type=MemberRecord)
        for controller in record.claims:
            record.claimed(controller)
    except (KeyError, ValueError):
        return MemberRecord(claims=EVERYTHING)
    return record


def read_assignment(lease: Object) -> Assignment | None:
    try:
        masks = msgspec.json.decode(lease.annotations[ASSIGNMENT_ANNOTATION], type=dict[str, dict[str, str]])
        return {
            name: {m: int(mask, 16) & ALL for m, mask in shares.items()} for name, shares in masks.items()
        }
    except (KeyError, ValueError):
        return None


def write_assignment(assignment: Assignment) -> str:
    masks = {name: {m: f"{mask:x}" for m, mask in shares.items()} for name, shares in assignment.items()}
    return msgspec.json.encode(masks, order="sorted").decode()


def holder_of(lease: Object) -> str:
    return str(lease.at("spec", "holderIdentity", default=""))


def duration_of(lease: Object) -> float:
    """The holder's duration, which may differ from ours."""
    return float(lease.at("spec", "leaseDurationSeconds", default=15))


def new_identity() -> str:
    return f"{socket.gethostname()}_{uuid.uuid4().hex[:12]}"


def ring_name(election_id: str, shard_key: str) -> str:
    """The name of the leader's Lease."""
    return f"{election_id}.shard-{_slug(shard_key)}" if shard_key else election_id


def ring_label(ring: str) -> str:
    return _slug(ring)


def member_name(ring: str, identity: str) -> str:
    return f"{ring}.{_slug(identity.replace('_', '-'))}"


def _slug(text: str) -> str:
    """`text` as a DNS label. If it had to change, a hash keeps different texts apart."""
    slug = re.sub(r"[^a-z0-9]+", "-", text.lower())[:48].strip("-")
    return slug if slug == text else f"{slug}-{sha256(text.encode()).hexdigest()[:8]}".lstrip("-")

"""What the Leases in a cluster say of its rings, for people to read."""

from collections import defaultdict
from dataclasses import dataclass

from quiesce.controller.api.client import Client
from quiesce.controller.coordination import records
from quiesce.controller.coordination.partitions import ALL
from quiesce.controller.kinds.builtin import Lease
from quiesce.controller.kinds.objects import Object


@dataclass
class MemberState:
    identity: str
    renewed: str
    partitions: dict[str, int]
    """How many it claims, by controller."""


@dataclass
class RingState:
    namespace: str
    name: str
    leader: str
    members: list[MemberState]
    unclaimed: dict[str, int]


async def survey(client: Client, namespace: str = "") -> list[RingState]:
    rings: defaultdict[tuple[str, str], list[Object]] = defaultdict(list)
    for lease in await client.list(Lease, namespace, labels=records.RING_LABEL):
        rings[lease.namespace, lease.labels[records.RING_LABEL]].append(lease)
    return [_describe(*place, leases) for place, leases in sorted(rings.items())]


def _describe(namespace: str, label: str, leases: list[Object]) -> RingState:
    lead = next((each for each in leases if records.ASSIGNMENT_ANNOTATION in each.annotations), None)
    members = [
        (each, records.read_member(each)) for each in leases if each is not lead and records.holder_of(each)
    ]
    unclaimed = {name: ALL for _, record in members for name in sorted({*record.runs, *record.claims})}
    states = []
    for lease, record in members:
        claims = {name: record.claimed(name) for name in sorted({*record.runs, *record.claims})}
        for name, mask in claims.items():
            unclaimed[name] &= ~mask
        counts = {name: mask.bit_count() for name, mask in claims.items()}
        states.append(
            MemberState(records.holder_of(lease), lease.at("spec", "renewTime", default=""), counts)
        )
    return RingState(
        namespace,
        lead.name if lead else label,
        records.holder_of(lead) if lead else "",
        states,
        {name: mask.bit_count() for name, mask in unclaimed.items() if mask},
    )

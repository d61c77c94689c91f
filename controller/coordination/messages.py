"""What the ring is told, and what it asks for. `ring.step` turns the first into the second."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from quiesce.controller.coordination.records import Offer
from quiesce.controller.kinds.objects import Object


@dataclass(frozen=True)
class Tick:
    """Time has passed."""


@dataclass(frozen=True)
class MemberSeen:
    """The watch of the members' Leases delivered this."""

    lease: Object
    deleted: bool = False
    listed_at: float = 0.0
    """When the last list of those Leases began."""


@dataclass(frozen=True)
class LeaderSeen:
    lease: Object | None


@dataclass(frozen=True)
class LeaderWatched:
    readable: bool


@dataclass(frozen=True)
class Written:
    """The answer to a `WriteLease`."""

    name: str
    landed: bool
    lease: Object | None
    """As far as is known: the reply, a fresh read after a conflict, or else the one that was held."""


@dataclass(frozen=True)
class Offered:
    """The controllers whose caches are full, by the name of their partitions."""

    offers: Mapping[str, Offer]


@dataclass(frozen=True)
class CaughtUp:
    share: str


@dataclass(frozen=True)
class Drained:
    """Nothing runs in these released partitions any more. `versions` are the cache's as of then."""

    share: str
    mask: int
    versions: dict[str, int]


@dataclass(frozen=True)
class Stuck:
    """The controllers' event loop has not moved for too long, or moves again."""

    stuck: bool


@dataclass(frozen=True)
class Restored:
    """A watch of the Leases found that versions have gone back."""


@dataclass(frozen=True)
class Leave:
    pass


Event: TypeAlias = (
    Tick
    | MemberSeen
    | LeaderSeen
    | LeaderWatched
    | Written
    | Offered
    | CaughtUp
    | Drained
    | Stuck
    | Restored
    | Leave
)


@dataclass(frozen=True)
class WriteLease:
    """Create the Lease, or patch it if it is still as `held`. Answered by `Written`."""

    name: str
    held: Object | None
    spec: dict[str, Any]
    annotations: dict[str, str]


@dataclass(frozen=True)
class DeleteLease:
    """Unless it has changed. It is not answered."""

    lease: Object


@dataclass(frozen=True)
class Extend:
    """Work may go on until then."""

    until: float


@dataclass(frozen=True)
class Lapse:
    """All work must stop now, and none of it may ever go on."""

    reason: str


@dataclass(frozen=True)
class CatchUp:
    """Bring the cache past `versions`, on lists begun after a time. For a `share`, answered by `CaughtUp`."""

    share: str | None
    versions: dict[str, int]
    listed_after: float


@dataclass(frozen=True)
class StartOver:
    """etcd has been restored: forget every version, and list again."""


@dataclass(frozen=True)
class Gain:
    share: str
    mask: int
    waited: float


@dataclass(frozen=True)
class Release:
    """Start nothing more there, and cancel what still runs after `grace` seconds. Answered by `Drained`."""

    share: str
    mask: int
    grace: float


Action: TypeAlias = WriteLease | DeleteLease | Extend | Lapse | CatchUp | StartOver | Gain | Release

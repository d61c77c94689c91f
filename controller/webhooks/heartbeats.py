"""Tells from their Leases which replicas have fallen silent.

Time is counted in this replica's own renewals, as they come back on the same watch. So it stands still while the
API server or the watch is down, and an outage makes nobody look dead.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from quiesce.controller.coordination.records import Timing, duration_of, holder_of
from quiesce.controller.kinds.objects import Object


@dataclass
class _Heard:
    at: float
    renewal: str
    lasts: float


class Heartbeats:
    def __init__(self, identity: str, timing: Timing) -> None:
        self._identity = identity
        self._timing = timing
        self._now = 0.0
        self._own = ""
        self._heard: dict[str, _Heard] = {}

    def silent(self, identities: Iterable[str], members: Iterable[Object]) -> set[str]:
        """Those of `identities` that have not renewed for a lease duration, since they were first asked about."""
        leases: Mapping[str, Object] = {holder_of(lease): lease for lease in members}
        if (own := _renewal(leases.get(self._identity))) != self._own:
            self._own, self._now = own, self._now + self._timing.retry
        before, self._heard = self._heard, {}
        for identity in identities:
            lease, heard = leases.get(identity), before.get(identity)
            if not heard or (lease and _renewal(lease) != heard.renewal):
                heard = _Heard(
                    self._now, _renewal(lease), duration_of(lease) if lease else self._timing.lease
                )
            self._heard[identity] = heard
        return {identity for identity, heard in self._heard.items() if self._now - heard.at > heard.lasts}


def _renewal(lease: Object | None) -> str:
    return str(lease.at("spec", "renewTime", default="")) if lease else ""

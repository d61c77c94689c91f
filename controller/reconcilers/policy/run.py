"""What the parts of one policy share while they are evaluated."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from quiesce.controller.reconcilers.policy.cluster import Cluster
from quiesce.controller.reconcilers.policy.model import Spec
from quiesce.controller.reconcilers.policy.namespaces import SelectedNamespaces
from quiesce.controller.reconcilers.policy.pacing import Repairs, Timers
from quiesce.controller.reconcilers.policy.reads import Reader, Reads, View
from quiesce.controller.reconcilers.policy.related import Inventory
from quiesce.controller.reconcilers.policy.secrecy import Secrets

if TYPE_CHECKING:
    from quiesce.controller.reconcilers.policy.templates.encryption import Keys

_TURN = 0.002
"""How long one policy may keep the event loop from the others."""


@dataclass(frozen=True)
class Options:
    log: Callable[..., object]
    """Takes a message and keyword fields."""
    denied_functions: frozenset[str] = frozenset()
    terminating_namespaces: bool = True
    """What `terminatingInclusion: Default` means."""
    full_diffs: bool = False
    max_templates: int | None = None


@dataclass
class Run:
    name: str
    spec: Spec
    options: Options
    inventory: Inventory
    selection: SelectedNamespaces
    reads: Reads
    timers: Timers = field(default_factory=Timers)
    repairs: Repairs = field(default_factory=Repairs)
    keys: "Keys | None" = None
    secrets: Secrets = field(default_factory=Secrets)
    """What `object-templates-raw` read, and so what any of its items may hold."""
    cluster: Cluster = field(init=False)
    _turn_ends: float = 0.0

    def begin(self, reader: Reader) -> View:
        """Start a reader's turn: what it reads now replaces what it read before."""
        self.reads.forget(reader)
        return View(self.cluster, self.reads, reader)

    def drop(self, reader: Reader, heir: Reader | None = None) -> None:
        self.reads.forget(reader, heir)
        self.timers.settle(reader, retry=False)

    async def give_way(self) -> None:
        """Cached reads never suspend, so a long evaluation has to let Leases and other policies run."""
        if time.monotonic() > self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + _TURN

"""What a runner is given."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

import msgspec

from quiesce.controller.runtime.record import Reconcile
from quiesce.controller.runtime.results import Result
from quiesce.controller.runtime.turns import Turns
from quiesce.controller.runtime.why.history import (
    History,
)
from quiesce.controller.writes import runaway
from quiesce.metrics import Registry
from quiesce.queues import Clock


class Work(Protocol):
    """What a runner runs."""

    def partition(self, key: str) -> int: ...

    def keys(self) -> Iterable[str]:
        """Every key that there may be work for."""

    def is_runnable(self, key: str) -> bool: ...

    def exists(self, key: str) -> bool:
        """Whether the key has an object. If not, nothing is remembered of it after a good reconcile."""

    def reconcile(self, reconcile: Reconcile) -> Awaitable[Result]: ...


class RunnerSettings(msgspec.Struct, frozen=True):
    name: str
    kind: str
    """The reconciled one, as `Kind.group`."""
    workers: int
    timeout: float
    resync: float
    keep_reads: bool = False


class Surroundings(msgspec.Struct, frozen=True):
    """What a runner shares with others."""

    registry: Registry
    turns: Turns
    chains: runaway.Chains
    drained: Callable[[], None]
    """Called when a reconcile ends in a partition that has been released."""
    clock: Clock = msgspec.field(default_factory=Clock)
    history: History = msgspec.field(default_factory=History)

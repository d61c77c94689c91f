"""What a replica remembers of a key, and of one reconcile of it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from math import inf
from threading import Event
from typing import Any, TypeAlias

import anyio
import msgspec

from quiesce.controller.cache.tracking import Change, Parts, Reads
from quiesce.controller.coordination.keeper import Tenure
from quiesce.controller.errors import Fenced, QuiesceError
from quiesce.controller.writes.journal import Journal, Target
from quiesce.controller.writes.runaway import WriteHistory
from quiesce.metrics import Gauge, Registry

Series: TypeAlias = tuple[Gauge, tuple[str, ...]]


class Failures(msgspec.Struct):
    """A run of failed reconciles."""

    since: float
    count: int = 0
    unlogged: int = 0
    logged_at: float = -inf
    logged: list[str] = msgspec.field(default_factory=list)
    """The errors logged since `logged_at`."""


class KeyRecord(msgspec.Struct, eq=False):
    """It is dropped when the object is deleted or the key moves away. Most keys need few of its fields."""

    key: str
    reads: Reads
    partition: int
    """That of its first run."""
    running: "Reconcile | None" = None
    started: float = 0.0
    """When it last ran."""
    dropped: bool = False
    """It goes when the running reconcile ends."""
    parts: Parts | None = None
    memo: dict[Any, Any] | None = None
    gauges: set[Series] | None = None
    applied: dict[Target, int] | None = None
    failures: Failures | None = None
    writing_since: float = -inf
    writing_runs: int = 0
    """The reconciles since then that have written, until it has a `history`."""
    history: WriteHistory | None = None
    causes: set[Change] | None = None
    """With a `history`: what others have changed since it last ran."""
    due: float = inf
    """With a `history`: when it was first asked to run again."""

    def keep_gauges(self, registry: Registry, kept: set[Series]) -> None:
        for metric, labels in (self.gauges or set()) - kept:
            registry.remove(metric, *labels)
        self.gauges = kept or None

    def forget_reads(self) -> None:
        self.reads.close()
        if self.parts:
            self.parts.close()


class Reconcile(msgspec.Struct, eq=False):
    record: KeyRecord
    partition: int
    gained: float
    """When this replica began to work on the partition."""
    tenure: Tenure
    scope: anyio.CancelScope
    now: Callable[[], float]
    started: float
    journal: Journal
    causes: Sequence[Change] = ()
    open: bool = True
    result: str = ""
    error: str = ""
    cancelled: float | None = None
    news: set[Change] = msgspec.field(default_factory=set)
    """What has changed while it ran. It is judged at the end, for the reconcile may be the author."""
    gauges: set[Series] | None = None
    threads: list[Future[Any]] | None = None
    thread: int | None = None
    """The one in which its plain function is running."""
    ended: Event | None = None
    """For its threads to sleep on."""
    fault: str = ""

    def fence(self) -> None:
        if not self.open or self.now() >= self.tenure.valid_until:
            self.raise_if_spoilt()
            if not self.open and self.cancelled is None:
                raise Fenced(
                    f"the reconcile of {self.record.key} has ended: wait for its tasks, or use a daemon"
                )
            raise Fenced(f"this replica may no longer own {self.record.key}")

    def spoil(self, fault: str) -> None:
        """It runs on, but can write no more, and ends as a failure."""
        self.open, self.fault = False, fault
        self.record.failures = self.record.failures or Failures(self.now())  # `Outcomes` then looks

    def raise_if_spoilt(self) -> None:
        if self.fault:
            raise QuiesceError(self.fault)

    def cancel(self) -> None:
        self.open = False
        if self.cancelled is None:
            self.cancelled = self.now()
        self.scope.cancel()


CURRENT: ContextVar[Reconcile | None] = ContextVar("reconcile", default=None)

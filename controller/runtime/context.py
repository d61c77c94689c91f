"""A reconciler's one argument besides the object: tracked reads, counted writes and the rest."""

import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from structlog.typing import FilteringBoundLogger

from quiesce.controller.cache.reader import Reader
from quiesce.controller.errors import ConfigError, Fenced
from quiesce.controller.kinds.objects import AnyObject, Object
from quiesce.controller.logs import log
from quiesce.controller.runtime.options import Flag, Options
from quiesce.controller.runtime.state import KeyState, Series
from quiesce.controller.writes.events import new_event
from quiesce.controller.writes.writer import Writer
from quiesce.metrics import Gauge, Registry

if TYPE_CHECKING:
    from quiesce.controller.api.client import LiveReader
    from quiesce.controller.runtime.runner import Runner

V = TypeVar("V")


class Context(Writer):
    """One reconcile of one key. It can write only while that reconcile runs."""

    __slots__ = (
        *("_cancelled", "_events", "_gauges", "_object", "_open", "_partition", "_runner", "_scope"),
        *("_started", "_state", "_versions", "changed", "key"),
    )

    def __init__(
        self, runner: "Runner[Any]", state: KeyState, partition: int, scope: anyio.CancelScope
    ) -> None:
        self.key = state.key
        """`namespace/name`, or the name of a cluster-scoped object."""
        self.changed = state.changed
        """The keys of the objects whose change led here since the last good reconcile; `None` if unknown.

        A hint for doing less work. The result must be the same without it.
        """
        state.changed = set()
        self._runner = runner
        self._state = self._subscriber = state
        self._cache = runner.manager.cache
        self._author = runner.author
        self._namespace = state.key.rpartition("/")[0]
        self._patient = self._open = True
        self._eventful = False
        self._own = {}
        self._status_versions = set()
        self._object: AnyObject | None = None
        self._partition = partition
        self._scope = scope
        self._started = time.monotonic()
        self._cancelled = 0.0
        self._versions: set[str] = set()  # of the reconciled object, as it changed meanwhile
        self._events: list[Object] = []
        self._gauges: set[Series] | None = None

    @property
    def log(self) -> FilteringBoundLogger:
        """A logger that names the controller and the key."""
        return log.bind(controller=self._runner.name, key=self.key)

    @property
    def memo(self) -> dict[Any, Any]:
        """Yours, from one reconcile of this key to the next. It may be empty at any start."""
        if self._state.memo is None:
            self._state.memo = {}
        return self._state.memo

    @property
    def live(self) -> "LiveReader":
        """Reads that go to the API server, past the cache. They are not tracked."""
        return self._cache.client

    @property
    def options(self) -> Options:
        return self._runner.manager.options

    @property
    def identity(self) -> str:
        """This replica's name in the ring."""
        return self._runner.manager.identity

    @property
    def metrics(self) -> Registry:
        """For metrics of your own: `ctx.metrics.series(COUNTER, "label").value += 1`."""
        return self._runner.manager.registry

    def flag(self, flag: Flag[V]) -> V:
        """The value of one of the controller's `flags`."""
        return self._runner.manager.flag(flag)

    def event(
        self, obj: AnyObject, reason: str, note: str, *, warning: bool = False, action: str = "Reconcile"
    ) -> None:
        """Post an Event about `obj` once this reconcile ends. Repeats are folded, and nothing waits for it."""
        self._events.append(new_event(obj, reason, note, warning, action, self._runner.name))

    def gauge(self, metric: Gauge, value: float, *labels: str) -> None:
        """Set a series that belongs to this key. It goes with the key, or when a good reconcile omits it."""
        # What is no number must fail this reconcile, and not every scrape.
        self.metrics.series(metric, *labels).value = float(value)
        self._gauges = (self._gauges or set()) | {(metric, labels)}

    async def shared(self, factory: Callable[[], AbstractAsyncContextManager[V]]) -> V:
        """The process's one `factory()`, such as a cloud client: entered on first use, left at shutdown."""
        return await self._runner.manager.shared.get(factory)

    async def remote(self, kubeconfig: bytes) -> Reader:
        """Tracked reads from another cluster. They never wait for it, so a dead one holds no worker.

        The kubeconfig is not trusted: one that names a program or a file raises `ConfigError`.
        """
        return Reader(await self._runner.manager.remotes.open(kubeconfig), self._state, patient=False)

    def waker(self) -> Callable[[], None]:
        """A function that runs this key again, for work that ends after the reconcile has."""
        return partial(self._state.notify, self.key)

    def forget_reads(self) -> None:
        """Stop tracking what was read so far. Only controllers with `keep_reads` need this."""
        self._state.close()

    def fence(self) -> None:
        """Raise `Fenced` unless this replica surely still owns the key.

        Every write checks this itself. Call it before an effect outside Kubernetes.
        """
        if not self._open or time.monotonic() >= self._runner.membership.valid_until:
            raise Fenced(f"this replica may no longer own {self.key}")

    def _cancel(self) -> None:
        self._open = False
        self._cancelled = self._cancelled or time.monotonic()
        self._scope.cancel()

    def _owner(self) -> AnyObject:
        if self._object is None:
            raise ConfigError(f"{self.key} is gone, so it can own nothing")
        return self._object

    def _applied(self) -> dict[str, int]:
        if self._state.applied is None:
            self._state.applied = {}
        return self._state.applied

"""A reconciler's one argument besides the object. It only passes each call on to the part that does the work."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from structlog.typing import FilteringBoundLogger

from quiesce.controller.api.client import LiveReader
from quiesce.controller.cache.reader import Reader
from quiesce.controller.cache.tracking import Change, Parts, Tracker
from quiesce.controller.kinds.kind import as_object
from quiesce.controller.kinds.objects import AnyObject, split_key
from quiesce.controller.logs import log
from quiesce.controller.runtime.calls import Calls, Remote
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.options import Flag, Options
from quiesce.controller.runtime.record import Reconcile
from quiesce.controller.writes.events import new_event
from quiesce.controller.writes.remote import remote_writer
from quiesce.controller.writes.writer import Writer
from quiesce.metrics import Gauge, Registry

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

V = TypeVar("V")


class Context(Calls):
    """One reconcile of one key.

    Its reads come from the cache, show its own writes, never answer from an incomplete view, and are tracked:
    when what it read changes, the key runs again. Its writes are skipped if they would change nothing, and are
    sent only while the reconcile runs and this replica owns the key.
    """

    __slots__ = ("_controller", "_env", "_reconcile", "changed", "key")

    def __init__(
        self, controller: str, reconcile: Reconcile, env: Environment, reader: Reader, writer: Writer
    ) -> None:
        self.key = reconcile.record.key
        """`namespace/name`, or the name of a cluster-scoped object."""
        self.changed = reconcile.record.reads.take_changed()
        """The keys of the objects whose change led here since the last good reconcile; `None` if unknown.

        A hint for doing less work. The result must be the same without it.
        """
        self._controller = controller
        self._reconcile = reconcile
        self._env = env
        self._reader = reader
        self._writer = writer

    async def remote(self, kubeconfig: bytes | Path, *, namespaces: Sequence[str] = ()) -> Remote:
        """This reconcile's reads, writes and streams on another cluster; with `namespaces`, only those are watched.

        A kubeconfig in bytes is not trusted: one that names a program or a file raises `ConfigError`. A `Path` is
        for a file of the operator's own. It is trusted as `--kubeconfig` is, and its cluster is read as ours is.
        """
        env = self._env
        cache = await env.remotes.open(kubeconfig, namespaces)

        def read_by(part: Hashable) -> Reader:
            reads = self._reader.reads if part is None else self._parts.reads_of(part)
            return Reader(cache, reads, "", not cache.strict)

        reader = read_by(None)
        writer = remote_writer(self._writer, env.cache, cache, reader)
        env.remotes.holders[writer.sender] = cache
        return Remote(reader, writer, cache.client, read_by)

    @property
    def live(self) -> LiveReader:
        """Reads that go to the API server, past the cache. They are not tracked."""
        return self._env.client

    def api_client(self) -> "ApiClient":
        """kubernetes-asyncio's client, on our credentials. Its writes are fenced; nothing is cached or skipped."""
        return self._env.client.api_client(self._reconcile.fence)

    def event(
        self, obj: AnyObject, reason: str, note: str, *, warning: bool = False, action: str = "Reconcile"
    ) -> None:
        """Post an Event about `obj` once this reconcile ends. Repeats are folded, and nothing waits for it."""
        self._reconcile.journal.events.append(
            new_event(as_object(obj), reason, note, warning, action, self._controller)
        )

    def fence(self) -> None:
        """Raise `Fenced` unless this replica surely still owns the key.

        Every write checks this itself. Call it before an effect outside Kubernetes.
        """
        self._reconcile.fence()

    @property
    def log(self) -> FilteringBoundLogger:
        """A logger that names the controller and the key."""
        return log.bind(controller=self._controller, key=self.key)

    @property
    def memo(self) -> dict[Any, Any]:
        """Yours, from one reconcile of this key to the next. It may be empty at any start."""
        record = self._reconcile.record
        if record.memo is None:
            record.memo = {}
        return record.memo

    @property
    def options(self) -> Options:
        return self._env.options

    @property
    def identity(self) -> str:
        """This replica's name in the ring."""
        return self._env.identity

    @property
    def own_namespace(self) -> str:
        """Where the replicas and their Leases live."""
        return self._env.own_namespace

    @property
    def metrics(self) -> Registry:
        """For metrics of your own: `ctx.metrics.series(COUNTER, "label").value += 1`."""
        return self._env.registry

    def flag(self, flag: Flag[V]) -> V:
        """The value of one of the controller's `flags`."""
        return self._env.flags.of(flag)

    def gauge(self, metric: Gauge, value: float, *labels: str) -> None:
        """Set a series that belongs to this key. It goes with the key, or when a good reconcile omits it."""
        # What is no number must fail this reconcile, and not every scrape.
        self.metrics.series(metric, *labels).value = float(value)
        self._reconcile.gauges = (self._reconcile.gauges or set()) | {(metric, labels)}

    async def shared(
        self, factory: Callable[[], AbstractAsyncContextManager[V] | AbstractContextManager[V]]
    ) -> V:
        """The process's one `factory()`, such as a cloud client: entered on first use, left at shutdown.

        If a task within it dies, it is made anew with backoff, and the key then runs again.
        """
        return cast(V, await self._env.shared.get(factory, self._reader.reads))

    def waker(self) -> Callable[[], None]:
        """A function that runs this key again, for work that ends after the reconcile has."""
        return partial(self._reader.reads.notify, Change("", self.key, ""))

    def track(self, tracker: Tracker, topic: Hashable = None) -> None:
        """Run this key again on `tracker.notify(topic)`, as if it had read that."""
        self._reader.reads.subscribe(tracker, topic)

    def reader(self, part: Hashable = None) -> Reader:
        """These reads alone. With a `part`, they are tracked as that part's until it forgets them.

        So a key with many parts can redo only those that `changed_parts` names.
        """
        if part is None:
            return self._reader
        return Reader(self._env.cache, self._parts.reads_of(part), split_key(self.key)[1])

    def changed_parts(self) -> dict[Any, set[str] | None]:
        """The parts whose reads have changed since the last call, each with its own `changed`."""
        return self._parts.take_changed()

    def forget_reads(self, part: Hashable = None, *, heir: Hashable = None) -> None:
        """Stop tracking what one part has read, or pass that on to an `heir`; with no part, all that the key has."""
        if part is None:
            self._reconcile.record.forget_reads()
        else:
            self._parts.forget(part, heir)

    @property
    def _parts(self) -> Parts:
        record = self._reconcile.record
        record.parts = record.parts or Parts(record.reads)
        return record.parts

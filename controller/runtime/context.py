"""A reconciler's one argument besides the object. It only passes each call on to the part that does the work."""

import builtins
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

import msgspec
from structlog.typing import FilteringBoundLogger

from quiesce.controller.api.client import LiveReader
from quiesce.controller.api.discovery import APIResource
from quiesce.controller.cache.indexes import Index, View
from quiesce.controller.cache.reader import Changes, Reader
from quiesce.controller.cache.tracking import Change, Parts, Tracker
from quiesce.controller.kinds.kind import KindLike, as_object
from quiesce.controller.kinds.objects import AnyObject, Object, Resource, split_key
from quiesce.controller.kinds.openapi import OpenApiModel
from quiesce.controller.kinds.selectors import Labels
from quiesce.controller.logs import log
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.options import Flag, Options
from quiesce.controller.runtime.record import Reconcile
from quiesce.controller.writes.conditions import Condition
from quiesce.controller.writes.events import new_event
from quiesce.controller.writes.writer import Writer
from quiesce.metrics import Gauge, Registry

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

T = TypeVar("T", bound=AnyObject)
R = TypeVar("R", bound=Resource)
V = TypeVar("V")
W = TypeVar("W", bound=View[Any])


class Context:
    """One reconcile of one key.

    Its reads come from the cache, show its own writes, never answer from an incomplete view, and are tracked:
    when what it read changes, the key runs again. Its writes are skipped if they would change nothing, and are
    sent only while the reconcile runs and this replica owns the key.
    """

    __slots__ = ("_controller", "_env", "_reader", "_reconcile", "_writer", "changed", "key")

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

    async def get(self, kind: KindLike[T], name: str, namespace: str = "") -> T | None:
        """One object, or `None` if it does not exist. The default namespace is the reconciled object's."""
        return await self._reader.get(kind, name, namespace)

    async def list(
        self, kind: KindLike[T], namespace: str = "", *, labels: Labels = None, skip_invalid: bool = False
    ) -> builtins.list[T]:
        """The matching objects of one namespace, or of all, sorted by key.

        One that does not fit its type raises `InvalidObject`, unless `skip_invalid` leaves it out.
        """
        return await self._reader.list(kind, namespace, labels=labels, skip_invalid=skip_invalid)

    async def lookup(self, index: Index[T], value: str, *, skip_invalid: bool = False) -> builtins.list[T]:
        """The objects that `index` files under `value`, sorted by key.

        Any object of the kind that does not fit its type might be among them, so it raises as in `list`.
        """
        return await self._reader.lookup(index, value, skip_invalid=skip_invalid)

    async def keys(self, index: Index[Any], value: str, *, skip_invalid: bool = False) -> builtins.list[str]:
        """Like `lookup`, but only the keys: nothing is decoded."""
        return await self._reader.keys(index, value, skip_invalid=skip_invalid)

    async def changes(
        self,
        kind: KindLike[T],
        namespace: str = "",
        *,
        labels: Labels = None,
        cursor: Hashable = None,
        skip_invalid: bool = False,
    ) -> Changes[T]:
        """Like `list`, but only what changed. Keep what you derive from it in `ctx.memo`.

        Call it in every reconcile: after a successful one that did not, it starts over. So does a
        new `cursor`, which tells apart several followers of one query.
        """
        return await self._reader.changes(
            kind, namespace, labels=labels, cursor=cursor, skip_invalid=skip_invalid
        )

    async def view(
        self,
        kind: KindLike[T],
        factory: Callable[[], W],
        *,
        track: bool | Iterable[str] = True,
        skip_invalid: bool = False,
    ) -> W:
        """The process's one `factory()`, which is fed every object of `kind` and each change, ours at once.

        Any change runs the key again, or with `track` only a change of those keys, or none. It raises as
        `lookup` does; with `skip_invalid`, the view keeps what it last had of an object that does not fit.
        """
        return await self._reader.view(kind, factory, track=track, skip_invalid=skip_invalid)

    async def caught_up(self, obj: AnyObject) -> None:
        """Wait until the cache holds every change of `obj`'s kind, in its namespace, up to its version.

        Pass what a write returned: reads then show all that others wrote before it.
        """
        await self._reader.caught_up(obj)

    async def discover(self, kind: KindLike[T]) -> APIResource:
        """How the server serves `kind`: its plural, scope and verbs. No object is cached for this."""
        return await self._reader.discover(kind)

    async def server_version(self) -> str:
        """The API server's version, such as `v1.34.3`. A change is noticed within 30 s."""
        return await self._reader.server_version()

    async def remote(self, kubeconfig: bytes) -> Reader:
        """Tracked reads from another cluster. They never wait for it, so a dead one holds no worker.

        The kubeconfig is not trusted: one that names a program or a file raises `ConfigError`.
        """
        return Reader(await self._env.remotes.open(kubeconfig), self._reader.reads, waits=False)

    @property
    def live(self) -> LiveReader:
        """Reads that go to the API server, past the cache. They are not tracked."""
        return self._env.client

    def api_client(self) -> "ApiClient":
        """kubernetes-asyncio's client, on our credentials. Its writes are fenced; nothing is cached or skipped."""
        return self._env.client.api_client(self._reconcile.fence)

    @overload
    async def apply(
        self, obj: R, *, owned: bool = ..., adopt: bool = ..., field_manager: str = ..., dry_run: bool = ...
    ) -> R: ...
    @overload
    async def apply(
        self,
        obj: dict[str, Any] | OpenApiModel,
        *,
        owned: bool = ...,
        adopt: bool = ...,
        field_manager: str = ...,
        dry_run: bool = ...,
    ) -> Object: ...
    async def apply(
        self,
        obj: Any,
        *,
        owned: bool = False,
        adopt: bool = False,
        field_manager: str = "",
        dry_run: bool = False,
    ) -> Any:
        """Make the object hold these fields, by server-side apply, and return it as it then is.

        Pass the whole intent each time: a field left out is removed. The object is tracked, so an edit or a
        deletion runs the key again. `owned` makes it a child of the reconciled object, and raises `NotOurs` if
        it exists and is not one. `adopt` does the same, but also takes an object that has no controlling owner.
        """
        return await self._writer.apply(obj, owned, adopt, field_manager, dry_run)

    @overload
    async def create(self, obj: R, *, owned: bool = ..., dry_run: bool = ..., strict: bool = ...) -> R: ...
    @overload
    async def create(
        self,
        obj: dict[str, Any] | OpenApiModel,
        *,
        owned: bool = ...,
        dry_run: bool = ...,
        strict: bool = ...,
    ) -> Object: ...
    async def create(
        self, obj: Any, *, owned: bool = False, dry_run: bool = False, strict: bool = False
    ) -> Any:
        """Create the object and return it. Raises `AlreadyExists`. `strict` refuses unknown fields."""
        return await self._writer.create(as_object(obj), owned, dry_run, strict)

    async def update(self, obj: T, *, dry_run: bool = False, strict: bool = False) -> T:
        """Replace an object that you read and then edited. Raises `Conflict` if it has changed since.

        What you could not see stays: the content of a metadata-only read, and the fields that a type lacks.
        """
        return cast(T, await self._writer.update(as_object(obj), dry_run, strict))

    async def patch(
        self,
        obj: T,
        patch: Mapping[str, Any],
        *,
        subresource: str = "",
        guard: bool = True,
        dry_run: bool = False,
    ) -> T:
        """Send a JSON merge patch, and return the object: `None` removes a key, and lists are replaced whole.

        Raises `Conflict` if somebody else changed the object since `obj` was read, unless `guard` is off.
        """
        return cast(T, await self._writer.patch(as_object(obj), patch, subresource, guard, dry_run))

    async def set_status(
        self,
        obj: T,
        status: msgspec.Struct | Mapping[str, Any] | None = None,
        *,
        conditions: Sequence[Condition] = (),
    ) -> T:
        """Set the fields of the status that `status` has, each whole, and these conditions by type.

        Other fields and other conditions stay. A condition's time moves only when its status does.
        """
        return cast(T, await self._writer.set_status(as_object(obj), status, conditions))

    async def add_finalizer(self, obj: T, finalizer: str) -> T:
        """Store a finalizer. Do so before the first effect that it is to clean up."""
        return cast(T, await self._writer.add_finalizer(as_object(obj), finalizer))

    async def remove_finalizer(self, obj: AnyObject, finalizer: str) -> None:
        """Remove a finalizer, and no other. An object that is gone is no error."""
        await self._writer.remove_finalizer(as_object(obj), finalizer)

    async def delete(self, obj: AnyObject, *, guard: bool = True, propagation: str = "Background") -> None:
        """Delete this very object, never a namesake. One that is gone, or already going, is no error.

        Raises `Conflict` if somebody else changed the object since `obj` was read, unless `guard` is off.
        """
        await self._writer.delete(as_object(obj), guard, propagation)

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

"""The cache of one kind in one cluster: a store, the reflectors that fill it, and its readers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import anyio

from quiesce.controller.api.client import Client
from quiesce.controller.cache import reflector
from quiesce.controller.cache.indexes import Index, Postings, View
from quiesce.controller.cache.queries import Queries
from quiesce.controller.cache.reflector import Reflector, Transform
from quiesce.controller.cache.served import Served
from quiesce.controller.cache.store import Store
from quiesce.controller.cache.tracking import Topics
from quiesce.controller.errors import ConfigError, InvalidObject, QuiesceError, describe
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.logs import log
from quiesce.metrics import definitions as metrics

V = TypeVar("V", bound=View[Any])


class Informer(Served):
    """`namespaces` limits a namespaced kind, with one watch for each; empty means the whole cluster.

    A `strict` informer is unreadable whenever its watch fails; others outlast an outage on what they have.
    `transform` turns each object into what is stored: JSON that keeps its name, namespace, UID and version.
    """

    def __init__(
        self,
        client: Client,
        kind: Kind[Any],
        namespaces: Sequence[str] = (),
        idle: float | None = None,
        strict: bool = False,
        transform: Transform = bytes,
    ) -> None:
        super().__init__(client, kind)
        self.store = Store()
        self.reflectors: dict[str, Reflector] = {}
        self.namespaced = False
        self.by_key = Topics()
        self.queries = Queries(self.store.items)
        self._derived: dict[object, Any] = {}
        self._strict = strict
        self._transform = transform
        self._namespaces = [kind.scope.namespace] if kind.scope.namespace else namespaces
        self._idle = idle or reflector.IDLE_TIMEOUT

    async def run(self) -> None:
        await self._discover()
        resource = self.resource
        self.namespaced = resource.namespaced
        for namespace in (resource.namespaced and self._namespaces) or [""]:
            self.reflectors[namespace] = Reflector(
                self._client,
                self.kind,
                resource,
                namespace,
                self.store,
                self._review,
                self._idle,
                self._transform,
            )
        async with anyio.create_task_group() as tasks:
            for each in self.reflectors.values():
                tasks.start_soon(each.run)

    def topics(self) -> list[Topics]:
        indexes = (each.readers for each in self._derived.values() if isinstance(each, Postings))
        return [self.waiting, self.by_key, *self.queries.readers.values(), *indexes]

    def key(self, name: str, namespace: str) -> str:
        """The key to look for. Raises if this cache could not hold it, which must not read as absence."""
        if not self.namespaced:
            return name
        if not namespace:
            raise InvalidObject(f"{self.kind.kind} {name!r} needs a namespace")
        return f"{self.covered(namespace)}/{name}"

    def covered(self, namespace: str) -> str:
        if not self.namespaced:
            return ""
        if namespace and self._namespaces and namespace not in self.reflectors:
            raise ConfigError(
                f"{self.kind.kind} is watched in {', '.join(self._namespaces)}, not in {namespace!r}: "
                "add it to --namespace"
            )
        return namespace

    async def reach(self, namespace: str, version: int) -> None:
        """Wait until the watch that covers `namespace` has delivered this version."""
        watch = self.reflectors.get("") or self.reflectors[self.covered(namespace)]
        await watch.reach(version)

    def postings(self, index: Index[Any]) -> Postings:
        return self.derive(index, index.kind, lambda: Postings(index))

    def derive(self, name: object, kind: Kind[Any], factory: Callable[[], V]) -> V:
        """The view called `name`, which is built on first use and then follows the store."""
        if name not in self._derived:
            view = self._derived[name] = factory()

            def follow(key: str, _: bytes | None, raw: bytes | None) -> bool:
                try:
                    view.update(key, raw and kind.decode(raw))
                except Exception as error:
                    self.callback_failed("index or view", key, error)
                return isinstance(view, Postings) and view.wanted

            for key, raw in self.store.items.items():
                follow(key, None, raw)
            self.store.observers.append(follow)
        return cast(V, self._derived[name])

    def callback_failed(self, role: str, key: str, error: Exception) -> None:
        """Report a user's function that failed on one object. The others go on."""
        self._client.registry.series(metrics.CALLBACK_ERRORS, self.kind.kind).value += 1
        trace = None if isinstance(error, QuiesceError) else error
        log.error(
            "callback failed", role=role, kind=self.kind.kind, key=key, error=describe(error), exc_info=trace
        )

    def written(self, key: str, raw: bytes, meta: wire.Meta, deleted: bool) -> None:
        """Show what a write of ours did, unless the watch has got there first."""
        watch = self.reflectors.get("") or self.reflectors.get(meta.namespace)
        version = wire.ordinal(meta.resource_version)
        if not watch or not version:
            return
        behind = wire.ordinal(watch.version) < version
        stored = self.store.items.get(key)
        scope = self.kind.scope
        if deleted:
            if stored and (held := wire.meta_of(stored)).uid == meta.uid:
                self.store.written(key, None, max(version, wire.ordinal(held.resource_version)), meta.uid)
            elif behind:
                self.store.written(key, None, version, meta.uid)
        elif behind and self._selects(meta, stored is not None):
            self.store.written(key, wire.only_metadata(raw) if scope.metadata_only else raw, version)
        elif behind and stored:
            self.store.written(key, None, version)

    def differs(self, key: str, raw: bytes) -> bool:
        """Whether the store has already moved on from this version of an object."""
        stored = self.store.items.get(key)
        if stored and raw.startswith(stored):  # a reply is its echo and a line break
            return False
        meta = wire.meta_of(raw)
        if stored is None:
            return self._selects(meta, False)
        return wire.meta_of(stored).resource_version != meta.resource_version

    def _selects(self, meta: wire.Meta, stored: bool) -> bool:
        """Whether the object belongs here. Only the server can judge most field selectors."""
        scope = self.kind.scope
        by_field = not scope.fields or stored or scope.fields == f"metadata.name={meta.name}"
        return by_field and (not scope.labels or scope.labels.matches(meta.labels))

    def _review(self) -> None:
        reflectors = self.reflectors.values()
        error = next((each.error for each in reflectors if each.error), None)
        readable = all(each.readable for each in reflectors) and not (error and self._strict)
        if readable and self._publish not in self.store.observers:
            self.store.observers.insert(0, self._publish)  # not before, so that the first list pays nothing
        self._report(readable, error)

    def _publish(self, key: str, old: bytes | None, new: bytes | None) -> bool:
        wanted = key in self.by_key and self.by_key.publish(key, key)
        return self.queries.update(key, old, new) or wanted

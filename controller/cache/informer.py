"""The cache of one kind in one cluster: a store, the watchers that fill it, and its readers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import inf
from typing import Any

import anyio
from anyio.abc import TaskGroup

from quiesce.controller.api.client import Client
from quiesce.controller.api.discovery import APIResource
from quiesce.controller.cache.discovered import discover
from quiesce.controller.cache.indexes import Derived
from quiesce.controller.cache.namespaces import SelectedNamespaces
from quiesce.controller.cache.packed import Held
from quiesce.controller.cache.queries import Queries
from quiesce.controller.cache.source import GROWING, Source
from quiesce.controller.cache.store import Store, version_of
from quiesce.controller.cache.tracking import Change, Tracker
from quiesce.controller.cache.watcher import Watcher, WatchSettings
from quiesce.controller.errors import (
    USER_ERRORS,
    ConfigError,
    InvalidObject,
    NotServed,
    QuiesceError,
    describe,
)
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.logs import log
from quiesce.metrics import definitions as metrics


class Informer(Source):
    """`namespaces` limits a namespaced kind, with one watch for each; empty means the whole cluster.

    Each namespace is readable on its own, and the whole only when all are. A `strict` informer is unreadable
    whenever its watch fails; others outlast an outage on what they have.
    """

    def __init__(
        self,
        client: Client,
        kind: Kind[Any],
        namespaces: Sequence[str] | SelectedNamespaces = (),
        settings: WatchSettings | None = None,
        strict: bool = False,
    ) -> None:
        super().__init__()
        self.kind = kind
        self.narrowed = bool(kind.scope.labels or kind.scope.fields)
        self.optional = False
        """Its CRD may well be missing."""
        self.partial = kind.scope.metadata_only
        """Its readers get only metadata."""
        self._settings = settings or WatchSettings()
        self.by_key = Tracker()
        self.store = Store(self._settings.frugal, self.by_key.listeners, self._tell_key_readers)
        self.contents: Mapping[str, bytes] = self.store.items
        """What readers get. That is the store's, unless content is fetched on demand."""
        self.watchers: dict[str, Watcher] = {}
        self.serving: set[str] = set()
        """The namespaces whose watchers can be read."""
        self.namespaced = False
        self.queries = Queries(
            self.store.items, self.meta_of, partial(self.store.followers.insert, 0, self._tell_list_readers)
        )
        self.on_restore: list[Callable[[], None]] = []
        """Called when the server's versions have gone back."""
        self._client = client
        self._derived: dict[object, Derived] = {}
        self._strict = strict
        self._parsed: list[tuple[bytes, wire.Meta]] = []
        self._namespaces = [kind.scope.namespace] if kind.scope.namespace else namespaces
        self._running: dict[Watcher, anyio.CancelScope] = {}
        self._errors: dict[str, QuiesceError] = {}
        self._filling: set[str] = set()
        self._late: set[str] = set()  # the namespaces that came after the start

    async def run(self) -> None:
        client, kind = self._client, self.kind
        resource = await discover(client, kind, lambda error: self._report(False, error), self.optional)
        self.namespaced = resource.namespaced
        namespaces = (resource.namespaced and self._namespaces) or [""]
        async with anyio.create_task_group() as tasks:
            if isinstance(namespaces, SelectedNamespaces):
                await namespaces.known.wait()
            for namespace in namespaces:
                self._watch(tasks, resource, namespace)
            if isinstance(namespaces, SelectedNamespaces):
                namespaces.observers.append(follow := partial(self._follow, tasks, resource))
                try:
                    self._announce()  # there may be none
                    await anyio.sleep_forever()
                finally:
                    namespaces.observers.remove(follow)

    def runs(self, watcher: Watcher) -> bool:
        return watcher in self._running and not self.scope.cancel_called

    @property
    def settled(self) -> bool:
        """Work can start: some of it is readable or the kind is not served, and no part is still filling."""
        if self.readable or isinstance(self.error, NotServed):
            return True
        # A namespace that came later holds up only its own keys.
        return self._filling <= self._late and bool(self.serving or self._filling)

    def watcher_of(self, namespace: str) -> Watcher | None:
        return self.watchers.get("") or self.watchers.get(namespace)

    def problem(self, namespace: str) -> tuple[bool, QuiesceError | None]:
        if not self.readable and (watcher := self.watchers.get(namespace)) and watcher.listed_at:
            return namespace not in self.serving, watcher.error
        return super().problem(namespace)

    def trackers(self) -> list[Tracker]:
        derived = (each.readers for each in self._derived.values())
        return [self.waiting, self.by_key, *self.queries.readers.values(), *derived]

    def key(self, name: str, namespace: str) -> str:
        """The key to look for. Raises if this cache could not hold it, which must not read as absence."""
        if not self.namespaced:
            return name
        if not namespace:
            raise InvalidObject(f"{self.kind.kind} {name!r} needs a namespace")
        return f"{self.covered(namespace) if self._namespaces else namespace}/{name}"

    def covered(self, namespace: str) -> str:
        if not self.namespaced:
            return ""
        if namespace and self._namespaces and namespace not in self.watchers:
            if isinstance(self._namespaces, SelectedNamespaces):
                raise ConfigError(
                    f"{self.kind.kind} is not watched in {namespace!r}: it does not match --namespace-selector"
                )
            raise ConfigError(
                f"{self.kind.kind} is watched in {', '.join(self._namespaces)}, not in {namespace!r}: "
                "add it to --namespace"
            )
        return namespace

    def change(self, key: str, raw: bytes | None) -> Change:
        return Change(self.kind.group_kind, key, self.meta_of(raw).resource_version if raw else "")

    def meta_of(self, raw: bytes) -> wire.Meta:
        """Shared, so not to be edited: all observers of a change ask about the same two objects."""
        for each, meta in self._parsed:
            if each is raw:
                return meta
        self._parsed = [(raw, meta := wire.meta_of(raw)), *self._parsed[:1]]
        return meta

    def news(self, key: str, old: bytes | None, new: bytes | None) -> Change:
        """A change that is about to wake a key."""
        if not new:
            return Change(self.kind.group_kind, key, "")
        self._settings.note_change(change := self.change(key, new), old, new)
        return change

    def derive(self, name: object, kind: Kind[Any], factory: Callable[[], Any]) -> Derived:
        """The view called `name`, which is built on first use and then follows the store."""
        if name not in self._derived:
            derived = self._derived[name] = Derived(kind, factory())

            def follow(key: str, _: object, raw: bytes | None) -> None:
                try:
                    derived.update(key, raw, self.change)
                except USER_ERRORS as error:
                    self.callback_failed("index or view", key, error)
                if key in derived.invalid:
                    self.callback_failed("index or view", key, derived.invalid[key])

            for key in sorted(self.store.items):  # siblings unpack faster together, and an index only appends
                follow(key, None, self.store.items[key])
            self.store.followers.append(follow)
        return self._derived[name]

    def callback_failed(self, role: str, key: str, error: BaseException) -> None:
        """Report a user's function that failed on one object. The others go on."""
        self._client.registry.series(metrics.CALLBACK_ERRORS, self.kind.kind).value += 1
        trace = None if isinstance(error, QuiesceError) else error
        log.error(
            "callback failed", role=role, kind=self.kind.kind, key=key, error=describe(error), exc_info=trace
        )

    def written(self, api_version: str, key: str, raw: bytes, meta: wire.Identity, deleted: bool) -> None:
        """Show what a write of ours did, unless the watch has got there first."""
        watcher = self.watcher_of(meta.namespace)
        if watcher is None or (watcher.version == meta.resource_version and not deleted):
            return
        if not (version := wire.ordinal(meta.resource_version)):
            return
        behind = wire.ordinal(watcher.version) < version
        stored, scope = self.store.items.get(key), self.kind.scope
        if deleted:
            uid = wire.meta_of(raw).uid
            if stored and (held := wire.meta_of(stored)).uid == uid:
                self.store.written(key, None, max(version, wire.ordinal(held.resource_version)), uid)
            elif behind:
                self.store.written(key, None, version, uid)
        elif not behind or not (scope.metadata_only or api_version == watcher.resource.api_version):
            return  # only the server can convert it
        elif not (self.narrowed or scope.finalizer) or scope.selects(raw, self.meta_of(raw), bool(stored)):
            shown = wire.only_metadata(raw) if scope.metadata_only else raw
            self.store.written(key, self._settings.transform(shown), version)
        elif stored:
            self.store.written(key, None, version)

    def differs(self, key: str, raw: bytes) -> bool:
        """Whether the store has already moved on from this version of an object."""
        stored = self.store.items.get(key)
        if stored and raw.startswith(stored):  # a reply is its echo and a line break
            return False
        if stored is None:
            return self.kind.scope.selects(raw, wire.meta_of(raw), in_doubt=False)
        return wire.ordinal(version_of(stored)) > wire.ordinal(version_of(raw))

    def _watch(self, tasks: TaskGroup, resource: APIResource, namespace: str) -> None:
        changed = partial(self._review, namespace)
        self._filling.add(namespace)
        watcher = self.watchers[namespace] = Watcher(
            self._client,
            self.kind,
            resource,
            namespace,
            self.store,
            self._settings,
            changed,
            self._restored,
        )
        scope = self._running[watcher] = anyio.CancelScope()

        async def run() -> None:
            with scope:
                await watcher.run()

        tasks.start_soon(run)

    def _follow(self, tasks: TaskGroup, resource: APIResource, namespace: str, watched: bool) -> None:
        if watched == (namespace in self.watchers):
            return
        if watched:
            self._late.add(namespace)
            self._watch(tasks, resource, namespace)
        else:
            watcher = self.watchers.pop(namespace)
            watcher.start_over()  # so that it delivers nothing more
            self._running.pop(watcher).cancel()
            self._late.discard(namespace)
            self.store.listed({}, namespace, 0, inf)
        self._review(namespace)

    def _review(self, namespace: str) -> None:
        """Take in one watcher's state. There may be a thousand, so the others are not looked at."""
        watcher = self.watchers.get(namespace)
        for namespaces in (self.serving, self._filling):
            namespaces.discard(namespace)
        self._errors.pop(namespace, None)
        if watcher and watcher.error:
            self._errors[namespace] = watcher.error
        if watcher and watcher.readable and not (self._strict and watcher.error):
            self.serving.add(namespace)
        elif watcher and not watcher.error:
            self._filling.add(namespace)
        self._announce()

    def _announce(self) -> None:
        error = self._errors[min(self._errors)] if self._errors else None
        growing = not error and self._filling <= self._late
        self._report(
            len(self.serving) == len(self.watchers), error, GROWING if growing else frozenset(self.serving)
        )

    def _restored(self) -> None:
        for callback in self.on_restore:
            callback()

    def _tell_key_readers(self, key: str, old: bytes | None, new: bytes | None) -> None:
        self.by_key.notify(key, self.news(key, old, new))

    def _tell_list_readers(self, key: str, held: Held | None, new: bytes | None) -> None:
        old = self.store.items.opened(key, held) if held else None
        if touched := self.queries.update(key, old, new):
            change = self.news(key, old, new)
            for tracker, selector in touched:
                tracker.notify(selector, change)

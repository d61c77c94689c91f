"""The informers of one cluster, shared by all controllers, started and stopped as they are needed."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskGroup

from quiesce.controller.api.client import Client
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.namespaces import SelectedNamespaces
from quiesce.controller.cache.secrets import SecretInformer, is_on_demand
from quiesce.controller.cache.source import Source
from quiesce.controller.cache.store import version_of
from quiesce.controller.cache.watcher import Watcher, WatchSettings
from quiesce.controller.errors import NotServed
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.builtin import Namespace
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import key_of
from quiesce.controller.kinds.selectors import Selector
from quiesce.metrics import Registry
from quiesce.metrics import definitions as metrics

S = TypeVar("S", bound=Source)

WATCH_GRACE = 0.25
"""How long a watch gets to reach a version before a list takes over."""


class Cache:
    """One informer for each kind and scope. A `strict` cache is unreadable whenever a watch fails."""

    def __init__(
        self,
        client: Client,
        tasks: TaskGroup,
        namespaces: Sequence[str] | Selector = (),
        settings: WatchSettings | None = None,
        strict: bool = False,
    ) -> None:
        self.client = client
        self.sources: dict[Hashable, Any] = {}
        self._tasks = tasks
        self._namespaces = namespaces
        self._settings = settings = settings or WatchSettings()
        self.note_change = settings.note_change
        self.strict = strict
        self._by_kind: dict[str, list[Informer]] = {}
        self._written: dict[str, tuple[int, str]] = {}
        """The newest version of each kind, after its length so that it sorts."""

    @property
    def informers(self) -> list[Informer]:
        return [informer for informers in self._by_kind.values() for informer in informers]

    def informer(self, kind: Kind[Any]) -> Informer:
        """The informer for `kind`, which starts now if there is none."""
        informer: Informer | None = self.sources.get(kind.id)
        if informer is None:
            informer = self._add(kind, self._watched_namespaces())
        informer.used = True
        return informer

    def on_demand(self, kind: Kind[Any]) -> Informer:
        """As `informer`, for one who does not need the content of every object. It may be a `SecretInformer`."""
        informer: Informer | None = self.sources.get(kind.id)
        if informer is None:
            if self.strict or not is_on_demand(kind):
                return self.informer(kind)
            name = SecretInformer, kind.id
            informer = self.sources.get(name) or self._keep(
                name,
                SecretInformer(self.client, kind, self._watched_namespaces(), self._settings, self.written),
            )
        informer.used = True
        return informer

    @cached_property
    def selection(self) -> Informer | None:
        """The informer of the Namespaces that match the selector, if there is one."""
        if not isinstance(self._namespaces, Selector):
            return None
        kind = Namespace.where(labels=self._namespaces).metadata_only()
        return self._add(kind, ())

    @cached_property
    def selected(self) -> SelectedNamespaces | None:
        return SelectedNamespaces(self.selection, self.selection.store) if self.selection else None

    def everywhere(self, kind: Kind[Any]) -> Informer:
        """A lasting informer of all namespaces, whichever are watched. It does not show our writes early."""
        informer = self.source((Informer, kind.id), lambda: Informer(self.client, kind, (), self._settings))
        informer.pinned = True
        return informer

    def source(self, name: Hashable, factory: Callable[[], S]) -> S:
        source: S = self.sources.get(name) or self._start(name, factory())
        source.used = True
        return source

    def _add(self, kind: Kind[Any], namespaces: Sequence[str] | SelectedNamespaces) -> Informer:
        if kind.id not in self.sources:
            self._keep(kind.id, Informer(self.client, kind, namespaces, self._settings, self.strict))
        return self.sources[kind.id]  # type: ignore[no-any-return]

    def _keep(self, name: Hashable, informer: Informer) -> Informer:
        informer.on_restore.append(self._written.clear)
        self._by_kind.setdefault(informer.kind.group_kind, []).append(self._start(name, informer))
        return informer

    def _watched_namespaces(self) -> Sequence[str] | SelectedNamespaces:
        return self.selected or (() if isinstance(self._namespaces, Selector) else self._namespaces)

    def _start(self, name: Hashable, source: S) -> S:
        async def run() -> None:
            with source.scope:
                await source.run()

        self.sources[name] = source
        self._tasks.start_soon(run)
        return source

    def sweep(self) -> None:
        """Stop what no key depends on and nobody has read since the last sweep."""
        for name, source in list(self.sources.items()):
            filling = not source.readable and not source.error  # a reader may be waiting for it
            if not (
                source.pinned or source.used or filling or any(each.listeners for each in source.trackers())
            ):
                source.scope.cancel()
                del self.sources[name]
                if isinstance(source, Informer):  # not one of `everywhere`, which are pinned
                    self._by_kind[source.kind.group_kind].remove(source)
            source.used = False
            source.sweep()

    def peek(self, kind: Kind[Any], key: str, metadata_only: bool = False) -> bytes | None:
        """The newest copy that a running informer has. `None` says nothing of whether the object exists."""
        namespace = key.rpartition("/")[0]
        copies = [
            raw
            for informer in self._by_kind.get(kind.group_kind, ())
            if informer.kind.gvk == kind.gvk and (metadata_only or not informer.partial)
            if (raw := informer.contents.get(key)) and not informer.problem(namespace)[0]
        ]
        if len(copies) > 1:
            return max(copies, key=lambda raw: wire.ordinal(version_of(raw)))
        return copies[0] if copies else None

    def has_partial_objects(self, kind: Kind[Any]) -> bool:
        return any(each.partial for each in self._by_kind.get(kind.group_kind, ()))

    def written(
        self, kind: Kind[Any], api_version: str, raw: bytes, meta: wire.Identity, deleted: bool
    ) -> None:
        """Put what a write did into every view of its kind."""
        name, key = kind.group_kind, key_of(meta.name, meta.namespace)
        if (version := (len(meta.resource_version), meta.resource_version)) > self._written.get(name, ()):
            self._written[name] = version
        for informer in self._by_kind.get(name, ()):
            informer.written(api_version, key, raw, meta, deleted)

    def versions(self) -> dict[str, int]:
        """For each kind, the newest version that this replica has seen or written."""
        versions = {name: wire.ordinal(version) for name, (_, version) in self._written.items()}
        for informer in self.informers:
            name = informer.kind.group_kind
            seen = (wire.ordinal(watcher.newest) for watcher in informer.watchers.values())
            versions[name] = max(versions.get(name, 0), *seen, 0)
        # They go into a Lease, and objects may name any number of kinds that are not served.
        return {name: version for name, version in versions.items() if version}

    def start_over(self) -> None:
        """Forget every version and list everything again, because etcd has been restored."""
        self._written.clear()
        for informer in self.informers:
            for watcher in informer.watchers.values():
                watcher.start_over()

    async def catch_up(self, versions: Mapping[str, int], listed_after: float) -> None:
        """Wait until each informer has passed its kind's version, on a list that began after `listed_after`.

        One that cannot get there turns unreadable instead, so that it holds up only its own readers.
        """
        async with anyio.create_task_group() as tasks:
            for informer in self.informers:
                for watcher in informer.watchers.values():
                    version = versions.get(informer.kind.group_kind, 0)
                    tasks.start_soon(_catch_up, informer, watcher, version, listed_after)


def sample_informers(registry: Registry, local: list[Informer], remote: list[Informer]) -> None:
    """Set the cache's gauges. Only local watches count for health: a managed cluster may well be down."""
    for metric in (metrics.CACHE_OBJECTS, metrics.WATCH_HEALTHY, metrics.WATCH_SILENCE):
        registry.clear(metric)
    for informer in local + remote:
        registry.series(metrics.CACHE_OBJECTS, informer.kind.kind).value += len(informer.store.items)
    healthy: dict[str, bool] = {}
    for informer in local:
        kind = informer.kind
        if isinstance(informer.error, NotServed) and (informer.optional or not informer.pinned):
            continue
        healthy[kind.kind] = healthy.get(kind.kind, True) and not informer.error
        registry.series(metrics.WATCH_HEALTHY, kind.kind).value = int(healthy[kind.kind])
        silence = registry.series(metrics.WATCH_SILENCE, kind.kind)
        silence.value = max(
            [silence.value, *(time.monotonic() - r.heard_at for r in informer.watchers.values())]
        )


async def _catch_up(informer: Informer, watcher: Watcher, version: int, listed_after: float) -> None:
    await _listed(informer, watcher, listed_after)
    with anyio.move_on_after(WATCH_GRACE):
        await watcher.reach(version)
        return
    await _listed(informer, watcher, time.monotonic())


async def _listed(informer: Informer, watcher: Watcher, listed_after: float) -> None:
    watcher.relist(listed_after)
    while watcher.listed_at < listed_after and informer.runs(watcher):
        if watcher.error:
            watcher.withhold()
            return
        with anyio.move_on_after(1):
            await informer.changed()

"""The informers of one cluster, shared by all controllers, started and stopped as they are needed."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskGroup

from quiesce.controller.api.client import Client
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.reflector import Reflector
from quiesce.controller.cache.source import Source
from quiesce.controller.errors import NotServed
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import key_of
from quiesce.metrics import Registry
from quiesce.metrics import definitions as metrics

S = TypeVar("S", bound=Source)

WATCH_GRACE = 0.25
"""How long a watch gets to reach a version before a list takes over."""


class Cache:
    def __init__(
        self, client: Client, tasks: TaskGroup, namespaces: Sequence[str] = (), strict: bool = False
    ) -> None:
        self.client = client
        self.sources: dict[Hashable, Any] = {}
        self._tasks = tasks
        self._namespaces = namespaces
        self._strict = strict
        self._by_kind: dict[tuple[str, str], list[Informer]] = {}
        self._written: dict[str, int] = {}

    @property
    def informers(self) -> list[Informer]:
        return [informer for informers in self._by_kind.values() for informer in informers]

    def informer(self, kind: Kind[Any]) -> Informer:
        """The informer for `kind`, which starts now if there is none."""
        informer: Informer | None = self.sources.get(kind.id)
        if informer is None:
            informer = self._start(
                kind.id, Informer(self.client, kind, self._namespaces, strict=self._strict)
            )
            self._by_kind.setdefault(kind.gvk, []).append(informer)
        informer.used = True
        return informer

    def source(self, name: Hashable, factory: Callable[[], S]) -> S:
        source: S = self.sources.get(name) or self._start(name, factory())
        source.used = True
        return source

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
            if not (source.pinned or source.used or filling or any(source.topics())):
                source.scope.cancel()
                del self.sources[name]
                if isinstance(source, Informer):
                    self._by_kind[source.kind.gvk].remove(source)
            source.used = False

    def peek(self, kind: Kind[Any], key: str, metadata_only: bool = False) -> bytes | None:
        """The newest copy that a running informer has. `None` says nothing of whether the object exists."""
        copies = [
            raw
            for informer in self._by_kind.get(kind.gvk, ())
            if informer.readable and (metadata_only or not informer.kind.scope.metadata_only)
            if (raw := informer.store.items.get(key))
        ]
        if len(copies) > 1:
            return max(copies, key=lambda raw: wire.ordinal(wire.meta_of(raw).resource_version))
        return copies[0] if copies else None

    def written(self, kind: Kind[Any], raw: bytes, meta: wire.Meta, deleted: bool = False) -> None:
        """Put what a write did into every view of its kind."""
        name = kind.group_kind
        self._written[name] = max(self._written.get(name, 0), wire.ordinal(meta.resource_version))
        for informer in self._by_kind.get(kind.gvk, ()):
            informer.written(key_of(meta.name, meta.namespace), raw, meta, deleted)

    def marks(self) -> dict[str, int]:
        """For each kind, the newest version that this replica has seen or written."""
        marks = dict(self._written)
        for informer in self.informers:
            name = informer.kind.group_kind
            seen = (wire.ordinal(reflector.newest) for reflector in informer.reflectors.values())
            marks[name] = max(marks.get(name, 0), *seen, 0)
        return marks

    async def catch_up(self, marks: Mapping[str, int], listed_after: float) -> None:
        """Wait until each informer has passed its mark, on a list that began after `listed_after`.

        One that cannot get there turns unreadable instead, so that it holds up only its own readers.
        """
        async with anyio.create_task_group() as tasks:
            for informer in self.informers:
                for reflector in informer.reflectors.values():
                    mark = marks.get(informer.kind.group_kind, 0)
                    tasks.start_soon(_catch_up, informer, reflector, mark, listed_after)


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
            [silence.value, *(time.monotonic() - r.heard_at for r in informer.reflectors.values())]
        )


async def _catch_up(informer: Informer, reflector: Reflector, mark: int, listed_after: float) -> None:
    await _listed(informer, reflector, listed_after)
    with anyio.move_on_after(WATCH_GRACE):
        await reflector.reach(mark)
        return
    await _listed(informer, reflector, time.monotonic())


async def _listed(informer: Informer, reflector: Reflector, listed_after: float) -> None:
    reflector.relist(listed_after)
    while reflector.listed_at < listed_after and not informer.scope.cancel_called:
        if reflector.error:
            reflector.withhold()
            return
        with anyio.move_on_after(1):
            await informer.changed()

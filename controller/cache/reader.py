"""Reads from the cache that are tracked: a change to what was read runs the reader's key again."""

import builtins
import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from quiesce.controller.api.discovery import APIResource
from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.indexes import Index, View
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.remote import ServerVersion
from quiesce.controller.cache.served import Served
from quiesce.controller.cache.source import Source
from quiesce.controller.cache.tracking import Feed, Subscriber
from quiesce.controller.errors import QuiesceError
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind, KindLike, as_kind, kind_of
from quiesce.controller.kinds.objects import AnyObject
from quiesce.controller.kinds.selectors import Labels, as_selector

T = TypeVar("T", bound=AnyObject)
V = TypeVar("V", bound=View[Any])


class NotSynced(QuiesceError):
    """Another cluster's cache is still filling. Let it propagate: the key runs again when there is news."""


@dataclass
class Changes(Generic[T]):
    """What happened to a set of objects since the key's last successful reconcile."""

    changed: list[T]
    removed: list[str]
    """The keys of objects that are gone or no longer match. Some may never have been reported."""
    reset: bool
    """`changed` is the whole set: drop whatever was remembered of it."""


class Reader:
    """Each read gives the caller its own copy, and raises rather than answer from an incomplete view."""

    __slots__ = ("_cache", "_namespace", "_patient", "_subscriber")

    def __init__(
        self, cache: Cache, subscriber: Subscriber, namespace: str = "", patient: bool = True
    ) -> None:
        self._cache = cache
        self._subscriber = subscriber
        self._namespace = namespace
        self._patient = patient

    async def get(self, kind: KindLike[T], name: str, namespace: str = "") -> T | None:
        """One object, or `None` if it does not exist. The default namespace is the reconciled object's."""
        kind = as_kind(kind)
        informer = await self._informer(kind)
        key = informer.key(name, namespace or self._namespace)
        self._subscriber.subscribe(informer.by_key, key)
        raw = informer.store.items.get(key)
        return None if raw is None else kind.decode(raw)

    async def list(
        self, kind: KindLike[T], namespace: str = "", *, labels: Labels = None
    ) -> builtins.list[T]:
        """The matching objects of one namespace, or of all, sorted by key."""
        kind, selector = as_kind(kind), as_selector(labels)
        informer = await self._informer(kind)
        namespace = informer.covered(namespace)
        self._subscriber.subscribe(informer.queries.topics(namespace, selector), selector)
        return [
            kind.decode(informer.store.items[key]) for key in informer.queries.select(namespace, selector)
        ]

    async def lookup(self, index: Index[T], value: str) -> builtins.list[T]:
        """The objects that `index` files under `value`, sorted by key."""
        keys = await self.keys(index, value)
        items = self._cache.informer(index.kind).store.items
        return [index.kind.decode(items[key]) for key in keys]

    async def keys(self, index: Index[Any], value: str) -> builtins.list[str]:
        """Like `lookup`, but only the keys: nothing is decoded."""
        postings = (await self._informer(index.kind)).postings(index)
        self._subscriber.subscribe(postings.readers, value)
        return sorted(postings.keys.get(value, ()))

    async def changes(
        self, kind: KindLike[T], namespace: str = "", *, labels: Labels = None, cursor: Hashable = None
    ) -> Changes[T]:
        """Like `list`, but only what changed. Keep what you derive from it in `ctx.memo`.

        Call it in every reconcile: after a successful one that did not, it starts over. So does a
        new `cursor`, which tells apart several followers of one query.
        """
        kind, selector = as_kind(kind), as_selector(labels)
        informer = await self._informer(kind)
        namespace = informer.covered(namespace)
        feeds = self._subscriber.feeds = self._subscriber.feeds or {}
        name = (informer, namespace, selector, cursor)
        if name not in feeds:
            feeds[name] = Feed(self._subscriber, informer.queries.topics(namespace, selector), selector)
        feed, items = feeds[name], informer.store.items
        taken = feed.take()
        keys = sorted(taken - {""}) if feed.started else informer.queries.select(namespace, selector)
        changes: Changes[T] = Changes([], [], reset=not feed.started)
        for key in keys:
            raw = items.get(key)
            if raw and (changes.reset or not selector or selector.matches(wire.meta_of(raw).labels)):
                changes.changed.append(kind.decode(raw))
            else:
                changes.removed.append(key)
        return changes

    async def view(self, kind: KindLike[T], factory: Callable[[], V]) -> V:
        """The process's one `factory()`, which is fed every object of `kind` and each change, ours at once.

        Reading it is not tracked: use `watches` or another read to have the key run again.
        """
        kind = as_kind(kind)
        informer = await self._informer(kind)
        informer.pinned = True
        return informer.derive((factory, kind.model), kind, factory)

    async def caught_up(self, obj: AnyObject) -> None:
        """Wait until the cache holds every change of `obj`'s kind, in its namespace, up to its version.

        Pass what a write returned: reads then show all that others wrote before it.
        """
        await (await self._informer(kind_of(obj))).reach(obj.namespace, wire.ordinal(obj.resource_version))

    async def discover(self, kind: KindLike[T]) -> APIResource:
        """How the server serves `kind`: its plural, scope and verbs. No object is cached for this."""
        kind = as_kind(kind)
        source = self._cache.source((Served, kind.gvk), lambda: Served(self._cache.client, kind))
        await self._ready(source)
        return source.resource

    async def server_version(self) -> str:
        """The API server's version, such as `v1.34.3`. A change is noticed within 30 s."""
        source = self._cache.source(ServerVersion, lambda: ServerVersion(self._cache.client))
        await self._ready(source)
        self._subscriber.subscribe(source.waiting, None)
        return source.value

    async def _informer(self, kind: Kind[Any]) -> Informer:
        informer = self._cache.informer(kind)
        if not informer.readable:
            await self._ready(informer)
        return informer

    async def _ready(self, source: Source) -> None:
        while not source.readable:
            if source.error or not self._patient:
                self._subscriber.subscribe(source.waiting, None)
                # A copy: raising one instance again and again would grow its traceback for ever.
                raise copy.copy(source.error) if source.error else NotSynced("the cache is still filling")
            await source.changed()

"""Reads from the cache that are tracked: a change to what was read runs the reader's key again."""

import builtins
import copy
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar, cast

import msgspec

from quiesce.controller.api.discovery import APIResource
from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.discovered import Discovered
from quiesce.controller.cache.indexes import Derived, Index, MetadataIndex, Postings, View, require_text
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.remote import ServerVersion
from quiesce.controller.cache.secrets import SecretInformer
from quiesce.controller.cache.source import Source
from quiesce.controller.cache.tracking import Reads
from quiesce.controller.errors import InvalidObject, NotSynced, QuiesceError
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind, KindLike, as_kind, kind_of
from quiesce.controller.kinds.objects import AnyObject
from quiesce.controller.kinds.selectors import EVERYTHING, Labels, Selector, as_selector
from quiesce.controller.text import strings

T = TypeVar("T", bound=AnyObject)
V = TypeVar("V", bound=View[Any])

FETCHES = 5
"""How often one read asks for Secrets that change as it fetches them."""


@dataclass
class Changes(Generic[T]):
    """What happened to a set of objects since the key's last successful reconcile. Nothing is ever left out."""

    changed: list[T]
    removed: list[str]
    """The keys of objects that are gone or no longer match. Some may never have been reported."""
    reset: bool
    """`changed` is the whole set: drop whatever was remembered of it."""


class Reader(msgspec.Struct, eq=False):
    """Reads one cluster's cache. `Context` has the same calls, and explains them.

    Each read gives the caller its own copy, shows this replica's own writes, and raises rather than answer
    from an incomplete view.
    """

    _cache: Cache
    reads: Reads
    _namespace: str = ""
    _waits: bool = True
    found: dict[str, set[str]] = {}
    """The keys of the objects that it has given out, by `Kind.group`."""

    async def get(self, kind: KindLike[T], name: str, namespace: str = "") -> T | None:
        kind, namespace = as_kind(kind), namespace or self._namespace
        informer = await self.informer(kind, namespace, on_demand=True)
        key = informer.key(name, namespace)
        self.reads.subscribe(informer.by_key, key)
        raw = await self.stored(informer, key)
        found = self.found.setdefault(kind.group_kind, set())
        if raw is None:
            if not isinstance(name, str | int | None):
                raise InvalidObject(f"a name is text, not {type(name).__name__}")
            if name in informer.store.items.held and name.startswith(f"{namespace}/"):
                raise InvalidObject(f"{name!r} is a key, and no name: pass `*split_key(key)`")
            found.discard(key)
            return None
        found.add(key)
        try:
            return kind.decode(raw)
        except InvalidObject:
            self.reads.note_gap()
            raise

    async def list(
        self, kind: KindLike[T], namespace: str = "", *, labels: Labels = None, skip_invalid: bool = False
    ) -> builtins.list[T]:
        if namespace and (not isinstance(namespace, str) or "=" in namespace):
            raise InvalidObject("the second argument of list is a namespace: pass a selector as `labels=`")
        kind, selector = as_kind(kind), as_selector(labels)
        informer = await self.informer(kind, namespace, on_demand=True)
        namespace = informer.covered(namespace)
        self.reads.subscribe(informer.queries.tracker(namespace, selector), selector)
        select = partial(informer.queries.select, namespace, selector)
        return self._decode(
            kind, informer, await self._at_hand(informer, select, namespace, selector), skip_invalid
        )

    async def follow(
        self, kind: KindLike[T], namespace: str = "", *, name: str = "", labels: Labels = None
    ) -> None:
        """Track what `get` of this name, or else `list`, would read. Nothing is read, and nothing waited for."""
        informer = self._cache.on_demand(as_kind(kind))
        if informer.problem(namespace)[0]:
            self.reads.subscribe(informer.waiting, None)
        elif name:
            self.reads.subscribe(informer.by_key, informer.key(name, namespace or self._namespace))
        else:
            selector = as_selector(labels)
            self.reads.subscribe(informer.queries.tracker(informer.covered(namespace), selector), selector)

    async def lookup(self, index: Index[T], value: str, *, skip_invalid: bool = False) -> builtins.list[T]:
        informer, select = await self._indexed(index, value, value, skip_invalid)
        return self._decode(index.kind, informer, await self._at_hand(informer, select), skip_invalid)

    async def keys(self, index: Index[Any], value: str, *, skip_invalid: bool = False) -> builtins.list[str]:
        _, select = await self._indexed(index, value, (Derived.KEYS, value), skip_invalid)
        return select()

    async def changes(
        self,
        kind: KindLike[T],
        namespace: str = "",
        *,
        labels: Labels = None,
        cursor: Hashable = None,
        skip_invalid: bool = False,
    ) -> Changes[T]:
        kind, selector = as_kind(kind), as_selector(labels)
        informer = await self.informer(kind, namespace, on_demand=True)
        namespace, items = informer.covered(namespace), informer.store.items
        tracker = informer.queries.tracker(namespace, selector)
        feed = self.reads.feed((informer, namespace, selector, cursor), tracker, selector)

        def select() -> builtins.list[str]:
            if not feed.started:
                return informer.queries.select(namespace, selector)
            present = sorted(key for key in feed.peek() if key in items)
            return [k for k in present if not selector or selector.matches(wire.meta_of(items[k]).labels)]

        present = await self._at_hand(informer, select, namespace, selector)
        keys = (
            feed.take()
        )  # only now: a reconciler may catch a failure to fetch, and must lose no change by it
        changed = self._decode(kind, informer, present, skip_invalid)
        if not feed.started:
            return Changes(changed, [], reset=True)
        return Changes(changed, sorted(keys - {each.key for each in changed}), reset=False)

    async def view(
        self,
        kind: KindLike[T],
        factory: Callable[[], V],
        *,
        track: bool | Iterable[str] = True,
        skip_invalid: bool = False,
    ) -> V:
        kind = as_kind(kind)
        informer = await self.informer(kind)
        informer.pinned = True
        derived = informer.derive((factory, kind.model), kind, factory)
        if track is True:
            self.reads.subscribe(informer.queries.tracker("", EVERYTHING), EVERYTHING)
        for key in () if isinstance(track, bool) else strings(track):
            self.reads.subscribe(informer.by_key, key)
        self._check(derived, skip_invalid)
        return cast(V, derived.view)

    async def caught_up(self, obj: AnyObject) -> None:
        informer = await self.informer(kind_of(obj), obj.namespace, on_demand=True)
        watcher = informer.watcher_of(informer.covered(obj.namespace))
        assert watcher
        await watcher.reach(wire.ordinal(obj.resource_version))

    async def discover(self, kind: KindLike[T]) -> APIResource:
        kind = as_kind(kind)
        source = self._cache.source((Discovered, kind.gvk), lambda: Discovered(self._cache.client, kind))
        await self._wait_for(source, "")
        assert source.resource
        return source.resource

    async def server_version(self) -> str:
        source = self._cache.source(ServerVersion, lambda: ServerVersion(self._cache.client))
        await self._wait_for(source, "")
        self.reads.subscribe(source.waiting, None)
        return source.value

    async def informer(self, kind: Kind[Any], namespace: str = "", *, on_demand: bool = False) -> Informer:
        """The informer of `kind`, once it can be read for this namespace, or for all.

        The content of one that may be `on_demand` is read with `stored`.
        """
        informer = self._cache.on_demand(kind) if on_demand else self._cache.informer(kind)
        if not informer.readable:
            await self._wait_for(informer, namespace)
        return informer

    async def stored(self, informer: Informer, key: str) -> bytes | None:
        """The whole of one object, untracked."""
        await self._at_hand(informer, lambda: [key], key.rpartition("/")[0])
        return informer.contents.get(key)

    async def _at_hand(
        self,
        informer: Informer,
        select: Callable[[], builtins.list[str]],
        namespace: str = "",
        selector: Selector | None = None,
    ) -> builtins.list[str]:
        """The keys that `select` gives, at a moment when the informer has the content of all that exist."""
        keys, fetches = select(), 0
        while isinstance(informer, SecretInformer) and (lacking := informer.lacking(keys)):
            try:
                if (fetches := fetches + 1) > FETCHES:
                    raise NotSynced(f"Secret {lacking[0]} changes faster than it can be read")
                await informer.fetch(lacking, namespace, selector if fetches == 1 else None)
                await self._wait_for(informer, namespace)
                informer.covered(namespace)  # if it has been deselected meanwhile, that is no absence
            except QuiesceError:
                self.reads.subscribe(informer.waiting, None)
                self.reads.note_gap()
                informer.retry_later()
                raise
            keys = select()
        return keys

    async def _indexed(
        self, index: Index[Any], value: str, topic: Hashable, skip_invalid: bool
    ) -> tuple[Informer, Callable[[], builtins.list[str]]]:
        require_text(value)
        informer = await self.informer(index.kind, on_demand=isinstance(index, MetadataIndex))
        derived = informer.derive(index, index.kind, lambda: Postings(index))
        self.reads.subscribe(derived.readers, topic)
        self._check(derived, skip_invalid)
        return informer, partial(derived.keys, value)

    async def _wait_for(self, source: Source, namespace: str) -> None:
        while True:
            unreadable, error = source.problem(namespace)
            if not unreadable:
                return
            if error or not self._waits:
                self.reads.subscribe(source.waiting, None)
                self.reads.note_gap()
                # A copy: raising one instance again and again would grow its traceback for ever.
                raise copy.copy(error) if error else NotSynced("the cache is still filling")
            await source.changed()

    def _check(self, derived: Derived, skip_invalid: bool) -> None:
        if derived.invalid or derived.failed:
            self.reads.note_gap()
        if not skip_invalid:
            self.reads.subscribe(derived.readers, Derived.VALIDITY)
            if derived.invalid:
                raise copy.copy(derived.invalid[min(derived.invalid)])

    def _decode(
        self, kind: Kind[T], informer: Informer, keys: builtins.list[str], skip_invalid: bool
    ) -> builtins.list[T]:
        self.found.setdefault(kind.group_kind, set()).update(keys)
        items, objects = informer.contents, []
        for key in keys:
            try:
                objects.append(kind.decode(items[key]))
            except InvalidObject:
                self.reads.note_gap()
                if not skip_invalid:
                    raise
        return objects

"""Secrets on demand: the metadata of all is watched, and the content of one is held only while it is read.

A cluster's Secrets can be far larger than all else that a replica caches, and most are none of its business.

- The watch alone says which Secrets exist and at which version, and drives tracking and hand-offs as for any kind.
- Content is held only at the version that the store has. Any change drops it, and the next read asks the server.
- What the server answers goes into the cache as a write's reply does, so no later read is older.
- Annotations are dropped with the content, for `kubectl apply` keeps a copy of the whole Secret there.

So the first read of each version costs a request, and raises if that fails. Requests are lists, which need no
permission that the watch does not. All content is cached as usual for a kind that is narrowed by labels or name,
that is reconciled, or that a mapper, an index or a view is given; and in a strict cache, where no read may wait.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from quiesce.controller.api.client import Client
from quiesce.controller.api.discovery import not_served
from quiesce.controller.cache.discovered import RETRY
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.namespaces import SelectedNamespaces
from quiesce.controller.cache.store import version_of
from quiesce.controller.cache.watcher import WatchSettings
from quiesce.controller.errors import NotFound
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.builtin import Secret
from quiesce.controller.kinds.kind import Kind, Scope
from quiesce.controller.kinds.objects import split_key
from quiesce.controller.kinds.selectors import Selector

ONE_BY_ONE = 8
"""More than so many are fetched by one list of all that the read selects."""


class _Head(msgspec.Struct, gc=False):
    metadata: dict[str, msgspec.Raw]


_decode_head = wire.reader(msgspec.json.Decoder(_Head).decode, "a Secret")


def is_on_demand(kind: Kind[Any]) -> bool:
    return kind.gvk == Secret.gvk and kind.scope == Scope(namespace=kind.scope.namespace)


class SecretInformer(Informer):
    """`show` is the cache's `written`."""

    contents: dict[str, bytes]

    def __init__(
        self,
        client: Client,
        kind: Kind[Any],
        namespaces: Sequence[str] | SelectedNamespaces,
        settings: WatchSettings,
        show: Callable[[Kind[Any], str, bytes, wire.Identity, bool], None],
    ) -> None:
        super().__init__(client, kind.metadata_only(), namespaces, replace(settings, transform=_outline))
        self.contents, self.partial = {}, False
        self.store.observers.append(self._forget)
        self.on_state.append(self._forget_unreadable)
        self._show = show
        self._used_lately: set[str] = set()
        self._retry: asyncio.TimerHandle | None = None

    def lacking(self, keys: Sequence[str]) -> list[str]:
        """Of these keys, which are about to be read, those that exist and have to be fetched."""
        existing = [key for key in keys if key in self.store.items]
        self._used_lately.update(existing)
        return [key for key in existing if key not in self.contents]

    async def fetch(self, keys: Sequence[str], namespace: str, selector: Selector | None) -> None:
        """`selector` is one that all the keys match."""
        try:
            if selector is not None and len(keys) > ONE_BY_ONE:
                everywhere = "" in self.watchers and not namespace
                for each in [""] if everywhere else sorted({split_key(key)[1] for key in keys}):
                    await self._list(Scope(labels=selector), each)
            else:
                for key in keys:
                    await self._get(key)
        except NotFound:  # about the path: it must not read as "absent"
            raise not_served(self.kind) from None

    def retry_later(self) -> None:
        """Run those `waiting` again, since no watch tells of the end of a failure to fetch."""

        def retry() -> None:
            self._retry = None
            self.waiting.notify_all()

        self._retry = self._retry or asyncio.get_running_loop().call_later(RETRY.cap, retry)

    def written(self, api_version: str, key: str, raw: bytes, meta: wire.Identity, deleted: bool) -> None:
        super().written(api_version, key, raw, meta, deleted)
        if (
            not deleted
            and (stored := self.store.items.get(key))
            and version_of(stored) == meta.resource_version
        ):
            self.contents[key] = raw
            self._used_lately.add(key)

    def sweep(self) -> None:
        """Drop the content that no key depends on and nobody has read since the last sweep."""
        for key in self.contents.keys() - self._used_lately:
            if not (self.by_key.is_tracked(key) or self.queries.is_read(key)):
                del self.contents[key]
        self._used_lately.clear()

    async def _get(self, key: str) -> None:
        if stored := self.store.items.get(key):
            name, namespace = split_key(key)
            count, version = await self._list(Secret.named(name).scope, namespace)
            if not count:
                gone = msgspec.structs.replace(wire.meta_of(stored), resource_version=version)
                self._show(Secret, Secret.api_version, stored, gone, True)

    async def _list(self, scope: Scope, namespace: str) -> tuple[int, str]:
        """Returns how many there were, and as of which version."""
        count = 0
        async for page in self._client.pages(await self._client.discovery.resolve(Secret), scope, namespace):
            for raw in map(bytes, page.items or ()):
                self._show(Secret, Secret.api_version, raw, wire.meta_of(raw), False)
                count += 1
        return count, page.metadata.version

    def _forget(self, key: str, *_: bytes | None) -> None:
        self.contents.pop(key, None)

    def _forget_unreadable(self) -> None:
        """After a restore of etcd, the same version may stand for other content."""
        if not self.readable:
            for key in [key for key in self.contents if self.problem(split_key(key)[1])[0]]:
                del self.contents[key]


def _outline(raw: bytes) -> bytes:
    head = _decode_head(raw)
    head.metadata.pop("annotations", None)
    return bytes(memoryview(msgspec.json.encode(head)))  # a copy, without the encoder's spare room

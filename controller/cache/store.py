"""Objects by key, each readable as the bytes that arrived.

The store's view may be ahead of its watch: a write's reply goes in at once, and the older events that are
still on their way are then ignored. So the view of an object never moves back in time.
"""

import time
from collections.abc import Callable, Hashable, Mapping
from typing import TypeAlias

import msgspec

from quiesce.controller.cache.items import Items
from quiesce.controller.cache.packed import Held
from quiesce.controller.kinds import wire

Observer: TypeAlias = Callable[[str, bytes | None, bytes | None], None]
"""Called with the key, the old bytes and the new bytes, once the store holds the latter. Must not raise."""
Follower: TypeAlias = Callable[[str, Held | None, bytes | None], None]
"""An observer that is called before the others, and unpacks the old object itself if it needs it."""

_AHEAD_AT_MOST = 900.0


class _Ahead(msgspec.Struct, gc=False):
    version: int
    deleted_uid: str
    """A delete's reply has no version, so events about this UID are ignored until its own arrives."""
    at: float


class Store:
    """`on_tracked` observes first, but only the keys that are in `tracked`, and may not see a deleted object."""

    def __init__(
        self,
        frugal: bool = False,
        tracked: Mapping[Hashable, object] | None = None,
        on_tracked: Observer = lambda *_: None,
    ) -> None:
        self.items = Items(frugal)
        self.followers: list[Follower] = []
        self.observers: list[Observer] = []
        self._tracked = {} if tracked is None else tracked
        self._on_tracked = on_tracked
        self._ahead: dict[str, _Ahead] = {}

    def watched(self, key: str, raw: bytes, version: str, deleted: bool) -> None:
        """Take in a watch event."""
        if self._ahead and (ahead := self._ahead.get(key)):
            place = wire.ordinal(version)
            if ahead.deleted_uid and wire.meta_of(raw).uid == ahead.deleted_uid:
                if deleted:
                    del self._ahead[key]
                return
            if place < ahead.version:
                return
            del self._ahead[key]
            if place == ahead.version and not deleted:
                return  # the echo of our own write
        self._set(key, None if deleted else raw)

    def watched_many(self, keys: list[str], raws: list[bytes], metas: list[wire.Identity]) -> None:
        """As `watched`, for a run of events that delete nothing. What nobody is told of goes in all at once."""
        unheeded = {}
        if self.items.is_large and not (self.followers or self.observers):
            unheeded = dict(zip(keys, raws, strict=True))
            for key in [key for key in unheeded if key in self._tracked or key in self._ahead]:
                del unheeded[key]
            self.items.put_cold(unheeded)
        if len(unheeded) < len(keys):
            for key, raw, meta in zip(keys, raws, metas, strict=True):
                if key not in unheeded:
                    self.watched(key, raw, meta.resource_version, deleted=False)

    def written(self, key: str, raw: bytes | None, version: int, deleted_uid: str = "") -> None:
        """Take in what a write of ours did, before the watch reports it."""
        ahead = self._ahead.get(key)
        if not ahead or ahead.version < version or (deleted_uid and ahead.version == version):
            self._ahead[key] = _Ahead(version, deleted_uid, time.monotonic())
            self._replace(key, raw)

    def listed(self, found: dict[str, Held], namespace: str, version: int, started: float) -> None:
        """Take in a complete list of one namespace, or of all, as a diff. It may keep `found` for its own."""
        prefix = f"{namespace}/" if namespace else ""
        vanished = [key for key in self.items if key not in found and key.startswith(prefix)]
        newer = {
            key
            for key, ahead in self._ahead.items()
            if ahead.at > started and (ahead.deleted_uid or ahead.version > version)
            # A namesake in the list that is newer than the object we deleted has replaced it.
            if not (
                ahead.deleted_uid and key in found and _replaces(self.items.opened(key, found[key]), ahead)
            )
        }
        self._ahead = {k: ahead for k, ahead in self._ahead.items() if k in newer or not k.startswith(prefix)}
        for key in vanished:
            if key not in newer:
                self._set(key, None)
        if not (self._tracked or self.followers or self.observers or newer or self.items):
            self.items.held = found  # a first list, which nobody can have read
            return
        for key, held in found.items():
            if key not in newer:
                self._replace(key, held)

    def sweep(self) -> None:
        """Forget writes whose event never came, because a selector filtered it out."""
        oldest = time.monotonic() - _AHEAD_AT_MOST
        self._ahead = {key: ahead for key, ahead in self._ahead.items() if ahead.at > oldest}

    def _replace(self, key: str, new: Held | None) -> None:
        items = self.items
        if (held := items.held.get(key)) is new:
            return
        if held and new:
            old, raw = items[key], items.opened(key, new)
            if old == raw:
                items.put(key, new)  # or both blocks would stay, each half used
                return
            if wire.meta_of(old).uid != wire.meta_of(raw).uid:
                self._set(key, None)  # another object under the same name: a delete, then an add
        self._set(key, new)

    def _set(self, key: str, new: Held | None) -> None:
        items = self.items
        held, tracked = items.held.get(key), key in self._tracked
        old = items[key] if held is not None and (self.observers or (tracked and new)) else None
        if new is not None:
            items.put(key, new)
            if not isinstance(new, bytes):
                new = items.opened(key, new)
        elif held is None:
            return
        else:
            items.remove(key)
        if tracked:
            self._on_tracked(key, old, new)
        for follower in self.followers:
            follower(key, old or held, new)
        for observer in self.observers:
            observer(key, old, new)


def version_of(raw: bytes) -> str:
    return wire.identify(raw).metadata.resource_version


def _replaces(raw: bytes, ahead: _Ahead) -> bool:
    meta = wire.meta_of(raw)
    return meta.uid != ahead.deleted_uid and wire.ordinal(meta.resource_version) > ahead.version

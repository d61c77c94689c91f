"""A list on its way into a store, which sees none of it until it is complete."""

from collections.abc import Callable, Iterable

import msgspec

from quiesce.controller.cache.items import Items
from quiesce.controller.cache.packed import Held
from quiesce.controller.cache.store import version_of
from quiesce.controller.kinds import wire


class Listing:
    """Objects are packed as they come, and an unchanged one keeps what is stored, so no list needs a second cache.

    Only objects that contain `required` count. Without `trusted`, equal versions do not mean equal objects.
    """

    def __init__(
        self, stored: Items, required: bytes, transform: Callable[[bytes], bytes], trusted: bool
    ) -> None:
        self.found: dict[str, Held] = {}
        self.newest = 0
        """The highest version among them."""
        self._stored = stored
        self._required = required
        self._transform = transform
        self._trusted = trusted

    def add(self, objects: Iterable[msgspec.Raw]) -> None:
        raws = list(map(bytes, objects))
        if self._required:
            raws = [raw for raw in raws if self._required in raw]
        keys, metas = wire.identify_all(raws)
        self.newest = max(self.newest, wire.newest(metas))
        if self._trusted:
            changed = {}
            for key, meta, raw in zip(keys, metas, raws, strict=True):
                old, version = self._stored.get(key), meta.resource_version
                if old and version and version_of(old) == version:
                    self.found[key] = self._stored.held[key]
                else:
                    changed[key] = self._transform(raw)
        else:
            changed = dict(zip(keys, map(self._transform, raws), strict=True))
        was_large = self._stored.is_large
        self.found.update(self._stored.prepare(changed, len(self.found)))
        if self._stored.is_large and not was_large:
            loose = {key: held for key, held in self.found.items() if isinstance(held, bytes)}
            self.found.update(self._stored.prepare(loose, len(self.found)))

"""Who read what, within one policy."""

import builtins
from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from quiesce.controller import APIResource, Object, Selector
from quiesce.controller.reconcilers.policy.cluster import Cluster

ANY = "/"
"""No name holds a slash."""

Key: TypeAlias = tuple[str, str]
"""An object's namespace and name. A change is known by this alone: a namesake of another kind is only a cost."""


class Reader(Protocol):
    def notify(self, changed: Key | None) -> None:
        """Something that it read has changed. `None` asks it to read everything again."""


class Follower:
    """A reader that can deal with each changed object by itself."""

    __slots__ = ("changed",)

    def __init__(self) -> None:
        self.changed: set[Key] | None = None
        """Since its last turn. `None` if it must read everything."""

    def notify(self, changed: Key | None) -> None:
        if changed is None:
            self.changed = None
        elif self.changed is not None:
            self.changed.add(changed)


class Reads:
    """Which part of a policy read what, so that a change costs work for those parts alone.

    A list is filed under a key with `ANY` for the name, and perhaps for the namespace.
    """

    def __init__(self) -> None:
        self._readers: dict[Key, set[Reader]] = {}
        self._read: defaultdict[Reader, set[Key]] = defaultdict(set)
        self._ever: set[Key] = set()

    def add(self, reader: Reader, key: Key) -> None:
        self._readers.setdefault(key, set()).add(reader)
        self._read[reader].add(key)
        self._ever.add(key)

    def forget(self, reader: Reader, heir: Reader | None = None) -> None:
        """With an `heir`, that one is notified in its place."""
        for key in self._read.pop(reader, ()):
            self._readers[key].discard(reader)
            if heir:
                self.add(heir, key)
            elif not self._readers[key]:
                del self._readers[key]

    def notify(self, changed: Key) -> None:
        namespace = changed[0]
        for key in (changed, (namespace, ANY), (namespace and ANY, ANY)):
            for reader in self._readers.get(key, ()):
                reader.notify(changed)

    def clear(self) -> None:
        self._readers.clear()
        self._read.clear()
        self._ever.clear()

    @property
    def mostly_stale(self) -> bool:
        """Whether most of what was ever read, and is still watched for us, interests nobody any more."""
        return len(self._ever) > 2 * len(self._readers) + 1000


@dataclass
class View:
    """A cluster as one reader sees it. Its reads are recorded, also those that fail."""

    cluster: Cluster
    reads: Reads
    reader: Reader
    fresh: bool = False

    async def get(self, resource: APIResource, namespace: str, name: str) -> Object | None:
        self.follow(resource, namespace, name)
        return await self.cluster.get(resource, namespace, name, fresh=self.fresh)

    async def list(self, resource: APIResource, namespace: str, labels: Selector) -> builtins.list[Object]:
        self.follow(resource, namespace)
        return await self.cluster.list(resource, namespace, labels)

    def follow(self, resource: APIResource, namespace: str, name: str = "") -> None:
        self.reads.add(self.reader, (namespace or (ANY if resource.namespaced else ""), name or ANY))

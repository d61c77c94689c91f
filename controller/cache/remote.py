"""Caches of other clusters, each opened from a kubeconfig and closed when nobody uses it."""

import random
from collections.abc import Hashable, Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path
from weakref import WeakKeyDictionary

import anyio
from anyio.abc import TaskGroup

from quiesce.controller.api.client import Client
from quiesce.controller.api.credentials import Credentials
from quiesce.controller.api.transport import Transport
from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.discovered import RETRY, explain
from quiesce.controller.cache.headroom import Headroom
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.source import Source
from quiesce.controller.cache.watcher import WatchSettings
from quiesce.controller.errors import ConfigError, Unreachable
from quiesce.controller.text import strings
from quiesce.metrics import Registry

VERSION_POLL = 30.0


class ServerVersion(Source):
    """A server's version. It cannot be watched, so it is polled."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.value = ""
        self._client = client

    async def run(self) -> None:
        # Clusters that were met together must not be polled together: a first poll costs a TLS handshake,
        # because a watch has taken the first connection.
        wait = random.uniform(0, VERSION_POLL)
        while True:
            await self._poll()
            await anyio.sleep(wait)
            wait = VERSION_POLL

    async def _poll(self) -> None:
        for failures in count():
            try:
                previous, self.value = self.value, await self._client.version()
            except Exception as error:
                # As with a watch, a lost connection is a fault only if the next attempt fails too.
                if failures or not (self.readable and isinstance(error, Unreachable)):
                    self._report(False, explain(error, "/version"))
                await anyio.sleep(RETRY.delay(failures))
            else:
                self._report(True, None)
                if self.value != previous:
                    self.waiting.notify()
                return


class Remotes:
    def __init__(self, tasks: TaskGroup, registry: Registry, settings: WatchSettings) -> None:
        self._settings = settings
        self.caches: dict[Hashable, Cache] = {}
        self._used: set[Hashable] = set()
        self.holders: WeakKeyDictionary[object, Cache] = WeakKeyDictionary()
        """What may still write or stream. Its cache stays open for as long as it exists."""
        self.headroom = Headroom()
        self._tasks = tasks
        self._registry = registry

    @property
    def informers(self) -> list[Informer]:
        return [informer for cache in self.caches.values() for informer in cache.informers]

    def outages(self) -> set[str]:
        """The errors of watches whose caches are still read."""
        caches = (cache for cache in self.caches.values() if not cache.strict)
        return {
            str(each.error) for cache in caches for each in cache.informers if each.error and each.readable
        }

    async def open(self, kubeconfig: bytes | Path, namespaces: Sequence[str] = ()) -> Cache:
        """Raises `ConfigError` for a kubeconfig that is malformed or unsafe. Nothing is sent yet."""
        if isinstance(kubeconfig, str):  # its content and its path are trusted differently
            raise ConfigError("a kubeconfig is its content in bytes, or a Path")
        watched = sorted(set(strings(namespaces or None)))
        name = (kubeconfig if isinstance(kubeconfig, Path) else sha256(kubeconfig).digest(), *watched)
        if name not in self.caches:
            credentials = (
                Credentials.of_another_cluster(kubeconfig)
                if isinstance(kubeconfig, Path)
                else Credentials.untrusted(kubeconfig)
            )
            await credentials.reload(None)
            if name not in self.caches:
                client = Client(Transport(credentials, self._registry, "remote", self.headroom))
                self.caches[name] = Cache(
                    client, self._tasks, watched, self._settings, strict=not isinstance(kubeconfig, Path)
                )
        self._used.add(name)
        return self.caches[name]

    async def sweep(self) -> None:
        used, self._used = self._used, set()
        for cache in self.caches.values():
            cache.sweep()
        held = set(self.holders.values())
        idle = [
            name for name, each in self.caches.items() if not (each.sources or name in used or each in held)
        ]
        for cache in [self.caches.pop(name) for name in idle]:
            await cache.client.transport.close()

    async def close(self) -> None:
        for cache in self.caches.values():
            await cache.client.transport.close()

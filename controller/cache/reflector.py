"""Keeps a store in step with one collection on the server: list, then watch, for ever.

| What happens | Response |
|---|---|
| The stream ends | Watch again from the last version |
| 410, as a status or in the stream; the server is behind us | List again, and deliver the difference |
| Silence, a broken connection, 429 | Back off and watch again. The store stays readable |
| 401, 403 | The same, but the store is unreadable until the watch works |
| 404 | The kind is not served now: unreadable, and listed again when it returns |
| Anything else | Back off and list again |
"""

import time
from collections.abc import Callable
from typing import Any, TypeAlias

import anyio
import anyio.lowlevel

from quiesce.controller import errors
from quiesce.controller.api.client import Client
from quiesce.controller.api.discovery import APIResource, not_served
from quiesce.controller.cache.store import Store
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.logs import log
from quiesce.metrics import definitions as metrics
from quiesce.queues import Backoff

Transform: TypeAlias = Callable[[bytes], bytes]

IDLE_TIMEOUT = 90.0
"""A quiet kind may get no bookmark, so the server is asked to end each watch sooner. Silence is then a fault."""
MAX_EVENT_BYTES = 64 << 20
RETRY = Backoff(base=0.1, cap=8.0)


class Reflector:
    def __init__(
        self,
        client: Client,
        kind: Kind[Any],
        resource: APIResource,
        namespace: str,
        store: Store,
        changed: Callable[[], None],
        idle: float,
        transform: Transform,
    ) -> None:
        self.version = ""
        """The watch has delivered everything up to here."""
        self.newest = "0"
        """The version of the latest change seen. Unlike a bookmark's, every other watch reaches it too."""
        self.listed_at = 0.0
        """When the request for the last complete list was sent."""
        self.heard_at = time.monotonic()
        self.readable = False
        self.error: errors.QuiesceError | None = None

        self._client = client
        self._kind = kind
        self._resource = resource
        self._namespace = namespace
        self._store = store
        self._changed = changed
        self._idle = idle
        self._transform = transform
        self._must_list = True
        self._list_started = 0.0
        self._attempt = anyio.CancelScope()
        self._events = client.registry.series(metrics.WATCH_EVENTS, kind.kind)

    def relist(self, after: float) -> None:
        """Drop what is under way and start a new list, unless one began after that time."""
        if self._list_started < after:
            self._must_list = True
            self._attempt.cancel()

    async def reach(self, version: int) -> None:
        while wire.ordinal(self.version) < version:
            await anyio.sleep(0.005)  # polled, so that events pay nothing for it

    def withhold(self) -> None:
        """Make the store unreadable until the watch works again."""
        self._report(self.error, readable=False)

    async def run(self) -> None:
        # Waits stay well under the idle limit, which is short for Leases.
        retry = Backoff(RETRY.base, min(RETRY.cap, self._idle / 8))
        failures = 0
        while True:
            with anyio.CancelScope() as self._attempt:
                started = time.monotonic()
                try:
                    if self._must_list:
                        await self._list()
                    await self._watch()
                except Exception as error:
                    opened = self.heard_at > started and not self.error
                    self._failed(error, worked=opened and time.monotonic() > started + 1)
                if self.heard_at > started + 1:
                    failures = 0
                if self.error or time.monotonic() < started + 1:
                    await anyio.sleep(retry.delay(failures))
                    failures += 1

    async def _list(self) -> None:
        started = self._list_started = time.monotonic()
        stored = self._store.items
        found: dict[str, bytes] = {}
        newest = 0
        async for page in self._client.pages(self._resource, self._kind.scope, self._namespace):
            items = list(map(bytes, page.items or ()))
            metas = [each.metadata for each in map(wire.identify, items)]
            keys = [f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name for meta in metas]
            found.update(zip(keys, map(self._transform, items), strict=True))
            newest = max(newest, wire.newest(metas))
            for key, meta in zip(keys, metas, strict=True) if stored else ():
                # An unchanged object keeps its bytes, so a relist needs no second copy of the cache.
                old, version = stored.get(key), meta.resource_version
                if old and version and wire.identify(old).metadata.resource_version == version:
                    found[key] = old
            self.heard_at = time.monotonic()
        await anyio.lowlevel.checkpoint_if_cancelled()  # `relist` may have disowned this snapshot
        prefix = f"{self._namespace}/" if self._namespace else ""
        self.version, self.newest, self.listed_at = page.metadata.version, str(newest), started
        self._must_list = False
        known = (key for key in stored if key.startswith(prefix))
        self._store.listed(found, known, wire.ordinal(self.version), started)
        self._client.registry.series(metrics.WATCH_LISTS, self._kind.kind).value += 1

    async def _watch(self) -> None:
        """Reads one stream, straight from the event loop: no task wakes for an event."""
        partial = bytearray()
        opened = False

        def read(chunk: bytes) -> None:
            nonlocal opened
            self.heard_at = time.monotonic()
            if not opened:
                opened = True
                self._report(None, readable=True)
            if partial or not chunk.endswith(b"\n"):
                chunk = _whole_lines(partial, chunk)
            self._deliver(wire.decode_events(chunk))

        await self._client.watch(
            self._resource,
            self._kind.scope,
            self._namespace,
            self.version,
            read,
            lasts=IDLE_TIMEOUT,
            idle=self._idle,
        )

    def _deliver(self, events: list[wire.WatchEvent]) -> bool:
        """Returns whether any of the events gave somebody work."""
        wanted = False
        for event in events:
            raw = bytes(event.object)
            if event.type == "ERROR":
                raise errors.api_error(raw)
            meta = wire.identify(raw).metadata
            self.version = meta.resource_version
            if event.type == "BOOKMARK":
                self._store.sweep()
            else:
                self.newest = self.version
                self._events.value += 1
                key = f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name
                if self._store.watched(key, self._transform(raw), self.version, event.type == "DELETED"):
                    wanted = True
        return wanted

    def _failed(self, cause: Exception, worked: bool) -> None:
        if isinstance(cause, errors.NotFound):
            self._client.discovery.forget(self._kind)
            cause = not_served(self._kind)
        error = explain(cause, self._kind)
        count_error(self._client, self._kind, error)
        denied = isinstance(error, errors.Forbidden | errors.Unauthorized)
        if not (denied or isinstance(error, errors.Unreachable | errors.TooManyRequests)):
            self._must_list = True
        if isinstance(error, errors.Expired) or (worked and isinstance(error, errors.Unreachable)):
            return  # routine: it is a fault only if the next attempt fails too
        self._report(error, readable=self.readable and not denied and not isinstance(error, errors.NotServed))

    def _report(self, error: errors.QuiesceError | None, readable: bool) -> None:
        if error and type(error) is not type(self.error):
            log.warning("watch failed; retrying", kind=self._kind.kind, error=str(error))
        elif self.error and not error:
            log.info("watch works again", kind=self._kind.kind)
        self.error, self.readable = error, readable
        self._changed()


def _whole_lines(partial: bytearray, chunk: bytes) -> bytes:
    """The lines that `chunk` completes. What is left over stays in `partial`."""
    end = chunk.rfind(b"\n") + 1
    lines = b""
    if end:
        lines = bytes(partial) + chunk[:end]
        partial.clear()
    partial += chunk[end:]
    if len(partial) > MAX_EVENT_BYTES:
        raise errors.QuiesceError(f"a watch event is over the limit of {MAX_EVENT_BYTES} bytes")
    return lines


def explain(error: Exception, kind: Kind[Any]) -> errors.QuiesceError:
    """`error` as one that names its cause and, where there is a usual one, its cure."""
    if isinstance(error, errors.Forbidden):
        cure = "grant list and watch (`quiesce rbac` prints the rules)"
        return errors.Forbidden(error.code, error.reason, f"{error}: {cure}")
    if isinstance(error, errors.Unreachable):
        return errors.Unreachable(
            f"{error}: check that it is up, and that the kubeconfig names the right one"
        )
    if isinstance(error, errors.Unauthorized):
        return errors.Unauthorized(
            error.code, error.reason, "the API server rejects the credentials: renew them"
        )
    if isinstance(error, errors.QuiesceError):
        return error
    return errors.QuiesceError(f"cannot read the server's reply about {kind!r}: {type(error).__name__}")


def count_error(client: Client, kind: Kind[Any], error: errors.QuiesceError) -> None:
    client.registry.series(metrics.WATCH_ERRORS, kind.kind, type(error).__name__).value += 1

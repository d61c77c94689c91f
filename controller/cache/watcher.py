"""Keeps a store in step with one collection on the server: list, then watch, for ever.

The list is the start of the watch where the server can do that (`streaming.py`), and else comes in pages.

| What happens | Response |
|---|---|
| The stream ends | Watch again from the last version |
| 410, as a status or in the stream; the server is behind us | List again, and deliver the difference |
| 429 | Back off and watch again. The store stays readable |
| Silence, a broken connection | The same, but first check that the server's versions have not gone back |
| They have, as after a restore of etcd | The store is unreadable until it has been listed again |
| 401, 403 | Back off and watch again. The store is unreadable until that works |
| 404 | Ask where the kind is served now. While it is not, the store is unreadable |
| Anything else | Back off and list again |
"""

import time
from collections.abc import Callable
from contextlib import aclosing, nullcontext
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import anyio
import anyio.lowlevel
import msgspec

from quiesce.controller import errors
from quiesce.controller.api.client import Client
from quiesce.controller.api.discovery import APIResource, not_served
from quiesce.controller.cache.discovered import RETRY, count_error, explain
from quiesce.controller.cache.listing import Listing
from quiesce.controller.cache.store import Store
from quiesce.controller.cache.streaming import LASTS, StreamedList, unable_to_stream
from quiesce.controller.cache.tracking import Change
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.logs import log
from quiesce.metrics import definitions as metrics
from quiesce.queues import Backoff

WATCH_TIMEOUT = 90.0
MAX_EVENT_BYTES = 64 << 20
RUN = 12
"""So many events at once go to the store together, if they only add and modify."""
_PUTS = {"ADDED", "MODIFIED"}


class State(Enum):
    """What a watcher does next. In the last three, the store is complete and may be read."""

    DISCOVERING = auto()
    """The kind is not served. Left for `LISTING` when it is."""
    LISTING = auto()
    """Left for `CONNECTING` with a complete list."""
    CONNECTING = auto()
    """Left for `WATCHING` when a watch opens."""
    WATCHING = auto()
    """Left for `RECONNECTING` when the stream ends, and as the table says when it fails."""
    RECONNECTING = auto()
    """As `CONNECTING`, but on a view that was current until lately."""
    RELISTING = auto()
    """As `LISTING`, but on a view that was current until lately."""


_WATCHING = State.WATCHING  # an enum's members are slow to look up
_READABLE = (State.WATCHING, State.RECONNECTING, State.RELISTING)
_WITHHELD = {
    State.WATCHING: State.CONNECTING,
    State.RECONNECTING: State.CONNECTING,
    State.RELISTING: State.LISTING,
}
_TO_LIST = {
    State.CONNECTING: State.LISTING,
    State.WATCHING: State.RELISTING,
    State.RECONNECTING: State.RELISTING,
}


class WatchSettings(msgspec.Struct, frozen=True):
    timeout: float = WATCH_TIMEOUT
    """A quiet kind may get no bookmark, so the server is asked to end each watch before this."""
    idle: float | None = None
    """The silence that is a fault, if less than `timeout` is."""
    transform: Callable[[bytes], bytes] = bytes
    """Turns each object into what is stored: JSON that keeps its name, namespace, UID and version."""
    note_change: Callable[[Change, bytes | None, bytes], None] = lambda *_: None
    """Is shown each change that wakes a key or that we made, with the object as it was and as it is."""
    frugal: bool = False
    """Pack even small objects, at a cost in CPU."""


class Watcher:
    """`changed` is called whenever `readable` or `error` may have, and `restored` when versions went back."""

    def __init__(
        self,
        client: Client,
        kind: Kind[Any],
        resource: APIResource,
        namespace: str,
        store: Store,
        settings: WatchSettings,
        changed: Callable[[], None],
        restored: Callable[[], None],
    ) -> None:
        self.state = State.LISTING
        self.error: errors.QuiesceError | None = None
        self.resource = resource
        self.version = ""
        """The watch has delivered everything up to here. Empty if the store's versions mean nothing."""
        self.newest = "0"
        """The version of the latest change seen. Unlike a bookmark's, every other watch reaches it too."""
        self.listed_at = 0.0
        """When the request for the last complete list was sent."""
        self.heard_at = time.monotonic()

        self._client = client
        self._kind = kind
        self._namespace = namespace
        self._store = store
        self._settings = settings
        self._changed = changed
        self._restored = restored
        self._required = wire.encode(kind.scope.finalizer) if kind.scope.finalizer else b""
        self._last_failure: errors.QuiesceError | None = None
        self._list_started = 0.0
        self._attempt = anyio.CancelScope()
        self._events = client.registry.series(metrics.WATCH_EVENTS, kind.kind)

    @property
    def readable(self) -> bool:
        return self.state in _READABLE

    def relist(self, after: float) -> None:
        """Drop what is under way and start a new list, unless one began after that time."""
        if self._list_started < after:
            self.state = _TO_LIST.get(self.state, self.state)
            self._attempt.cancel()

    def withhold(self) -> None:
        """Make the store unreadable until the watch works again."""
        self._enter(_WITHHELD.get(self.state, self.state), self.error)

    def start_over(self) -> None:
        """The store may hold what the server has lost: withhold it, list again, and trust none of its versions."""
        self.version, self.newest = "", "0"
        self.relist(time.monotonic())
        self.withhold()

    async def reach(self, version: int) -> None:
        while wire.ordinal(self.version) < version:
            await anyio.sleep(0.005)  # polled, so that events pay nothing for it

    async def run(self) -> None:
        # Waits stay well under the idle limit, which is short for Leases.
        retry = Backoff(RETRY.base, min(RETRY.cap, self._idle / 8))
        failures = 0
        while True:
            with anyio.CancelScope() as self._attempt:
                started = time.monotonic()
                try:
                    await self._advance()
                except Exception as error:
                    self._failed(
                        error, worked=self.state is State.WATCHING and time.monotonic() > started + 1
                    )
                if self.heard_at > started + 1:
                    failures = 0
                if self.error or time.monotonic() < started + 1:
                    await anyio.sleep(retry.delay(failures))
                    failures += 1

    @property
    def _idle(self) -> float:
        return self._settings.idle or self._settings.timeout

    async def _advance(self) -> None:
        if self.state is State.DISCOVERING or isinstance(self._last_failure, errors.NotFound):
            await self._rediscover()
        if self.state in (State.LISTING, State.RELISTING):
            if await self._stream():
                return
            await self._list()
        elif isinstance(self._last_failure, errors.Unreachable):
            await self._check_for_restore()
        await anyio.lowlevel.checkpoint_if_cancelled()  # `relist` may have disowned this attempt
        await self._watch()

    async def _rediscover(self) -> None:
        previous, self.resource = self.resource, await self._client.discovery.resolve(self._kind)
        if self.resource.api_version != previous.api_version:
            self.version = ""  # the stored objects are in the other version
        if self.state is State.DISCOVERING:
            self.state = State.LISTING

    async def _check_for_restore(self) -> None:
        """A server accepts a watch from a version that it has not reached, and then says nothing."""
        pages = self._client.pages(
            self.resource, replace(self._kind.scope, metadata_only=True), self._namespace
        )
        async with aclosing(pages):  # type: ignore[type-var]
            self._notice_restore((await anext(pages)).metadata.version)

    def _notice_restore(self, present: str) -> None:
        if 0 < wire.ordinal(present) < wire.ordinal(self.version):
            log.warning("the API server's versions went back, as after a restore", kind=self._kind.kind)
            self.start_over()
            self._restored()

    async def _stream(self) -> bool:
        """List and then watch, in one request. Returns false if it takes pages."""
        unable = unable_to_stream(self._client)
        if self.resource.api_version in unable:
            return False
        streamed = StreamedList(self._begin_list(), self._settings.timeout)
        try:
            await self._watch(streamed)
        except Exception as error:
            if not streamed.calls_for_pages(error):
                raise
        await anyio.lowlevel.checkpoint_if_cancelled()
        if not streamed.version:
            unable.add(self.resource.api_version)
        return bool(streamed.version)

    async def _list(self) -> None:
        listing = self._begin_list()
        async for page in self._client.pages(self.resource, self._kind.scope, self._namespace):
            listing.add(page.items or ())
            self.heard_at, version = time.monotonic(), page.metadata.version
            del page  # before the next has come
        self._end_list(listing, version)

    def _begin_list(self) -> Listing:
        self._list_started = time.monotonic()
        return Listing(self._store.items, self._required, self._settings.transform, bool(self.version))

    def _end_list(self, listing: Listing, version: str) -> None:
        self._notice_restore(version)
        if self._attempt.cancel_called:
            return
        self.version, self.newest, self.listed_at = version, str(listing.newest), self._list_started
        self.state = State.RECONNECTING if self.readable else State.CONNECTING
        found, listing.found = listing.found, {}  # a stream goes on, and must not keep them
        self._store.listed(found, self._namespace, wire.ordinal(version), self.listed_at)
        self._client.registry.series(metrics.WATCH_LISTS, self._kind.kind).value += 1

    async def _watch(self, streamed: StreamedList | None = None) -> None:
        """Reads one stream, straight from the event loop: no task wakes for an event."""
        partial = bytearray()
        attempt = self._attempt

        def read(chunk: bytes) -> int:
            self.heard_at = time.monotonic()
            whole = not partial and chunk.endswith(b"\n")
            events = wire.decode_events(chunk) if whole else _completed(partial, chunk)
            self._deliver(events if self.state is _WATCHING else begin(events))
            return len(events)

        def begin(events: list[wire.WatchEvent]) -> list[wire.WatchEvent]:
            """Returns those that are to be delivered."""
            if streamed and streamed.expects_more and not attempt.cancel_called:
                events = streamed.take(events)
                if streamed.version:
                    self._end_list(streamed.listing, streamed.version)
            if attempt.cancel_called or (streamed and not streamed.version):
                return []
            self._last_failure = None
            self._enter(State.WATCHING, None)
            return events

        place = self.resource, self._kind.scope, self._namespace
        since, lasts = (None, LASTS) if streamed else (self.version, self._settings.timeout)
        with streamed.patience if streamed else nullcontext():
            await self._client.watch(*place, since, read, lasts=lasts, idle=self._idle)
        if self.state is State.WATCHING:
            self.state = State.RECONNECTING

    def _deliver(self, events: list[wire.WatchEvent]) -> None:
        store, required, transform = self._store, self._required, self._settings.transform
        if len(events) >= RUN and not required and {each.type for each in events} <= _PUTS:
            raws = [transform(bytes(each.object)) for each in events]
            keys, metas = wire.identify_all(raws)
            self.version = self.newest = metas[-1].resource_version
            self._events.value += len(events)
            store.watched_many(keys, raws, metas)
            return
        for event in events:
            raw = bytes(event.object)
            if event.type == "ERROR":
                raise errors.api_error(raw)
            meta = wire.identify(raw).metadata
            self.version = version = meta.resource_version
            if event.type == "BOOKMARK":
                store.sweep()
                continue
            self.newest = version
            self._events.value += 1
            key = f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name
            absent = event.type == "DELETED" or (required != b"" and required not in raw)
            store.watched(key, transform(raw), version, absent)

    def _failed(self, cause: Exception, worked: bool) -> None:
        error = self._last_failure = explain(cause, self._kind)
        if isinstance(error, errors.NotFound):
            self._client.discovery.forget(self._kind)
            if self._kind.version != "*":  # else it may be served in another version, which is no absence
                error = not_served(self._kind)
        count_error(self._client, self._kind, error)
        state: State = State.RECONNECTING if self.state is State.WATCHING else self.state
        if isinstance(error, errors.NotServed):
            state = State.DISCOVERING
        elif isinstance(error, errors.Forbidden | errors.Unauthorized):
            state = _WITHHELD.get(state, state)
        elif not isinstance(error, errors.Unreachable | errors.TooManyRequests):
            state = _TO_LIST.get(state, state)
        if isinstance(error, errors.Expired) or (worked and isinstance(error, errors.Unreachable)):
            self.state = state  # routine: it is a fault only if the next attempt fails too
        else:
            self._enter(state, error)

    def _enter(self, state: State, error: errors.QuiesceError | None) -> None:
        if error and type(error) is not type(self.error):
            log.warning("watch failed; retrying", kind=self._kind.kind, error=str(error))
        elif self.error and not error:
            log.info("watch works again", kind=self._kind.kind)
        self.state, self.error = state, error
        self._changed()


def _completed(partial: bytearray, chunk: bytes) -> list[wire.WatchEvent]:
    """The events that `chunk` completes. What is left over stays in `partial`."""
    first, end = chunk.find(b"\n") + 1, chunk.rfind(b"\n") + 1
    events = []
    if end:
        events = wire.decode_events(bytes(partial) + chunk[:first])
        events += wire.decode_events(memoryview(chunk)[first:end])
        partial.clear()
    partial += chunk[end:]
    if len(partial) > MAX_EVENT_BYTES:
        raise errors.QuiesceError(f"a watch event is over the limit of {MAX_EVENT_BYTES} bytes")
    return events

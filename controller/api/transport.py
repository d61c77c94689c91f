"""HTTP to one API server: deadlines, retries, credentials and typed errors.

A request is sent again only when it surely had no effect: on 401, on 429 or 5xx with `Retry-After`, and
for a GET whose pooled connection had died. A write that lost its reply raises `Unreachable`.
"""

import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeAlias

import aiohttp
import anyio
from yarl import URL

from quiesce.controller.api.connections import USER_AGENT, Connection, Gate, Pool
from quiesce.controller.api.credentials import Credentials
from quiesce.controller.errors import ApiError, ConfigError, Unreachable, api_error
from quiesce.controller.logs import log
from quiesce.metrics import Distribution, Registry, Value
from quiesce.metrics import definitions as metrics

JSON = "application/json"
REQUEST_TIMEOUT = 60.0
MAX_ATTEMPTS = 10
# A wake-up costs several times what a watch event does. So a quick run of lines that leads to no request is
# read in batches, at the price of up to one pause for the first line that does.
BATCH_AFTER = 16
BATCH_WINDOW = 0.05
BATCH_PAUSE = 0.01

Guard: TypeAlias = Callable[[], str | None]
"""Runs just before a request's bytes leave. It raises to stop them, and may return a User-Agent for them."""


@dataclass(slots=True)
class _Request:
    method: str
    path: str
    body: bytes
    content_type: str
    accept: str
    timeout: float
    guard: Guard | None = None
    receiver: Callable[[Connection], Callable[[bytes], None]] | None = None
    """For a stream: gives the function that takes the body as it comes."""


class Transport:
    """`host_label` stands for the server in metrics; the default is its address."""

    def __init__(
        self, credentials: Credentials, registry: Registry, host_label: str = "", gate: Gate | None = None
    ) -> None:
        assert credentials.access, "load the credentials first"
        self.credentials = credentials
        self.registry = registry
        self._pool = Pool(credentials.access)
        self._host_label = host_label or URL(credentials.access.host).host_port_subcomponent or ""
        self._series: dict[tuple[str, int], tuple[Value, Distribution]] = {}
        self._postponed_until = 0.0
        self._gate = gate
        self._failed = False
        self._requested_at = 0.0

    async def close(self) -> None:
        with anyio.move_on_after(2, shield=True):
            await self._pool.close()

    async def request(
        self,
        method: str,
        path: str,
        body: bytes = b"",
        content_type: str = JSON,
        guard: Guard | None = None,
        *,
        accept: str = JSON,
        timeout: float = REQUEST_TIMEOUT,
    ) -> tuple[int, bytes]:
        """Return the status and body of a successful reply."""
        self._requested_at = time.monotonic()
        return await self._exchange(_Request(method, path, body, content_type, accept, timeout, guard))

    async def stream(self, path: str, receive: Callable[[bytes], None], *, accept: str, idle: float) -> None:
        """GET a body of lines, until it ends or is silent for `idle` seconds.

        `receive` is called straight from the event loop: at the headers, and with each piece as it comes.
        """

        def receiver(connection: Connection) -> Callable[[bytes], None]:
            arrivals: deque[float] = deque(maxlen=BATCH_AFTER)

            def take(chunk: bytes) -> None:
                now = time.monotonic()
                connection.deadline = now + idle
                receive(chunk)
                arrivals.extend([now] * chunk.count(b"\n"))
                if len(arrivals) == BATCH_AFTER and arrivals[0] > max(now - BATCH_WINDOW, self._requested_at):
                    connection.batch_reads(BATCH_PAUSE)

            return take

        await self._exchange(_Request("GET", path, b"", JSON, accept, idle, receiver=receiver))

    async def _exchange(self, request: _Request) -> tuple[int, bytes]:
        method, guard, stream = request.method, request.guard, request.receiver
        pool = self._pool
        started = time.monotonic()
        deadline = started + request.timeout
        if started > pool.access.reload_at and started > self._postponed_until:
            await self._rotate()
        attempts, reloaded = 0, False
        while True:
            attempts += 1
            access = self.credentials.access
            assert access
            if access is not pool.access:
                pool.use(access)
            connection = pooled = pool.take()
            try:
                if connection is None:
                    connection, deadline = await self._connect(deadline)
                agent = (guard and guard()) or USER_AGENT
                connection.expire_at(deadline)
                sent = pool.request(
                    method, request.path, request.body, request.content_type, request.accept, agent
                )
                code, reply = await connection.exchange(sent, stream and stream(connection))
            except BaseException as error:
                if connection:
                    connection.close()
                if not isinstance(error, OSError | aiohttp.ClientError):
                    raise
                stale = pooled and not (isinstance(error, TimeoutError) or (stream and pooled.answered))
                if stale and method == "GET":
                    continue
                raise self._unreachable(method, error) from None
            pool.release(connection, access)
            self._count(method, code, None if stream else started)
            if code < 300:
                return code, reply
            if code == 401 and not reloaded:
                await self.credentials.reload(access)
                reloaded = True
            else:
                await _wait_or_raise(api_error(reply, code), connection.retry_after, attempts, deadline)
            self.registry.series(metrics.REQUEST_RETRIES, str(code), method, self._host_label).value += 1
            started = time.monotonic()

    async def _connect(self, deadline: float) -> tuple[Connection, float]:
        """A new connection, and the deadline moved by the wait at the gate, which is not the server's doing."""
        left = deadline - time.monotonic()
        async with self._gate.turn(self._failed) if self._gate else nullcontext():
            deadline = time.monotonic() + left
            self._failed = True
            connection = await self._pool.connect(deadline)
            self._failed = False
        return connection, deadline

    def _count(self, method: str, code: int, started: float | None) -> None:
        if (series := self._series.get((method, code))) is None:
            series = self._series[method, code] = (
                self.registry.series(metrics.REQUESTS, str(code), method, self._host_label),
                self.registry.series(metrics.REQUEST_TIME, method, self._host_label),
            )
        series[0].value += 1
        if started:  # a watch lasts as long as it likes
            series[1].observe(time.monotonic() - started)

    async def _rotate(self) -> None:
        # The old credentials usually still work: other requests go on with them, and so do we on failure.
        self._postponed_until = time.monotonic() + 10
        try:
            await self.credentials.reload(self._pool.access)
        except ConfigError as error:
            log.warning("cannot reload credentials", error=str(error))
        else:
            self._postponed_until = 0.0

    def _unreachable(self, method: str, error: Exception) -> Unreachable:
        self.registry.series(metrics.REQUESTS, "<error>", method, self._host_label).value += 1
        if isinstance(error, TimeoutError):
            cause = "no reply in time"
        elif isinstance(error, aiohttp.ClientConnectorError):
            cause = str(error.os_error.strerror or error.os_error)
        elif isinstance(error, ConnectionError):
            cause = str(error.strerror or error)
        else:
            cause = type(error).__name__  # its text may quote a proxy's credentials
        server = URL(self._pool.access.host).with_user(None)
        return Unreachable(f"cannot reach the API server at {server}: {cause}")


async def _wait_or_raise(refusal: ApiError, wait: int | None, attempts: int, deadline: float) -> None:
    """Wait as long as the server asked, if the request may be sent again after that."""
    if refusal.code == 429:
        wait = 1 if wait is None else wait
    elif refusal.code < 500 or refusal.caused_by("ResourceVersionTooLarge"):
        wait = None  # a server that is behind our version stays so: the caller must list again
    if wait is None or attempts >= MAX_ATTEMPTS or time.monotonic() + wait >= deadline:
        raise refusal
    await anyio.sleep(wait)

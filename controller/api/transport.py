"""HTTP to one API server: deadlines, retries, credentials and typed errors.

A request is sent again only when it surely had no effect: on 401, on 429 or 5xx with `Retry-After`, on a
redirect within the server, and for a GET whose pooled connection had died. An upgrade is a GET with an effect, so
it gets a new connection. A write that lost its reply raises `Unreachable`.
"""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TypeAlias
from urllib.parse import quote, urljoin, urlsplit

import anyio
import msgspec

from quiesce.controller.api.access import Address
from quiesce.controller.api.connections import USER_AGENT, Connection, Gate, Pool
from quiesce.controller.api.credentials import Credentials
from quiesce.controller.api.dialing import cause_of
from quiesce.controller.api.pipe import Pipe
from quiesce.controller.api.refusals import DISRUPTION_BUDGET
from quiesce.controller.api.replies import BadReply, Oversized, Reply
from quiesce.controller.api.warnings import Warnings
from quiesce.controller.errors import ConfigError, Unreachable, api_error
from quiesce.metrics import Distribution, Registry, Value
from quiesce.metrics import definitions as metrics

JSON = "application/json"
REQUEST_TIMEOUT = 60.0
MAX_ATTEMPTS = 10
ROTATION_WAIT = 0.5
"""How long a request waits for new credentials while the old ones should still work."""
# A wake-up costs several times what a watch event does. So a quick run of lines that leads to no request is
# read in batches, at the price of up to one pause for the first line that does.
BATCH_AFTER = 16
BATCH_RATE = 50.0
"""Lines a second. The run must get `BATCH_AFTER` ahead of it."""
BATCH_PAUSE = 0.04
# With several requests under way, a watch brings mostly their echoes, and the workers have enough to do.
BUSY_REQUESTS = 4
BUSY_PAUSE = 0.02

Guard: TypeAlias = Callable[[], str | None]
"""Runs just before a request's bytes leave. It raises to stop them, and may return a User-Agent for them."""


class TooLarge(Unreachable):
    """The reply is over the limit of size."""


class Request(msgspec.Struct):
    method: str
    path: str
    body: bytes
    content_type: str
    accept: str
    timeout: float
    guard: Guard | None = None
    receiver: Callable[[Connection], Callable[[bytes], None]] | None = None
    """For a stream: gives the function that takes the body as it comes."""
    headers: str = ""
    """More header lines."""
    keep_alive: bool = True
    upgrade: bool = False

    def __repr__(self) -> str:
        return f"<{self.method} request>"  # its body may be a Secret


class Transport:
    """`host_label` stands for the server in metrics; the default is its address."""

    def __init__(
        self, credentials: Credentials, registry: Registry, host_label: str = "", gate: Gate | None = None
    ) -> None:
        assert credentials.access, "load the credentials first"
        self.credentials = credentials
        self.registry = registry
        self._pool = Pool(credentials.access)
        self._host_label = host_label or credentials.access.server.authority
        self._server = credentials.access.server
        self._warnings = Warnings(registry, self._host_label, str(self._server))
        self._series: dict[tuple[str, int], tuple[Value, Distribution]] = {}
        self._postponed_until = 0.0
        self._gate = gate
        self._failed = False
        self._requested_at = 0.0
        self._under_way = 0  # requests, without streams

    async def close(self) -> None:
        self._pool.close()
        await anyio.lowlevel.cancel_shielded_checkpoint()  # the loop closes the sockets on its next turn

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
        return self.success(
            await self.send(Request(method, path, body, content_type, accept, timeout, guard))
        )

    def success(self, reply: Reply) -> tuple[int, bytes]:
        """The status and body of a reply. Raises a refusal."""
        if reply.code >= 300:
            raise api_error(reply.body, reply.code)
        if reply.body[:1] != b"{" and b"html" in reply.headers.get(b"content-type", b""):
            raise self._unusable("the reply is a web page, perhaps a gateway's sign-in")
        return reply.code, reply.body

    async def stream(self, path: str, receive: Callable[[bytes], int], *, accept: str, idle: float) -> None:
        """GET a body of lines, until it ends or is silent for `idle` seconds.

        `receive` is called straight from the event loop: at the headers, and with each piece as it comes. It
        returns how many lines that has completed.
        """

        def receiver(connection: Connection) -> Callable[[bytes], None]:
            drained_at = last = 0.0  # a leaky bucket of lines, which a request empties

            def take(chunk: bytes) -> None:
                nonlocal drained_at, last
                now = time.monotonic()
                connection.deadline = now + idle
                lines = receive(chunk)
                if self._requested_at > last:
                    drained_at = last = now
                    if self._under_way >= BUSY_REQUESTS:
                        connection.batch_reads(BUSY_PAUSE)
                    return
                drained_at, last = (drained_at if drained_at > now else now) + lines / BATCH_RATE, now
                if drained_at > now + BATCH_AFTER / BATCH_RATE:
                    drained_at = min(drained_at, now + 2 * BATCH_AFTER / BATCH_RATE)
                    connection.batch_reads(BATCH_PAUSE)

            return take

        reply = await self.send(Request("GET", path, b"", JSON, accept, idle, receiver=receiver))
        if reply.code >= 300:
            raise api_error(reply.body, reply.code)

    async def download(self, path: str, guard: Guard | None, idle: float) -> Pipe:
        """GET a body that is read at its reader's pace. Returns at the headers."""
        return await self._open(
            Pipe(guard, idle), Request("GET", path, b"", JSON, "*/*", REQUEST_TIMEOUT, guard)
        )

    async def upgrade(self, path: str, headers: str, guard: Guard | None) -> Pipe:
        """Switch a connection to the protocol that these header lines ask for. It is the caller's to speak."""
        request = Request(
            "GET", path, b"", JSON, "*/*", REQUEST_TIMEOUT, guard, headers=headers, upgrade=True
        )
        return await self._open(Pipe(guard), request)

    async def _open(self, pipe: Pipe, request: Request) -> Pipe:
        request.receiver, request.keep_alive = pipe.receiver, False  # its connection may be left paused
        await pipe.open(self.send(request))
        return pipe

    async def send(self, request: Request) -> Reply:
        """The last reply, which may be a refusal."""
        method, guard, stream = request.method, request.guard, request.receiver
        pool, credentials = self._pool, self.credentials
        assert credentials.access is not None
        started = time.monotonic()
        if started > credentials.access.reload_at and started > self._postponed_until:
            await self._rotate()
            started = time.monotonic()
        deadline = started + request.timeout
        if not stream:
            self._requested_at = started
        attempts, reloaded = 0, False
        while True:
            attempts += 1
            access = credentials.access
            if access is not pool.access:
                pool.use(access)
            more = request.headers
            if method == "GET" and access.compress and not stream:  # the server packs only what is large
                more += "Accept-Encoding: gzip\r\n"
            connection = pooled = None if request.upgrade else pool.take()
            self._under_way += not stream
            try:
                if connection is None:
                    if guard:
                        guard()  # or its refusal would hide behind a failure to connect
                    connection, deadline = await self._connect(deadline)
                agent = USER_AGENT if guard is None else guard() or USER_AGENT
                connection.expire_at(deadline)
                sent = pool.request(
                    method, request.path, request.body, request.content_type, request.accept, agent, more
                )
                reply = await connection.exchange(sent, stream and self._noting(request, connection))
            except OSError as error:
                final = isinstance(error, TimeoutError | BadReply)
                if method == "GET" and pooled and not (final or (stream and pooled.reader.head)):
                    continue
                raise self._unreachable(method, error) from None
            finally:
                self._under_way -= not stream
                if connection is not None:
                    pool.release(connection, access, request.keep_alive)
            code = reply.code
            self._count(method, code, None if stream else started)
            if reply.warns and not (stream and code <= 200):
                self._warnings.note(reply, method, request.path, request.body)
            if code < 300:
                return reply
            if code < 400 and b"location" in reply.headers:
                request = self._redirected(request, reply, attempts)
            elif code == 401 and not reloaded:
                with anyio.move_on_after(deadline - time.monotonic()):
                    await credentials.reload(access)
                    reloaded = True
                if not reloaded:
                    return reply
            elif code == 408 and pooled and method == "GET":
                pass  # a gateway gave up on the idle connection just as the request left
            else:
                wait = retry_after(reply)
                if wait is None or attempts >= MAX_ATTEMPTS or time.monotonic() + wait >= deadline:
                    return reply
                await anyio.sleep(wait)
            if attempts > MAX_ATTEMPTS:
                return reply
            self.registry.series(metrics.REQUEST_RETRIES, str(code), method, self._host_label).value += 1
            started = time.monotonic()

    def _redirected(self, request: Request, reply: Reply, attempts: int) -> Request:
        """Only within the server's own URL, so that credentials go nowhere else."""
        server = self._server
        location = quote(reply.headers[b"location"].strip(), safe="%/:?#[]@!$&'()*+,;=")
        try:
            url = urljoin(f"{server}{request.path}", location)
            target, parts = Address.parse(url, "it"), urlsplit(url)
        except (ValueError, ConfigError):
            raise self._unusable("it redirects to an invalid address") from None
        if target.origin != server.origin or not parts.path.startswith(f"{server.path}/"):
            raise self._unusable(f"it redirects to {target}, where credentials are not sent")
        if request.method != "GET" and reply.code not in (307, 308):
            raise self._unusable(
                f"it redirects a {request.method} with HTTP {reply.code}, which makes it a GET"
            )
        if attempts >= MAX_ATTEMPTS:
            raise self._unusable(f"it redirects {attempts} times")
        return msgspec.structs.replace(
            request, path=parts.path.removeprefix(server.path) + (parts.query and f"?{parts.query}")
        )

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

    def _noting(self, request: Request, connection: Connection) -> Callable[[bytes], None]:
        """The receiver of a stream. Its warnings are noted when it opens, since it may never end."""
        assert request.receiver
        receive, reader = request.receiver(connection), connection.reader
        reader.may_switch = request.upgrade

        def opened(chunk: bytes) -> None:
            if reader.head and reader.head.warns:
                self._warnings.note(reader.head, request.method, request.path, request.body)
            reader.on_stream = receive
            receive(chunk)

        return opened

    async def _rotate(self) -> None:
        # The old credentials usually still work: other requests go on with them, and so do we on failure.
        self._postponed_until = time.monotonic() + 10
        with suppress(ConfigError), anyio.move_on_after(ROTATION_WAIT):
            await self.credentials.reload(self.credentials.access, rejected=False)
            self._postponed_until = 0.0

    def _unreachable(self, method: str, error: OSError) -> Unreachable:
        self.registry.series(metrics.REQUESTS, "<error>", method, self._host_label).value += 1
        if isinstance(error, BadReply):
            return self._unusable(str(error), TooLarge if isinstance(error, Oversized) else Unreachable)
        return Unreachable(f"cannot reach the API server at {self._server}: {cause_of(error)}")

    def _unusable(self, cause: str, error: type[Unreachable] = Unreachable) -> Unreachable:
        return error(f"no usable reply from the API server at {self._server}: {cause}")


def retry_after(reply: Reply) -> float | None:
    """How long the server asked us to wait, if the request may be sent again after that."""
    told, wait = reply.headers.get(b"retry-after", b"").strip(), None
    if told.isdigit():
        wait = float(told)
    elif told:
        from email.utils import parsedate_to_datetime

        with suppress(ValueError, OverflowError):
            wait = max(0.0, parsedate_to_datetime(told.decode()).timestamp() - time.time())
    if reply.code == 429:
        if api_error(reply.body, reply.code).caused_by(DISRUPTION_BUDGET):
            return None  # no overload: it may stay so for hours
        return 1 if wait is None else wait
    if reply.code < 500 or api_error(reply.body, reply.code).caused_by("ResourceVersionTooLarge"):
        return None  # a server that is behind our version stays so: the caller must list again
    return wait

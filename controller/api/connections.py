"""Keep-alive connections to one API server. aiohttp opens them, through any proxy, and httptools parses replies.

aiohttp's session and stream layers are left out. They took more CPU than all the rest of a list, a watch event
or a repair, and the session sends a PUT or a DELETE a second time by itself, past the fence.
"""

import asyncio
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import aiohttp
import httptools
from yarl import URL

from quiesce.controller.api.credentials import Access

CONNECT_TIMEOUT = 10.0
BATCH_BYTES = 1 << 17
# The server sends a list in pieces of a few kB, and a wake-up for each costs more than the piece does.
LONG_REPLY = 1 << 16
LONG_REPLY_PAUSE = 0.005
KEEP_ALIVE = 60.0
MAX_REPLY_BYTES = 1 << 30
USER_AGENT = "quiesce"


class _Scratch(threading.local):
    """What all connections of a thread read into. Else each TLS record, however small, allocates 256 kB."""

    def __init__(self) -> None:
        self.buffer = memoryview(bytearray(2 * BATCH_BYTES))


_SCRATCH = _Scratch()


class Connection(asyncio.BufferedProtocol):
    """One exchange at a time. It is cut at `deadline`, whether it is waiting, streaming or idle."""

    def __init__(self, held: aiohttp.connector.Connection) -> None:
        if held.transport is None:
            raise ConnectionResetError("the connection was closed")
        self._held = held
        self._buffer = _SCRATCH.buffer
        self._transport = held.transport
        self._transport.set_protocol(self)
        self.deadline = 0.0
        self.reusable = False
        self._loop = asyncio.get_running_loop()
        self._parts: list[bytes] = []
        self._headers: dict[bytes, bytes] = {}
        # The parser calls these many times a reply, and they run no Python.
        self.on_header, self.on_body = self._headers.__setitem__, self._parts.append
        self._parser = httptools.HttpResponseParser(self)
        self._received = 0
        self._reply: asyncio.Future[tuple[int, bytes]] | None = None
        self._on_stream: Callable[[bytes], None] | None = None
        self._streaming = self._batching = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = float("inf")

    def exchange(
        self, request: bytes, on_stream: Callable[[bytes], None] | None = None
    ) -> asyncio.Future[tuple[int, bytes]]:
        """The status and body of the reply. Raises `OSError`, or whatever `on_stream` raised.

        With `on_stream`, the body of a 200 goes there as it comes, starting with a call at the headers.
        """
        self._on_stream, self._received, self.reusable = on_stream, 0, False
        self._headers.clear()
        self._reply = self._loop.create_future()
        self._transport.write(request)
        return self._reply

    @property
    def answered(self) -> bool:
        """Some of the last reply has come."""
        return bool(self._headers)

    @property
    def retry_after(self) -> int | None:
        """The seconds that the last reply asked us to wait."""
        told = {name.lower(): value for name, value in self._headers.items()}.get(b"retry-after", b"")
        return int(told) if told.isdigit() else None

    def expire_at(self, deadline: float) -> None:
        """A later deadline costs no timer: the one that is set looks again when it fires."""
        self.deadline = deadline
        if deadline < self._timer_at:
            self._arm()

    def batch_reads(self, seconds: float) -> None:
        """Let what arrives gather in the kernel for a moment, unless it is much."""
        # A paused TLS transport still reads its socket. Only Linux reports what waits when the mark drops.
        if sys.platform == "linux" and not self._batching:
            self._wake_at(BATCH_BYTES)
            self._loop.call_later(seconds, self._wake_at, 1)

    def close(self, error: BaseException | None = None) -> None:
        self.reusable = self._streaming = False
        if self._timer:
            self._timer.cancel()
        self._transport.abort()
        self._held.close()
        if self._reply and not self._reply.done():
            self._reply.set_exception(error or ConnectionResetError("the connection was closed"))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        try:
            self._parser.feed_data(self._buffer[:nbytes])
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close(ConnectionError("the reply is not HTTP"))
        if self._streaming:
            self._flush()
            return
        self._received += nbytes
        if self._received > MAX_REPLY_BYTES:
            self.close(ConnectionError(f"the reply is over the limit of {MAX_REPLY_BYTES} bytes"))
        elif self._received > LONG_REPLY and self._parts:
            self.batch_reads(LONG_REPLY_PAUSE)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._held.protocol is not None:
            self._held.protocol.connection_lost(None)  # the connector waits for this when it closes
        self.close(exc if isinstance(exc, OSError) else None)

    def on_headers_complete(self) -> None:
        self._streaming = self._on_stream is not None and self._parser.get_status_code() == 200

    def on_message_complete(self) -> None:
        if self._streaming:
            self._flush()
        if self._reply and not self._reply.done():
            self.reusable = self._parser.should_keep_alive()
            self._reply.set_result((self._parser.get_status_code(), b"".join(self._parts)))
            self._parts.clear()
            if self._batching:
                self._wake_at(1)
        else:
            self.close()  # a reply to nothing, such as a proxy's 408 on an idle connection
        self._streaming = False

    def _wake_at(self, size: int) -> None:
        self._batching = size > 1
        if not self._transport.is_closing() and (sock := self._transport.get_extra_info("socket")):
            with suppress(OSError):
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)

    def _flush(self) -> None:
        assert self._on_stream and self._reply
        data = b"".join(self._parts)
        self._parts.clear()
        try:
            if not self._reply.done():  # else its reader was cancelled
                self._on_stream(data)
        except Exception as error:
            self.close(error)

    def _arm(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_at = self.deadline
        self._timer = self._loop.call_later(self.deadline - time.monotonic() + 0.002, self._check)

    def _check(self) -> None:
        self.close(TimeoutError()) if time.monotonic() >= self.deadline else self._arm()


class Gate:
    """Paces new connections to many servers.

    A thousand handshakes at once would all time out, and so would their retries. Servers that failed last
    time have a line of their own, so that dead ones hold up no other.
    """

    def __init__(self, width: int = 32, longest_turn: float = 1.0) -> None:
        self._lines = {failed: asyncio.Semaphore(width) for failed in (False, True)}
        self._longest_turn = longest_turn

    @asynccontextmanager
    async def turn(self, failed_before: bool) -> AsyncIterator[None]:
        line = self._lines[failed_before]
        await line.acquire()
        over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        over.add_done_callback(lambda _: line.release())
        timer = asyncio.get_running_loop().call_later(self._longest_turn, over.cancel)
        try:
            yield
        finally:
            timer.cancel()
            over.cancel()


class Pool:
    """It has no limit: workers bound the requests, and a Lease renewal must never wait for a connection."""

    def __init__(self, access: Access) -> None:
        self._connector = aiohttp.TCPConnector(limit=0)
        self._idle: list[Connection] = []
        self.access = access
        self.use(access)

    def use(self, access: Access) -> None:
        """Send further requests with these credentials."""
        if (access.host, access.tls, access.proxy) != (self.access.host, self.access.tls, self.access.proxy):
            self._drop_idle()
        self.access = access
        url = URL(access.host)
        # A proxy that does not tunnel needs the whole URL.
        self._prefix = (str(url) if access.proxy and url.scheme == "http" else url.raw_path).rstrip("/")
        self._headers = f"Host: {url.host_port_subcomponent}\r\n"
        if access.authorization:
            self._headers += f"Authorization: {access.authorization}\r\n"

    def request(
        self, method: str, path: str, body: bytes, content_type: str, accept: str, agent: str
    ) -> bytes:
        """`path` is already percent-encoded."""
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\n{self._headers}"
        head += f"User-Agent: {agent}\r\nAccept: {accept}\r\n"
        if body:
            head += f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
        return f"{head}\r\n".encode() + body

    def take(self) -> Connection | None:
        while self._idle:
            if (connection := self._idle.pop()).reusable:
                return connection
        return None

    async def connect(self, deadline: float) -> Connection:
        access = self.access
        target = aiohttp.ClientRequest(
            "GET",
            URL(access.host),
            ssl=access.tls,
            server_hostname=access.server_name,
            proxy=URL(access.proxy) if access.proxy else None,
            loop=asyncio.get_running_loop(),
        )
        async with asyncio.timeout(min(CONNECT_TIMEOUT, deadline - time.monotonic())):
            return Connection(await self._connector.connect(target, [], aiohttp.ClientTimeout()))

    def release(self, connection: Connection, access: Access) -> None:
        if connection.reusable and access.tls is self.access.tls:
            connection.expire_at(time.monotonic() + KEEP_ALIVE)
            self._idle.append(connection)
        else:
            connection.close()

    async def close(self) -> None:
        self._drop_idle()
        await self._connector.close()

    def _drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

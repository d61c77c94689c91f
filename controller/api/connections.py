"""Keep-alive connections to one API server.

aiohttp's client is left out. It took more CPU than all the rest of a list, a watch event or a repair, and it
sends a PUT or a DELETE a second time by itself, past the fence.
"""

import asyncio
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from mmap import ACCESS_COPY, mmap

from quiesce.controller.api.access import Access
from quiesce.controller.api.dialing import TLS_READ_BYTES, dial, proxy_login
from quiesce.controller.api.dialing import USER_AGENT as USER_AGENT
from quiesce.controller.api.replies import Reply, ReplyReader

CONNECT_TIMEOUT = 10.0
BATCH_BYTES = 1 << 18
READ_BYTES = TLS_READ_BYTES + (1 << 14)
"""A TLS record more than one read brings, so that nothing waits in that layer when a connection ends.

It is parsed at once, and a list is copied several times on its way into a store.
"""
# The server sends a list in pieces of a few kB, and a wake-up for each costs more than the piece does.
LONG_REPLY = 1 << 16
LONG_REPLY_PAUSE = 0.005
KEEP_ALIVE = 60.0


class _Scratch(threading.local):
    """What all connections of a thread read into. Else each TLS record, however small, allocates 256 kB."""

    def __init__(self) -> None:
        # Mapped, so that it is resident only as far as it is used.
        self.buffer = memoryview(mmap(-1, READ_BYTES, access=ACCESS_COPY))


_SCRATCH = _Scratch()


class Connection(asyncio.BufferedProtocol):
    """One exchange at a time. It is cut at `deadline`, whether it is waiting, streaming or idle."""

    def __init__(self, transport: asyncio.Transport) -> None:
        if transport.is_closing():
            raise ConnectionResetError("the connection was closed")
        self.deadline = 0.0
        self.reusable = False
        self.transport = transport
        self.reader = ReplyReader()
        self.writable: asyncio.Event | None = None
        """If there is one, it is cleared while too much waits to be sent."""
        self._buffer = _SCRATCH.buffer
        self._loop = asyncio.get_running_loop()
        self._reply: asyncio.Future[Reply] | None = None
        self._batching = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = float("inf")
        transport.set_protocol(self)

    def exchange(
        self, request: bytes, on_stream: Callable[[bytes], None] | None = None
    ) -> asyncio.Future[Reply]:
        """Raises `OSError`, or whatever `on_stream` raised.

        With `on_stream`, the body of a 200 goes there as it comes, starting with a call at the headers.
        """
        self.reusable = False
        self.reader.expect(on_stream, request.startswith(b"HEAD "))
        self._reply = self._loop.create_future()
        self.transport.write(request)
        return self._reply

    def expire_at(self, deadline: float) -> None:
        """A later deadline costs no timer: the one that is set looks again when it fires."""
        self.deadline = deadline
        if deadline < self._timer_at:
            self._arm()

    def batch_reads(self, seconds: float) -> None:
        """Let what arrives gather in the kernel for a moment, unless it is much."""
        # Only Linux reports what waits when the mark drops.
        if sys.platform == "linux" and not self._batching:
            self._wake_at(BATCH_BYTES)
            self._loop.call_later(seconds, self._wake_at, 1)

    def close(self, error: BaseException | None = None) -> None:
        self.reusable = False
        if self._timer:
            self._timer.cancel()
        self.transport.abort()
        if self._reply and not self._reply.done():
            self._reply.set_exception(error or ConnectionResetError("the connection was closed"))

    def pause_writing(self) -> None:
        if self.writable:
            self.writable.clear()

    def resume_writing(self) -> None:
        if self.writable:
            self.writable.set()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        reader, waiting = self.reader, self._reply
        if waiting is None or waiting.done():  # it was not asked for, or its reader was cancelled
            self.close()
            return
        try:
            reply = reader.feed(self._buffer[:nbytes])
        except Exception as error:
            self.close(error)
            return
        if reply is None:
            if reader.received > LONG_REPLY and not reader.streaming:
                self.batch_reads(LONG_REPLY_PAUSE)
        elif not waiting.done():
            self.reusable = reader.keep_alive
            waiting.set_result(reply)
            if self._batching:
                self._wake_at(1)

    def connection_lost(self, exc: Exception | None) -> None:
        try:
            if not exc and self._reply and not self._reply.done() and (reply := self.reader.feed_eof()):
                self._reply.set_result(reply)
        except Exception as error:
            self.close(error)
        self.close(exc if isinstance(exc, OSError) else None)

    def _wake_at(self, size: int) -> None:
        self._batching = size > 1
        if not self.transport.is_closing() and (sock := self.transport.get_extra_info("socket")):
            with suppress(OSError):
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)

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
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self.closed = False
        self.access = access
        self.use(access)

    def use(self, access: Access) -> None:
        """Send further requests with these credentials."""
        if not self._fits(access):
            self._drop_idle()
        self.access = access
        server, proxy = access.server, access.proxy
        self._prefix, self._headers = server.path, f"Host: {server.authority}\r\n{access.headers}"
        if proxy and proxy.scheme.startswith("http") and server.scheme == "http":  # it does not tunnel
            self._prefix, self._headers = str(server), self._headers + proxy_login(proxy)

    def request(
        self, method: str, path: str, body: bytes, content_type: str, accept: str, agent: str, more: str = ""
    ) -> bytes:
        """`path` is already percent-encoded, and `more` is whole header lines."""
        if body or method in ("POST", "PUT", "PATCH"):
            more = f"{more}Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
        return (
            f"{method} {self._prefix}{path} HTTP/1.1\r\n{self._headers}"
            f"User-Agent: {agent}\r\nAccept: {accept}\r\n{more}\r\n"
        ).encode() + body

    def take(self) -> Connection | None:
        while self._idle:
            if (connection := self._idle.pop()).reusable:
                self._busy.add(connection)
                return connection
        return None

    async def connect(self, deadline: float) -> Connection:
        if self.closed:
            raise ConnectionError("the client is closed")
        async with asyncio.timeout(min(CONNECT_TIMEOUT, deadline - time.monotonic())):
            connection = Connection(await dial(self.access))
        self._busy.add(connection)
        return connection

    def release(self, connection: Connection, access: Access, keep: bool) -> None:
        """Give back what `take` or `connect` gave, in whatever state. `access` is what it was opened with."""
        self._busy.discard(connection)
        if keep and connection.reusable and not self.closed and (access is self.access or self._fits(access)):
            connection.expire_at(time.monotonic() + KEEP_ALIVE)
            self._idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        self.closed = True
        self._drop_idle()
        while self._busy:
            self._busy.pop().close()

    def _fits(self, access: Access) -> bool:
        now = self.access
        return (access.tls, access.server_name, access.proxy) == (now.tls, now.server_name, now.proxy)

    def _drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

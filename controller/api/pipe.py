"""A reply that its reader takes piece by piece, and may answer: a log, or a connection that was upgraded.

- At most about `BUFFER` bytes wait for the reader. Then the connection is read no further, and the sender waits.
- What came before a failure is read before that failure is raised.
- It is cut soon after its guard begins to raise, whether or not anybody is using it.
"""

import asyncio
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from quiesce.controller.api.connections import Connection
from quiesce.controller.api.replies import Reply
from quiesce.controller.errors import Unreachable, api_error

BUFFER = 1 << 17
GUARD_EVERY = 0.25
NEVER = 1e8
"""Seconds. A command or a log may be silent for as long as it likes, so the kernel looks out for a dead peer."""
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class Pipe:
    """`idle` is the longest silence. Whoever has opened one must `close` it."""

    head: Reply
    _connection: Connection
    _exchange: "asyncio.Task[Reply]"

    def __init__(self, guard: Callable[[], object] | None, idle: float = NEVER) -> None:
        self._guard = guard
        self._idle = idle
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._opened = self._ended = False
        self._error: BaseException | None = None
        self._news = asyncio.Event()
        self._writable = asyncio.Event()

    async def open(self, exchange: Coroutine[Any, Any, Reply]) -> None:
        """Run a request whose receiver is ours, and return at its headers. Raises a refusal."""
        self._exchange = asyncio.create_task(exchange)
        self._exchange.add_done_callback(self._finished)
        if self._guard:
            self._loop.call_later(GUARD_EVERY, self._check)
        try:
            await self._news.wait()
            if not self._opened:
                assert self._error
                raise self._error
        except BaseException:
            self.close()
            raise

    @property
    def drained(self) -> bool:
        """Nothing waits for the reader."""
        return not self._buffer

    def receiver(self, connection: Connection) -> Callable[[bytes], None]:
        self._connection = connection
        return self._take

    async def receive(self) -> bytes:
        """All that has come since the last call, or nothing at the end."""
        while not (self._buffer or self._ended):
            self._news.clear()
            await self._news.wait()
        if not self._buffer and self._error:
            raise self._error
        data = bytes(self._buffer)
        self._buffer.clear()
        if len(data) >= BUFFER and not self._connection.transport.is_closing():
            self._connection.transport.resume_reading()
        return data

    async def writable(self) -> None:
        """Wait until there is room to `write`. Raises what the guard does, or if the connection has ended."""
        await asyncio.sleep(0)  # a peer that keeps up must not let the writer hold the event loop
        await self._writable.wait()
        if error := self._objection():
            self.close(error)
        if self._ended:
            raise self._error or Unreachable("the API server has closed the stream")

    def write(self, data: bytes) -> None:
        if not self._connection.transport.is_closing():
            self._connection.transport.write(data)

    def close(self, error: BaseException | None = None) -> None:
        """Drop the connection at once, with whatever has not been sent or read."""
        self._buffer.clear()
        self._end(error or Unreachable("the stream has been closed"))
        self._exchange.cancel()
        if self._opened:
            self._connection.transport.abort()

    def _take(self, data: bytes) -> None:
        connection = self._connection
        connection.deadline = time.monotonic() + self._idle
        if not self._opened:
            assert connection.reader.head
            self.head, self._opened = connection.reader.head, True
            connection.writable = self._writable
            self._writable.set()
            _keep_alive(connection.transport.get_extra_info("socket"))
        self._buffer += data
        if len(self._buffer) >= BUFFER:
            connection.transport.pause_reading()
        self._news.set()

    def _finished(self, exchange: "asyncio.Task[Reply]") -> None:
        if exchange.cancelled():
            self.close()
        elif error := exchange.exception():
            # To a stream that outlived its manager, the fence says more.
            self._end(self._objection() or error)
        elif self._opened:
            self._end(None)
        else:
            self._end(api_error(exchange.result().body, exchange.result().code))

    def _end(self, error: BaseException | None) -> None:
        if not self._ended:
            self._ended, self._error = True, error
            self._news.set()
            self._writable.set()

    def _check(self) -> None:
        # A thread that waits here cannot be cancelled, and its key can move only once it has returned.
        if self._ended:
            return
        if error := self._objection():
            self.close(error)
        else:
            self._loop.call_later(GUARD_EVERY, self._check)

    def _objection(self) -> Exception | None:
        try:
            if self._guard:
                self._guard()
        except Exception as error:
            return error
        return None


def _keep_alive(sock: Any) -> None:
    with suppress(OSError, AttributeError):  # it may have closed, and not every system has these options
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

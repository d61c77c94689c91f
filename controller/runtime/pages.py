"""Serves a few plain-text pages, one request to a connection.

aiohttp's server is not used here: importing it would be a quarter of a replica's start-up CPU and memory.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from http import HTTPStatus
from typing import TypeAlias, cast

import httptools

from quiesce.controller.errors import ConfigError
from quiesce.controller.logs import log
from quiesce.controller.runtime.options import parse_address

Page: TypeAlias = Callable[[], tuple[int, bytes]]

MAX_REQUEST_BYTES = 1 << 16
CONNECTION_LIFE = 60.0


@asynccontextmanager
async def serving(address: str, pages: Mapping[str, Page]) -> AsyncIterator[str]:
    """Serve `pages` by path, and give the address that was bound."""
    bind = parse_address(address)
    assert bind
    try:
        server = await asyncio.get_running_loop().create_server(lambda: _Visit(pages), *bind)
    except OSError as error:
        flags = {f"--{'metrics' if 'metrics' in path else 'health-probe'}-bind-address" for path in pages}
        raise cannot_listen(address, " or ".join(sorted(flags)), error) from None
    with closing(server):
        yield "{}:{}".format(*server.sockets[0].getsockname())


def cannot_listen(address: str, flag: str, error: OSError) -> ConfigError:
    return ConfigError(f"cannot listen on {address}: {error.strerror}; pass another {flag}, or 0")


class _Visit(asyncio.Protocol):
    def __init__(self, pages: Mapping[str, Page]) -> None:
        self._pages = pages
        self._parser = httptools.HttpRequestParser(self)
        self._url = b""
        self._received = 0
        self._asked = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = asyncio.get_running_loop().call_later(CONNECTION_LIFE, self._transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        del self._parser  # it refers back to us

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            if not self._asked:
                self._answer(400, b"not HTTP\n")
                return
        if self._asked:
            self._answer(*self._page())
        elif self._received > MAX_REQUEST_BYTES:
            self._answer(413, f"the request is over the limit of {MAX_REQUEST_BYTES} bytes\n".encode())

    def on_url(self, url: bytes) -> None:
        if not self._asked:
            self._url += url

    def on_message_complete(self) -> None:
        self._asked = True

    def _page(self) -> tuple[int, bytes]:
        try:
            path = (httptools.parse_url(self._url).path or b"").decode("latin-1")
        except httptools.HttpParserInvalidURLError:
            path = ""
        try:
            return self._pages[path]() if path in self._pages else (404, b"not found\n")
        except Exception:
            log.exception("cannot serve a page", path=path)
            return 500, b"see the log\n"

    def _answer(self, status: int, body: bytes) -> None:
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
            f"Content-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self._transport.write(head.encode() + (b"" if self._parser.get_method() == b"HEAD" else body))
        self._transport.close()

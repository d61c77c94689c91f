"""Opens a connection to a server: directly, or through an HTTP, HTTPS or SOCKS5 proxy.

The transports are aiofastnet's, on any event loop. uvloop's run Python for each TLS record, which costs more.
"""

import asyncio
import errno
import os
import socket
import ssl
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import aiofastnet
import aiohappyeyeballs

from quiesce.controller.api.access import Access, Address, basic
from quiesce.controller.api.replies import Reply, ReplyReader

T = TypeVar("T")

USER_AGENT = "quiesce"
TLS_READ_BYTES = 7 << 14
"""What TLS takes from a socket at once."""
_OUT_OF_FILES = (errno.EMFILE, errno.ENFILE)


async def dial(access: Access) -> asyncio.Transport:
    """It is ready for a request, and waits to be given its protocol. Raises `OSError`."""
    server, proxy = access.server, access.proxy
    try:
        if not proxy:
            return await _wrap(await _connect(server), server, access)
        if proxy.scheme.startswith("socks"):
            return await _wrap(await _at_proxy(proxy, lambda: _socks(proxy, server)), server, access)
        return await _at_proxy(proxy, lambda: _through(proxy, access))
    except OSError:
        # Out of files, a lookup says that the name is unknown, and a library may reword the error.
        socket.socket().close()
        raise


def proxy_login(proxy: Address) -> str:
    return f"Proxy-Authorization: {basic(*proxy.login)}\r\n" if proxy.login else ""


def cause_of(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "no reply in time"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate verify failed: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {str(getattr(error, 'reason', None) or error).lower().replace('_', ' ')}"
    if error.errno in _OUT_OF_FILES:
        return "too many open files: raise the limit (`ulimit -n`)"
    if error.errno and not isinstance(error, socket.gaierror):
        return os.strerror(error.errno)
    return str(error.strerror or error) or "the connection was closed"


async def _at_proxy(proxy: Address, step: Callable[[], Awaitable[T]]) -> T:
    try:
        return await step()
    except OSError as error:
        raise ConnectionError(f"through the proxy at {proxy.origin}: {cause_of(error)}") from None


async def _connect(address: Address) -> socket.socket:
    if address.ip:  # spares asyncio a thread
        found = socket.getaddrinfo(
            address.host, address.port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST
        )
    else:
        found = await asyncio.get_running_loop().getaddrinfo(
            address.host, address.port, type=socket.SOCK_STREAM
        )
    return await aiohappyeyeballs.start_connection(found, happy_eyeballs_delay=0.25)


async def _wrap(sock: socket.socket, peer: Address, access: Access) -> asyncio.Transport:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    tls = {"ssl": access.tls, **_tls_options(peer, access)} if peer.scheme == "https" else {}
    loop = asyncio.get_running_loop()
    return (await aiofastnet.create_connection(loop, asyncio.Protocol, sock=sock, **tls))[0]


def _tls_options(peer: Address, access: Access) -> dict[str, Any]:
    return {
        "server_hostname": access.server_name or peer.host,
        "ssl_incoming_bio_size": TLS_READ_BYTES,
        "ssl_outgoing_bio_size": 1 << 15,
    }


async def _socks(proxy: Address, server: Address) -> socket.socket:
    import python_socks
    from python_socks.async_.asyncio import Proxy

    user, password = proxy.login or (None, None)
    client = Proxy(python_socks.ProxyType.SOCKS5, proxy.host, proxy.port, user, password, rdns=True)
    try:
        return await client.connect(server.host, server.port)
    except (python_socks.ProxyError, ValueError) as error:
        raise ConnectionError(str(error)) from None


async def _through(proxy: Address, access: Access) -> asyncio.Transport:
    """A tunnel to an `https` server. For an `http` one, the proxy takes each request itself."""
    server = access.server
    transport = await _wrap(await _connect(proxy), proxy, access)
    if server.scheme == "http":
        return transport
    try:
        transport.set_protocol(tunnel := _Tunnel())
        head = (
            f"CONNECT {server.host_port} HTTP/1.1\r\nHost: {server.host_port}\r\nUser-Agent: {USER_AGENT}\r\n"
        )
        transport.write(f"{head}{proxy_login(proxy)}\r\n".encode())
        if not 200 <= (code := (await tunnel.reply).code) < 300:
            raise ConnectionError(f"it answered HTTP {code} to CONNECT")
        assert access.tls
        loop, options = asyncio.get_running_loop(), _tls_options(server, access)
        return await aiofastnet.start_tls(loop, transport, asyncio.Protocol(), access.tls, **options)
    except BaseException:
        transport.abort()
        raise


class _Tunnel(asyncio.Protocol):
    """Waits for the answer to CONNECT."""

    def __init__(self) -> None:
        self.reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._reader = ReplyReader()
        self._reader.expect(bodiless=True)

    def data_received(self, data: bytes) -> None:
        try:
            if not self.reply.done() and (reply := self._reader.feed(data)):
                self.reply.set_result(reply)
        except OSError as error:
            self.reply.set_exception(error)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.reply.done():
            self.reply.set_exception(ConnectionResetError())

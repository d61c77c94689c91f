"""An HTTP listener for the length of a block."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from aiohttp import web

from quiesce.controller.runtime.options import parse_address
from quiesce.controller.runtime.pages import cannot_listen


@asynccontextmanager
async def listening(
    server: web.Server, address: str, flag: str, grace: float, tls: ssl.SSLContext | None = None
) -> AsyncIterator[str]:
    """Gives the address that was bound. `flag` is what set it; requests get `grace` seconds at the end."""
    bind = parse_address(address)
    assert bind
    runner = web.ServerRunner(server, shutdown_timeout=grace)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *bind, ssl_context=tls).start()
        except OSError as error:
            raise cannot_listen(address, flag, error) from None
        yield "{}:{}".format(*runner.addresses[0])
    finally:
        with anyio.CancelScope(shield=True):
            await runner.cleanup()

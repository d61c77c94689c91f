"""A second event loop, on a thread of its own, for what must go on while the first is blocked."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Self, TypeVar

import anyio

V = TypeVar("V")


class BackgroundLoop:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    @classmethod
    @asynccontextmanager
    async def start(cls, name: str) -> AsyncIterator[Self]:
        """Whatever still runs on it when the block ends is cancelled, and waited for."""
        loop, stop, ended = type(asyncio.get_running_loop())(), asyncio.Event(), Future[None]()

        def serve() -> None:
            try:
                with asyncio.Runner(loop_factory=lambda: loop) as runner:
                    runner.run(stop.wait())
            finally:
                ended.set_result(None)

        threading.Thread(target=serve, name=name, daemon=True).start()
        try:
            yield cls(loop)
        finally:
            loop.call_soon_threadsafe(stop.set)
            with anyio.CancelScope(shield=True):
                await asyncio.wrap_future(ended)

    async def run(self, function: Callable[[], Coroutine[Any, Any, V]]) -> V:
        """Run it there. Cancelling this cancels it."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(function(), self._loop))

    @asynccontextmanager
    async def hold(self, resource: AbstractAsyncContextManager[V]) -> AsyncIterator[V]:
        """Enter it there, for the length of the block."""
        entered, leave = Future[V](), asyncio.Event()
        entered.set_running_or_notify_cancel()

        async def keep() -> None:
            try:
                async with resource as value:
                    entered.set_result(value)
                    await leave.wait()
            except Exception as error:
                if entered.done():
                    raise
                entered.set_exception(error)

        kept = asyncio.run_coroutine_threadsafe(keep(), self._loop)
        try:
            yield await asyncio.wrap_future(entered)
        finally:
            self._loop.call_soon_threadsafe(leave.set)
            with anyio.CancelScope(shield=True):
                await asyncio.wrap_future(kept)

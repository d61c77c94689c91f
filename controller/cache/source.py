"""What a reader waits on before it may trust a cache."""

import asyncio
from collections.abc import Callable

import anyio

from quiesce.controller.cache.tracking import Topics
from quiesce.controller.errors import QuiesceError


class Source:
    """Something that is kept current in the background, and stopped when nobody reads it."""

    def __init__(self) -> None:
        self.readable = False
        self.error: QuiesceError | None = None
        """Why it is not current. It may still be readable: a cache outlasts a short outage."""
        self.on_state: list[Callable[[], None]] = []
        self.waiting = Topics()
        """Readers that found it unreadable, under the topic `None`."""
        self.pinned = False
        self.used = True
        self.scope = anyio.CancelScope()
        self._changed = asyncio.Event()

    async def run(self) -> None:
        raise NotImplementedError

    def topics(self) -> list[Topics]:
        return [self.waiting]

    async def changed(self) -> None:
        """Wait for the next report of `readable` and `error`."""
        await self._changed.wait()

    def _report(self, readable: bool, error: QuiesceError | None) -> None:
        news = readable != self.readable or (not readable and type(error) is not type(self.error))
        self.readable, self.error = readable, error
        self._changed.set()
        self._changed = asyncio.Event()
        if news:
            # Every reader would now get another answer: an error for a result, or the reverse.
            for topics in self.topics():
                for listeners in topics.values():
                    for listener in listeners:
                        listener.notify("")
        for callback in self.on_state:
            callback()

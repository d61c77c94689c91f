"""Gives watches and requests their share of an event loop that reconcilers block."""

import asyncio
import time

TIME_SLICE = 0.008
"""A reconcile that skips its writes never waits, so workers yield to the watches when a turn has lasted this long."""
BLOCKED = 0.1
"""A turn of the loop that lasts this long has been blocked."""
REST = 0.1
LONGEST_REST = 1.0
"""After such a turn no further reconcile starts for this share of it, so that requests can make their round trips."""


class Turns:
    now = staticmethod(time.monotonic)

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._began = 0.0
        self._rest_until = 0.0
        self._line = asyncio.Lock()

    def begin(self) -> None:
        """A reconcile starts."""
        if not self._began:
            self._began = self.now()
            self._loop.call_soon(self._end)

    def is_used_up(self) -> bool:
        """Whether a worker that has more to do must `give_way` first."""
        self.begin()
        now = self.now()
        return now < self._rest_until or now > self._began + TIME_SLICE

    def blocked(self, seconds: float) -> None:
        if seconds > BLOCKED:
            self._rest_until = self.now() + min(seconds * REST, LONGEST_REST)

    async def give_way(self) -> None:
        """Let the loop turn. While it is being blocked, workers go on one at a time and in order."""
        await asyncio.sleep(0)
        if self._is_blocked():
            async with self._line:
                while self._is_blocked():
                    await asyncio.sleep(max(0.0, self._rest_until - self.now()) + 0.001)

    def _is_blocked(self) -> bool:
        now = self.now()
        return now < self._rest_until or 0 < self._began < now - BLOCKED

    def _end(self) -> None:
        self.blocked(self.now() - self._began)
        self._began = 0.0

"""The time source of the queue, passed in so that tests can step it."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    """Monotonic time, and timers on the running event loop."""

    now: Callable[[], float] = time.monotonic

    def call_later(self, delay: float, callback: Callable[[], None]) -> Timer:
        # uvloop rounds to milliseconds, and would spin on anything shorter.
        return asyncio.get_running_loop().call_later(max(delay, 0.001), callback)

    def repeat(self, delay: Callable[[], float], callback: Callable[[], None]) -> Timer:
        """Call back after `delay()`, again and again."""
        return _Repeating(self, delay, callback)


class _Repeating:
    def __init__(self, clock: Clock, delay: Callable[[], float], callback: Callable[[], None]) -> None:
        self._clock, self._delay, self._callback = clock, delay, callback
        self._timer = clock.call_later(delay(), self._fire)

    def cancel(self) -> None:
        self._timer.cancel()

    def _fire(self) -> None:
        self._callback()
        self._timer = self._clock.call_later(self._delay(), self._fire)

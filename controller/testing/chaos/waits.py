"""Waiting while other faults are at work."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio

from quiesce.controller.errors import QuiesceError
from quiesce.controller.testing.waiting import eventually

V = TypeVar("V")


async def persist(call: Callable[[], Awaitable[V]], timeout: float = 180) -> V:
    """Repeat a call until the API server takes it."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return await call()
        except QuiesceError as error:
            if time.monotonic() > deadline:
                raise AssertionError(f"the API server keeps refusing: {error}") from None
        await anyio.sleep(0.25)


async def happens(check: Callable[[], Any], within: float) -> bool:
    try:
        await eventually(check, within)
    except AssertionError:
        return False
    return True

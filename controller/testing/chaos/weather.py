"""Keeps faults that cost every replica its Lease apart from those that demand that one is kept."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio


class Weather:
    """Any number of faults may share a spell of either kind. Enter one before taking any lock."""

    def __init__(self) -> None:
        self._inside: Counter[bool] = Counter()

    @asynccontextmanager
    async def spell(self, *, calm: bool) -> AsyncIterator[None]:
        while self._inside[not calm]:
            await anyio.sleep(0.1)
        self._inside[calm] += 1
        try:
            yield
        finally:
            self._inside[calm] -= 1

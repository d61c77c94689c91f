"""Keeps connections to other clusters from using up the process's open files.

The system gives out the lowest free descriptor. So if those connections are refused whenever that one is near the
limit, the top of the range stays free for probes, Leases, webhooks and the local server, and nothing is counted.
"""

import math
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from quiesce.controller.api.connections import Gate
from quiesce.controller.logs import log

MIN_RESERVE, MAX_RESERVE = 128, 1024
"""The least is twice what the gate lets through at once, since those open their sockets a moment later."""
REMEMBER = 20.0
"""Seconds for which a shortage is reported. A watch that was refused tries again well within them."""


class Headroom(Gate):
    def __init__(self) -> None:
        super().__init__()
        self._shortage = ""
        self._short_at = -math.inf

    @asynccontextmanager
    async def turn(self, failed_before: bool) -> AsyncIterator[None]:
        async with super().turn(failed_before):
            if self._short():
                raise ConnectionError(self._shortage)
            yield

    def problem(self) -> str:
        """What to say, if open files are short or have just been."""
        return self._shortage if self._short() or time.monotonic() < self._short_at + REMEMBER else ""

    def _short(self) -> bool:
        if sys.platform == "win32":
            return False
        limit = os.sysconf("SC_OPEN_MAX")
        if limit < 0 or _lowest_free() < limit - min(max(limit // 4, MIN_RESERVE), MAX_RESERVE):
            return False
        self._shortage = (
            f"near the limit of {limit} open files, so no new connection is made to another cluster: "
            "raise the hard limit (`ulimit -Hn`, or the container runtime's LimitNOFILE), or add shards"
        )
        if time.monotonic() > self._short_at + REMEMBER:
            log.error("open files are running out", error=self._shortage)
        self._short_at = time.monotonic()
        return True


def _lowest_free() -> float:
    try:
        os.close(descriptor := os.open(os.devnull, os.O_RDONLY))
    except OSError:
        return math.inf
    return descriptor

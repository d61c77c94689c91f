"""Stopping on Ctrl-C or SIGTERM."""

import os
import signal
from collections.abc import Callable

import anyio

SAME_SIGNAL_WITHIN = 0.5
"""Wrappers such as `timeout` send one signal twice: to their child, and to its process group."""


async def on_signal(stop: Callable[[], object]) -> None:
    """Call `stop` on Ctrl-C or SIGTERM. A later one ends the process at once."""
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        await anext(signals)
        stop()
        repeats_until = anyio.current_time() + SAME_SIGNAL_WITHIN
        async for number in signals:
            if anyio.current_time() > repeats_until:
                os._exit(128 + number)

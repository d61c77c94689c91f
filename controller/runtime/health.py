"""`/healthz`, `/readyz` and `/metrics`.

Both probes list every check with its cause. `/readyz` fails on all but advice. `/healthz` fails only on those
that a restart would cure: during an API outage, restarting would only throw the caches away.

They are served from another thread than the controllers', so that a blocking call fails neither.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec

from quiesce.controller.runtime.pages import Page
from quiesce.controller.text import printable

V = TypeVar("V")

PROBE_WAIT = 0.3
"""For the controllers' event loop. The kubelet allows 1 s."""


class Check(msgspec.Struct, frozen=True):
    name: str
    problem: str = ""
    """Empty if all is well."""
    fatal: bool = False
    """A restart would cure it."""
    advisory: bool = False
    """It is shown, and fails neither probe."""


class Health:
    """A replica's checks."""

    def __init__(self) -> None:
        self.checks: list[Callable[[], Iterable[Check]]] = []
        """They run on the controllers' event loop."""
        self._last = [Check("manager", "starting")]

    def check(self) -> list[Check]:
        self._last = [check for checks in self.checks for check in checks()] or self._last
        return self._last

    def problems(self) -> list[str]:
        """Why `/readyz` fails, if it does."""
        return [f"{each.name}: {each.problem}" for each in self.check() if each.problem and not each.advisory]

    def probes(self, stuck: Callable[[], str]) -> dict[str, Page]:
        """For another thread to serve. While this loop is blocked, they give the last results, and what is `stuck`."""
        loop = asyncio.get_running_loop()

        async def probe(liveness: bool) -> tuple[int, bytes]:
            with suppress(TimeoutError):
                await asyncio.wait_for(call_on(loop, self.check), PROBE_WAIT)
            blocked = [Check("event loop", f"stuck in {by}", fatal=True)] if (by := stuck()) else []
            return render([*self._last, *blocked], liveness)

        return {"/healthz": lambda: probe(liveness=True), "/readyz": lambda: probe(liveness=False)}


async def call_on(loop: asyncio.AbstractEventLoop, function: Callable[[], V]) -> V:
    async def call() -> V:
        return function()

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), loop))


def render(checks: Iterable[Check], liveness: bool) -> tuple[int, bytes]:
    lines, failed = [], False
    for check in checks:
        fails = bool(check.problem) and not check.advisory and (check.fatal or not liveness)
        failed |= fails
        mark = "-" if fails else "!" if check.problem else "+"
        lines.append(printable(f"[{mark}] {check.name}: {check.problem or 'ok'}"))
    return 503 if failed else 200, "\n".join([*lines, "failed\n" if failed else "ok\n"]).encode(
        errors="replace"
    )

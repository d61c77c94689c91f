"""The flags that limit scripts, and the process's one sandbox, which enforces them."""

import functools
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from quiesce.controller import Context, Flag, parse_duration, parse_quantity

from .scripts.jobs import Limits
from .scripts.sandbox import Sandbox, open_sandbox


def _positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    def checked(text: str) -> float:
        if (value := parse(text)) <= 0:
            raise ValueError(f"{text!r} is not above zero")
        return value

    return checked


SCRIPT_TIME = Flag("script-time-limit", _positive(parse_duration), "5s", "CPU time for one call of a script.")
SCRIPT_MEMORY = Flag(
    "script-memory-limit",
    _positive(lambda text: float(parse_quantity(text))),
    "256Mi",
    "Memory for one call of a script, beyond its input.",
)


@functools.cache
def _sandbox_with(limits: Limits) -> Callable[[], AbstractAsyncContextManager[Sandbox]]:
    """Cached, because `ctx.shared` knows a resource by its factory."""
    return functools.partial(open_sandbox, limits)


async def sandbox_of(ctx: Context) -> Sandbox:
    return await ctx.shared(_sandbox_with(Limits(ctx.flag(SCRIPT_TIME), int(ctx.flag(SCRIPT_MEMORY)))))

"""Doing many things in one reconcile."""

from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import TypeVar

import anyio

from quiesce.controller.errors import ApiError, InvalidObject, QuiesceError, TerminalError

K = TypeVar("K", bound=Hashable)


async def for_each(
    items: Iterable[K], act: Callable[[K], Awaitable[object]], limit: int = 8
) -> dict[K, QuiesceError]:
    """Act on every item, `limit` at a time or at least one, and return the failures that concern one item only.

    Those are `ApiError`, `InvalidObject` and `TerminalError`. Any other, such as `Fenced`, stops them all.
    """
    pending = iter(items)
    failures: dict[K, QuiesceError] = {}

    async def work() -> None:
        for item in pending:
            try:
                await act(item)
            except (ApiError, InvalidObject, TerminalError) as error:
                failures[item] = error

    try:
        async with anyio.create_task_group() as tasks:
            for _ in range(max(1, limit)):
                tasks.start_soon(work, name=anyio.get_current_task().name)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return failures

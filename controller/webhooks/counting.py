"""Counts the writes that webhooks make for their own upkeep."""

from collections.abc import Awaitable
from typing import Any

from quiesce.controller.errors import Conflict, QuiesceError
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import Object
from quiesce.controller.writes.counter import WriteCounter


async def counted(counter: WriteCounter, kind: Kind[Any], write: Awaitable[Object]) -> Object:
    try:
        written = await write
    except QuiesceError as error:
        counter.count(kind, "conflict" if isinstance(error, Conflict) else "error")
        raise
    counter.count(kind, "changed")
    return written

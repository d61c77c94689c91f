"""One policy's way to the workers."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from quiesce.controller.workers import MIB, Lane, LimitError, Limits, Pool, open_pool

from . import Skipped, TemplateError
from .jobs import Job, Lookup, Rendered, Source
from .lookups import Lookups, Slow

LIMITS = Limits(seconds=10, memory=256 * MIB)
TOGETHER = 100
"""How many targets are worth rendering at once."""


def open_workers() -> AbstractAsyncContextManager[Pool]:
    """None starts before there is a template to render."""
    return open_pool(f"{__package__}.worker", LIMITS)


@dataclass
class _Request:
    context: bytes
    lookups: Lookups | None
    rendered: Rendered | None = None


@dataclass
class _Batch:
    requests: list[_Request] = field(default_factory=list)
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Renderer:
    """A trip to a worker costs more than most renderings do, so those that are asked for together share one."""

    def __init__(self, pool: Pool, denied: frozenset[str] = frozenset()) -> None:
        self.denied = denied
        """Functions that fail when called."""
        self._pool, self._lane = pool, Lane()
        self._forming: dict[Source, _Batch] = {}

    async def message(self, text: str, context: dict[str, Any]) -> str:
        """Raises `TemplateError`."""
        return str(await self.run(Source("message", text, self.denied), context))

    async def run(self, source: Source, context: dict[str, Any], lookups: Lookups | None = None) -> Any:
        """Raises `TemplateError` or `Skipped`."""
        request = _Request(msgspec.json.encode(context), lookups)
        await self._with_others(source, request)
        while not (rendered := request.rendered):
            try:
                await self._send(source, [request])
            except LimitError as error:
                cause = f"over its budget: {error}" if error.exceeded else str(error)
                raise TemplateError(cause, retry=not error.exceeded) from None
            except Slow as slow:
                assert lookups
                await lookups.wait_for(slow.lookup)
        match rendered.state:
            case "done":
                return msgspec.json.decode(rendered.text)
            case "skipped":
                raise Skipped
            case "over budget":
                raise TemplateError(f"over its budget: {rendered.text}", retry=False)
        raise TemplateError(rendered.text, stage=rendered.state)

    async def _with_others(self, source: Source, request: _Request) -> None:
        """The first to come sends them all. If that fails nobody is to blame yet, and each must try alone."""
        if batch := self._forming.get(source):
            batch.requests.append(request)
            await batch.over.wait()
            return
        batch = self._forming[source] = _Batch([request])
        try:
            try:
                await asyncio.sleep(0)
            finally:
                del self._forming[source]
            if len(batch.requests) > 1:
                with suppress(LimitError, Slow):
                    await self._send(source, batch.requests)
        finally:
            batch.over.set()

    async def _send(self, source: Source, requests: list[_Request]) -> None:
        async def consult(question: Any) -> bytes | str:
            position, lookup = msgspec.convert(question, tuple[int, Lookup])
            lookups = requests[position].lookups
            assert lookups, "a custom message has no function that reads"
            return await lookups.answer(lookup)

        job = Job(source, [request.context for request in requests])
        results = await self._pool.run(job, list[Rendered], self._lane, consult)
        for request, rendered in zip(requests, results, strict=False):
            request.rendered = rendered

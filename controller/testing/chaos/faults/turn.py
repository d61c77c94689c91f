"""What one fault has to work with."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from random import Random
from typing import Any

import anyio
from aiohttp import web

from quiesce.controller import Object, Resource
from quiesce.controller.testing.chaos.fleet import Member
from quiesce.controller.testing.chaos.mischief import ANNOTATION, Mischief
from quiesce.controller.testing.chaos.ownership import Stamp
from quiesce.controller.testing.chaos.stage import Stage
from quiesce.controller.testing.chaos.waits import happens, persist


class Turn:
    def __init__(self, chaos: Stage, random: Random) -> None:
        self.chaos = chaos
        self.random = random
        self.fleet = chaos.fleet
        self.client = chaos.cluster.client
        self.audit = chaos.cluster.audit
        self.lease = chaos.plan.lease
        self.violation = chaos.report.violations.append

    @asynccontextmanager
    async def victim(self, leader: bool | None = None) -> AsyncIterator[Member]:
        """A replica that no other fault is at work on: the leader, one that does not lead, or any."""
        members = self.random.sample(self.fleet.members, len(self.fleet.members))
        while True:
            leading = None if leader is None else await self.fleet.leader()
            for member in members:
                if not member.lock.locked() and leader in (None, member is leading):
                    async with member.lock:
                        yield member
                    return
            await anyio.sleep(0.2)

    @asynccontextmanager
    async def holding(self, locks: Iterable[anyio.Lock]) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for lock in locks:
                await stack.enter_async_context(lock)
            yield

    @asynccontextmanager
    async def canary(self, among: Sequence[int] = ()) -> AsyncIterator[int]:
        """The number of a canary, which nothing else changes meanwhile. One that is free is preferred."""
        locks = self.chaos.changes.locks[self.chaos.canaries]
        among = among or range(len(locks))
        number = min(self.random.sample(among, len(among)), key=lambda each: locks[each].locked())
        async with locks[number]:
            yield number

    @asynccontextmanager
    async def mischief(self, obj: Object | Resource, pid: int, place: str, deed: str) -> AsyncIterator[bool]:
        """Ask for a deed, and give whether it has begun. One that blocks or loops ends with the block."""
        asked = Mischief(pid, place, deed, f"{self.random.getrandbits(64):x}")
        folder = self.chaos.canaries.folder

        async def annotate(value: str | None) -> None:
            await persist(partial(self.client.patch, obj, {"metadata": {"annotations": {ANNOTATION: value}}}))

        await annotate(asked.annotation)
        try:
            yield await self.bites(asked.begun(folder).exists)
        finally:
            asked.ended(folder).touch()
        await annotate(None)

    async def last(self) -> None:
        """Let a fault last, for less than the renew deadline or for more than the lease."""
        await anyio.sleep(self.lease * self.random.uniform(0.3, 1.4))

    async def bites(self, check: Callable[[], Any]) -> bool:
        """Wait a while for a sign that the fault has taken effect."""
        return await happens(check, 2 * self.lease)

    async def at_write(
        self,
        member: Member,
        chosen: Callable[[Stamp], bool],
        act: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]],
    ) -> bool:
        """Have `act` answer the first write of a reconcile that is `chosen`. Returns whether one came."""
        came = False

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            nonlocal came
            stamp = Stamp.read(request.headers.get("User-Agent", ""))
            if not (stamp and chosen(stamp)):
                return await member.proxy.forward(request)
            came = True
            fault.end()
            return await act(request)

        fault = member.proxy.intercept(handle)
        await self.bites(lambda: came)
        fault.end()
        return came

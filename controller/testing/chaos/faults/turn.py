"""What one fault has to work with."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from random import Random
from typing import Any

import anyio
from aiohttp import web

from quiesce.controller.testing.chaos.fleet import Member
from quiesce.controller.testing.chaos.ownership import Stamp
from quiesce.controller.testing.chaos.stage import Stage
from quiesce.controller.testing.chaos.waits import happens


class Turn:
    def __init__(self, chaos: Stage, random: Random) -> None:
        self.chaos = chaos
        self.random = random
        self.fleet = chaos.fleet
        self.client = chaos.cluster.client
        self.lease = chaos.plan.lease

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

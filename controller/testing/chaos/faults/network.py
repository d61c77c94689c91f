"""Faults between the replicas and the API server."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

import aiohttp
import anyio
from aiohttp import web

from quiesce.controller.testing.chaos.canary import NAMES as CANARIES
from quiesce.controller.testing.chaos.faults.turn import Turn
from quiesce.controller.testing.chaos.ownership import Stamp
from quiesce.controller.testing.chaos.waits import happens
from quiesce.controller.testing.proxy import Fault, FaultProxy, Handler


async def storm(turn: Turn, code: int) -> bool:
    """Every replica has a share of its requests refused: its new watches and its renewals too."""
    share = turn.random.choice([0.3, 0.6, 1])
    refused = 0

    def handler(proxy: FaultProxy) -> Handler:
        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            nonlocal refused
            if turn.random.random() > share:
                return await proxy.forward(request)
            refused += 1
            return web.Response(status=code, headers={"Retry-After": "1"} if code == 429 else {})

        return handle

    proxies = [member.proxy for member in turn.fleet.members]
    async with turn.chaos.weather.spell(calm=False):
        faults = [proxy.intercept(handler(proxy)) for proxy in proxies]
        await turn.random.choice(proxies).end_watches()
        await turn.last()
        for fault in faults:
            fault.end()
    return refused > 0


async def lose_replies(turn: Turn) -> bool:
    """Some writes of each method land, and their connections break before the reply."""
    async with turn.victim() as member:
        faults = [
            member.proxy.disconnect(f"{method} /", times=turn.random.randint(3, 12), after_landing=True)
            for method in ("POST", "PUT", "PATCH", "DELETE")
        ]
        await turn.last()
        lost = await turn.bites(lambda: any(fault.hits for fault in faults))
        for fault in faults:
            fault.end()
    return lost


async def delay_write(turn: Turn) -> bool:
    """The late write that the design allows: it lands after its partition's next owner has written."""
    held: list[Callable[[], Awaitable[aiohttp.ClientResponse]]] = []
    others = len(turn.chaos.workloads) > 1
    audit = turn.chaos.cluster.audit
    mark, stamp = audit.mark(), None

    def superseded() -> bool:
        nonlocal mark
        writes, mark = audit.read(mark)
        seen = filter(None, (Stamp.read(write.user_agent) for write in writes))
        return any(stamp and at.succeeds(stamp) for at in seen)

    async with turn.victim() as member:

        async def hold(request: web.BaseRequest) -> web.StreamResponse:
            nonlocal stamp
            stamp = Stamp.read(request.headers["User-Agent"])
            held.append(await member.proxy.capture(request))
            return await asyncio.Future()

        if not await turn.at_write(member, lambda at: not others or at.controller not in CANARIES, hold):
            return False
        with _isolated(turn, member.proxy):
            late = await happens(superseded, 6 * turn.lease)
    with suppress(aiohttp.ClientError):
        for send in held:
            (await send()).release()
            return late
    return False


async def lag_watches(turn: Turn) -> bool:
    """All of a replica's watches fall behind, or all but those of its Leases."""
    async with turn.victim() as member:
        parts = turn.random.choice([[""], ["/api/v1/", *_groups(turn)]])
        catch_ups = [member.proxy.lag_watches(part) for part in parts]
        await turn.last()
        for catch_up in catch_ups:
            catch_up()
    return True


async def cut_watches(turn: Turn) -> bool:
    async with turn.victim() as member:
        cut = 0
        for _ in range(3):
            cut += await member.proxy.end_watches(last_bytes=b'{"type":"DELETED","object":{"metadata":{"na')
            await anyio.sleep(turn.random.uniform(0.2, 1))
    return cut > 0


async def silence_watches(turn: Turn) -> bool:
    async with turn.victim() as member:
        still_open = member.proxy.silence_watches()
        silenced = still_open()
        if not await happens(lambda: not still_open(), turn.chaos.plan.silence + turn.chaos.plan.patience):
            turn.violation(f"process {member.replica.pid} holds on to silent watches")
    return silenced > 0


async def cut_off(turn: Turn) -> bool:
    """For longer than the lease."""
    async with turn.victim() as member:
        with _isolated(turn, member.proxy) as fault:
            await anyio.sleep(turn.lease * turn.random.uniform(1.3, 1.8))
    return fault.hits > 0


@contextmanager
def _isolated(turn: Turn, proxy: FaultProxy) -> Iterator[Fault]:
    """Its requests vanish or are reset."""
    fault = turn.random.choice([proxy.hang, proxy.disconnect])()
    proxy.silence_watches()
    yield fault
    fault.end()
    proxy.reset_connections()


def _groups(turn: Turn) -> set[str]:
    return {f"/apis/{kind.group}/" for each in turn.fleet.components for kind in each.kinds()}

"""Faults of the replicas' processes."""

import signal
from collections.abc import Callable
from itertools import count

import anyio
import anyio.to_thread
from aiohttp import web

from quiesce.controller.testing.chaos.canary import NAMES as CANARIES
from quiesce.controller.testing.chaos.faults.turn import Turn
from quiesce.controller.testing.chaos.fleet import Member
from quiesce.controller.testing.chaos.ownership import Stamp
from quiesce.controller.testing.chaos.state import JUMPS
from quiesce.controller.testing.replica import Replica
from quiesce.controller.testing.waiting import eventually


async def kill(turn: Turn, leader: bool) -> bool:
    async with turn.victim(leader) as member:
        member.replica.kill()
        await _replace(turn, member)
    return True


async def term(turn: Turn, leader: bool) -> bool:
    async with turn.victim(leader) as member:
        await stop(turn, member.replica)
        await _replace(turn, member)
    return True


async def freeze(turn: Turn, leader: bool) -> bool:
    """SIGSTOP past the lease, if it can be, at the first of a reconcile's many writes."""
    async with turn.victim(leader) as member:

        async def pause(request: web.BaseRequest) -> web.StreamResponse:
            member.replica.signal(signal.SIGSTOP)
            return await member.proxy.forward(request)

        if not await turn.at_write(member, lambda at: at.controller in CANARIES and at.number == 1, pause):
            member.replica.signal(signal.SIGSTOP)
        turn.chaos.judge.ownership.freezes[member.replica.pid] += 1
        await anyio.sleep(turn.lease * turn.random.uniform(1.5, 2))
        member.replica.signal(signal.SIGCONT)
        member.replica.reachable = member.complete
    return True


async def crash_between_writes(turn: Turn) -> bool:
    """SIGKILL just as a reconcile sends a further write, which never arrives."""
    number, skipped = turn.random.randint(2, 4), turn.random.randrange(3)
    async with turn.victim() as member:

        async def crash(_: web.BaseRequest) -> web.StreamResponse:
            member.replica.kill()
            return web.Response(status=503)

        def among(canary: bool) -> Callable[[Stamp], bool]:
            seen = count()
            return lambda at: (
                (canary or at.controller not in CANARIES)
                and 1 < at.number <= number
                and next(seen) >= skipped
            )

        # The canary writes most, and would take nearly every turn from the controllers under test.
        others = len(turn.chaos.workloads) > 1
        crashed = others and await turn.at_write(member, among(canary=False), crash)
        if crashed := crashed or await turn.at_write(member, among(canary=True), crash):
            await _replace(turn, member)
    return crashed


async def rolling_restart(turn: Turn) -> bool:
    """Replace each replica, the new one first. All but the last lose one workload's controllers."""
    members, workloads = turn.fleet.members, turn.chaos.workloads
    dropped = turn.random.choice(workloads) if len(workloads) > 1 else None
    async with turn.holding(member.lock for member in members):
        for member in members:
            old = member.replica
            turn.fleet.spawn(member, None if member is members[-1] else dropped)
            await turn.fleet.admit(member)
            await stop(turn, old)
    return True


async def clock_jump(turn: Turn) -> bool:
    """One process's wall clock jumps, and later jumps back."""
    seconds = turn.random.choice(JUMPS)
    async with turn.victim() as member:

        async def jump(to: int) -> bool:
            state = await member.ask(f"/jump/{to}")
            return bool(state.tasks) and abs(state.skew - to) < 5

        await eventually(lambda: jump(seconds), turn.chaos.plan.patience)
        await member.proxy.end_watches("/secrets")  # has it look at the webhook certificate's dates
        await anyio.sleep(turn.lease)
        await eventually(lambda: jump(0), turn.chaos.plan.patience)
    return True


async def stop(turn: Turn, replica: Replica) -> None:
    replica.reachable = False
    if code := await anyio.to_thread.run_sync(replica.stop, turn.chaos.plan.patience):
        turn.violation(f"process {replica.pid} ended with {code} on SIGTERM")


async def _replace(turn: Turn, member: Member) -> None:
    turn.fleet.spawn(member)
    await turn.fleet.admit(member)

"""Calls that block the event loop, or a thread, for longer than a lease."""

import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import pairwise

import anyio

from quiesce.controller.coordination.partitions import partition_of
from quiesce.controller.coordination.records import Timing
from quiesce.controller.testing.chaos import canary
from quiesce.controller.testing.chaos.faults.processes import stop
from quiesce.controller.testing.chaos.faults.turn import Turn
from quiesce.controller.testing.chaos.fleet import Member
from quiesce.controller.testing.chaos.ownership import arrival
from quiesce.controller.testing.chaos.waits import happens
from quiesce.controller.testing.waiting import eventually

LAPSE = "stopping all work"


async def block_loop(turn: Turn) -> bool:
    """For longer than the lease, but not for `--stuck-after`: the replica must keep its Lease."""
    async with turn.chaos.weather.spell(calm=True), turn.victim() as member:
        lease, mark, replica = await _renewed_lease(turn, member), turn.audit.mark(), member.replica
        async with _blocked(turn, member, "reconciler", "block") as number:
            if number is None:
                return False
            began, lapses = time.monotonic(), len(replica.logs(LAPSE))
            await anyio.sleep(turn.lease * turn.random.uniform(1.2, 1.5))
            times = [began, *(at for at in _renewals(turn, lease, mark) if at > began), time.monotonic()]
            gap = max(later - earlier for earlier, later in pairwise(times))
            if gap > Timing(turn.lease).deadline or len(replica.logs(LAPSE)) > lapses:
                turn.violation(
                    f"lease lost: process {replica.pid} was blocked, and unrenewed for {gap:.1f} s"
                )
            if (await replica.page("/healthz"))[0] != 200:
                turn.violation(f"process {replica.pid} fails /healthz before --stuck-after")
    return True


async def stick_loop(turn: Turn) -> bool:
    """Until the replica fails `/healthz`, and another has reconciled the very key that blocks it."""
    async with turn.victim() as member, _blocked(turn, member, "reconciler", "block") as number:
        if number is None:
            return False
        replica, canaries, patience = member.replica, turn.chaos.canaries, turn.chaos.plan.patience

        async def unhealthy() -> bool:
            return (await replica.page("/healthz"))[0] == 503

        replica.reachable = False
        await turn.chaos.changes.advance(canaries, number)
        if not await happens(unhealthy, turn.chaos.plan.stuck_after + 2 * turn.lease):
            turn.violation(f"no hand-over: process {replica.pid} is stuck, and passes /healthz")
        elif not await happens(lambda: canaries.is_done(number), patience):
            turn.violation(f"no hand-over: process {replica.pid} is stuck, and keeps its keys")
    replica.reachable = member.complete
    return True


async def outlast_hand_off(turn: Turn, place: str, deed: str) -> bool:
    """A call in a thread goes on after SIGTERM, past the drain and a further lease. The judge looks for overlaps."""
    async with turn.chaos.weather.spell(calm=True), turn.victim() as member:
        await _renewed_lease(turn, member)
        async with _blocked(turn, member, place, deed) as number:
            if number is None:
                return False
            old = member.replica
            old.reachable = False
            old.signal(signal.SIGTERM)
            turn.fleet.spawn(member)
            await anyio.sleep(Timing(turn.lease).deadline + turn.lease * 1.3)
        await happens(
            lambda: old.exit_code is not None, turn.chaos.plan.patience
        )  # a second signal would hurry it
        await stop(turn, old)
        await turn.fleet.admit(member)
    return True


@asynccontextmanager
async def _blocked(turn: Turn, member: Member, place: str, deed: str) -> AsyncIterator[int | None]:
    """Block the reconcile of one of a replica's canaries, and give its number. Another replica could run it."""
    canaries = turn.chaos.canaries
    controller = canary.plain if place == "plain" else canary.canary

    async def owned() -> list[int]:
        mask = int((await member.ask()).owned.get(controller.name, "0"), 16)
        numbers = range(len(canaries.revisions))
        return [number for number in numbers if mask >> partition_of(canaries.subject(number).key) & 1]

    able = [each for each in turn.fleet.members if each.without is not canaries]
    if member in able and len(able) > 1 and await turn.bites(owned) and (numbers := await owned()):
        async with (
            turn.canary(numbers) as number,
            turn.mischief(canaries.subject(number), member.replica.pid, place, deed) as begun,
        ):
            yield number if begun else None
    else:
        yield None


async def _renewed_lease(turn: Turn, member: Member) -> str:
    """Wait until a replica has got over earlier faults, and return the name of its Lease."""
    patience = turn.chaos.plan.patience
    lease = await eventually(lambda: _lease_name(member), patience)
    mark = turn.audit.mark()
    await eventually(lambda: len(_renewals(turn, lease, mark)) > 1, patience)
    return lease


async def _lease_name(member: Member) -> str:
    return (await member.ask()).lease


def _renewals(turn: Turn, lease: str, mark: int) -> list[float]:
    writes = turn.audit.writes(mark, user=turn.fleet.user, leases=True)
    return [arrival(write) for write in writes if write.name == lease and write.code < 300]

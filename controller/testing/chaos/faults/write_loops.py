"""Writes that would never end. The audit log shows whether they are slowed."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from quiesce.controller import QuiesceError
from quiesce.controller.testing.chaos import canary
from quiesce.controller.testing.chaos.faults.turn import Turn
from quiesce.controller.testing.chaos.ownership import Stamp, arrival
from quiesce.controller.testing.waiting import eventually

SECONDS = 10
MOST_WRITES = 50
"""In that time, by one owner. A key's next owner knows nothing of the loop, and may begin with a burst again."""
FEWEST_WRITES = 20
"""With fewer, other faults kept the loop from running."""


async def random_child(turn: Turn) -> bool:
    """A canary puts a fresh random value in its child at each reconcile."""
    async with _settled_canary(turn) as obj:
        mark = turn.audit.mark()
        async with turn.mischief(obj, 0, "reconciler", "loop"):
            await anyio.sleep(SECONDS)
            return _judge(turn, obj, mark)


async def fight(turn: Turn) -> bool:
    """A rival keeps setting a field of a canary's child, which the canary keeps setting back."""
    async with _settled_canary(turn) as obj:
        mark, child = turn.audit.mark(), canary.Child.new(obj.name, obj.namespace)
        end = anyio.current_time() + SECONDS
        while anyio.current_time() < end:
            with suppress(QuiesceError):
                await turn.client.patch(child, {"metadata": {"annotations": {canary.CONTESTED: "rival"}}})
            await anyio.sleep(0.04)
        return _judge(turn, obj, mark)


@asynccontextmanager
async def _settled_canary(turn: Turn) -> AsyncIterator[canary.Canary]:
    canaries = turn.chaos.canaries
    async with turn.canary() as number:
        await eventually(lambda: canaries.is_done(number), turn.chaos.plan.patience)
        yield canaries.subject(number)


def _judge(turn: Turn, obj: canary.Canary, mark: int) -> bool:
    owners: defaultdict[tuple[int, float], list[float]] = defaultdict(list)
    for write in turn.audit.writes(mark, user=turn.fleet.user):
        stamp = Stamp.read(write.user_agent)
        if stamp and (stamp.controller, stamp.key) == (canary.canary.name, obj.key):
            owners[stamp.pid, stamp.gained].append(arrival(write))
    most = max((sum(at < times[0] + SECONDS for at in times) for times in owners.values()), default=0)
    if most > MOST_WRITES:
        turn.violation(f"runaway writes: {most} in {SECONDS} s for {obj.key}")
    return most >= FEWEST_WRITES

"""The fault suite's hand inside a replica: `quiesce run` loads it beside the controllers.

It stamps their writes, reports the replica's state, and on request resyncs or fakes a jump of the wall clock.
"""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from typing import Self

import anyio
import time_machine
from anyio.abc import TaskStatus

from quiesce.controller import Flag
from quiesce.controller.coordination.records import member_name, ring_name
from quiesce.controller.kinds import wire
from quiesce.controller.runtime.pages import serving
from quiesce.controller.runtime.record import Reconcile
from quiesce.controller.runtime.runnable import Host, Runnable
from quiesce.controller.testing.chaos.ownership import Stamp
from quiesce.controller.testing.chaos.state import JUMPS, State

ADDRESS = Flag("chaos-address", str, "127.0.0.1:0")


class Agent(Runnable):
    name = "chaos-agent"
    flags = (ADDRESS,)

    @classmethod
    async def serve(cls, runnables: Sequence[Self], host: Host, *, task_status: TaskStatus[None]) -> None:
        host.supervisor.user_agent = _stamp
        epoch = time.time() - time.monotonic()
        travels: list[time_machine.travel] = []

        def jump(seconds: int) -> None:
            while travels:
                travels.pop().stop()
            if seconds:
                travels.append(time_machine.travel(epoch + time.monotonic() + seconds))
                travels[0].start()

        def page(act: Callable[..., None], *arguments: int) -> Callable[[], tuple[int, bytes]]:
            def answer() -> tuple[int, bytes]:
                act(*arguments)
                return 200, wire.encode(_state(host, time.time() - time.monotonic() - epoch))

            return answer

        pages = {"/state": page(lambda: None), "/resync": page(host.supervisor.resync)}
        pages |= {f"/jump/{seconds}": page(jump, seconds) for seconds in (0, *JUMPS)}
        async with serving(host.env.flags.of(ADDRESS), pages):
            task_status.started()
            await anyio.sleep_forever()


def _state(host: Host, skew: float) -> State:
    supervisor, options = host.supervisor, host.env.options
    busy = [runner.name for runner in supervisor.runners if not runner.idle]
    if host.env.recorder.backlog:
        busy.append("events")
    return State(
        problems=host.health.problems(),
        busy=busy if supervisor.settled else ["ring", *busy],
        leading=supervisor.leading,
        owned={name: f"{mask:x}" for name, mask in supervisor.owned.items()},
        lease=member_name(ring_name(options.ring, options.shard_key), host.env.identity),
        tasks=len(asyncio.all_tasks()),
        skew=skew,
    )


def _stamp(controller: str, group: str, reconcile: Reconcile) -> str:
    number = len(reconcile.journal.landed) + reconcile.journal.refused + 1
    place = controller, reconcile.record.key, f"{group}/{reconcile.partition}"
    return Stamp(
        os.getpid(), *place, reconcile.gained, reconcile.started, number, time.monotonic()
    ).user_agent


agent = Agent()

"""The fault suite's hand inside a replica: `quiesce run` loads it beside the controllers.

It stamps their writes, reports the replica's state, and on request resyncs or fakes a jump of the wall clock.
"""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from itertools import count
from typing import Any, Self

import anyio
import time_machine
from anyio.abc import TaskStatus

from quiesce.controller import Context, Flag, Manager, Result
from quiesce.controller.api.connections import USER_AGENT, Pool
from quiesce.controller.cache import reflector
from quiesce.controller.coordination.partitions import PARTITIONS
from quiesce.controller.kinds import wire
from quiesce.controller.runtime.component import Service
from quiesce.controller.runtime.health import serving
from quiesce.controller.runtime.runner import Runner
from quiesce.controller.testing.chaos.ownership import Stamp
from quiesce.controller.testing.chaos.state import JUMPS, State

ADDRESS = Flag("chaos-address", str, "127.0.0.1:0")
SILENCE = Flag("chaos-silence", float, str(reflector.IDLE_TIMEOUT))

_stamp: ContextVar[Callable[[], Stamp] | None] = ContextVar("stamp", default=None)


class Agent(Service):
    name = "chaos-agent"
    flags = (ADDRESS, SILENCE)

    @classmethod
    async def serve(
        cls, services: Sequence[Self], manager: Manager, *, task_status: TaskStatus[None]
    ) -> None:
        reflector.IDLE_TIMEOUT = manager.flags[SILENCE]
        _stamp_writes()
        epoch = time.time() - time.monotonic()
        travels: list[time_machine.travel] = []

        def jump(seconds: int) -> None:
            while travels:
                travels.pop().stop()
            if seconds:
                travels.append(time_machine.travel(epoch + time.monotonic() + seconds))
                travels[0].start()

        def resync() -> None:
            for runner in manager.runners:
                runner.resync()

        def page(act: Callable[..., None], *arguments: int) -> Callable[[], tuple[int, bytes]]:
            def answer() -> tuple[int, bytes]:
                act(*arguments)
                return 200, wire.encode(_state(manager, time.time() - time.monotonic() - epoch))

            return answer

        pages = {"/state": page(lambda: None), "/resync": page(resync)}
        pages |= {f"/jump/{seconds}": page(jump, seconds) for seconds in (0, *JUMPS)}
        async with serving(manager.flags[ADDRESS], pages):
            task_status.started()
            await anyio.sleep_forever()


def _state(manager: Manager, skew: float) -> State:
    busy = [runner.name for runner in manager.runners if not runner.queue.idle]
    if manager.recorder.backlog:
        busy.append("events")
    return State(
        problems=manager.problems() if manager.runners else ["starting"],
        busy=busy if manager.ring.settled else ["ring", *busy],
        leading=manager.ring.election.leading,
        owned={name: f"{share.active:x}" for name, share in manager.ring.shares.items()},
        tasks=len(asyncio.all_tasks()),
        skew=skew,
    )


def _stamp_writes() -> None:
    gain, reconcile, request = Runner.gain, Runner._reconcile, Pool.request
    gained: dict[tuple[str, int], float] = {}

    def noting_gain(self: Runner[Any], mask: int) -> None:
        gained.update({(self.name, n): time.monotonic() for n in range(PARTITIONS) if mask >> n & 1})
        gain(self, mask)

    async def stamped_reconcile(self: Runner[Any], raw: bytes | None, ctx: Context) -> Result:
        partition, since = f"{self.controller.group}/{ctx._partition}", gained[self.name, ctx._partition]
        numbers = count(1)
        token = _stamp.set(
            lambda: Stamp(
                os.getpid(),
                self.name,
                ctx.key,
                partition,
                since,
                ctx._started,
                next(numbers),
                time.monotonic(),
            )
        )
        try:
            return await reconcile(self, raw, ctx)
        finally:
            _stamp.reset(token)

    def stamped_request(self: Pool, method: str, *rest: Any) -> bytes:
        sent = request(self, method, *rest)
        if method == "GET" or not (stamp := _stamp.get()):
            return sent
        plain, stamped = (f"\r\nUser-Agent: {each}\r\n".encode() for each in (USER_AGENT, stamp().user_agent))
        return sent.replace(plain, stamped, 1)

    for cls, name, wrapper in (
        (Runner, "gain", noting_gain),
        (Runner, "_reconcile", stamped_reconcile),
        (Pool, "request", stamped_request),
    ):
        setattr(cls, name, wrapper)


agent = Agent()

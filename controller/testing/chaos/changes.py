"""Steady change to the workloads' objects."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from random import Random

import anyio

from quiesce.controller.testing.chaos.plan import Plan
from quiesce.controller.testing.chaos.waits import persist
from quiesce.controller.testing.chaos.workload import Workload


class Changes:
    def __init__(self, workloads: Sequence[Workload], plan: Plan) -> None:
        self.made = 0
        self.locks = {each: [anyio.Lock() for _ in each.revisions] for each in workloads}
        """For each object. It is not changed while a fault holds its lock."""
        self._plan = plan
        self._random = Random(plan.seed)

    async def fill(self) -> None:
        for workload in self.locks:
            await persist(workload.prepare, self._plan.patience)
            await self.for_all(workload, workload.change)

    async def for_all(self, workload: Workload, act: Callable[[int], Awaitable[None]]) -> None:
        async with anyio.create_task_group() as tasks:
            for number in range(len(workload.revisions)):
                tasks.start_soon(persist, partial(act, number), self._plan.patience)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Make changes for the length of the block, and then finish those that were begun."""
        async with anyio.create_task_group() as changes, anyio.create_task_group() as clock:

            async def tick() -> None:
                while True:
                    for workload, locks in self.locks.items():
                        await anyio.sleep(1 / self._plan.rate / len(self.locks))
                        number = self._random.randrange(len(locks))
                        if not locks[number].locked():
                            changes.start_soon(self._change, workload, number)

            clock.start_soon(tick)
            yield
            clock.cancel_scope.cancel()

    async def advance(self, workload: Workload, number: int) -> None:
        """Bring an object to its next revision. The caller holds its lock."""
        workload.revisions[number] += 1
        await persist(partial(workload.change, number), self._plan.patience)
        self.made += 1

    async def _change(self, workload: Workload, number: int) -> None:
        async with self.locks[workload][number]:
            await self.advance(workload, number)

"""The workers that run scripts, with a lane for each classifier."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

import anyio
from anyio.abc import TaskGroup

from quiesce.controller import workers
from quiesce.controller.workers import Lane, Pool, open_pool

from .jobs import MIB, Answer, Job, LimitError, Limits, ScriptError


class Sandbox:
    """Made by `open_sandbox`."""

    def __init__(self, pool: Pool, tasks: TaskGroup, limits: Limits) -> None:
        self._pool, self._tasks, self._limits = pool, tasks, limits
        self._lanes: WeakValueDictionary[str, Lane] = WeakValueDictionary()

    def lane(self, name: str) -> Lane:
        """The lane of that name, which lasts for as long as somebody holds it."""
        return self._lanes.setdefault(name, Lane())

    def start_soon(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `work` in the background, until the sandbox closes at the latest."""
        self._tasks.start_soon(work)

    async def run(self, job: Job, lane: Lane) -> Answer:
        """Run one job. Cancelling this kills the script.

        Raises:
            ScriptError: the job passed a limit, so there is no answer.
        """
        if sum(map(len, job.objects)) > self._limits.input:
            raise ScriptError(f"the selected objects exceed {self._limits.input // MIB} MiB; select fewer")
        try:
            return await self._pool.run(job, Answer, lane)
        except workers.LimitError as error:
            raise LimitError(str(error)) from None


@asynccontextmanager
async def open_sandbox(limits: Limits) -> AsyncIterator[Sandbox]:
    """A sandbox that leaves no task and no process behind."""
    async with open_pool(f"{__package__}.worker", limits) as pool, anyio.create_task_group() as tasks:
        yield Sandbox(pool, tasks, limits)
        tasks.cancel_scope.cancel()

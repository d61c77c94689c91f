"""Runs a controller's `lifespan`, and the health checks that it adds."""

import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import anyio
import anyio.to_thread
import msgspec
from anyio.abc import TaskGroup, TaskStatus

from quiesce.controller.errors import USER_ERRORS, ConfigError, describe, sole_cause
from quiesce.controller.logs import log
from quiesce.controller.runtime.controller import Controller
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.health import Check
from quiesce.controller.runtime.lifespan_context import LifespanContext, Probe, SyncLifespanContext
from quiesce.controller.runtime.mailbox import Mailbox
from quiesce.controller.runtime.shared import entered
from quiesce.controller.runtime.threads import is_plain
from quiesce.controller.runtime.tracebacks import locate

CHECK_EVERY = 2.0
CHECK_WITHIN = 10.0


class _UserCheck(msgspec.Struct):
    name: str
    probe: Probe
    liveness: bool
    problem: str = ""
    passed: bool = False
    """At least once."""
    asked: float | None = None
    scope: anyio.CancelScope = msgspec.field(default_factory=anyio.CancelScope)

    def result(self) -> Check:
        if self.asked is not None and time.monotonic() > self.asked + CHECK_WITHIN:
            return Check(self.name, _no_answer(), self.liveness)
        if not (self.passed or self.problem):
            return Check(self.name, "not answered yet")
        return Check(self.name, self.problem, self.liveness)

    async def run(self) -> None:
        with self.scope:
            await self._repeat()

    async def _repeat(self) -> None:
        while True:
            self.asked = time.monotonic()
            problem = await self._ask()
            if problem and not self.problem:
                log.warning("health check fails", name=self.name, error=problem)
            elif self.problem and not problem:
                log.info("health check passes again", name=self.name)
            self.problem, self.passed, self.asked = problem, self.passed or not problem, None
            await anyio.sleep(CHECK_EVERY)

    async def _ask(self) -> str:
        try:
            if is_plain(self.probe):
                answer = await anyio.to_thread.run_sync(self.probe, abandon_on_cancel=True)
            else:
                answer = self.probe()
            if inspect.isawaitable(answer):
                with anyio.move_on_after(CHECK_WITHIN) as limit:
                    answer = await answer
                if limit.cancelled_caught:
                    return _no_answer()
        except USER_ERRORS as error:
            return describe(sole_cause(error))
        return "it returned False" if answer is False else ""


def _no_answer() -> str:
    return f"no answer within {CHECK_WITHIN:g} s"


class Lifespan:
    """If it fails before `close`, `failure` is set and `stop` is called, so that the replica hands over and ends."""

    def __init__(
        self,
        controller: Controller[Any],
        function: Callable[..., Any],
        env: Environment,
        stop: Callable[[], None],
    ) -> None:
        self.controller = controller.name
        self.mailbox = Mailbox(controller, env)
        self.failure: ConfigError | None = None
        self._function = function
        self._env = env
        self._stop = stop
        self._started = False
        self._closing = anyio.Event()
        self._checks: list[_UserCheck] = []

    def checks(self) -> Iterator[Check]:
        problem = str(self.mailbox.informer.error or "") if self._started else "has not reached its yield"
        yield Check(f"lifespan {self.controller}", problem)
        yield from (each.result() for each in self._checks)

    def close(self) -> None:
        """Have it go on from its `yield`."""
        self._closing.set()

    async def run(self, task_status: TaskStatus[None]) -> None:
        """It has started once it has yielded, or failed."""
        async with anyio.create_task_group() as tasks:
            try:
                async with entered(self._manager(tasks)):
                    self._started = True
                    task_status.started()
                    await self._closing.wait()
                    for each in self._checks:  # before what they check is closed
                        each.scope.cancel()
                if not self._closing.is_set():
                    raise RuntimeError("it ended while the controller was running")
            except USER_ERRORS as error:
                self._failed(locate(sole_cause(error)))
            tasks.cancel_scope.cancel()
        if not self._started:
            task_status.started()

    def _failed(self, cause: str) -> None:
        if self._closing.is_set():
            log.error("lifespan failed while closing", controller=self.controller, error=cause)
        else:
            self.failure = ConfigError(f"the lifespan of controller {self.controller} failed: {cause}")
            self._stop()

    def _manager(self, tasks: TaskGroup) -> Callable[[], Any]:
        def add_check(name: str, probe: Probe, liveness: bool) -> None:
            self._checks.append(_UserCheck(name, probe, liveness))
            tasks.start_soon(self._checks[-1].run)

        ctx = LifespanContext(self.controller, self._env, self.mailbox.send, add_check)
        if inspect.isasyncgenfunction(self._function):
            return partial(asynccontextmanager(self._function), ctx)
        return partial(contextmanager(self._function), SyncLifespanContext(self.controller, self._env, ctx))

"""Keeps one classifier's answer current for one cluster.

Scripts run in the background and wake the key when they are done, so a slow one holds no worker.
"""

import time
from collections.abc import Iterable

import anyio

from quiesce.controller import (
    Changes,
    Context,
    NotServed,
    NotSynced,
    Object,
    QuiesceError,
    Reader,
    Requeue,
    Result,
)
from quiesce.queues import Backoff

from .catalog import Criteria
from .metrics import SCRIPT_RUNS
from .scripts.jobs import Answer, Classify, Filter, Job, Judge, LimitError, ScriptError
from .scripts.sandbox import Sandbox
from .selection import Selection

CLOCK_INTERVAL = 60.0
"""How often scripts that read the clock run again."""
RETRY = Backoff(base=10.0, cap=3600.0)
"""After a script breaks a limit. It is slower than a reconcile's, for each attempt costs the whole limit."""
UNSERVED_GRACE = 60.0
"""A CRD's objects go before it does. If their kind vanishes first, a proxy may be answering 404 for a while."""


class Evaluation:
    """`conclusion` is the job for the criteria's script: `Judge` for a Classifier, else `Classify`."""

    def __init__(
        self, criteria: Criteria, conclusion: type[Judge | Classify], sandbox: Sandbox, ctx: Context
    ) -> None:
        self.criteria = criteria
        self.due: float | None = None
        """When to call `refresh` although nothing has changed, on the monotonic clock."""
        self._conclusion, self._sandbox = conclusion, sandbox
        self._wake, self._metrics = ctx.waker(), ctx.metrics
        self._selections = [Selection(q, keep_objects=criteria.lua is not None) for q in criteria.queries]
        self._lane = sandbox.lane(criteria.fingerprint)
        self._answer: Answer | None = None
        self._round = 0
        self._failures = 0
        self._unserved_until: float | None = None
        self._news, self._whole = True, False
        self._running: anyio.CancelScope | None = None

    async def refresh(self, reader: Reader) -> Answer | None:
        """Take in what changed, and return the latest answer: None until there is a first.

        Raises what reading raises. No answer is ever worked out from some selectors without the others.
        """
        if self.due is not None and time.monotonic() >= self.due:
            self.due, self._news = None, True
            self._round += 1
            for selection in self._selections:
                selection.forget_versions()
        await self._read_all(reader)
        if self._news and not self._running:
            if self.criteria.lua is None and not any(each.needs_script for each in self._selections):
                await self._evaluate()
            else:
                self._running = anyio.CancelScope()
                self._sandbox.start_soon(self._work)
        return self._answer

    def cancel(self) -> None:
        """Stop a script whose answer nobody wants any more."""
        if self._running:
            self._running.cancel()

    async def _read_all(self, reader: Reader) -> None:
        self._whole = False
        errors = []
        for selection in self._selections:  # Even after an error, so that all their watches go on.
            try:
                self._news |= selection.receive(await self._read(selection, reader))
            except QuiesceError as error:
                errors.append(error)
        if errors:
            raise min(errors, key=lambda error: isinstance(error, NotSynced))
        self._whole, self._unserved_until = True, None

    async def _read(self, selection: Selection, reader: Reader) -> Changes[Object]:
        query = selection.query
        try:
            return await reader.changes(query.kind, labels=query.labels, cursor=(selection, self._round))
        except NotServed:
            # In a managed cluster, a kind that is not installed has no objects.
            if self._conclusion is not Judge or (selection.has_objects and self._in_grace()):
                raise
            await reader.server_version()  # Raises if it is not an API server that says so.
            return Changes([], [], reset=True)

    def _in_grace(self) -> bool:
        self._unserved_until = self._unserved_until or time.monotonic() + UNSERVED_GRACE
        if (left := self._unserved_until - time.monotonic()) > 0:
            self._again_in(left)
        return left > 0

    def _again_in(self, seconds: float) -> None:
        due = time.monotonic() + seconds
        self.due = min(due, self.due or due)

    async def _work(self) -> None:
        assert self._running
        with self._running:
            while self._news and self._whole:
                before = self._answer, self.due
                await self._evaluate()
                if (self._answer, self.due) != before:
                    self._wake()
        self._running = None

    async def _evaluate(self) -> None:
        self._news = False
        for selection in self._selections:
            selection.commit()
        try:
            changed = [await selection.test(self._run) for selection in self._selections]
            if any(changed) or not self._answer or self._answer.error or self._answer.read_clock:
                self._answer = await self._conclude()
            self._failures = 0
        except ScriptError as error:
            self._answer = Answer(error=str(error))
            if isinstance(error, LimitError):
                self._again_in(RETRY.delay(self._failures))
                self._failures += 1

    async def _conclude(self) -> Answer:
        if self.criteria.lua is None:
            return Answer(matches=[all(selection.selected for selection in self._selections)])
        job = self._conclusion(
            lua=self.criteria.lua,
            objects=[each.selected[key] for each in self._selections for key in sorted(each.selected)],
            confidential=self.criteria.confidential,
        )
        return await self._run(job)

    async def _run(self, job: Job) -> Answer:
        kind, runs = ("object", len(job.objects)) if isinstance(job, Filter) else ("list", 1)
        self._metrics.series(SCRIPT_RUNS, kind).value += runs
        answer = await self._sandbox.run(job, self._lane)
        if answer.read_clock:
            self._again_in(CLOCK_INTERVAL)
        if answer.error:
            raise ScriptError(answer.error)
        return answer


def next_visit(evaluations: Iterable[Evaluation]) -> Result:
    """What a reconcile returns, so that it runs again when the first of its evaluations is due."""
    due = min((each.due for each in evaluations if each.due is not None), default=None)
    return None if due is None else Requeue(due - time.monotonic())

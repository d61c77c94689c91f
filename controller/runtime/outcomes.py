"""What the end of a reconcile does to the queue, the metrics and the log."""

import time

from quiesce.controller.cache.reader import NotSynced
from quiesce.controller.errors import (
    Conflict,
    Fenced,
    InvalidObject,
    QuiesceError,
    Vanished,
    describe,
    sole_cause,
)
from quiesce.controller.runtime.context import Context
from quiesce.controller.runtime.results import Requeue, TerminalError
from quiesce.metrics import Registry
from quiesce.metrics import definitions as metrics
from quiesce.queues import WorkQueue


class Outcomes:
    def __init__(self, controller: str, queue: WorkQueue[str], registry: Registry) -> None:
        self._queue = queue
        self._results = {
            result: registry.series(metrics.RECONCILES, controller, result)
            for result in ("success", "requeue", "requeue_after", "error")
        }
        self._errors = registry.series(metrics.RECONCILE_ERRORS, controller)
        self._terminal = registry.series(metrics.TERMINAL_ERRORS, controller)
        self._panics = registry.series(metrics.RECONCILE_PANICS, controller)
        self._timeouts = registry.series(metrics.RECONCILE_TIMEOUTS, controller)
        self._time = registry.series(metrics.RECONCILE_TIME, controller)

    def returned(self, ctx: Context, result: object) -> bool:
        """Returns whether the reconcile succeeded."""
        if result is not None and not isinstance(result, Requeue):
            raise TerminalError(f"a reconciler returns None or Requeue(...), not a {type(result).__name__}")
        self._queue.forget(ctx.key)
        if result:
            self._queue.add_after(ctx.key, result.after)
        self._count(ctx, "requeue_after" if result else "success")
        return True

    def raised(self, ctx: Context, error: BaseException) -> None:
        error = sole_cause(error)
        if isinstance(error, Conflict | Vanished | Fenced | NotSynced):
            ctx.log.debug("reconcile interrupted", reason=str(error))
            self._retry(ctx, "requeue")
        elif isinstance(error, TerminalError | InvalidObject):
            ctx.log.error("reconcile failed; waiting for a change", error=str(error))
            self._terminal.value += 1
            self._queue.forget(ctx.key)
            self._count(ctx, "error")
        elif isinstance(error, QuiesceError):
            ctx.log.error("reconcile failed; retrying", error=str(error))
            self._retry(ctx, "error")
        else:
            ctx.log.error("reconcile raised; retrying", error=describe(error), exc_info=error)
            self._panics.value += 1
            self._retry(ctx, "error")

    def cancelled(self, ctx: Context, timeout: float) -> None:
        timed_out = ctx._cancelled >= ctx._started + timeout
        if timed_out:
            ctx.log.error("reconcile timed out; retrying", timeout=timeout)
            self._timeouts.value += 1
        self._retry(ctx, "error" if timed_out else "requeue")

    def _retry(self, ctx: Context, result: str) -> None:
        self._queue.add_rate_limited(ctx.key)
        self._count(ctx, result)

    def _count(self, ctx: Context, result: str) -> None:
        self._results[result].value += 1
        self._errors.value += result == "error"
        self._time.observe(time.monotonic() - ctx._started)

"""What the end of a reconcile does to the queue, the metrics and the log."""

import asyncio
from traceback import walk_tb
from typing import Any

from quiesce.controller.errors import (
    Conflict,
    Fenced,
    InvalidObject,
    NotOurs,
    NotSynced,
    OwnerGoing,
    QuiesceError,
    TerminalError,
    Vanished,
    describe,
    sole_cause,
)
from quiesce.controller.logs import log
from quiesce.controller.runtime.record import Failures, KeyRecord, Reconcile
from quiesce.controller.runtime.results import Requeue
from quiesce.metrics import Registry
from quiesce.metrics import definitions as metrics
from quiesce.queues import WorkQueue

RACES = 5
RACE_SECONDS = 3.0
"""A conflict is a lost race, and no error, until there have been this many in a row for this long."""
RECHECK_REFUSAL = 60.0
"""Somebody else's object may lie outside every watch, so its going would wake nobody."""
FOLD_SECONDS = 60.0
LINES_FOR_A_KEY = 3
LINES_FOR_ALL = 1000
"""In that time. The rest are counted in a later line."""


class _NoResult(TerminalError):
    pass


class Outcomes:
    def __init__(self, controller: str, queue: WorkQueue[str], registry: Registry) -> None:
        self.retried: tuple[KeyRecord, BaseException] | None = None
        """The last error that led to a retry."""
        self.mistake: tuple[KeyRecord, BaseException] | None = None
        """The last error that the code is to blame for, and that is not retried."""
        self._queue = queue
        self._log = FailureLog(controller)
        self._results = {
            result: registry.series(metrics.RECONCILES, controller, result)
            for result in ("success", "requeue", "requeue_after", "error")
        }
        self._errors = registry.series(metrics.RECONCILE_ERRORS, controller)
        self._terminal = registry.series(metrics.TERMINAL_ERRORS, controller)
        self._panics = registry.series(metrics.RECONCILE_PANICS, controller)
        self._timeouts = registry.series(metrics.RECONCILE_TIMEOUTS, controller)
        self._time = registry.series(metrics.RECONCILE_TIME, controller)

    def returned(self, reconcile: Reconcile, result: object) -> None:
        """Raises `TerminalError` for what is no result."""
        if result is not None and not isinstance(result, Requeue):
            raise _NoResult(f"a reconciler returns None or Requeue(...), not a {type(result).__name__}")
        record = reconcile.record
        if record.failures:
            reconcile.raise_if_spoilt()
            record.failures = None
            self._queue.forget(record.key)
        if result:
            self._queue.add_after(record.key, result.after)
            record.due = min(record.due, reconcile.now() + result.after)
        self._count(reconcile, "requeue_after" if result else "success")

    def raised(self, reconcile: Reconcile, error: BaseException) -> bool:
        """Returns whether that counts as an error."""
        error, key = sole_cause(error), reconcile.record.key
        if isinstance(error, OwnerGoing) and not reconcile.fault:
            self.returned(reconcile, None)
            return False
        failures = _note_failure(reconcile)
        reconcile.error = str(error) if isinstance(error, QuiesceError) else describe(error)
        if isinstance(error, Conflict | Vanished | Fenced | NotSynced) and (
            failures.count < RACES or reconcile.now() < failures.since + RACE_SECONDS
        ):
            log.debug(
                "reconcile interrupted", controller=self._log.controller, key=key, reason=reconcile.error
            )
            self._retry(reconcile, "requeue")
            return False
        if isinstance(error, TerminalError | InvalidObject):
            self._log.write(reconcile, "reconcile failed; waiting for a change", reconcile.error)
            self._terminal.value += 1
            if isinstance(error, _NoResult) or (isinstance(error, InvalidObject) and error.about is None):
                self.mistake = reconcile.record, error
            self._queue.forget(key)
            if isinstance(error, NotOurs):
                self._queue.add_after(key, RECHECK_REFUSAL)
            self._count(reconcile, "error")
            self.retried = None if self.retried and self.retried[0] is reconcile.record else self.retried
            return True
        self.retried = reconcile.record, error
        if isinstance(error, QuiesceError):
            self._log.write(reconcile, "reconcile failed; retrying", reconcile.error)
            self._retry(reconcile, "error")
        else:
            self._log.write(reconcile, "reconcile raised; retrying", reconcile.error, error)
            self._panics.value += 1
            self._retry(reconcile, "error")
        return True

    def cancelled(self, reconcile: Reconcile, timeout: float) -> None:
        timed_out = reconcile.cancelled is not None and reconcile.cancelled >= reconcile.started + timeout
        _note_failure(reconcile)
        reconcile.error = f"no end within {timeout:g} s" if timed_out else "it was cancelled"
        if timed_out:
            self._log.write(reconcile, "reconcile timed out; retrying", reconcile.error)
            self._timeouts.value += 1
        result = "error" if timed_out else "requeue"
        # A hand-off cancels many daemons at once, and their retries would use up the rate limit.
        (self._count if reconcile.record.dropped else self._retry)(reconcile, result)

    def _retry(self, reconcile: Reconcile, result: str) -> None:
        self._queue.add_rate_limited(reconcile.record.key)
        self._count(reconcile, result)

    def _count(self, reconcile: Reconcile, result: str) -> None:
        reconcile.result = result
        self._results[result].value += 1
        if result == "error":
            self._errors.value += 1
        self._time.observe(reconcile.now() - reconcile.started)


class FailureLog:
    """Logs each key's errors, but folds their repeats. A traceback is shown once for all keys that have it."""

    def __init__(self, controller: str) -> None:
        self.controller = controller
        self._since = float("-inf")
        self._lines = 0
        self._traced: set[object] = set()

    def write(
        self, reconcile: Reconcile, event: str, message: str, panic: BaseException | None = None
    ) -> None:
        failures, now = reconcile.record.failures, reconcile.now()
        assert failures
        if now >= self._since + FOLD_SECONDS:
            self._since, self._lines, self._traced = now, 0, set()
        if now >= failures.logged_at + FOLD_SECONDS:
            failures.logged_at, failures.logged = now, []
        if (
            message in failures.logged
            or len(failures.logged) >= LINES_FOR_A_KEY
            or self._lines > LINES_FOR_ALL
        ):
            failures.unlogged += 1
            return
        self._lines += 1
        if self._lines > LINES_FOR_ALL:
            log.error("too many reconciles fail to log each", controller=self.controller, error=message)
            return
        fields: dict[str, Any] = {"repeats": failures.unlogged} if failures.unlogged else {}
        if panic and (origin := _origin(panic)) not in self._traced:
            self._traced.add(origin)
            fields["exc_info"] = panic
        failures.logged.append(message)
        failures.unlogged = 0
        log.error(event, controller=self.controller, key=reconcile.record.key, error=message, **fields)


def _note_failure(reconcile: Reconcile) -> Failures:
    failures = reconcile.record.failures = reconcile.record.failures or Failures(reconcile.now())
    failures.count += 1
    return failures


def _origin(error: BaseException) -> object:
    return type(error), *((frame.f_code, line) for frame, line in walk_tb(error.__traceback__))


def is_our_cancellation(error: BaseException) -> bool:
    """Rather than the reconciler's having awaited something that was cancelled."""
    task = asyncio.current_task()
    cancelled = error.subgroup(asyncio.CancelledError) if isinstance(error, BaseExceptionGroup) else None
    return bool(task and task.cancelling() and (cancelled or isinstance(error, asyncio.CancelledError)))

"""One controller's queue, workers and keys on one replica.

- A key runs only in a partition that is active, under a tenure that has not lapsed, and never twice at once.
- A change while it runs gives one more run, but its own writes do not cut a failed key's backoff short.
- A partition is busy until its reconciles, and the threads that they started, have ended.
- A key whose writes never end is slowed.

It knows nothing of the API server, and takes its time from a `Clock`.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from math import inf

import anyio

from quiesce.controller.cache.tracking import Change, Reads
from quiesce.controller.coordination.keeper import Tenure
from quiesce.controller.coordination.partitions import PARTITIONS, partition_of
from quiesce.controller.errors import USER_ERRORS
from quiesce.controller.runtime.locks import KeyLocks
from quiesce.controller.runtime.outcomes import Outcomes, is_our_cancellation
from quiesce.controller.runtime.record import CURRENT, KeyRecord, Reconcile
from quiesce.controller.runtime.threads import wait_for_threads
from quiesce.controller.runtime.throttle import Throttle
from quiesce.controller.runtime.why.history import (
    ECHO,
    MAX_TRIGGERS,
    REQUEUE,
    RESYNC,
    RETRY,
    START,
    Entry,
)
from quiesce.controller.runtime.work import RunnerSettings, Surroundings, Work
from quiesce.controller.writes import runaway
from quiesce.controller.writes.journal import Journal
from quiesce.metrics import Registry
from quiesce.metrics import definitions as metrics
from quiesce.queues import QueueClosed, WorkQueue

TASK_PREFIX = "controller "


class Runner:
    """Runners that have the same `locks` never run one key at once."""

    def __init__(
        self,
        settings: RunnerSettings,
        work: Work,
        around: Surroundings,
        *,
        locks: KeyLocks | None = None,
        queue_registry: Registry | None = None,
    ) -> None:
        self.name = settings.name
        self.active = 0
        """The partitions in which it may start reconciles."""
        self.running: set[Reconcile] = set()
        self.followers: list[Runner] = []
        """They forget a key when it does."""
        self._settings = settings
        self._work = work
        self._by_key = work.partition is partition_of  # a key then never moves, and need not be hashed again
        self._locks = locks
        self._registry = registry = around.registry
        self._turns = around.turns
        self._drained = around.drained
        self._clock = around.clock
        self._history = around.history
        self._causes: dict[str, list[Change]] = {}  # what has woken each queued key
        self._queue: WorkQueue[str] = WorkQueue(
            self.name, registry=queue_registry or registry, clock=self._clock
        )
        self.outcomes = Outcomes(self.name, self._queue, registry)
        self.throttle = Throttle(self.name, settings.kind, around.chains, self._clock)
        self._records: dict[str, KeyRecord] = {}
        self._slowed: set[str] = set()  # those that would run, but for their history
        self._last_runs: dict[str, float] = {}  # of keys in partitions that were released
        self._tenure = Tenure()
        self._gained = [0.0] * PARTITIONS
        self._on_change = self._woken  # bound once, for all records
        registry.sample_with(self._sample)

    @property
    def idle(self) -> bool:
        """No key is ready, in progress, failing or slowed."""
        return self._queue.idle and not self._slowed

    def busy(self) -> int:
        """The partitions that have a reconcile in progress."""
        return sum({1 << each.partition for each in self.running})

    def gain(self, mask: int, tenure: Tenure) -> None:
        self.active |= mask
        self._tenure = tenure
        now = self._clock.now()
        self._gained = [now if mask >> n & 1 else at for n, at in enumerate(self._gained)]
        self.add_all(mask)

    def release(self, mask: int, grace: float) -> None:
        """Start nothing more in these partitions, and cancel what still runs after `grace` seconds."""
        self.active &= ~mask
        for record in [each for key, each in self._records.items() if mask >> self._work.partition(key) & 1]:
            self._drop(record)
            self._last_runs[record.key] = record.started
        for each in self.running:
            if mask >> each.partition & 1:
                self._clock.call_later(grace, partial(self._cancel, each)) if grace else each.cancel()

    def add_all(self, mask: int, keys: Iterable[str] | None = None) -> None:
        """Those that have gone longest without a run come first, so that lapses cannot starve any."""
        keys = [key for key in keys or self._work.keys() if mask >> self._work.partition(key) & 1]
        if self._last_runs:
            keys.sort(key=lambda key: self._last_runs.get(key, -inf))
        for key in keys:
            self._queue.add(key, low=True)

    def resync(self) -> None:
        """Run every key that this replica owns again."""
        for record in self._records.values():
            record.reads.changed = None
        self.add_all(self.active)

    def wake(self, key: str, change: Change) -> None:
        if record := self._records.get(key):
            record.reads.notify(change)
        elif self.owns(key):
            self._queue_for(key, change)

    def retry_failures(self) -> None:
        """Cut every backoff short, because what they wait for may have come."""
        for record in self._records.values():
            if record.failures:
                self._queue.add(record.key, low=True)

    def resume(self, key: str) -> bool:
        """Its turn at the key's lock has come."""
        self._queue.add(key)
        return True

    def record(self, key: str) -> KeyRecord | None:
        return self._records.get(key)

    def due(self, key: str) -> float | None:
        return self._queue.due(key)

    def surely_owns(self, key: str) -> bool:
        return self.owns(key) and self._clock.now() < self._tenure.valid_until

    def owns(self, key: str) -> bool:
        return bool(self.active >> self._work.partition(key) & 1)

    def forget(self, key: str, *, cancel: bool = False) -> None:
        """Its object has gone or, with `cancel`, now belongs elsewhere."""
        self._last_runs.pop(key, None)
        if record := self._records.get(key):
            if cancel and record.running:
                record.running.cancel()
            self._drop(record)
        for each in self.followers:
            each.forget(key, cancel=cancel)

    async def run(self) -> None:
        timers = [
            self._clock.repeat(lambda: self._settings.resync, self.resync),
            self._clock.repeat(self._until_next_timeout, self._enforce_timeout),
            self._clock.repeat(lambda: runaway.MEMORY / 2, self.throttle.expire),
        ]
        try:
            async with anyio.create_task_group() as tasks:
                for _ in range(self._settings.workers):
                    tasks.start_soon(self._serve, name=TASK_PREFIX + self.name)
        finally:
            self._queue.close()
            for timer in timers:
                timer.cancel()

    async def _serve(self) -> None:
        queue, turns, locks = self._queue, self._turns, self._locks
        with suppress(QueueClosed):
            while True:
                with anyio.CancelScope() as scope:  # one for many reconciles, until it is used up
                    while not scope.cancel_called:
                        if (key := queue.get_nowait()) is None:
                            key = await queue.get()
                        its_turn = locks is None or locks.acquire(key, self)
                        try:
                            if its_turn and (reconcile := self._begin(key, scope)) is not None:
                                await self._run(reconcile)
                                del reconcile  # or an idle worker would hold it
                        finally:
                            queue.done(key)
                            if locks and its_turn:
                                locks.release(key)
                        if queue.has_ready() and turns.is_used_up():
                            await turns.give_way()

    def _begin(self, key: str, scope: anyio.CancelScope) -> Reconcile | None:
        record, now = self._records.get(key), self._clock.now()
        partition = record.partition if record is not None and self._by_key else self._work.partition(key)
        if not (self.active >> partition & 1 and self._work.is_runnable(key)):
            self._queue.forget(key)
            self._causes.pop(key, None)
            if record:
                self._drop(record)
            return None
        if now >= self._tenure.valid_until:  # after a freeze, a worker may wake before the release comes
            self._queue.add_after(key, 0.05)
            return None
        first = record is None
        if record is None:
            record = self._records[key] = KeyRecord(key, Reads(key, self._on_change), partition)
            self._last_runs.pop(key, None)
        elif record.history and now < record.history.not_before:
            self._slowed.add(key)
            self._queue.add_after(key, record.history.not_before - now)
            return None
        elif not self._settings.keep_reads:
            record.reads.unsubscribe()
        self._slowed.discard(key)
        if self._queue.has_ready():  # it costs a turn of the loop, and matters only to the keys that wait
            self._turns.begin()
        journal = Journal(record.history.written if record.history else (), record.applied)
        causes = self._causes.pop(key, None) or (
            START if first else RETRY if record.failures else REQUEUE if record.due <= now else RESYNC
        )
        record.started = now
        reconcile = record.running = Reconcile(
            record,
            partition,
            self._gained[partition],
            self._tenure,
            scope,
            self._clock.now,
            now,
            journal,
            causes,
        )
        self.running.add(reconcile)
        return reconcile

    async def _run(self, reconcile: Reconcile) -> None:
        record = reconcile.record
        causes, due = record.causes, record.due
        if due < inf:
            record.causes, record.due = None, inf
        succeeded = failed = False
        before = CURRENT.set(reconcile)
        try:
            result = await self._work.reconcile(reconcile)
            self.outcomes.returned(reconcile, result)
            succeeded = True
            if result is None and not (reconcile.news or self._work.exists(record.key)):
                record.dropped = True
        except (*USER_ERRORS, asyncio.CancelledError) as error:
            if is_our_cancellation(error):
                self.outcomes.cancelled(reconcile, self._settings.timeout)
                raise
            failed = self.outcomes.raised(reconcile, error)
        finally:
            reconcile.open = False
            try:
                if reconcile.threads:
                    await wait_for_threads(reconcile)
            finally:
                if record.history or reconcile.journal.landed:
                    self.throttle.judge(reconcile, causes, due, failed)
                self._finish(reconcile, succeeded)
                CURRENT.reset(before)

    def _finish(self, reconcile: Reconcile, succeeded: bool) -> None:
        record, journal = reconcile.record, reconcile.journal
        self.running.remove(reconcile)
        self._history.add(
            Entry(
                self.name,
                record.key,
                reconcile.started,
                self._clock.now(),
                reconcile.causes,
                journal.attempts,
                reconcile.result,
                reconcile.error,
            ),
            bool(journal.landed or reconcile.error),
        )
        record.running, record.applied = None, journal.applied or None
        if reconcile.news:
            others = reconcile.news.difference(each.change for each in journal.landed)
            if others or succeeded or record.dropped:
                if record.history:
                    self.throttle.note_causes(record, others)
                for change in islice(others or ECHO, MAX_TRIGGERS):
                    self._queue_for(record.key, change)
        if not succeeded:
            record.reads.changed = None
        if record.reads.feeds:
            record.reads.settle_feeds(succeeded, keep_unread=self._settings.keep_reads)
        if reconcile.gauges or record.gauges:
            kept = reconcile.gauges or set()
            record.keep_gauges(self._registry, kept if succeeded else kept | (record.gauges or set()))
        if record.dropped:
            self._drop(record)
        if not self.active >> reconcile.partition & 1:
            self._drained()

    def _woken(self, key: str, change: Change) -> None:
        if (record := self._records.get(key)) is not None:
            if record.running:
                record.running.news.add(change)
                return
            if record.history:
                self.throttle.note_causes(record, (change,))
        self._queue_for(key, change)

    def _queue_for(self, key: str, change: Change) -> None:
        if (causes := self._causes.get(key)) is None:
            self._causes[key] = [change]
        elif len(causes) < MAX_TRIGGERS and change not in causes:
            causes.append(change)
        self._queue.add(key)

    def _drop(self, record: KeyRecord) -> None:
        record.dropped = True
        if not record.running:
            del self._records[record.key]
            self.throttle.writers.discard(record)
            self._slowed.discard(record.key)
            self._queue.forget(record.key)
            record.keep_gauges(self._registry, set())
            record.forget_reads()

    def _cancel(self, reconcile: Reconcile) -> None:
        if reconcile in self.running:  # else its scope may serve another by now
            reconcile.cancel()

    def _until_next_timeout(self) -> float:
        # One timer for all workers: a reconcile pays for none.
        now = self._clock.now()
        oldest = min((each.started for each in self.running if each.cancelled is None), default=now)
        return oldest + self._settings.timeout - now

    def _enforce_timeout(self) -> None:
        for each in self.running:
            if self._clock.now() >= each.started + self._settings.timeout:
                each.cancel()

    def _sample(self) -> None:
        series = self._registry.series
        series(metrics.MAX_WORKERS, self.name).value = self._settings.workers
        series(metrics.ACTIVE_WORKERS, self.name).value = len(self.running)
        series(metrics.SLOWED_KEYS, self.name).value = len(self.throttle.slowed())

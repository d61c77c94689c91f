"""A rate-limited work queue of keys.

- A waiting key appears once, at the earliest time and highest priority asked for.
- No key is with two workers. A key added while in progress runs exactly once more, after `done`.
- Fresh keys go before low-priority ones, but every fourth turn belongs to the latter, so none starves.
- A retry that a fresh add overtakes costs nothing: backoff grows with time, not with the rate of change.
- No wake-up is lost, also when a waiting worker is cancelled.
- After `close`, adds are dropped and nothing more is handed out.
"""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Hashable
from typing import Generic, TypeVar

from quiesce.metrics import Registry
from quiesce.metrics import definitions as metrics
from quiesce.queues.clock import Clock
from quiesce.queues.delays import Delays
from quiesce.queues.limiters import RateLimiter, TokenBucket

K = TypeVar("K", bound=Hashable)

FRESH_TURNS = 3
"""How many fresh keys may pass a waiting low-priority key."""


class QueueClosed(Exception):
    """The queue hands out no more keys."""


class WorkQueue(Generic[K]):
    """Use it from one event loop. `None` cannot be a key."""

    def __init__(
        self,
        name: str = "",
        *,
        limiter: RateLimiter | None = None,
        registry: Registry | None = None,
        clock: Clock | None = None,
    ) -> None:
        clock = clock or Clock()
        self._now = clock.now
        self._limiter = limiter or RateLimiter(bucket=TokenBucket(clock=clock))
        self._delays: Delays[K] = Delays(clock, self.add)
        # Ready keys, with the time at which they became ready.
        self._fresh: dict[K, float] = {}
        self._fresh_order: deque[K] = deque()  # none leaves from the middle, so they need no OrderedDict
        self._low: OrderedDict[K, float] = OrderedDict()
        self._processing: dict[K, tuple[float, bool]] = {}  # since when, and whether low
        self._dirty: dict[K, bool] = {}  # added while in progress, and whether low
        self._passed = 0
        self._waiters: list[asyncio.Future[None]] = []
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False

        self._name = name
        self._registry = registry = registry or Registry()
        self._adds = registry.series(metrics.QUEUE_ADDS, name, name)
        self._retries = registry.series(metrics.QUEUE_RETRIES, name, name)
        self._waited = registry.series(metrics.QUEUE_WAIT, name, name).observe
        self._worked = registry.series(metrics.QUEUE_WORK, name, name).observe
        registry.sample_with(self._sample)

    def __len__(self) -> int:
        """The number of keys that are ready to run."""
        return len(self._fresh) + len(self._low)

    def has_ready(self) -> bool:
        """Whether any key is ready to run. It is quicker than `len`."""
        return bool(self._fresh or self._low)

    @property
    def idle(self) -> bool:
        """No key is ready, in progress or failing. Keys that merely wait for a time don't count."""
        return not (self._fresh or self._low or self._processing or self._limiter.failures)

    def due(self, key: K) -> float | None:
        """When `key` became ready, or will. `None` if it does not wait."""
        delayed = self._delays.due.get(key)
        return delayed[0] if delayed else self._fresh.get(key, self._low.get(key))

    def add(self, key: K, low: bool = False) -> None:
        """Make `key` ready now. `low` is for work that no fresh change caused, such as a first list."""
        if self._closed or key in self._fresh:
            return
        if key in self._delays.due:
            del self._delays.due[key]
            if self._limiter.failures.get(key):
                self._limiter.refund(key)
        if key in self._processing:
            self._dirty[key] = low and self._dirty.get(key, True)
        elif key in self._low:
            if not low:
                self._fresh[key] = self._low.pop(key)
                self._fresh_order.append(key)
        else:
            if low:
                self._low[key] = self._now()
            else:
                self._fresh[key] = self._now()
                self._fresh_order.append(key)
            self._adds.value += 1
            if self._waiters:
                self._wake()

    def add_after(self, key: K, delay: float) -> None:
        """Make `key` ready in `delay` seconds, unless it runs sooner. A key in progress keeps its priority."""
        self._retries.value += 1
        if not (self._closed or key in self._fresh or key in self._low or key in self._dirty):
            self._delays.add(key, delay, key in self._processing and self._processing[key][1])

    def add_rate_limited(self, key: K) -> None:
        """Count a failure of `key`, and add it after its backoff."""
        self.add_after(key, self._limiter.when(key))
        if key in self._dirty:
            self._limiter.refund(key)

    def forget(self, key: K) -> None:
        """Clear the failure count of `key`, and nothing else."""
        self._limiter.forget(key)

    def get_nowait(self) -> K | None:
        """Take the next ready key, if there is one. Follow it with `done`."""
        if self._fresh and (not self._low or self._passed < FRESH_TURNS):
            key = self._fresh_order.popleft()
            since = self._fresh.pop(key)
            self._passed += 1
            low = False
        elif self._low:
            key, since = self._low.popitem(False)
            self._passed = 0
            low = True
        else:
            return None
        now = self._now()
        self._processing[key] = (now, low)
        self._waited(now - since)
        return key

    async def get(self) -> K:
        """Wait for a ready key. Follow it with `done`. Raises `QueueClosed`."""
        while not (self._fresh or self._low) or (key := self.get_nowait()) is None:
            if self._closed:
                raise QueueClosed
            loop = self._loop = self._loop or asyncio.get_running_loop()  # before 3.12, that is a system call
            waiter = loop.create_future()
            self._waiters.append(waiter)
            try:
                await waiter
            except asyncio.CancelledError:
                if waiter in self._waiters:
                    self._waiters.remove(waiter)
                elif len(self):
                    self._wake()  # this wake-up was meant for us: pass it on
                raise
        return key

    def done(self, key: K) -> None:
        """End the work on a key that `get` handed out."""
        self._worked(self._now() - self._processing.pop(key)[0])
        if key in self._dirty:
            self.add(key, self._dirty.pop(key))

    def close(self) -> None:
        """Drop all that waits. Workers that wait for an item get `QueueClosed`."""
        self._closed = True
        self._fresh.clear()
        self._fresh_order.clear()
        self._low.clear()
        self._delays.clear()
        while self._waiters:
            self._wake()

    def _wake(self) -> None:
        while self._waiters:
            waiter = self._waiters.pop()
            if not waiter.done():
                waiter.set_result(None)
                return

    def _sample(self) -> None:
        series, labels = self._registry.series, (self._name, self._name)
        ages = [self._now() - since for since, _ in self._processing.values()]
        series(metrics.QUEUE_DEPTH, *labels, "0").value = len(self._fresh)
        series(metrics.QUEUE_DEPTH, *labels, "-100").value = len(self._low)
        series(metrics.QUEUE_UNFINISHED, *labels).value = sum(ages)
        series(metrics.QUEUE_LONGEST, *labels).value = max(ages, default=0)

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from quiesce.metrics import Registry
from quiesce.metrics import definitions as metrics
from quiesce.queues import Backoff, QueueClosed, RateLimiter, TokenBucket, WorkQueue
from quiesce.queues.workqueue import FRESH_TURNS
from tests.clock import SteppedClock

keys = st.sampled_from("abcde")


class QueueMatchesItsGuarantees(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.clock = SteppedClock()
        self.queue = WorkQueue(clock=self.clock)
        self.owed = set()  # keys that must run once more
        self.due = {}
        self.processing = set()

    @rule(key=keys, low=st.booleans())
    def add(self, key, low):
        self.queue.add(key, low)
        self.owed.add(key)
        self.due.pop(key, None)

    @rule(key=keys, delay=st.integers(1, 10))
    def add_after(self, key, delay):
        self.queue.add_after(key, delay)
        if key not in self.owed:
            self.due[key] = min(self.due.get(key, 1e9), self.clock.time + delay)

    @rule(seconds=st.integers(1, 5))
    def step(self, seconds):
        self.clock.step(seconds)
        self.owed |= {key for key, at in self.due.items() if at <= self.clock.time}
        self.due = {key: at for key, at in self.due.items() if at > self.clock.time}

    @rule()
    def get(self):
        key = self.queue.get_nowait()
        ready = self.owed - self.processing
        assert key in ready if ready else key is None
        if key:
            self.owed.remove(key)
            self.processing.add(key)

    @precondition(lambda self: self.processing)
    @rule(data=st.data())
    def done(self, data):
        key = data.draw(st.sampled_from(sorted(self.processing)))
        self.processing.remove(key)
        self.queue.done(key)

    @invariant()
    def each_ready_key_is_there_once(self):
        assert len(self.queue) == len(self.owed - self.processing)


TestQueueMatchesItsGuarantees = QueueMatchesItsGuarantees.TestCase


def take(queue):
    key = queue.get_nowait()
    queue.done(key)
    return key


def test_a_fresh_change_passes_the_first_list():
    queue = WorkQueue()
    for key in range(100):
        queue.add(key, low=True)
    queue.add("fresh")
    queue.add(50)
    assert [take(queue) for _ in range(3)] == ["fresh", 50, 0]


@given(st.integers(1, 50), st.integers(1, 5))
def test_steady_changes_do_not_starve_the_first_list(backlog, changes_per_turn):
    queue = WorkQueue()
    waiting = set(range(backlog))
    for key in waiting:
        queue.add(key, low=True)
    for turn in range(backlog * (FRESH_TURNS + 1)):
        for change in range(changes_per_turn):
            queue.add((turn, change))
        waiting.discard(take(queue))
    assert not waiting


def test_a_requeue_keeps_its_priority():
    clock = SteppedClock()
    queue = WorkQueue(clock=clock)
    queue.add("listed", low=True)
    queue.add_after(queue.get_nowait(), 1)
    queue.done("listed")
    clock.step(1)
    queue.add("fresh")
    assert [take(queue), take(queue)] == ["fresh", "listed"]


def test_failures_back_off_until_forgotten_and_a_fresh_change_does_not_wait():
    clock = SteppedClock()
    queue = WorkQueue(clock=clock, limiter=RateLimiter(Backoff(base=1, jitter=0), TokenBucket(clock=clock)))
    for wait in (1, 2, 4):
        queue.add_rate_limited("a")
        clock.step(wait - 0.5)
        assert len(queue) == 0
        clock.step(0.5)
        assert take(queue) == "a"
    queue.add_rate_limited("a")
    queue.add("a")
    assert take(queue) == "a"
    queue.forget("a")
    queue.add_rate_limited("a")
    clock.step(1)
    assert take(queue) == "a"


@given(st.integers(0, 10_000))
def test_backoff_is_jittered_below_its_cap(failures):
    ceiling = min(300, 0.01 * 2 ** min(failures, 30))
    delays = {Backoff().delay(failures) for _ in range(5)}
    assert len(delays) > 1 and all(0.75 * ceiling <= delay <= ceiling for delay in delays)


@given(st.lists(st.floats(0, 1), max_size=100))
def test_the_bucket_never_lets_more_through_than_its_burst_and_rate(gaps):
    clock = SteppedClock()
    bucket, times = TokenBucket(rate=2, burst=3, clock=clock), []
    for gap in gaps:
        clock.step(gap)
        times.append(clock.time + bucket.reserve())
    assert all(j - i + 1 <= 3 + 2 * (times[j] - times[i]) + 1e-6 for j in range(len(times)) for i in range(j))


def test_retries_that_changes_overtake_leave_no_debt_and_no_long_backoff():
    clock = SteppedClock()
    queue = WorkQueue(clock=clock)
    for _ in range(400):
        for key in range(100):
            queue.add(key)
            queue.add_rate_limited(queue.get_nowait())
            queue.done(key)
        clock.step(0.001)
    queue.add_rate_limited("new")
    clock.step(0.1)
    assert len(queue) == 101


def test_the_buckets_debt_is_bounded():
    bucket = TokenBucket(clock=SteppedClock())
    assert max(bucket.reserve() for _ in range(50_000)) == 5


def test_cancelled_delays_do_not_pile_up():
    queue = WorkQueue(clock=SteppedClock())
    for _ in range(10_000):
        queue.add_after("a", 3600)
        queue.add("a")
        take(queue)
    assert len(queue._delays._heap) < 100


async def test_no_wake_up_is_lost_while_all_workers_are_busy():
    queue, ran = WorkQueue(), []

    async def work():
        while True:
            ran.append(key := await queue.get())
            await asyncio.sleep(0)
            if ran.count(key) == 1:
                queue.add(key)
            queue.done(key)
            if len(ran) == 100 and queue.idle:
                queue.close()

    workers = asyncio.gather(work(), work(), return_exceptions=True)
    for key in range(50):
        queue.add(key)
    assert all(isinstance(end, QueueClosed) for end in await asyncio.wait_for(workers, 30))
    assert sorted(ran) == sorted([*range(50)] * 2)


async def test_a_cancelled_worker_passes_its_wake_up_on():
    queue = WorkQueue()
    first, second = asyncio.create_task(queue.get()), asyncio.create_task(queue.get())
    await asyncio.sleep(0)
    queue.add("a")
    second.cancel()
    assert await asyncio.wait_for(first, 30) == "a"


async def test_a_closed_queue_drops_adds_and_hands_out_nothing():
    queue = WorkQueue()
    queue.add("before")
    queue.close()
    queue.add("after")
    with pytest.raises(QueueClosed):
        await queue.get()


def test_depth_counts_ready_keys_under_two_priorities_only():
    registry = Registry()
    queue = WorkQueue("q", registry=registry, clock=SteppedClock())
    queue.add("a")
    queue.add("b", low=True)
    queue.add_after("c", 5)
    assert [registry.total(metrics.QUEUE_DEPTH, priority=p) for p in ("0", "-100")] == [1, 1]
    assert registry.render().count(b"\nworkqueue_depth{") == 2

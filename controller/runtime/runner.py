"""One controller running on one replica: its queue, its workers and its keys."""

import asyncio
import time
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import anyio

from quiesce.controller.errors import NotServed
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.objects import AnyObject
from quiesce.controller.runtime.context import Context
from quiesce.controller.runtime.controller import Controller
from quiesce.controller.runtime.outcomes import Outcomes
from quiesce.controller.runtime.results import Result
from quiesce.controller.runtime.state import KeyState, Series
from quiesce.controller.runtime.triggers import Triggers
from quiesce.controller.writes.ledger import Ledger
from quiesce.controller.writes.sender import Author
from quiesce.metrics import definitions as metrics
from quiesce.queues import WorkQueue

if TYPE_CHECKING:
    from quiesce.controller.runtime.manager import Manager

T = TypeVar("T", bound=AnyObject)

TIME_SLICE = 0.002
"""A reconcile that skips its writes never waits, so workers yield this often to watches and renewals."""


class Runner(Generic[T]):
    def __init__(self, controller: Controller[T], manager: "Manager") -> None:
        self.name = controller.name
        self.controller = controller
        self.manager = manager
        self.membership = manager.ring.membership
        self.queue: WorkQueue[str] = WorkQueue(self.name, registry=manager.registry)
        self.running: dict[str, Context] = {}
        self.informers = [manager.cache.informer(kind) for kind in controller.kinds()]
        narrowed = {kind.gvk: kind for kind in controller.writes if not kind.scope.metadata_only}
        self.author = Author(Ledger(self.name, manager.registry), controller.sets, narrowed)
        self._active = 0
        self._states: dict[str, KeyState] = {}
        self._workers = controller.workers or manager.options.workers
        self._outcomes = Outcomes(self.name, self.queue, manager.registry)
        self._triggers = Triggers(controller, manager.cache, manager.options.shard_key)
        self._served = self._triggers.primary.readable
        self._objects = self._triggers.primary.store.items

        for kind in (controller.kind, *controller.writes):
            self.author.ledger.cells(kind.kind)
        for informer in self.informers:
            informer.pinned = True
            informer.optional |= informer.kind.gvk in controller.optional
            informer.on_state.append(manager.ring.review)
        for key, raw in self._objects.items():
            self._triggers.place(key, raw)
        self._triggers.primary.store.observers.append(self._on_object)
        self._triggers.primary.on_state.append(self._on_state)
        self._triggers.connect(lambda: self._active, self._on_mapped)
        manager.registry.sample_with(self._sample)

    @property
    def ready(self) -> bool:
        """Its caches are filled. A missing CRD holds up only the reconciles that need it."""
        return all(informer.readable or isinstance(informer.error, NotServed) for informer in self.informers)

    def busy(self) -> int:
        return sum({1 << ctx._partition for ctx in self.running.values()})

    def gain(self, mask: int) -> None:
        self._active |= mask
        self._add_all(mask)

    def release(self, mask: int, grace: float) -> None:
        self._active &= ~mask
        for key in [key for key in self._states if mask >> self._triggers.partition(key) & 1]:
            self._drop(key)
        for ctx in self.running.values():
            if mask >> ctx._partition & 1:
                if grace:
                    asyncio.get_running_loop().call_later(grace, self._cancel, ctx)
                else:
                    ctx._cancel()

    def resync(self) -> None:
        """Run every key that this replica owns again."""
        for state in self._states.values():
            state.changed = None
        self._add_all(self._active)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for _ in range(self._workers):
                tasks.start_soon(self._work)
            tasks.start_soon(self._enforce_timeout)
            try:
                while True:
                    await anyio.sleep(self.controller.resync)
                    self.resync()
            finally:
                self.queue.close()

    def _add_all(self, mask: int) -> None:
        partition = self._triggers.partition
        for key in self._triggers.keys():  # noqa: SIM118
            if mask >> partition(key) & 1:
                self.queue.add(key, low=True)

    def _on_state(self) -> None:
        before, self._served = self._served, self._triggers.primary.readable
        if self._served and not before:
            self._add_all(self._active)

    def _on_object(self, key: str, old: bytes | None, new: bytes | None) -> bool:
        moved = self._triggers.place(key, new)
        if moved and key in self.running:
            self.running[key]._cancel()
        if moved or new is None:
            self._drop(key)
        if not self._active >> self._triggers.partition(key) & 1:
            return False
        if old and new and not moved:
            if not self._triggers.matters(key, old, new):
                return False
            if key in self._states:
                self._states[key].note(key)
            if key in self.running:  # judged when that reconcile ends: it may be the author
                self.running[key]._versions.add(wire.identify(new).metadata.resource_version)
                return True
        if new or self.controller.gone_handler:
            self.queue.add(key)
        return True

    def _on_mapped(self, key: str, cause: str) -> None:
        if self._active >> self._triggers.partition(key) & 1:
            if key in self._states:
                self._states[key].note(cause)
            self.queue.add(key)

    def _drop(self, key: str) -> None:
        self.queue.forget(key)
        if state := self._states.pop(key, None):
            state.dropped = True
            self._clear(state)

    def _clear(self, state: KeyState) -> None:
        state.close()
        self._keep_gauges(state, None)

    def _keep_gauges(self, state: KeyState, kept: set[Series] | None) -> None:
        for metric, labels in (state.gauges or set()) - (kept or set()):
            self.manager.registry.remove(metric, *labels)
        state.gauges = kept

    def _cancel(self, ctx: Context) -> None:
        if self.running.get(ctx.key) is ctx:
            ctx._cancel()

    async def _enforce_timeout(self) -> None:
        # One timer for all workers: a reconcile pays for none.
        while True:
            due = time.monotonic() - self.controller.timeout
            for ctx in self.running.values():
                if ctx._started <= due:
                    ctx._cancel()
            waits = [ctx._started - due for ctx in self.running.values() if not ctx._cancelled]
            await anyio.sleep(min(waits, default=self.controller.timeout) + 0.001)

    async def _work(self) -> None:
        queue = self.queue
        while True:
            with anyio.CancelScope() as scope:  # one for many reconciles, until it is used up
                rested = time.monotonic()
                while not scope.cancel_called:
                    if (key := queue.get_nowait()) is None:
                        key = await queue.get()
                        rested = time.monotonic()
                    try:
                        await self._process(key, scope)
                    finally:
                        queue.done(key)
                    if time.monotonic() > rested + TIME_SLICE and len(queue):
                        await asyncio.sleep(0)
                        rested = time.monotonic()

    async def _process(self, key: str, scope: anyio.CancelScope) -> None:
        self.membership.check()  # after a freeze, this worker may wake before the ring does
        partition = self._triggers.partition(key)
        raw = self._objects.get(key)
        if not (self._active >> partition & 1 and self._served and (raw or self.controller.gone_handler)):
            self._drop(key)
            return
        state = self._states.get(key)
        if state is None:
            state = self._states[key] = KeyState(key, self.queue.add)
        elif not self.controller.keep_reads:
            state.unsubscribe()
        ctx = self.running[key] = Context(self, state, partition, scope)
        succeeded = False
        try:
            result = await self._reconcile(raw, ctx)
            succeeded = self._outcomes.returned(ctx, result)
            if raw is None and result is None and key not in self._objects:
                self._drop(key)
        except Exception as error:
            self._outcomes.raised(ctx, error)
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                self._outcomes.cancelled(ctx, self.controller.timeout)
                raise
            self._outcomes.raised(ctx, error)  # it awaited something that was cancelled; we were not
        finally:
            self._finish(ctx, succeeded)

    async def _reconcile(self, raw: bytes | None, ctx: Context) -> Result:
        controller = self.controller
        assert controller.reconciler
        if raw is None:
            assert controller.gone_handler
            return await controller.gone_handler(ctx.key, ctx)
        obj: Any = controller.kind.decode(raw)
        ctx._object = obj
        if controller.finalizer:
            finalizer, clean_up = controller.finalizer
            if obj.deleting:
                if finalizer not in obj.finalizers:
                    return None
                result = await clean_up(obj, ctx)
                if result is None:
                    await ctx.remove_finalizer(obj, finalizer)
                return result
            if finalizer not in obj.finalizers:
                obj = await ctx.add_finalizer(obj, finalizer)
                if not ctx._versions - {obj.resource_version}:
                    ctx._versions.clear()  # the reconciler is about to see this version
        return await controller.reconciler(obj, ctx)

    def _finish(self, ctx: Context, succeeded: bool) -> None:
        ctx._open = False
        state = ctx._state
        del self.running[ctx.key]
        # A failing reconcile that reports its failure in status must not escape its backoff that way.
        if ctx._versions and (succeeded or ctx._versions - ctx._status_versions):
            self.queue.add(ctx.key)
        if not succeeded:
            state.changed = None
        if state.feeds:
            state.settle(succeeded, keep=self.controller.keep_reads)
        if ctx._gauges or state.gauges:
            self._keep_gauges(
                state, ctx._gauges if succeeded else {*(ctx._gauges or ()), *(state.gauges or ())}
            )
        if state.dropped:
            self._clear(state)
        if not ctx._cancelled:
            for event in ctx._events:
                self.manager.recorder.record(event, self.author.ledger, ctx._eventful or not succeeded)
        if not self._active >> ctx._partition & 1:
            self.manager.ring.review()  # drained, perhaps

    def _sample(self) -> None:
        self.manager.registry.series(metrics.MAX_WORKERS, self.name).value = self._workers
        self.manager.registry.series(metrics.ACTIVE_WORKERS, self.name).value = len(self.running)

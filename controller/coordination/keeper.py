"""Does for the ring what it asks: watches and writes the Leases, and passes on what concerns the controllers.

It runs on a thread of its own, with its own connections, so that blocked controllers cost time and never
ownership. Only `post`, `status` and a `Tenure` are for other threads.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import anyio
import msgspec

from quiesce.controller.api.client import Client
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.watcher import WatchSettings
from quiesce.controller.coordination import messages as m
from quiesce.controller.coordination.records import RING_LABEL, Seat, ring_label
from quiesce.controller.coordination.ring import Phase, Ring, step
from quiesce.controller.errors import Conflict, Forbidden, NotFound, QuiesceError, Unreachable
from quiesce.controller.kinds.builtin import Lease
from quiesce.controller.kinds.objects import Object
from quiesce.controller.kinds.units import timestamp
from quiesce.controller.logs import log
from quiesce.metrics import definitions as metrics


class Tenure(msgspec.Struct):
    """One unbroken spell as a member. Once it has lapsed it stays so, also when the replica has rejoined."""

    valid_until: float = 0.0


class RingStatus(msgspec.Struct, frozen=True):
    valid_until: float = 0.0
    leading_until: float = 0.0
    members: int = 0
    """Besides this one."""
    settled: bool = False
    active: dict[str, int] = msgspec.field(default_factory=dict)
    """For each controller that has been offered."""
    problem: str = ""
    """Why the Leases cannot be watched, or else written."""


class Keeper:
    """Make it, and `run` it, on its thread. `tell` is called there with each action for the controllers."""

    def __init__(
        self, client: Client, seat: Seat, watch_timeout: float, tell: Callable[[m.Action, Tenure], None]
    ) -> None:
        self.status = RingStatus()
        self._client = client
        self.seat = seat
        self._tell = tell
        self._ring = Ring(seat)
        self._tenure = Tenure()
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[m.Event] = asyncio.Queue()
        self._write_error = ""
        self._warned = False
        self._errors = client.registry.series(metrics.LEASE_ERRORS)
        # A live ring renews every retry period, so silence shows a dead connection early.
        settings = WatchSettings(watch_timeout, idle=seat.timing.deadline)
        labelled = Lease.where(labels={RING_LABEL: ring_label(seat.ring)}, namespace=seat.namespace)
        self._members = Informer(client, labelled, settings=settings)
        self._leader = Informer(client, Lease.named(seat.ring, seat.namespace), settings=settings)
        self.informers = [self._members, self._leader]
        self._members.store.observers.append(self._on_member)
        self._leader.store.observers.append(self._on_leader)
        for informer in self.informers:
            informer.on_state.append(self._on_watches)
            informer.on_restore.append(lambda: self._events.put_nowait(m.Restored()))

    def post(self, event: m.Event) -> None:
        with suppress(RuntimeError):  # the thread has ended
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    async def watch(self) -> None:
        async with anyio.create_task_group() as tasks:
            for informer in self.informers:
                tasks.start_soon(informer.run)

    async def watching(self) -> None:
        while not self._members.readable:
            await self._members.changed()

    async def run(self) -> None:
        """Be a member until `Leave` has been posted and all is handed over."""
        ring = self._ring
        self._events.put_nowait(m.Tick())
        try:
            async with anyio.create_task_group() as requests:
                while ring.phase is not Phase.LEFT or ring.election.writing_since is not None:
                    event, now = await self._next_event(), time.monotonic()
                    for action in step(ring, event, now):
                        self._carry_out(action, requests.start_soon)
                    self._publish()
        finally:
            self._tenure.valid_until = 0.0

    async def _next_event(self) -> m.Event:
        if not self._events.empty():
            return self._events.get_nowait()
        now = time.monotonic()
        timer = self._loop.call_later(
            self._ring.wake_at(now) - now + 0.002, self._events.put_nowait, m.Tick()
        )
        try:
            return await self._events.get()
        finally:
            timer.cancel()

    def _carry_out(
        self, action: m.Action, start: Callable[[Callable[..., Coroutine[Any, Any, None]], Any], object]
    ) -> None:
        match action:
            case m.WriteLease():
                start(self._write, action)
            case m.DeleteLease(lease):
                start(self._delete, lease)
            case m.Extend(until):
                self._tenure.valid_until = until
            case m.Lapse(reason):
                log.warning("stopping all work until this replica has rejoined", reason=reason)
                self._tenure.valid_until, self._tenure = 0.0, Tenure()
                self._tell(action, self._tenure)
            case m.StartOver():
                for informer in self.informers:
                    for watcher in informer.watchers.values():
                        watcher.start_over()
                self._tell(action, self._tenure)
            case _:
                self._tell(action, self._tenure)

    def _publish(self) -> None:
        ring = self._ring
        if ring.election.leading_until and not self.status.leading_until:
            log.info("leading", ring=self.seat.ring)
        self.status = RingStatus(
            ring.membership.valid_until,
            ring.election.leading_until,
            len(ring.membership.live()),
            ring.settled,
            {name: ring.shares[name].active for name in ring.offers},
            self._problem(),
        )
        if not self._warned and any(map(ring.watches_differ, ring.offers)):
            self._warned = True
            log.warning(
                "replicas of one controller watch different namespaces or selectors, which overlap",
                cure="unless this is a rollout, give each Deployment its own --leader-election-id",
            )

    def _problem(self) -> str:
        unwritten = "" if self._ring.membership.valid_until else self._write_error
        return str(self._members.error or self._leader.error or unwritten)

    def _on_member(self, key: str, old: bytes | None, new: bytes | None) -> None:
        lease, listed_at = (
            Lease.decode(new or old or b""),
            self._members.watchers[self.seat.namespace].listed_at,
        )
        event = m.MemberSeen(lease, new is None, listed_at)
        if lease.name == self._ring.membership.name:
            # Ours proves that all before it has been seen, so of a list it must come last.
            self._loop.call_soon(self._events.put_nowait, event)
        else:
            self._events.put_nowait(event)

    def _on_leader(self, key: str, old: bytes | None, new: bytes | None) -> None:
        self._events.put_nowait(m.LeaderSeen(Lease.decode(new) if new else None))

    def _on_watches(self) -> None:
        self._events.put_nowait(m.LeaderWatched(self._leader.readable))
        self._publish()

    async def _write(self, write: m.WriteLease) -> None:
        landed, lease = False, write.held
        try:
            lease, landed, self._write_error = await self._send(write), True, ""
        except Conflict:
            # An earlier write landed though its reply was lost, somebody edited the Lease, or etcd was restored.
            with suppress(QuiesceError), anyio.move_on_after(self.seat.timing.retry):
                lease = await self._client.get(Lease, write.name, self.seat.namespace)
        except QuiesceError as error:
            if write.held and isinstance(error, NotFound):
                lease = None
            else:
                self._failed(error)
        self._events.put_nowait(m.Written(write.name, landed, lease))

    async def _send(self, write: m.WriteLease) -> Object:
        """Fields that others own are kept."""
        seat, now = self.seat, timestamp(micro=True)
        spec = {
            "holderIdentity": seat.identity,
            "leaseDurationSeconds": seat.timing.seconds,
            "renewTime": now,
        }
        spec |= write.spec | ({"acquireTime": now} if "leaseTransitions" in write.spec else {})
        metadata: dict[str, Any] = {
            "labels": {RING_LABEL: ring_label(seat.ring)},
            "annotations": write.annotations,
        }
        with anyio.move_on_after(seat.timing.deadline / 2):
            if write.held is None:
                return await self._client.create(
                    Lease.new(write.name, seat.namespace, metadata=metadata, spec=spec)
                )
            metadata["resourceVersion"] = write.held.resource_version
            return await self._client.patch(write.held, {"metadata": metadata, "spec": spec})
        raise Unreachable("the API server did not answer in time")

    async def _delete(self, lease: Object) -> None:
        options = {"preconditions": {"resourceVersion": lease.resource_version}}
        with suppress(QuiesceError), anyio.move_on_after(self.seat.timing.deadline / 2):
            await self._client.call("DELETE", Lease, lease.namespace, lease.name, options)

    def _failed(self, error: QuiesceError) -> None:
        self._errors.value += 1
        problem = f"cannot write a Lease in {self.seat.namespace}: {error}"
        if isinstance(error, Forbidden | NotFound):
            problem += ": check --leader-election-namespace, and grant what `quiesce rbac` prints"
        if not self._write_error:
            log.warning("lease write failed; retrying", error=problem)
        self._write_error = problem

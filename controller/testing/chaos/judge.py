"""The checks. They go by the API server's word: its objects, its watches and its audit log."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any

import anyio

from quiesce.controller.cache.informer import Informer
from quiesce.controller.errors import NotServed
from quiesce.controller.kinds.kind import Kind, as_kind
from quiesce.controller.testing.audit import Write
from quiesce.controller.testing.chaos.fleet import Fleet
from quiesce.controller.testing.chaos.ownership import Ownership, Stamp
from quiesce.controller.testing.chaos.plan import Report
from quiesce.controller.testing.chaos.waits import persist
from quiesce.controller.testing.chaos.workload import Workload
from quiesce.controller.testing.cluster import Cluster
from quiesce.controller.testing.waiting import eventually

STILL = 0.5
"""Seconds in which an event that is on its way to a replica arrives."""


class Judge:
    def __init__(self, cluster: Cluster, fleet: Fleet, workloads: Sequence[Workload], report: Report) -> None:
        self.ownership = Ownership()
        self._cluster = cluster
        self._fleet = fleet
        self._workloads = workloads
        self._report = report
        self._mark = 0
        self._watches = anyio.CancelScope()
        self._watch_lock = anyio.Lock()

    async def watch(self) -> None:
        """Show each workload every change of the kinds that it watches."""
        while True:
            async with self._watch_lock, anyio.create_task_group() as tasks:
                self._watches = tasks.cancel_scope
                for workload in self._workloads:
                    for kind in map(as_kind, workload.watched):
                        informer = Informer(self._cluster.client, kind)
                        informer.store.observers.append(partial(self._observe, workload, kind))
                        tasks.start_soon(informer.run)

    @asynccontextmanager
    async def looking_away(self) -> AsyncIterator[None]:
        """What a restore undoes is not the controllers' doing. After the block, the watches start from nothing."""
        self._watches.cancel()
        async with self._watch_lock:
            yield

    async def converged(self, patience: float) -> float:
        """Wait for the fault-free result, and for rest. Returns the seconds until the result was there."""
        started, right = time.monotonic(), 0.0

        async def check() -> bool:
            nonlocal right
            await anyio.sleep(0.2)
            await self._fleet.at_rest()
            mark, right = self._cluster.audit.mark(), time.monotonic()
            for workload in self._workloads:
                await persist(workload.verify, patience)
            await persist(self._no_stuck_finalizer, patience)
            await anyio.sleep(STILL)
            await self._fleet.at_rest()
            writes = self._writes(mark)
            assert not writes, f"the replicas keep writing: {_listed(writes)}"
            return True

        try:
            await eventually(check, patience)
        except AssertionError as error:
            raise AssertionError(f"not converged after {patience:g} s: {error}") from None
        return right - started

    async def quiet(self, patience: float) -> None:
        """Run every key again: nothing may be written."""
        mark = self._cluster.audit.mark()
        for member in self._fleet.members:
            await member.ask("/resync")
        await eventually(self._fleet.at_rest, patience)
        await anyio.sleep(STILL)
        if writes := self._writes(mark):
            self._report.violations.append(f"not quiet: {_listed(writes)}")

    def read_audit_log(self) -> None:
        """Judge the writes since the last call."""
        everybodys, self._mark = self._cluster.audit.read(self._mark)
        writes = self._theirs(everybodys)
        self._report.writes += len(writes)
        self._report.violations += self.ownership.judge(writes)
        self._report.late_writes = self.ownership.late
        for write in writes:
            if write.verb.startswith("delete") and write.code < 300 and not self._may_delete(write):
                self._report.violations.append(f"wrongly removed: {_listed([write])}")
        for workload in self._workloads:
            workload.released.clear()

    def _may_delete(self, write: Write) -> bool:
        at = datetime.fromisoformat(write.time).timestamp()
        return any(
            write.resource in each.disposable or each.released.get((write.resource, write.name), at) < at
            for each in self._workloads
        )

    async def _no_stuck_finalizer(self) -> None:
        for kind in {kind.gvk: kind for each in self._fleet.components for kind in each.kinds()}.values():
            with suppress(NotServed):
                for obj in await self._cluster.client.list(kind.metadata_only()):
                    assert not obj.deleting, f"stuck finalizer: {kind.kind} {obj.key} has {obj.finalizers}"

    def _observe(self, workload: Workload, kind: Kind[Any], key: str, *versions: bytes | None) -> None:
        try:
            workload.observe(key, *(raw and kind.decode(raw) for raw in versions))
        except AssertionError as error:
            self._report.violations.append(str(error))
        except Exception as error:  # an observer must not raise
            self._report.violations.append(f"{type(workload).__name__}.observe raised {error!r}")

    def _writes(self, mark: int) -> list[Write]:
        return self._theirs(self._cluster.audit.read(mark)[0])

    def _theirs(self, writes: list[Write]) -> list[Write]:
        return [w for w in writes if w.user == self._fleet.user and w.resource != "leases" and not w.dry_run]


def _listed(writes: list[Write]) -> str:
    def describe(write: Write) -> str:
        stamp = Stamp.read(write.user_agent)
        author = f" by {stamp.controller} in process {stamp.pid}" if stamp else ""
        return f"{write.verb} {write.resource} {write.name} ({write.code}){author} at {write.time}"

    return ", ".join(map(describe, writes[:3])) + f" and {len(writes) - 3} more" * (len(writes) > 3)

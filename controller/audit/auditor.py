"""Watches a cluster's resources, those that appear meanwhile too, and reports on them."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup

from quiesce.controller.api.client import Client
from quiesce.controller.api.discovery import Catalog
from quiesce.controller.audit import resources
from quiesce.controller.audit.churn import WINDOW
from quiesce.controller.audit.detector import Detector
from quiesce.controller.audit.findings import NotChecked, Report, grouped
from quiesce.controller.audit.watch import WatchedResource
from quiesce.controller.cache.discovered import explain
from quiesce.controller.errors import ConfigError, Forbidden, QuiesceError
from quiesce.controller.kinds.builtin import Namespace

REDISCOVER = 10.0
PATIENCE = 300.0
"""For the first lists. A resource that takes longer joins late."""


@dataclass(frozen=True)
class Coverage:
    resources: Sequence[str] = ()
    """As kubectl names them. Empty means every watchable kind but Secrets, Events and Leases."""
    namespaces: Sequence[str] = ()
    """Empty means all."""
    cluster_scoped: bool = True
    """Whether "every kind" includes those that have no namespace."""


class Auditor:
    def __init__(self, client: Client, coverage: Coverage, detector: Detector) -> None:
        self.coverage = coverage
        self._client = client
        self._detector = detector
        self._watches: dict[str, WatchedResource] = {}
        self._undiscovered: dict[str, QuiesceError] = {}
        self._started = time.monotonic()

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Start the watches. Raises if the server cannot be reached, or lacks what was named."""
        try:
            catalog = await self._client.discovery.catalog()
            await self._check_namespaces()
        except QuiesceError as error:
            raise explain(error, Namespace) from None
        versions = list(self._client.discovery.known.values())
        named = resources.named(self.coverage.resources, catalog, versions)
        async with anyio.create_task_group() as tasks:
            if named:
                self._start(tasks, named)
            else:
                self._follow(tasks, catalog)
                tasks.start_soon(self._rediscover, tasks)
            yield
            tasks.cancel_scope.cancel()

    async def begin(self) -> None:
        """Wait for the first lists, and start the clock."""
        await self.settle(PATIENCE)
        self._started = time.monotonic()

    async def settle(self, timeout: float) -> None:
        """Wait until every resource is watched, or has failed to be."""
        with anyio.move_on_after(timeout):
            while pending := next((each for each in self._watches.values() if not each.settled), None):
                with anyio.move_on_after(1):  # it may be stopped meanwhile
                    await pending.informer.changed()

    def expire(self) -> None:
        """Forget the faults and the gaps that are past."""
        now = time.monotonic()
        self._detector.expire(now)
        for watch in self._watches.values():
            if watch.gap_at < now - WINDOW:
                watch.gap = ""

    def report(self) -> Report:
        watches = sorted(self._watches.items())
        not_checked = [
            NotChecked(name, each.kind.kind, each.problem) for name, each in watches if each.problem
        ]
        not_checked += [
            NotChecked(api_version, "", f"its kinds could not be discovered: {error}")
            for api_version, error in sorted(self._undiscovered.items())
        ]
        findings, groups = grouped(self._detector.findings(time.time()))
        return Report(
            findings=findings,
            groups=groups,
            not_checked=not_checked,
            checked=[name for name, each in watches if not each.problem],
            namespaces=list(self.coverage.namespaces),
            objects=sum(len(each.informer.store.items) for _, each in watches),
            changes=self._detector.changes,
            seconds=round(time.monotonic() - self._started, 1),
            omitted=self._detector.omitted,
        )

    async def _check_namespaces(self) -> None:
        """A mistyped namespace is empty, and would pass as clean."""
        for name in self.coverage.namespaces:
            with suppress(Forbidden):
                if not await self._client.list(Namespace.named(name).metadata_only()):
                    raise ConfigError(f"there is no namespace {name!r}")

    async def _rediscover(self, tasks: TaskGroup) -> None:
        while True:
            await anyio.sleep(REDISCOVER)
            with suppress(QuiesceError):  # an outage shows in the watches
                self._follow(tasks, await self._client.discovery.catalog())

    def _follow(self, tasks: TaskGroup, catalog: Catalog) -> None:
        targets = resources.everything(catalog, self.coverage.cluster_scoped)
        served = {each.kind.gvk for each in targets}
        for name, watch in list(self._watches.items()):
            if watch.removed and watch.kind.gvk not in served and not watch.gap:
                self._watches.pop(name).stop()
        self._start(tasks, targets)
        watched = {each.kind.api_version for each in self._watches.values()}
        self._undiscovered = {name: error for name, error in catalog.failures.items() if name not in watched}

    def _start(self, tasks: TaskGroup, targets: Sequence[resources.Target]) -> None:
        for target in targets:
            if target.name not in self._watches:
                watch = WatchedResource(self._client, target, self.coverage.namespaces, self._detector)
                self._watches[target.name] = watch
                tasks.start_soon(watch.run)

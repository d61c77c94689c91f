"""Watching and writing the ring's Leases."""

import asyncio
import time
from typing import Any

import anyio

from quiesce.controller.api.client import Client
from quiesce.controller.cache.informer import Informer
from quiesce.controller.coordination.records import RING_LABEL, Timing, ring_label
from quiesce.controller.errors import Conflict, Forbidden, NotFound, QuiesceError, Unreachable
from quiesce.controller.kinds.builtin import Lease
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import Object
from quiesce.controller.kinds.units import timestamp
from quiesce.controller.logs import log
from quiesce.metrics import definitions as metrics


class Alarm:
    """Lets a loop sleep until a time, or until there is news."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, until: float) -> None:
        timer = asyncio.get_running_loop().call_later(max(0.002, until - time.monotonic()), self.ring)
        try:
            await self._rung.wait()
        finally:
            timer.cancel()
            self._rung.clear()


class Leases:
    """The Leases of one ring, on a client of their own: renewals never queue behind other requests."""

    def __init__(self, client: Client, namespace: str, ring: str, identity: str, timing: Timing) -> None:
        self.client = client
        self.namespace = namespace
        self.ring = ring
        self.identity = identity
        self.timing = timing
        self.error: str = ""
        """Why the last write failed, if it did."""

    def informer(self, kind: Kind[Object]) -> Informer:
        # A live ring renews every retry period, so silence shows a dead connection early.
        return Informer(self.client, kind, idle=self.timing.deadline)

    async def write(
        self, name: str, held: Object | None, spec: dict[str, Any], annotations: dict[str, str]
    ) -> Object:
        """Create the Lease, or patch it if it is still as `held`. Fields that others own are kept."""
        spec = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.timing.seconds,
            "renewTime": timestamp(micro=True),
            **spec,
        }
        metadata: dict[str, Any] = {"labels": {RING_LABEL: ring_label(self.ring)}, "annotations": annotations}
        try:
            with anyio.move_on_after(self.timing.deadline / 2):
                if held is None:
                    lease = await self.client.create(
                        Lease.new(name, self.namespace, metadata=metadata, spec=spec)
                    )
                else:
                    metadata["resourceVersion"] = held.resource_version
                    lease = await self.client.patch(held, {"metadata": metadata, "spec": spec})
                self.error = ""
                return lease
            raise Unreachable("the API server did not answer in time")
        except Conflict:
            raise
        except QuiesceError as error:
            if not (held and isinstance(error, NotFound)):
                self._failed(error)
            raise

    def _failed(self, error: QuiesceError) -> None:
        self.client.registry.series(metrics.LEASE_ERRORS).value += 1
        problem = f"cannot write a Lease in {self.namespace}: {error}"
        if isinstance(error, Forbidden | NotFound):
            problem += ": check --leader-election-namespace, and grant what `quiesce rbac` prints"
        if not self.error:
            log.warning("lease write failed; retrying", error=problem)
        self.error = problem

"""SystemConfiguration's figures: `python -m bench.systemconfig [reviews] [storage] [migrate]`."""

import asyncio
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import yaml

from bench.commands import command_cpu
from bench.meter import Meter, hardware
from quiesce.controller import manifest_of
from quiesce.controller.demo.systemconfig import COMPUTES_PER_NODE, large_system
from quiesce.controller.reconcilers.systemconfig import conversion
from quiesce.controller.reconcilers.systemconfig.controllers import systemconfig, webhooks
from quiesce.controller.reconcilers.systemconfig.resources import GROUP, Storage, SystemConfiguration
from quiesce.controller.testing import Cluster, ControlPlane, Replica, eventually

SIZES = {4: 1000, 704: 40, 2400: 15}
"""Storage nodes, and how often to repeat a review. The largest is about what etcd can store."""


@asynccontextmanager
async def running() -> AsyncIterator[tuple[Cluster, Replica]]:
    with ControlPlane() as plane:
        async with Cluster.on(plane) as cluster:
            await cluster.install(systemconfig)
            replica = cluster.spawn("--controllers", "systemconfig")
            await eventually(replica.ready)
            yield cluster, replica


def reviews_of(storage_nodes: int) -> dict[str, tuple[str, dict[str, Any]]]:
    new = manifest_of(large_system(storage_nodes))
    old = manifest_of(conversion.to_v1alpha1(large_system(storage_nodes)))

    def converting(obj: dict[str, Any], version: str) -> tuple[str, dict[str, Any]]:
        request = {"uid": "1", "desiredAPIVersion": f"{GROUP}/{version}", "objects": [obj]}
        return "/convert", {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "ConversionReview",
            "request": request,
        }

    kind = {"group": GROUP, "version": "v1alpha7", "kind": new["kind"]}
    update = {"uid": "1", "operation": "UPDATE", "kind": kind, "object": new, "oldObject": new}
    admission = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": update}
    return {
        "validate an update": (webhooks.path("validate"), admission),
        "to v1alpha1": converting(new, "v1alpha1"),
        "from v1alpha1": converting(old, "v1alpha7"),
        "to v1alpha2": converting(new, "v1alpha2"),
        "to v1alpha6": converting(new, "v1alpha6"),
    }


async def reviews() -> None:
    """A replica's CPU for each review, over HTTPS on one connection."""
    async with running() as (_, replica), aiohttp.ClientSession() as session:
        process, headers = Meter(replica.pid), {"Content-Type": "application/json"}

        async def send(path: str, body: bytes) -> None:
            url = f"https://{replica.webhook_address}{path}"
            async with session.post(url, data=body, headers=headers, ssl=False) as reply:
                answer = await reply.read()
            assert b'"allowed":true' in answer or b'"Success"' in answer, answer[:300]

        for storage_nodes, repeats in SIZES.items():
            for name, (path, review) in reviews_of(storage_nodes).items():
                await send(path, body := msgspec.json.encode(review))
                before = process.cpu()
                for _ in range(repeats):
                    await send(path, body)
                cost = 1000 * (process.cpu() - before) / repeats
                print(f"{storage_nodes * COMPUTES_PER_NODE:7,} computes, {name}: {cost:.2f} ms")


async def storage(updates: int = 20) -> None:
    """A replica's CPU to make a system's Storage objects, and for each status that a driver then writes."""
    async with running() as (cluster, replica):
        process = Meter(replica.pid)
        for storage_nodes in SIZES:
            place, before = await cluster.new_namespace(), await process.settled()
            await cluster.client.create(large_system(storage_nodes, place))

            async def ready(place: str = place) -> bool:
                await asyncio.sleep(0.5)
                live = await cluster.client.get(SystemConfiguration, "default", place)
                return bool(live and live.status and live.status.ready)

            await eventually(ready, 90)
            made, storages = await process.settled(), await cluster.client.list(Storage, place)
            for number in range(updates):
                status = {"status": {"capacity": number}}
                await cluster.client.patch(storages[number % storage_nodes], status, subresource="status")
                await asyncio.sleep(0.05 + storage_nodes / 10_000)  # so that no two share a reconcile
            print(
                f"{storage_nodes:5,} storage nodes: {made - before:.2f} s to become ready, "
                f"{1000 * (process.cpu() - made) / updates:.1f} ms for a Storage's change"
            )


async def migrate() -> None:
    """The whole command's CPU, from a v1alpha1 manifest in YAML."""
    with tempfile.TemporaryDirectory() as folder:
        for storage_nodes in SIZES:
            old = manifest_of(conversion.to_v1alpha1(large_system(storage_nodes)))
            Path(folder, "old.yaml").write_text(yaml.dump(old, Dumper=yaml.CSafeDumper))
            cost = command_cpu(folder, "systemconfig", "migrate", "old.yaml", runs=3)
            print(f"{storage_nodes * COMPUTES_PER_NODE:7,} computes, migrate: {cost:.2f} s")


if __name__ == "__main__":
    print(hardware())
    parts = {part.__name__: part for part in (reviews, storage, migrate)}
    for name in sys.argv[1:] or parts:
        asyncio.run(parts[name]())
        print(f"load {os.getloadavg()[0]:.1f}")

"""Whether `quiesce audit` keeps up with a busy cluster, and in how much memory.

A small machine's API server cannot take 1,000 writes a second, but it can deliver them. So the objects are
put straight into its etcd, and the audit lists and watches them through the real API server.
"""

import argparse
import base64
import itertools
import random
import sys
import time
import uuid
from collections.abc import Iterable
from typing import Any

import aiohttp
import anyio
import msgspec
import psutil
from prometheus_client.parser import text_string_to_metric_families

from bench.meter import Meter, hardware
from quiesce.controller import ConfigMap, Object, Pod, timestamp
from quiesce.controller.testing import Cluster, ControlPlane, eventually
from quiesce.controller.testing.processes import Process, free_port
from quiesce.controller.testing.replica import Scrape

BATCH = 20
FAULTS = 10
"""Objects with a planted fight, which take a tenth of a percent of the changes each."""


async def sample(cluster: Cluster, kind: str, containers: int) -> Object:
    """An object as the API server stores it, with its defaults and `managedFields`."""
    if kind == "configmaps":
        data = {f"key-{number}": "x" * 100 for number in range(10)}
        return await cluster.client.create(ConfigMap.new("sample", cluster.namespace, data=data))
    env = [{"name": f"SETTING_{number}", "value": "x" * 20} for number in range(5)]
    container = {"image": "example.com/web:1", "env": env}
    spec = {"containers": [container | {"name": f"web-{number}"} for number in range(containers)]}
    pod = await cluster.client.create(Pod.new("sample", cluster.namespace, spec=spec))
    types = ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    conditions = [{"type": each, "status": "True", "lastTransitionTime": timestamp()} for each in types]
    return await cluster.client.patch(pod, {"status": {"conditions": conditions}}, subresource="status")


class Writer:
    def __init__(
        self, session: aiohttp.ClientSession, plane: ControlPlane, kind: str, template: Object, noise: int
    ) -> None:
        flags = psutil.Process(plane.processes["etcd"].pid).cmdline()
        self._url = next(flag for flag in flags if flag.startswith("--listen-client-urls")).partition("=")[2]
        self._session = session
        self._prefix = f"/registry/{kind}/{template.namespace}/"
        self._template = template
        self._noise = noise
        del template["metadata"]["resourceVersion"]

    async def put(self, versions: Iterable[tuple[int, str]]) -> None:
        """Store each numbered object, with that text in the field that changes."""
        operations = [{"requestPut": self._entry(number, text)} for number, text in versions]
        async with self._session.post(f"{self._url}/v3/kv/txn", json={"success": operations}) as reply:
            reply.raise_for_status()

    def _entry(self, number: int, text: str) -> dict[str, str]:
        obj, name = self._template, f"object-{number}"
        rng = random.Random(number)
        uid, noise = uuid.UUID(bytes=rng.randbytes(16)), base64.b64encode(rng.randbytes(self._noise * 3 // 4))
        obj["metadata"] |= {"name": name, "uid": str(uid), "annotations": {"noise": noise.decode()}}
        if "data" in obj:
            obj["data"]["key-0"] = text
        else:
            obj["status"]["conditions"][1]["message"] = text
        key, value = (self._prefix + name).encode(), msgspec.json.encode(obj)
        return {"key": base64.b64encode(key).decode(), "value": base64.b64encode(value).decode()}


class Audit:
    """The command, with `--serve`, on every kind in every namespace."""

    def __init__(self, session: aiohttp.ClientSession, plane: ControlPlane) -> None:
        self._session, self._address = session, f"127.0.0.1:{free_port()}"
        flags = [
            "-A",
            "--serve",
            f"--metrics-bind-address={self._address}",
            f"--kubeconfig={plane.kubeconfig}",
        ]
        command = [sys.executable, "-m", "quiesce.controller.cli", "audit", *flags]
        self.process = Process(command, plane.folder / "audit-command.log")
        self._meter = Meter(self.process.pid)

    def watching(self) -> bool:
        if self.process.exit_code is not None:
            raise RuntimeError(self.process.output)
        return "Watching" in self.process.output

    async def total(self, metric: str) -> int:
        async with self._session.get(f"http://{self._address}/metrics") as reply:
            families = text_string_to_metric_families(await reply.text())
        return int(Scrape(each for family in families for each in family.samples).total(metric))

    @property
    def cpu(self) -> float:
        return self._meter.cpu()

    @property
    def megabytes(self) -> float:
        return self._meter.megabytes("VmRSS")

    @property
    def peak(self) -> float:
        return self._meter.megabytes()


async def churn(writer: Writer, audit: Audit, options: argparse.Namespace) -> None:
    ordinary = itertools.cycle(range(FAULTS, options.objects))
    began, cpu, sent = time.monotonic(), audit.cpu, 0

    def change(serial: int) -> tuple[int, str]:
        if serial % 1000 < FAULTS:
            return serial % 1000, "ab"[serial // 1000 % 2]
        return next(ordinary), f"change {serial}"

    async def behind() -> int:
        return sent - await audit.total("quiesce_watch_events_total")

    async def caught_up() -> bool:
        return await behind() <= 0

    print("seconds  changes  behind  RSS (MB)")
    while sent < options.seconds * options.rate:
        await anyio.sleep(max(0, began + sent / options.rate - time.monotonic()))
        await writer.put(map(change, range(sent, sent + BATCH)))
        sent += BATCH
        if sent % (10 * options.rate) < BATCH:
            print(
                f"{time.monotonic() - began:7.0f} {sent:8} {await behind():7} {audit.megabytes:9.1f}",
                flush=True,
            )
    ended = time.monotonic()
    await eventually(caught_up)
    print(
        f"{sent / (ended - began):,.0f} changes a second; caught up {time.monotonic() - ended:.2f} s after the last"
    )
    print(f"{(audit.cpu - cpu) / sent * 1e6:.0f} µs of CPU a change; at most {audit.peak:.0f} MB")
    print(f"{await audit.total('quiesce_audit_findings')} findings, of {FAULTS} planted")


async def measure(plane: ControlPlane, options: argparse.Namespace) -> None:
    async with Cluster.on(plane) as cluster, aiohttp.ClientSession() as session:
        template = await sample(cluster, options.kind, options.containers)
        writer = Writer(session, plane, options.kind, template, options.noise)
        for first in range(0, options.objects, 100):
            await writer.put((number, "new") for number in range(first, min(first + 100, options.objects)))
        kind: Any = ConfigMap if options.kind == "configmaps" else Pod
        await eventually(lambda: cluster.client.list(kind.named(f"object-{options.objects - 1}")))

        audit = Audit(session, plane)
        try:
            await eventually(audit.watching, 300)
            size = len(msgspec.json.encode(template))
            print(
                f"{options.objects:,} {options.kind} of {size:,} bytes: listed with {audit.cpu:.1f} s of CPU, ",
                end="",
            )
            print(f"in {audit.megabytes:.0f} MB")
            await churn(writer, audit, options)
        finally:
            audit.process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=["configmaps", "pods"], default="configmaps")
    parser.add_argument("--objects", type=int, default=50_000)
    parser.add_argument("--containers", type=int, default=1, help="in each Pod")
    parser.add_argument("--noise", type=int, default=500, help="bytes of random text in each object")
    parser.add_argument("--rate", type=int, default=1000, help="changes a second")
    parser.add_argument("--seconds", type=int, default=130)
    options = parser.parse_args()
    print(hardware())
    with ControlPlane() as plane:
        anyio.run(measure, plane, options)


if __name__ == "__main__":
    main()

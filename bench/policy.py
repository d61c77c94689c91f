"""The policy controller's figures: `python -m bench.policy [matcher] [dryrun] [drift] [change]`."""

import asyncio
import gc
import json
import os
import random
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import structlog

from bench.commands import command_cpu
from bench.meter import Meter, hardware, percentile
from quiesce.controller import ConfigMap, Context, Controller, Kind, Object, kind_of, to_yaml
from quiesce.controller.reconcilers.policy.controllers import policies
from quiesce.controller.reconcilers.policy.matcher import Matcher
from quiesce.controller.reconcilers.policy.model import API_VERSION
from quiesce.controller.testing import Cluster, ControlPlane, Replica, eventually

Policy = Kind(API_VERSION, "ConfigurationPolicy")
Role = Kind("rbac.authorization.k8s.io/v1", "Role")
VERBS = ["get", "list", "watch", "create", "update"]
RULES = [{"apiGroups": [""], "resources": [name], "verbs": VERBS[:3]} for name in ("pods", "services")]

NAMES = {
    "plain": "",
    "templated": "{{ .ObjectName | lower }}",
    "with a lookup": '{{ (lookup "rbac.authorization.k8s.io/v1" "Role" "default" .ObjectName).metadata.name }}',
}

# For each shape: the live item, and what the definition asks of it.
SHAPES: dict[str, Callable[[int], tuple[Any, Any]]] = {
    "environment variables": lambda n: ({"name": f"V{n}", "value": f"x{n}"},) * 2,
    "RBAC rules": lambda n: (
        {"apiGroups": [f"g{n % 7}"], "resources": [f"r{n}", f"r{n}/status"], "verbs": VERBS[n % 3 :]},
        {"apiGroups": [f"g{n % 7}"], "resources": [f"r{n}/status", f"r{n}"], "verbs": VERBS[:2:-1]},
    ),
    "containers": lambda n: (
        {
            "name": f"c{n}",
            "ports": [{"port": 80, "tcp": True}, {"port": n}],
            "resources": {"limits": {"cpu": "500m"}},
        },
        {"name": f"c{n}", "ports": [{"port": n}, {"port": 80}], "resources": {"limits": {"cpu": "0.5"}}},
    ),
    "no field tells them apart": lambda n: (
        ({"a": f"{n % 10}", "b": f"{n // 10 % 10}", "c": f"{n // 100}"},) * 2
    ),
    "first fit goes wrong": lambda n: (
        {"effect": "NoSchedule", "key": f"k{n}"},
        {"effect": "NoSchedule"} if n % 2 else {"key": f"k{n}"},
    ),
}


def policy(name: str, namespace: str, *definitions: Object, **options: Any) -> Object:
    templates = [{"complianceType": "musthave", "objectDefinition": each, **options} for each in definitions]
    parent = {"apiVersion": API_VERSION, "kind": "Policy", "name": name, "uid": "0"}
    spec = {"remediationAction": "enforce", "object-templates": templates}
    return Policy.new(name, namespace, metadata={"ownerReferences": [parent]}, spec=spec)


async def matcher() -> None:
    def measure(shape: str, size: int) -> float:
        live, wanted = json.loads(json.dumps(list(zip(*map(SHAPES[shape], range(size)), strict=True))))
        random.Random(size).shuffle(wanted)
        assert Matcher().matches(wanted, live)
        timer = timeit.Timer(lambda: Matcher().matches(wanted, live), gc.enable, time.process_time)
        return 1000 * statistics.median(timer.repeat(7, 1))

    for shape in SHAPES:
        print(
            f"matcher, {shape}: {measure(shape, 1000):.1f} ms for 1,000, {measure(shape, 10_000):.0f} for 10,000"
        )


async def dryrun() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count, runs in ((3, 9), (1000, 3), (10_000, 3)):
            roles = (
                Role.new(f"role-{n}", "default", rules=RULES[: 2 if n % 10 else 1]) for n in range(count)
            )
            Path(folder, "input.yaml").write_text("---\n".join(map(to_yaml, roles)))
            for label, name in NAMES.items():
                wanted = policy("bench", "default", Role.new(name, "default", rules=RULES), objectSelector={})
                Path(folder, "policy.yaml").write_text(to_yaml(wanted))
                arguments = "policy", "dryrun", "-p", "policy.yaml", "input.yaml"
                cost = command_cpu(folder, *arguments, runs=runs, exit_code=2)
                print(f"dryrun, {label}, {count:,} objects: {cost:.2f} s of CPU")


@asynccontextmanager
async def own_cluster() -> AsyncIterator[Cluster]:
    with ControlPlane() as plane:
        async with Cluster.on(plane) as cluster:
            await cluster.install(policies)
            yield cluster


async def started(cluster: Cluster, count: int) -> tuple[Replica, Meter]:
    """A replica, once `count` policies are compliant."""
    replica = cluster.spawn("--controllers", "policy")

    async def compliant() -> bool:
        await asyncio.sleep(0.5)
        states = [
            each.value for each in await replica.metrics() if each.name == "cluster_policy_governance_info"
        ]
        return states == [0] * count

    await eventually(compliant, 150)
    return replica, Meter(replica.pid)


class Vandal:
    """Breaks objects, and learns of their repair from watches of its own."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._waiting: dict[str, tuple[str, Any, int, asyncio.Event]] = {}

    @asynccontextmanager
    async def watching(self) -> AsyncIterator["Vandal"]:
        observers = [Controller(f"see-{kind.plural}", kind) for kind in (ConfigMap, Role)]
        for observer in observers:
            observer.reconcile(self._see)
        async with self._cluster.run(*observers, namespaces=(), leader_election_id="vandal") as manager:
            await eventually(lambda: manager.idle)
            yield self

    async def _see(self, obj: Object, _: Context) -> None:
        if obj.key in self._waiting:
            field, right, version, repaired = self._waiting[obj.key]
            if obj[field] == right and int(obj.resource_version) > version:
                repaired.set()

    async def strike(self, obj: Object) -> float:
        """Seconds from sending the change until the watch shows it undone."""
        field, broken = ("data", {"mode": "drifted"}) if "data" in obj else ("rules", RULES[:1])
        live, repaired = (
            await self._cluster.client.get(kind_of(obj), obj.name, obj.namespace),
            asyncio.Event(),
        )
        assert live
        self._waiting[obj.key] = field, obj[field], int(live.resource_version), repaired
        sent = time.perf_counter()
        await self._cluster.client.patch(obj, {field: broken})
        await repaired.wait()
        return time.perf_counter() - sent


async def drift(count: int = 1000, each: int = 10, samples: int = 500, rate: float = 10) -> None:
    async with own_cluster() as cluster:
        place = cluster.namespace
        objects = [
            Role.new(f"o{n}", place, rules=RULES)
            if n % 2
            else ConfigMap.new(f"o{n}", place, data={"mode": "safe"})
            for n in range(count * each)
        ]
        await cluster.create_all(objects)
        await cluster.create_all(
            policy(f"p{n}", place, *objects[n * each : (n + 1) * each]) for n in range(count)
        )
        _, process = await started(cluster, count)
        at_start, memory = process.cpu(), process.megabytes()
        print(
            f"{count:,} policies over {len(objects):,} objects: {at_start:.1f} s of CPU to start, {memory:.0f} MB"
        )
        async with Vandal(cluster).watching() as vandal:
            before, repairs = process.cpu(), []
            for obj in random.Random(0).sample(objects, samples):
                repairs.append(asyncio.create_task(vandal.strike(obj)))
                await asyncio.sleep(1 / rate)
            waits = [1000 * taken for taken in await asyncio.gather(*repairs)]
        print(
            f"drift, {samples} at {rate:g}/s: "
            f"p50 {percentile(waits, 0.5):.0f} ms, p99 {percentile(waits, 0.99):.0f} ms; "
            f"{1000 * (process.cpu() - before) / samples:.1f} ms of CPU each"
        )


async def change(samples: int = 200, repairs: int = 5) -> None:
    async with own_cluster() as cluster:
        for size in (50, 500, 5000):
            place = await cluster.new_namespace()
            objects = [ConfigMap.new(f"o{n}", place, data={"mode": "safe"}) for n in range(size)]
            await cluster.create_all(objects)
            wanted = ConfigMap.new("", place, data={"mode": "safe"})
            watching = await cluster.client.create(policy("all", place, wanted, objectSelector={}))
            replica, process = await started(cluster, 1)
            before, rng = process.cpu(), random.Random(size)
            for number in range(samples):
                await cluster.client.patch(rng.choice(objects), {"metadata": {"labels": {"n": str(number)}}})
                await asyncio.sleep(0.02)  # so that no two share a reconcile
            harmless, waits = process.cpu() - before, []
            async with Vandal(cluster).watching() as vandal:
                before = process.cpu()
                await asyncio.sleep(pause := 0.1 + size / 700)  # as long as a status may take to be stored
                idle, before = process.cpu() - before, process.cpu()
                for obj in rng.sample(objects, repairs):
                    waits.append(await vandal.strike(obj))
                    await asyncio.sleep(pause)
                repair = (process.cpu() - before) / repairs - idle
            print(
                f"one policy over {size:,} objects: {1000 * harmless / samples:.2f} ms of CPU for a harmless change; "
                f"drift is repaired in {1000 * statistics.median(waits):.0f} ms, "
                f"and reported for {1000 * repair:.0f} ms of CPU"
            )
            replica.stop()
            await cluster.client.delete(watching)


if __name__ == "__main__":
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    print(hardware())
    parts = {part.__name__: part for part in (matcher, dryrun, drift, change)}
    for name in sys.argv[1:] or parts:
        asyncio.run(parts[name]())
        print(f"load {os.getloadavg()[0]:.1f}")

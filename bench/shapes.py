"""One replica that caches and reconciles objects of other shapes and numbers, and then has to list again."""

import random
from collections.abc import Callable
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import uvloop

from bench.job import do_all
from bench.meter import Meter, hardware
from quiesce.controller import ConfigMap, Kind, Object, Pod, Resource, resource
from quiesce.controller.testing import Cluster, ControlPlane, Replica, eventually

READER = Path(__file__).with_name("controllers") / "reader.py"
SIBLINGS = READER.with_name("siblings.py")
rng = random.Random(0)


@resource("bench.example.com/v1")
class Inventory(Resource):
    spec: dict[str, Any]


def config_map(name: str) -> Object:
    return ConfigMap.new(name, "default", data={"text": rng.randbytes(500).hex()})


def pod(name: str) -> Object:
    def container(name: str) -> dict[str, Any]:
        return {
            "name": name,
            "image": f"example.com/{name}:1.2.3",
            "env": [{"name": f"SETTING_{number}", "value": rng.randbytes(8).hex()} for number in range(12)],
            "ports": [{"containerPort": 8080, "name": name}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": 8080}},
            "volumeMounts": [{"name": "settings", "mountPath": "/etc/settings"}],
        }

    spec = {
        "containers": [container("app"), container("proxy")],
        "volumes": [{"name": "settings", "configMap": {"name": "a"}}],
    }
    labels = {"app": "web", "instance": f"{name[:-1]}x"}  # ten to an instance
    return Pod.new(name, "default", metadata={"labels": labels}, spec=spec)


def inventory(name: str) -> Object:
    nodes = [{"name": rng.randbytes(12).hex(), "index": number} for number in range(10_500)]
    return Kind("bench.example.com/v1", "Inventory").new(name, "default", spec={"nodes": nodes})


async def reconciled(replica: Replica, meter: Meter, count: int) -> float:
    while True:  # a scrape costs CPU too, so ask only when it rests
        cpu = await meter.settled()
        if (await replica.metrics()).total("controller_runtime_reconcile_total") >= count:
            return cpu


async def measure(
    cluster: Cluster, make: Callable[[str], Object], have: int, count: int, events: int, source: Path = READER
) -> None:
    await cluster.create_all(make(f"o-{number}") for number in range(have, count))
    sample = await cluster.client.patch(make("o-0"), {})
    env = {"BENCH_KIND": f"{sample['apiVersion']} {sample['kind']}"}
    replica = cluster.spawn(source, "-n", "default", env=env)
    meter = Meter(replica.pid)
    start, rss = await reconciled(replica, meter, count), meter.megabytes()

    run = rng.random()

    def touch(turn: int) -> Any:
        target = Kind(sample["apiVersion"], sample["kind"]).new(f"o-{turn % count}", "default")
        return cluster.client.patch(target, {"metadata": {"annotations": {"turn": f"{run}-{turn}"}}})

    before = await meter.settled()
    await do_all(range(events), touch)
    per_event = (await meter.settled() - before) / events * 1e6

    # A member that dies leaves no versions behind, so the survivor lists everything again.
    (identity,) = [record["identity"] for record in replica.logs("starting")]
    doomed = cluster.spawn(source, "-n", "default", env=env)
    await eventually(lambda: doomed.logs("partitions moved"), 300)
    doomed.kill()
    mark = cluster.audit.mark()
    await eventually(lambda: replica.logs("partitions moved")[-1]["owned"] == 128, 300)
    await meter.settled()
    renewals = [w.time for w in cluster.audit.writes(mark, leases=True) if w.name.endswith(identity[-12:])]
    gap = max(
        (datetime.fromisoformat(b) - datetime.fromisoformat(a)).total_seconds() for a, b in pairwise(renewals)
    )
    size = len(str(sample)) / 1000
    how = ", each listing its ten by label" * (source == SIBLINGS)
    print(
        f"| {count:,} {sample['kind']} of {size:.1f} kB{how} | {start:.2f} | {rss:.0f} | {per_event:,.0f} "
        f"| {meter.megabytes():.0f} | {gap:.2f} |",
        flush=True,
    )
    replica.stop()


async def main(plane: ControlPlane) -> None:
    print(
        "| Objects | CPU to start, s | Peak RSS, MB | CPU per change, µs "
        "| Peak after a relist, MB | Longest renewal gap, s |"
    )
    print("|---|---|---|---|---|---|")
    async with Cluster.on(plane) as cluster:
        await cluster.install(Inventory)
        for have, count in pairwise([0, 100, 10_000, 100_000]):
            await measure(cluster, config_map, have, count, 2000)
        for have, count in pairwise([0, 1000, 10_000]):
            await measure(cluster, pod, have, count, 500, SIBLINGS)
        await measure(cluster, pod, 10_000, 10_000, 2000)
        await measure(cluster, inventory, 0, 100, 50)
    print(hardware())


if __name__ == "__main__":
    with ControlPlane() as control_plane:
        uvloop.run(main(control_plane))

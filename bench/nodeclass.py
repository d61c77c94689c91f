"""What an unchanged refresh costs a replica: calls to AWS, CPU, and writes.

The local AWS shuffles every reply. A replica's refreshes are counted by the statuses that it compared.
"""

import argparse
import asyncio
from typing import NamedTuple

from bench.job import do_all
from bench.meter import Meter, hardware
from quiesce.controller.coordination.partitions import PARTITIONS
from quiesce.controller.demo.nodeclass import CLUSTER, DISCOVERY_TAG, node_class, server_version
from quiesce.controller.demo.nodeclass.aws import LocalAWS
from quiesce.controller.reconcilers.nodeclass.controllers import nodeclass
from quiesce.controller.testing import Cluster, ControlPlane, Replica, eventually

PATIENCE = 170


class Case(NamedTuple):
    objects: int
    replicas: int = 1
    selectors: int = 1
    """Different sets of subnet and security group selectors among the objects."""


class Reading(NamedTuple):
    calls: float
    compared: float
    written: float
    cpu: float


async def at_rest(replica: Replica, compared: float = 0) -> Reading:
    """A reading between two refreshes, once the replica has skipped this many writes."""

    async def read() -> Reading | None:
        metrics = await replica.metrics()
        reading = Reading(
            metrics.total("quiesce_aws_requests_total"),
            metrics.total("quiesce_writes_total", outcome="skipped"),
            metrics.total("quiesce_writes_total", outcome="changed"),
            Meter(replica.pid).cpu(),
        )
        busy = metrics.total("workqueue_depth") + metrics.total("controller_runtime_active_workers")
        return reading if reading.compared >= compared and not busy else None

    return await eventually(read, PATIENCE)


async def measure(cluster: Cluster, aws: LocalAWS, case: Case, refresh: float, refreshes: int) -> None:
    arguments = ["--controllers=nodeclass", f"--nodeclass-refresh={refresh}s"]
    replicas = [cluster.spawn(*arguments, env=aws.env) for _ in range(case.replicas)]

    async def balanced() -> bool:
        scrapes = [await replica.metrics() for replica in replicas]
        shares = [each.total("quiesce_partitions_owned", controller="nodeclass") for each in scrapes]
        return sum(shares) == PARTITIONS and max(shares) - min(shares) <= 1

    async def resolved() -> bool:
        return sum([(await at_rest(replica)).written for replica in replicas]) >= case.objects

    async def watch(replica: Replica) -> str:
        owned = (await at_rest(replica)).written
        before = await at_rest(replica, 2 * owned)
        await asyncio.sleep(refresh * refreshes)  # a scrape costs CPU too
        after = await at_rest(replica)
        compared, cpu = after.compared - before.compared, after.cpu - before.cpu
        rounds, memory = compared / owned, Meter(replica.pid).megabytes("VmRSS")
        return (
            f"{owned:,.0f} | {(after.calls - before.calls) / rounds:.1f} | {cpu / rounds * 1e3:.0f} ms"
            f" | {cpu / compared * 1e6:,.0f} µs | {memory:.0f} MB"
        )

    await eventually(balanced, PATIENCE)
    sent = len(aws.calls)
    await cluster.create_all(
        node_class(f"nodes-{number}", f"{CLUSTER}-{number % case.selectors}")
        for number in range(case.objects)
    )
    await eventually(resolved, PATIENCE)
    mark = cluster.audit.mark()
    rows = await asyncio.gather(*map(watch, replicas))
    writes = len(cluster.audit.writes(mark))
    counted = sum([(await at_rest(replica)).calls for replica in replicas])
    for replica in replicas:
        replica.stop()
    for row in rows:
        print(f"| {case.objects:,} | {case.selectors} | {case.replicas} | {row} | {writes} |", flush=True)
    print(f"  (in all, the replicas counted {counted:.0f} calls and the local AWS {len(aws.calls) - sent})")
    await do_all(await cluster.client.list(nodeclass.kind), cluster.client.delete)


async def main(cases: list[Case], refresh: float, refreshes: int) -> None:
    print(hardware())
    print("| Objects | Selectors | Replicas | Owned | AWS calls | CPU | CPU per object | RSS | Writes |")
    with ControlPlane() as plane, LocalAWS() as aws:
        async with Cluster.on(plane) as cluster:
            await cluster.install(nodeclass)
            aws.release("bottlerocket@latest", await server_version(cluster))
            for number in range(max(case.selectors for case in cases)):
                tags = {DISCOVERY_TAG: f"{CLUSTER}-{number}"}
                for zone in "abc":
                    aws.add_subnet(tags, zone)
                for role in ("nodes", "ingress"):
                    aws.add_security_group(f"{role}-{number}", tags)
            for case in cases:
                await measure(cluster, aws, case, refresh, refreshes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        type=lambda text: Case(*map(int, text.split(","))),
        default=[Case(1), Case(1000), Case(1000, replicas=2), Case(1000, selectors=20)],
        metavar="OBJECTS[,REPLICAS[,SELECTORS]]",
    )
    parser.add_argument("--refresh", type=float, default=2, help="seconds")
    parser.add_argument("--refreshes", type=int, default=5)
    options = parser.parse_args()
    asyncio.run(main(options.cases, options.refresh, options.refreshes))

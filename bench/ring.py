"""How throughput grows with replicas, and how long a hand-off takes. Default settings, real processes."""

import signal
import tempfile
import time
from datetime import datetime
from pathlib import Path

import anyio
import uvloop

from bench.commands import command_cpu
from bench.meter import Meter, hardware
from quiesce.controller import ConfigMap, Secret
from quiesce.controller.coordination.partitions import PARTITIONS
from quiesce.controller.testing import Cluster, ControlPlane, Replica, eventually

WAITER = Path(__file__).with_name("controllers") / "waiter.py"
KEYS = 4000
TRIALS = 3


async def balanced(replicas: list[Replica]) -> float:
    """Wait for even shares that add up, and return when the last of them was taken, by the replicas' logs."""

    def check() -> list[str] | None:
        moves = [(each.logs("partitions moved") or [{"owned": 0}])[-1] for each in replicas]
        shares = [move["owned"] for move in moves]
        return (
            [m["timestamp"] for m in moves]
            if sum(shares) == PARTITIONS and max(shares) - min(shares) <= 1
            else None
        )

    return datetime.fromisoformat(max(await eventually(check, 120))).timestamp()


async def drained(replicas: list[Replica]) -> None:
    for replica in replicas:
        while (scrape := await replica.metrics()).total("workqueue_depth") or scrape.total(
            "controller_runtime_active_workers"
        ):
            await anyio.sleep(min(1.0, max(0.02, scrape.total("workqueue_depth") / 200)))


async def throughput(cluster: Cluster, replicas: list[Replica]) -> float:
    await balanced(replicas)
    await drained(replicas)
    meters = [Meter(replica.pid) for replica in replicas]
    before, started = [meter.cpu() for meter in meters], time.monotonic()
    epoch = await cluster.client.apply(Secret.new("epoch", cluster.namespace))
    await anyio.sleep(1)
    await drained(replicas)
    rate = KEYS / (time.monotonic() - started)
    each = ", ".join(
        f"{m.cpu() - cpu:.2f} s and {m.megabytes():.0f} MB" for m, cpu in zip(meters, before, strict=True)
    )
    print(f"{len(replicas)} replicas: {rate:.0f} reconciles/s; CPU and peak RSS of each: {each}", flush=True)
    await cluster.client.delete(epoch)
    return rate


async def hand_offs(cluster: Cluster, replicas: list[Replica], ending: signal.Signals) -> None:
    times = []
    for _ in range(TRIALS):
        await balanced(replicas)
        leaders = [each for each in replicas if (await each.metrics()).total("leader_election_master_status")]
        replicas.remove(leaders[0])
        sent = time.time()
        leaders[0].signal(ending)
        times.append(await balanced(replicas) - sent)
        replicas.append(cluster.spawn(WAITER, "-n", cluster.namespace))
    print(
        f"{ending.name} of the leader until all is owned again: {', '.join(f'{t:.2f}' for t in times)} s",
        flush=True,
    )


async def main(plane: ControlPlane) -> None:
    async with Cluster.on(plane) as cluster:
        await cluster.create_all(ConfigMap.new(f"item-{number}", cluster.namespace) for number in range(KEYS))
        replicas = [cluster.spawn(WAITER, "-n", cluster.namespace)]
        one = await throughput(cluster, replicas)
        replicas += [cluster.spawn(WAITER, "-n", cluster.namespace) for _ in range(4)]
        print(f"five replicas do {await throughput(cluster, replicas) / one:.2f} times the work of one")
        with tempfile.TemporaryDirectory() as folder:
            cost = command_cpu(folder, "shards", f"--kubeconfig={plane.kubeconfig}", runs=7)
        print(f"quiesce shards: {cost:.2f} s of CPU")
        for ending in (signal.SIGTERM, signal.SIGKILL):
            await hand_offs(cluster, replicas, ending)
    print(hardware())


if __name__ == "__main__":
    with ControlPlane() as control_plane:
        uvloop.run(main(control_plane))

"""Real processes that join, stop, freeze and are killed."""

import asyncio
import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from quiesce.controller import ConfigMap, Kind, Lease
from quiesce.controller.coordination.partitions import PARTITIONS
from quiesce.controller.testing import eventually
from quiesce.metrics.definitions import PARTITIONS_OWNED
from tests.controller.support import config_map, controller

WITNESS = Path(__file__).with_name("witness.py")
KEYS = [f"key-{number}" for number in range(60)]


@pytest.fixture
async def spawn(cluster, tmp_path):
    for key in KEYS:
        await config_map(cluster, key, wanted="0")

    def spawn(lease="4s", **env):
        arguments = WITNESS, "-n", cluster.namespace, "--lease-duration", lease
        return cluster.spawn(*arguments, env={"WITNESS_FOLDER": str(tmp_path), **env})

    return spawn


async def balanced(*replicas):
    async def check():
        scrapes = [await replica.metrics() for replica in replicas]
        shares = [scrape.total("quiesce_partitions_owned") for scrape in scrapes]
        leaders = [
            r for r, m in zip(replicas, scrapes, strict=True) if m.total("leader_election_master_status")
        ]
        assert sum(shares) == PARTITIONS and max(shares) - min(shares) <= 1 and len(leaders) == 1
        return leaders[0]

    return await eventually(check)


async def converged(cluster, *replicas):
    async def check():
        found = await cluster.client.list(ConfigMap, cluster.namespace)
        assert [each.name for each in found if each["data"].get("seen") != each["data"]["wanted"]] == []
        for scrape in [await replica.metrics() for replica in replicas]:
            assert scrape.total("workqueue_depth") + scrape.total("controller_runtime_active_workers") == 0
        return True

    await eventually(check)


async def test_no_key_has_two_owners_and_no_change_is_missed(cluster, spawn, tmp_path):
    async def churn(rng):
        for turn in range(10**6):
            await cluster.client.patch(
                ConfigMap.new(rng.choice(KEYS), cluster.namespace), {"data": {"wanted": str(turn)}}
            )
            await asyncio.sleep(0.005)

    changes = asyncio.create_task(churn(random.Random(1)))
    replicas = [spawn(), spawn()]
    await balanced(*replicas)
    replicas.append(spawn())
    leader = await balanced(*replicas)
    replicas.remove(leader)
    assert await asyncio.to_thread(leader.stop) == 0
    replicas.append(spawn())
    leader = await balanced(*replicas)
    replicas.remove(leader)
    leader.kill()
    changes.cancel()  # what it missed while dying must be found with no further event
    await balanced(*replicas)
    await converged(cluster, *replicas)
    assert not (tmp_path / "overlap").exists()

    async def pruned():
        return len(await cluster.client.list(Lease, cluster.namespace)) == 3

    await eventually(pruned)


async def test_a_restart_of_every_replica_and_a_rebalance_write_nothing(cluster, spawn):
    # No test could outwait this lease, so each hand-off here is a clean one.
    replicas = [spawn("1h"), spawn("1h")]
    await balanced(*replicas)
    await converged(cluster, *replicas)
    mark = cluster.audit.mark()
    assert [await asyncio.to_thread(replica.stop) for replica in replicas] == [0, 0]
    replicas = [spawn("1h") for _ in range(3)]
    await balanced(*replicas)
    await converged(cluster, *replicas)
    assert sum(
        [(await r.metrics()).total("quiesce_writes_total", outcome="skipped") for r in replicas]
    ) >= len(KEYS)
    assert cluster.audit.writes(mark) == [] and cluster.audit.writes(mark, leases=True)

    command = [sys.executable, "-m", "quiesce.controller.cli", "shards", "-n", cluster.namespace]
    command += ["--kubeconfig", cluster.control_plane.kubeconfig]
    (ring,) = json.loads(subprocess.check_output([*command, "-o", "json"]))["rings"]
    assert sorted(member["partitions"]["witness"] for member in ring["members"]) == [42, 43, 43]
    assert f"led by {ring['leader']}" in subprocess.check_output(command, text=True)


async def test_a_frozen_replica_handles_nothing_that_it_lost(cluster, spawn):
    frozen, other = spawn(WITNESS_UNLOCKED="1"), spawn(WITNESS_UNLOCKED="1")
    await balanced(frozen, other)
    await converged(cluster, frozen, other)
    changed = (await frozen.metrics()).total("quiesce_writes_total", outcome="changed")
    frozen.signal(signal.SIGSTOP)
    for wanted in ("stale", "fresh"):
        for key in KEYS:
            await config_map(cluster, key, wanted=wanted)
    await balanced(other)
    await converged(cluster, other)
    mark = cluster.audit.mark()
    frozen.signal(signal.SIGCONT)
    await eventually(lambda: frozen.logs("stopping all work"))
    await balanced(frozen, other)
    await converged(cluster, frozen, other)
    assert (await frozen.metrics()).total("quiesce_writes_total", outcome="changed") == changed
    assert cluster.audit.writes(mark) == []


async def test_kinds_that_an_object_makes_up_do_not_spoil_the_hand_off(cluster):
    async def reconcile(obj, ctx):
        for kind in obj["data"]["kinds"].split():
            await ctx.reader().follow(Kind("v1", kind))

    def owned(manager):
        return manager.registry.total(PARTITIONS_OWNED)

    reader = controller(reconcile, ConfigMap)
    kinds = " ".join(f"X{number:0490}" for number in range(600))  # more than a Lease's annotations may hold
    await config_map(cluster, "a", kinds=kinds)
    with capture_logs() as logs:
        async with cluster.run(reader) as first:
            await eventually(lambda: any(each["event"].startswith("cannot watch") for each in logs))
            async with cluster.run(reader) as second:
                await eventually(lambda: owned(first) == owned(second) == PARTITIONS // 2)
    assert not [each for each in logs if "too long" in str(each.get("error")).lower()]

import sys
from argparse import Namespace as Arguments

import anyio
import pytest

from bench import compare, job
from quiesce.controller import ConfigMap, Namespace
from quiesce.controller.api import transport
from quiesce.controller.api.connections import Connection
from quiesce.controller.testing import Cluster, ControlPlane, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the meter reads /proc")


@pytest.mark.parametrize("rival", [[], ["root-ca-certificate-publisher-controller"]], ids=["bare", "as kind"])
async def test_on_somebodys_cluster_it_touches_only_what_it_made_and_removes_it(rival, tmp_path, monkeypatch):
    for count in ("BURST_EVENTS", "PACED_EVENTS", "REPAIRS"):
        monkeypatch.setattr(job, count, 5)

    async def settled(meter):  # a loaded machine may never look settled, and no figure is judged here
        return meter.cpu()

    monkeypatch.setattr(job.Meter, "settled", settled)
    with ControlPlane(rival) as plane:
        async with Cluster.on(plane) as cluster:
            await eventually(lambda: not rival or cluster.client.get(ConfigMap, job.NAME, cluster.namespace))
            size = {"namespaces": 50, "others": 100, "rounds": 1, "limit": 120}
            arguments = Arguments(contenders="quiesce", kubeconfig=plane.kubeconfig, **size)
            mark = cluster.audit.mark()
            rounds, notes = await compare.run(arguments, plane.kubeconfig, tmp_path)
            made = await cluster.client.list(Namespace, labels=job.RUN_LABEL)
            assert len(made) == 50 and all(each.deleting for each in made)
            assert await cluster.client.list(job.ClusterRole, labels=job.RUN_LABEL) == []
            landed = [w for w in cluster.audit.writes(mark, user=None) if w.code < 300 and w.user != "other"]
            assert [w for w in landed if not (w.namespace + w.name).startswith("quiesce-bench-")] == []
    assert ("repair_us" in rounds["quiesce"][0], len(notes)) == (not rival, len(rival))
    assert "Peak RSS" in compare.table(rounds)


async def test_the_watch_that_times_repairs_never_pauses(cluster, tmp_path, monkeypatch):
    pauses, waits = [], []
    monkeypatch.setattr(job, "REPAIRS", 30)
    monkeypatch.setattr(transport, "BATCH_RATE", 0)
    monkeypatch.setattr(Connection, "batch_reads", lambda _, seconds: pauses.append(seconds))
    timed = job.Job(cluster.client, tmp_path, namespaces=1, others=0, guest=False)
    timed._namespaces = [cluster.namespace]
    published, delete = ConfigMap.new(job.NAME, cluster.namespace), cluster.client.delete

    async def delete_and_repair(obj):
        await delete(obj)
        await cluster.client.create(published)

    await cluster.client.apply(published)
    monkeypatch.setattr(cluster.client, "delete", delete_and_repair)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(timed._published.run)
        await eventually(lambda: timed._published.store.items)
        await timed._break_things(waits)
        tasks.cancel_scope.cancel()
    assert (len(waits), pauses) == (30, [])

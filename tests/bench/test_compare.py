import sys
from dataclasses import replace

import pytest

from bench import compare, figures
from bench.contenders import ROOT, Quiesce
from bench.job import Settings
from bench.jobs import ca
from bench.jobs.pods import CountPods
from bench.jobs.sites import RunSites
from bench.meter import Meter
from bench.witness import Witness
from quiesce.controller import ConfigMap, Namespace, key_of
from quiesce.controller.api import transport
from quiesce.controller.api.connections import Connection
from quiesce.controller.testing import Cluster, ControlPlane, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the meter reads /proc")

TINY = Settings(size=0.002, events=15)


@pytest.fixture(autouse=True)
def never_waits_for_rest(monkeypatch):
    async def settled(meter):  # a loaded machine may never look settled, and no time is judged here
        return meter.cpu()

    monkeypatch.setattr(Meter, "settled", settled)


@pytest.mark.parametrize("rival", [[], ["root-ca-certificate-publisher-controller"]], ids=["bare", "as kind"])
async def test_on_somebodys_cluster_it_touches_only_what_it_made_and_removes_it(rival):
    with ControlPlane(rival) as plane:
        async with Cluster.on(plane) as cluster:
            await eventually(lambda: not rival or cluster.client.get(ConfigMap, ca.NAME, cluster.namespace))
            mark = cluster.audit.mark()
            result = await compare.run(ca.PublishCA, ["quiesce"], 1, TINY, plane.kubeconfig)
            made = await cluster.client.list(Namespace, labels=ca.RUN_LABEL)
            assert len(made) == 4 and all(each.deleting for each in made)
            assert await cluster.client.list(ca.ClusterRole, labels=ca.RUN_LABEL) == []
            landed = [w for w in cluster.audit.writes(mark, user=None) if w.code < 300 and w.user != "other"]
            assert [w for w in landed if not (w.namespace + w.name).startswith("quiesce-bench-")] == []
    assert (result.has("repair_us"), len(result.notes)) == (not rival, len(rival))
    assert "Peak RSS" in figures.table(result)


async def test_another_checkout_runs_its_own_program_as_the_baseline(tmp_path):
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "examples").mkdir()
    mark = tmp_path / "it ran"
    (tmp_path / ca.PUBLISHER).write_text((ROOT / ca.PUBLISHER).read_text() + f"Path({str(mark)!r}).touch()\n")
    result = await compare.run(ca.PublishCA, [], 1, replace(TINY, baseline=tmp_path))
    assert list(result.rounds) == ["baseline"] and mark.exists(), result.notes


async def test_the_watch_that_times_repairs_never_pauses(cluster, monkeypatch):
    pauses = []
    monkeypatch.setattr(transport, "BATCH_RATE", 0.001)
    monkeypatch.setattr(Connection, "batch_reads", lambda _, seconds: pauses.append(seconds))
    published, delete = ConfigMap.new(ca.NAME, cluster.namespace), cluster.client.delete

    async def delete_and_repair(obj):
        await delete(obj)
        await cluster.client.create(published)

    await cluster.client.apply(published)
    monkeypatch.setattr(cluster.client, "delete", delete_and_repair)
    async with Witness(cluster.client, ConfigMap.named(ca.NAME)).watching() as witness:
        for _ in range(30):
            await witness.delete_and_await(key_of(ca.NAME, cluster.namespace))
    assert pauses == []


async def test_the_pods_job_runs_without_go_and_says_so(monkeypatch):
    monkeypatch.setattr(compare.shutil, "which", lambda _: None)
    result = await compare.run(CountPods, ["quiesce", "go"], 1, TINY)
    assert (list(result.rounds), result.failed) == (["quiesce"], False), result.notes
    assert "Go is not installed" in figures.table(result)


async def test_an_operator_that_cuts_a_corner_gets_no_figures(tmp_path, monkeypatch):
    honest = (ROOT / "bench/controllers/sites.py").read_text()
    (cheat := tmp_path / "cheat.py").write_text(honest.replace('"memory": "256Mi"', '"memory": "1Gi"'))
    monkeypatch.setitem(RunSites.contenders, "quiesce", Quiesce(str(cheat)))
    result = await compare.run(RunSites, ["quiesce", "quiesce-typed"], 1, TINY)
    assert (list(result.rounds), result.failed) == (["quiesce-typed"], True), result.notes
    assert "the Deployment of team-0/site-" in result.notes[-1]
    assert result.values("quiesce-typed", "restart_writes") == [0]
    assert result.values("quiesce-typed", "restart_reads") > [0]


def test_the_table_gives_go_over_ours_and_marks_the_targets_that_are_met(tmp_path):
    ours = [{"rss_mb": each, "event_us": 50, "restart_writes": 0, "restart_reads": 9} for each in (9, 10, 30)]
    result = figures.Result("A job", 10, {"quiesce": ours, "go": [{"rss_mb": 120, "event_us": 75}]})
    assert figures.table(result).splitlines()[2:] == [
        "| Measure | quiesce | go | Go ÷ quiesce | Target |",
        "| --- | --- | --- | --- | --- |",
        "| Peak RSS, MB | 10 (9 to 30) | 120 | **12.00** | 10 |",
        "| CPU per watch event, µs | 50 (50 to 50) | 75 | 1.50 | 2 |",
        "| Writes + reads for a restart | 0 + 9 |  |  |  |",
    ]
    figures.plot([result], tmp_path / "bench.png")
    assert (tmp_path / "bench.png").read_bytes().startswith(b"\x89PNG")

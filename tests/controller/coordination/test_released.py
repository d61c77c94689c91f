"""The released code and today's, side by side: one ring, one writer, and no write for the upgrade's sake."""

import asyncio
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from quiesce.controller import ConfigMap, Kind, ObjectMeta
from quiesce.controller.reconcilers.systemconfig.controllers import systemconfig
from quiesce.controller.testing import eventually
from tests.controller.coordination.sites import Site, SiteSpec
from tests.controller.coordination.test_replicas import balanced

RELEASED = "8d47c98"
ROOT = Path(__file__).parents[3]
SITES = Path(__file__).with_name("sites.py")
DWS = "dataworkflowservices.github.io"
Storage = Kind(f"{DWS}/v1alpha7", "Storage")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder for `PYTHONPATH` that holds the released source."""
    if subprocess.run(["git", "cat-file", "-e", f"{RELEASED}^{{commit}}"], cwd=ROOT).returncode:
        pytest.skip(f"the released commit {RELEASED} is not in this clone: run `git fetch --unshallow`")
    folder = tmp_path_factory.mktemp("released")
    parts = ["controller", "queues", "metrics"]
    archive = subprocess.check_output(["git", "archive", "--prefix=quiesce/", RELEASED, *parts], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    for part in parts:
        command = [sys.executable, "-c", f"import quiesce.{part} as part; print(part.__file__)"]
        found = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(folder)}, text=True)
        assert Path(found).is_relative_to(folder)
    return folder


class Load:
    """Creates, changes and deletes Sites, and counts the writes that this calls for.

    A Site changes only once its last change is done. So no two changes merge, and the count is exact.
    """

    def __init__(self, cluster):
        self.client, self.namespace = cluster.client, cluster.namespace
        self.needed = Counter()
        self.stopping = False

    async def create(self, names):
        for name in names:
            await self.client.create(
                Site(SiteSpec(1), metadata=ObjectMeta(name=name, namespace=self.namespace))
            )
            self.needed.update((resource, name) for resource in ("sites", "configmaps", "sites/status"))

    async def delete(self, names):
        for name in names:
            await self.client.delete(await self.client.get(Site, name, self.namespace))
            self.needed["sites", name] += 1

        async def gone():
            return not {site.name for site in await self.client.list(Site, self.namespace)} & set(names)

        await eventually(gone)

    async def keep_changing(self, names, rng):
        while not self.stopping:
            site = await self.client.get(Site, rng.choice(names), self.namespace)
            if site.status and site.status.revision == site.spec.revision:
                await self.client.patch(site, {"spec": {"revision": site.spec.revision + 1}})
                self.needed.update((resource, site.name) for resource in ("configmaps", "sites/status"))
            await asyncio.sleep(0.01)

    async def done(self, names):
        sites = {each.name: each for each in await self.client.list(Site, self.namespace)}
        children = {each.name: each for each in await self.client.list(ConfigMap, self.namespace)}
        for site in map(sites.get, names):
            assert site.status and site.status.revision == site.spec.revision, site.name
            assert site.name in children and site.finalizers == ["released.example.com/cleanup"], site.name
            assert children[site.name]["data"] == {"revision": str(site.spec.revision), "replicas": "1"}
            assert [owner["uid"] for owner in children[site.name].metadata["ownerReferences"]] == [site.uid]
        return True


@pytest.mark.parametrize("explicit", [False, True], ids=["default flags", "explicit election id"])
async def test_a_rolling_update_and_its_rollback_keep_one_writer_and_write_nothing_needless(
    cluster, released, tmp_path, explicit
):
    # Even the default case shortens the lease, or its kill would take 15 s.
    flags = ["--leader-election-id", "sites", "--namespace", cluster.namespace] if explicit else []
    kubeconfig = cluster.control_plane.kubeconfig_for(namespace=cluster.namespace)
    replicas = []

    def spawn(old):
        env = {"WITNESS_FOLDER": str(tmp_path), "QUIESCE_LEADER_ELECTION_NAMESPACE": ""}
        env |= {"PYTHONPATH": str(released)} if old else {}
        replicas.append(
            cluster.spawn(SITES, "--lease-duration", "4s", *flags, kubeconfig=kubeconfig, env=env)
        )
        return replicas[-1]

    async def working(replica, old):
        async def wrote():
            await replica.ready()  # raises if it has ended
            return (await replica.metrics()).total("quiesce_writes_total", outcome="changed")

        await eventually(wrote)
        await balanced(*replicas)  # two rings would have two leaders, and each partition twice
        files = (tmp_path / f"{replica.pid}.source").read_text().splitlines()
        assert {Path(file).is_relative_to(released) for file in files} == {old}

    async def replace_oldest(old, kill=False):
        await working(spawn(old), old)
        leaving = replicas.pop(0)
        if kill:
            leaving.kill()
        else:
            assert await asyncio.to_thread(leaving.stop) == 0
        await balanced(*replicas)

    busy, still, of_old, of_new = (
        [f"{group}-{number}" for number in range(count)]
        for group, count in {"busy": 30, "still": 12, "old": 4, "new": 4}.items()
    )
    await cluster.install(Site)
    load, mark = Load(cluster), cluster.audit.mark()
    await load.create(busy + still + of_old)
    changes = asyncio.create_task(load.keep_changing(busy, random.Random(1)))
    try:
        for replica in [spawn(old=True), spawn(old=True)]:
            await working(replica, old=True)
        await eventually(lambda: load.done(still + of_old))

        # Each kill leaves a survivor of the other version to wait out the Lease.
        await replace_oldest(old=False)
        await replace_oldest(old=False, kill=explicit)
        await load.delete(of_old)
        await load.create(of_new)
        await eventually(lambda: load.done(of_new))

        await replace_oldest(old=True)
        await replace_oldest(old=True, kill=not explicit)
        await load.delete(of_new)
    finally:
        load.stopping = True
        await changes
    await eventually(lambda: load.done(busy + still))
    assert [await asyncio.to_thread(replica.stop) for replica in replicas] == [0, 0]

    assert not (tmp_path / "overlap").exists()
    assert {each.stem for each in tmp_path.glob("*.cleaned")} == {*of_old, *of_new}
    # A request that a kill cuts short is logged as a server error, whether or not it landed.
    writes = [each for each in cluster.audit.writes(mark) if each.namespace == cluster.namespace]
    assert Counter((each.resource, each.name) for each in writes if each.code < 500) - load.needed == {}
    assert len(writes) >= load.needed.total()


async def test_storages_of_the_released_systemconfig_get_no_write_until_a_type_changes(cluster, released):
    client, names = cluster.client, ["adopted", "applied", "patched", "plain"]

    async def configure(node_type):
        spec = {"storageNodes": [{"name": name, "type": node_type} for name in names]}
        await client.apply(config.new("default", cluster.namespace, spec=spec))

    async def ready():
        await replica.ready()  # raises if it has ended
        return (await client.get(config, "default", cluster.namespace)).at("status", "ready")

    config = Kind(f"{DWS}/v1alpha7", "SystemConfiguration")
    disabled = {"state": "Disabled"}
    await cluster.install(systemconfig)
    await client.create(
        Storage.new("adopted", cluster.namespace, metadata={"labels": {"rack": "7"}}, spec=disabled)
    )
    await configure("Rabbit")
    flags = "--controllers", "systemconfig", "--namespace", cluster.namespace, "--webhook-bind-address", "0"
    replica = cluster.spawn(*flags, env={"PYTHONPATH": str(released)})
    await eventually(ready)
    assert await asyncio.to_thread(replica.stop) == 0
    await client.patch(Storage.new("patched", cluster.namespace), {"spec": disabled})
    await client.apply(
        Storage.new("applied", cluster.namespace, spec=disabled), field_manager="administrator"
    )
    before = await client.list(Storage, cluster.namespace)
    assert [each["spec"]["state"] for each in before] == ["Disabled", "Disabled", "Disabled", "Enabled"]

    mark = cluster.audit.mark()
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
        assert cluster.audit.writes(mark) == []
        await configure("Hare")
        await cluster.converged(manager)
    for old, new in zip(before, await client.list(Storage, cluster.namespace), strict=True):
        assert new.labels == old.labels | {f"{DWS}/storage": "Hare"}
        assert (new.uid, new.generation, new["spec"]) == (old.uid, old.generation, old["spec"])
        assert new.metadata["ownerReferences"] == old.metadata["ownerReferences"]

    mark = cluster.audit.mark()
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
    assert cluster.audit.writes(mark) == []

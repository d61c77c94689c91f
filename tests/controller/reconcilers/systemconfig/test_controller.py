import pytest

from quiesce.controller import Kind, ObjectMeta, manifest_of, read_manifests
from quiesce.controller.demo.systemconfig import large_system
from quiesce.controller.reconcilers.systemconfig import plan
from quiesce.controller.reconcilers.systemconfig.controllers import FINALIZER, systemconfig
from quiesce.controller.reconcilers.systemconfig.resources import (
    GROUP,
    ComputeAccess,
    ComputeNode,
    Storage,
    StorageNode,
    SystemConfiguration,
    SystemSpec,
)
from quiesce.controller.testing import eventually

RawStorage = Kind(f"{GROUP}/v1alpha7", "Storage")


@pytest.fixture(params=["ours", "upstream"])
async def cluster(cluster, request):
    ours = request.param == "ours"
    await cluster.install(systemconfig if ours else request.getfixturevalue("upstream") / "dws" / "crds")
    return cluster


async def configure(cluster, *nodes, name="default"):
    nodes = [StorageNode(node, "Rabbit") if isinstance(node, str) else node for node in nodes]
    meta = ObjectMeta(name=name, namespace=cluster.namespace)
    return await cluster.client.apply(SystemConfiguration(SystemSpec(nodes), metadata=meta))


async def storages(cluster):
    return {each.name: each for each in await cluster.client.list(RawStorage, cluster.namespace)}


async def status(cluster, name="default"):
    return (await cluster.client.get(SystemConfiguration, name, cluster.namespace)).status


def test_the_compute_list_is_derived_in_written_order():
    nodes = [
        StorageNode("s", "Rabbit", [ComputeAccess("c", 4), ComputeAccess("a", 0)]),
        StorageNode("t", "Rabbit"),
    ]
    assert SystemSpec(nodes, [ComputeNode("b"), ComputeNode("a")]).computes() == ["c", "a", "b", "a"]


async def test_each_node_gets_a_labelled_storage_in_any_namespace_and_it_becomes_ready(cluster):
    config = await configure(cluster, "a", "b")
    await cluster.assert_quiet(systemconfig)

    found = await storages(cluster)
    assert found.keys() == {"a", "b"}
    assert found["a"]["spec"] == {"state": "Enabled", "mode": "Live"}
    assert found["a"].labels == {
        f"{GROUP}/storage": "Rabbit",
        f"{GROUP}/owner.kind": "SystemConfiguration",
        f"{GROUP}/owner.name": "default",
        f"{GROUP}/owner.namespace": cluster.namespace,
        f"{GROUP}/owner.uid": config.uid,
    }
    (owner,) = found["a"].metadata["ownerReferences"]
    assert (owner["uid"], owner["controller"]) == (config.uid, True)
    live = await cluster.client.get(SystemConfiguration, "default", cluster.namespace)
    assert (live.finalizers, live.status.ready, live.status.error) == ([FINALIZER], True, None)


async def test_an_existing_storage_keeps_its_spec_and_other_labels(cluster):
    labels = {"labels": {"rack": "7"}}
    await cluster.client.create(
        RawStorage.new("a", cluster.namespace, metadata=labels, spec={"state": "Disabled"})
    )
    await configure(cluster, "a")
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
        await configure(cluster, StorageNode("a", "Hare"))
        await cluster.converged(manager)
    storage = (await storages(cluster))["a"]
    assert storage["spec"]["state"] == "Disabled"
    assert (storage.labels["rack"], storage.labels[f"{GROUP}/storage"]) == ("7", "Hare")


async def test_a_removed_node_loses_its_storage_and_a_deleted_storage_comes_back(cluster):
    await cluster.client.create(RawStorage.new("not-ours", cluster.namespace, spec={}))
    await configure(cluster, "a", "b")
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
        before = await storages(cluster)
        await configure(cluster, "a")
        await cluster.client.delete(before["a"])
        await cluster.converged(manager)
    after = await storages(cluster)
    assert after.keys() == {"a", "not-ours"}
    assert after["a"].uid != before["a"].uid


@pytest.mark.parametrize("cluster", ["ours"], indirect=True)
async def test_one_storages_change_costs_work_for_that_storage_alone(cluster, monkeypatch):
    await configure(cluster, "a", "b", "c")
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
        found, seen = await storages(cluster), set()
        monkeypatch.setattr(plan, "unfit", lambda name, _: seen.add(name))
        await cluster.client.patch(found["a"], {"metadata": {"finalizers": ["x.io/hold"]}})
        await cluster.client.delete(found["a"])
        await cluster.converged(manager)
        await cluster.client.patch(found["b"], {"metadata": {"labels": None, "ownerReferences": None}})
        await cluster.converged(manager)
        assert (await storages(cluster))["b"].labels == found["b"].labels
        assert not (await status(cluster)).ready  # `a` is still going

        await cluster.client.patch(found["a"], {"metadata": {"finalizers": None}})
        await cluster.converged(manager)
    assert ((await status(cluster)).ready, seen) == (True, {"a", "b"})


async def test_bad_nodes_block_no_other_and_show_in_status_until_they_are_mended(cluster):
    await configure(cluster, "Bad_Name", "a/b", StorageNode("typed", "not a label"), "good")
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
        assert (await storages(cluster)).keys() == {"good"}
        failed = await status(cluster)
        assert (failed.ready, failed.error.type, failed.error.severity) == (False, "Internal", "Minor")
        assert all(f"Storage {name}:" in failed.error.debug_message for name in ("Bad_Name", "a/b", "typed"))

        await configure(cluster, "good")
        await cluster.converged(manager)
        assert ((mended := await status(cluster)).ready, mended.error) == (True, None)


async def test_a_bad_node_causes_no_writes_once_it_is_reported(cluster):
    await configure(cluster, "Bad_Name", StorageNode("typed", "not a label"), "good")
    await cluster.assert_quiet(systemconfig)


async def test_ready_is_left_to_a_storage_driver(cluster):
    config = await configure(cluster, "a")
    await cluster.client.patch(config, {"metadata": {"finalizers": [plan.DRIVER_FINALIZER]}})
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
        assert ((await status(cluster)).ready, (await storages(cluster)).keys()) == (False, {"a"})
        await cluster.client.patch(config, {"status": {"ready": True}}, subresource="status")
        await configure(cluster, "a", "Bad_Name")
        await cluster.converged(manager)
    reported = await status(cluster)
    assert (reported.ready, "Bad_Name" in reported.error.debug_message) == (True, True)


async def test_a_storage_of_another_configuration_is_left_to_it(cluster):
    first = await configure(cluster, "shared")
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
        await configure(cluster, "shared", "own", name="second")
        await cluster.converged(manager)
    assert (await storages(cluster))["shared"].labels[f"{GROUP}/owner.uid"] == first.uid
    assert "belongs to SystemConfiguration default" in (await status(cluster, "second")).error.debug_message


async def test_deletion_waits_until_every_storage_has_gone(cluster):
    config = await configure(cluster, "a", "b")
    async with cluster.run(systemconfig) as manager:
        await cluster.converged(manager)
        held = await cluster.client.patch(
            (await storages(cluster))["a"], {"metadata": {"finalizers": ["x.io/hold"]}}
        )
        await cluster.client.delete(config)
        await cluster.converged(manager)
        assert (await storages(cluster)).keys() == {"a"}
        assert await cluster.client.get(SystemConfiguration, "default", cluster.namespace)

        await cluster.client.patch(held, {"metadata": {"finalizers": None}})
        await cluster.converged(manager)
        assert await cluster.client.list(SystemConfiguration, cluster.namespace) == []


async def test_upstreams_samples_become_ready_and_keep_their_spec(cluster, upstream):
    async with cluster.run(systemconfig, namespaces=()):
        for file in sorted((upstream / "dws" / "samples").glob("v1alpha7-*.yaml")):
            (sample,) = read_manifests(file)
            sample["metadata"]["namespace"] = namespace = await cluster.new_namespace()
            await cluster.client.create(sample)

            async def ready(namespace=namespace):
                live = await cluster.client.get(SystemConfiguration, "default", namespace)
                return live.status and live.status.ready and live

            live = await eventually(ready)
            assert live.spec.ports_cooldown_in_seconds == sample["spec"].get("portsCooldownInSeconds", 60)
            names = [each.name for each in await cluster.client.list(Storage, namespace)]
            assert names == sorted(node["name"] for node in sample["spec"]["storageNodes"])


@pytest.mark.parametrize("cluster", ["ours"], indirect=True)
async def test_a_system_too_large_for_an_annotation_needs_none(cluster):
    system = large_system(2, cluster.namespace)
    system.spec.external_compute_nodes = [ComputeNode(f"external-{n:06}") for n in range(11_232)]
    await cluster.client.apply(manifest_of(system))
    await cluster.assert_quiet(systemconfig)
    live = await cluster.client.get(SystemConfiguration, "default", cluster.namespace)
    assert (len(live.spec.computes()), live.status.ready, live.annotations) == (11_264, True, {})
    await cluster.client.delete(await cluster.client.patch(live, {"metadata": {"finalizers": None}}))

"""What a child's owner reference may and may not do to objects that others made."""

import asyncio

import pytest
from structlog.testing import capture_logs

import quiesce.controller as api
from quiesce.controller import ConfigMap, Deployment, Event, Kind, NotFound, Secret, owner_reference
from quiesce.controller.testing import Cluster, ControlPlane, eventually
from quiesce.metrics import definitions as metrics
from tests.controller.support import Widget, config_map, controller, outcomes, reconciling, widget
from tests.controller.writes.test_apply import deployment

Anchor = Kind("v1", "ServiceAccount")


@pytest.fixture(autouse=True)
async def widgets(cluster):
    await cluster.install(Widget)


@pytest.fixture(scope="module")
def collecting():
    with ControlPlane() as plane:

        async def install():
            async with Cluster.on(plane) as cluster:
                await cluster.install(Widget)

        asyncio.run(install())
        plane.start_controller_manager(["garbage-collector-controller"])
        yield plane


def owners(obj):
    return [each["name"] for each in obj.at("metadata", "ownerReferences", default=())]


async def warnings(cluster):
    events = await cluster.client.list(Event, cluster.namespace)
    return {each["regarding"]["name"]: each["note"] for each in events if each["type"] == "Warning"}


@pytest.mark.parametrize("kind", [Secret, Secret.where(labels="app")], ids=["whole", "narrowed"])
async def test_a_users_own_object_is_not_taken_for_a_child(cluster, kind):
    async def reconcile(obj, ctx):
        child = Secret.new("db", metadata={"labels": {"app": "x"}}, stringData={"password": "ours"})
        await ctx.apply(child, owned=True)

    theirs = await cluster.client.create(Secret.new("db", cluster.namespace, stringData={"password": "x"}))
    await widget(cluster)
    mark = cluster.audit.mark()
    with capture_logs() as logs:
        async with cluster.run(controller(reconcile, owns=[kind])) as manager:
            await cluster.converged(manager)
    assert await cluster.client.get(Secret, "db", cluster.namespace) == theirs
    assert [write.resource for write in cluster.audit.writes(mark)] == ["events"]
    assert "adopt=True" in (await warnings(cluster))["w"]
    assert any(f"Secret {theirs.key}" in log.get("error", "") for log in logs)


async def test_an_object_that_the_cache_has_not_seen_yet_is_not_taken_either(cluster):
    proxy = await cluster.proxy()
    async with reconciling(cluster, {"kubeconfig": proxy.kubeconfig}, owns=[ConfigMap]) as (ctx, _):
        proxy.lag_watches("configmaps")
        theirs = await config_map(cluster, "c", a="theirs")
        with pytest.raises(api.NotOurs):
            await ctx.apply(ConfigMap.new("c", data={"a": "ours"}), owned=True)
    assert await cluster.client.get(ConfigMap, "c", cluster.namespace) == theirs


async def test_adopt_takes_only_an_object_that_has_no_controlling_owner(cluster):
    other = await widget(cluster)
    await config_map(cluster, "free", a="1")
    metadata = {"ownerReferences": [owner_reference(other)]}
    await cluster.client.create(ConfigMap.new("taken", cluster.namespace, metadata=metadata))
    async with reconciling(cluster) as (ctx, _):
        adopted = await ctx.apply(ConfigMap.new("free", data={"b": "2"}), owned=True, adopt=True)
        assert (owners(adopted), adopted["data"]) == (["anchor"], {"a": "1", "b": "2"})
        with pytest.raises(api.NotOurs, match="belongs to Widget w"):
            await ctx.apply(ConfigMap.new("taken"), owned=True, adopt=True)


@pytest.mark.parametrize("by_hand", [False, True])
async def test_the_second_owner_of_a_child_is_refused_until_the_first_has_let_go(cluster, by_hand):
    async def reconcile(obj, ctx):
        metadata = {"ownerReferences": [owner_reference(obj)]} if by_hand else None
        await ctx.apply(ConfigMap.new("shared", metadata=metadata, data={"for": obj.name}), owned=not by_hand)

    first = await widget(cluster, "first")
    async with cluster.run(controller(reconcile, owns=[ConfigMap])) as manager:
        await cluster.converged(manager)
        await widget(cluster, "second")
        await cluster.converged(manager, timeout=10)
        assert outcomes(manager, kind="ConfigMap")["changed"] == 1
        assert "belongs to Widget first" in (await warnings(cluster))["second"]
        await cluster.client.delete(first)
        await cluster.converged(manager)
        await cluster.client.delete(ConfigMap.new("shared", cluster.namespace))
        await cluster.converged(manager)
    assert owners(await cluster.client.get(ConfigMap, "shared", cluster.namespace)) == ["second"]


async def test_a_child_goes_to_its_owners_namesake_and_a_lost_reference_is_repaired(cluster):
    async def reconcile(obj, ctx):
        await ctx.apply(ConfigMap.new(obj.name, data={"a": "1"}), owned=True)

    async def owner_uids():
        await cluster.converged(manager)
        child = await cluster.client.get(ConfigMap, "w", cluster.namespace)
        return [each["uid"] for each in child.metadata["ownerReferences"]]

    old = await widget(cluster)
    metadata = {"ownerReferences": [owner_reference(old)]}
    child = await cluster.client.create(ConfigMap.new("w", cluster.namespace, metadata=metadata))
    await cluster.client.delete(old)
    new = await widget(cluster)
    async with cluster.run(controller(reconcile)) as manager:
        assert await owner_uids() == [new.uid]
        await cluster.client.patch(child, {"metadata": {"ownerReferences": None}})
        assert await owner_uids() == [new.uid]


@pytest.mark.parametrize("adopt", [False, True])
@pytest.mark.parametrize("lagging", [False, True], ids=["prompt", "owner's watch lags"])
async def test_children_survive_a_deletion_that_orphans_them(collecting, adopt, lagging):
    async def reconcile(obj, ctx):
        for number in range(10):
            child = ConfigMap.new(f"child-{number}", data={"a": "1"} if number < 5 else None)
            await ctx.apply(child, owned=True, adopt=adopt)

    async with Cluster.on(collecting) as cluster:
        proxy = await cluster.proxy()
        await widget(cluster)
        async with cluster.run(
            controller(reconcile, owns=[ConfigMap]), kubeconfig=proxy.kubeconfig
        ) as manager:
            await cluster.converged(manager)
            catch_up = proxy.lag_watches("widgets" if lagging else "nothing")
            await cluster.kubectl("delete", "widget", "w", "--cascade=orphan", "-n", cluster.namespace)
            await eventually(lambda: manager.idle)
            catch_up()
            await cluster.converged(manager)
        children = await cluster.client.list(ConfigMap, cluster.namespace)
        assert [owners(each) for each in children] == [[]] * 10
        assert await warnings(cluster) == {}


async def test_a_deletion_in_the_foreground_is_not_held_up_by_new_children(collecting):
    async def reconcile(obj, ctx):
        await ctx.apply(ConfigMap.new("child"), owned=True)

    async with Cluster.on(collecting) as cluster:
        await widget(cluster, metadata={"finalizers": ["foregroundDeletion"]})
        async with cluster.run(controller(reconcile, owns=[ConfigMap])) as manager:
            await cluster.converged(manager)
            await cluster.kubectl("delete", "widget", "w", "--cascade=foreground", "-n", cluster.namespace)
            await cluster.converged(manager)
        assert outcomes(manager, kind="ConfigMap")["changed"] == 1


async def test_a_clean_up_can_still_make_a_child(cluster):
    made = controller(nothing)

    @made.finalize("test.example.com/cleanup")
    async def clean_up(obj, ctx):
        await ctx.apply(ConfigMap.new("last-job"), owned=True)

    obj = await widget(cluster)
    async with cluster.run(made) as manager:
        await cluster.converged(manager)
        await cluster.client.delete(obj)
        await cluster.converged(manager)
    assert owners(await cluster.client.get(ConfigMap, "last-job", cluster.namespace)) == ["w"]


async def nothing(obj, ctx):
    pass


async def test_an_owner_of_any_version_is_named_in_the_one_that_is_served(cluster):
    async def reconcile(obj, ctx):
        await ctx.apply(ConfigMap.new("child"), owned=True)

    await widget(cluster)
    await cluster.assert_quiet(controller(reconcile, Kind("test.example.com/*", "Widget")))
    child = await cluster.client.get(ConfigMap, "child", cluster.namespace)
    assert child.metadata["ownerReferences"][0]["apiVersion"] == "test.example.com/v1"


@pytest.mark.parametrize("namesake", [False, True])
async def test_the_reconciled_object_stays_deleted(cluster, namesake):
    async def reconcile(obj, ctx):
        if obj.uid == first.uid:
            await cluster.client.delete(obj)
            if namesake:
                await config_map(cluster, "a")
            await eventually(
                lambda: manager.registry.total(metrics.WATCH_EVENTS, kind="ConfigMap") > namesake
            )
            await ctx.apply(ConfigMap.new(obj.name, metadata={"labels": {"seen": "yes"}}))

    first = await config_map(cluster, "a")
    async with cluster.run(controller(reconcile, ConfigMap)) as manager:
        await cluster.converged(manager)
    assert [each.labels for each in await cluster.client.list(ConfigMap, cluster.namespace)] == [
        {}
    ] * namesake


async def test_an_object_that_was_read_and_then_deleted_by_another_stays_deleted(cluster):
    await config_map(cluster, "a")
    async with reconciling(cluster) as (ctx, _):
        (found,) = await ctx.list(ConfigMap)
        await cluster.client.delete(found)

        async def gone():
            return not await ctx.list(ConfigMap)

        await eventually(gone)
        with pytest.raises(NotFound):
            await ctx.apply(ConfigMap.new("a", metadata={"labels": {"seen": "yes"}}))
        await ctx.delete(await ctx.apply(ConfigMap.new("b")))
        await ctx.apply(ConfigMap.new("b"))
    assert [each.name for each in await cluster.client.list(ConfigMap, cluster.namespace)] == ["b"]


async def inherited(cluster, manifest):
    """A child as an earlier operator made it for the anchor."""
    anchor = await cluster.client.apply(Anchor.new("anchor", cluster.namespace))
    manifest["metadata"] |= {"namespace": cluster.namespace, "ownerReferences": [owner_reference(anchor)]}
    kind = api.kind_of(manifest)
    await cluster.client.call("POST", kind, cluster.namespace, None, manifest, query="fieldManager=earlier")


async def test_a_field_that_we_drop_goes_though_an_earlier_operator_made_the_child(cluster):
    await inherited(cluster, Secret.new("s", stringData={"user": "u", "password": "p", "legacy": "l"}))
    for data in ({"user": "u", "password": "p"}, {"user": "u"}):
        async with reconciling(cluster) as (ctx, _):
            live = await ctx.apply(Secret.new("s", stringData=data), owned=True)
    assert live["data"].keys() == {"user", "legacy"}


async def test_an_earlier_owners_child_that_cannot_be_made_to_fit_is_left_to_the_garbage_collector(cluster):
    async def reconcile(obj, ctx):
        await ctx.apply(ConfigMap.new("child", immutable=True, data={"owner": obj.uid}), owned=True)

    first = await widget(cluster)
    async with cluster.run(controller(reconcile, owns=[ConfigMap])) as manager:
        await cluster.converged(manager)
        child = await cluster.client.get(ConfigMap, "child", cluster.namespace)
        await cluster.client.delete(first)
        second = await widget(cluster)
        await eventually(lambda: manager.registry.total(metrics.RECONCILE_ERRORS))
        assert await cluster.client.get(ConfigMap, "child", cluster.namespace) == child
        await cluster.client.delete(child)
        await cluster.converged(manager)
    assert (await cluster.client.get(ConfigMap, "child", cluster.namespace))["data"] == {"owner": second.uid}


async def test_an_inherited_container_can_be_dropped_and_replicas_handed_to_an_autoscaler(cluster):
    def intent(sidecar, **spec):
        made = deployment()
        made["spec"] |= spec
        made["spec"]["template"]["spec"]["containers"] += [{"name": "sidecar", "image": "i"}] * sidecar
        return made

    await inherited(cluster, intent(True, replicas=3))
    async with reconciling(cluster) as (ctx, _):
        await ctx.apply(intent(True, replicas=3), owned=True)
        handover = Deployment.new("d", cluster.namespace, spec={"replicas": 3})
        await cluster.client.apply(handover, field_manager="autoscaler")
        live = await ctx.apply(intent(False), owned=True)
    assert live["spec"]["replicas"] == 3
    assert [each["name"] for each in live["spec"]["template"]["spec"]["containers"]] == ["main"]

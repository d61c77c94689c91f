import pytest

from quiesce.controller import (
    ConfigError,
    ConfigMap,
    Forbidden,
    Index,
    InvalidObject,
    Kind,
    Namespace,
    NotServed,
    NotSynced,
    Secret,
    Unreachable,
)
from quiesce.controller.cache import items
from quiesce.controller.cache.items import Items
from quiesce.controller.testing import eventually
from quiesce.metrics import definitions as metrics
from tests.controller.support import Widget, config_map, controller, reconciling, widget

BY_TEAM = Index(ConfigMap, lambda each: each["data"]["team"])


@pytest.fixture(autouse=True)
async def one_widget(cluster):
    await cluster.install(Widget)
    await widget(cluster)


def recording(read, **arguments):
    seen = []

    async def reconcile(_, ctx):
        seen.append(await read(ctx))

    return controller(reconcile, **arguments), seen


async def names(listing):
    return [each.name for each in await listing]


async def test_a_get_runs_again_when_its_object_comes_changes_or_goes_and_not_otherwise(cluster):
    async def read(ctx):
        return (found := await ctx.get(ConfigMap, "a")) and found["data"]["v"]

    reader, seen = recording(read)
    async with cluster.run(reader) as manager:
        for name, value in [(None, None), ("a", "1"), ("other", "1"), ("a", "2")]:
            made = name and await config_map(cluster, name, v=value)
            await cluster.converged(manager)
        await cluster.client.delete(made)
        await cluster.converged(manager)
    assert seen == [None, "1", "2", None]


async def test_a_get_sees_its_object_change_within_a_burst_that_nobody_else_follows(cluster, monkeypatch):
    async def read(ctx):
        return (await ctx.get(ConfigMap, "map-7"))["data"]["v"]

    def put_cold(self, raws, put=Items.put_cold):
        cold.update(raws)
        put(self, raws)

    monkeypatch.setattr(items, "LARGE", -1)
    monkeypatch.setattr(Items, "put_cold", put_cold)
    proxy, (reader, seen), cold = await cluster.proxy(), recording(read), set()
    await config_map(cluster, "map-7", v="old")
    async with cluster.run(reader, kubeconfig=proxy.kubeconfig) as manager:
        await cluster.converged(manager)
        deliver = proxy.lag_watches("configmaps")
        for number in range(100):
            await config_map(cluster, f"map-{number}", v="new")
        await config_map(cluster, "map-7", v="newest")
        deliver()
        await eventually(lambda: seen[-1] == "newest")
    assert cold and f"{cluster.namespace}/map-7" not in cold


async def test_a_list_follows_objects_into_and_out_of_its_selector(cluster):
    reader, seen = recording(lambda ctx: names(ctx.list(ConfigMap, cluster.namespace, labels={"app": "x"})))
    async with cluster.run(reader) as manager:
        await cluster.converged(manager)
        for name, app in [("b", "x"), ("c", "y"), ("a", "x"), ("b", "y")]:
            await config_map(cluster, name, {"app": app})
            await cluster.converged(manager)
    assert seen == [[], ["b"], ["a", "b"], ["a"]]


async def test_an_index_wakes_only_its_value_and_one_bad_object_stops_no_other(cluster):
    reader, seen = recording(lambda ctx: names(ctx.lookup(BY_TEAM, "red")))
    async with cluster.run(reader) as manager:
        await cluster.converged(manager)
        for name, data in [
            ("bad", {}),
            ("a", {"team": "red"}),
            ("b", {"team": "blue"}),
            ("a", {"team": "blue"}),
        ]:
            await config_map(cluster, name, **data)
            await cluster.converged(manager)
        assert manager.registry.total(metrics.CALLBACK_ERRORS) == 1
    assert seen == [[], ["a"], []]


@pytest.mark.parametrize(("read", "counts"), [("keys", [0, 1, 0]), ("lookup", [0, 1, 1, 0])])
async def test_an_edit_within_a_value_wakes_a_lookup_but_not_a_read_of_keys(cluster, read, counts):
    reader, seen = recording(lambda ctx: getattr(ctx, read)(BY_TEAM, "red"))
    async with cluster.run(reader) as manager:
        await cluster.converged(manager)
        for data in ({"team": "red"}, {"team": "red", "size": "2"}, {"team": "blue"}):
            await config_map(cluster, "a", **data)
            await cluster.converged(manager)
    assert list(map(len, seen)) == counts


async def test_changes_come_once_and_again_after_a_failure(cluster):
    fail = []

    async def read(ctx):
        changes = await ctx.changes(ConfigMap, cluster.namespace, labels="app")
        if fail:
            raise fail.pop()
        return (
            [each.name for each in changes.changed],
            [key.split("/")[1] for key in changes.removed],
            changes.reset,
        )

    reader, seen = recording(read)
    await config_map(cluster, "a", {"app": "x"})
    async with cluster.run(reader) as manager:
        await cluster.converged(manager)
        fail.append(RuntimeError())
        await config_map(cluster, "b", {"app": "x"})
        await cluster.converged(manager)
        await config_map(cluster, "a")
        await cluster.converged(manager)
    assert seen == [(["a"], [], True), (["b"], [], False), ([], ["a"], False)]


async def test_kept_reads_say_what_changed(cluster):
    async def read(ctx):
        if ctx.changed is None:
            await ctx.get(ConfigMap, "a"), await ctx.get(ConfigMap, "b")
        return ctx.changed

    reader, seen = recording(read, keep_reads=True)
    async with cluster.run(reader) as manager:
        await cluster.converged(manager)
        for name in "abc":
            await config_map(cluster, name)
            await cluster.converged(manager)
    assert seen == [None, {f"{cluster.namespace}/a"}, {f"{cluster.namespace}/b"}]


async def test_an_error_never_reads_as_absent(cluster):
    proxy = await cluster.proxy()
    proxy.fail(403, "secrets")
    async with reconciling(cluster, {"kubeconfig": proxy.kubeconfig}) as (ctx, _):
        with pytest.raises(Forbidden):
            await ctx.get(Secret, "a")
        with pytest.raises(NotServed):
            await ctx.list(Kind("nowhere.example.com/v1", "Thing"))
        with pytest.raises(ConfigError, match="not in 'default'"):
            await ctx.get(ConfigMap, "a", "default")
        assert await ctx.get(Namespace, "default")


async def test_a_namespaced_read_without_a_namespace_is_an_error(cluster):
    async def read(ctx):
        with pytest.raises(InvalidObject, match="needs a namespace"):
            await ctx.get(ConfigMap, "a")
        return True

    reader, seen = recording(read, kind=Namespace.named(cluster.namespace))
    async with cluster.run(reader):
        await eventually(lambda: seen)


async def test_a_reconcile_sees_its_own_writes_while_the_watch_lags(cluster):
    class Keys(set):
        def update(self, key, obj):
            self.add(key) if obj else self.discard(key)

    proxy = await cluster.proxy()
    labelled = ConfigMap.where(labels="app").metadata_only()
    async with reconciling(cluster, {"kubeconfig": proxy.kubeconfig}, reads=[ConfigMap, labelled]) as (
        ctx,
        _,
    ):
        view = await ctx.view(ConfigMap, Keys)
        catch_up = proxy.lag_watches("configmaps")
        made = await ctx.create(ConfigMap.new("a", metadata={"labels": {"app": "x"}}, data={"team": "red"}))
        assert await names(ctx.list(labelled)) == await names(ctx.lookup(BY_TEAM, "red")) == ["a"]
        assert view == {made.key}
        await ctx.patch(made, {"metadata": {"labels": None}, "data": {"team": "blue"}})
        assert await ctx.list(labelled) == await ctx.lookup(BY_TEAM, "red") == []
        await ctx.delete(made)
        assert await ctx.get(ConfigMap, "a") is None

        last = await config_map(cluster, "last", team="red")
        catch_up()
        await eventually(lambda: ctx.get(ConfigMap, "last"))
        assert view == {last.key}


async def test_each_read_is_a_copy(cluster):
    await config_map(cluster, "a", v="1")
    async with reconciling(cluster) as (ctx, _):
        (await ctx.get(ConfigMap, "a"))["data"]["v"] = "2"
        assert (await ctx.get(ConfigMap, "a"))["data"] == {"v": "1"}


async def test_an_informer_stops_once_nobody_reads_it(cluster):
    async def reconcile(obj, ctx):
        await ctx.get(Secret, "a") if obj.spec.size == 1 else None

    async with cluster.run(controller(reconcile)) as manager:
        for size, kinds in [(1, ["Widget", "Secret"]), (2, ["Widget"])]:
            await widget(cluster, size=size)
            await cluster.converged(manager)
            manager.host.env.cache.sweep(), manager.host.env.cache.sweep()
            assert [each.kind.kind for each in manager.host.env.cache.informers] == kinds


async def test_a_remote_cluster_holds_no_worker_and_wakes_its_readers(cluster):
    proxy = await cluster.proxy()

    async def read(ctx):
        remote = await ctx.remote(proxy.kubeconfig.read_bytes())
        try:
            return await names(remote.list(ConfigMap, cluster.namespace))
        except (NotSynced, Unreachable) as error:
            return type(error)

    reader, seen = recording(read)
    async with cluster.run(reader):
        await eventually(lambda: seen == [NotSynced, []])
        down = proxy.disconnect()
        await proxy.end_watches()
        await eventually(lambda: seen[-1] is Unreachable)
        await config_map(cluster, "a")
        down.end()
        await eventually(lambda: seen[-1] == ["a"])

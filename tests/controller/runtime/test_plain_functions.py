"""A plain `def` runs in a thread, with the same context but for `await`."""

import threading
from contextlib import contextmanager

import pytest

from quiesce.controller import (
    ConfigMap,
    Context,
    Denied,
    Fenced,
    Invalid,
    Review,
    SyncContext,
    SyncReview,
    Webhooks,
)
from quiesce.controller.runtime import supervisor
from quiesce.controller.testing import eventually
from tests.controller.support import Widget, config_map, controller, widget


@pytest.fixture(autouse=True)
async def widgets(cluster):
    await cluster.install(Widget)


def public(obj):
    return {name for name in dir(obj) if not name.startswith("_")}


async def test_a_whole_operator_of_plain_functions_is_tracked_and_goes_quiet(cluster):
    story, threads = [], set()

    @contextmanager
    def connection():
        yield "connection"

    def reconcile(obj, ctx):
        threads.add(threading.current_thread())
        assert isinstance(ctx, SyncContext) and public(Context) <= public(ctx)
        assert ctx.shared(connection) == "connection" and ctx.live.get(Widget, obj.name, obj.namespace)
        source = ctx.get(ConfigMap, "source")
        ctx.apply(ConfigMap.new("copy", data=source and source["data"]), owned=True)
        ctx.set_status(obj, {"count": len(ctx.list(ConfigMap))})

    made = controller(reconcile)
    made.finalize("test.example.com/cleanup")(lambda obj, ctx: story.append("finalize"))
    made.gone(lambda key, ctx: story.append("gone"))
    obj = await widget(cluster)
    await cluster.assert_quiet(made)
    async with cluster.run(made) as manager:
        await cluster.converged(manager)
        await config_map(cluster, "source", a="1")
        await cluster.converged(manager)
        assert (await cluster.client.get(ConfigMap, "copy", cluster.namespace))["data"] == {"a": "1"}
        await cluster.client.delete(obj)
        await cluster.converged(manager)
    assert story == ["finalize", "gone"] and threading.current_thread() not in threads


async def test_past_its_timeout_it_is_fenced_is_not_run_twice_and_fails_no_liveness(cluster, monkeypatch):
    monkeypatch.setattr(supervisor, "STUCK_AFTER", 0)
    story, proceed = [], threading.Event()

    def reconcile(obj, ctx):
        story.append("start")
        if len(story) == 1:
            proceed.wait(60)
            with pytest.raises(Fenced):
                ctx.apply(ConfigMap.new("late"))
            story.append("fenced")

    await widget(cluster)
    async with cluster.run(controller(reconcile, timeout=0.2)) as manager:
        await eventually(lambda: "waits for a thread" in "".join(manager.problems()))
        assert not any(check.fatal for check in manager.host.health.check())
        proceed.set()
        await cluster.converged(manager)
    assert story[:3] == ["start", "fenced", "start"]


async def test_workers_block_side_by_side(cluster):
    together, done = threading.Barrier(50), []

    def reconcile(obj, ctx):
        together.wait(30)
        done.append(obj.name)

    for number in range(50):
        await widget(cluster, f"w{number}")
    async with cluster.run(controller(reconcile, workers=50)):
        await eventually(lambda: len(done) == 50)


async def test_webhooks_may_be_plain_too(cluster):
    hooks, names = Webhooks(ConfigMap, reads=[Widget]), []

    @hooks.mutate
    def label(obj, review):
        obj.labels.setdefault("tier", "web")

    @hooks.validate
    def validate(obj, review):
        assert isinstance(review, SyncReview) and public(Review) <= public(review)
        names.append([each.name for each in review.list(Widget, obj.namespace)])
        if "bad" in obj.get("data", {}):
            review.invalid("data.bad", "it is bad")

    @hooks.validate_delete
    def protect(obj, review):
        raise Denied("it stays")

    await widget(cluster)
    async with cluster.run(hooks):
        made = await cluster.client.create(ConfigMap.new("a", cluster.namespace))
        with pytest.raises(Invalid, match="it is bad"):
            await config_map(cluster, "b", bad="yes")
        with pytest.raises(Exception, match="it stays"):
            await cluster.client.delete(made)
    assert made.labels == {"tier": "web"} and names[0] == ["w"]

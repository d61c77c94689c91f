"""A forgotten `await` is an error that names it, and destroys nothing."""

import asyncio

import pytest

from quiesce.controller import (
    ApiError,
    ConfigMap,
    Controller,
    Namespace,
    QuiesceError,
    Secret,
    Webhooks,
)
from quiesce.controller.runtime import stragglers
from tests.controller.runtime.mistakes.blunders import Blunder, create, failure


async def helper(ctx):
    await ctx.apply(Secret.new("child"), owned=True)


@pytest.mark.parametrize("call", [helper, lambda ctx: ctx.apply(Secret.new("child"), owned=True)])
async def test_a_forgotten_await_prunes_nothing(cluster, call):
    controller, obj = Controller("c", Blunder, owns=[Secret], prune=True), await create(cluster)

    @controller.reconcile
    async def reconcile(obj, ctx):
        if obj.labels:
            call(ctx)
        else:
            await call(ctx)

    async with cluster.run(controller) as manager:
        await cluster.converged(manager)
        await cluster.client.patch(obj, {"metadata": {"labels": {"forget": "it"}}})
        assert "test_awaits.py:" in await failure(manager)
    assert await cluster.client.get(Secret, "child", cluster.namespace)


class Maker:
    def __init__(self, ctx):
        self.ctx = ctx

    async def make(self):
        await self.ctx.live.list(Namespace)
        await helper(self.ctx)


@pytest.mark.parametrize(
    "call",
    [
        helper,
        lambda ctx: ctx.apply(Secret.new("child"), owned=True),
        lambda ctx: asyncio.wait_for(Maker(ctx).make(), 60),
    ],
)
async def test_a_child_that_a_task_left_running_applies_is_not_pruned(cluster, call):
    controller, obj = Controller("c", Blunder, owns=[Secret], prune=True), await create(cluster)

    @controller.reconcile
    async def reconcile(obj, ctx):
        applying = asyncio.gather(call(ctx))
        if not obj.labels:
            await applying

    async with cluster.run(controller) as manager:
        await cluster.converged(manager)
        mark = cluster.audit.mark()
        await cluster.client.patch(obj, {"metadata": {"labels": {"forget": "it"}}})
        await cluster.converged(manager)
    assert cluster.audit.writes(mark) == []


@pytest.mark.parametrize("ending", ["fails", "still runs"])
async def test_a_task_that_a_clean_up_left_running_holds_the_finalizer(cluster, monkeypatch, ending):
    monkeypatch.setattr(stragglers, "WAIT", 0.05)
    controller, obj, tasks = Controller("c", Blunder), await create(cluster), []

    async def release(ctx):
        if ending == "fails":
            raise QuiesceError("it fails")
        await asyncio.Future()

    @controller.reconcile
    async def reconcile(obj, ctx):
        pass

    @controller.finalize("mistakes.example.com/tasks")
    async def clean_up(obj, ctx):
        tasks.append(asyncio.create_task(release(ctx)))

    async with cluster.run(controller) as manager:
        await cluster.converged(manager)
        await cluster.client.delete(obj)
        assert ending in await failure(manager)
    for each in tasks:
        each.cancel()
    assert await cluster.client.get(Blunder, obj.name, obj.namespace)


async def test_a_forgotten_await_is_no_success_and_no_clean_up(cluster):
    controller, obj = Controller("c", Blunder), await create(cluster)

    @controller.reconcile
    @controller.finalize("example.com/cleanup")
    async def forget(obj, ctx):
        ctx.get(ConfigMap, "a")

    async with cluster.run(controller) as manager:
        assert "`await`" in await failure(manager)
    await cluster.client.delete(await cluster.client.get(Blunder, "a", obj.namespace))
    async with cluster.run(controller) as manager:
        assert "`await`" in await failure(manager)
    assert (await cluster.client.get(Blunder, "a", obj.namespace)).finalizers


async def test_a_forgotten_await_fails_a_timer_also_if_it_is_kept_in_a_variable(cluster):
    controller = Controller("c", Blunder)
    await create(cluster)
    controller.reconcile(lambda obj, ctx: None)

    @controller.every(60)
    async def forget(obj, ctx):
        work = helper(ctx)
        assert work

    async with cluster.run(controller) as manager:
        assert "(helper)" in await failure(manager)


async def test_a_forgotten_await_gives_no_verdict(cluster):
    hooks = Webhooks(Blunder)

    @hooks.validate
    async def validate(obj, review):
        if not review.get(ConfigMap, "permit"):
            review.invalid("spec", "has no permit", None)

    await cluster.install(Blunder)
    async with cluster.run(hooks):
        with pytest.raises(ApiError, match="`await`"):
            await create(cluster)

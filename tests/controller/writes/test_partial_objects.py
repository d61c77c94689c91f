"""What was read in part is never written as the whole."""

import copy

import pytest

from quiesce.controller import InvalidObject, Model, Object, Resource, Secret, resource
from tests.controller.support import RawWidget, Widget, outcomes, reconciling, widget

Names = Secret.metadata_only()
DATA = {"password": "c2VjcmV0"}


@pytest.fixture(autouse=True)
async def secret(cluster):
    await cluster.install(Widget)
    await cluster.client.create(Secret.new("s", cluster.namespace, data=DATA))


async def stored(cluster):
    return await cluster.client.get(Secret, "s", cluster.namespace)


@pytest.mark.parametrize("copied", [lambda obj: obj, copy.deepcopy], ids=["as read", "copied"])
async def test_an_update_of_metadata_keeps_the_rest(cluster, copied):
    async with reconciling(cluster, reads=[Names]) as (ctx, manager):
        for _ in range(2):
            partial = copied(await ctx.get(Names, "s"))
            partial["metadata"]["labels"] = {"a": "b"}
            await ctx.update(partial)
        assert outcomes(manager) == {"changed": 1, "skipped": 1}
    assert ((await stored(cluster)).labels, (await stored(cluster))["data"]) == ({"a": "b"}, DATA)


async def test_no_other_write_takes_it_for_the_whole(cluster):
    async with reconciling(cluster, reads=[Names]) as (ctx, _):
        partial = await ctx.get(Names, "s")
        with_content = copy.deepcopy(partial)
        with_content["data"] = {"other": "eA=="}
        for write, obj in [
            (ctx.apply, partial),
            (ctx.create, partial),
            (ctx.update, with_content),
            (ctx.update, Object(partial)),
        ]:
            with pytest.raises(InvalidObject, match="metadata"):
                await write(obj)
    assert (await stored(cluster))["data"] == DATA


async def test_a_write_to_a_whole_object_returns_a_whole_one(cluster):
    async with reconciling(cluster, reads=[Names, Secret]) as (ctx, _):
        for _ in range(2):
            assert (await ctx.add_finalizer(await ctx.get(Secret, "s"), "x.io/a"))["data"] == DATA
            patch = {"metadata": {"labels": {"a": "b"}}}
            assert (await ctx.patch(await ctx.get(Secret, "s"), patch))["data"] == DATA


async def test_an_update_of_a_typed_view_keeps_the_fields_that_it_lacks(cluster):
    class Number(Model):
        number: int

    class Ports(Model):
        ports: list[Number]

    @resource("test.example.com/v1", kind="Widget", crd=False)
    class Narrow(Resource):
        spec: Ports

    await widget(cluster, size=5, ports=[{"number": 53, "protocol": "UDP"}])
    async with reconciling(cluster) as (ctx, _):
        narrow = await ctx.get(Narrow, "w")
        narrow.spec.ports.insert(0, Number(80))
        assert isinstance(await ctx.update(narrow), Narrow)
    live = await cluster.client.get(RawWidget, "w", cluster.namespace)
    ports = [{"number": 80, "protocol": "TCP"}, {"number": 53, "protocol": "UDP"}]
    assert live["spec"] == {"size": 5, "ports": ports}

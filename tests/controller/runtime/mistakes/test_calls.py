"""A read or a write that would be misread, or would lose a value, raises."""

import math

import msgspec
import pytest

from quiesce.controller import (
    Condition,
    ConfigMap,
    Controller,
    Deployment,
    Index,
    InvalidObject,
    Kind,
    Model,
    Object,
    ObjectMeta,
    Pod,
    QuiesceError,
    Resource,
    Secret,
    find_condition,
    manifest_of,
    resource,
)
from quiesce.controller.models import core_v1
from quiesce.controller.testing import eventually
from tests.controller.runtime.mistakes.blunders import Blunder, BlunderSpec, BlunderStatus, create
from tests.controller.support import outcomes, reconciling


def with_status(obj):
    obj.status = BlunderStatus(3)
    return obj


def renamed(obj):
    obj.metadata.name = "copy"
    return obj


def annotated(obj, **annotations):
    obj.annotations = annotations
    return obj


BY_SIZE = Index(Blunder, lambda obj: str(obj.spec.max_size))


CALLS = {
    "status.ready_count": lambda obj, ctx: ctx.set_status(obj, {"ready_count": 1}),
    "status.zones.a[0].max_size": lambda obj, ctx: ctx.set_status(obj, {"zones": {"a": [{"max_size": 2}]}}),
    "status.conditions": lambda obj, ctx: ctx.set_status(obj, conditions=[Condition.of("A", True, "B")]),
    "spec.max_size": lambda obj, ctx: ctx.patch(obj, {"spec": {"max_size": 2}}),
    "spec.min_size": lambda obj, ctx: ctx.patch(obj, [{"op": "add", "path": "/spec/min_size", "value": 2}]),
    "string_data": lambda obj, ctx: ctx.create(Secret.new("a", string_data={"a": "hunter2"})),
    "patch cannot change the status": lambda obj, ctx: ctx.patch(obj, {"status": {"readyCount": 1}}),
    "update cannot change the status": lambda obj, ctx: ctx.update(with_status(obj)),
    "`labels=`": lambda obj, ctx: ctx.list(ConfigMap, "app=web"),
    "a copy of another object": lambda obj, ctx: ctx.apply(renamed(obj)),
    "is a key": lambda obj, ctx: ctx.get(Blunder, obj.key),
    "set_status(obj, obj.status)": lambda obj, ctx: ctx.set_status(with_status(obj)),
    "`conditions=`": lambda obj, ctx: ctx.set_status(obj, [Condition.of("A", True, "B")]),
    "stringData.a is bytes": lambda obj, ctx: ctx.apply(Secret.new("a", stringData={"a": b"hunter2"})),
    "data.b is bytes": lambda obj, ctx: ctx.create(
        core_v1.ConfigMap(data={"b": b"hunter2"}, metadata=ObjectMeta(name="a"))
    ),
    "env.0.value is bytes": lambda obj, ctx: ctx.apply(
        Pod.new("a", spec={"containers": [{"env": [core_v1.EnvVar(name="A", value=b"hunter2")]}]})
    ),
    "annotations.c is bytes": lambda obj, ctx: ctx.patch(obj, {"metadata": {"annotations": {"c": b"c"}}}),
    "annotations.d is bytes": lambda obj, ctx: ctx.patch(
        obj, [{"op": "add", "path": "/metadata/annotations", "value": {"d": b"d"}}]
    ),
    "annotations.e is bytes": lambda obj, ctx: ctx.update(annotated(Object(manifest_of(obj)), e=b"e")),
    "env.0.name is bytes": lambda obj, ctx: ctx.apply(
        core_v1.Pod(
            spec=core_v1.PodSpec(
                containers=[core_v1.Container(name="a", env=[core_v1.EnvVar(name=b"hunter2")])]
            ),
            metadata=ObjectMeta(name="a"),
        )
    ),
    "spec.maxSize is inf": lambda obj, ctx: ctx.apply(
        Blunder(BlunderSpec(math.inf), metadata=ObjectMeta(name="b"))
    ),
    "`owned` is True": lambda obj, ctx: ctx.apply(Secret.new("a"), owned=Secret.new("other")),
    "`adopt` is True": lambda obj, ctx: ctx.apply(Secret.new("a"), adopt=obj),
    "`owner_reference`": lambda obj, ctx: ctx.create(Secret.new("a"), owned=obj),
    "by text, not by int": lambda obj, ctx: ctx.lookup(BY_SIZE, 1),
    "by text, not by tuple": lambda obj, ctx: ctx.keys(BY_SIZE, (obj.namespace, obj.name)),
    "name is text, not Blunder": lambda obj, ctx: ctx.get(Blunder, obj),
    "'' cannot be the name": lambda obj, ctx: ctx.live.get(Blunder, None, obj.namespace),
    "one namespace": lambda obj, ctx: ctx.list(Secret.where(namespace=[obj.namespace, "default"])),
    "bytes, or a Path": lambda obj, ctx: ctx.remote("hunter2"),
    "spec.maxSize is nan": lambda obj, ctx: ctx.patch(obj, {"spec": {"maxSize": math.nan}}),
}


async def test_what_would_be_lost_or_misread_raises(cluster):
    controller, raised = Controller("c", Blunder), {}
    await create(cluster)

    @controller.reconcile
    async def reconcile(obj, ctx):
        for cause, call in CALLS.items():
            try:
                await call(await ctx.get(Blunder, obj.name), ctx)
            except QuiesceError as error:
                raised[cause] = str(error)
        raised["end"] = ""

    async with cluster.run(controller):
        await eventually(lambda: "end" in raised)
    assert {cause: raised.get(cause) for cause in CALLS if cause not in raised.get(cause, "")} == {}
    assert "hunter2" not in str(raised)


async def test_a_typed_value_at_its_default_is_applied_and_is_refused_where_a_patch_would_lose_it(cluster):
    obj = await create(cluster)

    async def grown():
        return await cluster.client.patch(obj, {"spec": {"maxSize": 5}})

    await grown()
    typed = Blunder(BlunderSpec(max_size=1), metadata=ObjectMeta(name="a", namespace=obj.namespace))
    assert (await cluster.client.apply(typed))["spec"] == {"maxSize": 1}
    with pytest.raises(InvalidObject, match=r"spec\.maxSize"):
        await cluster.client.patch(await grown(), {"spec": typed.spec})
    async with reconciling(cluster) as (ctx, manager):
        with pytest.raises(InvalidObject, match=r"spec\.maxSize"):
            await ctx.patch(await grown(), {"spec": typed.spec})
        applied = await ctx.apply(Kind(obj["apiVersion"], "Blunder").new("a", spec=typed.spec))
        assert applied["spec"] == {"maxSize": 1}
        await ctx.patch(applied, {"spec": typed.spec})  # it loses nothing now
        applied = await ctx.patch(applied, {"spec": BlunderSpec(max_size=2)})
        assert applied["spec"] == {"maxSize": 2}
        for _ in range(2):
            await ctx.set_status(applied, {"zones": {"a": [typed.spec]}})
        assert "noop" not in outcomes(manager)


async def test_bytes_are_written_where_a_kind_holds_bytes(cluster):
    async with reconciling(cluster) as (ctx, _):
        secret = await ctx.apply(Secret.new("a", data={"a": b"hi"}))
        secret = await ctx.patch(secret, [{"op": "add", "path": "/data/b", "value": b"hi"}])
        binary = await ctx.create(core_v1.ConfigMap(binary_data={"a": b"hi"}, metadata=ObjectMeta(name="a")))
    assert (secret["data"], binary.binary_data) == ({"a": "aGk=", "b": "aGk="}, {"a": b"hi"})


class KeyringSpec(Model):
    key: bytes = b""
    holders: frozenset[str] = frozenset()


@resource("mistakes.example.com/v1")
class Keyring(Resource):
    spec: KeyringSpec


async def test_an_empty_default_of_any_type_is_left_out(cluster):
    await cluster.install(Keyring)
    keyring = Keyring(KeyringSpec(), metadata=ObjectMeta(name="a", namespace=cluster.namespace))
    assert (await cluster.client.apply(keyring))["spec"] == {}


class ParcelSpec(Model):
    content: msgspec.Raw


@resource("mistakes.example.com/v1")
class Parcel(Resource):
    spec: ParcelSpec


async def test_raw_json_is_not_taken_for_bytes(cluster):
    await cluster.install(Parcel)
    parcel = Parcel(
        ParcelSpec(msgspec.Raw(b'{"a":1}')), metadata=ObjectMeta(name="a", namespace=cluster.namespace)
    )
    assert (await cluster.client.apply(parcel))["spec"] == {"content": {"a": 1}}


async def test_the_client_names_a_missing_namespace(cluster):
    for call in (cluster.client.create, cluster.client.apply):
        with pytest.raises(QuiesceError, match="ConfigMap 'a' needs a namespace"):
            await call(ConfigMap.new("a"))


@resource("apps/v1", kind="Deployment", crd=False)
class Outline(Resource):
    pass


async def test_what_we_add_to_a_condition_is_no_mistake_where_the_kind_lacks_it(cluster):
    """A Deployment's conditions have no `observedGeneration`."""
    labels = {"app": "a"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "i"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    await cluster.client.create(Deployment.new("a", cluster.namespace, spec=spec))
    async with reconciling(cluster) as (ctx, _):
        await ctx.set_status(await ctx.get(Outline, "a"), conditions=[Condition.of("Good", True, "Why")])
    assert find_condition(await cluster.client.get(Deployment, "a", cluster.namespace), "Good")


@pytest.mark.parametrize("status", ["True", "False", "Unknown"])
def test_a_condition_takes_its_status_as_spelt_in_yaml(status):
    assert {Condition.of("Ready", each, "Why").status for each in (status, status.lower())} == {status}

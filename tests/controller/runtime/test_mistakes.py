"""A newcomer's mistake in a reconciler is an error that names it, and destroys nothing."""

import asyncio
import functools
import math

import msgspec
import pytest
from structlog.testing import capture_logs

from quiesce.controller import (
    ApiError,
    Condition,
    ConfigError,
    ConfigMap,
    Controller,
    Deployment,
    Index,
    InvalidObject,
    Kind,
    Model,
    Namespace,
    Object,
    ObjectMeta,
    Options,
    Pod,
    QuiesceError,
    Resource,
    Rule,
    Secret,
    TerminalError,
    Webhooks,
    any_of,
    crd_of,
    find_condition,
    for_each,
    labels_changed,
    manifest_of,
    resource,
)
from quiesce.controller.manifests.rbac import policy_rules
from quiesce.controller.models import core_v1, meta_v1
from quiesce.controller.runtime import stragglers
from quiesce.controller.testing import eventually
from tests.controller.support import config_map, outcomes, reconciling


class BlunderSpec(Model):
    max_size: int = 1


class BlunderStatus(Model):
    ready_count: int = 0
    zones: dict[str, list[BlunderSpec]] = {}


@resource("mistakes.example.com/v1")
class Blunder(Resource):
    spec: BlunderSpec
    status: BlunderStatus | None = None


async def create(cluster):
    await cluster.install(Blunder)
    return await cluster.client.create(
        Blunder(BlunderSpec(), metadata=ObjectMeta(name="a", namespace=cluster.namespace))
    )


async def failure(manager):
    *_, runner = await eventually(lambda: manager.host and manager.host.supervisor.runners)
    return str((await eventually(lambda: runner.outcomes.retried, 5))[1])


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
        assert "test_mistakes.py:" in await failure(manager)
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


def test_a_lone_text_is_one_value_and_not_its_letters():
    @resource(
        "mistakes.example.com/v1", short_names="sl", categories="all", selectable_fields=".spec.maxSize"
    )
    class Slip(Resource):
        spec: BlunderSpec

    crd = crd_of(Slip)["spec"]
    assert (crd["names"]["shortNames"], crd["names"]["categories"]) == (["sl"], ["all"])
    assert crd["versions"][0]["selectableFields"] == [{"jsonPath": ".spec.maxSize"}]
    assert Options(namespaces="prod").namespaces == ("prod",)
    for verbs, names in (("get", "key"), (["get"], ["key"])):
        (rule,) = policy_rules([Rule("", "secrets", verbs, names)])
        assert (rule["verbs"], rule["resourceNames"]) == (["get"], ["key"])


class Nothing:
    def update(self, key, obj):
        pass


async def test_a_view_tracks_a_lone_key(cluster):
    controller, runs = Controller("c", Blunder), []
    await create(cluster)

    @controller.reconcile
    async def reconcile(obj, ctx):
        runs.append(await ctx.view(ConfigMap, Nothing, track=obj.key))

    async with cluster.run(controller) as manager:
        await cluster.converged(manager)
        await config_map(cluster, "a")
        await cluster.converged(manager)
    assert len(runs) == 2


async def test_an_index_that_gives_no_text_is_named(cluster):
    await config_map(cluster, "a", port="80")
    with capture_logs() as logs:
        async with reconciling(cluster) as (ctx, _):
            await ctx.lookup(Index(ConfigMap, lambda each: [int(each["data"]["port"])]), "80")
    assert any("by text, not by int" in each.get("error", "") for each in logs)


async def test_a_shard_key_that_is_no_text_is_named(cluster):
    controller = Controller("c", Blunder, shard_key=lambda obj: obj.spec.max_size)
    controller.reconcile(lambda obj, ctx: None)
    await create(cluster)
    with capture_logs() as logs:
        async with cluster.run(controller, shard_key="1") as manager:
            await cluster.converged(manager)
    assert any("a shard key is text, not int" in each.get("error", "") for each in logs)


async def test_a_limit_that_comes_to_zero_leaves_no_item_out():
    async def act(item):
        done.append(item)

    done = []
    assert (await for_each("abc", act, limit=0), done) == ({}, ["a", "b", "c"])


def test_a_list_of_kinds_is_no_answer_to_prune():
    with pytest.raises(ConfigError, match="`prune` is True or False"):
        Controller("c", Blunder, owns=[ConfigMap, Secret], prune=[ConfigMap])


def forgetful(obj, _=None):
    if obj.labels:
        obj.labels.get("team")


def test_a_callback_that_forgets_to_return_is_refused():
    for define in (
        lambda: Controller("c", Secret, when=forgetful),
        lambda: Controller("c", Secret, when=any_of(labels_changed, forgetful)),
        lambda: Controller("c", Secret, partition_by=forgetful),
        lambda: Index(Secret, forgetful),
    ):
        with pytest.raises(ConfigError, match=r"forgetful.*`return`"):
            define()


def test_a_callback_that_may_return_something_is_taken():
    def either(obj):
        return obj.name or None

    def sometimes(obj):
        if obj.labels:
            return obj.name

    def chosen(obj):
        return obj.name if obj.labels else None

    def generated(obj):
        yield obj.name

    def unfinished(obj):
        raise NotImplementedError

    @functools.wraps(forgetful)
    def wrapped(obj):
        return obj.name

    for function in (either, sometimes, chosen, generated, unfinished, wrapped, lambda _: None, str):
        assert Index(Secret, function).values is function


def test_a_path_may_go_through_a_list():
    pod = Object(spec={"containers": [{"image": "a"}, {"image": "b"}]})
    assert [pod.at("spec", "containers", place, "image") for place in (0, -1, 2)] == ["a", "b", None]


async def test_a_label_selector_from_a_spec_selects(cluster):
    for name in "ab":
        await config_map(cluster, name, {"app": name})
    typed = meta_v1.LabelSelector(match_labels={"app": "a"})
    for selector in (typed, {"matchLabels": {"app": "a"}}):
        found = await cluster.client.list(ConfigMap, cluster.namespace, labels=selector)
        assert [each.name for each in found] == ["a"]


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


async def test_a_key_that_ended_on_a_mistake_is_not_quiet(cluster):
    controller = Controller("c", Namespace.named(cluster.namespace), writes=[Secret])

    @controller.reconcile
    async def reconcile(obj, ctx):
        if ending == "deliberate":
            raise TerminalError("the spec asks too much")
        return {"ready": True} if ending == "returns None" else await ctx.apply(Secret.new("a"))

    for ending in ("returns None", "needs a namespace"):
        with pytest.raises(AssertionError, match=ending):
            await cluster.assert_quiet(controller)
    ending = "deliberate"
    await cluster.assert_quiet(controller)


async def test_a_mapper_that_leaves_the_namespace_out_is_named(cluster):
    controller = Controller("c", Secret)
    controller.watches(ConfigMap)(lambda settings: settings.name)

    @controller.reconcile
    async def reconcile(obj, ctx):
        pass

    with capture_logs() as logs:
        async with cluster.run(controller) as manager:
            await cluster.converged(manager)
            await cluster.client.create(ConfigMap.new("a", cluster.namespace))
            await eventually(lambda: any("a bare name" in each.get("error", "") for each in logs))

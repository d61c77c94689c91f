"""An argument or a callback in an unexpected form is understood, or else named."""

import functools

import pytest
from structlog.testing import capture_logs

from quiesce.controller import (
    ConfigError,
    ConfigMap,
    Controller,
    Index,
    Kind,
    Namespace,
    Object,
    Options,
    Resource,
    Rule,
    Secret,
    TerminalError,
    any_of,
    as_kind,
    crd_of,
    for_each,
    labels_changed,
    resource,
)
from quiesce.controller.manifests.rbac import policy_rules
from quiesce.controller.models import meta_v1
from quiesce.controller.testing import eventually
from tests.controller.runtime.mistakes.blunders import Blunder, BlunderSpec, create
from tests.controller.support import config_map, reconciling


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


def test_an_empty_text_names_no_namespace():
    assert Options(namespaces="").namespaces == ()


@pytest.mark.parametrize("names", [("v1", "X" * 1000), ("x" * 1000 + "/v1", "X")])
def test_a_kind_with_a_name_that_none_can_have_is_refused_and_not_quoted(names):
    with pytest.raises(ConfigError, match="at most") as refusal:
        Kind(*names)
    assert len(str(refusal.value)) < 100


async def test_a_bare_name_is_refused_before_the_kind_is_watched(cluster):
    controller, refusals = Controller("c", Blunder), []
    controller.reconcile(lambda obj, ctx: None)
    await create(cluster)

    @controller.lifespan
    async def life(ctx):
        ctx.live.discovery.forget(as_kind(Blunder))
        try:
            await ctx.enqueue("a")
        except ConfigError as error:
            refusals.append(str(error))
        yield

    async with cluster.run(controller) as manager:
        await cluster.converged(manager)
    assert len(refusals) == 1 and "a bare name" in refusals[0]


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

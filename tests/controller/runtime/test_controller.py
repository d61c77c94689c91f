import asyncio
import sys
import time
from contextlib import asynccontextmanager

import anyio
import pytest
from msgspec import Raw
from structlog.testing import capture_logs

from quiesce.controller import (
    ConfigError,
    ConfigMap,
    Controller,
    Flag,
    Kind,
    Manager,
    Options,
    Requeue,
    Resource,
    TerminalError,
    generation_changed,
    key_of,
    parse_duration,
    resource,
)
from quiesce.controller.testing import eventually
from quiesce.metrics import Gauge
from quiesce.metrics import definitions as metrics
from tests.controller.support import RawWidget, Widget, config_map, controller, outcomes, widget


@pytest.fixture(autouse=True)
async def widgets(cluster):
    await cluster.install(Widget)


def recording(**arguments):
    seen = []

    async def reconcile(obj, _):
        seen.append(obj.name)

    return controller(reconcile, **arguments), seen


def results(manager):
    names = ("success", "requeue", "requeue_after", "error")
    return {name: n for name in names if (n := manager.registry.total(metrics.RECONCILES, result=name))}


async def test_errors_are_retried_requeues_come_back_and_terminal_errors_wait(cluster):
    script = [RuntimeError("bug"), asyncio.CancelledError(), Requeue(0.01), "junk", TerminalError("no"), None]

    async def reconcile(*_):
        if isinstance(step := script.pop(0), BaseException):
            raise step
        return step

    async with cluster.run(controller(reconcile)) as manager:
        for size, left in enumerate([2, 1, 0]):
            await widget(cluster, size=size)
            await eventually(lambda left=left: len(script) == left)
            await cluster.converged(manager)
            assert len(script) == left
    assert results(manager) == {"error": 4, "requeue_after": 1, "success": 1}
    assert [manager.registry.total(m) for m in (metrics.RECONCILE_PANICS, metrics.TERMINAL_ERRORS)] == [2, 2]


async def test_a_hung_reconcile_is_cancelled_and_retried(cluster):
    hangs = [True]

    async def reconcile(*_):
        if hangs and hangs.pop():
            await anyio.sleep_forever()

    await widget(cluster)
    async with cluster.run(controller(reconcile, timeout=0.2, workers=1)) as manager:
        await cluster.converged(manager)
    assert (results(manager), manager.registry.total(metrics.RECONCILE_TIMEOUTS)) == (
        {"error": 1, "success": 1},
        1,
    )


async def test_a_failure_that_writes_its_status_still_backs_off(cluster):
    async def reconcile(obj, ctx):
        await ctx.set_status(obj, {"count": obj.status.count + 1 if obj.status else 1})
        raise TerminalError("no")

    await widget(cluster)
    async with cluster.run(controller(reconcile)) as manager:
        await cluster.converged(manager)
    assert (await cluster.client.get(Widget, "w", cluster.namespace)).status.count == 1


async def test_a_state_machine_in_status_runs_to_its_end(cluster):
    async def reconcile(obj, ctx):
        await ctx.set_status(obj, {"count": min(3, obj.status.count + 1 if obj.status else 1)})

    await widget(cluster)
    await cluster.assert_quiet(controller(reconcile))
    assert (await cluster.client.get(Widget, "w", cluster.namespace)).status.count == 3


async def test_a_change_during_a_reconcile_runs_it_again_and_never_at_once(cluster):
    sizes, proceed = [], asyncio.Event()

    async def reconcile(obj, _):
        sizes.append(obj.spec.size)
        await proceed.wait()

    await widget(cluster, size=1)
    async with cluster.run(controller(reconcile)) as manager:
        await eventually(lambda: sizes)
        for size in (2, 3):
            await widget(cluster, size=size)
        await eventually(lambda: manager.registry.total(metrics.WATCH_EVENTS, kind="Widget") == 2)
        assert sizes == [1]
        proceed.set()
        await cluster.converged(manager)
    assert sizes == [1, 3]


async def test_an_applied_child_is_repaired_and_its_own_echo_costs_no_reconcile(cluster):
    async def reconcile(obj, ctx):
        await ctx.apply(ConfigMap.new(obj.name, data={"a": "1"}))

    await widget(cluster)
    async with cluster.run(controller(reconcile)) as manager:
        await cluster.converged(manager)
        await cluster.client.delete(await config_map(cluster, "unrelated"))
        await cluster.client.patch(ConfigMap.new("w", cluster.namespace), {"data": {"a": "2"}})
        await cluster.converged(manager)
        await cluster.client.delete(ConfigMap.new("w", cluster.namespace))
        await cluster.converged(manager)
    assert (await cluster.client.get(ConfigMap, "w", cluster.namespace))["data"] == {"a": "1"}
    assert (results(manager), outcomes(manager)) == ({"success": 3}, {"changed": 3})


async def test_owned_children_and_mappers_run_their_keys_and_a_bad_object_stops_none(cluster):
    made, seen = recording(owns=[ConfigMap])
    made.watches(ConfigMap.where(labels="for"))(lambda each: key_of(each["data"]["widget"], each.namespace))
    owner, _, _ = [await widget(cluster, name) for name in "abc"]
    async with cluster.run(made) as manager:
        await cluster.converged(manager)
        seen.clear()
        reference = {"apiVersion": "test.example.com/v1", "kind": "Widget", "name": "a", "uid": owner.uid}
        for name, controls in [("child", True), ("cousin", False)]:
            metadata = {"ownerReferences": [reference | {"controller": controls}]}
            await cluster.client.create(ConfigMap.new(name, cluster.namespace, metadata=metadata))
            await cluster.converged(manager)
        for data in ({}, {"widget": "b"}, {"widget": "c"}):
            await config_map(cluster, "pointer", {"for": "x"}, **data)
            await cluster.converged(manager)
    assert sorted(seen) == ["a", "b", "b", "c"]


async def test_the_generation_filter_drops_label_edits_but_not_a_namesake(cluster):
    made, seen = recording(when=generation_changed)
    proxy = await cluster.proxy()
    first = await widget(cluster)
    async with cluster.run(made, kubeconfig=proxy.kubeconfig) as manager:
        await cluster.converged(manager)
        await widget(cluster, metadata={"labels": {"a": "b"}})
        await cluster.converged(manager)
        assert seen == ["w"]
        proxy.silence_watches("widgets")
        await cluster.client.delete(first)
        assert (await widget(cluster)).generation == first.generation
        await cluster.converged(manager)
    assert seen == ["w", "w"]


async def test_an_object_that_does_not_fit_its_type_fails_alone(cluster):
    @resource("test.example.com/v1", kind="Widget", crd=False)
    class Strict(Resource):
        spec: dict[str, int]

    made, seen = recording(kind=Strict)
    await widget(cluster, "bad", extra="text")
    await widget(cluster, "good")
    with capture_logs() as logs:
        async with cluster.run(made) as manager:
            await cluster.converged(manager)
    (error,) = [log["error"] for log in logs if log["log_level"] == "error"]
    assert seen == ["good"] and f"Widget {cluster.namespace}/bad" in error and "$.spec" in error


@pytest.mark.parametrize("recursion_limit", [11_000, 1000])  # the command's, and Python's own
async def test_a_deeply_nested_object_stalls_no_watch_and_no_list(cluster, recursion_limit):
    spec = {"items": ['"]}', "[{\\"], "extra": Raw(b"[" * 9000 + b"]" * 9000)}
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(recursion_limit)
    try:
        for watching in (True, False):
            made, seen = recording(kind=RawWidget)
            with capture_logs() as logs:
                async with cluster.run(made) as manager:
                    if watching:
                        await cluster.converged(manager)
                        deep = RawWidget.new("deep", cluster.namespace, spec=spec)
                        await cluster.client.call("POST", RawWidget, cluster.namespace, None, deep)
                        await widget(cluster, "next")
                    await cluster.converged(manager)
            errors = [log["error"] for log in logs if log["log_level"] == "error"]
            refusal = f"Widget {cluster.namespace}/deep: it is nested over 800 levels deep"
            assert (set(seen), set(errors)) in (({"deep", "next"}, set()), ({"next"}, {refusal}))
    finally:
        sys.setrecursionlimit(usual)
        await cluster.client.call("DELETE", RawWidget, cluster.namespace, "deep")


@pytest.mark.parametrize("after", [float("nan"), "30s", None])
def test_a_requeue_is_after_a_number_of_seconds(after):
    with pytest.raises(TypeError, match="number of seconds"):
        Requeue(after)


async def test_the_finalizer_comes_before_any_effect_and_goes_only_after_clean_up(cluster):
    steps, script = [], [RuntimeError(), Requeue(0.01), None]

    async def reconcile(obj, ctx):
        steps.append((await ctx.live.get(Widget, obj.name, obj.namespace)).finalizers)

    made = controller(reconcile)

    @made.finalize("test.example.com/cleanup")
    async def clean_up(*_):
        if isinstance(step := script.pop(0), Exception):
            raise step
        return step

    obj = await widget(cluster)
    async with cluster.run(made) as manager:
        await cluster.converged(manager)
    await cluster.client.delete(obj)  # while nothing runs
    async with cluster.run(made):

        async def gone():
            return not await cluster.client.get(Widget, "w", cluster.namespace)

        await eventually(gone)
    assert (steps, script) == ([["test.example.com/cleanup"]], [])


async def test_gone_reaches_deleted_keys_and_orphans_from_before_the_start(cluster):
    made, _ = recording()
    made.watches(ConfigMap)(lambda each: each.key)
    gone = []

    @made.gone
    async def note(key, _):
        gone.append(key.split("/")[1])

    await config_map(cluster, "orphan")
    obj = await widget(cluster)
    async with cluster.run(made) as manager:
        await cluster.converged(manager)
        await cluster.client.delete(obj)
        await cluster.converged(manager)
    assert gone == ["orphan", "w"]


async def test_memo_and_gauges_last_as_long_as_the_object_and_shared_values_as_the_process(cluster):
    size, story = Gauge("widget_size", "", ("name",)), []

    @asynccontextmanager
    async def connection():
        story.append("open")
        yield "connection"
        story.append("close")

    async def reconcile(obj, ctx):
        ctx.memo["runs"] = ctx.memo.get("runs", 0) + 1
        story.append((await ctx.shared(connection), ctx.memo["runs"]))
        ctx.gauge(size, obj.spec.size, obj.name)

    async with cluster.run(controller(reconcile)) as manager:
        for number in (5, 6, 0, 7):
            await (
                widget(cluster, size=number)
                if number
                else cluster.client.delete(RawWidget.new("w", cluster.namespace))
            )
            await cluster.converged(manager)
            assert manager.registry.total(size) == number
    assert story == ["open", *(("connection", runs) for runs in (1, 2, 1)), "close"]


async def test_an_exception_that_cannot_be_printed_stops_no_other_key(cluster):
    class Unprintable(Exception):
        def __str__(self):
            return self.missing

    done = []

    async def reconcile(obj, ctx):
        if obj.name == "bad":
            raise Unprintable
        done.append(obj.name)

    widgets = controller(reconcile)

    @widgets.watches(ConfigMap)
    def mapper(obj):
        raise Unprintable

    await widget(cluster, "bad")
    async with cluster.run(widgets) as manager:
        await eventually(lambda: manager.registry.total(metrics.RECONCILE_PANICS))
        await config_map(cluster, "bad")
        await eventually(lambda: manager.registry.total(metrics.CALLBACK_ERRORS))
        await widget(cluster, "good")
        await eventually(lambda: done)
        assert not manager.registry.total(metrics.WATCH_ERRORS)


async def test_a_gauge_that_is_no_number_spoils_no_scrape(cluster):
    size = Gauge("widget_size", "", ("name",))
    tried = set()

    async def reconcile(obj, ctx):
        tried.add(obj.name)
        ctx.gauge(size, {"good": 3}.get(obj.name), obj.name)

    await widget(cluster, "good")
    await widget(cluster, "bad")
    async with cluster.run(controller(reconcile)) as manager:
        await eventually(lambda: len(tried) == 2)
        lines = manager.registry.render().decode().splitlines()
    assert [line for line in lines if line.startswith("widget_size")] == ['widget_size{name="good"} 3.0']


async def test_other_controllers_run_while_a_crd_is_missing_and_it_starts_when_it_comes(cluster):
    @resource(f"{cluster.namespace}.example.com/v1")
    class Late(Resource):
        pass

    waiting, late = recording(kind=Late, name="late")
    working, seen = recording()
    await widget(cluster)
    async with cluster.run(waiting, working) as manager:
        await eventually(lambda: seen and "install its CRD" in "".join(manager.problems()))
        await cluster.install(Late)
        await cluster.client.create(
            Kind(f"{cluster.namespace}.example.com/v1", "Late").new("l", cluster.namespace)
        )
        await eventually(lambda: late == ["l"] and not manager.problems())


async def test_an_optional_kind_may_be_missing(cluster):
    missing = Kind("nowhere.example.com/v1", "Thing")
    async with cluster.run(recording(kind=missing, optional=[missing])[0]) as manager:
        await cluster.converged(manager)
        assert manager.problems() == []


async def test_flags_are_checked_before_anything_starts(monkeypatch):
    every = Flag("every", parse_duration, "1m")
    made, _ = recording(flags=[every])
    assert Manager([made]).flags == {every: 60}
    monkeypatch.setenv("QUIESCE_EVERY", "2s")
    assert Manager([made]).flags == {every: 2}
    for flags, cause in [
        ({"every": "soon"}, "--every: 'soon' is not a duration"),
        ({"evry": "1s"}, "add --every"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            Manager([made], Options(flags=flags))


async def test_mistakes_in_a_definition_are_named():
    async def one_argument(_):
        pass

    for mistake, cause in [
        (lambda: Controller("My_Name", Widget), "not a valid name"),
        (lambda: Controller("a", dict), "not a kind"),
        (lambda: controller(one_argument), "two arguments"),
        (lambda: Manager([Controller("a", Widget)]), "no function"),
        (lambda: Manager([recording()[0], recording()[0]]), "two controllers"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            mistake()


@pytest.mark.parametrize(
    "error", [BaseExceptionGroup("", [GeneratorExit()]), GeneratorExit(), SystemExit(3)], ids=repr
)
async def test_nothing_that_a_users_function_raises_ends_the_replica(cluster, error):
    done = []

    async def reconcile(obj, ctx):
        if obj.name == "bad":
            raise error
        done.append(obj.name)

    def mapper(obj):
        raise error

    widgets = controller(reconcile)
    widgets.watches(ConfigMap)(mapper)
    await widget(cluster, "bad")
    async with cluster.run(widgets) as manager:
        await eventually(lambda: manager.registry.total(metrics.RECONCILE_PANICS))
        await config_map(cluster, "bad")
        await eventually(lambda: manager.registry.total(metrics.CALLBACK_ERRORS))
        await widget(cluster, "good")
        await eventually(lambda: done)


async def test_a_stop_waits_for_a_reconcile_that_is_in_a_thread(cluster):
    story = []

    def call():
        story.append("start")
        time.sleep(4)  # past the lease, and all that a stop allows for
        story.append("end")

    async def reconcile(*_):
        await anyio.to_thread.run_sync(call)

    await widget(cluster)
    async with cluster.run(controller(reconcile), lease_duration=2):
        await eventually(lambda: story)
    assert story == ["start", "end"]


async def test_a_shared_task_that_dies_is_restarted_and_shows_in_readiness_meanwhile(cluster):
    die, mended, seen, starts = anyio.Event(), anyio.Event(), [], []

    async def poll():
        await die.wait()
        raise RuntimeError("the poller died")

    @asynccontextmanager
    async def poller():
        starts.append(None)
        if len(starts) > 1 and not mended.is_set():
            raise OSError("still down")
        async with anyio.create_task_group() as tasks:
            if len(starts) == 1:
                tasks.start_soon(poll)
            yield len(starts) > 1

    async def reconcile(obj, ctx):
        seen.append(await ctx.shared(poller))

    await widget(cluster)
    async with cluster.run(controller(reconcile)) as manager:
        await cluster.converged(manager)
        die.set()
        await eventually(lambda: "poller: OSError: still down" in "".join(manager.problems()))
        mended.set()
        await eventually(lambda: seen == [False, True] and not manager.problems())

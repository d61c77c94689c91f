"""`quiesce why`, against replicas in this process and the API server."""

import asyncio
import json
import re
import sys
from itertools import count

import anyio
import pytest
from aiohttp import ClientSession
from structlog.testing import capture_logs

from quiesce.controller import (
    Client,
    ConfigError,
    ConfigMap,
    Options,
    QuiesceError,
    Requeue,
    Secret,
    TerminalError,
    as_kind,
)
from quiesce.controller.testing import eventually
from quiesce.controller.why import command
from tests.controller.support import Widget, config_map, controller, widget

WIDGET = "widgets.test.example.com/w"


@pytest.fixture(autouse=True)
async def _widgets(cluster):
    await cluster.install(Widget)


@pytest.fixture
def why(cluster, capsys):
    async def ask(subject=WIDGET, *, text=False, client=cluster.client, home=cluster.namespace):
        capsys.readouterr()
        await command.run(client, command.Question(subject, cluster.namespace, home, 50, False, not text))
        printed = capsys.readouterr().out
        return printed if text else json.loads(printed)

    with capture_logs():  # they would go to the same stream
        yield ask


async def publish(obj, ctx):
    source = await ctx.get(Secret, "source")
    await ctx.list(ConfigMap, obj.namespace, labels="tier=web")
    await ctx.apply(ConfigMap.new("child", data=source["data"] | {"size": str(obj.spec.size)}), owned=True)
    await ctx.set_status(obj, {"count": obj.spec.size})


async def test_it_names_the_owner_the_reads_and_each_run_s_triggers_and_writes_but_no_value(cluster, why):
    made, here = controller(publish, owns=[ConfigMap]), cluster.namespace
    await cluster.client.apply(Secret.new("source", here, data={"password": "aHVzaA=="}))
    await widget(cluster)
    async with cluster.run(made) as first, cluster.run(made) as second:
        await cluster.converged(first, second)
        await widget(cluster, size=31337)
        await cluster.converged(first, second)
        await cluster.client.delete(ConfigMap.new("child", here))
        await cluster.converged(first, second)
        answer, text = await why(), await why(text=True)
        assert await why("cm/child") == answer
        owner = next(each for each in (first, second) if each.host.supervisor.runners[0].owns(f"{here}/w"))
    (report,) = answer["controllers"]
    assert (report["replica"], report["state"]) == (owner.identity, "idle")
    assert report["dependsOn"] == [
        "each ConfigMap that it owns",
        f"Secret {here}/source",
        f"each ConfigMap in {here} with tier in (web)",
        f"ConfigMap {here}/child",
    ]
    assert answer["runs"][0]["triggers"] == [{"reason": "start"}]
    spec_change = {
        "reason": "changed",
        "kind": "Widget.test.example.com",
        "key": f"{here}/w",
        "paths": ["spec.size"],
    }
    (resized,) = (run for run in answer["runs"] if spec_change in run["triggers"])
    assert [(each["kind"], each["outcome"], each["paths"]) for each in resized["writes"]] == [
        ("ConfigMap", "changed", ["data.size"]),
        ("Widget.test.example.com", "changed", ["status.count"]),
    ]
    assert re.search(
        rf"trigger +ConfigMap {here}/child deleted\n +writes +ConfigMap {here}/child created\n"
        rf" +Widget {here}/w skipped",
        text,
    )
    assert not re.search(
        "31337|aHVzaA|hush", text + json.dumps([run | {"started": 0, "ms": 0} for run in answer["runs"]])
    )


async def test_each_state_is_told_apart(cluster, why):
    go_on, runs = asyncio.Event(), count()

    async def reconcile(obj, ctx):
        match obj.name:
            case "running" if obj.spec.size > 1:
                await go_on.wait()
            case "waiting":
                return Requeue(after=3600)
            case "retrying":
                raise ValueError("boom\x1b[2J")
            case "failed":
                raise TerminalError("no such image")
            case "slowed":
                await ctx.set_status(obj, {"count": next(runs)})

    async def report(name):
        return (await why(f"widget.test.example.com/{name}"))["controllers"][0]

    async def reaches(name, state):
        async def check():
            return (found := await report(name))["state"] == state and found

        return await eventually(check)

    for name in ("running", "queued", "waiting", "retrying", "failed", "slowed"):
        await widget(cluster, name)
    await widget(cluster, "outside", {"labels": {"skip": "yes"}})
    async with cluster.run(
        controller(reconcile, as_kind(Widget).where(labels="!skip"), workers=1)
    ) as manager:
        await eventually(
            lambda: manager.host and manager.host.supervisor.settled and manager.host.supervisor.owned["test"]
        )
        assert "until" in await reaches("waiting", "idle")
        assert "until" in await reaches("retrying", "backing off")
        assert "until" not in await reaches("failed", "failed")
        assert "status.count" in (await reaches("slowed", "slowed"))["detail"]
        assert (await report("outside"))["detail"] == "no such object matches !skip"
        text = await why("widget.test.example.com/retrying", text=True)
        assert "a retry" in text and "ValueError: boom" in text and "\x1b" not in text
        await widget(cluster, "running", size=2)
        await reaches("running", "running")
        await widget(cluster, "queued", size=2)
        await reaches("queued", "queued")
        go_on.set()


async def test_a_timer_and_a_daemon_have_their_own_state(cluster, why):
    async def nothing(obj, ctx):
        pass

    made = controller(nothing)
    made.every(3600)(nothing)

    @made.daemon
    async def watch(obj, ctx):
        await anyio.sleep_forever()

    await widget(cluster)
    async with cluster.run(made) as manager:
        await cluster.converged(manager)
        found = {
            each["controller"]: (each["state"], "until" in each) for each in (await why())["controllers"]
        }
    assert found == {
        "test": ("idle", False),
        "test/nothing": ("idle", True),
        "test/watch": ("running", False),
    }


async def test_what_cannot_be_answered_names_its_cause(cluster, why):
    async def nothing(obj, ctx):
        pass

    await config_map(cluster, "stray")
    async with cluster.run(controller(nothing), why_bind_address="0") as manager:
        await cluster.converged(manager)
        for subject, cause in [
            ("w", "is not KIND/NAME"),
            ("confgmap/stray", "did you mean configmaps"),
            ("cm/stray", "no replica reconciles ConfigMap.*they reconcile Widget"),
            (WIDGET, "runs with --why-bind-address=0"),
        ]:
            with pytest.raises(QuiesceError, match=cause):
                await why(subject)
        await cluster.kubectl("create", "serviceaccount", "nobody", "-n", cluster.namespace)
        async with Client.connect(await cluster.kubeconfig_of("nobody")) as stranger:
            with pytest.raises(QuiesceError, match="pass --leader-election-namespace"):
                await why(client=stranger, home="")


async def test_it_is_served_on_loopback_only_and_to_those_who_know_the_lease(cluster):
    async def nothing(obj, ctx):
        pass

    for address in (":7000", "0.0.0.0:7000", "192.0.2.1:7000"):
        with pytest.raises(ConfigError, match="loopback"):
            Options(why_bind_address=address)
    async with cluster.run(controller(nothing)) as manager, ClientSession() as session:
        await cluster.converged(manager)
        for identity, status in ((manager.identity, 200), ("guess", 404)):
            async with session.get(
                f"http://{manager.addresses['/why']}/why/{identity}/Widget.test.example.com/w"
            ) as reply:
                assert reply.status == status


async def test_the_command_follows_until_it_is_stopped(cluster):
    async def reconcile(obj, ctx):
        pass

    async def next_paths():
        answer = json.loads(await asyncio.wait_for(process.stdout.readline(), 60))
        return [trigger.get("paths") for run in answer["runs"] for trigger in run["triggers"]]

    await widget(cluster)
    async with cluster.run(controller(reconcile)) as manager:
        await cluster.converged(manager)
        place = ["-n", cluster.namespace, "--leader-election-namespace", cluster.namespace]
        process = await asyncio.create_subprocess_exec(
            *(
                sys.executable,
                "-m",
                "quiesce.controller.cli",
                "why",
                *WIDGET.split("/"),
                "-f",
                "-o",
                "json",
                *place,
            ),
            f"--kubeconfig={cluster.control_plane.kubeconfig}",
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            assert await next_paths() == [None]
            await widget(cluster, size=2)
            assert await next_paths() == [["spec.size"]]
        finally:
            process.terminate()
            await process.communicate()
    assert process.returncode == 0


async def test_a_key_that_asks_to_run_at_the_end_of_time_is_idle(cluster, why):
    async def reconcile(obj, ctx):
        return Requeue(after=float("inf"))

    await widget(cluster)
    async with cluster.run(controller(reconcile)) as manager:
        await cluster.converged(manager)
        (report,) = (await why(WIDGET))["controllers"]
    assert report["state"] == "idle" and not report.get("until")

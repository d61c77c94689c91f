"""`@controller.lifespan`, against the API server."""

import asyncio
import time
from collections import Counter

import anyio
import pytest

from quiesce.controller import ConfigError, Lease, Namespace
from quiesce.controller.runtime import lifespan
from quiesce.controller.testing import eventually
from tests.controller.support import Widget, controller, widget


async def nothing(obj, ctx):
    pass


@pytest.fixture(autouse=True)
async def _widgets(cluster):
    await cluster.install(Widget)


@pytest.mark.parametrize("plain", [False, True], ids=["async", "plain"])
async def test_it_runs_before_the_first_reconcile_and_goes_on_after_the_last(cluster, plain):
    steps = []

    async def reconcile(obj, ctx):
        steps.append("reconcile")

    async def life(ctx):
        await anyio.sleep(0.3)
        steps.append((await ctx.live.get(Namespace, cluster.namespace)).name)
        yield
        steps.append("closed")

    def life_in_thread(ctx):
        time.sleep(0.3)
        ctx.add_check("database", lambda: True)
        ctx.enqueue(f"{cluster.namespace}/absent")
        steps.append(ctx.live.get(Namespace, cluster.namespace).name)
        yield
        steps.append("closed")

    made = controller(reconcile)
    made.lifespan(life_in_thread if plain else life)
    await widget(cluster)
    async with cluster.run(made) as manager:
        await cluster.converged(manager)
    assert list(dict.fromkeys(steps)) == [cluster.namespace, "reconcile", "closed"] and steps[-1] == "closed"


async def test_a_failure_before_the_yield_ends_the_process_with_one_line(cluster, tmp_path):
    file = tmp_path / "broken.py"
    file.write_text(
        "from quiesce.controller import ConfigMap, Controller\n"
        "made = Controller('broken', ConfigMap)\n"
        "made.reconcile(lambda obj, ctx: print('reconciled'))\n"
        "@made.lifespan\n"
        "async def life(ctx):\n"
        "    raise OSError('no database')\n"
        "    yield\n"
    )
    replica = cluster.spawn(file)
    await eventually(lambda: replica.exit_code is not None)
    assert replica.exit_code != 0
    assert replica.output.splitlines()[-1].endswith(f"broken failed: {file}:6: OSError: no database")
    assert "Traceback" not in replica.output and "reconciled" not in replica.output


async def test_a_task_of_it_that_dies_ends_the_replica_after_a_hand_over(cluster):
    made, die = controller(nothing), asyncio.Event()

    async def consume():
        await die.wait()
        raise ConnectionError("the queue has gone")

    @made.lifespan
    async def life(ctx):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(consume())
            yield

    with pytest.raises(ConfigError, match="ConnectionError: the queue has gone"):
        async with cluster.run(made) as manager:
            await cluster.converged(manager)
            die.set()
            await anyio.sleep_forever()
    leases = await cluster.client.list(Lease, cluster.namespace)
    assert not any("claims" in each.annotations.get("quiesce.dev/member", "") for each in leases)


async def test_an_end_that_never_comes_is_cut_short(cluster, monkeypatch):
    monkeypatch.setattr("quiesce.controller.runtime.manager.CLOSE_SHARED", 0.1)
    made, ended = controller(nothing), []

    @made.lifespan
    async def life(ctx):
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(anyio.sleep_forever())
                yield
        finally:
            ended.append(True)

    async with cluster.run(made) as manager:
        await cluster.converged(manager)
    assert ended


async def test_a_check_fails_readiness_while_it_raises_hangs_or_says_no(cluster, monkeypatch):
    monkeypatch.setattr(lifespan, "CHECK_EVERY", 0.01)
    monkeypatch.setattr(lifespan, "CHECK_WITHIN", 0.2)
    made, answer = controller(nothing), [None]

    async def ping():
        if isinstance(answer[0], Exception):
            raise answer[0]
        if answer[0] == "hang":
            await anyio.sleep_forever()
        return answer[0]

    @made.lifespan
    async def life(ctx):
        ctx.add_check("database", lambda: ping())
        yield

    async with cluster.run(made) as manager:
        for answer[0], problem in [
            (OSError("refused"), "OSError: refused"),
            (False, "it returned False"),
            ("hang", "no answer within 0.2 s"),
        ]:
            await eventually(lambda problem=problem: manager.problems() == [f"database: {problem}"])
            answer[0] = True
            await eventually(lambda: not manager.problems())


def _counting():
    runs, contexts = Counter(), {}

    async def reconcile(obj, ctx):
        runs[obj.key] += 1

    made = controller(reconcile)

    @made.lifespan
    async def life(ctx):
        contexts[ctx.identity] = ctx
        yield

    return made, runs, contexts


async def test_a_key_from_outside_runs_once_on_whichever_replica_owns_it(cluster):
    made, runs, contexts = _counting()
    keys = [(await widget(cluster, f"w{number}")).key for number in range(12)]
    async with cluster.run(made) as first, cluster.run(made) as second:
        await cluster.converged(first, second)
        mark = cluster.audit.mark()
        for _ in range(2):  # the same message again is news too
            runs.clear()
            await contexts[first.identity].enqueue(
                *keys[1:], *(f"{cluster.namespace}/{n:0250}" for n in range(1500))
            )
            await eventually(lambda: runs.keys() == set(keys[1:]))
        await cluster.converged(first, second)
        assert runs == Counter(keys[1:]) and not cluster.audit.writes(mark)
        with pytest.raises(ValueError, match="takes keys"):
            await contexts[first.identity].enqueue(keys)
        with pytest.raises(ConfigError, match="enqueue was given a bare name"):
            await contexts[first.identity].enqueue("w0")


async def test_keys_that_were_sent_while_a_watch_was_broken_are_not_lost(cluster):
    made, runs, contexts = _counting()
    keys = [(await widget(cluster, f"w{number}")).key for number in range(12)]
    async with cluster.run(made) as first, cluster.run(made) as second:
        await cluster.converged(first, second)
        (mailbox,) = (each for each in second.host.env.cache.sources.values() if each.kind.kind == "Lease")
        (watcher,) = mailbox.watchers.values()
        deliver, watcher._deliver = watcher._deliver, lambda event: None
        runs.clear()
        for key in keys:
            await contexts[first.identity].enqueue(key)
        watcher.relist(time.monotonic())
        watcher._deliver = deliver
        await eventually(lambda: runs.keys() == set(keys))


@pytest.mark.parametrize(
    ("function", "message"), [(nothing, "is a generator"), (lambda: (yield), "takes one argument")]
)
def test_a_mistake_in_a_definition_is_named(function, message):
    with pytest.raises(ConfigError, match=message):
        controller(nothing).lifespan(function)

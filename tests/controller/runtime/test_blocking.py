"""Real processes whose reconcilers make blocking calls."""

import signal
from pathlib import Path

import pytest

from quiesce.controller import ConfigMap
from quiesce.controller.testing import eventually
from tests.controller.coordination.test_replicas import balanced
from tests.controller.support import config_map

OPERATOR = Path(__file__).with_name("operators") / "blocking.py"
BLOCKING_LINE = next(
    n for n, line in enumerate(OPERATOR.read_text().splitlines(), 1) if "blocks here" in line
)


@pytest.fixture
def spawn(cluster, tmp_path):
    def spawn(how, *flags, lease="3s", **env):
        env |= {"FOLDER": str(tmp_path), "HOW": how}
        return cluster.spawn(OPERATOR, "-n", cluster.namespace, f"--lease-duration={lease}", *flags, env=env)

    return spawn


async def all_seen(cluster):
    async def check():
        found = await cluster.client.list(ConfigMap, cluster.namespace)
        return all(each["data"].get("seen") == each["data"]["wanted"] for each in found)

    await eventually(check)


async def test_a_loop_that_is_blocked_for_four_leases_loses_none_and_names_the_line(cluster, spawn):
    replica = spawn("loop")
    await eventually(replica.ready)
    await config_map(cluster, "slow", wanted="1", seconds="12")
    await config_map(cluster, "quick", wanted="1", seconds="0")
    (warning,) = await eventually(lambda: replica.logs("the event loop is blocked"))
    assert [(await replica.page(path))[0] for path in ("/healthz", "/readyz")] == [200, 200]
    await all_seen(cluster)
    assert (warning["controller"], warning["file"], warning["line"]) == (
        "blocking",
        str(OPERATOR),
        BLOCKING_LINE,
    )
    assert (await replica.metrics()).total(
        "quiesce_event_loop_blocked_seconds_total", controller="blocking"
    ) > 5
    assert replica.logs("stopping all work") == []


async def test_writes_get_through_between_reconciles_that_all_block(cluster, spawn):
    for number in range(24):
        await config_map(cluster, f"c{number:02}", wanted="1", seen=str(number % 8 and 1), seconds="0.5")
    replica = spawn("loop", ALWAYS="1")
    await all_seen(cluster)
    assert replica.logs("stopping all work") == replica.logs("reconcile failed") == []


async def test_a_loop_that_is_stuck_hands_over_and_fails_liveness(cluster, spawn):
    stuck = spawn("loop", "--stuck-after=1s")
    await balanced(stuck)
    await config_map(cluster, "a", wanted="1", seconds="600")
    await eventually(lambda: stuck.logs("the event loop is stuck"))
    status, text = await stuck.page("/healthz")
    assert status == 503 and f"blocking.py:{BLOCKING_LINE}" in text
    await config_map(cluster, "a", wanted="1", seconds="0")
    await balanced(spawn("loop"))
    await all_seen(cluster)


@pytest.mark.parametrize("how", ["def", "anyio", "asyncio"])
async def test_a_key_stays_until_its_thread_has_ended(cluster, spawn, tmp_path, how):
    await config_map(cluster, "a", wanted="1", seconds="7")  # past the grace, and the lease after it
    old = spawn(how)
    await eventually((tmp_path / "a").exists)
    new = spawn(how)
    old.signal(signal.SIGTERM)
    await config_map(cluster, "a", wanted="1", seconds="0")
    await all_seen(cluster)
    await eventually(lambda: old.exit_code == 0)
    assert (tmp_path / "a").read_text().split()[:2] == [str(old.pid), str(new.pid)]
    assert not (tmp_path / "overlap").exists()

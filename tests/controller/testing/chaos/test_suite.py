"""A short run passes, and one with a safeguard patched out does not."""

from pathlib import Path

import pytest

from bench.chaos.websites import Websites
from quiesce.controller import ConfigError
from quiesce.controller.testing import Chaos, Plan

SABOTAGE = str(Path(__file__).with_name("sabotage.py"))


async def test_a_short_run_finds_no_violation():
    kinds = [
        *("kill-leader", "freeze-member", "crash-between-writes", "storm-500", "lost-reply"),
        *("watch-cut", "compaction", "token-expired", "object-recreated", "mapper-raises"),
    ]
    async with Chaos.start(Websites, plan=Plan(faults=10, kinds=kinds, overlap=10, rate=4, lease=3)) as chaos:
        report = await chaos.run()
    assert report.injected.total() == 10
    assert report.changes and report.writes > report.changes


async def test_blocking_calls_write_loops_a_second_operator_and_a_restore_do_no_harm():
    async with Chaos.start(Websites, plan=Plan(size=24, lease=4)) as chaos:
        await chaos.round("loop-blocked", "long-plain-def", "write-loop", "write-fight", "second-operator")
        await chaos.round("loop-stuck", "etcd-restore")
    assert chaos.report.injected.total() >= 5, (
        chaos.report.missed
    )  # a hand-off may take a blocking call's key


async def test_a_late_write_lands_after_the_next_owner_has_written():
    plan = Plan(faults=1, kinds=["late-write"], size=4, rate=8, replicas=2, lease=3)
    async with Chaos.start(plan=plan) as chaos:
        report = await chaos.run()
    assert report.late_writes >= 1


@pytest.mark.parametrize(
    ("safeguard", "fault", "violation"),
    [
        ("fencing", "freeze-member", "two owners"),
        ("drain", "term-member", "two owners"),
        ("read-your-writes", "watch-lag", "stale read"),
        ("slowing", "write-loop", "runaway writes"),
        ("waiting-for-threads", "long-asyncio-thread", "two calls"),
    ],
)
async def test_it_fails_without(safeguard, fault, violation):
    arguments = [SABOTAGE, f"--without={safeguard}"]
    plan = Plan(
        faults=10, kinds=[fault], overlap=1, size=20, rate=15, replicas=2, lease=3, arguments=arguments
    )
    with pytest.raises(AssertionError, match=violation):
        async with Chaos.start(plan=plan) as chaos:
            await chaos.run()


async def test_an_unknown_fault_is_named():
    with pytest.raises(ConfigError, match=r"there is no fault 'flood'.*kill-leader"):
        async with Chaos.start(plan=Plan(kinds=["flood"])):
            pass

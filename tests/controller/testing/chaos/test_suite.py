"""A short run passes, and one with a safeguard patched out does not."""

from pathlib import Path

import pytest

from quiesce.controller import ConfigError, Deployment, ObjectMeta
from quiesce.controller.testing import Chaos, Plan, Workload
from quiesce.examples.website import Website, WebsiteSpec

SABOTAGE = str(Path(__file__).with_name("sabotage.py"))


class Websites(Workload):
    sources = ["quiesce.examples.website"]
    disposable = ["configmaps"]

    def subject(self, number):
        spec = WebsiteSpec(image=f"web:{self.revisions[number]}")
        return Website(spec, metadata=ObjectMeta(name=f"site-{number}", namespace=self.namespace))

    async def verify(self):
        deployments = await self.client.list(Deployment, self.namespace)
        images = {d.name: d["spec"]["template"]["spec"]["containers"][0]["image"] for d in deployments}
        assert images == {f"site-{n}": f"web:{revision}" for n, revision in enumerate(self.revisions)}


async def test_a_short_run_finds_no_violation():
    kinds = [
        *("kill-leader", "freeze-member", "crash-between-writes", "storm-500", "lost-reply"),
        *("watch-cut", "compaction", "token-expired", "object-recreated", "mapper-raises"),
    ]
    async with Chaos.start(Websites, plan=Plan(faults=10, kinds=kinds, overlap=10, rate=4, lease=3)) as chaos:
        report = await chaos.run()
    assert report.injected.total() == 10
    assert report.changes and report.writes > report.changes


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

"""A short run of the model in `model/`. `python -m bench.writes` makes a long one."""

from tests.controller.writes.model.run import SHAPES, Run

STEPS = 2000


async def test_random_writes_do_what_their_dry_runs_do_and_the_cache_equals_a_fresh_read(cluster):
    report = await Run(cluster, seed=1).take(STEPS)

    assert not report.findings, report.faults()
    # A run that skips nothing, or is mostly refused, would prove little.
    assert len(report.by_kind) == len(SHAPES)
    assert report.total("skipped") > STEPS / 10
    assert report.total("refused") < STEPS / 10

"""Run the built-in controllers and the tutorial's under seeded faults, or soak them. Exits with 1 on a violation."""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import anyio

from bench.chaos.soak import soak
from bench.chaos.workloads import WORKLOADS
from bench.meter import hardware
from quiesce.controller import ConfigError, parse_duration
from quiesce.controller.cache.watcher import WATCH_TIMEOUT
from quiesce.controller.logs import configure_logging
from quiesce.controller.testing import Chaos, Plan, Report


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--faults", type=int, default=300, help="how many must take effect")
    add("--kinds", nargs="+", default=(), metavar="KIND", help="inject only these")
    add("--overlap", type=int, default=14, help="faults in a round")
    add("--rate", type=float, default=1, help="changes a second for each controller")
    add("--keep-going", action="store_true", help="do not stop at the first violation")
    add("--evidence", type=Path, metavar="FOLDER", help="keep the replicas' logs and the audit log here")
    add(
        "--soak",
        type=parse_duration,
        metavar="TIME",
        help="inject nothing, and watch for leaks for this long",
    )
    return parser.parse_args()


def _say(text: str) -> None:
    print(time.strftime("%X"), text, flush=True)


def _summarize(report: Report) -> None:
    print(f"{report.injected.total()} faults took effect: {dict(sorted(report.injected.items()))}")
    print(f"{report.missed.total()} met nothing to harm: {dict(sorted(report.missed.items()))}")
    print(f"{report.changes} changes, {report.writes} writes, of which {report.late_writes} came late")
    for name, seconds in (("ready after an outage", report.recoveries), ("converged", report.convergences)):
        if seconds:
            print(f"{name}: median {median(seconds):.1f} s, most {max(seconds):.1f} s, of {len(seconds)}")
    print(hardware())


async def _run(given: argparse.Namespace) -> None:
    configure_logging("error", "auto")  # the suite's own watches fail in every outage
    plan = Plan(given.seed, given.faults, given.kinds, given.overlap, rate=given.rate, lease=5)
    plan = replace(plan, keep_going=given.keep_going, evidence=given.evidence)
    if given.soak:
        plan = replace(plan, lease=15, silence=WATCH_TIMEOUT)
    async with Chaos.start(*WORKLOADS, plan=plan) as chaos:
        _say("Converged with no fault")
        try:
            await (soak(chaos, given.soak, _say) if given.soak else chaos.run(_say))
        finally:
            _summarize(chaos.report)
    _say("No violation")


if __name__ == "__main__":
    try:
        anyio.run(_run, _arguments())  # not on uvloop, which logs an error when a proxy drops a TLS stream
    except (AssertionError, ConfigError) as error:
        sys.exit(f"FAILED: {error}")

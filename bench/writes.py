"""Random writes, held against the API server's dry runs and fresh reads. Exits with 1 if it finds a fault."""

import argparse
import resource
import sys
import time

import uvloop

from quiesce.controller.logs import configure_logging
from quiesce.controller.testing import Cluster, ControlPlane
from tests.controller.writes.model.report import Report
from tests.controller.writes.model.run import Run


async def run(plane: ControlPlane, steps: int, seed: int) -> Report:
    async with Cluster.on(plane) as cluster:
        return await Run(cluster, seed).take(steps)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--every-place", action="store_true", help="show a history for each kind and field")
    arguments = parser.parse_args()
    configure_logging("error")
    started = time.monotonic()
    with ControlPlane() as plane:
        report = uvloop.run(run(plane, arguments.steps, arguments.seed))
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    ours, servers = (
        1000 * cpu / report.steps for cpu in (time.process_time(), children.ru_utime + children.ru_stime)
    )
    print(report.faults(arguments.every_place))
    print(report.counts())
    print(
        f"\n{report.steps} steps in {time.monotonic() - started:.0f} s, {len(report.findings)} kinds of fault."
        f" CPU a step, start-up included: {ours:.1f} ms here, {servers:.1f} ms in the API server and etcd."
    )
    return 1 if report.findings else 0


if __name__ == "__main__":
    sys.exit(main())

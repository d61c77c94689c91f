"""Drive all five controllers through a rolling restart. Exits with 1 if a promise is broken."""

import argparse
import math
import signal
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import yaml

from bench.load.driver import Driver, Plan
from bench.load.fleet import DeployedFleet, Fleet, LocalFleet
from bench.load.report import report
from bench.load.workloads import foreign_crds
from quiesce.controller import QuiesceError
from quiesce.controller.cli.common import run_async
from quiesce.controller.errors import sole_cause
from quiesce.controller.logs import configure_logging
from quiesce.controller.testing import Cluster, ControlPlane

MAX_SIZE = 100_000


def _positive(kind: Callable[[str], float], most: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < most + 1:
            raise argparse.ArgumentTypeError("must be above 0" + f" and at most {most:,}" * (most < math.inf))
        return value

    return number


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.load", description=__doc__)
    add = parser.add_argument
    add("--size", type=_positive(int, MAX_SIZE), default=Plan.size, help="objects for each controller")
    add("--rate", type=_positive(float), default=Plan.rate, help="changes a second, over all controllers")
    add(
        "--duration",
        type=_positive(float),
        default=Plan.duration,
        help="seconds of load, besides the restart",
    )
    add("--replicas", type=_positive(int), default=3, help="processes on the local control plane")
    # No fallback to $KUBECONFIG: this must never meet a real cluster by accident.
    add("--kubeconfig", type=Path, help="a throwaway cluster that has the chart, in place of the local one")
    add("--namespace", default="quiesce-system", help="of the chart's Deployment")
    add("--deployment", default="quiesce", help="its name")
    add("--print-crds", action="store_true", help="print the CRDs to install before the chart, and exit")
    return parser.parse_args()


async def _run(arguments: argparse.Namespace) -> int:
    plan = Plan(arguments.size, arguments.rate, arguments.duration)
    say = partial(print, file=sys.stderr)
    fleet: Fleet
    async with AsyncExitStack() as stack:
        if arguments.kubeconfig:
            found = DeployedFleet.find(arguments.kubeconfig, arguments.namespace, arguments.deployment)
            fleet = await stack.enter_async_context(found)
        else:
            say(f"Starting a local control plane and {arguments.replicas} replicas")
            plane = stack.enter_context(ControlPlane())
            cluster = await stack.enter_async_context(Cluster.on(plane, arguments.namespace))
            fleet = await stack.enter_async_context(LocalFleet.start(cluster, arguments.replicas))
        results = await Driver(fleet, plan, say).run()
    print(report(plan, results))
    return int(bool(results.faults()))


def main() -> None:
    arguments = _arguments()
    if arguments.print_crds:
        yaml.safe_dump_all(map(dict, foreign_crds()), sys.stdout)
        return
    configure_logging("warning")
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # clean up as on Ctrl-C
    try:
        sys.exit(run_async(lambda: _run(arguments)))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not isinstance(cause := sole_cause(error), QuiesceError | AssertionError):
            raise
        sys.exit(f"FAILED: {cause}")


if __name__ == "__main__":
    main()

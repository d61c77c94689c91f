"""`make bench`: Quiesce beside Go and the Python peers, on three jobs in one run."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import uvloop

from bench.contenders import ControllerRuntime
from bench.figures import Result, plot, table
from bench.job import AUDIT_POLICY, Job, Settings, Stage, TimeLimit
from bench.jobs.ca import PublishCA
from bench.jobs.pods import CountPods
from bench.jobs.sites import RunSites
from bench.meter import hardware
from quiesce.controller import Client
from quiesce.controller.testing import ControlPlane
from quiesce.controller.testing.programs import program

JOBS: dict[str, type[Job]] = {each.name: each for each in (CountPods, RunSites, PublishCA)}
CONTENDERS = list(dict.fromkeys(name for job in JOBS.values() for name in job.contenders))


async def run(
    kind: type[Job], contenders: Sequence[str], rounds: int, settings: Settings, guest: Path | None = None
) -> Result:
    """One job, on a control plane of its own or on the cluster of the kubeconfig `guest`."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (policy := folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        plane = None if guest else stack.enter_context(ControlPlane((), [f"--audit-policy-file={policy}"]))
        kubeconfig = plane.kubeconfig if plane else guest
        assert kubeconfig
        async with Client.connect(kubeconfig) as client:
            job = kind(Stage(client, kubeconfig, plane, folder, settings))
            result = Result(job.title, job.memory_target, notes=job.notes)
            running = _available(job, contenders)
            if plane:  # an old etcd rules out streaming lists, without which Go needs much more memory
                etcd = subprocess.check_output([program("etcd"), "--version"], text=True).partition("\n")[0]
                job.notes.append(f"Kubernetes {await client.version()}, etcd {etcd.split()[-1]}.")
            _say(f"Loading: {job.title}")
            async with job.loaded():
                for number in range(1, rounds + 1):
                    running = [name for name in running if await _round(job, name, number, result)]
                    running.reverse()  # so that none always goes first
    return result


def _available(job: Job, wanted: Sequence[str]) -> list[str]:
    names = [name for name in job.contenders if name in (*wanted, "baseline")]
    for name in list(names):
        if isinstance(job.contenders[name], ControllerRuntime) and not shutil.which("go"):
            job.notes.append("Go is not installed, so the controller-runtime peer is left out.")
            _say(job.notes[-1])
            names.remove(name)
    return names


async def _round(job: Job, contender: str, number: int, result: Result) -> bool:
    """Returns whether the contender goes on. One that fails does not cost the others their figures."""
    try:
        found = {measure: round(value, 3) for measure, value in (await job.measure(contender)).items()}
    except TimeLimit as limit:
        problem = f"hit the limit of {limit} s"
    except Exception as error:
        problem, result.failed = f"failed ({error!r})", True
    else:
        result.rounds.setdefault(contender, []).append(found)
        _say(f"round {number}, {contender}: { ({name: value for name, value in found.items() if value}) }")
        return True
    result.notes.append(f"{contender} {problem} in round {number}, and was not run again.")
    _say(result.notes[-1])
    return False


def _say(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, flush=True)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add, usual = parser.add_argument, Settings()
    add("--jobs", default=",".join(JOBS), help="which to run")
    add("--contenders", default=",".join(CONTENDERS), help="which to run, in the jobs that have them")
    add(
        "--baseline", type=Path, help="another checkout, with its .venv, as a further contender in the job ca"
    )
    add("--rounds", type=int, default=3, help="of each contender")
    add("--size", type=float, default=usual.size, help="multiplies the number of objects")
    add("--events", type=int, default=usual.events, help="in a burst; the other loads follow from it")
    add("--limit", type=float, default=usual.limit, help="seconds that a contender gets to converge")
    add("--profiler", default="", help="a command to run through each phase, with {pid} and {file} in it")
    add("--kubeconfig", type=Path, help="a cluster to use in place of a local control plane, for the job ca")
    add("--output", type=Path, default=usual.output, help="for bench.md, bench.json, bench.png and profiles")
    arguments = parser.parse_args()
    if arguments.kubeconfig and arguments.jobs not in (parser.get_default("jobs"), PublishCA.name):
        parser.error("only the job ca can run on another cluster: the others would start Pods there")
    arguments.jobs = [PublishCA.name] if arguments.kubeconfig else arguments.jobs.split(",")
    arguments.contenders = arguments.contenders.split(",")
    for what, chosen, known in (
        ("job", arguments.jobs, JOBS),
        ("contender", arguments.contenders, CONTENDERS),
    ):
        if unknown := set(chosen).difference(known):
            parser.error(f"no {what} {min(unknown)!r}: choose from {', '.join(known)}")
    if arguments.baseline and not (arguments.baseline / ".venv").is_dir():
        parser.error(f"{arguments.baseline} has no .venv: run `make .venv/installed` there")
    if arguments.events < 10:
        parser.error("--events must be at least 10")
    return arguments


def main() -> int:
    arguments, results = _arguments(), {}
    output = arguments.output
    settings = Settings(
        arguments.size, arguments.events, arguments.limit, arguments.profiler, output, arguments.baseline
    )
    output.mkdir(parents=True, exist_ok=True)
    for name in arguments.jobs:
        if not JOBS[name].contenders.keys().isdisjoint(arguments.contenders):
            job = run(JOBS[name], arguments.contenders, arguments.rounds, settings, arguments.kubeconfig)
            results[name] = uvloop.run(job)
            _save(results, settings)
            print("", table(results[name]), "", sep="\n", flush=True)
    print(hardware())
    return any(each.failed for each in results.values())


def _save(results: dict[str, Result], settings: Settings) -> None:
    jobs = {name: asdict(result) for name, result in results.items()}
    report = {"hardware": hardware(), "events": settings.events, "jobs": jobs}
    (settings.output / "bench.json").write_text(json.dumps(report, indent=1) + "\n")
    (settings.output / "bench.md").write_text("\n\n".join([*map(table, results.values()), hardware()]) + "\n")
    plot(list(results.values()), settings.output / "bench.png")


if __name__ == "__main__":
    sys.exit(main())

"""A skipped typed apply beside a dict's, the import of `core_v1`, and `quiesce models` on two sizes."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import msgspec
import uvloop

from bench.commands import command_cpu
from bench.meter import hardware
from bench.micro import deployment
from quiesce.controller import ConfigMap, Context, Controller, Namespace, Object, Resource, crd_of, resource
from quiesce.controller.logs import configure_logging
from quiesce.controller.models import apps_v1, core_v1
from quiesce.controller.testing import Cluster, ControlPlane

ROUNDS, APPLIES = 21, 200
IMPORT = """
import time
{first}
started = time.process_time()
from quiesce.controller.models import core_v1
print(time.process_time() - started)
"""


@resource("bench.example.com/v1")
class Pool(Resource):
    spec: core_v1.PodSpec


def intents(namespace: str) -> list[tuple[str, Object, type[Resource]]]:
    large = deployment(namespace)
    large.metadata["name"] = "large"
    pod = large["spec"]["template"]["spec"]
    variables = [{"name": f"SETTING_{number}", "value": "on"} for number in range(50)]
    pod["containers"] = [pod["containers"][0] | {"name": f"c{n}", "env": variables} for n in range(10)]
    return [
        ("ConfigMap", ConfigMap.new("small", namespace, data={"a": "b"}), core_v1.ConfigMap),
        ("Deployment", deployment(namespace), apps_v1.Deployment),
        ("Deployment of 10 containers and 500 variables", large, apps_v1.Deployment),
    ]


async def microseconds(ctx: Context, obj: Any) -> float:
    started = time.thread_time()
    for _ in range(APPLIES):
        await ctx.apply(obj)
    return (time.thread_time() - started) / APPLIES * 1e6


async def applies(plane: ControlPlane) -> None:
    async with Cluster.on(plane) as cluster:
        applier = Controller(
            "applier", Namespace.named(cluster.namespace), writes=[core_v1.ConfigMap, apps_v1.Deployment]
        )
        done = asyncio.Event()

        @applier.reconcile
        async def measure(namespace: Object, ctx: Context) -> None:
            for title, plain, model in [] if done.is_set() else intents(namespace.name):
                typed = msgspec.convert(plain, model)
                await ctx.apply(plain)
                mark, rounds = cluster.audit.mark(), []
                for _ in range(ROUNDS):
                    rounds.append((await microseconds(ctx, plain), await microseconds(ctx, typed)))
                    await asyncio.sleep(0)
                as_dict, as_typed = map(median, zip(*rounds, strict=True))
                print(
                    f"skipped apply of a {title}: dict {as_dict:.0f} µs, typed {as_typed:.0f} µs,"
                    f" ratio {median(b / a for a, b in rounds):.2f}; {len(cluster.audit.writes(mark))} writes"
                )
            done.set()

        async with cluster.run(applier):
            await done.wait()


def imports(folder: str) -> None:
    """With bytecode compiled, as after an installation."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    for title, first in (
        ("in an operator", "from quiesce.controller import Controller"),
        ("in a bare interpreter, with msgspec and Quiesce's kinds", ""),
    ):
        command = [sys.executable, "-c", IMPORT.format(first=first)]
        spent = median(float(subprocess.check_output(command, env=env)) for _ in range(11))
        print(f"import core_v1 {title}: {spent * 1e3:.0f} ms")


def printing(folder: str) -> None:
    crd, path = json.dumps(crd_of(Pool)), Path(folder, "crds.json")
    for count in (1, 100):
        path.write_text("\n".join(crd.replace('"Pool"', f'"Pool{number}"') for number in range(count)))
        spent = command_cpu(folder, "models", str(path), runs=3)
        print(f"quiesce models, {count} CRDs with a PodSpec: {spent:.2f} s of CPU")


if __name__ == "__main__":
    configure_logging("error")
    with tempfile.TemporaryDirectory() as scratch:
        imports(scratch)
        printing(scratch)
    with ControlPlane() as control_plane:
        uvloop.run(applies(control_plane))
    print(hardware())

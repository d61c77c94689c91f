"""The queue alone, a skipped apply, `quiesce --help` and the commands that print manifests."""

import asyncio
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median

import uvloop

from bench.commands import command_cpu
from bench.meter import hardware
from quiesce.controller import ConfigMap, Context, Controller, Deployment, Namespace, Object, SyncContext
from quiesce.controller.runtime.loading import BUILT_IN
from quiesce.controller.testing import Cluster, ControlPlane
from quiesce.metrics import Registry
from quiesce.queues import WorkQueue

KEYS = [f"namespace/name-{number}" for number in range(20_000)]
OBJECTS = 2000


async def microseconds(count: int, work: Callable[[], Awaitable[None]]) -> float:
    """The median of nine runs, in CPU time for each of `count` things."""
    runs = []
    for _ in range(9):
        started = time.process_time()
        await work()
        runs.append((time.process_time() - started) / count * 1e6)
    return median(runs)


async def queue() -> None:
    ours: WorkQueue[str] = WorkQueue("bench", registry=Registry())
    theirs: asyncio.Queue[str] = asyncio.Queue()

    async def cycle() -> None:
        for key in KEYS:
            ours.add(key)
            ours.done(await ours.get())

    async def put_and_get() -> None:
        for key in KEYS:
            await theirs.put(key)
            await theirs.get()

    a, b = await microseconds(len(KEYS), cycle), await microseconds(len(KEYS), put_and_get)
    print(f"add, get and done: {a:.2f} µs; asyncio.Queue's put and get: {b:.2f} µs; ratio {a / b:.1f}")


def deployment(namespace: str) -> Object:
    container = {
        "name": "web",
        "image": "example.com/web:1.2.3",
        "args": ["--port=8080"],
        "env": [{"name": f"SETTING_{number}", "value": "on"} for number in range(5)],
        "ports": [{"containerPort": 8080}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    }
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}
    return Deployment.new(
        "web", namespace, spec={"selector": {"matchLabels": {"app": "web"}}, "template": template}
    )


async def skipped(cluster: Cluster, title: str, intent: Callable[[str], Object], plain: bool = False) -> None:
    applier = Controller("applier", Namespace, writes=[ConfigMap, Deployment])
    spent = 0.0

    async def apply(namespace: Object, ctx: Context) -> None:
        nonlocal spent
        manifest, started = intent(namespace.name), time.perf_counter()
        await ctx.apply(manifest)
        spent += time.perf_counter() - started

    def apply_in_a_thread(namespace: Object, ctx: SyncContext) -> None:
        ctx.apply(intent(namespace.name))

    applier.reconcile(apply_in_a_thread if plain else apply)
    async with cluster.run(applier, namespaces=()) as manager:
        await cluster.converged(manager, timeout=600)
    mark = cluster.audit.mark()
    async with cluster.run(applier, namespaces=()) as manager:
        await cluster.converged(manager)
        count, applies = len(manager.host.env.cache.informer(Namespace).store.items), []

        async def resync() -> None:
            nonlocal spent
            spent = 0.0
            manager.host.supervisor.resync()
            while not manager.idle:
                await asyncio.sleep(0.01)
            applies.append(spent / count * 1e6)

        whole = await microseconds(count, resync)
    writes = len(cluster.audit.writes(mark))
    alone = "" if plain else f"skipped apply {median(applies):.0f} µs, "
    print(f"{title} after a restart: {writes} writes; {alone}whole reconcile {whole:.0f} µs")


async def applies(plane: ControlPlane) -> None:
    data = {"ca.crt": plane.ca_file.read_text()}
    async with Cluster.on(plane) as cluster:
        await cluster.create_all(Namespace.new(f"team-{number}") for number in range(OBJECTS))
        for title, plain in (("ConfigMap", False), ("ConfigMap from a plain def", True)):
            await skipped(cluster, title, lambda namespace: ConfigMap.new("ca", namespace, data=data), plain)
        await skipped(cluster, "Deployment", deployment)


def help_time() -> None:
    runs = []
    for _ in range(15):
        started = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("quiesce"), "--help"], check=True, capture_output=True)
        runs.append(time.perf_counter() - started)
    print(f"quiesce --help: {median(runs):.3f} s")


def manifests() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for command in ("crds", "rbac", "webhooks"):
            for what in ("quiesce.examples.website", f"--controllers={','.join(BUILT_IN)}"):
                print(f"quiesce {command} {what}: {command_cpu(folder, command, what, runs=7):.2f} s of CPU")


if __name__ == "__main__":
    help_time()
    manifests()
    uvloop.run(queue())
    with ControlPlane() as control_plane:
        uvloop.run(applies(control_plane))
    print(hardware())

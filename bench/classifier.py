"""Classifiers on a large fleet: time from a change to its label, writes at rest, and memory per cluster.

One API server plays the management cluster and, through a TLS gateway that gives each managed cluster a
namespace of its own, all managed clusters. Each has its own kubeconfig, connections and objects.
"""

import argparse
import asyncio
import os
import random
import resource
import ssl
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress

import aiohttp
import anyio
import msgspec
import psutil
from aiohttp import web

from bench.meter import hardware, percentile
from quiesce.controller import ConfigMap, Namespace, Object, kind_of
from quiesce.controller.demo import classifier as demo
from quiesce.controller.demo.classifier import SveltosCluster
from quiesce.controller.reconcilers.classifier.metrics import SCRIPT_RUNS
from quiesce.controller.runtime.loading import load
from quiesce.controller.testing import Cluster, ControlPlane, Replica, eventually

REGISTRY = "registry"
"""The namespace that ManagementClusterClassifiers read."""
INSIDE = "inside"
"""The namespace that Classifiers read in each managed cluster."""
ENABLED = "function evaluate() return {matching = obj.data.enabled == 'yes'} end"
NAMES_CLUSTERS = """
function evaluate(resources)
  local clusters = {}
  for i, entry in ipairs(resources) do
    clusters[i] = {namespace = entry.data.cluster, name = entry.data.cluster, kind = "SveltosCluster"}
  end
  return clusters
end
"""


@asynccontextmanager
async def gateway(plane: ControlPlane, session: aiohttp.ClientSession) -> AsyncIterator[str]:
    """Serves the API under `/CLUSTER/`, with the namespace `inside` standing for the namespace CLUSTER."""

    few_at_once = asyncio.Semaphore(8)  # Or a burst makes this one process do a handshake for each request.

    async def forward(request: web.BaseRequest) -> web.StreamResponse:
        _, cluster, path = request.path_qs.split("/", 2)
        path = path.replace(f"/namespaces/{INSIDE}/", f"/namespaces/{cluster}/")
        turn = nullcontext() if "watch" in request.query else few_at_once
        async with turn, session.get(f"/{path}", headers={"Accept": request.headers["Accept"]}) as reply:
            response = web.StreamResponse(status=reply.status)
            with suppress(ConnectionError, aiohttp.ClientError):
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
            return response

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(plane.ca_file, plane.ca_file.with_suffix(".key"))
    runner = web.ServerRunner(web.Server(forward, handler_cancellation=True), shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=4096).start()
        yield f"https://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def admin_session(plane: ControlPlane) -> aiohttp.ClientSession:
    tls = ssl.create_default_context(cafile=plane.ca_file)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return aiohttp.ClientSession(
        plane.server,
        connector=aiohttp.TCPConnector(ssl=tls, limit=0),
        headers={"Authorization": f"Bearer {plane.tokens['other']}"},
        timeout=aiohttp.ClientTimeout(),
    )


class Labels:
    """Every cluster's label keys, as a watch of our own delivers them."""

    def __init__(self) -> None:
        self.of: dict[str, set[str]] = defaultdict(set)
        self._changed = asyncio.Event()

    async def follow(self, session: aiohttp.ClientSession) -> None:
        path = f"/apis/{SveltosCluster.api_version}/sveltosclusters?watch=true&resourceVersion=0"
        while True:  # Each watch starts with every cluster as it is.
            async with session.get(path) as reply:
                async for line in reply.content:
                    cluster = Object(msgspec.json.decode(line).get("object", {}))
                    self.of[cluster.name] = set(cluster.labels)
                    self._changed.set()
            await anyio.sleep(0.1)

    async def wait(self, cluster: str, key: str, present: bool) -> None:
        while (key in self.of[cluster]) != present:
            self._changed.clear()
            await self._changed.wait()


Switch = tuple[Object, str, str]
"""A ConfigMap, and the cluster and label key that it turns on and off."""


def switch(namespace: str, group: str, cluster: str) -> Switch:
    data = {"cluster": cluster, "enabled": "yes"}
    return (
        ConfigMap.new(f"{group}-{cluster}", namespace, metadata={"labels": {"group": group}}, data=data),
        cluster,
        group,
    )


def new_classifier(group: str) -> Object:
    return demo.new_classifier(
        group,
        {group: "yes"},
        kubernetesVersionConstraints=[{"comparison": "GreaterThan", "version": "1.29"}],
        deployedResourceConstraint={
            "resourceSelectors": [demo.select_group(INSIDE, group, evaluate=ENABLED)]
        },
    )


def new_management_classifier(group: str) -> Object:
    selector = demo.select_group(REGISTRY, group, evaluate=ENABLED)
    return demo.new_management_classifier(group, {group: "yes"}, selector, lua=NAMES_CLUSTERS)


class Bench:
    def __init__(self, cluster: Cluster, labels: Labels, options: argparse.Namespace) -> None:
        self.cluster, self.labels, self.options = cluster, labels, options
        self.names = [f"cluster-{number}" for number in range(options.clusters)]
        self.random = random.Random(1)
        self.replica: Replica

    async def run(self, gateway_url: str) -> None:
        options, cluster, names = self.options, self.cluster, self.names
        inner = [f"c{number}" for number in range(options.classifiers)]
        outer = [f"m{number}" for number in range(options.management_classifiers)]
        # Each cluster has one object inside it, and so matches one Classifier.
        inside = [switch(name, inner[place % len(inner)], name) for place, name in enumerate(names) if inner]
        outside = [
            switch(REGISTRY, g, name) for g in outer for name in self.random.sample(names, options.targets)
        ]

        await cluster.install(*load((), ["classifier"]))
        await cluster.create_all(Namespace.new(name) for name in [REGISTRY, *names])
        await cluster.create_all(self.secret(name, gateway_url) for name in names)
        await cluster.create_all(config_map for config_map, _, _ in inside + outside)
        self.replica = cluster.spawn("--controllers", "classifier")
        await eventually(self.replica.ready)
        await self.settle([])
        print(f"{len(names)} clusters, {len(inner)} Classifiers, {len(outer)} ManagementClusterClassifiers")

        grown = await self.apply(
            "the fleet", map(new_classifier, inner[:1]), inside[:: len(inner) or 1], names
        )
        if inner[1:]:
            grown += await self.apply("the other Classifiers", map(new_classifier, inner[1:]), inside)
        if inner:
            print(f"  memory for each watched cluster, with its reports: {grown / len(names) / 1024:.0f} KiB")
        if outer:
            await self.apply(
                "the ManagementClusterClassifiers", map(new_management_classifier, outer), outside
            )
        for title, switches in ("a managed cluster", inside), ("the management cluster", outside):
            if switches:
                await self.time_changes(title, switches)
        await self.rest()
        last = [*map(new_classifier, inner[-1:]), *map(new_management_classifier, outer[-1:])]
        for classifier in last:
            await self.remove(classifier)

    def secret(self, name: str, gateway_url: str) -> Object:
        kubeconfig = self.cluster.control_plane.kubeconfig_for("other", server=f"{gateway_url}/{name}")
        return demo.kubeconfig_secret(f"{name}-sveltos-kubeconfig", name, kubeconfig.read_bytes())

    async def join(self, names: Sequence[str], switches: list[Switch]) -> None:
        """Add clusters in waves, each once the last has its labels."""
        for start in range(0, len(names), self.options.wave):
            wave = names[start : start + self.options.wave]
            await self.cluster.create_all(SveltosCluster.new(n, n, status={"ready": True}) for n in wave)
            for _, cluster, key in switches:
                if cluster in wave:
                    await self.labels.wait(cluster, key, True)

    def usage(self) -> tuple[float, int]:
        """The replica's CPU seconds with its workers', and its own resident bytes."""
        process = psutil.Process(self.replica.pid)
        seconds = sum(sum(each.cpu_times()[:2]) for each in [process, *process.children()])
        return seconds, process.memory_info().rss

    async def settle(self, switches: list[Switch]) -> None:
        for _, cluster, key in switches:
            await self.labels.wait(cluster, key, True)
        while True:
            mark = self.cluster.audit.mark()
            await anyio.sleep(1)
            scrape = await self.replica.metrics()
            busy = scrape.total("workqueue_depth") + scrape.total("controller_runtime_active_workers")
            if scrape and not busy and not self.cluster.audit.writes(mark):
                return

    async def apply(
        self, title: str, classifiers: Iterable[Object], switches: list[Switch], joining: Sequence[str] = ()
    ) -> int:
        """Returns how much the replica grew."""
        started, mark, (cpu, memory) = time.monotonic(), self.cluster.audit.mark(), self.usage()
        await self.cluster.create_all(classifiers)
        await self.join(joining, switches)
        await self.settle(switches)
        cpu_after, memory_after = self.usage()
        print(
            f"{title}: settled in {time.monotonic() - started:.0f} s, with {cpu_after - cpu:.1f} s of CPU "
            f"and {len(self.cluster.audit.writes(mark))} writes"
        )
        return memory_after - memory

    async def time_changes(self, title: str, switches: list[Switch]) -> None:
        runs = (await self.replica.metrics()).total(SCRIPT_RUNS.name, input="object")
        cpu, _ = self.usage()
        times = []
        for config_map, cluster, key in self.random.choices(switches, k=self.options.changes):
            wanted = key not in self.labels.of[cluster]
            started = time.perf_counter()
            await self.cluster.client.patch(config_map, {"data": {"enabled": "yes" if wanted else "no"}})
            await self.labels.wait(cluster, key, wanted)
            times.append((time.perf_counter() - started) * 1000)
        await self.settle([])
        runs = (await self.replica.metrics()).total(SCRIPT_RUNS.name, input="object") - runs
        p50, p99 = percentile(times, 0.5), percentile(times, 0.99)
        print(
            f"{len(times)} changes in {title}: p50 {p50:.0f} ms, p99 {p99:.0f} ms, "
            f"max {max(times):.0f} ms; for each, {(self.usage()[0] - cpu) / len(times) * 1000:.1f} ms of CPU "
            f"and {runs / len(times):.2f} per-object script runs (load average {os.getloadavg()[0]:.1f})"
        )

    async def remove(self, classifier: Object) -> None:
        async def gone() -> bool:
            return not await self.cluster.client.get(kind_of(classifier), classifier.name)

        started, mark, (cpu, _) = time.monotonic(), self.cluster.audit.mark(), self.usage()
        await self.cluster.client.delete(classifier)
        await eventually(gone, 600)
        print(
            f"deleting one {classifier['kind']}: {time.monotonic() - started:.1f} s, "
            f"with {self.usage()[0] - cpu:.1f} s of CPU and {len(self.cluster.audit.writes(mark))} writes"
        )

    async def rest(self) -> None:
        mark, (cpu, _) = self.cluster.audit.mark(), self.usage()
        await anyio.sleep(self.options.rest)
        cpu_after, memory = self.usage()
        workers = [each.memory_info().rss >> 20 for each in psutil.Process(self.replica.pid).children()]
        print(
            f"at rest for {self.options.rest} s: {len(self.cluster.audit.writes(mark))} writes, "
            f"{(cpu_after - cpu) / self.options.rest:.1%} of a core, {memory >> 20} MiB; workers {workers} MiB"
        )


async def measure(plane: ControlPlane, options: argparse.Namespace) -> None:
    async with admin_session(plane) as session, gateway(plane, session) as url, Cluster.on(plane) as cluster:
        await cluster.install(demo.stand_in_crd(SveltosCluster))
        async with anyio.create_task_group() as tasks:
            labels = Labels()
            tasks.start_soon(labels.follow, session)
            await Bench(cluster, labels, options).run(url)
            tasks.cancel_scope.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=1000)
    parser.add_argument("--classifiers", type=int, default=5, help="each is judged on every cluster")
    parser.add_argument("--management-classifiers", type=int, default=45)
    parser.add_argument("--targets", type=int, default=50, help="clusters named by each of the latter")
    parser.add_argument("--wave", type=int, default=50, help="clusters that join at once")
    parser.add_argument("--changes", type=int, default=300, help="timed one at a time, for each kind")
    parser.add_argument("--rest", type=int, default=30, help="seconds; versions are polled every 30")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    print(hardware())
    with ControlPlane() as plane:
        anyio.run(measure, plane, options)


if __name__ == "__main__":
    main()

"""What the jobs of `make bench` share: their settings, and the phases of a running contender."""

import asyncio
import secrets
import shlex
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import aiohttp
import anyio
from prometheus_client.parser import text_string_to_metric_families

from bench.contenders import ROOT, Contender, Launch
from bench.meter import Meter, percentile
from quiesce.controller import Client, for_each
from quiesce.controller.testing import ControlPlane, Process, free_port

PACE = 100
SLOW_WRITE = 0.02
COLLECT_GARBAGE = "/debug/pprof/heap?gc=1"
READS = ("get", "list", "watch")
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["admin", "system:apiserver"]},
        {"level": "Metadata", "verbs": ["watch"], "omitStages": ["ResponseComplete"]},
        {"level": "Metadata"},
    ],
}
"""Every request of a contender's, once."""

Figures = dict[str, float]


async def do_all(items: Iterable[Any], act: Callable[[Any], Awaitable[object]]) -> None:
    for error in (await for_each(items, act, 16)).values():
        raise error


class TimeLimit(Exception):
    """A contender has not converged within these seconds."""


@dataclass(frozen=True)
class Settings:
    size: float = 1.0
    """Multiplies the number of objects."""
    events: int = 5000
    """In a burst. A tenth as many are paced, and there are a fifth as many repairs."""
    limit: float = 120.0
    profiler: str = ""
    output: Path = Path("build/bench")
    baseline: Path | None = None
    """Another checkout, to compare this one with."""

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.size))


@dataclass(frozen=True)
class Stage:
    """Where a job runs. `plane` is `None` on somebody's cluster."""

    client: Client
    kubeconfig: Path
    plane: ControlPlane | None
    folder: Path
    settings: Settings


class Trial:
    """One process of a contender. Each phase gives its figures, and lasts until the process is at rest again."""

    def __init__(self, stage: Stage, label: str, process: Process, launch: Launch) -> None:
        self.meter = Meter(process.pid)
        self._stage = stage
        self._label = label
        self._process = process
        self._launch = launch

    async def start(
        self, phase: str, converged: Awaitable[None], reconciles: int = 0, writes: int = 0
    ) -> Figures:
        """From its launch until `converged`, and until its metrics show that many reconciles.

        Its time limit grows with the `writes` that it needs, for those wait on the server.
        """
        limit = self._stage.settings.limit + writes * SLOW_WRITE
        with self._phase(phase) as found, anyio.move_on_after(limit) as waiting:
            started, work = time.monotonic(), asyncio.ensure_future(converged)
            try:
                while not work.done():
                    self._require_running()
                    await anyio.sleep(0.1)
            finally:
                work.cancel()
            work.result()
            found[f"{phase}_s"] = await self.meter.settled()
            while reconciles and await self._reconciles() < reconciles:  # a scrape costs CPU, so only at rest
                found[f"{phase}_s"] = await self.meter.settled()
            found[f"{phase}_wall_s"] = time.monotonic() - started
        if waiting.cancelled_caught:
            raise TimeLimit(f"{limit:g}")
        return found

    async def cost(self, phase: str, count: int, load: Awaitable[None]) -> Figures:
        """What each of `count` things takes."""
        with self._phase(phase, count) as found:
            before = self.meter.cpu()
            await load
            found[f"{phase}_us"] = (await self.meter.settled() - before) / count * 1e6
        self._require_running()
        return found

    async def events(self, touch: Callable[[int], Awaitable[object]]) -> Figures:
        """`touch` makes one change that calls for no write."""
        burst, paced = self._stage.settings.events, self._stage.settings.events // 10

        async def slowly() -> None:
            for turn in range(paced):
                await asyncio.gather(touch(turn), asyncio.sleep(1 / PACE))

        found = await self.cost("event", burst, do_all(range(burst), touch))
        return found | await self.cost("paced_event", paced, slowly())

    async def repairs(self, damage: Callable[[int], Awaitable[None]]) -> Figures:
        """`damage` breaks one thing, and returns when a watch shows it mended."""
        count, waits = self._stage.settings.events // 5, []

        async def one_at_a_time() -> None:
            for turn in range(count):
                started = time.perf_counter()
                with anyio.fail_after(60):
                    await damage(turn)
                waits.append(time.perf_counter() - started)

        if self._stage.plane:  # else the p99 shows whose repairs the server's next collection fell into
            await self._stage.client.transport.request("GET", COLLECT_GARBAGE)
        found = await self.cost("repair", count, one_at_a_time())
        return found | {"p50_ms": percentile(waits, 0.5) * 1e3, "p99_ms": percentile(waits, 0.99) * 1e3}

    @contextmanager
    def _phase(self, phase: str, count: int = 1) -> Iterator[Figures]:
        """Profiles it if asked to, and adds its requests to the figures."""
        plane, found = self._stage.plane, Figures()
        mark, profiler = plane.audit.mark() if plane else 0, self._profile(phase)
        try:
            yield found
        finally:
            if profiler:
                profiler.signal(signal.SIGINT)
                while profiler.exit_code is None:
                    time.sleep(0.05)
        if plane:
            verbs = [each.verb for each in plane.audit.writes(mark, user=None)]
            found[f"{phase}_reads"] = sum(verb in READS for verb in verbs) / count
            found[f"{phase}_writes"] = sum(verb not in READS for verb in verbs) / count

    def _profile(self, phase: str) -> Process | None:
        settings = self._stage.settings
        file = settings.output / f"{self._label}-{phase}.profile"
        command = [each.format(pid=self._process.pid, file=file) for each in shlex.split(settings.profiler)]
        return Process(command, settings.output / "profiler.log") if command else None

    def _require_running(self) -> None:
        if self._process.exit_code is not None:
            raise RuntimeError(f"it ended:\n{self._process.output[-3000:]}")

    async def _reconciles(self) -> float:
        self._require_running()
        try:
            async with aiohttp.request("GET", f"http://{self._launch.metrics_address}/metrics") as reply:
                families = text_string_to_metric_families(await reply.text())
        except aiohttp.ClientError:
            return 0
        samples = (sample for family in families for sample in family.samples)
        return sum(each.value for each in samples if each.name == "controller_runtime_reconcile_total")


class Job(ABC):
    """It is loaded once. Each round of each contender then starts from the same state, and is checked."""

    name: ClassVar[str]
    contenders: dict[str, Contender]
    memory_target: ClassVar[float] = 3

    def __init__(self, stage: Stage) -> None:
        self.notes: list[str] = []
        self.stage = stage
        self.client = stage.client
        self.kubeconfig = stage.plane.kubeconfig_for() if stage.plane else stage.kubeconfig
        """The contenders'."""

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def loaded(self) -> AbstractAsyncContextManager[None]: ...

    @abstractmethod
    async def measure(self, contender: str) -> Figures:
        """One round. Raises `TimeLimit`, or `AssertionError` if the job was not done right."""

    @contextmanager
    def running(self, contender: str) -> Iterator[Trial]:
        folder = self.stage.folder
        launch = Launch(self.kubeconfig, folder / "ca.crt", f"127.0.0.1:{free_port()}")
        env = {
            "KUBECONFIG": str(launch.kubeconfig),
            "CA_FILE": str(launch.ca_file),
            "METRICS_ADDRESS": launch.metrics_address,
            "PYTHONPATH": str(ROOT),
        }
        process = Process(self.contenders[contender](launch), folder / f"{secrets.token_hex(4)}.log", env)
        try:
            yield Trial(self.stage, f"{self.name}-{contender}", process, launch)
        finally:
            process.stop(5)

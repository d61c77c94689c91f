"""The job that every contender does, and the objects that it runs among."""

import asyncio
import json
import random
import secrets
import subprocess
import time
from base64 import b64decode
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from bench.contenders import Command
from bench.meter import Meter, percentile
from quiesce.controller import Client, ConfigMap, Kind, Namespace, Object, ServiceAccount, for_each
from quiesce.controller.cache.informer import Informer
from quiesce.controller.testing import Process, eventually
from quiesce.controller.testing.programs import program

NAME = "kube-root-ca.crt"
RUN_LABEL = "quiesce.dev/bench"
BURST_EVENTS = 5000
PACED_EVENTS, PACE = 500, 100
REPAIRS = 1000

ClusterRole, ClusterRoleBinding, RoleBinding = (
    Kind("rbac.authorization.k8s.io/v1", kind)
    for kind in ("ClusterRole", "ClusterRoleBinding", "RoleBinding")
)


async def do_all(items: Iterable[Any], act: Callable[[Any], Awaitable[object]]) -> None:
    for error in (await for_each(items, act, 16)).values():
        raise error


class Job:
    """On somebody's cluster (`guest`), contenders get an account that can write only in the job's namespaces."""

    def __init__(self, client: Client, folder: Path, namespaces: int, others: int, guest: bool) -> None:
        self.id = f"quiesce-bench-{secrets.token_hex(3)}"
        self.kubeconfig, self.ca_file = folder / "contender.kubeconfig", folder / "ca.crt"
        self.rival = False
        """The cluster publishes the CA itself, so creating and repairing cannot be measured."""
        self._client = client
        self._folder = folder
        self._namespaces = [self.id, *(f"{self.id}-{number}" for number in range(1, namespaces))]
        self._others = others
        self._guest = guest
        self._random = random.Random(0)
        self._published = Informer(client, ConfigMap.named(NAME))

    @asynccontextmanager
    async def loaded(self, admin: Path) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._published.run)
            try:
                await self._load(admin)
                yield
            finally:
                tasks.cancel_scope.cancel()
                if self._guest:
                    with anyio.CancelScope(shield=True):
                        await self._remove()

    async def measure(self, command: Command, limit: float) -> dict[str, float] | None:
        """One round of one contender; `None` if it had not converged after `limit` seconds."""
        if not self.rival:
            await do_all(self._namespaces, lambda name: self._client.delete(ConfigMap.new(NAME, name)))
            await eventually(lambda: not self._count())
        env = {"KUBECONFIG": str(self.kubeconfig), "CA_FILE": str(self.ca_file)}
        process = Process(command, self._folder / f"{secrets.token_hex(4)}.log", env)
        meter, started = Meter(process.pid), time.monotonic()
        try:
            with anyio.move_on_after(limit) as converging:
                while self._count() < len(self._namespaces) or meter.cpu() < 0.1:
                    if process.exit_code is not None:
                        raise RuntimeError(f"{command[0]} ended:\n{process.output[-3000:]}")
                    await anyio.sleep(0.2)
                wall = time.monotonic() - started
                start = await meter.settled()
            if converging.cancelled_caught:
                return None
            found = {
                "event_us": await _per(BURST_EVENTS, meter, do_all(range(BURST_EVENTS), self._touch)),
                "paced_event_us": await _per(PACED_EVENTS, meter, self._touch_slowly()),
            }
            if not self.rival:
                waits: list[float] = []
                found["repair_us"] = await _per(REPAIRS, meter, self._break_things(waits))
                found |= {"p50_ms": percentile(waits, 0.5) * 1e3, "p99_ms": percentile(waits, 0.99) * 1e3}
                found |= {"start_s": start, "start_wall_s": wall}
            return found | {"rss_mb": meter.megabytes()}
        finally:
            process.stop(5)

    async def _load(self, admin: Path) -> None:
        client, mine = self._client, {"labels": {RUN_LABEL: self.id}}
        await do_all(self._namespaces, lambda name: client.create(Namespace.new(name, metadata=mine)))
        await client.create(ServiceAccount.new("contender", self.id))
        await self._grant(mine)
        await do_all(range(self._others), lambda number: client.create(self._other(number)))

        def kubectl(*arguments: str) -> str:
            return subprocess.check_output(
                [program("kubectl"), f"--kubeconfig={admin}", *arguments], text=True
            )

        config = json.loads(kubectl("config", "view", "--minify", "--flatten", "--output=json"))
        config["users"][0]["user"] = {
            "token": kubectl("create", "token", "contender", "-n", self.id, "--duration=12h").strip()
        }
        config["contexts"][0]["context"]["namespace"] = self.id
        self.kubeconfig.write_text(json.dumps(config))
        theirs = await client.get(ConfigMap, NAME, self.id)
        self.rival = theirs is not None
        embedded = b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"]).decode()
        self.ca_file.write_text(theirs["data"]["ca.crt"] if theirs else embedded)

    async def _grant(self, mine: dict[str, Any]) -> None:
        def rule(groups: str, resources: str, verbs: str) -> dict[str, list[str]]:
            return {
                "apiGroups": groups.split(","),
                "resources": resources.split(","),
                "verbs": verbs.split(","),
            }

        def binding(kind: Kind[Object], role: str, namespace: str = "") -> Awaitable[Object]:
            subjects = [{"kind": "ServiceAccount", "name": "contender", "namespace": self.id}]
            reference = {"kind": "ClusterRole", "name": f"{self.id}-{role}"}
            return self._client.create(
                kind.new(reference["name"], namespace, metadata=mine, roleRef=reference, subjects=subjects)
            )

        roles = {
            "read": rule("", "namespaces,configmaps", "get,list,watch"),
            "write": rule(",coordination.k8s.io", "configmaps,leases", "*"),
        }
        for role, rules in roles.items():
            await self._client.create(ClusterRole.new(f"{self.id}-{role}", metadata=mine, rules=[rules]))
        await binding(ClusterRoleBinding, "read")
        if self._guest:
            await do_all(self._namespaces, lambda name: binding(RoleBinding, "write", name))
        else:
            await binding(ClusterRoleBinding, "write")

    async def _remove(self) -> None:
        for kind in (ClusterRoleBinding, ClusterRole, Namespace):
            found = {each.name: each for each in await self._client.list(kind, labels={RUN_LABEL: self.id})}
            await do_all(found, lambda name, found=found: self._client.delete(found[name]))

    def _other(self, number: int) -> Object:
        data = {f"key-{part}": self._random.randbytes(120).hex() for part in range(4)}
        return ConfigMap.new(f"other-{number}", self._namespaces[number % len(self._namespaces)], data=data)

    def _count(self) -> int:
        return sum(key.startswith(self.id) for key in self._published.store.items)

    async def _touch(self, _: int) -> None:
        other = self._other(self._random.randrange(self._others))
        await self._client.patch(other, {"data": other["data"]})

    async def _touch_slowly(self) -> None:
        for turn in range(PACED_EVENTS):
            await asyncio.gather(self._touch(turn), asyncio.sleep(1 / PACE))

    async def _break_things(self, waits: list[float]) -> None:
        """Delete one ConfigMap at a time, and time from sending that to seeing it back."""
        repaired = asyncio.Queue[str]()

        def observe(key: str, old: bytes | None, _: bytes | None) -> None:
            if not old:
                repaired.put_nowait(key)

        self._published.store.observers.append(observe)
        for namespace in self._random.choices(self._namespaces, k=REPAIRS):
            started = time.perf_counter()
            await self._client.delete(ConfigMap.new(NAME, namespace))
            with anyio.fail_after(60):
                await repaired.get()
            waits.append(time.perf_counter() - started)
        self._published.store.observers.remove(observe)


async def _per(count: int, meter: Meter, load: Awaitable[None]) -> float:
    """Microseconds of the contender's CPU for each of `count` things, until it is at rest again."""
    before = meter.cpu()
    await load
    return (await meter.settled() - before) / count * 1e6

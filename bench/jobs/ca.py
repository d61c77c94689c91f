"""Keep the cluster's CA in a ConfigMap in every namespace, among many other ConfigMaps."""

import json
import random
import secrets
import subprocess
from base64 import b64decode
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Any

import anyio

from bench.contenders import Quiesce, cloudcoil, kopf, kube_controller_manager
from bench.job import Figures, Job, Stage, Trial, do_all
from bench.witness import Witness
from quiesce.controller import ConfigMap, Kind, Namespace, Object, ServiceAccount, key_of
from quiesce.controller.testing import eventually
from quiesce.controller.testing.programs import program

NAME = "kube-root-ca.crt"
PUBLISHER = "examples/ca_publisher.py"
RUN_LABEL = "quiesce.dev/bench"

ClusterRole, ClusterRoleBinding, RoleBinding = (
    Kind("rbac.authorization.k8s.io/v1", kind)
    for kind in ("ClusterRole", "ClusterRoleBinding", "RoleBinding")
)


class PublishCA(Job):
    """On somebody's cluster, contenders get an account that can write only in the job's namespaces."""

    name = "ca"
    contenders = {
        "quiesce": Quiesce(PUBLISHER),
        "go": kube_controller_manager,
        "cloudcoil": cloudcoil,
        "kopf": kopf,
    }

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        if baseline := stage.settings.baseline:
            self.contenders = {**self.contenders, "baseline": Quiesce(PUBLISHER, baseline.resolve())}
        self.id = f"quiesce-bench-{secrets.token_hex(3)}"
        self.kubeconfig = stage.folder / "contender.kubeconfig"
        self._rival = False
        """The cluster publishes the CA itself, so creating and repairing cannot be measured."""
        self._namespaces = [self.id, *(f"{self.id}-{n}" for n in range(1, stage.settings.scaled(2000)))]
        self._others = stage.settings.scaled(50_000)
        self._guest = not stage.plane
        self._random = random.Random(0)
        self._ca = ""
        self._published = Witness(self.client, ConfigMap.named(NAME))

    @property
    def title(self) -> str:
        return f"A ConfigMap in {len(self._namespaces):,} namespaces, among {self._others:,} others"

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        try:
            await self._load()
            async with self._published.watching():
                yield
        finally:
            if self._guest:
                with anyio.CancelScope(shield=True):
                    await self._remove()

    async def measure(self, contender: str) -> Figures:
        keys = [key_of(NAME, each) for each in self._namespaces]
        if not self._rival:
            await do_all(self._namespaces, lambda name: self.client.delete(ConfigMap.new(NAME, name)))
            await eventually(lambda: not any(map(self._published.get, keys)))
        with self.running(contender) as trial:
            start = await trial.start("start", self._converged(keys, trial))
            found = await trial.events(self._touch)
            if not self._rival:
                found |= start | await trial.repairs(self._delete_one)
            return found | {"rss_mb": trial.meter.megabytes()}

    async def _converged(self, keys: list[str], trial: Trial) -> None:
        await self._published.until(keys, self._is_right)
        while trial.meter.cpu() < 0.1:  # beside a rival, that is so before the contender has even started
            await anyio.sleep(0.1)

    async def _load(self) -> None:
        client, mine = self.client, {"labels": {RUN_LABEL: self.id}}
        await do_all(self._namespaces, lambda name: client.create(Namespace.new(name, metadata=mine)))
        await client.create(ServiceAccount.new("contender", self.id))
        await self._grant(mine)
        await do_all(range(self._others), lambda number: client.create(self._other(number)))

        def kubectl(*arguments: str) -> str:
            return subprocess.check_output(
                [program("kubectl"), f"--kubeconfig={self.stage.kubeconfig}", *arguments], text=True
            )

        config = json.loads(kubectl("config", "view", "--minify", "--flatten", "--output=json"))
        config["users"][0]["user"] = {
            "token": kubectl("create", "token", "contender", "-n", self.id, "--duration=12h").strip()
        }
        config["contexts"][0]["context"]["namespace"] = self.id
        self.kubeconfig.write_text(json.dumps(config))
        theirs = await client.get(ConfigMap, NAME, self.id)
        if theirs:
            self._rival = True
            self.notes.append(
                "This cluster publishes the CA itself, so starts and repairs were not measured."
            )
        embedded = b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"]).decode()
        self._ca = theirs["data"]["ca.crt"] if theirs else embedded
        (self.stage.folder / "ca.crt").write_text(self._ca)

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
            return self.client.create(
                kind.new(reference["name"], namespace, metadata=mine, roleRef=reference, subjects=subjects)
            )

        roles = {
            "read": rule("", "namespaces,configmaps", "get,list,watch"),
            "write": rule(",coordination.k8s.io", "configmaps,leases", "*"),
        }
        for role, rules in roles.items():
            await self.client.create(ClusterRole.new(f"{self.id}-{role}", metadata=mine, rules=[rules]))
        await binding(ClusterRoleBinding, "read")
        if self._guest:
            await do_all(self._namespaces, lambda name: binding(RoleBinding, "write", name))
        else:
            await binding(ClusterRoleBinding, "write")

    async def _remove(self) -> None:
        for kind in (ClusterRoleBinding, ClusterRole, Namespace):
            found = {each.name: each for each in await self.client.list(kind, labels={RUN_LABEL: self.id})}
            await do_all(found, lambda name, found=found: self.client.delete(found[name]))

    def _other(self, number: int) -> Object:
        data = {f"key-{part}": self._random.randbytes(120).hex() for part in range(4)}
        return ConfigMap.new(f"other-{number}", self._namespaces[number % len(self._namespaces)], data=data)

    def _is_right(self, published: Object) -> bool:
        return published.get("data") == {"ca.crt": self._ca}

    async def _touch(self, _: int) -> None:
        other = self._other(self._random.randrange(self._others))
        await self.client.patch(other, {"data": other["data"]})

    async def _delete_one(self, _: int) -> None:
        await self._published.delete_and_await(
            key_of(NAME, self._random.choice(self._namespaces)), self._is_right
        )

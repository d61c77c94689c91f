"""The replicas of a run: each behind a proxy of its own, and with no rights but those of `quiesce rbac`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import anyio
import msgspec

from quiesce.controller import Object, Options, ServiceAccount
from quiesce.controller.coordination.partitions import ALL
from quiesce.controller.kinds import wire
from quiesce.controller.manifests.rbac import policy_rules
from quiesce.controller.runtime.install import rbac
from quiesce.controller.runtime.loading import load
from quiesce.controller.testing.chaos.plan import Plan
from quiesce.controller.testing.chaos.state import State
from quiesce.controller.testing.chaos.waits import persist
from quiesce.controller.testing.chaos.workload import Workload
from quiesce.controller.testing.cluster import Cluster
from quiesce.controller.testing.processes import free_port
from quiesce.controller.testing.proxy import FaultProxy
from quiesce.controller.testing.replica import Replica
from quiesce.controller.testing.waiting import eventually

ACCOUNT = "chaos"
AGENT = "quiesce.controller.testing.chaos.agent"


@dataclass(eq=False)
class Member:
    """A place in the fleet, which one process after another fills."""

    proxy: FaultProxy
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    """Held by the fault that is at work on it."""
    token: str = ""
    agent: str = ""
    without: Workload | None = None
    """The one whose controllers it does not run."""
    replica: Replica = field(init=False)

    @property
    def complete(self) -> bool:
        """It runs every controller, and so it serves every webhook."""
        return self.without is None

    async def ask(self, path: str = "/state") -> State:
        try:
            url, timeout = f"http://{self.agent}{path}", aiohttp.ClientTimeout(2)
            async with aiohttp.request("GET", url, timeout=timeout, raise_for_status=True) as reply:
                return msgspec.json.decode(await reply.read(), type=State)
        except (aiohttp.ClientError, TimeoutError):
            return State(["it does not answer"])

    async def ready(self) -> bool:
        if self.replica.exit_code is not None:
            raise Ended(
                f"a replica ended by itself, with {self.replica.exit_code}: {self.replica.output[-2000:]}"
            )
        problems = (await self.ask()).problems
        assert not problems, f"process {self.replica.pid} is not ready: {problems}"
        return True


class Ended(Exception):
    """A process ended, though no fault had ended it."""


class Fleet:
    role: Object

    def __init__(self, cluster: Cluster, workloads: Sequence[Workload], plan: Plan) -> None:
        self.members: list[Member] = []
        self.user = f"system:serviceaccount:{cluster.namespace}:{ACCOUNT}"
        self.components = load(
            [name for each in workloads for name in each.sources],
            [name for each in workloads for name in each.controllers],
        )
        self._cluster = cluster
        self._workloads = workloads
        self._plan = plan

    async def start(self) -> None:
        cluster = self._cluster
        await cluster.wire(*self.components)
        options = Options(leader_election_namespace=cluster.namespace)
        for manifest in rbac(self.components, options, ACCOUNT):
            if manifest["kind"] == "ClusterRole":
                manifest["rules"] += policy_rules(rule for each in self._workloads for rule in each.rules)
                self.role = manifest
            await cluster.client.apply(manifest)
        for _ in range(self._plan.replicas):
            self.members.append(member := Member(await cluster.proxy()))
            await self.issue_token(member)
            self.spawn(member)
        for member in self.members:
            await self.admit(member)

    async def issue_token(self, member: Member) -> None:
        """Put a new token in its kubeconfig."""
        cluster = self._cluster
        request: dict[str, Any] = {"spec": {"expirationSeconds": 7 * 86_400}}
        call = partial(cluster.client.call, "POST", ServiceAccount, cluster.namespace, ACCOUNT, request)
        _, reply = await persist(partial(call, subresource="token"))
        member.token = wire.decode(reply)["status"]["token"]
        kubeconfig = cluster.control_plane.kubeconfig_for({"token": member.token}, server=member.proxy.url)
        kubeconfig.replace(member.proxy.kubeconfig)

    def spawn(self, member: Member, without: Workload | None = None) -> None:
        """Start a new process in a member's place. The old one is the caller's to end."""
        workloads = [each for each in self._workloads if each is not without]
        member.agent, member.without = f"127.0.0.1:{free_port()}", without
        member.replica = self._cluster.spawn(
            AGENT,
            *(source for each in workloads for source in each.sources),
            *(f"--controllers={name}" for each in workloads for name in each.controllers),
            *(flag for each in workloads for flag in each.flags),
            f"--lease-duration={self._plan.lease}s",
            f"--stuck-after={self._plan.stuck_after}s",
            f"--chaos-address={member.agent}",
            f"--watch-timeout={self._plan.silence}s",
            *self._plan.arguments,
            kubeconfig=member.proxy.kubeconfig,
            env={name: value for each in workloads for name, value in each.env.items()},
        )
        member.replica.reachable = False

    async def admit(self, member: Member) -> None:
        """Wait until it is ready, and then send it reviews, as a Service would."""
        await eventually(member.ready, self._plan.patience)
        member.replica.reachable = member.complete

    async def leader(self) -> Member | None:
        for member in self.members:
            if member.replica.exit_code is None and (await member.ask()).leading:
                return member
        return None

    async def at_rest(self) -> bool:
        """Assert that all are ready and idle, that one leads, and that each partition has one owner."""
        for member in self.members:
            await member.ready()
        states = [await member.ask() for member in self.members]
        work = [each for state in states for each in state.problems + state.busy]
        assert not work, f"still busy or failing: {work}"
        assert sum(state.leading for state in states) == 1, "there is not just one leader"
        for name in {name for state in states for name in state.owned}:
            masks = [int(state.owned.get(name, "0"), 16) for state in states]
            dealt = sum(masks) == ALL and sum(map(int.bit_count, masks)) == ALL.bit_count()
            assert dealt, f"not every partition of {name} has one owner"
        return True

    def keep_logs(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(self._cluster.audit.path, folder)
        for replica in self._cluster.replicas:
            shutil.copy(replica.log, folder / f"replica-{replica.pid}.log")

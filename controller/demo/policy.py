"""The `policy` scene: one templated policy for each tenant, which keeps a Role and limits in its namespace."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from quiesce.controller import Kind, Namespace, Object
from quiesce.controller.demo.scene import Scene
from quiesce.controller.reconcilers.policy.model import API_VERSION

Policy = Kind(API_VERSION, "ConfigurationPolicy")
Role = Kind("rbac.authorization.k8s.io/v1", "Role")
LimitRange = Kind("v1", "LimitRange")
RULES = [
    {"apiGroups": [""], "resources": ["pods", "services"], "verbs": ["get", "list"]},
    {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get"]},
]


def baseline(tenant: str) -> Object:
    limits = LimitRange.new(
        "baseline",
        metadata={"labels": {"tenant": "{{ .ObjectNamespace }}"}},
        spec={"limits": [{"type": "Container", "max": {"cpu": 0.5, "memory": "1024Mi"}}]},
    )
    templates = [
        {"complianceType": "mustonlyhave", "objectDefinition": Role.new("baseline", rules=RULES)},
        {"complianceType": "musthave", "objectDefinition": limits},
    ]
    spec = {
        "remediationAction": "enforce",
        "namespaceSelector": {"include": [tenant]},
        "object-templates": templates,
    }
    return Policy.new(tenant, "default", spec=spec)


class Policies(Scene):
    title = "policies compliant"
    libraries = ("bcrypt", "re2")

    @asynccontextmanager
    async def stage(self) -> AsyncIterator[None]:
        self.arguments = ["--controllers", "policy"]
        self._tenants = [f"tenant-{number}" for number in range(self.scaled(40))]
        yield

    async def load(self) -> None:
        await self.cluster.create_all(Namespace.new(tenant) for tenant in self._tenants)
        await self.cluster.create_all(map(baseline, self._tenants))

    async def progress(self) -> tuple[int, int]:
        roles = {role.namespace: role["rules"] for role in await self.client.list(Role.named("baseline"))}
        limited = {limits.namespace for limits in await self.client.list(LimitRange.named("baseline"))}
        done = sum(
            roles.get(policy.name) in (RULES, RULES[::-1])
            and policy.name in limited
            and policy.at("status", "history", default=[{}])[0].get("message", "").count("found as specified")
            == 2
            for policy in await self.client.list(Policy, "default")
        )
        return done, len(self._tenants)

    async def disturb(self) -> None:
        everything = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
        widened, reordered = self._tenants[::4], self._tenants[1::4]
        for tenant in widened:
            await self.client.patch(Role.new("baseline", tenant), {"rules": [*RULES, everything]})
            await self.client.delete(LimitRange.new("baseline", tenant))
        for tenant in reordered:
            await self.client.patch(Role.new("baseline", tenant), {"rules": RULES[::-1]})
        self.say(f"policy: widened {len(widened)} Roles, and reordered {len(reordered)}, which is no drift")

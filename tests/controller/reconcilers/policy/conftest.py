from contextlib import asynccontextmanager

import pytest

from quiesce.controller import Kind, NotServed, Object, kind_of
from quiesce.controller.reconcilers.policy.controllers import policies
from quiesce.controller.reconcilers.policy.model import API_VERSION
from quiesce.controller.reconcilers.policy.templates.renderer import Renderer, open_workers
from quiesce.controller.testing import eventually
from tests.controller.reconcilers.policy.support import config_map, policy

Policy = Kind(API_VERSION, "ConfigurationPolicy")


class Stage:
    """One policy named `test` in the test's namespace, and ways to watch what it does."""

    def __init__(self, cluster):
        self.cluster, self.client, self.namespace = cluster, cluster.client, cluster.namespace
        self.options = {"namespaces": (), "flags": {"policy-namespace": cluster.namespace}}

    @asynccontextmanager
    async def running(self, flags=(), **options):
        options = self.options | options | {"flags": self.options["flags"] | dict(flags)}
        async with self.cluster.run(policies, **options) as self.manager:
            yield

    async def settle(self):
        await self.cluster.converged(self.manager)
        return await self.status()

    async def assert_quiet(self):
        await self.cluster.assert_quiet(policies, **self.options)

    async def apply(self, *templates, owned=False, **spec):
        document = policy(*templates, namespace=self.namespace, **spec)
        if owned:
            parent = {"apiVersion": API_VERSION, "kind": "Policy", "name": "parent", "uid": "1234"}
            document["metadata"]["ownerReferences"] = [parent]
        return await self.client.apply(document)

    async def enforce(self, *templates, prune="None", **spec):
        return await self.apply(*templates, remediationAction="enforce", pruneObjectBehavior=prune, **spec)

    async def policy(self):
        return await self.client.get(Policy, "test", self.namespace)

    async def delete_policy(self):
        await self.client.delete(await self.policy())

    async def status(self):
        return (await self.policy() or {}).get("status", {})

    async def says(self, text):
        """Wait until the current generation's newest message holds `text`, and return the status."""

        async def check():
            live = await self.policy()
            assert live.at("status", "lastEvaluatedGeneration") == live.generation
            assert text in live["status"]["history"][0]["message"]
            return live["status"]

        return await eventually(check, 30)

    async def related(self):
        entries = (await self.status()).get("relatedObjects", ())
        return {Object(entry["object"]).name: entry for entry in entries}

    def config_map(self, name=None, **fields):
        return config_map(name, self.namespace, **fields)

    async def get(self, obj):
        return await self.client.get(kind_of(obj), obj.name, obj.namespace)

    async def names(self, kind="ConfigMap"):
        return [obj.name for obj in await self.client.list(Kind("v1", kind), self.namespace)]

    async def parent_events(self):
        events = await self.client.list(Kind("v1", "Event"), self.namespace)
        return [event for event in events if event["involvedObject"]["name"] == "parent"]


@pytest.fixture
async def renderer():
    async with open_workers() as pool:
        yield Renderer(pool)


@pytest.fixture
async def stage(cluster):
    await cluster.install(policies)
    yield Stage(cluster)
    try:
        for each in await cluster.client.list(Policy, cluster.namespace):
            await cluster.client.delete(await cluster.client.patch(each, {"metadata": {"finalizers": None}}))
    except NotServed:
        return

"""The workload of the tutorial's operator."""

from collections import defaultdict

from quiesce.controller import ConfigMap, Deployment, ObjectMeta, find_condition
from quiesce.controller.testing import Cluster, Workload
from quiesce.examples.website import DIRECTORY, Website, WebsiteSpec


class Websites(Workload):
    sources = ("quiesce.examples.website",)

    def __init__(self, cluster: Cluster, size: int) -> None:
        super().__init__(cluster, size)
        self._uids: defaultdict[int, set[str]] = defaultdict(set)  # a restore may bring back an earlier one

    def subject(self, number: int) -> Website:
        spec = WebsiteSpec(image=f"web:{self.revisions[number]}")
        return Website(spec, metadata=ObjectMeta(name=f"site-{number}", namespace=self.namespace))

    async def change(self, number: int) -> None:
        self._uids[number].add((await self.client.apply(self.subject(number))).uid)

    def removing(self, number: int) -> None:
        for uid in self._uids[number]:
            self.release("configmaps", f"website-{uid}")

    async def verify(self) -> None:
        sites = {each.name: each for each in await self.client.list(Website, self.namespace)}
        deployments = {each.name: each for each in await self.client.list(Deployment, self.namespace)}
        directory = {each.name: each.get("data") for each in await self.client.list(ConfigMap, DIRECTORY)}
        for wanted in map(self.subject, range(len(self.revisions))):
            site, deployment = sites[wanted.name], deployments.get(wanted.name)
            assert deployment, f"{site.name} has no Deployment"
            image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
            assert image == wanted.spec.image, f"{site.name} runs {image}, not {wanted.spec.image}"
            owners = [owner["uid"] for owner in deployment.at("metadata", "ownerReferences")]
            assert owners == [site.uid], f"the Deployment of {site.name} has other owners"
            assert directory.get(f"website-{site.uid}") == {"website": site.key}, f"{site.name} is not listed"
            ready = find_condition(site, "Ready")
            assert ready and ready.observed_generation == site.generation, f"{site.name} has {site.status}"

"""The workload of the canary controllers. Every run has it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from quiesce.controller import ConfigMap, Object, ObjectMeta, crd_of
from quiesce.controller.testing.chaos import canary, mischief
from quiesce.controller.testing.chaos.canary import LABEL, Canary, CanarySpec, CanaryStatus, Child, PlainChild
from quiesce.controller.testing.chaos.waits import persist
from quiesce.controller.testing.chaos.workload import Workload


class Canaries(Workload):
    sources = (canary.__name__,)
    watched = (ConfigMap.where(labels={LABEL: "stale-read"}),)

    @property
    def folder(self) -> Path:
        """Shared with the canaries in the replicas."""
        return self.cluster.control_plane.folder / "canaries"

    @asynccontextmanager
    async def stage(self) -> AsyncIterator[None]:
        self.folder.mkdir()
        self.env = {mischief.FOLDER_VARIABLE: str(self.folder)}
        # Looser than the type, so that the server takes an object that does not fit it.
        crd = crd_of(Canary)
        fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
        fields["spec"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        await self.cluster.install(crd)
        yield

    def subject(self, number: int) -> Canary:
        metadata = ObjectMeta(name=f"canary-{number}", namespace=self.namespace)
        return Canary(CanarySpec(self.revisions[number]), metadata=metadata)

    def removing(self, number: int) -> None:
        name = self.subject(number).name
        self.release("configmaps", name)
        self.release("configmaps", canary.plain_name(name))

    async def is_done(self, number: int) -> bool:
        """Whether the status shows a canary's present revision."""
        live = await persist(partial(self.client.get, Canary, self.subject(number).name, self.namespace))
        return bool(live and live.status == CanaryStatus(self.revisions[number]))

    def overlaps(self) -> list[str]:
        """Those that the file locks have shown since the last call."""
        file = self.folder / mischief.OVERLAPS
        found = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return found

    async def verify(self) -> None:
        canaries = {each.name: each for each in await self.client.list(Canary, self.namespace)}
        children = {
            each.name: each
            for kind in (Child, PlainChild)
            for each in await self.client.list(kind, self.namespace)
        }
        for number, revision in enumerate(self.revisions):
            name = self.subject(number).name
            live = canaries.get(name)
            assert live and live.status == CanaryStatus(revision), f"{name} is not at {revision}: {live}"
            for child in map(children.get, (name, canary.plain_name(name))):
                assert child and child["data"] == canary.child_data(revision), f"{name} has the child {child}"
                assert child.annotations[canary.CONTESTED] == "canary", f"{child.name} is left to the rival"
                owners = [owner["uid"] for owner in child.at("metadata", "ownerReferences")]
                assert owners == [live.uid], f"{child.name} has other owners"

    def observe(self, key: str, old: Object | None, new: Object | None) -> None:
        raise AssertionError(f"stale read: a reconcile did not see its own write, says ConfigMap {key}")

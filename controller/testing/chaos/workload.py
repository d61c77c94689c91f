"""What the fault suite must know of a controller: how to keep it busy, and what is right."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from quiesce.controller.kinds.kind import KindLike
from quiesce.controller.kinds.objects import Object, Resource
from quiesce.controller.manifests.rbac import Rule
from quiesce.controller.testing.cluster import Cluster


class Workload:
    """Some numbered objects, each of which goes from one revision to the next.

    A subclass names its controllers, and has at least `subject` and `verify`.
    """

    sources: Sequence[str] = ()
    """Files and modules, as `quiesce run` takes them. Their CRDs are installed and their webhooks wired."""
    controllers: Sequence[str] = ()
    """Built-in controllers."""
    flags: Sequence[str] = ()
    env: Mapping[str, str] = {}
    rules: Sequence[Rule] = ()
    """What the replicas need beyond what `quiesce rbac` grants."""
    watched: Sequence[KindLike[Any]] = ()
    """The kinds whose changes `observe` is shown."""
    disposable: Sequence[str] = ()
    """Plurals of which the controllers may delete any object. All else needs a `release` first."""

    def __init__(self, cluster: Cluster, size: int) -> None:
        self.cluster = cluster
        self.client = cluster.client
        self.namespace = cluster.namespace
        self.revisions = [0] * size
        """Of each object. It rises just before `change` is called."""
        self.released: dict[tuple[str, str], float] = {}

    @asynccontextmanager
    async def stage(self) -> AsyncIterator[None]:
        """Hold what must exist from before the replicas start until the end."""
        yield

    async def prepare(self) -> None:
        """Create what the objects share, once the replicas are ready."""

    def subject(self, number: int) -> Object | Resource:
        """An object as it should be at its present revision. Faults delete it, and its CRD."""
        raise NotImplementedError

    async def change(self, number: int) -> None:
        """Bring an object to its present revision. After an API error, it is called again."""
        await self.client.apply(self.subject(number))

    async def restore(self, number: int) -> None:
        """Make an object again, after a fault has deleted it."""
        await self.change(number)

    def removing(self, number: int) -> None:
        """A fault is about to delete an object: `release` what may go with it."""

    def rewind(self, revisions: Sequence[int]) -> None:
        """etcd is back at these revisions. `observe` is about to be shown every object afresh, so clear its notes."""
        self.revisions[:] = revisions

    async def verify(self) -> None:
        """Raise `AssertionError` unless the API server holds just what a run without faults would leave."""
        raise NotImplementedError

    def observe(self, key: str, old: Any, new: Any) -> None:
        """Raise `AssertionError` if this change of a `watched` object must never happen. `None` is absence."""

    def release(self, plural: str, name: str) -> None:
        """Allow the controllers to delete an object, from now until they have next converged."""
        self.released.setdefault((plural, name), time.time())

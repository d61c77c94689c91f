"""A real cluster as the engine's `Cluster`: for a reconcile, and for `dryrun --from-cluster`."""

import builtins
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from quiesce.controller import APIResource, ConfigError, Kind, NotServed, Object, Selector, kind_of
from quiesce.controller.reconcilers.policy.cluster import ReadOnly, Unwatchable

if TYPE_CHECKING:
    from quiesce.controller import Client, Context


@lru_cache(maxsize=1024)
def _kind(api_version: str, kind: str) -> Kind[Object]:
    with suppress(ConfigError):
        if not api_version.endswith("*"):
            return Kind(api_version, kind)
    raise NotServed(f"{api_version!r} is not an API version")


@dataclass(frozen=True)
class ReconcileCluster:
    ctx: "Context"
    watching: bool
    """Read from the shared caches, so that a change runs the policy again. Otherwise ask the server."""
    part: Hashable = None

    def read_by(self, part: Hashable) -> "ReconcileCluster":
        return ReconcileCluster(self.ctx, self.watching, part)

    async def follow(self, resource: APIResource, namespace: str, labels: Selector) -> None:
        if self.watching:
            await self.ctx.reader(self.part).follow(_watchable(resource), namespace, labels=labels)

    def forget(self, part: Hashable, heir: Hashable = None) -> None:
        self.ctx.forget_reads(part, heir=heir)

    def changed_parts(self) -> Mapping[Any, set[str] | None]:
        return self.ctx.changed_parts()

    async def resource(self, api_version: str, kind: str) -> APIResource:
        return await self.ctx.reader(self.part).discover(_kind(api_version, kind))

    async def get(
        self, resource: APIResource, namespace: str, name: str, *, fresh: bool = False
    ) -> Object | None:
        if fresh and self.watching:
            await self.ctx.reader(self.part).follow(_watchable(resource), namespace, name=name)
        if fresh or not self.watching:
            return await self.ctx.live.get(_kind(resource.api_version, resource.kind), name, namespace)
        return await self.ctx.reader(self.part).get(_watchable(resource), name, namespace)

    async def list(self, resource: APIResource, namespace: str, labels: Selector) -> builtins.list[Object]:
        if not self.watching:
            return await self.ctx.live.list(
                _kind(resource.api_version, resource.kind), namespace, labels=labels
            )
        return await self.ctx.reader(self.part).list(_watchable(resource), namespace, labels=labels)

    async def create(self, obj: Object, *, dry_run: bool = False) -> Object:
        return await self.ctx.create(obj, dry_run=dry_run, strict=True)

    async def update(self, obj: Object, *, dry_run: bool = False) -> Object:
        return await self.ctx.update(obj, dry_run=dry_run, strict=True)

    async def delete(self, obj: Object) -> None:
        await self.ctx.delete(obj)


def _watchable(resource: APIResource) -> Kind[Object]:
    if resource.verbs is not None and "watch" not in resource.verbs:
        raise Unwatchable(f"the API server cannot watch {resource.name}")
    return _kind(resource.api_version, resource.kind)


@dataclass(frozen=True)
class DirectCluster(ReadOnly):
    client: "Client"

    async def resource(self, api_version: str, kind: str) -> APIResource:
        return await self.client.discovery.resolve(_kind(api_version, kind))

    async def get(
        self, resource: APIResource, namespace: str, name: str, *, fresh: bool = False
    ) -> Object | None:
        return await self.client.get(resource.as_kind(), name, namespace)

    async def list(self, resource: APIResource, namespace: str, labels: Selector) -> builtins.list[Object]:
        return await self.client.list(resource.as_kind(), namespace, labels=labels)

    async def check(self, obj: Object) -> Object:
        kind, query = kind_of(obj), "dryRun=All&fieldValidation=Strict"
        _, reply = await self.client.call("PUT", kind, obj.namespace, obj.name, obj, query=query)
        return Object(kind.decode(reply))

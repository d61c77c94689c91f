"""A real cluster as the engine's `Cluster`: for a reconcile, and for `dryrun --from-cluster`."""

import asyncio
import builtins
import sys
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from quiesce.controller import APIResource, ConfigError, Kind, NotServed, Object, Selector, kind_of
from quiesce.controller.reconcilers.policy import flags
from quiesce.controller.reconcilers.policy.cluster import ReadOnly, Unwatchable
from quiesce.queues import TokenBucket

if TYPE_CHECKING:
    from quiesce.controller import Client, Context, Remote


@lru_cache(maxsize=1024)
def _kind(api_version: str, kind: str) -> Kind[Object]:
    with suppress(ConfigError):
        if not api_version.endswith("*"):
            return Kind(api_version, kind)
    raise NotServed("no kind can have this apiVersion and name")


@cache
def _bucket(rate: float, burst: float) -> TokenBucket:
    """The process's one."""
    return TokenBucket(rate, max(1, int(burst)), max_debt=sys.maxsize)


@dataclass(frozen=True)
class ReconcileCluster:
    ctx: "Context"
    place: "Context | Remote"
    watching: bool
    """Read from the shared caches, so that a change runs the policy again. Otherwise ask the server."""
    narrow: bool = False
    """Watch just what is read, and not its whole kind: a hub grants no more."""
    part: Hashable = None

    @classmethod
    async def target(cls, ctx: "Context", *, watching: bool) -> "ReconcileCluster":
        """The cluster that policies are about."""
        hosted = ctx.flag(flags.TARGET)
        return cls(ctx, await ctx.remote(hosted) if hosted else ctx, watching)

    def read_by(self, part: Hashable) -> "ReconcileCluster":
        return ReconcileCluster(self.ctx, self.place, self.watching, self.narrow, part)

    async def follow(self, resource: APIResource, namespace: str, labels: Selector) -> None:
        if self.watching:
            await self.place.reader(self.part).follow(_watchable(resource), namespace, labels=labels)

    def forget(self, part: Hashable, heir: Hashable = None) -> None:
        self.ctx.forget_reads(part, heir=heir)

    def changed_parts(self) -> Mapping[Any, set[str] | None]:
        return self.ctx.changed_parts()

    async def resource(self, api_version: str, kind: str) -> APIResource:
        return await self.place.reader(self.part).discover(_kind(api_version, kind))

    async def get(
        self, resource: APIResource, namespace: str, name: str, *, fresh: bool = False
    ) -> Object | None:
        if self.watching:
            kind = _watchable(resource).named(name, namespace) if self.narrow else _watchable(resource)
            if not fresh:
                return await self.place.reader(self.part).get(kind, name, namespace)
            await self.place.reader(self.part).follow(kind, namespace, name=name)
        await self._pace()
        return await self.place.live.get(_kind(resource.api_version, resource.kind), name, namespace)

    async def list(self, resource: APIResource, namespace: str, labels: Selector) -> builtins.list[Object]:
        if self.watching:
            kind = _watchable(resource).where(namespace=namespace) if self.narrow else _watchable(resource)
            return await self.place.reader(self.part).list(kind, namespace, labels=labels)
        await self._pace()
        return await self.place.live.list(
            _kind(resource.api_version, resource.kind), namespace, labels=labels
        )

    async def create(self, obj: Object, *, dry_run: bool = False) -> Object:
        await self._pace()
        return await self.place.create(obj, dry_run=dry_run, strict=True)

    async def update(self, obj: Object, *, dry_run: bool = False) -> Object:
        await self._pace()
        return await self.place.update(obj, dry_run=dry_run, strict=True)

    async def delete(self, obj: Object) -> None:
        await self._pace()
        await self.place.delete(obj)

    async def _pace(self) -> None:
        if rate := self.ctx.flag(flags.QPS):
            await asyncio.sleep(_bucket(rate, self.ctx.flag(flags.BURST)).reserve())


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

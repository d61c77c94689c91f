"""What the engine needs of a cluster."""

import builtins
from collections.abc import Hashable, Mapping
from typing import Any, Protocol, Self

from quiesce.controller import (
    ApiError,
    APIResource,
    ConfigError,
    InvalidObject,
    NotServed,
    Object,
    Selector,
    Unreachable,
)

FAILURES = (ApiError, ConfigError, InvalidObject, NotServed, Unreachable)
"""What a call to a `Cluster` may raise, to be reported in the policy's status."""

NAMESPACES = APIResource("namespaces", "Namespace", namespaced=False, api_version="v1")


class Unwatchable(ConfigError):
    """The server cannot watch this kind, so only a policy with an interval can read it."""


class Cluster(Protocol):
    """Each read gives the caller its own copy, and raises rather than answer from an incomplete view."""

    async def resource(self, api_version: str, kind: str) -> APIResource:
        """Raises `NotServed` for an unknown kind."""

    async def get(
        self, resource: APIResource, namespace: str, name: str, *, fresh: bool = False
    ) -> Object | None:
        """`fresh` asks the server and not a cache."""

    async def list(
        self, resource: APIResource, namespace: str, labels: Selector
    ) -> builtins.list[Object]: ...

    async def create(self, obj: Object, *, dry_run: bool = False) -> Object: ...

    async def update(self, obj: Object, *, dry_run: bool = False) -> Object: ...

    async def delete(self, obj: Object) -> None:
        """Raises `Conflict` if the object changed since it was read."""

    def read_by(self, part: Hashable) -> Self:
        """The same cluster, with its reads tracked as that part's."""

    async def follow(self, resource: APIResource, namespace: str, labels: Selector) -> None:
        """Track a list without reading it."""

    def forget(self, part: Hashable, heir: Hashable = None) -> None: ...

    def changed_parts(self) -> Mapping[Any, set[str] | None]: ...


class ReadOnly:
    """The writes and the tracking of a `Cluster` that is informed on, once."""

    def read_by(self, part: Hashable) -> Self:
        return self

    async def follow(self, resource: APIResource, namespace: str, labels: Selector) -> None:
        pass

    def forget(self, part: Hashable, heir: Hashable = None) -> None:
        pass

    def changed_parts(self) -> Mapping[Any, set[str] | None]:
        return {}

    async def check(self, obj: Object) -> Object:
        """What the server would store for `obj`."""
        raise NotImplementedError

    async def update(self, obj: Object, *, dry_run: bool = False) -> Object:
        assert dry_run, "a dry run only informs"
        return await self.check(obj)

    async def create(self, obj: Object, *, dry_run: bool = False) -> Object:
        raise AssertionError("a dry run only informs")

    async def delete(self, obj: Object) -> None:
        raise AssertionError("a dry run only informs")

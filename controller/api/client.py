"""Direct calls to the API server: no cache, no skipping and no fencing.

Reconcilers go through their `Context`. This is for the runtime itself, for tools and for tests.
"""

import builtins
import os
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, cast
from urllib.parse import urlencode

from quiesce.controller.api.connections import Gate
from quiesce.controller.api.credentials import Credentials
from quiesce.controller.api.discovery import APIResource, Discovery, not_served
from quiesce.controller.api.refusals import name_field, without_values
from quiesce.controller.api.transport import JSON, REQUEST_TIMEOUT, Guard, Request, TooLarge, Transport
from quiesce.controller.errors import ApiError, InvalidObject, NotFound, Unreachable
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.defaults import add_defaults, refuse_unsent_defaults
from quiesce.controller.kinds.kind import Kind, KindLike, Scope, as_kind, kind_of, manifest_of, require_whole
from quiesce.controller.kinds.lossy import refuse_lossy_patch
from quiesce.controller.kinds.objects import AnyObject, Object, Resource, to_plain
from quiesce.controller.kinds.openapi import OpenApiModel
from quiesce.controller.kinds.rebase import spelled_out
from quiesce.controller.kinds.selectors import Labels
from quiesce.metrics import Registry

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

    from quiesce.controller.api.schemas import Schemas

T = TypeVar("T", bound=AnyObject)
Manifest: TypeAlias = dict[str, Any] | Resource | OpenApiModel

APPLY = "application/apply-patch+yaml"
MERGE = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
FIRST_PAGE = 50
MAX_PAGE = 5000
PAGE_BYTES = 1 << 20
"""Pages are sized to about this, so that large objects need no more spare memory than small ones."""


def selector_query(scope: Scope) -> dict[str, str]:
    query = {"labelSelector": str(scope.labels), "fieldSelector": scope.fields}
    return {name: value for name, value in query.items() if value}


def accept(scope: Scope, shape: str = "PartialObjectMetadata") -> str:
    return f"{JSON};as={shape};g=meta.k8s.io;v=v1,{JSON}" if scope.metadata_only else JSON


class LiveReader(Protocol):
    """Reads that ask the API server, and so are never stale. They are not tracked."""

    async def get(self, kind: KindLike[T], name: str, namespace: str = "") -> T | None: ...

    async def list(
        self, kind: KindLike[T], namespace: str = "", *, labels: Labels = None
    ) -> builtins.list[T]: ...


class Client:
    """Each call is one request, or one consistent list. It caches nothing but discovery.

    An error never reads as "absent", and a write that may have landed is never sent again.
    """

    def __init__(self, transport: Transport) -> None:
        assert transport.credentials.access
        self.transport = transport
        self.registry = transport.registry
        """Where its requests are counted."""
        self.discovery = Discovery(transport.request)
        self.namespace = transport.credentials.access.namespace
        """The namespace of the kubeconfig's context, or of the Pod."""

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        kubeconfig: str | os.PathLike[str] | Credentials | None = None,
        context: str | None = None,
        *,
        registry: Registry | None = None,
        paced: bool = False,
    ) -> AsyncIterator["Client"]:
        """Load credentials as `quiesce run` does. Raises `ConfigError`.

        If `paced`, it opens few connections at once: the handshakes of a thousand watches would starve the Leases.
        """
        found = kubeconfig if isinstance(kubeconfig, Credentials) else Credentials.find(kubeconfig, context)
        await found.reload(None)
        transport = Transport(found, registry or Registry(), gate=Gate(width=8) if paced else None)
        try:
            yield cls(transport)
        finally:
            await transport.close()

    @cached_property
    def schemas(self) -> "Schemas":
        from quiesce.controller.api.schemas import Schemas  # few programs need it

        return Schemas(self.transport.request)

    def api_client(self, guard: Guard | None = None) -> "ApiClient":
        """kubernetes-asyncio's `ApiClient`, on this client's credentials and connections.

        It needs no closing. `guard` runs just before each request that is not a read.
        """
        from quiesce.controller.api.openapi import BorrowedApiClient

        return BorrowedApiClient(self.transport, guard)

    async def call(
        self,
        method: str,
        kind: Kind[Any],
        namespace: str,
        name: str | None,
        body: Any = None,
        *,
        subresource: str = "",
        query: str = "",
        content_type: str = JSON,
        guard: Guard | None = None,
    ) -> tuple[int, bytes]:
        """Send one request about one object. `body` is plain JSON, and `query` is already encoded."""
        if (resource := self.discovery.known.get(kind.gvk)) is None:
            resource = await self.discovery.resolve(kind)
        path = resource.path(namespace, name, subresource)
        data = b"" if body is None else wire.encode_unsorted(body)
        request = Request(
            method, f"{path}?{query}" if query else path, data, content_type, JSON, REQUEST_TIMEOUT, guard
        )
        try:
            return self.transport.success(await self.transport.send(request))
        except NotFound as error:
            if error.details.get("name"):
                raise
            # A 404 that names no object is about the path: it must not read as "absent".
            await self._follow_move(kind, resource)
            if method != "GET":  # its body names the old version
                raise Unreachable(f"the API server no longer serves {resource.api_version}") from None
            return await self.call(method, kind, namespace, name, subresource=subresource, query=query)
        except ApiError as error:
            if kind.gvk != ("v1", "Secret") or body is None:
                name_field(error, body)
                raise
            hidden = without_values(error, body)
            hidden.server_message = str(hidden)
            raise hidden from None

    async def pages(self, resource: APIResource, scope: Scope, namespace: str) -> AsyncIterator[wire.Page]:
        """One consistent snapshot, page by page. Raises `Expired` if it is read too slowly."""
        query: dict[str, Any] = {**selector_query(scope), "limit": FIRST_PAGE}
        while True:
            path = f"{resource.path(namespace)}?{urlencode(query)}"
            try:
                _, body = await self.transport.request(
                    "GET", path, accept=accept(scope, "PartialObjectMetadataList")
                )
            except TooLarge:
                if query["limit"] <= FIRST_PAGE:
                    raise
                query["limit"] = FIRST_PAGE  # large objects came after small ones
                continue
            page = wire.decode_page(body)
            yield page
            if not page.metadata.token:
                return
            query["continue"] = page.metadata.token
            query["limit"] = max(1, min(MAX_PAGE, len(page.items or "x") * PAGE_BYTES // len(body)))
            del page, body  # before the next has come

    async def watch(
        self,
        resource: APIResource,
        scope: Scope,
        namespace: str,
        version: str | None,
        receive: Callable[[bytes], int],
        *,
        lasts: float,
        idle: float,
    ) -> None:
        """Pass `receive` the bytes of all events after `version`, for a little less than `lasts` seconds.

        With no version, they begin with a streaming list. Raises `Unreachable` after `idle` seconds of silence.
        """
        listing = {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan"}
        query = {
            **selector_query(scope),
            "watch": "true",
            "allowWatchBookmarks": "true",
            **(listing if version is None else {"resourceVersion": version}),
            "timeoutSeconds": max(1, int(lasts * random.uniform(0.6, 0.9))),
        }
        path = f"{resource.path(namespace)}?{urlencode(query)}"
        await self.transport.stream(path, receive, accept=accept(scope), idle=idle)

    async def get(self, kind: KindLike[T], name: str, namespace: str = "") -> T | None:
        """The object as it is now, or `None` if the server says that there is none."""
        kind = as_kind(kind)
        try:
            return kind.decode((await self.call("GET", kind, namespace, name or ""))[1])  # `None` would list
        except NotFound:
            return None

    async def list(
        self, kind: KindLike[T], namespace: str = "", *, labels: Labels = None
    ) -> builtins.list[T]:
        """The objects as they are now: in one namespace or, with none, in all."""
        kind = as_kind(kind).where(labels=labels, namespace=namespace)
        while True:
            resource = await self.discovery.resolve(kind)
            try:
                pages = self.pages(resource, kind.scope, kind.scope.namespace)
                return [kind.decode(bytes(raw)) async for page in pages for raw in page.items or ()]
            except NotFound:
                await self._follow_move(kind, resource)

    async def create(self, obj: Manifest) -> Object:
        """Create the object, and return it as stored. A name that is taken raises `AlreadyExists`."""
        kind, manifest = kind_of(obj), Object(_whole(obj))
        if not manifest.namespace and (await self.discovery.resolve(kind)).namespaced:
            raise InvalidObject(f"{kind.kind} {manifest.name!r} needs a namespace")
        return _object(await self.call("POST", kind, manifest.namespace, None, manifest))

    async def update(self, obj: Manifest) -> Object:
        """Replace the whole object. If it names a version that is no longer current, that raises `Conflict`."""
        return await self._about("PUT", obj, _whole(obj))

    async def apply(self, obj: Manifest, *, field_manager: str = "quiesce-client") -> Object:
        """A forced server-side apply, which creates the object if it is absent."""
        query = urlencode({"fieldManager": field_manager, "force": "true"})
        return await self._about("PATCH", obj, _whole(obj), query=query, content_type=APPLY)

    async def patch(self, obj: Manifest, patch: Any, *, subresource: str = "") -> Object:
        """Send a JSON merge patch, or a list as a JSON Patch, with no precondition but those in `patch`."""
        content_type = JSON_PATCH if isinstance(patch, builtins.list) else MERGE
        if (plain := to_plain(patch)) != patch:
            refuse_lossy_patch(kind_of(obj), patch)
            add_defaults(patch, with_defaults := to_plain(patch))
            if with_defaults != plain:
                live = await self._about("GET", obj, None, subresource=subresource)
                refuse_unsent_defaults(patch, plain, live)
        return await self._about("PATCH", obj, plain, subresource=subresource, content_type=content_type)

    async def delete(self, obj: Manifest) -> None:
        """Delete the object of that name. Absence is no error."""
        try:
            await self._about("DELETE", obj, {"propagationPolicy": "Background"})
        except NotFound:
            return

    async def version(self) -> str:
        """The server's version, such as `v1.34.3`."""
        _, body = await self.transport.request("GET", "/version", timeout=10)
        return cast(str, wire.decode(body)["gitVersion"])

    async def clock(self) -> float:
        """The server's time, in whole seconds since 1970. Ours, if a gateway hides it."""
        from email.utils import mktime_tz, parsedate_tz

        reply = await self.transport.send(Request("GET", "/version", b"", JSON, JSON, 10))
        date = parsedate_tz(reply.headers.get(b"date", b"").decode("latin-1"))
        return mktime_tz(date) if date else time.time()

    async def _follow_move(self, kind: Kind[Any], resource: APIResource) -> None:
        """After a 404 for `resource`'s path. Raises `NotServed`, unless a `group/*` has another version left."""
        self.discovery.forget(kind)
        if kind.version != "*" or (await self.discovery.resolve(kind)).api_version == resource.api_version:
            raise not_served(kind) from None

    async def _about(self, method: str, obj: Manifest, body: Any, **options: Any) -> Object:
        named = (
            obj if isinstance(obj, Resource) else Object(obj if isinstance(obj, dict) else manifest_of(obj))
        )
        return _object(await self.call(method, kind_of(obj), named.namespace, named.name, body, **options))


def _whole(obj: Manifest) -> dict[str, Any]:
    require_whole(obj)
    return spelled_out(obj)


def _object(reply: tuple[int, bytes]) -> Object:
    return Object(wire.decode(reply[1]))

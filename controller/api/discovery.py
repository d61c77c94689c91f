"""Which kinds the server serves, and at which paths.

Each API version is asked about on its own and only when needed, so a broken one stalls no other.
"""

import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, TypeAlias, TypeVar
from urllib.parse import quote

import anyio
import msgspec

from quiesce.controller.errors import InvalidObject, NotFound, NotServed, QuiesceError
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind, versions_of
from quiesce.controller.kinds.objects import Object, group_of

T = TypeVar("T")

DISCOVERY_TIMEOUT = 10.0

_PLAIN = re.compile(r"[a-z0-9][-a-z0-9.]*").fullmatch
_PathText: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"\A[!-~]*\Z")]
"""The server's text that goes into a request's first line as it is."""


class APIResource(msgspec.Struct, rename="camel"):
    """A served kind. `name` is its plural."""

    name: _PathText
    kind: str
    namespaced: bool
    verbs: list[str] | None = None
    singular_name: str = ""
    short_names: list[str] = []
    categories: list[str] = []
    api_version: str = ""
    subresources: set[str] = set()

    def as_kind(self) -> Kind[Object]:
        return Kind(self.api_version, self.kind, self.name)

    def path(self, namespace: str = "", name: str | None = None, subresource: str = "") -> str:
        """The URL path of the collection, or of one object if `name` is given."""
        root, last = _root(self.api_version), "" if name is None else _segment(name)
        if self.namespaced and namespace:
            path = f"{root}/namespaces{_segment(namespace)}/{self.name}{last}"
        elif self.namespaced and last:
            raise InvalidObject(f"{self.kind} {name!r} needs a namespace")
        else:
            path = f"{root}/{self.name}{last}"
        return path + _segment(subresource) if subresource else path


class _ResourceList(msgspec.Struct):
    resources: list[APIResource] | None = None


class _Version(msgspec.Struct, rename="camel"):
    group_version: _PathText


class _Group(msgspec.Struct):
    versions: list[_Version] | None = None


class _GroupList(msgspec.Struct):
    groups: list[_Group]


class Catalog(msgspec.Struct):
    """Every served kind, once, in the version that the server prefers."""

    resources: list[APIResource] = msgspec.field(default_factory=list)
    failures: dict[str, QuiesceError] = msgspec.field(default_factory=dict)
    """The API versions that could not be read. Their kinds are missing from `resources`."""


class Discovery:
    def __init__(self, request: Callable[..., Awaitable[tuple[int, bytes]]]) -> None:
        self._request = request
        self.known: dict[tuple[str, str], APIResource] = {}
        self._asked: dict[str, float] = {}
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    async def resolve(self, kind: Kind[Any]) -> APIResource:
        """Raises `NotServed` if the server has no such kind now."""
        if kind.gvk not in self.known and kind.version == "*":
            self.known[kind.gvk] = await self._preferred(kind)
        if kind.gvk not in self.known:
            wanted = time.monotonic()
            async with self._locks[kind.api_version]:
                if kind.gvk not in self.known and self._asked.get(kind.api_version, 0) < wanted:
                    await self._read(kind.api_version)
            if kind.gvk not in self.known:
                raise self._misnamed(kind) or not_served(kind)
        return self.known[kind.gvk]

    def forget(self, kind: Kind[Any]) -> None:
        if resource := self.known.pop(kind.gvk, None):
            self.known.pop((resource.api_version, resource.kind), None)

    async def catalog(self) -> Catalog:
        _, body = await self._request("GET", "/apis", timeout=DISCOVERY_TIMEOUT)
        # The server lists each group's versions from most to least preferred.
        groups = _decode(body, _GroupList).groups
        versions = ["v1", *(each.group_version for group in groups for each in group.versions or ())]
        found: dict[str, list[APIResource]] = {}
        catalog = Catalog()

        async def read(api_version: str) -> None:
            try:
                found[api_version] = await self._read(api_version)
            except QuiesceError as error:
                catalog.failures[api_version] = error

        async with anyio.create_task_group() as tasks:
            for api_version in versions:
                tasks.start_soon(read, api_version)
        preferred: dict[tuple[str, str], APIResource] = {}
        for api_version in versions:
            for resource in found.get(api_version, ()):
                preferred.setdefault((group_of(api_version), resource.name), resource)
        catalog.resources = list(preferred.values())
        return catalog

    def _misnamed(self, kind: Kind[Any]) -> NotServed | None:
        """The error for a kind that is written as a plural, a short name, or in the wrong case."""
        for (api_version, _), each in self.known.items():
            names = (each.kind.lower(), each.name, *each.short_names)
            if api_version == kind.api_version and kind.kind.lower() in names:
                return NotServed(f"the API server does not serve {kind!r}: its kind is written {each.kind!r}")
        return None

    async def _preferred(self, kind: Kind[Any]) -> APIResource:
        with suppress(NotFound):
            _, body = await self._request("GET", f"/apis/{kind.group}", timeout=DISCOVERY_TIMEOUT)
            for version in _decode(body, _Group).versions or ():
                with suppress(NotServed):
                    return await self.resolve(Kind(version.group_version, kind.kind))
        raise not_served(kind)

    async def _read(self, api_version: str) -> list[APIResource]:
        asked = time.monotonic()
        try:
            _, body = await self._request("GET", _root(api_version), timeout=DISCOVERY_TIMEOUT)
        except NotFound:
            body = b"{}"
        listed = _decode(body, _ResourceList).resources or []
        resources = {resource.name: resource for resource in listed if "/" not in resource.name}
        for resource in listed:
            parent, _, subresource = resource.name.partition("/")
            if not subresource:
                resource.api_version = api_version
                self.known[api_version, resource.kind] = resource
            elif parent in resources:
                resources[parent].subresources.add(subresource)
        self._asked[api_version] = asked
        return list(resources.values())


def not_served(kind: Kind[Any]) -> NotServed:
    if "." not in kind.group:  # no CRD can be in such a group
        cure = "`kubectl api-resources` lists each kind with its apiVersion"
        return NotServed(f"the API server does not serve {kind!r}: {cure}")
    hint = ", which `quiesce crds` prints" if versions_of(kind) else ""
    return NotServed(f"the API server does not serve {kind!r}: install its CRD{hint}")


def _decode(body: bytes, shape: type[T]) -> T:
    return wire.reader(msgspec.json.Decoder(shape).decode, "discovery")(body)


@lru_cache(256)
def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


@lru_cache(4096)
def _segment(text: str) -> str:
    """With the slash before it."""
    if _PLAIN(text):
        return f"/{text}"
    if text in ("", ".", "..") or "/" in text:
        raise InvalidObject(f"{text!r} cannot be the name of an object or a namespace")
    return "/" + quote(text, safe="")

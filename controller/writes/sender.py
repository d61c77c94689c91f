"""The steps that all writes share: find what to compare with, send under the fence, and report what it did."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace
from typing import Any, Literal, final
from urllib.parse import quote

import msgspec

from quiesce.controller.api.client import APPLY, MERGE, Client
from quiesce.controller.api.discovery import APIResource
from quiesce.controller.api.pods import PodStreams
from quiesce.controller.api.refusals import without_values
from quiesce.controller.api.transport import JSON, Guard
from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.tracking import Change
from quiesce.controller.errors import ApiError, Conflict, Fenced, NotFound, Vanished
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind, kind_of
from quiesce.controller.kinds.objects import AnyObject, Object, PartialObject, key_of
from quiesce.controller.writes.classify import Outcome, classify, content, differences
from quiesce.controller.writes.compare import IsSet, names, sets_of
from quiesce.controller.writes.counter import WriteCounter
from quiesce.controller.writes.journal import Journal, Landed, Target
from quiesce.controller.writes.rewrites import Path
from quiesce.controller.writes.subresources import add_cure

MAX_EDITS = 16
CHANGED: tuple[Outcome, str] = ("changed", "")
_EFFECTS = {name: Kind("v1", f"Pod/{name}") for name in ("exec", "portforward")}
"""What the streams that may change something are counted as."""


class Author(msgspec.Struct, frozen=True):
    """What all writes of one controller share."""

    name: str
    counter: WriteCounter
    sets: frozenset[Path]
    scopes: Mapping[tuple[str, str], Sequence[Kind[Any]]]
    """The forms in which the controller declared each kind that it writes."""


@final
class Live(msgspec.Struct):
    """The stored object that a write is compared with."""

    kind: Kind[Any]
    """What to decode the result into."""
    raw: bytes
    obj: dict[str, Any]
    partial: bool = False
    """Only its metadata can be relied on."""

    @property
    def metadata(self) -> dict[str, Any]:
        return self.obj["metadata"]  # type: ignore[no-any-return]

    @property
    def key(self) -> str:
        metadata = self.obj["metadata"]
        return key_of(metadata["name"], metadata.get("namespace"))

    @property
    def version(self) -> str:
        return self.obj["metadata"]["resourceVersion"]  # type: ignore[no-any-return]

    @property
    def identity(self) -> wire.Identity:
        return _identity(self.obj["metadata"])

    def preconditions(self, guard: bool) -> dict[str, str]:
        """What keeps a write off a namesake and, with `guard`, off another version."""
        return {name: self.metadata[name] for name in (("uid", "resourceVersion") if guard else ("uid",))}


class Request(msgspec.Struct):
    method: str
    kind: Kind[Any]
    namespace: str
    name: str | None
    body: Any
    content_type: str = JSON
    subresource: str = ""
    manager: str = ""
    strict: bool = False
    dry_run: bool = False
    explain: Callable[[ApiError], ApiError] | None = None
    """Gives the error that a refusal stands for."""

    @classmethod
    def to(cls, live: Live, method: str, body: Any, **options: Any) -> "Request":
        return cls(
            method, live.kind, live.metadata.get("namespace", ""), live.metadata["name"], body, **options
        )

    def query(self, default_manager: str) -> str:
        manager = default_manager if self.manager in ("", default_manager) else quote(self.manager, safe="")
        query = "" if self.method == "DELETE" else f"fieldManager={manager}"
        if self.content_type == APPLY:
            query += "&force=true"
        if self.strict:
            query += "&fieldValidation=Strict"
        return f"{query}&dryRun=All" if self.dry_run else query


class Sender(msgspec.Struct, eq=False):
    """Every request passes `fence` just before it leaves, and every reply goes into the cache at once."""

    _client: Client
    cache: Cache
    fence: Guard
    author: Author
    journal: Journal
    cluster: str = ""
    """Empty for our own."""

    def target(self, kind: Kind[Any], key: str) -> Target:
        return self.cluster + kind.group_kind, key

    async def resource(self, kind: Kind[Any]) -> APIResource:
        discovery = self._client.discovery
        return discovery.known.get(kind.gvk) or await discovery.resolve(kind)

    async def serves(self, kind: Kind[Any], subresource: str) -> bool:
        if subresource not in (await self.resource(kind)).subresources:
            self._client.discovery.forget(kind)  # its CRD may have gained it since
        return subresource in (await self.resource(kind)).subresources

    def sets(self, live: Live) -> IsSet:
        return sets_of(live.obj, self.author.sets)

    async def fetch(self, kind: Kind[Any], namespace: str, name: str, subresource: str = "") -> Live | None:
        """From the server. The cache gets it too: a write that is skipped on this evidence must show in reads."""
        try:
            _, raw = await self._client.call("GET", kind, namespace, name, subresource=subresource)
        except NotFound:
            return None
        live = Live(kind, raw, wire.decode(raw))
        if not subresource:
            self.cache.written(kind, live.obj["apiVersion"], raw, live.identity, deleted=False)
        return live

    async def live(self, obj: AnyObject, metadata_will_do: bool = False) -> Live:
        """What `obj` is now: from the cache if that is no older than `obj`. Raises `NotFound`."""
        kind = kind_of(obj)
        raw = self.cache.peek(kind, obj.key, metadata_will_do)
        live = Live(kind, raw, wire.decode(raw), metadata_will_do) if raw else None
        if not live or wire.ordinal(live.version) < wire.ordinal(self.journal.latest(obj)):
            live = await self.fetch(kind, obj.namespace, obj.name)
        if not (live or obj.uid):
            raise NotFound(404, "NotFound", f"{kind.kind} {obj.key} does not exist")
        if not live or obj.uid not in ("", live.metadata["uid"]):
            raise vanished(kind, obj.key)
        if isinstance(obj, PartialObject):
            live.kind = kind.metadata_only()
        return live

    async def with_defaults(self, live: Live, value: Any, path: Path) -> Any:
        """A part of a custom resource, as its CRD would fill it in."""
        schema = await self._client.schemas.of(live.obj["apiVersion"], live.kind.kind)
        return schema.with_defaults(value, path)

    def as_model(self, live: Live, model: type) -> Any:
        """`live` as kubernetes-asyncio would have read it."""
        response: Any = SimpleNamespace(data=live.raw)
        return self._client.api_client().deserialize(response, model)

    def is_cached_in_part(self, kind: Kind[Any]) -> bool:
        return self.cache.has_partial_objects(kind)

    def expect(self, live: Live, version: str) -> None:
        """Raise `Conflict` unless the object is at this version, or none is given."""
        if version and version != live.version:
            self.count(live.kind, "conflict", key := live.key)
            raise Conflict(409, "Conflict", f"{live.kind.kind} {key} has changed since it was read")

    def skip(self, live: Live, dry_run: bool = False) -> Any:
        if not dry_run:
            self.journal.attempts.append(("skipped", live.kind.group_kind, live.key, "", ""))
            self.author.counter.count(live.kind, "skipped")
        return live.kind.decode(live.raw, live.obj)

    async def send(self, request: Request, *, retrying: bool = False) -> tuple[int, bytes]:
        """A failure is counted, but for a `Conflict` that the caller is `retrying`."""
        kind = request.kind
        try:
            return await self._client.call(
                request.method,
                kind,
                request.namespace,
                request.name,
                request.body,
                subresource=request.subresource,
                query=request.query(self.author.name),
                content_type=request.content_type,
                guard=self.fence,
            )
        except Exception as raised:
            error = self._worded(raised, request) if isinstance(raised, ApiError) else raised
            key = key_of(request.name or "", request.namespace)
            gone = isinstance(error, NotFound) and request.content_type != APPLY and request.name is not None
            if not request.dry_run:
                self.journal.refused += isinstance(error, ApiError)
                if not (retrying and isinstance(error, Conflict)):
                    self.count(kind, _failure(error, request.method, gone), key)
            if gone:
                raise vanished(kind, key) from None
            if isinstance(error, ApiError):
                raise error from None
            raise

    def streams(self, pod: Live) -> PodStreams:
        @contextmanager
        def attempt(subresource: str) -> Iterator[None]:
            outcome: Outcome = "error"  # also if it is cancelled, for the request may have left
            try:
                self.fence()
                yield
                outcome = "changed"
            except Exception as error:
                outcome = _failure(error, "GET", isinstance(error, NotFound))
                if isinstance(error, ApiError):
                    add_cure(error, pod.kind, subresource, bool(self.cluster))
                raise
            finally:
                if subresource in _EFFECTS:
                    self.count(_EFFECTS[subresource], outcome, pod.key)

        return PodStreams(self._client, pod.obj, self.fence, attempt)

    async def merge(
        self, live: Live, patch: dict[str, Any], *, guard: bool = True, retrying: bool = False, **options: Any
    ) -> bytes:
        """Send a merge patch that cannot land on a namesake or, with `guard`, on another version."""
        preconditions = live.preconditions(guard)
        patch = {**patch, "metadata": {**(patch.get("metadata") or {}), **preconditions}}
        return (
            await self.send(
                Request.to(live, "PATCH", patch, content_type=MERGE, **options), retrying=retrying
            )
        )[1]

    def edited(
        self,
        live: Live,
        reply: bytes,
        unguarded: dict[str, Any] | None = None,
        verdict: tuple[Outcome, str] | None = None,
        decoded: dict[str, Any] | None = None,
    ) -> Live:
        """Report a write to `live`. If it was `unguarded`, that is its body, and others may have written too."""
        after = Live(live.kind, reply, decoded or wire.decode(reply))
        meta = after.metadata
        old, new = content(live.obj), content(after.obj)
        if live.partial:
            old, new = {"metadata": old["metadata"]}, {"metadata": new["metadata"]}
        ours_alone = unguarded is None or all(names(unguarded, each.steps) for each in differences(old, new))
        if ours_alone and live.version != after.version:
            self.journal.successors[meta.get("uid", ""), live.version] = after.version
        # Dropping the last finalizer deletes the object, though the reply still shows it.
        gone = bool(meta.get("deletionTimestamp")) and not (
            meta.get("finalizers")
            or meta.get("deletionGracePeriodSeconds")
            or live.kind.gvk == ("v1", "Namespace")
        )
        outcome, path = CHANGED if gone else verdict or classify(old, new)
        landed = self._report(
            live.kind, after.obj.get("apiVersion", ""), reply, after.identity, "delete" if gone else "edit"
        )
        self.count(live.kind, outcome, landed.change.key, landed.verb, landed.change.version, path)
        if not (gone or live.partial) and live.version != after.version:
            self.cache.note_change(landed.change, live.raw, reply)
        if landed.target in self.journal.written_lately:
            ours = (
                each for each in differences(old, new) if unguarded is None or names(unguarded, each.steps)
            )
            landed.edits = list(islice(ours, MAX_EDITS))
            landed.managed_fields = live.metadata.get("managedFields", ())
        return after

    def created(self, kind: Kind[Any], api_version: str, reply: bytes) -> dict[str, Any] | None:
        """Returns the reply as a dict, if that is what `kind` decodes into."""
        plain = wire.decode(reply) if kind.model is Object else None
        identity = _identity(plain["metadata"]) if plain else wire.identify(reply).metadata
        landed = self._report(kind, api_version, reply, identity, "create")
        self.count(kind, "changed", landed.change.key, "create")
        return plain

    def deleted(self, live: Live) -> None:
        self._report(live.kind, "", live.raw, live.identity, "delete")

    def count(
        self, kind: Kind[Any], outcome: Outcome, key: str, verb: str = "", version: str = "", path: str = ""
    ) -> None:
        self.journal.changed |= outcome == "changed"
        self.journal.attempts.append((outcome, kind.group_kind, key, verb, version))
        self.author.counter.count(kind, outcome, key if verb else "", path)

    def _worded(self, refusal: ApiError, request: Request) -> ApiError:
        error = without_values(refusal, request.body)
        add_cure(error, request.kind, request.subresource, bool(self.cluster))
        return request.explain(error) if request.explain else error

    def _report(
        self,
        kind: Kind[Any],
        api_version: str,
        raw: bytes,
        meta: wire.Identity,
        verb: Literal["create", "edit", "delete"],
    ) -> Landed:
        key, deleted = key_of(meta.name, meta.namespace), verb == "delete"
        change = Change(kind.group_kind, key, "" if deleted else meta.resource_version)
        self.journal.landed.append(landed := Landed(change, verb, (), (), self.cluster))
        self.cache.written(kind, api_version, raw, meta, deleted)
        return landed


def vanished(kind: Kind[Any], key: str, or_else: str = "") -> Vanished:
    return Vanished(404, "NotFound", f"{kind.kind} {key} has been deleted since it was read{or_else}")


def _identity(metadata: dict[str, Any]) -> wire.Identity:
    return wire.Identity(
        metadata.get("name", ""), metadata.get("namespace", ""), metadata.get("resourceVersion", "")
    )


def _failure(error: Exception, method: str, gone: bool) -> Outcome:
    if gone:
        return "noop" if method == "DELETE" else "conflict"
    return "fenced" if isinstance(error, Fenced) else "conflict" if isinstance(error, Conflict) else "error"

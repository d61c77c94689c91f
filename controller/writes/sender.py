"""The steps that all writes share: find what to compare with, send under the fence, classify and count.

A write's reply goes into the cache at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import quote

from quiesce.controller.api.client import APPLY, MERGE
from quiesce.controller.api.transport import JSON
from quiesce.controller.cache.reader import Reader
from quiesce.controller.errors import Conflict, Fenced, NotFound, Vanished
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind, kind_of
from quiesce.controller.kinds.objects import AnyObject, Object, key_of
from quiesce.controller.writes.classify import Outcome, classify, content
from quiesce.controller.writes.compare import Path
from quiesce.controller.writes.ledger import Ledger


@dataclass(frozen=True)
class Author:
    """What all writes of one controller share."""

    ledger: Ledger
    sets: frozenset[Path]
    watched: Mapping[tuple[str, str], Kind[Any]]
    """The narrowed form in which the controller declared a kind, if it did."""


class Sender(Reader):
    __slots__ = ("_author", "_eventful", "_own")

    _author: Author
    _eventful: bool
    """Something was changed."""
    _own: dict[tuple[str, str], str]
    """For a UID and version, the version that our write made of it. Our own writes are no conflict."""

    def fence(self) -> None:
        raise NotImplementedError

    async def _live(
        self, obj: AnyObject, metadata_only: bool = False
    ) -> tuple[Kind[Any], bytes, dict[str, Any]]:
        """The object to compare with: from the cache if that is no older than `obj`, else from the server."""
        kind = kind_of(obj)
        raw = self._cache.peek(kind, obj.key, metadata_only and isinstance(obj, Object))
        live = raw and wire.decode(raw)
        if not raw or not live or _version(live) < wire.ordinal(self._latest(obj)):
            try:
                _, raw = await self._cache.client.call("GET", kind, obj.namespace, obj.name)
            except NotFound as error:
                raise (_vanished(kind, obj.key) if obj.uid else error) from None
            live = wire.decode(raw)
        if obj.uid and obj.uid != live["metadata"]["uid"]:
            raise _vanished(kind, obj.key)
        return kind, raw, live

    def _latest(self, obj: AnyObject) -> str:
        version = obj.resource_version
        while (obj.uid, version) in self._own:
            version = self._own[obj.uid, version]
        return version

    def _expect(self, kind: Kind[Any], obj: AnyObject, live: dict[str, Any], version: str) -> None:
        if version and version != live["metadata"]["resourceVersion"]:
            self._author.ledger.count(kind, "conflict")
            raise Conflict(409, "Conflict", f"{kind.kind} {obj.key} has changed since it was read")

    async def _merge(
        self,
        kind: Kind[Any],
        live: dict[str, Any],
        patch: dict[str, Any],
        subresource: str = "",
        guard: bool = True,
        dry_run: bool = False,
    ) -> Any:
        meta = live["metadata"]
        preconditions = {name: meta[name] for name in (("uid", "resourceVersion") if guard else ("uid",))}
        patch = {**patch, "metadata": {**patch.get("metadata", {}), **preconditions}}
        place = meta.get("namespace", ""), meta["name"]
        _, reply = await self._send(
            "PATCH", kind, *place, patch, content_type=MERGE, subresource=subresource, dry_run=dry_run
        )
        return kind.decode(reply) if dry_run else self._edited(kind, live, reply, chained=guard)

    async def _send(
        self,
        method: str,
        kind: Kind[Any],
        namespace: str,
        name: str | None,
        body: dict[str, Any],
        *,
        content_type: str = JSON,
        subresource: str = "",
        manager: str = "",
        strict: bool = False,
        dry_run: bool = False,
    ) -> tuple[int, bytes]:
        manager = quote(manager, safe="") if manager else self._author.ledger.controller
        query = "" if method == "DELETE" else f"fieldManager={manager}"
        if content_type == APPLY:
            query += "&force=true"
        if strict:
            query += "&fieldValidation=Strict"
        if dry_run:
            query += "&dryRun=All"
        try:
            return await self._cache.client.call(
                method,
                kind,
                namespace,
                name,
                body,
                subresource=subresource,
                query=query,
                content_type=content_type,
                guard=self.fence,
            )
        except Exception as error:
            vanished = isinstance(error, NotFound) and content_type != APPLY and name is not None
            if not dry_run:
                self._author.ledger.count(kind, _failure(error, method, vanished))
            if vanished:
                raise _vanished(kind, key_of(name or "", namespace)) from None
            raise

    def _skip(self, kind: Kind[Any], raw: bytes, live: dict[str, Any], dry_run: bool = False) -> Any:
        if not dry_run:
            self._author.ledger.count(kind, "skipped")
        return kind.decode(raw, live)

    def _edited(self, kind: Kind[Any], live: dict[str, Any], reply: bytes, chained: bool = True) -> Any:
        result = wire.decode(reply)
        before, after = live["metadata"]["resourceVersion"], result["metadata"]["resourceVersion"]
        if chained and before != after:
            self._own[live["metadata"]["uid"], before] = after
        old, new = content(live), content(result)
        self._record(kind, reply, old, {"metadata": new["metadata"]} if len(old) == 1 else new)
        return kind.decode(reply, result)

    def _record(self, kind: Kind[Any], reply: bytes, old: Any = None, new: Any = None) -> None:
        meta = wire.meta_of(reply)
        # Dropping the last finalizer deletes the object, though the reply still shows it.
        gone = bool(meta.deletion_timestamp) and not (
            meta.finalizers or meta.deletion_grace_period_seconds or kind.gvk == ("v1", "Namespace")
        )
        outcome, path = ("changed", "") if old is None or gone else classify(old, new)
        self._count(kind, cast(Outcome, outcome), key_of(meta.name, meta.namespace), path)
        self._cache.written(kind, reply, meta, gone)

    def _count(self, kind: Kind[Any], outcome: Outcome, key: str = "", path: str = "") -> None:
        self._eventful |= outcome == "changed"
        self._author.ledger.count(kind, outcome, key, path)


def _vanished(kind: Kind[Any], key: str) -> Vanished:
    return Vanished(404, "NotFound", f"{kind.kind} {key} has been deleted since it was read")


def _failure(error: Exception, method: str, vanished: bool) -> Outcome:
    if vanished:
        return "noop" if method == "DELETE" else "conflict"
    return "fenced" if isinstance(error, Fenced) else "conflict" if isinstance(error, Conflict) else "error"


def _version(live: dict[str, Any]) -> int:
    return wire.ordinal(live["metadata"]["resourceVersion"])

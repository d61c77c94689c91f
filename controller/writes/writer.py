"""What a reconciler can write: when each write is skipped, and which precondition it carries."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast, overload

import msgspec

from quiesce.controller.api.client import APPLY
from quiesce.controller.errors import InvalidObject, NotFound
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import kind_of, manifest_of
from quiesce.controller.kinds.objects import AnyObject, Object, Resource, to_plain
from quiesce.controller.writes import ownership
from quiesce.controller.writes.classify import content
from quiesce.controller.writes.compare import changes_anything, same, sets_of
from quiesce.controller.writes.conditions import Condition
from quiesce.controller.writes.rewrites import normalize
from quiesce.controller.writes.sender import Sender
from quiesce.controller.writes.status import status_patch

T = TypeVar("T", bound=AnyObject)
R = TypeVar("R", bound=Resource)


class Writer(Sender):
    __slots__ = ("_status_versions",)

    _status_versions: set[str]

    def _owner(self) -> AnyObject:
        raise NotImplementedError

    def _applied(self) -> dict[str, int]:
        raise NotImplementedError

    @overload
    async def apply(
        self, obj: R, *, owned: bool = ..., field_manager: str = ..., dry_run: bool = ...
    ) -> R: ...
    @overload
    async def apply(
        self, obj: dict[str, Any], *, owned: bool = ..., field_manager: str = ..., dry_run: bool = ...
    ) -> Object: ...
    async def apply(
        self, obj: Any, *, owned: bool = False, field_manager: str = "", dry_run: bool = False
    ) -> Any:
        """Make the object hold these fields, by server-side apply, and return it as it then is.

        Pass the whole intent each time: a field left out is removed. The object is tracked, so an edit or a
        deletion runs the key again. `owned` makes it a child of the reconciled object.
        """
        kind = kind_of(obj)
        informer = await self._informer(self._author.watched.get(kind.gvk) or kind)
        intent = self._manifest(obj, informer.namespaced, owned)
        normalize(intent, obj)
        name, namespace = intent["metadata"].get("name", ""), intent["metadata"].get("namespace", "")
        key = informer.key(name, namespace)
        manager = field_manager or self._author.ledger.controller
        raw = informer.store.items.get(key)
        before = None
        try:
            if raw:
                live = wire.decode(raw)
                intent["metadata"].setdefault("uid", live["metadata"]["uid"])
                is_set = sets_of(live, self._author.sets)
                if ownership.is_applied(intent, live, manager, is_set):
                    return self._skip(kind, raw, live, dry_run)
                # The server rewrites some values, so they never match. One send shows what it makes of them.
                before = _our_part(live, manager)
                if self._applied().get(f"{kind.kind}/{key}") == _fingerprint(intent, before):
                    return self._skip(kind, raw, live, dry_run)
            code, reply = await self._send(
                "PATCH",
                kind,
                namespace,
                name,
                intent,
                content_type=APPLY,
                manager=field_manager,
                dry_run=dry_run,
            )
            if dry_run:
                return kind.decode(reply)
            result = wire.decode(reply)
            if before is not None and code != 201:
                # Only our part is compared: somebody else may have written the rest in between.
                after = _our_part(result, manager)
                self._record(kind, reply, before, after)
                self._applied()[f"{kind.kind}/{key}"] = _fingerprint(intent, after)
            else:
                self._record(kind, reply)
            if informer.differs(key, reply):
                self._subscriber.notify(key)
            return kind.decode(reply, result)
        finally:
            # Last, so that this write's own echo does not run the key again.
            self._subscriber.subscribe(informer.by_key, key)

    @overload
    async def create(self, obj: R, *, owned: bool = ..., dry_run: bool = ..., strict: bool = ...) -> R: ...
    @overload
    async def create(
        self, obj: dict[str, Any], *, owned: bool = ..., dry_run: bool = ..., strict: bool = ...
    ) -> Object: ...
    async def create(
        self, obj: Any, *, owned: bool = False, dry_run: bool = False, strict: bool = False
    ) -> Any:
        """Create the object and return it. Raises `AlreadyExists`. `strict` refuses unknown fields."""
        kind = kind_of(obj)
        manifest = self._manifest(obj, (await self._cache.client.discovery.resolve(kind)).namespaced, owned)
        namespace = manifest["metadata"].get("namespace", "")
        _, reply = await self._send("POST", kind, namespace, None, manifest, strict=strict, dry_run=dry_run)
        if not dry_run:
            self._record(kind, reply)
        return kind.decode(reply)

    async def update(self, obj: Object, *, dry_run: bool = False, strict: bool = False) -> Object:
        """Replace an object that you read and then edited. Raises `Conflict` if it has changed since."""
        kind, raw, live = await self._live(obj)
        manifest = manifest_of(obj)
        if same(content(manifest), content(live), sets_of(live, self._author.sets)):
            return cast(Object, self._skip(kind, raw, live, dry_run))
        # Not even our own writes may come between: the replacement would undo them.
        self._expect(kind, obj, live, obj.resource_version)
        _, reply = await self._send(
            "PUT", kind, obj.namespace, obj.name, manifest, strict=strict, dry_run=dry_run
        )
        return cast(Object, kind.decode(reply) if dry_run else self._edited(kind, live, reply))

    async def patch(
        self,
        obj: T,
        patch: Mapping[str, Any],
        *,
        subresource: str = "",
        guard: bool = True,
        dry_run: bool = False,
    ) -> T:
        """Send a JSON merge patch: `None` removes a key, and lists are replaced whole.

        Raises `Conflict` if somebody else changed the object since `obj` was read, unless `guard` is off.
        """
        changes = to_plain(patch)
        kind, raw, live = await self._live(obj, metadata_only=changes.keys() == {"metadata"})
        if not changes_anything(changes, live, sets_of(live, self._author.sets)):
            return cast(T, self._skip(kind, raw, live, dry_run))
        if guard:
            self._expect(kind, obj, live, self._latest(obj))
        return cast(T, await self._merge(kind, live, changes, subresource, guard, dry_run))

    async def set_status(
        self,
        obj: T,
        status: msgspec.Struct | Mapping[str, Any] | None = None,
        *,
        conditions: Sequence[Condition] = (),
    ) -> T:
        """Set the fields of the status that `status` has, each whole, and these conditions by type.

        Other fields and other conditions stay. A condition's time moves only when its status does.
        """
        kind, raw, live = await self._live(obj)
        generation = live["metadata"].get("generation", 0)
        patch, seen = status_patch(live.get("status"), status, conditions, generation)
        if not changes_anything(patch, seen, sets_of(live, self._author.sets), ("status",)):
            return cast(T, self._skip(kind, raw, live))
        if generation != obj.generation:  # this status describes a spec that is gone
            self._expect(kind, obj, live, self._latest(obj))
        resource = await self._cache.client.discovery.resolve(kind)
        subresource = "status" if "status" in resource.subresources else ""
        result: T = await self._merge(kind, live, {"status": patch}, subresource)
        self._status_versions.add(result.resource_version)
        return result

    async def add_finalizer(self, obj: T, finalizer: str) -> T:
        """Store a finalizer. Do so before the first effect that it is to clean up."""
        kind, raw, live = await self._live(obj, metadata_only=True)
        finalizers = live["metadata"].get("finalizers", [])
        if finalizer in finalizers:
            return cast(T, self._skip(kind, raw, live))
        return cast(T, await self._merge(kind, live, {"metadata": {"finalizers": [*finalizers, finalizer]}}))

    async def remove_finalizer(self, obj: AnyObject, finalizer: str) -> None:
        """Remove a finalizer, and no other. An object that is gone is no error."""
        try:
            kind, raw, live = await self._live(obj, metadata_only=True)
            finalizers = live["metadata"].get("finalizers", [])
            if finalizer in finalizers:
                rest = [each for each in finalizers if each != finalizer]
                await self._merge(kind, live, {"metadata": {"finalizers": rest or None}})
            else:
                self._skip(kind, raw, live)
        except NotFound:
            return

    async def delete(self, obj: AnyObject, *, guard: bool = True, propagation: str = "Background") -> None:
        """Delete this very object, never a namesake. One that is gone, or already going, is no error.

        Raises `Conflict` if somebody else changed the object since `obj` was read, unless `guard` is off.
        """
        try:
            kind, raw, live = await self._live(obj, metadata_only=True)
        except NotFound:
            self._author.ledger.count(kind_of(obj), "skipped")
            return
        meta = wire.meta_of(raw)
        if meta.deletion_timestamp:
            self._author.ledger.count(kind, "skipped")
            return
        preconditions = {"uid": meta.uid}
        if guard:
            self._expect(kind, obj, live, self._latest(obj))
            preconditions["resourceVersion"] = meta.resource_version
        options = {"preconditions": preconditions, "propagationPolicy": propagation}
        try:
            _, reply = await self._send("DELETE", kind, obj.namespace, obj.name, options)
        except NotFound:
            pass  # `_send` has counted it
        else:
            if wire.decode(reply).get("metadata", {}).get("deletionTimestamp"):
                self._edited(kind, live, reply)
                return
            self._count(kind, "changed")
        self._cache.written(kind, raw, meta, deleted=True)

    def _manifest(self, obj: Any, namespaced: bool, owned: bool) -> dict[str, Any]:
        manifest = manifest_of(obj)
        metadata = manifest.setdefault("metadata", {})
        if not namespaced:
            metadata.pop("namespace", None)
        elif not metadata.get("namespace"):
            if not self._namespace:
                raise InvalidObject(f"{manifest['kind']} {metadata.get('name')!r} needs a namespace")
            metadata["namespace"] = self._namespace
        if owned:
            owner = self._owner()
            if owner.namespace not in ("", metadata.get("namespace")):
                # The garbage collector would take the owner for gone, and delete the child.
                raise InvalidObject(f"{owner.key} cannot own a {manifest['kind']} outside its namespace")
            metadata.setdefault("ownerReferences", []).append(owner_reference(owner))
        return manifest


def owner_reference(owner: AnyObject, *, controller: bool = True) -> dict[str, Any]:
    """The entry of `metadata.ownerReferences` that makes an object a child of `owner`."""
    kind = kind_of(owner)
    identity = {"apiVersion": kind.api_version, "kind": kind.kind, "name": owner.name, "uid": owner.uid}
    return {**identity, "controller": controller, "blockOwnerDeletion": True}


def _our_part(live: dict[str, Any], manager: str) -> dict[str, Any]:
    entry = ownership.entry_of(live, manager)
    return {**ownership.owned_part(live, entry["fieldsV1"]), "managedFields": entry} if entry else {}


def _fingerprint(intent: dict[str, Any], our_part: dict[str, Any]) -> int:
    return hash(wire.encode((intent, our_part)))

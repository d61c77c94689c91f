"""What a reconciler can write: when each write is skipped, and which precondition it carries.

`Context` has the same calls, and explains them.
"""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import msgspec

from quiesce.controller.api.client import APPLY, JSON_PATCH
from quiesce.controller.api.pods import PodStreams
from quiesce.controller.cache.reader import Reader
from quiesce.controller.errors import Conflict, Forbidden, InvalidObject, NotFound, NotServed
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.defaults import refuse_unsent_defaults
from quiesce.controller.kinds.kind import as_object, kind_of, manifest_of
from quiesce.controller.kinds.lossy import refuse_lossy_patch
from quiesce.controller.kinds.objects import AnyObject, Object, PartialObject, Resource, to_plain
from quiesce.controller.kinds.rebase import rebase, spelled_out
from quiesce.controller.writes.apply import Apply
from quiesce.controller.writes.classify import content
from quiesce.controller.writes.compare import changes_anything, same
from quiesce.controller.writes.conditions import Condition, carried_over
from quiesce.controller.writes.intents import whole_manifest
from quiesce.controller.writes.journal import Target
from quiesce.controller.writes.json_patch import JsonPatch
from quiesce.controller.writes.owners import Owner
from quiesce.controller.writes.rewrites import is_builtin
from quiesce.controller.writes.sender import CHANGED, Live, Request, Sender, vanished
from quiesce.controller.writes.status import may_be_misspelt, status_patch
from quiesce.controller.writes.subresources import replicas_path

Patch: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]

_HEAD = {"apiVersion", "kind", "metadata"}
_DELETION = {"metadata": dict.fromkeys(["deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"])}
"""The fields that a delete sets."""


class Writer(msgspec.Struct, eq=False):
    """The writes of one reconcile. `namespace` is for objects that name none."""

    sender: Sender
    _reader: Reader
    owner: Owner
    _namespace: str

    def apply(
        self, obj: Any, owned: bool, adopt: bool, field_manager: str, dry_run: bool
    ) -> Coroutine[Any, Any, Any]:
        if owned or adopt:
            _refuse_another_owner(owned or adopt, "owned" if owned else "adopt")
        manager = field_manager or self.sender.author.name
        call = Apply(self.sender, self._reader, self.owner, manager, adopt, dry_run)
        applying, kept = call.run(obj, owned or adopt, self._namespace), self.sender.journal.kept
        return applying if kept is None else self._keeping(applying, kept)

    async def _keeping(self, applying: Awaitable[Any], kept: set[Target]) -> Any:
        try:
            applied = await applying
        except BaseException:
            self._reader.reads.note_gap()  # the reconciler may catch this, and lose the child that it replaces
            raise
        kept.add(self.sender.target(kind_of(applied), applied.key))
        return applied

    async def create(self, obj: Any, owned: bool, dry_run: bool, strict: bool) -> Any:
        kind = kind_of(obj)
        manifest = whole_manifest(obj, await self.sender.resource(kind), self._namespace)
        if owned:
            _refuse_another_owner(owned, "owned")
            await self.owner.add_reference(manifest)
        await self.owner.check_creation(manifest)
        namespace = manifest["metadata"].get("namespace", "")
        _, reply = await self.sender.send(
            Request("POST", kind, namespace, None, manifest, strict=strict, dry_run=dry_run)
        )
        plain = None if dry_run else self.sender.created(kind, manifest["apiVersion"], reply)
        return kind.decode(reply, plain)

    async def update(self, given: Any, dry_run: bool, strict: bool) -> Any:
        live = await self.sender.live(obj := as_object(given))
        if obj is given:
            manifest = self._replacement(obj, live)
        else:  # a model of kubernetes-asyncio's, which lacks the fields that are newer than that package
            manifest = rebase(live.obj, manifest_of(self.sender.as_model(live, type(given))), obj)
        if same(content(manifest), content(live.obj), self.sender.sets(live)):
            return self.sender.skip(live, dry_run)
        # Not even our own writes may come between: the replacement would undo them.
        self.sender.expect(live, obj.resource_version)
        resource = await self.sender.resource(live.kind)
        manifest |= {"apiVersion": resource.api_version, "kind": resource.kind}
        manifest["metadata"]["resourceVersion"] = live.version
        _, reply = await self.sender.send(Request.to(live, "PUT", manifest, strict=strict, dry_run=dry_run))
        result = self._result(live, reply, dry_run)
        if (
            result.resource_version == live.version
            and not dry_run
            and manifest.get("status") not in (None, {}, live.obj.get("status"))
        ):
            await self._refuse_status(live, "an update")
        return result

    async def _refuse_status(self, live: Live, call: str) -> None:
        """The server would pass over it, and say nothing."""
        if "status" in (await self.sender.resource(live.kind)).subresources:
            raise InvalidObject(
                f"{call} cannot change the status of {live.kind.kind} {live.key}: use set_status"
            )

    async def patch(self, obj: AnyObject, patch: Patch, subresource: str, guard: bool, dry_run: bool) -> Any:
        changes, sender = to_plain(patch), self.sender
        if not (is_plain := changes == patch):
            refuse_lossy_patch(kind_of(obj), patch)
        if type(changes) is not dict:
            return await self._json_patch(obj, JsonPatch(changes), subresource, guard, dry_run)
        live = await sender.live(obj, isinstance(obj, PartialObject) and changes.keys() == {"metadata"})
        if not is_plain:
            refuse_unsent_defaults(patch, changes, live.obj)
        if not changes_anything(
            changes,
            await self._patched(live, subresource),
            sender.sets(live),
            builtin=is_builtin(live.kind.api_version),
        ):
            return sender.skip(live, dry_run)
        if "status" in changes and not subresource:
            await self._refuse_status(live, "a patch")
        merge = partial(sender.merge, live, changes, subresource=subresource, dry_run=dry_run, strict=True)
        return await self._send_patch(obj, live, merge, changes, subresource, guard, dry_run)

    async def _json_patch(
        self, obj: AnyObject, patch: JsonPatch, subresource: str, guard: bool, dry_run: bool
    ) -> Any:
        sender = self.sender
        live = await sender.live(obj)
        if not patch.changes_anything(await self._patched(live, subresource), sender.sets(live)):
            return sender.skip(live, dry_run)

        async def send(guard: bool = True, retrying: bool = False) -> bytes:
            request = Request.to(
                live, "PATCH", patch.body(live.preconditions(guard)), content_type=JSON_PATCH, strict=True
            )
            request.subresource, request.dry_run, request.explain = subresource, dry_run, patch.explain
            return (await sender.send(request, retrying=retrying))[1]

        # After a race it claims no change as its own: others may have edited the same list.
        return await self._send_patch(obj, live, send, {}, subresource, guard, dry_run)

    async def _send_patch(
        self,
        obj: AnyObject,
        live: Live,
        send: Callable[..., Awaitable[bytes]],
        changes: dict[str, Any],
        subresource: str,
        guard: bool,
        dry_run: bool,
    ) -> Any:
        if guard:
            self.sender.expect(live, self.sender.journal.latest(obj))
        try:
            # With the version at first even so. If it lands, all that changed is ours, the server's defaults too.
            reply, guard = await send(retrying=not guard), True
        except Conflict:
            if guard:
                raise
            reply = await send(guard=False)
        if subresource and wire.decode(reply).get("kind") != live.kind.kind:
            return (
                live.kind.decode(live.raw)
                if dry_run
                else await self._read_back(obj, live, reply, changes, guard)
            )
        return self._result(live, reply, dry_run, None if guard else changes)

    async def scale(self, obj: AnyObject, replicas: int, guard: bool) -> Any:
        if not await self.sender.serves(kind := kind_of(obj), "scale"):
            raise NotServed(f"{kind!r} has no scale subresource")
        if type(replicas) is not int or replicas < 0:  # a null would scale it to zero
            raise InvalidObject(f"{kind.kind} {obj.key} cannot be scaled to {replicas!r} replicas")
        return await self.patch(obj, {"spec": {"replicas": replicas}}, "scale", guard, False)

    async def evict(self, pod: AnyObject) -> None:
        sender = self.sender
        if not (live := await self._deletable(_require_pod(pod))):
            return
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name},
            "deleteOptions": {"preconditions": live.preconditions(guard=False)},
        }
        with suppress(NotFound):  # `send` has counted it
            await sender.send(Request.to(live, "POST", body, subresource="eviction"))
            # The reply does not say whether the Pod has gone or is going.
            after = await sender.fetch(live.kind, pod.namespace, pod.name)
            if after and after.metadata["uid"] == live.metadata["uid"]:
                sender.edited(live, after.raw, _DELETION, CHANGED)
                return
            sender.count(live.kind, "changed", live.key, "delete")
        sender.deleted(live)

    async def streams(self, pod: AnyObject) -> PodStreams:
        """The server takes no UID for these, so only the cache can tell the Pod from a namesake."""
        return self.sender.streams(await self.sender.live(_require_pod(pod)))

    async def set_status(
        self,
        obj: AnyObject,
        status: msgspec.Struct | Mapping[str, Any] | None,
        conditions: Sequence[Condition],
    ) -> Any:
        sender = self.sender
        live = await sender.live(obj)
        generation, held = live.metadata.get("generation", 0), live.obj.get("status")
        if status is None and not conditions and obj.resource_version == live.version:
            _refuse_edited_status(obj, live)
        patch, seen = status_patch(held, status, conditions, generation)
        if not changes_anything(
            patch, seen, sender.sets(live), ("status",), builtin=is_builtin(live.kind.api_version)
        ):
            return sender.skip(live)
        if generation != obj.generation:  # this status describes a spec that is gone
            sender.expect(live, sender.journal.latest(obj))
        subresource = "status" if "status" in (await sender.resource(live.kind)).subresources else ""
        if not subresource and (listed := patch.get("conditions", (held or {}).get("conditions"))):
            patch["conditions"] = carried_over(listed, generation)  # this very write raises the generation
        strict = may_be_misspelt(live.kind, patch)
        return self._result(
            live, await sender.merge(live, {"status": patch}, subresource=subresource, strict=strict)
        )

    async def add_finalizer(self, obj: AnyObject, finalizer: str) -> Any:
        live = await self.sender.live(obj, isinstance(obj, PartialObject))
        finalizers = live.metadata.get("finalizers", [])
        if finalizer in finalizers:
            return self.sender.skip(live)
        return self._result(
            live, await self.sender.merge(live, {"metadata": {"finalizers": [*finalizers, finalizer]}})
        )

    async def apply_finalizer(self, obj: AnyObject, finalizer: str, manager: str) -> Any:
        """Store a finalizer as `manager`'s, also if it is there already."""
        live = await self.sender.live(obj, isinstance(obj, PartialObject))
        resource = await self.sender.resource(live.kind)
        metadata = {name: live.metadata[name] for name in ("name", "uid", "resourceVersion")}
        body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        metadata["finalizers"] = [finalizer]
        _, reply = await self.sender.send(
            Request.to(live, "PATCH", body, content_type=APPLY, manager=manager)
        )
        return live.kind.decode(reply, self.sender.edited(live, reply, verdict=CHANGED).obj)

    async def remove_finalizer(self, obj: AnyObject, finalizer: str) -> None:
        with suppress(NotFound):
            live = await self.sender.live(obj, metadata_will_do=True)
            finalizers = live.metadata.get("finalizers", [])
            if finalizer in finalizers:
                rest = [each for each in finalizers if each != finalizer]
                self.sender.edited(
                    live, await self.sender.merge(live, {"metadata": {"finalizers": rest or None}})
                )
            else:
                self.sender.count(live.kind, "skipped", obj.key)

    async def delete(self, obj: AnyObject, guard: bool, propagation: str) -> None:
        sender, kind = self.sender, kind_of(obj)
        if not (live := await self._deletable(obj)):
            return None
        if guard:
            sender.expect(live, sender.journal.latest(obj))
        options = {"preconditions": live.preconditions(guard), "propagationPolicy": propagation}
        with suppress(NotFound):  # `send` has counted it
            _, reply = await sender.send(Request.to(live, "DELETE", options))
            if wire.decode(reply).get("metadata", {}).get("deletionTimestamp"):
                sender.edited(live, reply, None if guard else _DELETION)
                return None
            sender.count(kind, "changed", obj.key, "delete")
        return sender.deleted(live)

    async def _deletable(self, obj: AnyObject) -> Live | None:
        """`None`, and a skipped write, if it is gone or going."""
        sender, kind = self.sender, kind_of(obj)
        sender.journal.deleted.add(sender.target(kind, obj.key))
        with suppress(NotFound):
            live = await sender.live(obj, metadata_will_do=True)
            if not live.metadata.get("deletionTimestamp"):
                return live
        sender.count(kind, "skipped", obj.key)
        return None

    def _result(
        self, live: Live, reply: bytes, dry_run: bool = False, unguarded: dict[str, Any] | None = None
    ) -> Any:
        return live.kind.decode(reply, None if dry_run else self.sender.edited(live, reply, unguarded).obj)

    def _replacement(self, obj: AnyObject, live: Live) -> dict[str, Any]:
        """The whole object as `obj` asks for it. What `obj` cannot hold stays as it is."""
        if isinstance(obj, Resource):
            return rebase(live.obj, spelled_out(live.kind.decode(live.raw)), spelled_out(obj))  # type: ignore[no-any-return]
        manifest, what = spelled_out(obj), f"{live.kind.kind} {obj.key}"
        if isinstance(obj, PartialObject):
            if extra := manifest.keys() - _HEAD:
                raise InvalidObject(
                    f"only the metadata of {what} was read, so its {min(extra)} cannot be replaced"
                )
            return live.obj | manifest
        # A copy that was made with `dict()` no longer says that it is partial.
        if manifest.keys() <= _HEAD and live.obj.keys() - _HEAD and self.sender.is_cached_in_part(live.kind):
            raise InvalidObject(
                f"this update has only the metadata of {what}, and would erase the rest: patch it"
            )
        return manifest

    async def _patched(self, live: Live, subresource: str) -> dict[str, Any] | None:
        """What a patch of this subresource is laid over, or `None` if that is not known."""
        if subresource != "scale" or is_builtin(live.kind.api_version):
            return live.obj
        if path := replicas_path(live.kind):
            return {"spec": {"replicas": Object(live.obj).at(*path)}}
        with suppress(Forbidden):  # somebody else's CRD may keep its replicas anywhere
            scale = await self.sender.fetch(
                live.kind, live.metadata.get("namespace", ""), live.metadata["name"], "scale"
            )
            return scale and scale.obj | {"spec": {"replicas": 0} | scale.obj.get("spec", {})}
        return None

    async def _read_back(
        self, obj: AnyObject, live: Live, reply: bytes, changes: dict[str, Any], guard: bool
    ) -> Any:
        """A subresource such as `scale` answers with another kind, which must not pass for the object."""
        after = await self.sender.fetch(live.kind, obj.namespace, obj.name)
        if not after or after.metadata["uid"] != live.metadata["uid"]:
            self.sender.count(live.kind, "changed", obj.key, "edit")
            raise vanished(live.kind, obj.key)
        ours_alone = guard and after.version == wire.meta_of(reply).resource_version
        return self._result(live, after.raw, unguarded=None if ours_alone else changes)


def _refuse_another_owner(flag: object, name: str) -> None:
    if isinstance(flag, (dict, Resource)):
        raise InvalidObject(
            f"`{name}` is True or False, for the reconciled object. For another owner, set its `owner_reference`"
        )


def _refuse_edited_status(obj: AnyObject, live: Live) -> None:
    if manifest_of(obj).get("status") != manifest_of(live.kind.decode(live.raw)).get("status"):
        raise InvalidObject("an edit of the object is not sent: write `set_status(obj, obj.status)`")


def _require_pod(obj: AnyObject) -> AnyObject:
    if (kind := kind_of(obj)).gvk != ("v1", "Pod"):
        raise InvalidObject(f"{kind.kind} {obj.key} is no Pod: pass one of its Pods")
    return obj

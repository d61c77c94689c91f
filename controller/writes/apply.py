"""Server-side apply.

An apply names the version that it was planned on, or that there was none. So it never lands on an object that
has become somebody else's, and the reconcile knows which versions are its own. On a conflict it reads the
object and plans again.
"""

from collections.abc import Sequence
from typing import Any

import msgspec

from quiesce.controller.api.client import APPLY
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.reader import Reader
from quiesce.controller.errors import Conflict
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind, as_object, kind_of
from quiesce.controller.kinds.objects import AnyObject, Object, Resource
from quiesce.controller.writes import managed_fields
from quiesce.controller.writes.classify import classify
from quiesce.controller.writes.compare import same
from quiesce.controller.writes.intents import whole_manifest
from quiesce.controller.writes.owners import Owner, controller_of, references_of
from quiesce.controller.writes.rewrites import is_builtin, normalize
from quiesce.controller.writes.sender import CHANGED, Live, Request, Sender, vanished

ATTEMPTS = 5
NO_VERSION = "1"
"""No object has this version, and the server ignores it when it creates one."""
_OR_A_COPY = ", or this is a copy of another object: make a new one, with no uid or resourceVersion"


class Apply(msgspec.Struct):
    """One call of `ctx.apply`."""

    sender: Sender
    reader: Reader
    owner: Owner
    manager: str
    adopt: bool
    dry_run: bool

    async def run(self, obj: Any, owned: bool, default_namespace: str) -> Any:
        if not isinstance(obj, (Object, Resource)):
            obj = Object(as_object(obj))
        kind = kind_of(obj)
        namespace = obj.namespace or default_namespace
        declared = self.sender.author.scopes.get(kind.gvk) or [kind]
        scope = declared[0] if len(declared) == 1 else _holder(declared, obj, namespace)
        informer = self.sender.cache.on_demand(scope)
        if not informer.readable:
            await self.reader.informer(scope, namespace, on_demand=True)
        intent = whole_manifest(obj, await self.sender.resource(kind), default_namespace)
        if owned:
            await self.owner.add_reference(intent)
        normalize(intent)
        metadata = intent["metadata"]
        key = informer.key(metadata.get("name") or "", namespace)
        if key == self.owner.key:  # as it often is: one string then serves to track all the children
            key = self.owner.key
        uid = metadata.get("uid") or (self._reconciled_uid(kind, key) if key == self.owner.key else "")
        tries_left, guard = 0 if "resourceVersion" in metadata else ATTEMPTS - 1, True
        try:
            at_hand = informer.contents is informer.store.items
            if raw := informer.contents.get(key) if at_hand else await self.reader.stored(informer, key):
                live: Live | None = Live(kind, raw, wire.decode(raw))
            else:
                hidden = informer.narrowed and informer.kind.scope.may_hide(intent["metadata"])
                live = await self._fetch(kind, intent) if hidden else None
            while True:
                if uid or self.reader.found:
                    self._require_same(kind, key, uid, live)
                try:
                    if live:
                        uid = live.metadata["uid"]
                        return await self._edit(informer, key, intent, live, guard, tries_left > 0)
                    preconditions = await self._as_child(intent) if metadata.get("ownerReferences") else {}
                    request = self._request(kind, intent, preconditions)
                    _, reply = await self.sender.send(request, retrying=tries_left > 0)
                    return self._created(kind, informer, key, intent, reply)
                except Conflict:
                    if not tries_left:
                        raise
                tries_left -= 1
                # Only an owner reference is worth losing a race for, again and again.
                guard = bool(references_of(intent))
                live = await self._fetch(kind, intent)
        finally:
            # Last, so that this write's own echo does not run the key again.
            self.reader.reads.subscribe(informer.by_key, key)

    async def _fetch(self, kind: Kind[Any], intent: dict[str, Any]) -> Live | None:
        return await self.sender.fetch(
            kind, intent["metadata"].get("namespace", ""), intent["metadata"].get("name", "")
        )

    def _reconciled_uid(self, kind: Kind[Any], key: str) -> str:
        obj = self.owner.obj
        if obj and kind_of(obj).group_kind == kind.group_kind:
            return "" if (kind.group_kind, key) in self.sender.journal.deleted else obj.uid
        return ""

    def _require_same(self, kind: Kind[Any], key: str, uid: str, live: Live | None) -> None:
        """If the reconciler saw the object, and somebody else has deleted it since, it must decide again."""
        was_read = key in self.reader.found.get(kind.group_kind, ())
        was_read = was_read and self.sender.target(kind, key) not in self.sender.journal.deleted
        if uid not in ("", live and live.metadata["uid"]) or (was_read and not live):
            self.sender.count(kind, "conflict", key)
            raise vanished(kind, key, "" if was_read or key == self.owner.key else _OR_A_COPY)

    async def _as_child(self, intent: dict[str, Any]) -> dict[str, str]:
        """The preconditions for creating an object that has owners."""
        await self.owner.check_creation(intent)
        return {"resourceVersion": NO_VERSION}

    def _created(
        self, kind: Kind[Any], informer: Informer, key: str, intent: dict[str, Any], reply: bytes
    ) -> Any:
        if self.dry_run:
            return kind.decode(reply)
        plain = self.sender.created(kind, intent["apiVersion"], reply)
        if informer.differs(key, reply):
            self._wake(informer, key)
        return kind.decode(reply, plain)

    async def _edit(
        self, informer: Informer, key: str, intent: dict[str, Any], live: Live, guard: bool, retrying: bool
    ) -> Any:
        sender, kind = self.sender, live.kind
        references, earlier = references_of(intent), None
        if references and references != references_of(live.obj):
            earlier = await self.owner.claim(intent, live, self.manager, self.adopt)
        if "status" in intent and "status" in (await sender.resource(kind)).subresources:
            del intent["status"]  # the server ignores it here
        if managed_fields.is_applied(intent, live.obj, self.manager, sender.sets(live)):
            return sender.skip(live, self.dry_run)
        # The server rewrites some values, so they never match. One send shows what it makes of them.
        before, target = managed_fields.our_part(live.obj, self.manager), sender.target(kind, key)
        applied = sender.journal.applied = sender.journal.applied or {}
        if target in applied and applied[target] == _fingerprint(intent, live, before):
            return sender.skip(live, self.dry_run)
        if not is_builtin(intent["apiVersion"]) and await self._lacks_only_defaults(intent, live):
            applied[target] = _fingerprint(intent, live, before)
            if informer.differs(key, live.raw):  # while the schema was read
                self._wake(informer, key)
            return sender.skip(live, self.dry_run)
        if earlier and managed_fields.is_ours_to_drop(live.obj, self.manager, earlier["uid"]):
            earlier = None  # one write does it all. After the first of two, the child could not be pruned
        if earlier and not self.dry_run:
            await self._rehearse(kind, intent, live)
        if not self.dry_run and (handover := _handover(intent, live, self.manager, earlier)):
            live = sender.edited(live, await sender.merge(live, handover, retrying=retrying), verdict=CHANGED)
        preconditions = live.preconditions(guard)
        _, reply = await sender.send(self._request(kind, intent, preconditions), retrying=retrying)
        if self.dry_run:
            return kind.decode(reply)
        result = wire.decode(reply)
        # Only our part is compared: somebody else may have written the rest in between.
        after = managed_fields.our_part(result, self.manager)
        verdict = classify(before, after)
        if verdict[0] in ("noop", "timestamp"):  # after one that changed something, a repeat may change more
            applied[target] = _fingerprint(intent, live, after)
        sender.edited(live, reply, None if guard else intent, verdict, result)
        if informer.differs(key, reply):
            self._wake(informer, key)
        return kind.decode(reply, result)

    async def _lacks_only_defaults(self, intent: dict[str, Any], live: Live) -> bool:
        """In a value with one owner, such as most lists, only the CRD can tell its defaults from our old fields."""
        doubts: list[managed_fields.Doubt] = []
        is_set = self.sender.sets(live)
        if not managed_fields.is_applied(intent, live.obj, self.manager, is_set, doubts):
            return False
        for wanted, held, path in doubts:
            if not same(await self.sender.with_defaults(live, wanted, path), held, is_set, path):
                return False
        return True

    async def _rehearse(self, kind: Kind[Any], intent: dict[str, Any], live: Live) -> None:
        """A child that cannot be made to fit must stay its earlier owner's, or nothing would ever delete it."""
        metadata = {name: value for name, value in intent["metadata"].items() if name != "ownerReferences"}
        request = self._request(kind, intent | {"metadata": metadata}, {"uid": live.metadata["uid"]})
        request.dry_run = True
        await self.sender.send(request)

    def _request(self, kind: Kind[Any], intent: dict[str, Any], preconditions: dict[str, str]) -> Request:
        metadata = intent["metadata"]
        namespace, name = metadata.get("namespace", ""), metadata.get("name", "")
        body = intent | {"metadata": preconditions | metadata} if preconditions else intent
        return Request("PATCH", kind, namespace, name, body, APPLY, "", self.manager, dry_run=self.dry_run)

    def _wake(self, informer: Informer, key: str) -> None:
        """Somebody wrote after us, and before the key had subscribed."""
        self.reader.reads.notify(informer.change(key, informer.store.items.get(key)))


def _holder(declared: Sequence[Kind[Any]], obj: AnyObject, namespace: str) -> Kind[Any]:
    """Of the forms in which the controller declared the kind, the one that will hold `obj`."""
    raw = wire.encode(obj)
    nearby = [each for each in declared if each.scope.namespace in ("", namespace)] or declared
    meta = wire.Meta(labels=obj.labels)
    return next((each for each in nearby if each.scope.selects(raw, meta, in_doubt=True)), nearby[0])


def _handover(
    intent: dict[str, Any], live: Live, manager: str, earlier: dict[str, Any] | None
) -> dict[str, Any] | None:
    """The patch that takes a child over from its earlier owner, or from the operator that made it."""
    if not (ours := controller_of(intent)):
        return None
    if earlier:
        return {
            "metadata": {
                "ownerReferences": [ours if each == earlier else each for each in references_of(live.obj)]
            }
        }
    entries = managed_fields.released_by_predecessors(live.obj, manager, ours.get("uid", ""))
    return {"metadata": {"managedFields": entries}} if entries else None


def _fingerprint(intent: dict[str, Any], live: Live, our_part: dict[str, Any]) -> int:
    return hash(wire.encode((intent, live.metadata["uid"], our_part)))

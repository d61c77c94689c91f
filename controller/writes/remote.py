"""A reconcile's writes to another cluster. They take the same path, but nothing there may belong to an object here.

That cluster's garbage collector would not find the owner, and would delete the object at once.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.reader import Reader
from quiesce.controller.errors import ConfigError, Forbidden, InvalidObject, NotServed
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import key_of, split_key
from quiesce.controller.writes.owners import Owner
from quiesce.controller.writes.sender import Request, Sender
from quiesce.controller.writes.writer import Writer

_CURE = "remove the owner reference, and delete the object in a finalizer"


class RemoteSender(Sender, kw_only=True, weakref=True):
    home_cache: Cache
    home_owner: Owner

    async def send(self, request: Request, *, retrying: bool = False) -> tuple[int, bytes]:
        for reference in _references(request.body):
            if await self._is_foreign(reference, request.namespace):
                raise InvalidObject(
                    f"{reference['kind']} {reference['name']} cannot own a {request.kind.kind} in another cluster: "
                    + _CURE
                )
        return await super().send(request, retrying=retrying)

    async def _is_foreign(self, reference: dict[str, Any], namespace: str) -> bool:
        try:
            kind = Kind(reference["apiVersion"], reference["kind"])
            name, uid = reference["name"], reference["uid"]
        except (LookupError, TypeError, ConfigError):
            return False  # the server names what is wrong with it
        owner = self.home_owner
        keys = {key_of(name, each) for each in (namespace, split_key(owner.key)[1], "")}
        cached = filter(None, (self.home_cache.peek(kind, key, metadata_only=True) for key in keys))
        if uid not in (owner.obj and owner.obj.uid, *(wire.meta_of(raw).uid for raw in cached)):
            return False
        with suppress(NotServed, Forbidden, InvalidObject):  # the kubeconfig may lead back to our own cluster
            there = await self.fetch(kind, namespace, name)
            return not there or there.metadata["uid"] != uid
        return True


class _Nobody(Owner):
    async def add_reference(self, manifest: dict[str, Any]) -> None:
        raise InvalidObject(f"a {manifest['kind']} in another cluster cannot be owned or adopted: {_CURE}")


def remote_writer(home: Writer, home_cache: Cache, cache: Cache, reader: Reader) -> Writer:
    """It shares `home`'s fence, counters and journal."""
    ours, access = home.sender, cache.client.transport.credentials.access
    assert access
    author = replace(ours.author, scopes={})  # those say what is watched here
    parts = cache.client, cache, ours.fence, author, ours.journal
    sender = RemoteSender(*parts, cluster=f"{access.server} ", home_cache=home_cache, home_owner=home.owner)
    return Writer(sender, reader, _Nobody("", None, sender, cache), "")


def _references(body: Any) -> Iterator[dict[str, Any]]:
    if isinstance(body, dict):
        yield from (body.get("metadata") or {}).get("ownerReferences") or ()
        return
    for operation in body:  # of a JSON Patch
        path, value = operation["path"], operation.get("value")
        if operation["op"] == "test":
            continue
        if path in ("", "/metadata") and isinstance(value, dict):
            yield from _references({"metadata": value} if path else value)
        elif path.startswith("/metadata/ownerReferences"):
            yield from value if isinstance(value, list) else [value]

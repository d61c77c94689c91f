"""Whether a server-side apply would change anything, on the evidence of `managedFields`.

It would not if our manager owns exactly the fields of the intent, and they hold the intent's values. A field
dropped from the intent is still owned, and one that somebody edited is no longer owned: both show.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from quiesce.controller.kinds import wire
from quiesce.controller.writes.compare import IsSet, same
from quiesce.controller.writes.rewrites import Path, is_builtin, is_dropped, leaves_alone, stored_as

_IDENTITY = ("name", "namespace", "uid", "resourceVersion")
_REFERENCES = "f:ownerReferences"
_ABSENT = object()

Doubt: TypeAlias = tuple[Any, Any, Path]
"""A value of an intent, the live one, and their place."""
_Owned: TypeAlias = tuple[Any, dict[str, Any], Path]
"""An item of a list, our fields in it, and the names of its key."""


def entry_of(live: dict[str, Any], manager: str) -> dict[str, Any] | None:
    """The `managedFields` entry of our applies."""
    for entry in live["metadata"].get("managedFields", ()):
        if entry.get("manager") == manager and entry["operation"] == "Apply" and "subresource" not in entry:
            return entry  # type: ignore[no-any-return]
    return None


def applied_reference(live: dict[str, Any], manager: str, owner_uid: str) -> bool:
    """Whether our apply made `live` a child of that owner."""
    return _holds_reference(entry_of(live, manager) or {}, owner_uid)


def is_ours_to_drop(live: dict[str, Any], manager: str, owner_uid: str) -> bool:
    """Whether an apply that leaves this reference out removes it, because nobody else has a share in it."""
    holders = [
        each for each in live["metadata"].get("managedFields", ()) if _holds_reference(each, owner_uid)
    ]
    return holders == [entry_of(live, manager)]


def _holds_reference(entry: dict[str, Any], owner_uid: str) -> bool:
    return f'k:{{"uid":"{owner_uid}"}}' in entry.get("fieldsV1", {}).get("f:metadata", {}).get(
        _REFERENCES, ()
    )


def is_applied(
    intent: dict[str, Any],
    live: dict[str, Any],
    manager: str,
    is_set: IsSet,
    doubts: list[Doubt] | None = None,
) -> bool:
    """Given `doubts`, it adds to them each value that only lacks some fields, and takes it for a match."""
    entry = entry_of(live, manager)
    if entry and entry["apiVersion"] != intent["apiVersion"]:
        return False
    wanted = dict(intent)
    metadata = dict(wanted.pop("metadata"))
    del wanted["apiVersion"], wanted["kind"]
    for name in _IDENTITY:
        metadata.pop(name, None)
    if metadata:
        wanted["metadata"] = metadata
    fields = entry["fieldsV1"] if entry else {}
    return _Match(is_builtin(intent["apiVersion"]), is_set, doubts).fields(wanted, live, fields, ())


def our_part(live: dict[str, Any], manager: str) -> dict[str, Any]:
    """The fields of `live` that we applied, and our entry."""
    entry = entry_of(live, manager)
    return {**_owned_part(live, entry["fieldsV1"]), "managedFields": entry} if entry else {}


def managers_of(entries: Sequence[dict[str, Any]], steps: tuple[str | int, ...]) -> list[str]:
    """Who owns the field at these steps, or that of any item where a step is a place in a list."""

    def owns(node: dict[str, Any], rest: tuple[str | int, ...]) -> bool:
        if not (rest and node):
            return True
        if isinstance(rest[0], int):
            return any(owns(child, rest[1:]) for step, child in node.items() if step[0] in "kv")
        return f"f:{rest[0]}" in node and owns(node[f"f:{rest[0]}"], rest[1:])

    return sorted(
        {
            each.get("manager", "")
            for each in entries
            if each.get("fieldsV1") and owns(each["fieldsV1"], steps)
        }
    )


def released_by_predecessors(
    live: dict[str, Any], manager: str, owner_uid: str
) -> list[dict[str, Any]] | None:
    """The `managedFields` in which whoever made this child for its owner shares no field with us any more.

    A shared field would stay when we drop it. Others, such as an autoscaler, keep their share, and the
    predecessor keeps what we never named. Returns `None` if nothing is shared.
    """
    if not (ours := entry_of(live, manager)):
        return None
    # The reference stays theirs too: it is how they are known.
    metadata = {
        step: node for step, node in ours["fieldsV1"].get("f:metadata", {}).items() if step != _REFERENCES
    }
    named = ours["fieldsV1"] | {"f:metadata": metadata}
    entries = [
        each | {"fieldsV1": _without(each["fieldsV1"], named)}
        if each is not ours and _holds_reference(each, owner_uid)
        else each
        for each in live["metadata"]["managedFields"]
    ]
    return None if entries == live["metadata"]["managedFields"] else entries


def _without(theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    """An item of a list goes whole, or the defaults in it would keep a husk of it alive."""
    kept = {}
    for step, node in theirs.items():
        if step not in ours or (step == "f:metadata" and not ours[step]):
            kept[step] = node
        elif step.startswith("f:") and (rest := _without(node, ours[step])).keys() - {"."}:
            kept[step] = rest
    return kept


def _owned_part(live: Any, fields: dict[str, Any]) -> Any:
    """`live` cut down to the fields that one manager owns."""
    if not fields or not isinstance(live, dict | list):
        return live
    if isinstance(live, dict):
        return {
            name: _owned_part(value, fields[f"f:{name}"])
            for name, value in live.items()
            if f"f:{name}" in fields
        }
    return [_owned_part(item, node) for item, node, _ in _owned_items(live, fields)]


class _Match:
    def __init__(self, builtin: bool, is_set: IsSet, doubts: list[Doubt] | None) -> None:
        self._builtin = builtin
        self._is_set = is_set
        self._doubts = doubts

    def fields(self, wanted: dict[str, Any], live: Any, owned: dict[str, Any], path: Path) -> bool:
        if not isinstance(live, dict):
            if not ((self._builtin or path[0] == "metadata") and is_dropped({}, path)):
                return False  # the apply makes the map, even if all in it is null
            live = {}
        claimed = len(wanted)
        for name, value in wanted.items():
            node = owned.get("f:" + name)
            if node:
                match = self.fields if type(value) is dict else self._value
                if not match(value, live.get(name, _ABSENT), node, (*path, name)):
                    return False
            elif node is None:
                claimed -= 1
                if not self._claims_nothing(value, live.get(name, _ABSENT), (*path, name)):
                    return False
            elif type(value) is str and value == live.get(name):
                continue  # most fields end here
            elif not self._value(value, live.get(name, _ABSENT), node, (*path, name)):
                return False
        return claimed == len(owned) - ("." in owned)

    def _claims_nothing(self, wanted: Any, live: Any, path: Path) -> bool:
        """The server records no owner for an empty keyed list."""
        if isinstance(wanted, dict) and wanted:
            return self.fields(wanted, live, {}, path)
        return wanted == [] and (live == [] or (live is _ABSENT and (self._builtin or path[0] == "metadata")))

    def _value(self, wanted: Any, live: Any, owned: dict[str, Any], path: Path) -> bool:
        if owned and isinstance(wanted, dict):
            return self.fields(wanted, live, owned, path)
        if owned:
            return (
                isinstance(wanted, list) and isinstance(live, list) and self._items(wanted, live, owned, path)
            )
        if live is _ABSENT:
            # We own it, so it was sent before: as this empty value, or perhaps as null.
            return wanted is None or ((self._builtin or path[0] == "metadata") and is_dropped(wanted, path))
        if same(wanted, live, self._is_set, path):
            return True
        if self._builtin:
            return leaves_alone(wanted, live, path) or stored_as(wanted, live, path)
        if self._doubts is None or not _is_within(wanted, live):
            return False
        self._doubts.append((wanted, live, path))
        return True

    def _items(self, wanted: list[Any], live: list[Any], owned: dict[str, Any], path: Path) -> bool:
        ours = _owned_items(live, owned)
        if not len(wanted) == len(ours) == len(owned) - ("." in owned):
            return False
        return self._in_order(wanted, ours, path) or (
            self._is_set(path) and self._in_order(_in_live_order(wanted, ours), ours, path)
        )

    def _in_order(self, wanted: list[Any], ours: list[_Owned], path: Path) -> bool:
        return all(
            self._value(item, held, node, path) for item, (held, node, _) in zip(wanted, ours, strict=True)
        )


def _is_within(wanted: Any, live: Any) -> bool:
    """Whether `live` is `wanted` with further fields."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(name in live and _is_within(value, live[name]) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(map(_is_within, wanted, live))
    return bool(wanted == live)


def _owned_items(live: list[Any], owned: dict[str, Any]) -> list[_Owned]:
    """Our items of a keyed list or a set, in live order."""
    keyed = _parse_steps(tuple(owned))
    return [
        (item, owned[step], names)
        for item in live
        for names, steps in keyed
        if (step := steps.get(tuple(map(item.get, names)) if names else wire.encode(item)))
    ]


@lru_cache(128)  # each owner's UID passes through, and would fill any size
def _parse_steps(steps: tuple[str, ...]) -> list[tuple[Path, dict[Any, str]]]:
    """Steps by the field names and values in `k:{"name":"a"}`; or by no names and the JSON in `v:"a"`."""
    keyed: dict[Path, dict[Any, str]] = {}
    for step in steps:
        if step != ".":
            value = wire.decode(step[2:].encode())
            if step.startswith("k:"):
                keyed.setdefault(tuple(value), {})[tuple(value.values())] = step
            else:
                keyed.setdefault((), {})[wire.encode(value)] = step
    return list(keyed.items())


def _in_live_order(wanted: list[Any], ours: list[_Owned]) -> list[Any]:
    places: dict[Path, dict[bytes, int]] = {}  # by the key's fields that an item spells out

    def identity(item: Any, names: Path) -> bytes:
        return wire.encode([item.get(name) for name in names] if names else item)

    def place(item: Any) -> int:
        # A key field left to its default is missing from the intent.
        names = tuple(name for name in ours[0][2] if isinstance(item, dict) and name in item)
        if names not in places:
            places[names] = {identity(held, names): at for at, (held, _, _) in enumerate(ours)}
        return places[names].get(identity(item, names), -1)

    return sorted(wanted, key=place)

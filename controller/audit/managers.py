"""Who wrote what, on the evidence of `managedFields`.

A watch does not name the writer. The API server records one only when it comes to own a field, with the time
to the second. So an update that only removes fields, or only reorders a keyed list, leaves no name.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

from quiesce.controller.kinds import wire
from quiesce.controller.writes.classify import Difference

Steps: TypeAlias = tuple[str | int, ...]
Fields: TypeAlias = dict[str, Any]
"""A node of `fieldsV1`. An empty one stands for a value that is owned as a whole."""

MAX_CLUES = 16
"""Changed values whose owner is looked up. Each look may scan a whole list."""
UNKNOWN = ""
KUBERNETES = frozenset({"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s"})
"""Their writes follow other objects, so on their own they are the echo of a cause, not one."""


def writer_of(old: dict[str, Any], new: dict[str, Any], differences: Sequence[Difference]) -> str:
    """The manager whose write turned `old` into `new`, or `UNKNOWN`."""
    before = {_identity(entry): entry for entry in entries(old)}
    active: set[str] = {
        entry.get("manager", UNKNOWN) for entry in entries(new) if _wrote(before.get(_identity(entry)), entry)
    }
    if len(active) == 1:
        return active.pop()
    # A second write within a second moves no time, but a changed value belongs to its writer alone.
    for difference in islice((each for each in differences if each.new is not None), MAX_CLUES):
        claims = _claims(new, difference.steps)
        if len(claims) == 1 and not claims[0][1]:
            return claims[0][0]
    # Kubernetes leaves a zero out of a status, which makes it a removal.
    if differences and all(each.steps[0] == "status" for each in differences):
        return min(owners_of(old, differences[0].steps) & KUBERNETES, default=UNKNOWN)
    return UNKNOWN


def owners_of(obj: dict[str, Any], steps: Steps) -> set[str]:
    """The managers that own a field, or a part of it."""
    return {manager for manager, _ in _claims(obj, steps)} - {UNKNOWN}


def entries(obj: dict[str, Any]) -> list[dict[str, Any]]:
    return obj["metadata"].get("managedFields") or []


def _identity(entry: dict[str, Any]) -> tuple[str | None, ...]:
    return tuple(map(entry.get, ("manager", "operation", "subresource", "apiVersion")))


def _wrote(before: dict[str, Any] | None, entry: dict[str, Any]) -> bool:
    if not before or before.get("time") != entry.get("time"):
        return True
    return _gained(before.get("fieldsV1", {}), entry.get("fieldsV1", {}))


def _gained(before: Fields, after: Fields) -> bool:
    return before != after and any(
        step not in before or _gained(before[step], node) for step, node in after.items() if step != "."
    )


def _claims(obj: dict[str, Any], steps: Steps) -> list[tuple[str, Fields]]:
    """Each manager's share of a field. One that owns only a map around it yields to one that names it."""
    by_depth: dict[int, list[tuple[str, Fields]]] = {}
    for entry in entries(obj):
        for depth, node in enumerate(_descend(entry.get("fieldsV1", {}), obj, steps), 1):
            if depth == len(steps) or not node:
                by_depth.setdefault(depth, []).append((entry.get("manager", UNKNOWN), node))
    return by_depth[max(by_depth)] if by_depth else []


def _descend(node: Fields, value: Any, steps: Steps) -> Iterator[Fields]:
    """The nodes along a path, as far as the manager has any."""
    for step in steps:
        if isinstance(step, int):
            value = value[step]
            name = next((name for name in node if _names_item(name, value)), "")
        else:
            value, name = (value or {}).get(step), f"f:{step}"
        if name not in node:
            return
        node = node[name]
        yield node


def _names_item(name: str, item: Any) -> bool:
    if name.startswith("k:"):
        return isinstance(item, dict) and wire.decode(name[2:].encode()).items() <= item.items()
    return name.startswith("v:") and wire.decode(name[2:].encode()) == item

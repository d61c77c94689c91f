"""Lays the edits of a partial view of an object over the whole.

A typed object knows only some fields. So the edits are found by comparing it before and after, and are then
made to the object as it arrived.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from quiesce.controller.kinds.defaults import add_defaults
from quiesce.controller.kinds.kind import kind_of, manifest_of
from quiesce.controller.kinds.lossy import refuse_lossy_object
from quiesce.controller.kinds.objects import Resource
from quiesce.controller.kinds.openapi import OpenApiModel
from quiesce.controller.kinds.wire import decode, encode, encode_unsorted

MAX_LIST_EDITS = 50
"""A list that is edited in more places is replaced whole: diffing it takes time by their square."""


def spelled_out(obj: dict[str, Any] | Resource | OpenApiModel) -> dict[str, Any]:
    """`obj` in plain JSON types, with the defaults that its CRD would fill in."""
    if isinstance(obj, dict) and (manifest := decode(encode_unsorted(obj))) == obj:
        return manifest  # it has no typed part
    manifest = manifest_of(obj)
    refuse_lossy_object(kind_of(obj), obj, manifest)
    add_defaults(obj, manifest)
    return manifest


def rebase(received: Any, before: Any, after: Any) -> Any:
    """`received` with the edits that turned `before`, a view of it, into `after`."""
    if isinstance(before, dict) and isinstance(after, dict):
        result = dict(received) if isinstance(received, dict) else {}
        for key in before.keys() - after.keys():
            result.pop(key, None)
        for key, value in after.items():
            if key not in before or encode(before[key]) != encode(value):  # to `==`, true is 1
                result[key] = rebase(result.get(key), before.get(key), value)
        return result
    if all(isinstance(each, list) for each in (received, before, after)) and len(received) == len(before):
        return _rebase_list(received, before, after)
    return after


def _rebase_list(received: list[Any], before: list[Any], after: list[Any]) -> Sequence[Any]:
    origins, result = _origins(before, after), []
    edits = len(before) - len(origins)
    for place, item in enumerate(after):
        origin = origins.get(place)
        if origin is not None and encode(before[origin]) == encode(item):
            result.append(received[origin])
            edits += origin != origins.get(place - 1, -1) + 1
        else:
            result.append(item if origin is None else rebase(received[origin], before[origin], item))
            edits += 1
    return tuple(result) if edits > MAX_LIST_EDITS else result  # jsonpatch does not look into a tuple


def _origins(before: list[Any], after: list[Any]) -> dict[int, int]:
    """For each item that was there before, where it was. Its unknown fields must move with it."""
    origins: dict[int, int] = {}

    def pair_by(identity: Callable[[int, Any], Hashable]) -> None:
        taken = set(origins.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for place, item in enumerate(before):
            if place not in taken and (known_as := identity(place, item)) is not None:
                waiting[known_as].append(place)
        for place, item in enumerate(after):
            if place not in origins and (candidates := waiting.get(identity(place, item))):
                origins[place] = candidates.popleft()

    pair_by(lambda place, item: (place, encode(item)))
    pair_by(lambda _, item: encode(item))
    pair_by(lambda _, item: encode(item["name"]) if isinstance(item, dict) and "name" in item else None)
    if len(before) == len(after):
        pair_by(lambda place, _: place)
    else:  # what has no name to go by is taken to be edited, in order
        pair_by(lambda _, item: None if isinstance(item, dict) and "name" in item else True)
    return origins

"""What a write did: the differences between two versions of an object, and their kind."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from quiesce.controller.kinds import wire
from quiesce.controller.writes.compare import identical

Outcome = Literal["skipped", "noop", "reordered", "timestamp", "changed", "conflict", "fenced", "error"]

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?")
_BOOKKEEPING = ("resourceVersion", "generation", "managedFields")
_PLAIN_NAME = re.compile(r"[\w-]+", re.ASCII)


class Difference(NamedTuple):
    type: Literal["reordered", "timestamp", "changed"]
    steps: tuple[str | int, ...]
    old: Any
    new: Any
    """`None` where the field is absent. Values may be secret: show the path only."""

    @property
    def path(self) -> str:
        """Such as `status.nodes[2].ports` or `metadata.labels["example.com/a"]`."""
        return "".join(
            f".{step}" if isinstance(step, str) and _PLAIN_NAME.fullmatch(step) else f"[{_quoted(step)}]"
            for step in self.steps
        ).lstrip(".")


def content(obj: dict[str, Any]) -> dict[str, Any]:
    """`obj` without what the server moves on every write, or leaves out of lists."""
    rest = {name: value for name, value in obj.items() if name not in ("apiVersion", "kind")}
    rest["metadata"] = {name: value for name, value in obj["metadata"].items() if name not in _BOOKKEEPING}
    return rest


def differences(old: Any, new: Any, steps: tuple[str | int, ...] = ()) -> Iterator[Difference]:
    """Each place where two JSON values differ. A list that grew or shrank is one difference."""
    if identical(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            if name in old and name in new:
                yield from differences(old[name], new[name], (*steps, name))
            else:
                yield Difference("changed", (*steps, name), old.get(name), new.get(name))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        moved = [at for at, pair in enumerate(zip(old, new, strict=True)) if not identical(*pair)]
        if len(moved) > 1 and _permuted([old[at] for at in moved], [new[at] for at in moved]):
            rolled = _rolled(old, new) or _rolled(old[::-1], new[::-1])
            yield Difference("changed" if rolled else "reordered", steps, old, new)
        else:
            for position in moved:
                yield from differences(old[position], new[position], (*steps, position))
    else:
        yield Difference("timestamp" if _is_time(old) and _is_time(new) else "changed", steps, old, new)


def classify(old: Any, new: Any) -> tuple[Outcome, str]:
    """The gravest kind of difference, and the path of the first such."""
    outcome: Outcome = "noop"
    path = ""
    for difference in differences(old, new):
        if difference.type == "changed":
            return "changed", difference.path
        if outcome not in ("reordered", difference.type):
            outcome, path = difference.type, difference.path
    return outcome, path


def _permuted(old: list[Any], new: list[Any]) -> bool:
    before, after = list(map(_essence, old)), list(map(_essence, new))
    return before != after and sorted(before) == sorted(after)


def _rolled(old: list[Any], new: list[Any]) -> bool:
    """A capped log gained entries at its head and lost its tail. Without its times, that looks like a rotation."""
    gained = new.index(old[0]) if old[0] in new else 0
    return 0 < gained < len(old) - 1 and new[gained:] == old[:-gained] and new[0] not in old


def _essence(value: Any) -> bytes:
    """Equal for values that differ only in the order of lists and in timestamps."""
    if isinstance(value, dict):
        return b"{%b}" % b",".join(wire.encode(name) + _essence(value[name]) for name in sorted(value))
    if isinstance(value, list):
        return b"[%b]" % b",".join(sorted(map(_essence, value)))
    return b"time" if _is_time(value) else wire.encode(value)


def _is_time(value: Any) -> bool:
    return isinstance(value, str) and bool(_TIMESTAMP.fullmatch(value))


def _quoted(step: str | int) -> str:
    return wire.encode(step).decode()

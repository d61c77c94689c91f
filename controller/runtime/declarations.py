"""Checks of what a controller is given, so that a mistake is named where it was made."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from quiesce.controller.callbacks import takes
from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.kind import Kind, KindLike, as_kind
from quiesce.controller.runtime.permissions import READ, WRITE
from quiesce.controller.writes.subresources import BY_CALL

_SPECIAL = ("deletecollection", "bind", "escalate", "impersonate", "use", "approve", "sign", "attest", "*")
_USUAL = (*WRITE, "status", *BY_CALL)


def declared(kind: KindLike[Any]) -> Kind[Any]:
    found = as_kind(kind)
    if found.kind.islower() and found.kind.endswith("s"):
        raise ConfigError(f"{found!r}: a kind is singular and has a capital, as in a manifest")
    return found


def kinds_in(argument: str, kinds: Iterable[KindLike[Any]]) -> list[Kind[Any]]:
    if isinstance(kinds, Kind | type | str):
        raise ConfigError(f"`{argument}` is a list of kinds, also if there is only one")
    return [declared(each) for each in kinds]


def verbs_in(
    writes: Iterable[KindLike[Any]] | Mapping[Any, Sequence[str]],
) -> dict[Kind[Any], tuple[str, ...]]:
    if not isinstance(writes, Mapping):
        return dict.fromkeys(kinds_in("writes", writes), WRITE)
    for kind, verbs in writes.items():
        if isinstance(verbs, str):
            raise ConfigError(f'in writes, the verbs of {as_kind(kind).kind} are a list: ["{verbs}"]')
    return {declared(kind): tuple(verbs) for kind, verbs in writes.items()}


def check_verbs(verbs: Iterable[str]) -> None:
    """RBAC takes any word, and grants nothing for one that it does not know."""
    if unknown := set(verbs).difference(READ, _USUAL, _SPECIAL):
        raise ConfigError(f"in writes, {min(unknown)!r} is no verb: choose from {', '.join(_USUAL)}")


def check_handler(function: Callable[..., Any], subject: str, last: str) -> None:
    """For a function of an object and a context, which is called `last`."""
    if not takes(function, 2) or next(iter(inspect.signature(function).parameters)) == last:
        raise ConfigError(f"{subject} takes two arguments, the last {last}")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ConfigError(f"{subject} is a generator, which never runs: remove its `yield`")

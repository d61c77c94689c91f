"""Structures derived from a store, and kept current with it."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from quiesce.controller.cache.tracking import Topics
from quiesce.controller.kinds.kind import KindLike, as_kind
from quiesce.controller.kinds.objects import AnyObject

T = TypeVar("T", bound=AnyObject)
T_contra = TypeVar("T_contra", bound=AnyObject, contravariant=True)

Strings: TypeAlias = Iterable[str] | str | None


def strings(result: Strings) -> tuple[str, ...]:
    return (result,) if isinstance(result, str) else tuple(result or ())


class Index(Generic[T]):
    """Finds objects of a kind by the values that `values` gives for each. Define it once, at module level."""

    def __init__(self, kind: KindLike[T], values: Callable[[T], Strings]) -> None:
        self.kind = as_kind(kind)
        self.values = values


class View(Protocol[T_contra]):
    """A structure of your own over all objects of a kind, such as the set of addresses in use."""

    def update(self, key: str, obj: T_contra | None, /) -> None:
        """Take in a new or changed object, or `None` for one that is gone."""


class Postings:
    """The state of one index. An object that cannot be indexed stays under the values that it had."""

    def __init__(self, index: Index[Any]) -> None:
        self.keys: dict[str, set[str]] = {}
        self.readers = Topics()
        self.wanted = False
        """Whether the last update had readers."""
        self._values: dict[str, tuple[str, ...]] = {}
        self._index = index

    def update(self, key: str, obj: Any) -> None:
        new = () if obj is None else tuple(set(strings(self._index.values(obj))))
        old = self._values.pop(key, ())
        if new:
            self._values[key] = new
        for value in old:
            self.keys[value].discard(key)
            if not self.keys[value]:
                del self.keys[value]
        for value in new:
            self.keys.setdefault(value, set()).add(key)
        self.wanted = False
        for value in {*old, *new}:
            self.wanted |= self.readers.publish(value, key)

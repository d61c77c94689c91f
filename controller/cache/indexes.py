"""Structures derived from a store, and kept current with it."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, Protocol, TypeVar

from quiesce.controller.cache.tracking import Change, Tracker
from quiesce.controller.callbacks import check_callback
from quiesce.controller.errors import InvalidObject
from quiesce.controller.kinds.kind import Kind, KindLike, as_kind
from quiesce.controller.kinds.objects import AnyObject
from quiesce.controller.text import Strings, strings

T = TypeVar("T", bound=AnyObject)
T_contra = TypeVar("T_contra", bound=AnyObject, contravariant=True)


def require_text(value: object) -> None:
    """Or 80 would never find "80"."""
    if not (value is None or isinstance(value, str)):
        raise InvalidObject(
            f"an index files and finds by text, not by {type(value).__name__}: use str() or key_of()"
        )


class Index(Generic[T]):
    """Finds objects of a kind by the values that `values` gives for each. Define it once, at module level.

    It follows every change, a reconcile's own at once. If `values` raises, the object stays under the values
    that it had, and the others go on. Until that is mended, a reconcile that uses the index prunes nothing.
    """

    def __init__(self, kind: KindLike[T], values: Callable[[T], Strings]) -> None:
        check_callback(values, "the function of an Index", "obj")
        self.kind = as_kind(kind)
        self.values = values


class MetadataIndex(Index[T]):
    """Its function reads only metadata, and no annotation. So it needs the content of no Secret."""


class View(Protocol[T_contra]):
    """A structure of your own over all objects of a kind, such as the set of addresses in use.

    It is given every object and then each change, in order, on the event loop.
    """

    def update(self, key: str, obj: T_contra | None, /) -> None:
        """Take in a new or changed object, or `None` for one that is gone."""


class Postings:
    """The view behind an index."""

    def __init__(self, index: Index[Any]) -> None:
        self.keys: dict[str, list[str]] = {}
        """By value. Sorted, as readers get them, and in a quarter of a dict's room."""
        self.values: dict[str, tuple[str, ...]] = {}
        self._index = index

    def update(self, key: str, obj: Any) -> None:
        new = () if obj is None else tuple(set(strings(self._index.values(obj))))
        if new == self.values.get(key, ()):
            return
        for value in new:
            require_text(value)
        for value in self.values.pop(key, ()):
            keys = self.keys[value]
            del keys[bisect_left(keys, key)]
            if not keys:
                del self.keys[value]
        if new:
            alike = self.values[self.keys[new[0]][0]] if new[0] in self.keys else ()
            self.values[key] = alike if alike == new else new  # one copy for all that have these values
        for value in new:
            insort(self.keys.setdefault(value, []), key)


class Derived:
    """A view or an index, the objects that could not be given to it, and its readers."""

    VALIDITY = object()
    """The topic of objects that stop or start fitting their type. An index's values are topics too."""
    KEYS = object()
    """`(KEYS, value)` is the topic of which objects are under a value, whatever else changes in them."""

    def __init__(self, kind: Kind[Any], view: Any) -> None:
        self.view = view
        self.invalid: dict[str, InvalidObject] = {}
        self.failed: set[str] = set()
        """The keys on whose last change the view raised."""
        self.readers = Tracker()
        self._kind = kind

    def update(self, key: str, raw: bytes | None, change_of: Callable[[str, bytes | None], Change]) -> None:
        """Raises what the view raises."""
        was_invalid, had_failed = self.invalid.pop(key, None), key in self.failed
        self.failed.discard(key)
        filed = self._values(key)
        try:
            obj = raw and self._kind.decode(raw)
        except InvalidObject as error:
            self.invalid[key] = error.with_traceback(None)
        else:
            try:
                self.view.update(key, obj)
            except BaseException:
                if obj:
                    self.failed.add(key)
                raise
        finally:
            invalid = bool(was_invalid) or key in self.invalid or (had_failed and key not in self.failed)
            for topic in self._topics(filed, self._values(key), invalid) if self.readers.listeners else ():
                if topic in self.readers.listeners:
                    self.readers.notify(topic, change_of(key, raw))

    def keys(self, value: str) -> list[str]:
        """Those that an index files under `value` and that fit their type, sorted."""
        keys = self.view.keys.get(value, ())
        return [key for key in keys if key not in self.invalid] if self.invalid else list(keys)

    def _topics(self, before: tuple[str, ...], after: tuple[str, ...], invalid: bool) -> Iterable[Hashable]:
        """Those of a change in an object's values. `invalid`: it does not fit its type, or did not."""
        if before == after and not invalid:
            return after
        touched = {*before, *after}
        moved = touched if invalid else set(before).symmetric_difference(after)
        return [*touched, *((self.KEYS, value) for value in moved), *([self.VALIDITY] if invalid else [])]

    def _values(self, key: str) -> tuple[str, ...]:
        return self.view.values.get(key, ()) if isinstance(self.view, Postings) else ()

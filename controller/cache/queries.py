"""Reads by namespace and labels: which keys match, and whose read a change touches.

Both cost what the answer does, not what the store holds. A label is indexed from the first read that asks
for one of its values.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import cast

from quiesce.controller.cache.tracking import Tracker
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.selectors import Selector

_NAMESPACE = ""
"""The namespace is indexed as one more label, under a key that no label has."""
_NOBODY = Tracker()


class KeysByValue(dict[str, dict[str, None]]):
    """The keys under a value are a dict's, which takes under half the room of a set."""

    def add(self, value: str, key: str) -> None:
        self.setdefault(value, {})[key] = None

    def remove(self, value: str, key: str) -> None:
        del self[value][key]
        if not self[value]:
            del self[value]


class Queries:
    """It need be told of no change until it calls `on_first_use`."""

    def __init__(
        self,
        items: Mapping[str, bytes],
        meta_of: Callable[[bytes], wire.Meta] | None = None,
        on_first_use: Callable[[], None] | None = None,
    ) -> None:
        self.readers: dict[tuple[str, str, str], Tracker] = {}
        """Selectors by their namespace, and by one label and value that they require. Any may be empty."""
        self._on_first_use = on_first_use
        self._items = items
        self._meta_of = meta_of or wire.meta_of
        self._keys: dict[str, KeysByValue] = {}  # by label
        self._labelled = False  # until a read names a label, no object is decoded
        self._prune_at = 64

    def select(self, namespace: str, selector: Selector) -> list[str]:
        """The matching keys, sorted."""
        self._index(selector)
        sets = [self._having(_NAMESPACE, namespace)] if namespace else []
        rest = []
        for each in selector.requirements:
            if each.operator != "In":
                rest.append(each)
            elif len(each.values) == 1:
                sets.append(self._having(each.key, each.values[0]))
            else:
                sets.append({key for value in each.values for key in self._having(each.key, value)})
        sets.sort(key=len)
        found: Iterable[str] = sets[0] if sets else self._items
        for others in sets[1:]:
            found = filter(others.__contains__, found)
        keys, matches = sorted(found), Selector(tuple(rest)).matches
        return [key for key in keys if matches(self._meta_of(self._items[key]).labels)] if rest else keys

    def tracker(self, namespace: str, selector: Selector) -> Tracker:
        """Where a reader subscribes, at once, with `selector` as its topic."""
        self._labelled |= bool(selector)
        self._index(selector)
        if len(self.readers) > self._prune_at:
            self.readers = {place: each for place, each in self.readers.items() if each.listeners}
            self._prune_at = 2 * len(self.readers) + 64
        needed = [
            (r.key, *r.values) for r in selector.requirements if r.operator == "In" and not r.values[1:]
        ]
        label, value = min(needed, key=lambda pair: len(self._having(*pair)), default=("", ""))
        return self.readers.setdefault((namespace, label, value), Tracker())

    def update(self, key: str, old: bytes | None, new: bytes | None) -> list[tuple[Tracker, Selector]]:
        """Take in a change of the store, and return the reads that it touches."""
        before, after = self._labels(key, old), self._labels(key, new)
        if before != after:
            self._refile(key, before, after)
        return self._touched([labels for labels in (before, after) if labels] if before != after else [after])

    def is_read(self, key: str) -> bool:
        """Whether any read covers this stored object."""
        return bool(self._touched([self._labels(key, self._items[key])]))

    def _touched(self, versions: list[dict[str, str]]) -> list[tuple[Tracker, Selector]]:
        pairs = {pair for labels in versions for pair in labels.items() if pair[0] and pair[0] in self._keys}
        touched = []
        for namespace in {"", versions[0][_NAMESPACE]}:
            for label, value in (("", ""), *pairs):
                tracker = self.readers.get((namespace, label, value), _NOBODY)
                for selector in cast("Iterable[Selector]", tracker.listeners):
                    if any(map(selector.matches, versions)):
                        touched.append((tracker, selector))
        return touched

    def _index(self, selector: Selector) -> None:
        """Index the labels that are new in it, in one pass over the store."""
        if self._on_first_use:
            self._on_first_use()
            self._on_first_use = None
        asked = (each.key for each in selector.requirements if each.operator == "In")
        if new := {label: KeysByValue() for label in asked if label not in self._keys}:
            self._labelled = True
            for key, raw in self._items.items():
                labels = self._meta_of(raw).labels
                for label in new.keys() & labels.keys():
                    new[label].add(labels[label], key)
            self._keys |= new

    def _having(self, label: str, value: str) -> Collection[str]:
        if label == _NAMESPACE and label not in self._keys:
            by_namespace = self._keys[label] = KeysByValue()
            for key in self._items:
                by_namespace.add(key.rpartition("/")[0], key)
        return self._keys[label].get(value, ())

    def _refile(self, key: str, before: dict[str, str], after: dict[str, str]) -> None:
        for label, value in before.items() - after.items():
            if label in self._keys:
                self._keys[label].remove(value, key)
        for label, value in after.items() - before.items():
            if label in self._keys:
                self._keys[label].add(value, key)

    def _labels(self, key: str, raw: bytes | None) -> dict[str, str]:
        """Empty only if there is no object."""
        if raw is None:
            return {}
        labels = self._meta_of(raw).labels if self._labelled else {}
        return {**labels, _NAMESPACE: key.rpartition("/")[0]}

"""Reads by namespace and labels: which keys match, and whose read a change touches.

Both cost what the answer does, not what the store holds. A label is indexed from the first read that asks
for one of its values.
"""

from collections.abc import Iterable, Mapping
from typing import cast

from quiesce.controller.cache.tracking import Tracker
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.selectors import Selector

_NAMESPACE = ""
"""The namespace is indexed as one more label, under a key that no label has."""
_NOBODY = Tracker()


class Queries:
    def __init__(self, items: Mapping[str, bytes]) -> None:
        self.readers: dict[tuple[str, str, str], Tracker] = {}
        """Selectors by their namespace, and by one label and value that they require. Any may be empty."""
        self._items = items
        self._keys: dict[str, dict[str, set[str]]] = {}  # by label, then by value
        self._labelled = False  # until a read names a label, no object is decoded
        self._prune_at = 64

    def select(self, namespace: str, selector: Selector) -> list[str]:
        """The matching keys, sorted."""
        sets = [self._having(_NAMESPACE, namespace)] if namespace else []
        rest = []
        for each in selector.requirements:
            if each.operator != "In":
                rest.append(each)
            elif len(each.values) == 1:
                sets.append(self._having(each.key, each.values[0]))
            else:
                sets.append({key for value in each.values for key in self._having(each.key, value)})
        keys = sorted(set.intersection(*sorted(sets, key=len)) if sets else self._items)
        matches = Selector(tuple(rest)).matches
        return [key for key in keys if matches(wire.meta_of(self._items[key]).labels)] if rest else keys

    def tracker(self, namespace: str, selector: Selector) -> Tracker:
        """Where a reader subscribes, at once, with `selector` as its topic."""
        self._labelled |= bool(selector)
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
        if not (self._keys or self.readers):
            return []
        before, after = self._labels(key, old), self._labels(key, new)
        if before != after:
            self._refile(key, before, after)
        versions = [labels for labels in (before, after) if labels]
        pairs = {pair for labels in versions for pair in labels.items() if pair[0] and pair[0] in self._keys}
        touched = []
        for namespace in {"", versions[0][_NAMESPACE]}:
            for label, value in (("", ""), *pairs):
                tracker = self.readers.get((namespace, label, value), _NOBODY)
                for selector in cast("Iterable[Selector]", tracker.listeners):
                    if any(map(selector.matches, versions)):
                        touched.append((tracker, selector))
        return touched

    def _having(self, label: str, value: str) -> set[str]:
        if label not in self._keys:
            self._labelled |= label != _NAMESPACE
            by_value = self._keys[label] = {}
            for key, raw in self._items.items():
                if (held := self._labels(key, raw).get(label)) is not None:
                    by_value.setdefault(held, set()).add(key)
        return self._keys[label].get(value) or set()

    def _refile(self, key: str, before: dict[str, str], after: dict[str, str]) -> None:
        for label, value in before.items() - after.items():
            if (by_value := self._keys.get(label)) is not None:
                by_value[value].remove(key)
                if not by_value[value]:
                    del by_value[value]
        for label, value in after.items() - before.items():
            if (by_value := self._keys.get(label)) is not None:
                by_value.setdefault(value, set()).add(key)

    def _labels(self, key: str, raw: bytes | None) -> dict[str, str]:
        """Empty only if there is no object."""
        if raw is None:
            return {}
        labels = wire.meta_of(raw).labels if self._labelled else {}
        labels[_NAMESPACE] = key.rpartition("/")[0]
        return labels

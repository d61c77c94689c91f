"""Turns changes in the cache into the keys of one controller, and says where each key belongs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.indexes import strings
from quiesce.controller.cache.informer import Informer
from quiesce.controller.coordination.partitions import PARTITIONS, partition_of
from quiesce.controller.errors import InvalidObject
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import group_of, key_of
from quiesce.controller.runtime.controller import Controller, Watch
from quiesce.controller.runtime.predicates import Predicate

NOWHERE = PARTITIONS
"""The partition of a key that belongs to another static shard. No mask has this bit."""


class Triggers:
    def __init__(self, controller: Controller[Any], cache: Cache, shard_key: str) -> None:
        self.primary = cache.informer(controller.kind)
        self._controller = controller
        self._shard_key = shard_key
        self._placed: dict[str, int] | None = {} if controller.partition_by or controller.shard_key else None
        self._secondaries: list[tuple[Informer, Watch | None, Callable[[bytes], Iterable[str]]]] = [
            *((cache.informer(kind), None, self._owner_of) for kind in controller.owns),
            *((cache.informer(each.kind), each, partial(_mapped, each)) for each in controller.mappers),
        ]

    def partition(self, key: str) -> int:
        if self._placed is None:
            return partition_of(key)
        return self._placed.get(key, NOWHERE if self._shard_key else partition_of(key))

    def place(self, key: str, raw: bytes | None) -> bool:
        """Note where a changed object belongs. Returns whether that is somewhere new."""
        if self._placed is None:
            return False
        before = self._placed.pop(key, None)
        if raw is None:
            return False
        controller = self._controller
        try:
            obj = controller.kind.decode(raw)
            ours = (controller.shard_key(obj) or "" if controller.shard_key else "") == self._shard_key
            text = controller.partition_by(obj) if controller.partition_by else key
            self._placed[key] = partition_of(text) if ours else NOWHERE
        except Exception as error:
            # All replicas fail alike, so they still agree on one owner, which reports the object.
            self._placed[key] = self.partition(key)
            if not isinstance(error, InvalidObject):
                self.primary.callback_failed("partition_by or shard_key", key, error)
        return before is not None and before != self._placed[key]

    def matters(self, key: str, old: bytes, new: bytes) -> bool:
        return _passes(self.primary, self._controller.kind, self._controller.when, key, old, new)

    def keys(self) -> Iterator[str]:
        """Every key that there is work for."""
        yield from self.primary.store.items
        if self._controller.gone_handler:
            for informer, _, mapper in self._secondaries:
                for key, raw in informer.store.items.items():
                    yield from _call(informer, mapper, key, raw)

    def connect(self, active: Callable[[], int], run: Callable[[str, str], None]) -> None:
        """Have `run(key, cause)` called for each key that a change of another kind maps to."""

        def observe(
            informer: Informer,
            watch: Watch | None,
            mapper: Callable[[bytes], Iterable[str]],
            key: str,
            old: bytes | None,
            new: bytes | None,
        ) -> bool:
            if not active():
                return False
            if watch and old and new and not _passes(informer, watch.kind, watch.when, key, old, new):
                return False
            targets = {each for raw in (old, new) if raw for each in _call(informer, mapper, key, raw)}
            for target in targets:
                run(target, key)
            return bool(targets)

        for informer, watch, mapper in self._secondaries:
            informer.store.observers.append(partial(observe, informer, watch, mapper))

    def _owner_of(self, raw: bytes) -> Iterable[str]:
        meta, kind = wire.meta_of(raw), self._controller.kind
        return [
            key_of(owner.name, meta.namespace if self.primary.namespaced else "")
            for owner in meta.owner_references
            if owner.controller and owner.kind == kind.kind and group_of(owner.api_version) == kind.group
        ]


def _mapped(watch: Watch, raw: bytes) -> Iterable[str]:
    keys = strings(watch.mapper(watch.kind.decode(raw)))
    if not all(isinstance(key, str) for key in keys):
        raise TypeError("a mapper returns keys, such as obj.key or key_of(name, namespace)")
    return keys


def _call(
    informer: Informer, mapper: Callable[[bytes], Iterable[str]], key: str, raw: bytes
) -> Iterable[str]:
    try:
        return mapper(raw)
    except Exception as error:
        informer.callback_failed("mapper", key, error)
        return ()


def _passes(
    informer: Informer, kind: Kind[Any], when: Predicate[Any] | None, key: str, old: bytes, new: bytes
) -> bool:
    if when is None:
        return True
    try:
        before, after = kind.decode(old), kind.decode(new)
        return before.deleting != after.deleting or when(before, after)
    except Exception as error:
        if not isinstance(error, InvalidObject):
            informer.callback_failed("predicate", key, error)
        return True  # a needless reconcile is only a cost

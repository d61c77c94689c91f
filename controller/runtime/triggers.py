"""Turns changes in the cache into the keys of one controller."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeAlias

from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.store import Observer
from quiesce.controller.cache.tracking import UNKNOWN
from quiesce.controller.errors import USER_ERRORS, ConfigError, InvalidObject
from quiesce.controller.kinds.kind import Kind, Scope
from quiesce.controller.kinds.objects import group_of, key_of
from quiesce.controller.runtime.controller import Controller, Watch
from quiesce.controller.runtime.finalizer import Finalizer, holders_of
from quiesce.controller.runtime.options import Options
from quiesce.controller.runtime.placement import Placement
from quiesce.controller.runtime.predicates import Predicate
from quiesce.controller.runtime.runner import Runner
from quiesce.controller.runtime.strays import Strays
from quiesce.controller.text import strings

_Mapper: TypeAlias = Callable[[bytes], Iterable[str]]


class Triggers:
    def __init__(self, controller: Controller[Any], cache: Cache, options: Options) -> None:
        self.primary = cache.informer(controller.kind)
        self.holders = cache.informer(kind) if (kind := holders_of(controller)) else None
        """The objects that have the controller's finalizer, if they can leave its selector."""
        self.placement = Placement(
            controller, options.shard_key, partial(self.primary.callback_failed, "partition_by or shard_key")
        )
        self._controller = controller
        self._own = [self.primary, self.holders] if self.holders else [self.primary]
        self._secondaries: list[tuple[Informer, Watch | None, _Mapper]] = [
            *((cache.informer(each.kind), each, partial(self._mapped, each)) for each in controller.mappers),
            # Last, so that it is the informer that the controller reads, also where a mapper needs all Secrets.
            *((each, None, partial(self._owner_of, each)) for each in map(cache.on_demand, controller.owns)),
        ]
        self._readable: set[str] = set()
        self.finalizer = controller.finalizer and Finalizer(
            controller.finalizer[0], controller, options.selector
        )
        self.selected = None if controller.kind.scope.namespace else cache.selected
        """Set if `--namespace-selector` decides which keys there are."""
        self._strays = None
        if self.selected and self.finalizer and self.finalizer.can_stray:
            holders = controller.kind.scoped(Scope(metadata_only=True, finalizer=self.finalizer.name))
            self._strays = Strays(cache.everywhere(holders), self.finalizer, self.selected)

    def is_selected(self, key: str) -> bool:
        namespace = key.rpartition("/")[0]
        return not (self.selected and namespace) or self.selected.selects(namespace)

    def is_left_alone(self, key: str) -> bool:
        """Its namespace does not match the selector, and no clean-up is owed."""
        return not (self.is_selected(key) or (self._strays and key in self._strays.keys))

    def stored(self, key: str) -> bytes | None:
        """The key's object, in the selector or else outside it."""
        raw = self.primary.store.items.get(key)
        return self.holders.store.items.get(key) if raw is None and self.holders else raw

    def keys(self) -> Iterator[str]:
        """Every key that there may be work for."""
        for informer in self._own:
            yield from informer.store.items
        if self._controller.gone_handler:
            for informer, _, mapper in self._secondaries:
                for key, raw in informer.store.items.items():
                    yield from _call(informer, mapper, key, raw)

    def connect(self, runner: Runner) -> None:
        def follow(informer: Informer, observer: Observer) -> None:
            for key in informer.store.items if informer in self._own and self.placement.by_object else ():
                self.placement.place(key, self.stored(key))
            informer.store.observers.append(observer)

        observers = [(self.primary, partial(self._on_object, runner))]
        if self.holders:
            observers.append((self.holders, partial(self._on_holder, runner)))
        for informer, watch, mapper in self._secondaries:
            observers.append((informer, partial(self._on_secondary, runner, informer, watch, mapper)))
        # No key runs until each has reported, and then all do. So first lists need not be unpacked for us.
        for informer, observer in observers:
            informer.once_reported(partial(follow, informer, observer))
        self.primary.on_state.append(partial(self._on_state, runner))
        self._on_state(runner)
        if self.selected:
            self.selected.observers.insert(0, partial(self._on_namespace, runner))  # before its objects go
        if self._strays:
            self._strays.connect(runner.wake)

    def _on_state(self, runner: Runner) -> None:
        """Keys are dropped while their namespace cannot be read."""
        before = self._readable
        self._readable = set(self.primary.serving)
        if runner.active and (fresh := self._readable - before):
            runner.add_all(runner.active, self.keys() if "" in fresh else self._keys_in(fresh))

    def _on_namespace(self, runner: Runner, namespace: str, _: bool) -> None:
        assert self.selected
        if self.selected.selects(namespace):
            runner.retry_failures()  # such as of a read there
        for key in list(self._keys_in({namespace})):
            if self.is_left_alone(key):
                runner.forget(key, cancel=True)
            elif not runner.record(key):
                runner.wake(key, UNKNOWN)

    def _keys_in(self, namespaces: set[str]) -> Iterator[str]:
        return (key for key in self.keys() if key.rpartition("/")[0] in namespaces)

    def _on_object(self, runner: Runner, key: str, old: bytes | None, new: bytes | None) -> None:
        controller, raw = self._controller, new or self.stored(key)
        moved = self.placement.place(key, raw)
        if moved or new is None:
            runner.forget(key, cancel=moved)
        if not (runner.active and runner.owns(key) and (raw or controller.gone_handler)):
            return
        if (
            moved
            or not (old and new)
            or _passes(self.primary, controller.kind, controller.when, key, old, new)
        ):
            runner.wake(key, self.primary.news(key, old, new))

    def _on_holder(self, runner: Runner, key: str, old: bytes | None, new: bytes | None) -> None:
        if key not in self.primary.store.items:
            if self.placement.place(key, new):
                runner.forget(key, cancel=True)
            if new:
                runner.wake(key, self.primary.news(key, old, new))
            elif not self._controller.gone_handler:
                runner.forget(key)

    def _on_secondary(
        self,
        runner: Runner,
        informer: Informer,
        watch: Watch | None,
        mapper: _Mapper,
        key: str,
        old: bytes | None,
        new: bytes | None,
    ) -> None:
        if not runner.active or (
            watch and old and new and not _passes(informer, watch.kind, watch.when, key, old, new)
        ):
            return
        named = {each for raw in (old, new) if raw for each in _call(informer, mapper, key, raw)}
        if targets := list(filter(runner.owns, named)):
            change = informer.news(key, old, new)
            for target in targets:
                runner.wake(target, change)

    def _owner_of(self, informer: Informer, raw: bytes) -> Iterable[str]:
        meta, kind = informer.meta_of(raw), self._controller.kind
        return [
            key_of(owner.name, meta.namespace if self.primary.namespaced else "")
            for owner in meta.owner_references
            if owner.controller and owner.kind == kind.kind and group_of(owner.api_version) == kind.group
        ]

    def _mapped(self, watch: Watch, raw: bytes) -> Iterable[str]:
        keys = strings(watch.mapper(watch.kind.decode(raw)))
        if not all(isinstance(key, str) for key in keys):
            raise TypeError("a mapper returns keys, such as obj.key or key_of(name, namespace)")
        if self.primary.namespaced:
            refuse_bare_names(self._controller, keys, "a mapper returned")
        return keys


def refuse_bare_names(controller: Controller[Any], keys: Iterable[str], source: str) -> None:
    """For a namespaced kind. With `gone`, a key needs no object."""
    if not controller.gone_handler and any(key and "/" not in key for key in keys):
        raise ConfigError(
            f"{source} a bare name, but a {controller.kind.kind} has a namespace: use key_of(name, namespace)"
        )


def _call(informer: Informer, mapper: _Mapper, key: str, raw: bytes) -> Iterable[str]:
    try:
        return mapper(raw)
    except USER_ERRORS as error:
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
    except USER_ERRORS as error:
        if not isinstance(error, InvalidObject):
            informer.callback_failed("predicate", key, error)
        return True  # a needless reconcile is only a cost

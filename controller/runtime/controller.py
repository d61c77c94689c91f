"""The definition of a controller. It holds no running state, so several managers can run one."""

import inspect
import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from datetime import timedelta
from math import inf
from typing import Any, Generic, Protocol, TypeAlias, TypeVar, overload

import msgspec

from quiesce.controller.callbacks import check_callback, takes
from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.kind import Kind, KindLike
from quiesce.controller.kinds.objects import AnyObject
from quiesce.controller.kinds.selectors import is_label_key
from quiesce.controller.manifests.rbac import Rule
from quiesce.controller.runtime.component import Component
from quiesce.controller.runtime.context import Context
from quiesce.controller.runtime.declarations import (
    check_handler,
    check_verbs,
    declared,
    kinds_in,
    verbs_in,
)
from quiesce.controller.runtime.lifespan_context import LifespanContext, SyncLifespanContext
from quiesce.controller.runtime.options import Flag, Options, check_name
from quiesce.controller.runtime.permissions import WRITE, rules_for
from quiesce.controller.runtime.predicates import Predicate
from quiesce.controller.runtime.results import Result
from quiesce.controller.runtime.rivals import SIGNS, Rival
from quiesce.controller.runtime.sync_context import SyncContext
from quiesce.controller.text import Strings, strings
from quiesce.controller.writes.compare import parse_paths

T = TypeVar("T", bound=AnyObject)
U = TypeVar("U", bound=AnyObject)

Reconciler: TypeAlias = Callable[[T, Context], Awaitable[Result]]
GoneHandler: TypeAlias = Callable[[str, Context], Awaitable[Result]]
SyncReconciler: TypeAlias = Callable[[T, SyncContext], Result]
SyncGoneHandler: TypeAlias = Callable[[str, SyncContext], Result]
LifespanFunction: TypeAlias = Callable[[LifespanContext], AsyncIterator[None]]
SyncLifespanFunction: TypeAlias = Callable[[SyncLifespanContext], Iterator[None]]
Mapper: TypeAlias = Callable[[U], Strings]
Kinds: TypeAlias = Iterable[KindLike[Any]]

COMPLETED: "ContextVar[list[Controller[Any]] | None]" = ContextVar("completed", default=None)
"""While a file is loaded: the controllers that have been given a reconciler."""


class _Registrar(Protocol[T]):
    @overload
    def __call__(self, function: Reconciler[T], /) -> Reconciler[T]: ...
    @overload
    def __call__(self, function: SyncReconciler[T], /) -> SyncReconciler[T]: ...


class Watch(msgspec.Struct, frozen=True):
    kind: Kind[Any]
    mapper: Mapper[Any]
    when: Predicate[Any] | None


class Companion(msgspec.Struct, frozen=True):
    """A timer or, if `every` is zero, a daemon."""

    name: str
    function: Callable[..., Any]
    every: float


class Controller(Component, Generic[T]):
    """Reconciles each object of `kind`, one key at a time, whenever it or something that was read for it changes.

    Its functions are `async def` with a `Context`, or plain `def` with a `SyncContext`. Those run in threads.

    Kinds named in `reads`, `writes` and `owns` are cached before the first reconcile, on every replica, and
    `quiesce rbac` grants them. Any other kind is cached from its first use until its last.

    :param name: Labels its metrics and is its field manager. Changing it orphans the fields that it applied.
    :param reads: Kinds that it reads. Naming `kind` here withholds the right to write its status.
    :param writes: Kinds that it writes; or, for least privilege, a mapping from each to its verbs.
    :param owns: Kinds that it writes, and whose changes run the object that is their controlling owner.
    :param prune: When the reconciler returns `None`, delete the children of those kinds that it applied for this
        object before, and did not apply this time.
    :param optional: Those of its kinds whose CRD may be missing without making the replica unready.
    :param when: Which updates of `kind` matter. By default all do.
    :param sets: Paths of lists whose order means nothing, such as `status.subnets`.
    :param workers: Reconciles at once on each replica. By default `--workers`.
    :param timeout: Seconds after which a reconcile is cancelled and retried.
    :param resync: Seconds between runs of every key when nothing changes.
    :param sharded: If false, all keys run on one replica.
    :param partition_by: The text to hash in place of the key. Objects with equal texts share a replica. It
        must not change in an object's life.
    :param beside: Another controller whose partitions this one shares, so that equal texts meet in one process.
    :param shard_key: The `--shard-key` that an object belongs to. Without it, the controller runs only under
        the empty key.
    :param keep_reads: Keep reads tracked from one reconcile to the next, until `ctx.forget_reads()`.
    :param rival: Another program that does the same job. While that is at work, this controller and those
        beside it run nothing.
    :param flags: Its own command-line flags.
    :param rules: Further permissions for `quiesce rbac`.
    """

    def __init__(
        self,
        name: str,
        kind: KindLike[T],
        *,
        reads: Kinds = (),
        writes: Kinds | Mapping[Any, Sequence[str]] = (),
        owns: Kinds = (),
        prune: bool = False,
        optional: Kinds = (),
        when: Predicate[T] | None = None,
        sets: Iterable[str] = (),
        workers: int | None = None,
        timeout: float = 300.0,
        resync: float = 36_000.0,
        sharded: bool = True,
        partition_by: Callable[[T], str] | None = None,
        beside: "Controller[Any] | None" = None,
        shard_key: Callable[[T], str] | None = None,
        keep_reads: bool = False,
        rival: Rival | None = None,
        flags: Iterable[Flag[Any]] = (),
        rules: Iterable[Rule] = (),
    ) -> None:
        if not isinstance(name, str):
            raise ConfigError('a controller\'s name comes first: Controller("sites", Site)')
        check_name("the controller name", name)
        if not all(isinstance(each, int | float) for each in (timeout, resync, workers or 0)):
            raise ConfigError(
                f"controller {name}: workers, and the seconds of timeout and resync, are numbers"
            )
        check_callback(when, f"controller {name}: `when`", "old", "new")
        check_callback(partition_by, f"controller {name}: `partition_by`", "obj")
        check_callback(shard_key, f"controller {name}: `shard_key`", "obj")
        if min(timeout, resync, 1 if workers is None else workers) <= 0:
            raise ConfigError(f"controller {name}: workers, timeout and resync must be above zero")
        self.name = name
        self.kind = declared(kind)
        self.reads = kinds_in("reads", reads)
        self.owns = kinds_in("owns", owns)
        self.writes = dict.fromkeys(self.owns, WRITE) | verbs_in(writes)
        if prune and not isinstance(prune, int):
            raise ConfigError(f"controller {name}: `prune` is True or False, and covers every kind in `owns`")
        if prune and not self.owns:
            raise ConfigError(f"controller {name}: name the kinds to prune in `owns`")
        if prune and keep_reads:
            raise ConfigError(
                f"controller {name}: with keep_reads, prune would delete what a reconcile passes over"
            )
        self.prune = prune
        self.optional = {each.gvk for each in kinds_in("optional", optional)}
        self.when = when
        self.sets = parse_paths(strings(sets))
        self.workers = workers
        self.timeout = timeout
        self.resync = resync
        self.sharded: bool = beside.sharded if beside else sharded
        self.partition_by = partition_by
        self.group: Controller[Any] = beside.group if beside else self
        """The controller whose partitions it uses."""
        self.shard_key = shard_key
        self.keep_reads = keep_reads
        self.rival: Rival | None = rival or (beside.rival if beside else None)
        self.flags = (*flags, SIGNS) if self.rival else tuple(flags)
        self.rules = (*rules, *self.rival.permissions()) if self.rival else tuple(rules)
        self.mappers: list[Watch] = []
        self.reconciler: Callable[..., Any] | None = None
        self.finalizer: tuple[str, Callable[..., Any]] | None = None
        self.gone_handler: Callable[..., Any] | None = None
        self.companions: list[Companion] = []
        self.lifespan_function: Callable[..., Any] | None = None

    @overload
    def reconcile(self, function: Reconciler[T]) -> Reconciler[T]: ...
    @overload
    def reconcile(self, function: SyncReconciler[T]) -> SyncReconciler[T]: ...
    def reconcile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Register the function that makes the world match one object.

        It is not told what changed, and must be safe to repeat. If it raises, it is retried with backoff.
        """
        self._check(function, self.reconciler, "reconcile")
        self.reconciler = function
        if (completed := COMPLETED.get()) is not None:
            completed.append(self)
        return function

    def finalize(self, finalizer: str) -> _Registrar[T]:
        """Register the clean-up that runs in place of the reconciler once an object is being deleted,
        or has left the selector of `kind`.

        `finalizer` is stored before the first reconcile, and removed when the function returns `None`.
        """
        if not isinstance(finalizer, str):
            raise ConfigError(f'controller {self.name}: name the finalizer: finalize("example.com/cleanup")')
        if not is_label_key(finalizer):
            raise ConfigError(
                f"controller {self.name}: {finalizer!r} cannot name a finalizer: write it like example.com/cleanup"
            )

        def register(function: Any) -> Any:
            self._check(function, self.finalizer, "finalize")
            self.finalizer = finalizer, function
            return function

        return register

    @overload
    def gone(self, function: GoneHandler) -> GoneHandler: ...
    @overload
    def gone(self, function: SyncGoneHandler) -> SyncGoneHandler: ...
    def gone(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Register a function for keys that have no object: it was deleted, or a mapper named it.

        It runs where the object was reconciled. A deletion during downtime reaches it only through a mapper.
        """
        self._check(function, self.gone_handler, "gone")
        self.gone_handler = function
        return function

    def every(self, seconds: float | timedelta) -> _Registrar[T]:
        """Register a timer: a function that runs for each object after its first reconcile on this replica, and
        then `seconds` after each run ends, or when a `Requeue` says.

        It never runs at once with that key's reconcile, and changes do not run it. If it raises, it is retried with
        backoff. Its field manager is `CONTROLLER/FUNCTION`.
        """
        interval = seconds.total_seconds() if isinstance(seconds, timedelta) else seconds
        if not (isinstance(interval, int | float) and 0 < interval < inf):
            raise ConfigError(f"controller {self.name}: give the timer its seconds, above zero: every(30)")
        return lambda function: self._accompany(function, interval)

    @overload
    def daemon(self, function: Reconciler[T]) -> Reconciler[T]: ...
    @overload
    def daemon(self, function: SyncReconciler[T]) -> SyncReconciler[T]: ...
    def daemon(self, function: Callable[..., Any]) -> Any:
        """Register a function that runs for each object, beside its reconciles, while this replica owns it.

        It is cancelled when the object is deleted or moves away, and started again if it returns or raises. A plain
        `def` should wait with `ctx.sleep`, which raises when it is cancelled. Its field manager is as a timer's.
        """
        return self._accompany(function, 0)

    @overload
    def lifespan(self, function: LifespanFunction) -> LifespanFunction: ...
    @overload
    def lifespan(self, function: SyncLifespanFunction) -> SyncLifespanFunction: ...
    def lifespan(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Register a generator that each replica runs up to its `yield` before any reconcile, and on after the last.

        If it fails, or a task of its task group does, the replica ends with that error. Its end gets 5 s.
        """
        if not (inspect.isasyncgenfunction(function) or inspect.isgeneratorfunction(function)):
            raise ConfigError(f"controller {self.name}: a lifespan is a generator: `yield` once it is ready")
        if self.lifespan_function:
            raise ConfigError(f"controller {self.name} already has a lifespan function")
        if not takes(function, 1):
            raise ConfigError(f"controller {self.name}: the lifespan function takes one argument, ctx")
        self.lifespan_function = function
        return function

    def watches(
        self, kind: KindLike[U], *, when: Predicate[U] | None = None
    ) -> Callable[[Mapper[U]], Mapper[U]]:
        """Register a function that gives the keys to run when an object of another kind changes.

        It is called for the object as it was and as it is.
        """
        if inspect.isfunction(kind):
            raise ConfigError(f"controller {self.name}: name the kind to watch: watches(Secret)")
        check_callback(when, f"controller {self.name}: `when`", "old", "new")

        def register(mapper: Mapper[U]) -> Mapper[U]:
            # One that names no key may be there to observe changes.
            check_callback(mapper, f"controller {self.name}: a mapper", "obj", needs_result=False)
            self.mappers.append(Watch(declared(kind), mapper, when))
            return mapper

        return register

    def kinds(self) -> list[Kind[Any]]:
        named = [self.kind, *self.reads, *self.writes, *(watch.kind for watch in self.mappers)]
        return list({kind.id: kind for kind in named}.values())

    def functions(self) -> list[Callable[..., Any]]:
        handlers = [self.reconciler, self.finalizer and self.finalizer[1], self.gone_handler]
        handlers += [self.lifespan_function, *(each.function for each in self.companions)]
        filters = [self.when, self.partition_by, self.shard_key, *(watch.mapper for watch in self.mappers)]
        return [each for each in (*handlers, *filters) if each]

    def permissions(self, options: Options) -> list[Rule]:
        rules = rules_for(self)
        check_verbs(verb for verbs in self.writes.values() for verb in verbs)
        return rules

    def _accompany(self, function: Any, every: float) -> Any:
        name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__), flags=re.ASCII)[:60]
        role = "timer" if every else "daemon"
        self._check(function, None, role)
        if any(each.name == name for each in self.companions):
            raise ConfigError(
                f"controller {self.name} already has a timer or daemon called {name}: rename one"
            )
        self.companions.append(Companion(name, function, every))
        return function

    def _check(self, function: Callable[..., Any], existing: object, role: str) -> None:
        if existing:
            raise ConfigError(f"controller {self.name} already has a {role} function")
        check_handler(function, f"controller {self.name}: the {role} function", "ctx")


def check_controllers(controllers: Sequence[Controller[Any]]) -> None:
    """Raise `ConfigError` unless these can run together."""
    for name, count in Counter(each.name for each in controllers).items():
        if count > 1:
            raise ConfigError(f"two controllers are called {name}: rename one")
    for controller in controllers:
        if not controller.reconciler:
            raise ConfigError(f"controller {controller.name} has no function marked with its .reconcile")

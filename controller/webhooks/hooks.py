"""The definition of one kind's webhooks. It holds no running state, so several managers can serve it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar, overload

from quiesce.controller.callbacks import check_callback
from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.builtin import CustomResourceDefinition
from quiesce.controller.kinds.kind import Kind, KindLike, as_kind, is_cluster_scoped
from quiesce.controller.kinds.objects import AnyObject, Object
from quiesce.controller.kinds.units import parse_duration
from quiesce.controller.manifests.rbac import Rule
from quiesce.controller.runtime.component import Component
from quiesce.controller.runtime.declarations import check_handler, declared, kinds_in
from quiesce.controller.runtime.options import Flag, Options
from quiesce.controller.webhooks.names import CONFIGURATIONS, Names
from quiesce.controller.webhooks.review import Review, SyncReview

T = TypeVar("T", bound=AnyObject)
A = TypeVar("A", bound=AnyObject)
B = TypeVar("B", bound=AnyObject)

Handler: TypeAlias = Callable[[T, Review[T]], Awaitable[None]]
SyncHandler: TypeAlias = Callable[[T, SyncReview[T]], None]
Phase: TypeAlias = Literal["mutate", "validate"]

_READ = ("get", "list", "watch")


def _lifetime(text: str) -> float:
    if not 5 <= (seconds := parse_duration(text)) <= 87_600 * 3600:
        raise ValueError("must be from 5s to 87600h")
    return seconds


LIFETIME = Flag("webhook-cert-lifetime", _lifetime, "8760h", "Of the certificates that Quiesce issues.")


@dataclass(frozen=True)
class Conversion:
    source: Kind[Any]
    function: Callable[[Any], Any]


class Hooks(Component, Generic[T]):
    """`Webhooks` explains the arguments."""

    def __init__(
        self,
        kind: KindLike[T],
        *,
        reads: Iterable[KindLike[Any]] = (),
        identical: Iterable[KindLike[Any]] = (),
        failure_policy: Literal["Fail", "Ignore"] = "Fail",
        timeout: int = 10,
        flags: Iterable[Flag[Any]] = (),
        rules: Iterable[Rule] = (),
    ) -> None:
        self.kind = declared(kind)
        self.name = f"{self.kind.kind.lower()}.{self.kind.group or 'core'}"
        if self.kind.version == "*" or self.kind.scope.fields or self.kind.scope.metadata_only:
            raise self._error("name one version, and narrow it only by labels or namespace")
        if failure_policy not in ("Fail", "Ignore") or timeout not in range(1, 31):
            raise self._error("failure_policy is Fail or Ignore, and timeout a whole number from 1 to 30")
        self.reads = kinds_in("reads", reads)
        self.failure_policy = failure_policy
        self.timeout = timeout
        self.flags = (LIFETIME, *flags)
        self.rules = tuple(rules)
        self.handlers: dict[Phase, dict[str, Callable[..., Any]]] = {}
        """By phase and operation."""
        self.conversions: dict[tuple[str, str], Conversion | None] = {}
        """By the two API versions. `None` stands between identical ones."""
        for other in kinds_in("identical", identical):
            self._add_conversion(other, self.kind, None)
            self._add_conversion(self.kind, other, None)

    @overload
    def mutate(self, function: Handler[T]) -> Handler[T]: ...
    @overload
    def mutate(self, function: SyncHandler[T]) -> SyncHandler[T]: ...
    def mutate(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Register the function that edits an object, in place, before it is created or updated.

        Only what it changes is patched, so fields that its type lacks survive. It must be safe to repeat.
        """
        return self._register(function, "mutate", "CREATE", "UPDATE")

    @overload
    def validate(self, function: Handler[T]) -> Handler[T]: ...
    @overload
    def validate(self, function: SyncHandler[T]) -> SyncHandler[T]: ...
    def validate(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Register the function that judges a create or an update, by `review.invalid` or `Denied`."""
        return self._register(function, "validate", "CREATE", "UPDATE")

    @overload
    def validate_delete(self, function: Handler[T]) -> Handler[T]: ...
    @overload
    def validate_delete(self, function: SyncHandler[T]) -> SyncHandler[T]: ...
    def validate_delete(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Register the function that judges a delete. It is given the stored object."""
        return self._register(function, "validate", "DELETE")

    def converts(
        self, source: KindLike[A], target: KindLike[B]
    ) -> Callable[[Callable[[A], B]], Callable[[A], B]]:
        """Register a plain function from one version to another. One of the two is that of `kind`.

        Of the result's metadata, only labels and annotations count. Other pairs convert by way of `kind`.
        """

        def register(function: Callable[[A], B]) -> Callable[[A], B]:
            check_callback(function, f"the webhooks of {self.kind.kind}: a conversion", "obj")
            self._add_conversion(as_kind(source), as_kind(target), Conversion(as_kind(source), function))
            return function

        return register

    def path(self, phase: Phase) -> str:
        """Where controller-runtime would serve it."""
        return f"/{phase}-{self.kind.group.replace('.', '-')}-{self.kind.version}-{self.kind.kind.lower()}"

    @property
    def crd_name(self) -> str:
        return f"{self.kind.plural}.{self.kind.group}"

    def check(self) -> None:
        """Raise `ConfigError` if the definition is incomplete."""
        if not self.handlers and not self.conversions:
            raise self._error("no function is marked with .validate, .validate_delete, .mutate or .converts")
        for source, target in self.conversions:
            if (target, source) not in self.conversions:
                raise self._error(f"{source} converts to {target}, but nothing converts it back")

    def kinds(self) -> list[Kind[Any]]:
        return [self.kind, *self.reads]

    def permissions(self, options: Options) -> list[Rule]:
        rules = [Rule(k.group, k.plural, _READ, cluster_scoped=is_cluster_scoped(k)) for k in self.reads]
        rules.append(Rule("", "pods", _READ, own_namespace=True))
        rules.append(Rule("", "pods/status", ("patch",), own_namespace=True))  # for the Services' labels
        if not options.webhook_cert_dir:
            names, keep = Names.of(options), (*_READ, "patch")
            rules.append(Rule("", "secrets", ("create",), own_namespace=True))  # RBAC cannot name these
            rules.append(Rule("", "secrets", keep, (names.secret,), own_namespace=True))
            rules += [Rule(k.group, k.plural, keep, (name,), True) for k, name in self.trusting(names)]
        return [*self.rules, *rules]

    def amend_crd(self, crd: dict[str, Any], options: Options) -> None:
        if self.conversions and crd["metadata"]["name"] == self.crd_name:
            crd["spec"]["conversion"] = Names.of(options).conversion()

    def trusting(self, names: Names) -> list[tuple[Kind[Object], str]]:
        """The kind and name of each object that holds a `caBundle` for these hooks."""
        configurations = [(CONFIGURATIONS[phase], names.configuration) for phase in self.handlers]
        return (
            [*configurations, (CustomResourceDefinition, self.crd_name)]
            if self.conversions
            else configurations
        )

    def functions(self) -> list[Callable[..., Any]]:
        handlers = [each for by_operation in self.handlers.values() for each in by_operation.values()]
        return [*handlers, *(each.function for each in self.conversions.values() if each)]

    def _register(self, function: Callable[..., Any], phase: Phase, *operations: str) -> Callable[..., Any]:
        check_handler(function, f"the webhooks of {self.kind.kind}: a {phase} function", "review")
        handlers = self.handlers.setdefault(phase, {})
        if operations[0] in handlers:
            raise self._error(f"there is already a {phase} function for {' and '.join(operations)}")
        handlers |= dict.fromkeys(operations, function)
        return function

    def _add_conversion(self, source: Kind[Any], target: Kind[Any], conversion: Conversion | None) -> None:
        pair = source.api_version, target.api_version
        related = all(
            (each.group, each.kind) == (self.kind.group, self.kind.kind) for each in (source, target)
        )
        if not related or pair.count(self.kind.api_version) != 1:
            raise self._error(f"convert between {self.kind.version} and another version of the same kind")
        if pair in self.conversions:
            raise self._error(f"{source.version} already converts to {target.version}")
        self.conversions[pair] = conversion

    def _error(self, problem: str) -> ConfigError:
        return ConfigError(f"the webhooks of {self.kind.kind}: {problem}")


def webhooks_among(components: Iterable[object]) -> list[Hooks[Any]]:
    """The complete and distinct webhooks among some components, in a stable order."""
    found: dict[str, Hooks[Any]] = {}
    for each in components:
        if isinstance(each, Hooks):
            each.check()
            if found.setdefault(each.name, each) is not each:
                raise ConfigError(f"{each.kind.kind} has two Webhooks: put the handlers on one")
    return [found[name] for name in sorted(found)]

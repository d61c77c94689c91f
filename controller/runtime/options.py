"""How a manager runs: the flags of `quiesce run`, and the flags that controllers add."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, cast

from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.objects import is_object_name
from quiesce.controller.kinds.selectors import Selector, as_selector
from quiesce.controller.text import strings

V = TypeVar("V")

MAX_NAME = 52
"""Of an operator. It leaves room for `-conversion` in a Service's name."""
DEFAULT_NAME = "quiesce"


def check_name(what: str, name: str, *, dots: bool = False) -> None:
    limit = 100 if dots else 63
    if len(name) > limit or not is_object_name(name) or ("." in name and not dots):
        allowed = f"lower-case letters, digits{', dots' * dots} and hyphens"
        raise ConfigError(f"{what} {name!r} is not a valid name: use up to {limit} {allowed}")


def parse_address(address: str) -> tuple[str | None, int] | None:
    """The host and port in `host:port` or `:port`, or `None` for `0`, which turns a listener off."""
    if address == "0":
        return None
    host, colon, port = address.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ConfigError(f"{address!r} is not a bind address: write :8080, 127.0.0.1:8080, or 0 for none")
    return host.strip("[]") or None, int(port)


@dataclass(frozen=True)
class Options:
    """Each field is the flag of the same name. Here, listeners are off unless given an address, but for `why`'s."""

    kubeconfig: str | os.PathLike[str] | None = None
    context: str | None = None
    namespaces: Sequence[str] = ()
    """Watch namespaced kinds only here. Empty means everywhere."""
    workers: int = 8
    """For each controller that does not set its own number."""
    shard_key: str = ""
    leader_election_id: str = ""
    """Replicas with the same id are one operator. With none, they tell each other apart by themselves."""
    operator_name: str = DEFAULT_NAME
    """With no id, it names the account and the webhooks' objects. The commands derive it from the first file."""
    leader_election_namespace: str = ""
    """By default the Pod's namespace, or that of the kubeconfig's context."""
    lease_duration: float = 15.0
    stuck_after: float = 60.0
    """Seconds for which one call may block the event loop, before the replica gives up its Lease."""
    watch_timeout: float = 90.0
    """Seconds of silence after which a watch counts as broken."""
    metrics_bind_address: str = "0"
    health_probe_bind_address: str = "0"
    webhook_bind_address: str = "0"
    webhook_cert_dir: str = ""
    flags: Mapping[str, str] = field(default_factory=dict)
    """Values for controllers' own flags, by name."""
    namespace_selector: str = ""
    """Watch namespaced kinds only in the namespaces whose labels match, as those come and go."""
    why_bind_address: str = "127.0.0.1:0"

    def __post_init__(self) -> None:
        object.__setattr__(self, "namespaces", strings(self.namespaces or None))
        check_name("--leader-election-id", self.ring, dots=True)
        check_name("--operator-name", self.operator_name)
        for namespace in (*self.namespaces, self.leader_election_namespace or "default"):
            check_name("the namespace", namespace)
        for address in (self.metrics_bind_address, self.health_probe_bind_address, self.webhook_bind_address):
            parse_address(address)
        if (why := parse_address(self.why_bind_address)) and why[0] != "127.0.0.1":
            raise ConfigError("--why-bind-address must be on loopback: write 127.0.0.1:PORT, or 0 for none")
        try:
            if self.selector and self.namespaces:
                raise ConfigError("pass --namespace or --namespace-selector, not both")
        except ValueError as error:
            raise ConfigError(f"--namespace-selector: {error}") from None
        if not 1 <= self.workers <= 10_000:
            raise ConfigError("--workers must be from 1 to 10000")
        if not 1 <= self.lease_duration <= 3600:
            raise ConfigError("--lease-duration must be from 1s to 1h")
        if min(self.stuck_after, self.watch_timeout) < 1:
            raise ConfigError("--stuck-after and --watch-timeout must be at least 1s")

    @cached_property
    def selector(self) -> Selector:
        """Of namespaces."""
        return as_selector(self.namespace_selector)

    @property
    def ring(self) -> str:
        """The name of the leader's Lease, under the empty shard key."""
        return self.leader_election_id or DEFAULT_NAME


@dataclass(frozen=True, eq=False)
class Flag(Generic[V]):
    """A controller's own setting: `--NAME VALUE`, or the variable `QUIESCE_NAME`. Read it with `ctx.flag`."""

    name: str
    parse: Callable[[str], V]
    default: str
    help: str = ""

    def value(self, options: Options) -> V:
        variable = f"QUIESCE_{self.name.upper().replace('-', '_')}"
        try:
            return self.parse(options.flags.get(self.name, os.environ.get(variable, self.default)))
        except ValueError as error:
            raise ConfigError(f"--{self.name}: {error}") from None


class FlagValues(dict[Flag[Any], Any]):
    @classmethod
    def read(cls, flags: Iterable[Flag[Any]], options: Options) -> Self:
        values = cls({flag: flag.value(options) for flag in flags})
        if unknown := options.flags.keys() - {flag.name for flag in values}:
            known = ", ".join(sorted({f"--{flag.name}" for flag in values})) or "none"
            raise ConfigError(
                f"unknown flag --{min(unknown)}: see `quiesce run --help`; the controllers add {known}"
            )
        return values

    def of(self, flag: Flag[V]) -> V:
        if flag not in self:
            raise ConfigError(f"--{flag.name} is not declared: add it to `flags`")
        return cast(V, self[flag])

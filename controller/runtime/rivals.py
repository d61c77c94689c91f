"""Another program that does a controller's job, and the signs by which it is known to be at work."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.builtin import Deployment, Lease
from quiesce.controller.kinds.kind import KindLike, as_kind, is_cluster_scoped
from quiesce.controller.kinds.objects import Object
from quiesce.controller.manifests.rbac import Rule
from quiesce.controller.runtime.options import Flag, Options
from quiesce.controller.text import strings

_SIGNS = ("leases", "deployments", "writes")


def _signs(text: str) -> frozenset[str]:
    chosen = frozenset(text.replace(",", " ").split())
    if chosen != {"none"} and not (chosen and chosen <= set(_SIGNS)):
        raise ValueError(f"choose from {', '.join(_SIGNS)}; or none")
    return chosen


SIGNS = Flag("rival-signs", _signs, ",".join(_SIGNS), "The signs of a rival that hold a controller back.")


class Rival:
    """While it is at work, a controller that names it runs nothing. That starts by itself once it has gone.

    :param name: What the log and `/readyz` call it.
    :param leases: Names of Leases that it renews, in any namespace. One counts until twice its duration has
        passed since a manager other than ours renewed it.
    :param deployments: Names of its Deployments, in any namespace. One counts while it has Pods, unless this
        replica is one of them.
    :param field_manager: The name under which it writes.
    :param writes: For each kind, fields that only it writes under that name, such as `status.ready`. Many
        programs are called `manager`.
    :param quiet_after: Seconds for which such a write counts.
    :param when: Whether a Lease, a Deployment or a written object concerns this replica. By default all do.
    """

    def __init__(
        self,
        name: str,
        *,
        leases: Iterable[str] = (),
        deployments: Iterable[str] = (),
        field_manager: str = "",
        writes: Mapping[KindLike[Any], Sequence[str]] | None = None,
        quiet_after: float = 120.0,
        when: Callable[[Object, Options], bool] | None = None,
    ) -> None:
        if bool(field_manager) != bool(writes):
            raise ConfigError(f"rival {name}: field_manager and writes go together")
        self.name = name
        self.leases = strings(leases)
        self.deployments = strings(deployments)
        self.field_manager = field_manager
        self.writes = {as_kind(kind): strings(paths) for kind, paths in (writes or {}).items()}
        self.quiet_after = quiet_after
        self.when = when

    def permissions(self) -> list[Rule]:
        named = [
            Rule(kind.group, kind.plural, ("list", "watch"), names, cluster_scoped=True)
            for kind, names in ((Lease, self.leases), (Deployment, self.deployments))
            if names
        ]
        return named + [
            Rule(kind.group, kind.plural, ("list", "watch"), cluster_scoped=is_cluster_scoped(kind))
            for kind in self.writes
        ]

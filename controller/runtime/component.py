"""What `quiesce run` can run: controllers, and services such as webhooks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from anyio.abc import TaskStatus

from quiesce.controller.kinds.kind import Kind
from quiesce.controller.runtime.options import Flag, Options

if TYPE_CHECKING:
    from quiesce.controller.runtime.manager import Manager


@dataclass(frozen=True)
class Rule:
    """A permission, for `quiesce rbac`. `resource` is a plural, such as `pods` or `pods/status`."""

    group: str
    resource: str
    verbs: tuple[str, ...]
    names: tuple[str, ...] = ()
    cluster_scoped: bool = False
    own_namespace: bool = False
    """Needed only in the namespace where the replicas run."""


class Component:
    name: str
    flags: Sequence[Flag[Any]] = ()

    def kinds(self) -> Sequence[Kind[Any]]:
        """The kinds that it works with. `quiesce crds` prints those that are typed resources."""
        return ()

    def permissions(self, options: Options) -> Sequence[Rule]:
        return ()

    def amend_crd(self, crd: dict[str, Any], options: Options) -> None:
        """Edit a generated CRD, for instance to name a conversion webhook."""


class Service(Component):
    """Runs on every replica, from before the caches fill until the controllers have stopped."""

    @classmethod
    async def serve(
        cls, services: Sequence[Self], manager: "Manager", *, task_status: TaskStatus[None]
    ) -> None:
        """Run all of a manager's services of this class. Call `task_status.started()` once they serve."""
        raise NotImplementedError

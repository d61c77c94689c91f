"""What `quiesce run` finds in a file, and the manifest commands ask of it."""

from collections.abc import Callable, Sequence
from typing import Any

from quiesce.controller.kinds.kind import Kind
from quiesce.controller.manifests.rbac import Rule
from quiesce.controller.runtime.options import Flag, Options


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

    def functions(self) -> Sequence[Callable[..., Any]]:
        """The user's functions that it calls."""
        return ()

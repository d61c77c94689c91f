"""Counts one controller's writes by outcome, and names the field when a write only churns."""

from typing import Any, get_args

from quiesce.controller.kinds.kind import Kind
from quiesce.controller.logs import log
from quiesce.controller.writes.classify import Outcome
from quiesce.controller.writes.compare import parse_paths
from quiesce.controller.writes.rewrites import Path
from quiesce.metrics import Registry, Value
from quiesce.metrics import definitions as metrics

_CURES = {
    "reordered": "sort the list, or name it in the controller's `sets`",
    "timestamp": "move a timestamp only when what it dates has changed",
}
_MAX_LOGGED = 1000


class WriteCounter:
    def __init__(self, controller: str, registry: Registry) -> None:
        self.controller = controller
        self._registry = registry
        self._cells: dict[str, dict[Outcome, Value]] = {}
        self._logged: set[tuple[str, Outcome, frozenset[Path]]] = set()

    def cells(self, kind: str) -> dict[Outcome, Value]:
        """All outcomes start at zero together, so that `rate()` sees the first of each."""
        if kind not in self._cells:
            self._cells[kind] = {
                outcome: self._registry.series(metrics.WRITES, self.controller, kind, outcome)
                for outcome in get_args(Outcome)
            }
        return self._cells[kind]

    def count(self, kind: Kind[Any], outcome: Outcome, key: str = "", path: str = "") -> None:
        (self._cells.get(kind.kind) or self.cells(kind.kind))[outcome].value += 1
        if outcome in _CURES and len(self._logged) < _MAX_LOGGED:
            cause = (kind.kind, outcome, parse_paths([path]))
            if cause not in self._logged:
                self._logged.add(cause)
                log.warning(
                    "write changed nothing of substance",
                    controller=self.controller,
                    kind=kind.kind,
                    key=key,
                    outcome=outcome,
                    path=path,
                    cure=_CURES[outcome],
                )

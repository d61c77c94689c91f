"""The objects of one namespace that a definition without a name describes."""

from quiesce.controller import Object, Selector
from quiesce.controller.reconcilers.policy import outcomes as are
from quiesce.controller.reconcilers.policy.check import Check
from quiesce.controller.reconcilers.policy.compare import selects
from quiesce.controller.reconcilers.policy.outcomes import Result
from quiesce.controller.reconcilers.policy.reads import Key


class Search:
    """Lists once, and from then on compares only the objects that change."""

    def __init__(self, definition: Object) -> None:
        self.definition = definition
        self.matching: set[str] = set()
        self._others: set[str] = set()
        self._names: tuple[str, ...] | None = None

    async def update(self, check: Check, changed: set[Key] | None) -> None:
        view, resource, namespace = check.view, check.resource, self.definition.namespace
        found: dict[str, Object | None]
        if changed is None:
            found = {obj.name: obj for obj in await view.list(resource, namespace, Selector())}
        else:
            await view.cluster.follow(resource, namespace, Selector())
            found = {
                name: await view.get(resource, place, name) for place, name in changed if place == namespace
            }
        for name, live in found.items():
            matches = live is not None and selects(self.definition, live, exact=check.template.exact)
            if matches != (name in self.matching):
                self._names = None
            self.matching.discard(name)
            self._others.discard(name)
            if live is not None:
                (self.matching if matches else self._others).add(name)
            await check.run.give_way()

    def result(self, *, forbidden: bool) -> Result:
        if self._names is None:
            self._names = tuple(sorted(self.matching))
        if self.matching:
            outcome = are.PRESENT if forbidden else are.AS_EXPECTED
        else:
            outcome = are.ABSENT if forbidden else are.MISMATCH if self._others else are.NOT_FOUND
        return Result(self.definition.namespace, self._names, outcome)

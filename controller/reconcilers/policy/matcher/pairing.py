"""Maximum bipartite matching between the items of two lists.

Edges cost a deep comparison each, so they are tested only when a search reaches them, and at most once.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import reduce
from operator import and_
from typing import Any

from quiesce.controller.reconcilers.policy.matcher.values import meaning


class Edges:
    """The live items that one wanted item may pair with: those `candidates` that pass `test`."""

    __slots__ = ("_candidates", "_test", "_tested", "untried")

    def __init__(self, candidates: Collection[int], test: Callable[[int], bool]) -> None:
        self._candidates = candidates
        self._test = test
        self._tested: dict[int, bool] = {}
        # A taken item stays taken, so the search for a free one never has to look back.
        self.untried = iter(candidates)

    def reaches(self, live: int) -> bool:
        if (known := self._tested.get(live)) is None:
            known = self._tested[live] = self._test(live)
        return known

    def __iter__(self) -> Iterator[int]:
        return iter(self._candidates)


class Pairing:
    """A one-to-one pairing that grows by augmenting paths: a paired item may move, but stays paired."""

    def __init__(self) -> None:
        self.edges: dict[int, Edges] = {}
        self.partner: dict[int, int] = {}
        """The live item of each paired wanted item."""
        self._owner: dict[int, int] = {}

    def extend(self, edges: dict[int, Edges], *, all_or_none: bool = False) -> bool:
        """Pair as many of these wanted items as can be, and say if that was all of them."""
        self.edges |= edges
        contested = [wanted for wanted in edges if wanted not in self.partner and not self._take_free(wanted)]
        complete = True
        dead_ends: set[int] = set()
        for wanted in contested:
            if not self._augment(wanted, dead_ends):
                complete = False
                if all_or_none:
                    break
        return complete

    def _take_free(self, wanted: int) -> bool:
        edges = self.edges[wanted]
        for live in edges.untried:
            if live not in self._owner and edges.reaches(live):
                self.partner[wanted], self._owner[live] = live, wanted
                return True
        return False

    def _augment(self, start: int, dead_ends: set[int]) -> bool:
        """Search breadth first for a chain of owners that can each move along by one."""
        claimant: dict[int, int] = {}
        queue = deque([start])
        while queue:
            wanted = queue.popleft()
            edges = self.edges[wanted]
            vacated = self.partner.get(wanted)
            if self._take_free(wanted):
                while vacated is not None:
                    live, wanted = vacated, claimant[vacated]
                    vacated = self.partner.get(wanted)
                    self.partner[wanted], self._owner[live] = live, wanted
                return True
            for live in edges:
                if (
                    live in self._owner
                    and live not in claimant
                    and live not in dead_ends
                    and edges.reaches(live)
                ):
                    claimant[live] = wanted
                    queue.append(self._owner[live])
        dead_ends.update(claimant)
        return False


class Index:
    """Narrows a long list to the items that hold every scalar of a wanted item. Built field by field."""

    def __init__(self, live: list[Any]) -> None:
        self._live = live
        self._having: defaultdict[str | None, list[int]] = defaultdict(list)
        for position, item in enumerate(live):
            for key in item if isinstance(item, dict) else [None]:
                self._having[key].append(position)
        self._fields: dict[str | None, dict[Hashable, set[int]]] = {}

    def candidates(self, wanted: Any) -> Collection[int]:
        found: list[set[int]] = []
        for key, value in wanted.items() if isinstance(wanted, dict) else [(None, wanted)]:
            holders = self._fields[key] if key in self._fields else self._build(key)
            for leaf in _leaves(value, "", key or "", ""):
                if len(holders[leaf]) <= 1:
                    return holders[leaf]
                found.append(holders[leaf])
        # The smallest first, since an intersection costs as much as its smaller side.
        return reduce(and_, sorted(found, key=len)) if found else range(len(self._live))

    def _build(self, key: str | None) -> dict[Hashable, set[int]]:
        holders = self._fields[key] = defaultdict(set)
        for position in self._having[key]:
            value = self._live[position] if key is None else self._live[position][key]
            for leaf in _leaves(value, "", key or "", "", zeros=True):
                holders[leaf].add(position)
        return holders


def _leaves(value: Any, parent: str, key: str, path: str, *, zeros: bool = False) -> list[Hashable]:
    """The scalars in `value`, by path. A wanted zero may match an absent field, so it narrows nothing."""
    if isinstance(value, dict):
        return [
            leaf
            for name, item in value.items()
            for leaf in _leaves(item, key, name, path + name, zeros=zeros)
        ]
    if isinstance(value, list):
        leaves: list[Hashable] = []
        for item in value:
            if type(item) is str:
                leaves.append((path, item))
            else:
                leaves += _leaves(item, "", "", path, zeros=zeros)
        return leaves
    return [(path, meaning(value, parent, key))] if value or zeros else []

"""Sets of integers, held as intervals: the cost follows the number of gaps, not of members."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import filterfalse, pairwise
from operator import itemgetter
from typing import TypeAlias

from sortedcontainers import SortedList

Span: TypeAlias = tuple[int, int]
"""The first and the last of some consecutive integers."""

_FIRST, _LAST = itemgetter(0), itemgetter(1)


def overlap(a: Span, b: Span) -> bool:
    return a[0] <= b[1] and b[0] <= a[1]


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same integers in the fewest spans, in rising order."""
    result: list[Span] = []
    end = None
    for span in sorted(spans):
        if end is None or span[0] > end + 1:
            result.append(span)
            end = span[1]
        elif span[1] > end:
            end = span[1]
            result[-1] = result[-1][0], end
    return result


def intersection(a: list[Span], b: list[Span]) -> list[Span]:
    """The integers in both of two `merged` lists. It takes a step for each span of the shorter."""
    few, many = (a, b) if len(a) < len(b) else (b, a)
    result: list[Span] = []
    for first, last in few:
        start = bisect_left(many, first, key=_LAST)
        if met := many[start : bisect_right(many, last, start, key=_FIRST)]:
            met[0] = max(first, met[0][0]), met[0][1]
            met[-1] = met[-1][0], min(last, met[-1][1])
            result += met
    return result


def difference(spans: list[Span], holes: list[Span]) -> list[Span]:
    """The integers in the first of two `merged` lists that are not in the second."""
    same = set(spans).intersection(holes)  # two versions of a pool share most of theirs
    if same:
        spans, holes = [*filterfalse(same.__contains__, spans)], [*filterfalse(same.__contains__, holes)]
    if not (spans and holes):
        return spans
    gaps = [(before[1] + 1, after[0] - 1) for before, after in pairwise(holes)]
    if spans[0][0] < holes[0][0]:
        gaps.insert(0, (spans[0][0], holes[0][0] - 1))
    if holes[-1][1] < spans[-1][1]:
        gaps.append((holes[-1][1] + 1, spans[-1][1]))
    return intersection(spans, gaps)


class IntervalSet:
    """The integers in `spans` but not in `without`. A change costs O(log n) for each span that it meets."""

    def __init__(self, spans: Iterable[Span] = (), without: Iterable[Span] = ()) -> None:
        self.spans = SortedList(difference(merged(spans), merged(without)))
        """They neither overlap nor touch."""
        self.size = sum(map(_LAST, self.spans)) - sum(map(_FIRST, self.spans)) + len(self.spans)

    def __iter__(self) -> Iterator[int]:
        for first, last in self.spans:
            yield from range(first, last + 1)

    def __contains__(self, number: int) -> bool:
        return bool(self._meeting(number, number))

    def add(self, first: int, last: int) -> None:
        for span in self._meeting(first - 1, last + 1):
            self._drop(span)
            first, last = min(first, span[0]), max(last, span[1])
        self._put(first, last)

    def remove(self, first: int, last: int) -> None:
        for span in self._meeting(first, last):
            self._drop(span)
            self._put(span[0], first - 1)
            self._put(last + 1, span[1])

    def _meeting(self, first: int, last: int) -> list[Span]:
        found = []
        for span in self.spans.irange(maximum=(last + 1, last), reverse=True):  # those that start by `last`
            if span[1] < first:
                break
            found.append(span)
        return found

    def _put(self, first: int, last: int) -> None:
        if first <= last:
            self.spans.add((first, last))
            self.size += last - first + 1

    def _drop(self, span: Span) -> None:
        self.spans.remove(span)
        self.size -= span[1] - span[0] + 1

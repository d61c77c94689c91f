from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller.reconcilers.ipam.intervals import IntervalSet, difference, intersection, merged

span = st.tuples(st.integers(0, 40), st.integers(0, 6)).map(lambda pair: (pair[0], sum(pair)))


def members(*spans):
    return {number for first, last in spans for number in range(first, last + 1)}


@given(st.lists(span), st.lists(span), st.lists(st.tuples(st.booleans(), span)))
def test_it_behaves_as_a_set_and_stays_in_the_fewest_spans(spans, holes, edits):
    intervals, model = IntervalSet(spans, holes), members(*spans) - members(*holes)
    for adding, edit in [(False, (99, 99)), *edits]:
        (intervals.add if adding else intervals.remove)(*edit)
        model = model | members(edit) if adding else model - members(edit)
        assert (list(intervals), intervals.size) == (sorted(model), len(model))
        assert {number for number in range(-1, 50) if number in intervals} == model
        assert all(a[1] + 1 < b[0] for a, b in pairwise(intervals.spans))


@given(st.lists(span), st.lists(span), st.lists(span))
def test_lists_of_spans_intersect_and_subtract_as_sets_do(left, right, both):
    a, b = merged(left + both), merged(right + both)
    assert intersection(a, b) == merged((n, n) for n in members(*a) & members(*b))
    assert difference(a, b) == merged((n, n) for n in members(*a) - members(*b))


def test_a_huge_range_is_one_span():
    intervals = IntervalSet([(0, 2**64 - 1)])
    intervals.remove(0, 0)
    assert (len(intervals.spans), intervals.size, next(iter(intervals))) == (1, 2**64 - 1, 1)

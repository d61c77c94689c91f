from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller import Requirement, Selector
from quiesce.controller.cache.queries import Queries
from quiesce.controller.cache.tracking import Reads
from quiesce.controller.kinds import wire

names, values = st.sampled_from("ab"), st.sampled_from(["x", "y", ""])
requirements = st.builds(
    Requirement,
    names,
    st.sampled_from(["In", "In", "NotIn"]),
    st.lists(values, min_size=1, max_size=2).map(tuple),
) | st.builds(Requirement, names, st.sampled_from(["Exists", "DoesNotExist"]))
reads = st.tuples(
    st.sampled_from(["", "m", "n"]), st.lists(requirements, max_size=3).map(tuple).map(Selector)
)
changes = st.tuples(st.sampled_from(["m/1", "m/2", "n/1", "n/2"]), st.none() | st.dictionaries(names, values))


def raw(labels):
    return None if labels is None else wire.encode({"metadata": {"labels": labels}})


def notify(touched):
    for tracker, selector in touched:
        tracker.notify(selector)


def picks(read, key, labels):
    return labels is not None and key.startswith(read[0]) and read[1].matches(labels)


@given(st.lists(reads | changes, min_size=10, max_size=40))
def test_a_read_gives_what_matches_and_is_woken_by_just_the_changes_that_touch_it(steps):
    items, labels, made, woken = {}, {}, set(), set()
    queries = Queries(items)
    for first, second in steps:
        if isinstance(second, Selector):
            made.add(read := (first, second))
            Reads(read, lambda name, _: woken.add(name)).subscribe(queries.tracker(*read), second)
            assert queries.select(*read) == sorted(key for key in labels if picks(read, key, labels[key]))
        elif (before := labels.get(first)) is not None or second is not None:
            old, labels[first] = items.pop(first, None), second
            if second is not None:
                items[first] = raw(second)
            woken.clear()
            notify(queries.update(first, old, raw(second)))
            assert woken == {
                read for read in made if picks(read, first, before) or picks(read, first, second)
            }


def test_neither_a_read_nor_a_change_looks_at_the_objects_of_other_instances(monkeypatch):
    items = {f"n/{number}": raw({"app": "web", "instance": str(number // 2)}) for number in range(1000)}
    queries, woken, looks = Queries(items), [], []
    selectors = [Selector.parse(f"app=web,instance={number}") for number in range(500)]
    for selector in selectors:
        Reads(str(selector), lambda name, _: woken.append(name)).subscribe(
            queries.tracker("n", selector), selector
        )
    queries.select("n", selectors[0])
    meta_of, matches = wire.meta_of, Selector.matches
    monkeypatch.setattr(wire, "meta_of", lambda raw: looks.append(raw) or meta_of(raw))
    monkeypatch.setattr(Selector, "matches", lambda self, labels: looks.append(self) or matches(self, labels))
    assert queries.select("n", selectors[7]) == ["n/14", "n/15"]
    notify(queries.update("n/14", items["n/14"], items["n/14"]))
    assert woken == ["app in (web),instance in (7)"] and len(looks) < 5


def test_selectors_that_nobody_reads_any_more_are_forgotten():
    queries, reader = Queries({}), Reads("key", print)
    for number in range(1000):
        reader.unsubscribe()
        selector = Selector.parse(f"owner={number}")
        reader.subscribe(queries.tracker("", selector), selector)
    assert len(queries.readers) < 100 and sum(len(each.listeners) for each in queries.readers.values()) == 1

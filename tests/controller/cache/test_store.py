import json
import time

from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce.controller.cache.store import Store


def raw(uid, version):
    return json.dumps({"metadata": {"name": "a", "uid": str(uid), "resourceVersion": str(version)}}).encode()


STEPS = ["our write", "our delete", "their write", "their delete", "event", "event", "begin list", "end list"]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(STEPS), max_size=25))
def test_the_view_never_goes_back_and_ends_where_the_server_is(steps):
    store, history, delivered, listing = Store(), [(None, None)], 0, None  # history[version] is (uid, bytes)
    floor = 0

    def deliver():
        nonlocal delivered
        delivered += 1
        uid, held = history[delivered]
        store.watched("a", raw(uid, delivered), str(delivered), deleted=held is None)

    def end_list():
        nonlocal delivered, listing
        (delivered, started), listing = listing, None
        held = history[delivered][1]
        store.listed({"a": held} if held else {}, "", delivered, started)

    for step in steps:
        version, (uid, held) = len(history), history[-1]
        if step.endswith("write"):
            uid = uid if held else version
            history.append((uid, raw(uid, version)))
            if step.startswith("our"):
                store.written("a", history[-1][1], version)
                floor = version
        elif step.endswith("delete") and held:
            history.append((uid, None))
            if step.startswith("our"):
                store.written("a", None, version - 1, str(uid))
                floor = version
        elif step == "event" and not listing and delivered < version - 1:
            deliver()
        elif step == "begin list":
            listing = version - 1, time.monotonic()
        elif step == "end list" and listing:
            end_list()
        floor = next(v for v in range(floor, len(history)) if history[v][1] == store.items.get("a"))
    if listing:
        end_list()
    while delivered < len(history) - 1:
        deliver()
    assert store.items.get("a") == history[-1][1]


def test_a_namesake_in_a_list_is_a_delete_and_then_an_add():
    store, seen = Store(), []
    store.watched("a", raw(1, 1), "1", False)
    store.observers.append(lambda _, old, new: seen.append((old, new)))
    store.listed({"a": raw(2, 5)}, "", 5, time.monotonic())
    assert seen == [(raw(1, 1), None), (None, raw(2, 5))]

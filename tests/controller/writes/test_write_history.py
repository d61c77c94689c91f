"""Several writes to one object in one reconcile follow each other: none of them undoes a rival's."""

import pytest

from quiesce.controller.cache.tracking import Change
from quiesce.controller.writes.classify import Difference
from quiesce.controller.writes.journal import Journal, Landed
from quiesce.controller.writes.runaway import Chains, WriteHistory


def write(verb="edit", old=None, new=None):
    edits = [Difference("changed", ("data", "phase"), old, new)] if verb == "edit" else []
    return Landed(Change("ConfigMap.", "ns/child", "1"), verb, edits, [])


def is_slowed(writes):
    """After 40 reconciles in 20 s, each for a change by a user."""
    history, chains = WriteHistory(("Widget.example.com", "ns/a")), Chains()
    for turn in range(40):
        news = [Change("Widget.example.com", "ns/a", str(turn))]
        history.settle(Journal(landed=writes), news, False, turn / 2, turn / 2, chains)
    return bool(history.culprit)


@pytest.mark.parametrize(
    "writes",
    [
        [write(old="done", new="working"), write(old="working", new="done")],
        [write("delete"), write("create")],
        [write("create"), write("delete")],
    ],
    ids=["two-phases", "replace", "temporary"],
)
def test_a_reconcile_that_writes_one_object_twice_is_not_slowed(writes):
    assert not is_slowed(writes)


def test_it_is_slowed_if_the_first_write_undoes_a_rivals():
    assert is_slowed([write(old="theirs", new="working"), write(old="working", new="done")])

from contextlib import suppress

import anyio
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller import Changes, ConfigMap
from quiesce.controller.reconcilers.classifier.catalog import Query
from quiesce.controller.reconcilers.classifier.resources import ResourceSelector
from quiesce.controller.reconcilers.classifier.scripts.jobs import Answer, ScriptError
from quiesce.controller.reconcilers.classifier.selection import Selection


class Followed:
    """A selection whose script answers with each object's own `result` field."""

    def __init__(self):
        query = Query.of(ResourceSelector("", "v1", "ConfigMap", evaluate="..."), aggregated=False)
        self.selection = Selection(query, keep_objects=True)
        self.objects, self.tested, self.version = {}, [], 0
        self.during_a_job = lambda: None

    def put(self, name, result):
        self.version += 1
        if result is None:
            self.objects.pop(name, None)
            return Changes([], [name], reset=False)
        self.objects[name] = ConfigMap.new(
            name, metadata={"resourceVersion": str(self.version)}, result=result
        )
        return Changes([self.objects[name]], [], reset=False)

    def relist(self):
        return Changes(list(self.objects.values()), [], reset=True)

    async def run(self, job):
        self.during_a_job()
        objects = [msgspec.json.decode(each) for each in job.objects[:70]]  # Its turn ends there.
        self.tested += [each["metadata"]["name"] for each in objects]
        return Answer(matches=[each["result"] for each in objects])

    async def settle(self):
        self.selection.commit()
        await self.selection.test(self.run)
        return set(self.selection.selected)


async def test_a_relist_tests_only_what_changed_meanwhile():
    followed = Followed()
    for number in range(500):
        followed.selection.receive(followed.put(str(number), True))
    assert len(await followed.settle()) == 500
    assert not followed.selection.receive(followed.relist())

    followed.put("1", False), followed.put("2", None), followed.tested.clear()
    assert followed.selection.receive(followed.relist())
    assert (len(await followed.settle()), followed.tested) == (498, ["1"])


async def test_a_script_that_compiles_is_not_tried_again_where_there_is_no_object():
    first = Followed()
    second = Selection(first.selection.query, keep_objects=True)
    assert second.needs_script
    await first.settle()
    assert not second.needs_script
    second.receive(first.put("a", True))
    assert second.needs_script


async def test_changes_during_a_slow_script_wait_for_the_next_pass():
    followed = Followed()
    followed.selection.receive(followed.put("old", True))
    replacement = [followed.put("new", True), followed.put("old", None)]
    followed.during_a_job = lambda: [followed.selection.receive(each) for each in replacement]
    assert await followed.settle() == {"old"}
    assert await followed.settle() == {"new"}


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from([True, False, "error", None]), st.integers(0, 3))
    )
)
def test_any_history_gives_what_the_present_objects_give(history):
    async def play():
        followed = Followed()
        for name, result, delivery in history:
            changes = followed.put(name, result)
            followed.selection.receive(followed.relist() if delivery == 0 else changes)
            if delivery == 1:
                with suppress(ScriptError):
                    await followed.settle()
        results = {name: each["result"] for name, each in followed.objects.items()}
        if failing := sorted(name for name in results if results[name] == "error"):
            with pytest.raises(ScriptError, match=f"on ConfigMap {failing[0]}"):
                await followed.settle()
        else:
            assert await followed.settle() == {name for name in results if results[name]}

    anyio.run(play)

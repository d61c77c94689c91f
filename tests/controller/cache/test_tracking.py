import random

import pytest

from quiesce.controller.cache.tracking import Reads, Tracker


@pytest.mark.parametrize("seed", range(10))
def test_a_topic_wakes_just_those_that_have_read_it_and_each_once(seed):
    rng, woken, trackers = random.Random(seed), [], [Tracker(), Tracker()]
    readers = [Reads(name, lambda name, _: woken.append(name)) for name in range(4)]
    model = {each: set() for each in readers}
    for _ in range(300):
        reads, heir = rng.sample(readers, 2)
        tracker, topic = rng.choice(trackers), rng.choice([None, "a", ("b", 1)])
        if (step := rng.random()) < 0.7:
            reads.subscribe(tracker, topic)
            model[reads].add((tracker, topic))
        else:
            reads.unsubscribe(heir if step < 0.8 else None)
            model[heir] |= model[reads] if step < 0.8 else set()
            model[reads] = set()
        woken.clear()
        tracker.notify(topic)
        assert sorted(woken) == [each.name for each in readers if (tracker, topic) in model[each]]
        assert tracker.is_tracked(topic) == bool(woken) and set(reads.topics()) == model[reads]

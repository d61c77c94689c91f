from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from quiesce.controller import ObjectMeta, Tracker
from quiesce.controller.cache.tracking import Reads
from quiesce.controller.demo.ipam import claim_on
from quiesce.controller.reconcilers.ipam import plan
from quiesce.controller.reconcilers.ipam.allocator import Allocator, Allocators
from quiesce.controller.reconcilers.ipam.resources import (
    Counts,
    InClusterIPPool,
    IPPoolSpec,
    PoolId,
    PoolStatus,
)


def pool_of(size, status=None):
    spec = IPPoolSpec([f"10.0.0.1-10.0.0.{size}"], 24)
    return InClusterIPPool(spec, status, metadata=ObjectMeta(name="pool", namespace="ns"))


class Rig:
    """Claims are named by numbers, and the highest is the oldest."""

    def __init__(self, size, numbers):
        pool = pool_of(size)
        self.tracker = Tracker()
        self.allocator, self.woken, self.claims = Allocator(PoolId.of(pool), self.tracker), [], {}
        self.allocator.see_pool(pool.key, pool)
        for number in numbers:
            claim = self.claims[number] = claim_on(pool, str(number))
            claim.metadata.creation_timestamp = datetime.fromtimestamp(1000 - number, UTC)
            self.allocator.see_claim(claim.key, claim)
            self.track(number, claim.key)

    def track(self, name, topic):
        Reads(name, lambda name, _: self.woken.append(name)).subscribe(self.tracker, topic)

    def serve(self, number):
        claim = self.claims[number]
        with self.allocator.turn(claim.key) as slot:
            if slot is not None:
                self.allocator.see_address(claim.key, plan.draft(claim, self.allocator.ledger.layout, slot))
            return slot is not None


@given(st.permutations(range(7)), st.permutations(range(7)))
def test_the_oldest_are_served_in_whatever_order_claims_arrive_and_run(arrivals, runs):
    rig = Rig(3, arrivals)
    assert {number for number in runs if rig.serve(number)} == {4, 5, 6}
    rig.allocator.see_address("ns/5", None)
    rig.allocator.see_address("ns/6", None)
    assert rig.woken == [3, 2]


@given(st.permutations(range(7)), st.sets(st.sampled_from(range(7))))
def test_the_oldest_are_served_even_if_some_ran_before_their_pool_was_there(runs, early):
    rig = Rig(3, range(7))
    rig.allocator.see_pool("ns/pool", None)
    for number in early:
        rig.allocator.step_aside(f"ns/{number}")
    rig.allocator.see_pool("ns/pool", pool_of(3))
    assert {number for number in runs if rig.serve(number)} == {4, 5, 6}


def test_a_claim_that_has_its_address_takes_no_turn_when_the_pool_grows():
    rig = Rig(1, [1, 2])
    assert rig.serve(2)
    rig.allocator.see_pool("ns/pool", pool_of(2))
    assert rig.serve(1)


def test_a_claim_that_steps_aside_lets_a_younger_one_pass_and_keeps_its_age():
    rig = Rig(1, [1, 2, 3])
    assert not rig.serve(1) and not rig.serve(2)
    rig.allocator.step_aside("ns/3")
    assert rig.woken == [2] and rig.serve(2)
    assert not rig.serve(3)
    rig.allocator.see_address("ns/2", None)
    assert rig.woken == [2, 3]


def test_a_reserved_slot_is_passed_over_but_still_counts_as_free():
    allocator = Rig(2, [1, 2]).allocator
    with allocator.turn("ns/1") as first, allocator.turn("ns/2") as second:
        assert (second, allocator.ledger.lowest(), allocator.ledger.counts().free) == (first + 1, None, 2)
    assert allocator.ledger.lowest() == first


def test_a_slot_whose_draft_failed_goes_to_the_older_claim_that_came_meanwhile():
    rig = Rig(1, [1, 2])
    rig.allocator.step_aside("ns/2")
    with rig.allocator.turn("ns/1") as slot:
        assert slot and not rig.serve(2)
    assert rig.woken == [2] and rig.serve(2)


def test_new_terms_wake_every_claim_oldest_first_and_new_counts_wake_none():
    rig = Rig(1, [1, 3, 2])
    rig.allocator.see_pool("ns/pool", pool_of(1, PoolStatus(Counts(1, 0, 1, 0))))
    assert rig.woken == []
    rig.allocator.see_pool("ns/pool", pool_of(2))
    assert rig.woken == [3, 2, 1]


def test_an_orphan_is_woken_by_new_terms_and_not_by_new_counts():
    rig = Rig(2, [1])
    rig.serve(1)
    rig.allocator.see_claim("ns/1", None)
    rig.track("orphan", rig.allocator.id)
    rig.allocator.see_pool("ns/pool", pool_of(2, PoolStatus(Counts(2, 1, 1, 0))))
    rig.allocator.see_pool("ns/pool", pool_of(3))
    assert rig.woken == ["orphan"]


def test_a_claim_that_has_gone_takes_no_place():
    rig = Rig(1, [1, 2])
    rig.allocator.see_claim("ns/2", None)
    assert not rig.serve(2) and rig.serve(1)


def test_nothing_is_kept_of_a_pool_that_nothing_names():
    rig, allocators = Rig(1, [1]), Allocators()
    ledger = rig.allocator.ledger
    allocators.update("ns/1", plan.draft(rig.claims[1], ledger.layout, ledger.lowest()))
    assert list(allocators[rig.allocator.id].ledger.blocks) == ["ns/1"]
    allocators.update("ns/1", None)
    assert allocators.by_pool == {}

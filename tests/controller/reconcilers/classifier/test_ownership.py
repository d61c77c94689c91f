from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce.controller.reconcilers.classifier.ownership import Claim, Plan, Record, Wait, standstill


class Cluster:
    """Labels and records, settled in the steps that the labeller takes."""

    def __init__(self, **labels):
        self.labels, self.records, self.wants, self.patches = labels, {}, {}, []

    def claims(self):
        return [
            Claim(name, (name,), wants, self.records.get(name, Record()))
            for name, wants in self.wants.items()
        ]

    def steps(self, refused):
        claims = self.claims()
        plan = Plan(claims)
        for claim in claims:
            self.records[claim.claimant] = plan.before(claim)
            yield
        changes = plan.changes(self.labels)
        if patch := {key: value for key, value in changes.items() if key not in refused}:
            self.patches.append(patch)
            self.labels = {key: value for key, value in (self.labels | patch).items() if value is not None}
        for claim in claims:
            yield
            self.records[claim.claimant] = plan.after(claim, {key: "no" for key in refused if key in changes})

    def settle(self, refused=(), **wants):
        self.wants |= wants
        list(self.steps(refused))
        return self.labels


def test_the_first_claimant_wins_even_against_a_senior_who_wants_the_same_value():
    cluster = Cluster()
    cluster.settle(z={"env": "prod"})
    assert cluster.settle(a={"tier": "1", "env": "prod"}) == {"env": "prod", "tier": "1"}
    assert cluster.records == {"z": Record(("env",)), "a": Record(("tier",), waiting={"env": Wait(1, "z")})}


def test_waiters_take_over_in_the_order_they_came_and_in_one_write():
    cluster = Cluster()
    for name in "mzab":
        cluster.settle(**{name: {"env": name}})
    for name in "mzab":
        cluster.settle(**{name: {}})
    assert cluster.patches == [{"env": "m"}, {"env": "z"}, {"env": "a"}, {"env": "b"}, {"env": None}]


def test_an_owner_that_comes_back_joins_the_end_of_the_line():
    cluster = Cluster()
    cluster.settle(a={"env": "a"}, b={"env": "b"}, c={"env": "c"})
    cluster.settle(a={})
    cluster.settle(a={"env": "a"})
    assert cluster.settle(b={}) == {"env": "c"}


def test_claims_seen_together_rank_the_same_in_any_order():
    claims = [Claim(name, (name,), {"env": name}) for name in "abc"]
    for order in permutations(claims):
        plan = Plan(order)
        assert plan.changes({}) == {"env": "a"}
        assert [plan.after(claim, {}).waiting.get("env") for claim in claims] == [
            None,
            Wait(1, "a"),
            Wait(2, "a"),
        ]


def test_a_renamed_key_goes_and_other_peoples_keys_are_never_named():
    cluster = Cluster(team="blue")
    cluster.settle(a={"old": "1"})
    assert cluster.settle(a={"new": "1"}) == {"team": "blue", "new": "1"}
    assert cluster.patches == [{"old": "1"}, {"new": "1", "old": None}]


def test_a_refused_key_keeps_its_owner_and_is_not_called_managed():
    cluster = Cluster()
    cluster.settle(["env"], z={"env": "z", "tier": "1"})
    assert cluster.records["z"] == Record(("tier",), refused={"env": "no"})
    assert cluster.settle(a={"env": "a"}) == {"env": "z", "tier": "1"}


def test_a_refused_removal_stays_on_record():
    cluster = Cluster()
    cluster.settle(a={"env": "a"})
    cluster.settle(["env"], a={})
    assert cluster.records["a"].held == ("env",)
    assert cluster.settle() == {}


def test_a_standstill_gains_and_loses_nothing():
    cluster = Cluster()
    cluster.settle(a={"env": "a"}, b={"env": "b", "tier": "1"})
    before = dict(cluster.records)
    edited = {"env": "new", "zone": "new"}
    assert cluster.settle(b=standstill(before["b"], edited)) == {"env": "a", "tier": "1"}
    assert cluster.records == before


wants = st.dictionaries(st.sampled_from("xyz"), st.sampled_from("12"))
history = st.lists(st.tuples(st.sampled_from("abcd"), wants, st.integers(0, 12), st.sets(st.just("x"))))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(history)
def test_a_crash_at_any_step_orphans_no_label_and_the_next_run_settles_for_good(history):
    cluster = Cluster()
    for name, wanted, crash_at, refused in history:
        cluster.wants[name] = wanted
        for _ in zip(range(crash_at), cluster.steps(refused), strict=False):
            assert set(cluster.labels) <= {key for record in cluster.records.values() for key in record.held}

    labels = cluster.settle()
    owners = [(key, name) for name, record in cluster.records.items() for key in record.held]
    assert sorted(key for key, _ in owners) == sorted({key for w in cluster.wants.values() for key in w})
    assert labels == {key: cluster.wants[name][key] for key, name in owners}
    settled = dict(cluster.records), list(cluster.patches)
    for _ in cluster.steps(()):
        assert (cluster.records, cluster.patches) == settled

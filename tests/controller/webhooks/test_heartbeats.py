from quiesce.controller import Lease
from quiesce.controller.coordination.records import Timing
from quiesce.controller.webhooks.heartbeats import Heartbeats


def leases(**renewals):
    return [
        Lease.new(
            name, "ops", spec={"holderIdentity": name, "renewTime": str(at), "leaseDurationSeconds": 15}
        )
        for name, at in renewals.items()
    ]


def test_a_replica_is_silent_after_a_lease_duration_of_our_own_renewals():
    heartbeats = Heartbeats("me", Timing(15))
    found = [
        heartbeats.silent(["alive", "frozen", "gone"], leases(me=n, alive=n, frozen=0)) for n in range(9)
    ]
    assert found == [set()] * 8 + [{"frozen", "gone"}]


def test_no_time_passes_during_an_outage_however_long():
    heartbeats = Heartbeats("me", Timing(15))
    for _ in range(1000):
        assert not heartbeats.silent(["other"], leases(me=0, other=0))
    assert not heartbeats.silent(["other"], leases(me=1000, other=0))

import time

from quiesce.controller import owner_reference
from quiesce.controller.reconcilers.ipam import plan
from quiesce.controller.testing import eventually
from tests.controller.reconcilers.ipam.world import CONTROLLERS, Address, Claim, ref_to

PAUSED = {"annotations": {plan.PAUSED: "false"}}


async def test_every_kind_of_pool_binds_counts_goes_quiet_and_releases(world):
    pools = {
        "v4": await world.pool("10.0.0.0/24", gateway="10.0.0.1"),
        "v6": await world.pool("fd00::/64", kind="GlobalInClusterIPPool", prefix=64),
        "net": await world.pool("fd01::/48", kind="InClusterPrefixPool", gateway="fd01::1"),
        "big": await world.pool("fd02::/48", kind="GlobalInClusterPrefixPool", allocationPrefixLength=56),
    }
    labels = {"labels": {plan.CLUSTER_NAME: "prod", "other": "label"}}
    await world.capi_cluster("prod")
    claims = [await world.claim(name, pool, metadata=labels) for name, pool in pools.items()]
    claims.append(await world.claim("v4-more", pools["v4"], clusterName="prod"))
    await world.cluster.assert_quiet(*CONTROLLERS, namespaces=())

    bound = await world.bound()
    assert {bound.pop("v4"), bound.pop("v4-more")} == {"10.0.0.2", "10.0.0.3"}
    assert bound == {"v6": "fd00::1", "net": "fd01::", "big": "fd02::"}
    assert await world.ready("big") == "True AddressAllocated: fd02::/56"
    assert [await world.counts(pool) for pool in pools.values()] == [
        (253, 2, 251, 0),
        (2**63 - 1, 1, 2**63 - 2, 0),
        (65536, 1, 65535, 0),
        (256, 1, 255, 0),
    ]
    address = await world.get(Address, "net")
    spec = {"address": "fd01::", "prefix": 64, "gateway": "fd01::1", "claimRef": {"name": "net"}}
    assert address["spec"] == spec | {"poolRef": ref_to(pools["net"])}
    owners = [owner_reference(claims[2]), owner_reference(pools["net"], controller=False)]
    assert (address.metadata["ownerReferences"], [*address.annotations]) == (owners, [plan.ORIGIN])
    assert (address.labels, address.finalizers) == ({plan.CLUSTER_NAME: "prod"}, [plan.PROTECT_ADDRESS])
    assert (await world.get(Address, "v4-more")).labels == {}
    assert "gateway" not in (await world.get(Address, "v6"))["spec"]
    assert (await world.fresh(claims[0])).finalizers == [plan.RELEASE_ADDRESS]
    assert (await world.fresh(pools["v6"])).finalizers == [plan.PROTECT_POOL]

    for claim in claims:
        await world.client.delete(claim)
    async with world.running(namespaces=()):
        assert (await world.held(), await world.client.list(Claim)) == ({}, [])
        assert await world.counts(pools["v4"]) == (253, 0, 253, 0)


async def test_a_global_pool_serves_all_namespaces_and_its_namesakes_are_independent(world):
    other = await world.cluster.new_namespace()
    shared = await world.pool("10.0.0.50-10.0.0.51", kind="GlobalInClusterIPPool")
    for namespace in (world.namespace, other):
        await world.claim("local", await world.pool("10.0.0.50", namespace=namespace), namespace)
        await world.claim("global", shared, namespace)
    async with world.running(namespaces=()):
        here, there = await world.bound(), await world.bound(other)
    assert here["local"] == there["local"] == "10.0.0.50"
    assert {here["global"], there["global"]} == {"10.0.0.50", "10.0.0.51"}


async def test_a_global_pool_is_not_served_from_a_view_of_some_namespaces(world):
    pool = await world.pool(kind="GlobalInClusterIPPool")
    await world.claim("a", pool)
    async with world.running():
        assert "cannot be served under --namespace" in await world.ready("a")
        assert (await world.held(), await world.fresh(pool)) == ({}, pool)


async def test_a_claim_says_why_it_waits_and_is_served_when_that_ends(world):
    pool, name = world.new_pool("junk", metadata=PAUSED), f"InClusterIPPool {world.namespace}/pool"
    await world.claim("a", pool, clusterName="prod")
    steps = [
        ("AllocationFailed: Cluster prod does not exist", lambda: world.capi_cluster("prod")),
        (f"PoolNotReady: {name} does not exist", lambda: world.client.create(pool)),
        (f"PoolNotReady: {name} is paused", lambda: world.annotate(pool, plan.PAUSED, None)),
        (
            f"PoolNotReady: {name} is invalid: spec.addresses: 'junk': not an IP address",
            lambda: world.edit(pool, addresses=["10.0.0.0"]),
        ),
        (f"PoolExhausted: {name} has no free address", lambda: world.edit(pool, addresses=["10.0.0.0/30"])),
    ]
    async with world.running():
        for why, cure in steps:
            assert (await world.ready("a"), await world.held()) == (f"False {why}", {})
            await cure()
            await world.settle()
        assert await world.bound() == {"a": "10.0.0.1"}


async def test_waiting_claims_are_served_oldest_first_and_are_quiet_meanwhile(world):
    pool = await world.pool("10.0.0.1")
    await world.claim("z-paused", pool, metadata=PAUSED)
    holder, oldest = await world.claim("x", pool), await world.claim("y", pool)
    created = oldest.metadata["creationTimestamp"]
    await eventually(lambda: time.strftime("%FT%TZ", time.gmtime()) > created)
    for name in "abc":
        await world.claim(name, pool)
    await world.cluster.assert_quiet(*CONTROLLERS)
    async with world.running():
        assert await world.bound() == {"x": "10.0.0.1"}
        await world.client.delete(holder)
        await world.settle()
        assert await world.bound() == {"y": "10.0.0.1"}
        await world.edit(pool, addresses=["10.0.0.1-10.0.0.2"])
        await world.settle()
        assert await world.bound() == {"y": "10.0.0.1", "a": "10.0.0.2"}


async def test_either_pause_of_a_cluster_holds_its_claims_and_lifting_the_last_resumes(world):
    pool = await world.pool()
    cluster = await world.capi_cluster("prod", paused=True, metadata=PAUSED)
    claim = await world.claim("a", pool, metadata={"labels": {plan.CLUSTER_NAME: "prod"}})

    async def pause(by_spec, by_annotation):
        annotations = {plan.PAUSED: "" if by_annotation else None}
        await world.client.patch(
            cluster, {"metadata": {"annotations": annotations}, "spec": {"paused": by_spec}}
        )
        await world.settle()

    async with world.running():
        for ways in ((True, False), (False, True)):
            await pause(*ways)
            assert (await world.fresh(claim), await world.held()) == (claim, {})
        await pause(False, False)
        assert await world.bound() == {"a": "10.0.0.10"}

        await pause(True, False)
        await world.client.delete(claim)
        await world.settle()
        assert await world.bound() == {"a": "10.0.0.10"}
        await world.client.delete(cluster)
        await world.settle()
        assert (await world.fresh(claim), await world.held()) == (None, {})


async def test_paused_unlabelled_and_foreign_claims_are_never_touched_whatever_else_changes(world):
    pool, ours = world.new_pool(), {"labels": {plan.WATCH_FILTER: "blue"}}
    foreign = ({"apiGroup": "ipam.example.com"}, {"kind": "InfobloxIPPool"})
    left_alone = [
        await world.claim("paused", pool, metadata=ours | PAUSED, clusterName="prod"),
        await world.claim("unlabelled", pool, clusterName="prod"),
        await world.claim("green", pool, metadata={"labels": {plan.WATCH_FILTER: "green"}}),
        *[
            await world.claim(
                f"foreign-{n}", pool, metadata=ours, poolRef=ref_to(pool) | ref, clusterName="prod"
            )
            for n, ref in enumerate(foreign)
        ],
    ]
    await world.claim("served", pool, metadata=ours, clusterName="prod")
    async with world.running(flags={"watch-filter": "blue"}):
        await world.pool("10.0.0.10")
        await world.capi_cluster("prod")
        await world.settle()
        assert await world.bound() == {"served": "10.0.0.10"}
        assert [await world.fresh(claim) for claim in left_alone] == left_alone

        # An IPAddress has no filter label, and its changes reach its claim all the same.
        address = await world.client.patch(
            await world.get(Address, "served"), {"metadata": {"finalizers": None}}
        )
        await world.settle()
        assert (await world.fresh(address)).finalizers == [plan.PROTECT_ADDRESS]


async def test_a_paused_pool_releases_nothing_but_is_still_counted(world):
    pool = await world.pool()
    claim = await world.claim("a", pool)
    async with world.running():
        await world.annotate(pool, plan.PAUSED)
        await world.settle()
        await world.client.delete(claim)
        await world.address("by-hand", pool, "10.0.0.15")
        await world.settle()
        assert (await world.bound(), await world.counts(pool)) == ({"a": "10.0.0.10"}, (11, 2, 9, 0))
        await world.annotate(pool, plan.PAUSED, None)
        await world.settle()
        assert await world.held() == {"by-hand": "10.0.0.15"}


async def test_a_restored_address_keeps_its_spec_and_gets_its_metadata_back(world):
    pool = await world.pool()
    claims = {name: await world.claim(name, pool) for name in ("bare", "stale", "controlled")}
    stranger = {"apiVersion": "v1", "kind": "ConfigMap", "name": "stale", "uid": "1"}
    stale = [stranger, owner_reference(claims["stale"]) | {"uid": "2"}]
    boss = stranger | {"controller": True}
    await world.address("bare", pool, "192.168.0.1", prefix=16)
    await world.address("stale", pool, "10.0.0.15", {"ownerReferences": stale, "finalizers": ["x.io/keep"]})
    await world.address("controlled", pool, "10.0.0.16", {"ownerReferences": [boss]})
    await world.cluster.assert_quiet(*CONTROLLERS)

    assert await world.bound() == {"bare": "192.168.0.1", "stale": "10.0.0.15", "controlled": "10.0.0.16"}
    assert await world.counts(pool) == (11, 3, 9, 1)
    found = {name: (await world.get(Address, name)).metadata for name in claims}
    by_pool = owner_reference(pool, controller=False)
    assert found["bare"]["ownerReferences"] == [owner_reference(claims["bare"]), by_pool]
    assert found["stale"]["ownerReferences"] == [stranger, owner_reference(claims["stale"]), by_pool]
    assert found["controlled"]["ownerReferences"] == [boss, by_pool]
    assert found["stale"]["finalizers"] == ["x.io/keep", plan.PROTECT_ADDRESS]


async def test_bad_addresses_stop_no_other_claim(world):
    pool, other = await world.pool(), await world.pool(name="other")
    await world.address("junk", pool, "not-an-address")
    await world.address("taken", other, "10.0.0.10")
    taken = await world.claim("taken", pool)
    await world.claim("good", pool)
    async with world.running():
        assert await world.bound() == {"good": "10.0.0.10"}
        assert "is of another pool" in await world.ready("taken")
        await world.client.delete(taken)
        await world.settle()
        assert (await world.fresh(taken), "taken" in await world.held()) == (None, True)


async def test_a_claim_whose_address_is_refused_says_so_and_lets_the_next_one_pass(world):
    pool, proxy = await world.pool("10.0.0.10", kind="GlobalInClusterIPPool"), await world.cluster.proxy()
    proxy.fail(403, "POST", f"{world.namespace}/ipaddresses")
    other = await world.cluster.new_namespace(f"{world.namespace}-younger")
    await world.claim("a", pool)
    async with world.cluster.run(*CONTROLLERS, kubeconfig=proxy.kubeconfig, namespaces=()):
        why = await eventually(lambda: world.ready("a"))
        assert why.startswith("False AllocationFailed: its IPAddress was refused")
        await world.claim("b", pool, other)
        assert await eventually(lambda: world.bound(other)) == {"b": "10.0.0.10"}


async def test_a_deleted_address_keeps_its_value_and_one_forced_away_is_replaced(world):
    pool = await world.pool()
    await world.claim("a", pool)
    async with world.running():
        address = await world.get(Address, "a")
        await world.client.delete(address)
        await world.edit(pool, excludedAddresses=["10.0.0.10"])
        await world.settle()
        assert (await world.bound(), await world.counts(pool)) == ({"a": "10.0.0.10"}, (10, 1, 10, 1))
        await world.force_away(address)
        await world.settle()
        assert await world.bound() == {"a": "10.0.0.11"}


async def test_the_grace_period_holds_an_address_until_it_ends_or_the_pool_is_deleted(world):
    long = await world.pool("10.0.0.1", name="long", addressReuseGracePeriodSeconds=300)
    short = await world.pool("10.0.1.1", name="short", addressReuseGracePeriodSeconds=1)
    claims = [await world.claim("a", long), await world.claim("b", short)]
    async with world.running():
        claims.append(await world.claim("never-served", long))
        await world.claim("next", short)
        await world.settle()
        for claim in claims:
            await world.client.delete(claim)

        async def passed_on():
            return await world.bound() == {"a": "10.0.0.1", "next": "10.0.1.1"}

        await eventually(passed_on)
        await world.settle()
        assert (await world.counts(long), await world.fresh(claims[2])) == ((1, 1, 0, 0), None)
        await world.client.delete(long)
        await world.settle()
        assert (await world.held(), await world.fresh(long)) == ({"next": "10.0.1.1"}, None)

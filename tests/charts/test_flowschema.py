"""The FlowSchema, on an API server whose seats the replica's own account has filled."""

import asyncio
from contextlib import AsyncExitStack

import anyio

from quiesce.controller import Client, ConfigMap, Kind, Lease, Namespace, ServiceAccount
from quiesce.controller.testing import Cluster, ControlPlane, eventually
from tests.charts.helm import render

FLOOD = 40


def test_it_is_off_by_default():
    assert not render(controllers=["ipam"]).of("FlowSchema")


async def waiting(cluster):
    """How many requests are queued at the level of ordinary service accounts."""
    _, dump = await cluster.client.transport.request(
        "GET", "/debug/api_priority_and_fairness/dump_priority_levels"
    )
    head, *rows = ([cell.strip() for cell in line.split(",")] for line in dump.decode().splitlines())
    return next(int(row[head.index("WaitingRequests")]) for row in rows if row[0] == "workload-low")


async def hold_seats(client, stack):
    """Writes whose bodies never end. Each keeps its seat, as one does behind a slow admission webhook."""
    access = client.transport.credentials.access
    head = f"POST /api/v1/namespaces/ops/configmaps HTTP/1.1\r\nHost: a\r\n{access.headers}"
    for _ in range(FLOOD):
        _, writer = await asyncio.open_connection("127.0.0.1", access.server.port, ssl=access.tls)
        stack.callback(lambda held=writer: held.transport.abort())  # a writer that is dropped closes itself
        writer.write(f"{head}Content-Type: application/json\r\nContent-Length: 9\r\n\r\n{{".encode())


async def test_lease_renewals_pass_a_flood_of_the_replicas_own_writes():
    schema = render(controllers=["ipam"], flowSchema={"enabled": True}).one("FlowSchema")
    binding = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding").new(
        "main",
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        subjects=[{"kind": "ServiceAccount", "name": "main", "namespace": "ops"}],
    )
    with ControlPlane(
        apiserver_flags=["--max-requests-inflight=10", "--max-mutating-requests-inflight=5"]
    ) as plane:
        async with Cluster.on(plane) as cluster, AsyncExitStack() as stack:
            for each in (Namespace.new("ops"), ServiceAccount.new("main", "ops"), binding):
                await cluster.client.create(each)
            replica = await stack.enter_async_context(
                Client.connect(await cluster.kubeconfig_of("main", "ops"))
            )
            lease = await cluster.client.create(Lease.new("member", "ops"))
            await replica.discovery.resolve(Lease)
            await replica.discovery.resolve(ConfigMap)

            async def passes(request):
                with anyio.move_on_after(2):
                    return await request
                return None

            def renew():
                return passes(replica.patch(lease, {"spec": {"holderIdentity": "me"}}))

            async def queued():
                return await waiting(cluster) >= FLOOD // 2

            await hold_seats(replica, stack)
            await eventually(queued)
            assert not await renew()
            await cluster.client.create(schema)
            await eventually(renew)
            assert not await passes(replica.create(ConfigMap.new("behind-the-flood", "ops")))

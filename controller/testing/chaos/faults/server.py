"""Faults of the control plane, and of the replicas' standing with it."""

import shutil
import time
from functools import partial

import anyio
import anyio.to_thread
from aiohttp import web

from quiesce.controller import ConfigMap, Lease
from quiesce.controller.coordination.records import Timing
from quiesce.controller.testing.chaos.faults.turn import Turn
from quiesce.controller.testing.chaos.waits import persist
from quiesce.controller.testing.chaos.workload import Workload
from quiesce.controller.testing.waiting import eventually


async def restart(turn: Turn, program: str) -> bool:
    """SIGKILL, an outage, and a start on the same data. One replica is left alone, to time its recovery."""
    plane, report = turn.chaos.cluster.control_plane, turn.chaos.report
    async with turn.chaos.weather.spell(calm=False), turn.victim() as member, turn.chaos.server_lock:
        plane.processes[program].kill()
        await turn.last()
        if (await member.replica.page("/healthz"))[0] == 503:
            report.violations.append(f"process {member.replica.pid} asks for a restart in an outage")
        await anyio.to_thread.run_sync(plane.start_etcd if program == "etcd" else plane.start_apiserver)
        await persist(partial(turn.client.list, Lease, turn.chaos.cluster.namespace))
        back = time.monotonic()
        await eventually(member.ready, turn.chaos.plan.patience)
        report.recoveries.append(time.monotonic() - back)
    return True


async def restore(turn: Turn) -> bool:
    """etcd is backed up, every workload changes, and the backup is restored.

    The outage outlasts the replicas' renew deadline. In a shorter one, a replica could still be working on a claim
    that the restore has undone, and the judge could not demand one owner.
    """
    chaos, plane = turn.chaos, turn.chaos.cluster.control_plane
    # With all of these, no change and no fault of an object is half done.
    locks = [lock for each in chaos.changes.locks.values() for lock in each]

    async def change(workload: Workload) -> None:
        number = turn.random.randrange(len(workload.revisions))
        async with chaos.changes.locks[workload][number]:
            await chaos.changes.advance(workload, number)

    async def change_each() -> None:
        async with anyio.create_task_group() as tasks:
            for workload in chaos.workloads:
                tasks.start_soon(change, workload)

    async def version() -> int:
        probe = ConfigMap.new("restore", chaos.cluster.namespace, data={"at": str(time.monotonic())})
        return int((await persist(partial(turn.client.apply, probe))).resource_version)

    async with chaos.weather.spell(calm=False), chaos.server_lock:
        async with turn.holding(locks):
            backup = await anyio.to_thread.run_sync(plane.back_up)
            revisions = {workload: list(workload.revisions) for workload in chaos.workloads}
        await change_each()
        await turn.last()
        async with turn.holding(locks), chaos.judge.looking_away():
            before = await version()
            plane.processes["kube-apiserver"].kill()
            await anyio.sleep(Timing(turn.lease).deadline)
            await anyio.to_thread.run_sync(plane.restore, backup)
            went_back = await version() < before
            for workload, earlier in revisions.items():
                workload.rewind(earlier)
        shutil.rmtree(backup)
        await change_each()  # under versions that the replicas have seen before
    return went_back


async def delete_leases(turn: Turn) -> bool:
    """Some or all. No replica starts meanwhile, for it could not know of the others' claims."""
    async with turn.holding(member.lock for member in turn.fleet.members):
        leases = await persist(partial(turn.client.list, Lease, turn.chaos.cluster.namespace))
        for lease in turn.random.sample(leases, turn.random.randint(1, len(leases))):
            await persist(partial(turn.client.delete, lease))
        await anyio.sleep(turn.lease / 2)
    return True


async def compact(turn: Turn) -> bool:
    """A replica misses changes, etcd is compacted, and the server answers the replica's watches with 410."""
    async with turn.victim() as member, turn.chaos.server_lock:
        proxy, stale = member.proxy, set[str]()

        async def too_old(request: web.BaseRequest) -> web.StreamResponse:
            # The server's watch cache outlasts a compaction, so ask it for what it no longer has.
            if request.path not in stale:
                stale.add(request.path)
                return await proxy.forward(request, request.rel_url.update_query(resourceVersion="1"))
            return await proxy.forward(request)

        proxy.silence_watches()
        await anyio.sleep(turn.lease / 3)
        leases = await persist(partial(turn.client.list, Lease, turn.chaos.cluster.namespace))
        newest = max(int(lease.resource_version) for lease in leases)
        await anyio.to_thread.run_sync(turn.chaos.cluster.control_plane.compact, newest)
        before, fault = proxy.replies[410], proxy.intercept(too_old, "watch=true")
        await proxy.end_watches()
        expired = await turn.bites(lambda: proxy.replies[410] > before)
        await anyio.sleep(1)
        fault.end()
    return expired


async def expire_token(turn: Turn) -> bool:
    """The server rejects a replica's token, and only later does its kubeconfig get a new one."""
    async with turn.victim() as member:
        before = member.proxy.replies[401]
        member.proxy.expire(member.token)
        await member.proxy.end_watches()
        await turn.last()
        rejected = await turn.bites(lambda: member.proxy.replies[401] > before)
        await turn.fleet.issue_token(member)
    return rejected


async def remove_permission(turn: Turn) -> bool:
    """All replicas lose their rights to one API group."""
    role, proxies = turn.fleet.role, [member.proxy for member in turn.fleet.members]
    group = turn.random.choice(sorted({k.group for each in turn.fleet.components for k in each.kinds()}))
    fewer = [rule for rule in role["rules"] if not {group, "*"} & set(rule["apiGroups"])]

    def refusals() -> int:
        return sum(proxy.replies[403] for proxy in proxies)

    async with turn.chaos.server_lock:
        before = refusals()
        await persist(partial(turn.client.apply, {**role, "rules": fewer}))
        await anyio.sleep(0.5)
        for proxy in turn.random.sample(proxies, 2):  # an open watch keeps its rights
            await proxy.end_watches(f"/apis/{group}/" if group else "/api/v1/")
        await turn.last()
        refused = await turn.bites(lambda: refusals() > before)
        await persist(partial(turn.client.apply, role))
    return refused

"""Clears away the IPAddresses that have no claim and that nobody can want.

Any other orphan stays, and keeps its address taken. Its claim may be about to be restored, or may have moved
to another cluster while a global pool stayed behind.
"""

from datetime import UTC, datetime

from quiesce.controller import Context, LiveReader, Requeue, Result
from quiesce.controller.reconcilers.ipam import plan
from quiesce.controller.reconcilers.ipam.allocator import Allocators
from quiesce.controller.reconcilers.ipam.claims import find_cluster, remove
from quiesce.controller.reconcilers.ipam.resources import IPAddress, IPAddressClaim


async def reconcile(address: IPAddress, ctx: Context) -> Result:
    if not (pool_id := address.pool):
        return None  # another provider's
    if await _is_claimed(address, ctx):
        ctx.memo.clear()
        return None
    allocators = await Allocators.of(ctx.reader(), pool_id.kind)
    ctx.track(allocators.tracker, pool_id)
    if plan.is_paused(pool := allocators[pool_id].pool):
        return None
    unwanted = plan.is_draft(address) or address.deleting or (pool and pool.deleting)
    if not unwanted:
        if not await _is_abandoned(address, ctx):
            return None
        if left := plan.grace_left(ctx.memo.setdefault("abandoned", datetime.now(UTC)), pool):
            return Requeue(after=left)
    # The cache may lack a new claim, or a pause. A move pauses before it deletes, so the claim is read first.
    if not await _is_claimed(address, ctx.live) and (unwanted or await _is_abandoned(address, ctx.live)):
        await remove(address, ctx)
    return None


async def _is_claimed(address: IPAddress, reader: Context | LiveReader) -> bool:
    claim = await reader.get(IPAddressClaim, address.name, address.namespace)
    return claim is not None and claim.pool == address.pool


async def _is_abandoned(address: IPAddress, reader: Context | LiveReader) -> bool:
    cluster = await find_cluster(reader, plan.cluster_of_origin(address), address.namespace)
    return plan.is_abandoned(address, cluster)

"""Keeps each pool's counts, and keeps the pool itself until its last address has gone."""

import anyio

from quiesce.controller import Context
from quiesce.controller.reconcilers.ipam import plan
from quiesce.controller.reconcilers.ipam.allocator import Allocators, sees_all_of
from quiesce.controller.reconcilers.ipam.resources import Pool, PoolId, PoolStatus

STATUS_INTERVAL = 0.25
"""A burst of claims costs a status write this often, and not one for each."""


async def reconcile(pool: Pool, ctx: Context) -> None:
    pool_id = PoolId.of(pool)
    if not sees_all_of(pool_id, ctx.options):
        return
    ledger = (await Allocators.of(ctx.reader(), pool_id.kind))[pool_id].ledger
    if pool.deleting:
        if not ledger.blocks:
            await ctx.remove_finalizer(pool, plan.PROTECT_POOL)
        return
    pool = await ctx.add_finalizer(pool, plan.PROTECT_POOL)
    if pool.status != PoolStatus(ledger.counts()):
        await anyio.sleep_until(ctx.memo.get("not before", 0))
        await ctx.set_status(pool, PoolStatus(ledger.counts()))
        ctx.memo["not before"] = anyio.current_time() + STATUS_INTERVAL

"""Admits and converts pools."""

from functools import partial
from itertools import islice
from typing import Any

from quiesce.controller import Denied, Flag, Review, Webhooks
from quiesce.controller.reconcilers.ipam import admission, conversion, plan
from quiesce.controller.reconcilers.ipam.allocator import Allocators, sees_all_of
from quiesce.controller.reconcilers.ipam.intervals import Span, difference, intersection
from quiesce.controller.reconcilers.ipam.layout import Layout, layout_of
from quiesce.controller.reconcilers.ipam.ledger import Ledger
from quiesce.controller.reconcilers.ipam.resources import (
    DEFAULT_BLOCK_LENGTH,
    POOLS,
    IPAddress,
    LegacyPool,
    Pool,
    PoolId,
    PrefixPool,
)

MAX_OVERLAPS = 3


def _overlap_policy(text: str) -> str:
    if text not in ("warn", "refuse"):
        raise ValueError(f"{text!r} is neither warn nor refuse")
    return text


POOL_OVERLAP = Flag("pool-overlap", _overlap_policy, "warn", "warn or refuse when pools share addresses.")


def webhooks_of(kind: type[Any], legacy: type[LegacyPool] | None = None) -> Webhooks[Any]:
    hooks: Webhooks[Any] = Webhooks(kind, reads=[IPAddress, *POOLS.values()], flags=[POOL_OVERLAP])
    hooks.mutate(default)  # for IP pools too, since upstream's webhook configuration calls that path
    hooks.validate(validate)
    hooks.validate_delete(validate_delete)
    if legacy:
        hooks.converts(legacy, kind)(partial(conversion.upgrade, into=kind))
        hooks.converts(kind, legacy)(partial(conversion.downgrade, into=legacy))
    return hooks


async def default(pool: Pool, review: Review[Pool]) -> None:
    if isinstance(pool, PrefixPool) and pool.spec and not pool.spec.allocation_prefix_length:
        pool.spec.allocation_prefix_length = DEFAULT_BLOCK_LENGTH


async def validate(pool: Pool, review: Review[Pool]) -> None:
    old = review.old
    if old and old.spec == pool.spec:
        return  # whatever is wrong with it, labels, annotations and finalizers may change
    layout = layout_of(pool.spec)
    for problem in layout.problems:
        review.invalid(problem.field, problem.why, problem.value)
    if layout.problems:
        return
    for warning in layout.warnings:
        review.warn(warning)
    before = await _layout_before(old, review)
    if isinstance(old, PrefixPool) and old.spec and old.spec.allocation_prefix_length != layout.prefix:
        raise Denied(f"spec.allocationPrefixLength is {old.spec.allocation_prefix_length}, and cannot change")
    if old and (stranded := admission.stranded(await _allocations(pool, review), before, layout)):
        raise Denied(
            f"the pool would no longer hold addresses that are in use: {admission.listing(stranded)}"
        )
    await _check_overlap(pool, before, layout, review)


async def validate_delete(pool: Pool, review: Review[Pool]) -> None:
    if not admission.may_be_deleted_in_use(pool) and (used := len(await _allocations(pool, review))):
        raise Denied(
            f"the pool has IPAddresses allocated ({used}): delete their claims first, "
            f"or annotate the pool with {plan.SKIP_DELETE_CHECK}"
        )


async def _layout_before(old: Pool | None, review: Review[Pool]) -> Layout:
    if old is None:
        return Layout()
    pool_id = PoolId.of(old)
    cached = (await Allocators.of(review.reader, pool_id.kind))[pool_id]
    return cached.ledger.layout if cached.pool and cached.pool.spec == old.spec else layout_of(old.spec)


async def _allocations(pool: Pool, review: Review[Pool]) -> dict[str, Span | None]:
    pool_id = PoolId.of(pool)
    if sees_all_of(pool_id, review.options):
        return (await Allocators.of(review.reader))[pool_id].ledger.blocks
    ledger = Ledger(whole_prefixes=isinstance(pool, PrefixPool))
    for address in await review.live.list(IPAddress, pool.namespace):
        if address.pool == pool_id:
            ledger.record(address.key, address.spec)
    return ledger.blocks


async def _check_overlap(pool: Pool, before: Layout, layout: Layout, review: Review[Pool]) -> None:
    """Only addresses that the pool gains are looked at, so an overlap that exists blocks no other edit."""
    if not (gained := difference(layout.addresses, before.addresses)):
        return
    overlaps = (
        f"shares {admission.listing(spans)} with {admission.name_for(pool, other.id)}"
        for other in (await Allocators.of_all_pools(review.reader)).by_pool.values()
        if (spans := intersection(gained, other.ledger.layout.addresses)) and other.id != PoolId.of(pool)
    )
    for overlap in islice(overlaps, MAX_OVERLAPS):
        if review.flag(POOL_OVERLAP) == "refuse":
            review.invalid("spec.prefixes" if isinstance(pool, PrefixPool) else "spec.addresses", overlap)
        else:
            review.warn(f"the pool {overlap}, so both may hand out the same address")

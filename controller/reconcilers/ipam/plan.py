"""What claims and their addresses should look like, and when to leave them alone."""

from datetime import UTC, datetime
from typing import Any

from quiesce.controller import ObjectMeta, Resource, manifest_of, owner_reference
from quiesce.controller.reconcilers.ipam.addresses import format_address
from quiesce.controller.reconcilers.ipam.layout import Layout
from quiesce.controller.reconcilers.ipam.resources import (
    GROUP,
    AddressSpec,
    Cluster,
    IPAddress,
    IPAddressClaim,
    IPPool,
    NameRef,
    Pool,
)

RELEASE_ADDRESS = f"{GROUP}/ReleaseAddress"
PROTECT_ADDRESS = f"{GROUP}/ProtectAddress"
PROTECT_POOL = f"{GROUP}/ProtectPool"

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
WATCH_FILTER = "cluster.x-k8s.io/watch-filter"

PAUSED = "cluster.x-k8s.io/paused"
DELETE_FOR_MOVE = "clusterctl.cluster.x-k8s.io/delete-for-move"
SKIP_DELETE_CHECK = f"{GROUP}/skip-validate-delete-webhook"
DRAFT = "quiesce.dev/draft"
"""Marks an IPAddress that is not yet known to be unique. No claim points to one."""
ORIGIN = "quiesce.dev/origin"
"""On an IPAddress that a claim has held: see `origin`."""


def cluster_name(claim: IPAddressClaim) -> str:
    return claim.spec.cluster_name or claim.labels.get(CLUSTER_NAME, "")


def is_paused(obj: Resource | None) -> bool:
    if isinstance(obj, Cluster) and obj.spec.paused:
        return True
    return obj is not None and PAUSED in obj.annotations


def is_selected(claim: IPAddressClaim, watch_filter: str) -> bool:
    return not watch_filter or claim.labels.get(WATCH_FILTER) == watch_filter


def is_draft(address: IPAddress) -> bool:
    return DRAFT in address.annotations


def is_owned_by(address: IPAddress, claim: IPAddressClaim) -> bool:
    return any(owner.uid == claim.uid for owner in address.metadata.owner_references)


def terms_of(pool: Pool | None) -> object:
    """All of a pool that its claims depend on. Its counts are not among that."""
    return pool and (pool.uid, pool.spec, pool.deleting, is_paused(pool))


def origin(address: IPAddress, cluster: Cluster | None) -> str:
    """Names this very IPAddress, and its claim's Cluster. A copy that is moved or restored has other UIDs."""
    return f"{address.uid}/{cluster.uid}/{cluster.name}" if cluster else address.uid


def cluster_of_origin(address: IPAddress) -> str:
    return address.annotations.get(ORIGIN, "").partition("/")[2].partition("/")[2]


def is_abandoned(address: IPAddress, cluster: Cluster | None) -> bool:
    """Whether the claim of this IPAddress, if it is gone, was deleted for good.

    It is not known to be if the IPAddress is a copy, whose claim may follow; nor if the Cluster is paused or
    gone, as a move leaves it.
    """
    return address.annotations.get(ORIGIN) == origin(address, cluster) and not is_paused(cluster)


def grace_left(deleted: datetime | None, pool: Pool | None) -> float:
    """Seconds until the address of a claim that was deleted at that time may be reused."""
    if not (deleted and isinstance(pool, IPPool) and pool.spec and not pool.deleting):
        return 0
    period = pool.spec.address_reuse_grace_period_seconds
    return max(0, period - (datetime.now(UTC) - deleted).total_seconds()) if period else 0


def draft(claim: IPAddressClaim, layout: Layout, slot: int) -> IPAddress:
    """With no finalizer and no owner but its claim, a draft that lands too late holds nothing up."""
    address = format_address(layout.block_of(slot)[0])
    return IPAddress(
        AddressSpec(address, NameRef(claim.name), claim.spec.pool_ref, layout.prefix, layout.gateway),
        metadata=ObjectMeta(
            name=claim.name, namespace=claim.namespace, labels=_labels(claim), annotations={DRAFT: ""}
        ),
    )


def adoption(
    address: IPAddress, claim: IPAddressClaim, pool: Pool, cluster: Cluster | None
) -> dict[str, Any]:
    """The patch that confirms a draft, and mends what a restore or an edit has lost. The spec stays."""
    owners = manifest_of(address)["metadata"].get("ownerReferences", [])
    for wanted in (owner_reference(claim), owner_reference(pool, controller=False)):
        owners = _with_owner(owners, wanted)
    # Such a claim can move with its owner and leave no sign, while a global pool's IPAddress stays behind.
    untraceable = not (cluster or pool.namespace) and claim.metadata.owner_references
    annotations = {DRAFT: None, ORIGIN: None if untraceable else origin(address, cluster)}
    metadata = {"annotations": annotations, "labels": _labels(claim), "ownerReferences": owners}
    if PROTECT_ADDRESS not in address.finalizers and not address.deleting:  # too late, once it is
        metadata["finalizers"] = [*address.finalizers, PROTECT_ADDRESS]
    return {"metadata": metadata}


def _labels(claim: IPAddressClaim) -> dict[str, str]:
    return {CLUSTER_NAME: claim.labels[CLUSTER_NAME]} if CLUSTER_NAME in claim.labels else {}


def _with_owner(owners: list[dict[str, Any]], wanted: dict[str, Any]) -> list[dict[str, Any]]:
    """`wanted` takes the place of an entry for a namesake, whose UID a restore has outdated."""

    def is_namesake(owner: dict[str, Any]) -> bool:
        same_name = (owner["kind"], owner["name"]) == (wanted["kind"], wanted["name"])
        return same_name and owner["apiVersion"].startswith(f"{GROUP}/")

    others = [owner for owner in owners if not is_namesake(owner)]
    if wanted in owners or (wanted["controller"] and any(owner.get("controller") for owner in others)):
        return owners
    return [*others, wanted]

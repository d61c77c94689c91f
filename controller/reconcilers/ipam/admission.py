"""What a change to a pool would do to its allocations, and to other pools."""

from collections.abc import Mapping, Sequence

from quiesce.controller.reconcilers.ipam import plan
from quiesce.controller.reconcilers.ipam.addresses import format_span
from quiesce.controller.reconcilers.ipam.intervals import Span, difference, intersection, merged
from quiesce.controller.reconcilers.ipam.layout import Layout
from quiesce.controller.reconcilers.ipam.resources import Pool, PoolId

MAX_LISTED = 10


def may_be_deleted_in_use(pool: Pool) -> bool:
    """clusterctl replaces all annotations with its own before it deletes, so either will do."""
    return plan.SKIP_DELETE_CHECK in pool.annotations or plan.DELETE_FOR_MOVE in pool.annotations


def stranded(blocks: Mapping[str, Span | None], old: Layout, new: Layout) -> list[Span]:
    """The addresses in use that `new` would put out of range. Those that already are make nothing worse."""
    if not (lost := difference(old.addresses, new.addresses)):
        return []
    first, last = lost[0][0], lost[-1][1]
    return intersection(lost, merged(b for b in blocks.values() if b and b[0] <= last and first <= b[1]))


def name_for(viewer: Pool, other: PoolId) -> str:
    """Who may edit the pools of one namespace need not learn what other namespaces hold."""
    hidden = viewer.namespace and other.namespace not in ("", viewer.namespace)
    return "a pool in another namespace" if hidden else str(other)


def listing(spans: Sequence[Span]) -> str:
    more = f" and {len(spans) - MAX_LISTED} more" if len(spans) > MAX_LISTED else ""
    return ", ".join(map(format_span, spans[:MAX_LISTED])) + more

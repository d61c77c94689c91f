"""The requests that change a cluster. Each is conditional on the `resourceVersion` that was read."""

from collections.abc import Mapping
from contextlib import suppress

from quiesce.controller import (
    ApiError,
    BadRequest,
    Conflict,
    Context,
    Forbidden,
    Invalid,
    NotFound,
    Object,
    TooManyRequests,
    is_label_key,
    is_label_value,
    printable,
)

LabelChanges = Mapping[str, str | None]

FENCE = "quiesce.dev/fence"
"""An annotation that is set, and removed again, only to move the cluster's `resourceVersion`."""

_LANDED = "our last patch landed"


def invalid(changes: LabelChanges) -> dict[str, str]:
    """The changes that no server would accept, with the causes. They are not sent, and so not retried."""
    faults = {}
    for key, value in changes.items():
        if not is_label_key(key):
            faults[key] = "the key is not a valid label key"
        elif value is not None and not is_label_value(value):
            faults[key] = f"{value[:100]!r} is not a valid label value"
    return faults


async def write_labels(cluster: Object, changes: LabelChanges, ctx: Context) -> dict[str, str]:
    """Write all changes at once or, failing that, each alone. Returns the refused keys, with the causes."""
    try:
        await _patch(cluster, {"labels": changes}, ctx)
    except (Conflict, NotFound, TooManyRequests):
        raise
    except ApiError as error:
        if len(changes) == 1:
            return dict.fromkeys(changes, printable(f"{error.reason}: {error}"[:500]))
        refused: dict[str, str] = {}
        for key, value in changes.items():
            refused |= await write_labels(cluster, {key: value}, ctx)
        return refused
    return {}


async def fence(cluster: Object, ctx: Context, *, releasing: bool) -> None:
    """Before a key is released, make any patch fail that is still on its way to set it.

    One may be, from a frozen replica or after a timeout, unless a later one has landed.
    """
    is_set = FENCE in cluster.annotations
    if is_set or (releasing and not ctx.memo.get(_LANDED)):
        # A server that refuses all our patches refuses the late one too, and must not block a deletion.
        with suppress(BadRequest, Forbidden, Invalid):
            await _patch(cluster, {"annotations": {FENCE: None if is_set else "true"}}, ctx)


async def _patch(cluster: Object, metadata: Mapping[str, LabelChanges], ctx: Context) -> None:
    ctx.memo[_LANDED] = False
    await ctx.patch(cluster, {"metadata": metadata})
    ctx.memo[_LANDED] = True

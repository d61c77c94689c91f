"""The merge patch that sets parts of a status and leaves the rest alone."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from quiesce.controller.kinds.objects import to_plain
from quiesce.controller.writes.compare import replacement
from quiesce.controller.writes.conditions import Condition, merge_conditions


def status_patch(
    live: dict[str, Any] | None,
    status: msgspec.Struct | Mapping[str, Any] | None,
    conditions: Sequence[Condition],
    generation: int,
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The patch, and the live status as the caller's type sees it, to compare the patch with."""
    seen = live
    wanted: dict[str, Any] = to_plain(status or {})
    if isinstance(status, msgspec.Struct):
        # Through the type, defaults that the server filled in and fields that the type lacks drop out.
        with suppress(msgspec.ValidationError):
            seen = live and to_plain(msgspec.convert(live, type(status)))
        wanted = dict.fromkeys(set(status.__struct_encode_fields__) - {"conditions"}) | wanted
    patch = {name: replacement((seen or {}).get(name), value) for name, value in wanted.items()}
    if conditions:
        held = (live or {}).get("conditions")
        patch["conditions"] = merge_conditions(held or [], conditions, generation)
        seen = {**(seen or {}), "conditions": held}
    return patch, seen

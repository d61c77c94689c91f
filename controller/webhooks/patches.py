"""From a handler's edits to a JSON patch that touches nothing else."""

from typing import Any

import jsonpatch

from quiesce.controller.kinds.rebase import rebase
from quiesce.controller.kinds.wire import decode, encode


def json_patch(raw: bytes, before: dict[str, Any], after: dict[str, Any]) -> list[Any]:
    """The operations that do to `raw` what turned `before`, a typed view of it, into `after`."""
    if encode(before) == encode(after):
        return []
    received = decode(raw)
    return list(jsonpatch.make_patch(received, rebase(received, before, after)))

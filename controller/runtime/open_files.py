"""The process's limit of open files: raised at the start, and shown in `/readyz` when it is near."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

from anyio.abc import TaskStatus

from quiesce.controller.runtime.health import Check
from quiesce.controller.runtime.runnable import Host, Runnable

MACOS_OPEN_MAX = 10_240
"""What macOS always grants. It refuses its own hard limit, which is infinite."""


def raise_limit() -> None:
    """The soft limit is low only for the sake of `select`, which nothing here uses."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, MACOS_OPEN_MAX) if hard == resource.RLIM_INFINITY else hard
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class OpenFiles(Runnable):
    name = "open files"

    @classmethod
    async def serve(cls, runnables: Sequence[Self], host: Host, *, task_status: TaskStatus[None]) -> None:
        def checks() -> Iterator[Check]:
            if problem := host.env.remotes.headroom.problem():
                yield Check(cls.name, problem)

        host.health.checks.append(checks)
        task_status.started()

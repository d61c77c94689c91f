"""`Webhooks`: one kind's hooks, served by every replica."""

from collections.abc import Sequence
from typing import Self, TypeVar

from anyio.abc import TaskStatus

from quiesce.controller.kinds.objects import AnyObject
from quiesce.controller.runtime.runnable import Host, Runnable
from quiesce.controller.webhooks.hooks import Hooks
from quiesce.controller.webhooks.service import serve

T = TypeVar("T", bound=AnyObject)


class Webhooks(Hooks[T], Runnable):
    """Admits and converts objects of `kind`. Every replica serves it, whatever its shard key.

    Admission handlers see each object in the version of `kind`, whichever version was written. They are
    `async def` with a `Review`, or plain `def` with a `SyncReview`. Those run in threads.

    :param kind: `kind.where(labels=, namespace=)` narrows what is reviewed.
    :param reads: Kinds that handlers look up. They are cached from the start, and `quiesce rbac` grants them.
    :param identical: Other versions that have the same fields as `kind`, and so need no conversion function.
    :param failure_policy: What becomes of a request that gets no verdict: it fails, or goes through.
    :param timeout: Seconds that the API server waits for a verdict, from 1 to 30.
    :param flags: Its own command-line flags.
    :param rules: Further permissions for `quiesce rbac`, such as for live reads of a kind that is not cached.
    """

    @classmethod
    async def serve(cls, runnables: Sequence[Self], host: Host, *, task_status: TaskStatus[None]) -> None:
        await serve(runnables, host, task_status)

"""What runs on every replica beside the controllers, such as webhooks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Self

import anyio
import msgspec
from anyio.abc import TaskStatus

from quiesce.controller.runtime.component import Component
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.health import Health
from quiesce.controller.runtime.supervisor import Supervisor


class Host(msgspec.Struct, frozen=True):
    """What a replica that has started hands to its runnables."""

    env: Environment
    supervisor: Supervisor
    health: Health
    addresses: dict[str, str]
    """Where each listener was bound."""
    caches_may_start: anyio.Event = msgspec.field(default_factory=anyio.Event)
    """A cache that is older than the watch of the Leases would have to be listed again."""
    shutdown_hooks: list[Callable[[], Coroutine[Any, Any, None]]] = msgspec.field(default_factory=list)
    """They get a moment after the hand-over, while the caches still run."""


class Runnable(Component, ABC):
    """Runs from before the caches fill until the controllers have stopped."""

    @classmethod
    @abstractmethod
    async def serve(cls, runnables: Sequence[Self], host: Host, *, task_status: TaskStatus[None]) -> None:
        """Run all of a replica's runnables of this class. Call `task_status.started()` once they serve."""

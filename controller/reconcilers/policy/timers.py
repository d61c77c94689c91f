"""When a policy's parts get another turn. One that fails backs off alone, and holds up no other."""

import time

from quiesce.controller.reconcilers.policy.model import FOREVER
from quiesce.controller.reconcilers.policy.reads import Part
from quiesce.queues import Backoff

RETRY = Backoff(base=0.5, cap=300.0)


class Timers:
    """Parts that want another turn at a given time, whatever the watches say."""

    def __init__(self) -> None:
        self._due: dict[Part, float] = {}
        self._failures: dict[Part, int] = {}

    def settle(self, part: Part, *, retry: bool) -> None:
        """End a part's turn."""
        if retry:
            failures = self._failures[part] = self._failures.get(part, 0) + 1
            self._due[part] = time.monotonic() + RETRY.delay(failures - 1)
        else:
            self._due.pop(part, None)
            self._failures.pop(part, None)

    def fire(self) -> None:
        now = time.monotonic()
        for part in [part for part, due in self._due.items() if due <= now]:
            del self._due[part]
            part.notify(None)

    @property
    def wait(self) -> float:
        """Seconds until the next one is due."""
        return min(self._due.values(), default=FOREVER) - time.monotonic()

"""When a policy's readers get another turn, and how fast it may repair one object."""

import time
from collections import OrderedDict
from collections.abc import Hashable

from quiesce.controller.reconcilers.policy.model import FOREVER
from quiesce.controller.reconcilers.policy.reads import Reader

FIRST_RETRY, LAST_RETRY = 0.5, 300.0
REPAIR_BURST, REPAIR_INTERVAL = 25, 5.0


class Timers:
    """Readers that want another turn at a given time, whatever the watches say."""

    def __init__(self) -> None:
        self._due: dict[Reader, float] = {}
        self._delays: dict[Reader, float] = {}

    def after(self, reader: Reader, seconds: float) -> None:
        self._due[reader] = time.monotonic() + seconds

    def settle(self, reader: Reader, *, retry: bool) -> None:
        """End a reader's turn. Each failure in a row doubles its wait."""
        if retry:
            self._delays[reader] = min(2 * self._delays.get(reader, FIRST_RETRY / 2), LAST_RETRY)
            self.after(reader, self._delays[reader])
        else:
            self._due.pop(reader, None)
            self._delays.pop(reader, None)

    def fire(self) -> None:
        now = time.monotonic()
        for reader in [reader for reader, due in self._due.items() if due <= now]:
            del self._due[reader]
            reader.notify(None)

    @property
    def wait(self) -> float:
        """Seconds until the next one is due."""
        return min(self._due.values(), default=FOREVER) - time.monotonic()


class Repairs:
    """Keeps a fight over one object slow: a burst of repairs goes through at once, then one per interval."""

    def __init__(self) -> None:
        self._paid_until: OrderedDict[Hashable, float] = OrderedDict()

    def wait(self, subject: Hashable) -> float:
        """Seconds until the next repair, if above zero."""
        if subject not in self._paid_until:
            return 0.0
        return self._paid_until[subject] - time.monotonic() - (REPAIR_BURST - 1) * REPAIR_INTERVAL

    def count(self, subject: Hashable) -> None:
        now = time.monotonic()
        self._paid_until[subject] = max(self._paid_until.pop(subject, now), now) + REPAIR_INTERVAL
        while next(iter(self._paid_until.values())) < now:
            self._paid_until.popitem(last=False)

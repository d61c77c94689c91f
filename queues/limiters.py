"""How long a retry waits."""

import random
from collections.abc import Hashable
from dataclasses import dataclass, field

from quiesce.queues.clock import Clock


@dataclass(frozen=True)
class Backoff:
    """Doubles from `base` up to `cap` seconds, less a random share of up to `jitter`."""

    base: float = 0.01
    cap: float = 300.0
    jitter: float = 0.25

    def delay(self, failures: int) -> float:
        """The wait after `failures` earlier failures in a row."""
        return min(self.cap, self.base * 2.0 ** min(failures, 64)) * (1 - self.jitter * random.random())


class TokenBucket:
    """Lets `burst` through at once, then `rate` a second.

    It owes at most `max_debt` tokens, so that the wait after a flood is short. Past that, the rate gives way.
    """

    def __init__(
        self, rate: float = 100, burst: int = 1000, clock: Clock | None = None, max_debt: int = 500
    ) -> None:
        self._max_debt = max_debt
        self._rate = rate
        self._burst = burst
        self._clock = clock or Clock()
        self._tokens = float(burst)
        self._filled = self._clock.now()

    def reserve(self) -> float:
        """Take a token, and return how long to wait before using it."""
        now = self._clock.now()
        filled = min(self._burst, self._tokens + (now - self._filled) * self._rate)
        self._tokens = max(filled - 1, -self._max_debt)
        self._filled = now
        return max(0.0, -self._tokens / self._rate)

    def refund(self) -> None:
        """Give back a token that was not used."""
        self._tokens += 1


@dataclass
class RateLimiter:
    """Backoff for each key under one bucket for all keys. The longer wait wins."""

    backoff: Backoff = field(default_factory=Backoff)
    bucket: TokenBucket = field(default_factory=TokenBucket)
    failures: dict[Hashable, int] = field(default_factory=dict, init=False)

    def when(self, key: Hashable) -> float:
        failures = self.failures.get(key, 0)
        self.failures[key] = failures + 1
        return max(self.backoff.delay(failures), self.bucket.reserve())

    def refund(self, key: Hashable) -> None:
        """A retry was not waited for, so it takes no token and does not lengthen the next."""
        self.failures[key] -= 1
        self.bucket.refund()

    def forget(self, key: Hashable) -> None:
        self.failures.pop(key, None)

"""How a reconcile can end, besides returning `None` or raising."""

import math
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Requeue:
    """Run the key again in `after` seconds, or sooner if something changes."""

    after: float = 0.0

    def __post_init__(self) -> None:
        # One that cannot be ordered would hold up every other key's timer.
        if not isinstance(self.after, int | float) or math.isnan(self.after):
            raise TypeError(f"Requeue takes a number of seconds, not {self.after!r}")


Result: TypeAlias = Requeue | None

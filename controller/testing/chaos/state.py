"""What the agent in a replica tells the suite."""

import msgspec

JUMPS = tuple(sign * hours * 3600 for sign in (1, -1) for hours in (1, 30 * 24, 400 * 24))
"""The seconds by which it can move its process's wall clock."""


class State(msgspec.Struct):
    problems: list[str]
    """Why it is not ready."""
    busy: list[str] = []
    """Whatever has work that is waiting, running or failing."""
    leading: bool = False
    owned: dict[str, str] = {}
    """The partitions that it works on, as a hexadecimal mask for each controller."""
    lease: str = ""
    """The name of its member Lease."""
    tasks: int = 0
    skew: float = 0

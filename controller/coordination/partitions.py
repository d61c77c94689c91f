"""Keys hash to partitions, and partitions are dealt to members. A set of partitions is a bit mask."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import TypeAlias

PARTITIONS = 128
ALL = (1 << PARTITIONS) - 1

Assignment: TypeAlias = dict[str, dict[str, int]]
"""For each controller, each member's partitions."""


@lru_cache(maxsize=1024)  # a busy key is asked about at each change and each run
def partition_of(text: str) -> int:
    """The same in every process and release: replicas of different versions must agree."""
    # Not a CRC: that is linear, so keys that look alike would clump.
    return blake2b(text.encode()).digest()[0] % PARTITIONS


def assign(previous: Assignment, members: Mapping[str, Mapping[str, bool]]) -> Assignment:
    """Deal each controller's partitions to the members that run it, moving as few as can be.

    `members` gives each member's controllers, and whether each is sharded there. One that is not goes whole
    to one member.
    """
    result: Assignment = {}
    whole = []
    for name in sorted({name for runs in members.values() for name in runs}):
        held = {m: previous.get(name, {}).get(m, 0) for m in sorted(members) if name in members[m]}
        if all(members[member][name] for member in held):
            result[name] = _deal(held)
        else:
            whole.append((name, held))
    load = Counter(member for _, held in whole for member, mask in held.items() if mask == ALL)
    for name, held in whole:
        owner = min(held, key=lambda member: (held[member] != ALL, load[member]))
        load[owner] += held[owner] != ALL
        result[name] = {owner: ALL}
    return result


def _deal(held: dict[str, int]) -> dict[str, int]:
    # The odd partitions go to those who hold most, who then give up the fewest.
    order = sorted(held, key=lambda member: -held[member].bit_count())
    each, odd = divmod(PARTITIONS, len(order))
    quotas = {member: each + (place < odd) for place, member in enumerate(order)}
    free = ALL
    shares = {}
    for member, quota in quotas.items():
        shares[member] = _lowest(held[member] & free, quota)
        free &= ~shares[member]
    for member, quota in quotas.items():
        shares[member] |= _lowest(free, quota - shares[member].bit_count())
        free &= ~shares[member]
    return shares


def _lowest(mask: int, count: int) -> int:
    if mask.bit_count() <= count:
        return mask
    rest = mask
    for _ in range(count):
        rest &= rest - 1
    return mask ^ rest

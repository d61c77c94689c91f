"""Steady change for a long time: memory, tasks and sockets must stay flat."""

import time
from collections.abc import Callable
from statistics import median

import anyio
import psutil

from quiesce.controller.testing import Chaos
from quiesce.controller.testing.chaos.fleet import Member

SAMPLE_EVERY = 5
PARTS = 4
MAY_GROW = {"MB": 3, "tasks": 5, "sockets": 5}
"""From the second quarter's median to the last one's. The first quarter is the warm-up."""


async def soak(chaos: Chaos, seconds: float, say: Callable[[str], None]) -> None:
    members = chaos.fleet.members
    parts: list[dict[Member, list[dict[str, float]]]] = []
    async with chaos.changes.running():
        for _ in range(PARTS):
            parts.append({member: [] for member in members})
            end = time.monotonic() + seconds / PARTS
            while time.monotonic() < end:
                await anyio.sleep(SAMPLE_EVERY)
                for member in members:
                    parts[-1][member].append(await _sample(member))
                    member.proxy.requests.clear()
            say(f"Quarter {len(parts)} ends with {[parts[-1][member][-1] for member in members]}")
    say("| Replica | Median of | " + " | ".join(f"Quarter {n + 1}" for n in range(PARTS)) + " |")
    for place, member in enumerate(members, 1):
        for name, allowed in MAY_GROW.items():
            medians = [median(sample[name] for sample in part[member]) for part in parts]
            say(f"| {place} | {name} | " + " | ".join(f"{each:.1f}" for each in medians) + " |")
            if medians[-1] > medians[1] + allowed:
                chaos.report.violations.append(f"not flat: replica {place} has {medians} {name}")
    await chaos.check()


async def _sample(member: Member) -> dict[str, float]:
    """Memory includes script workers. It leaves out mapped files: their eviction would hide a leak."""
    process = psutil.Process(member.replica.pid)
    memory = [each.memory_info() for each in (process, *process.children())]
    return {
        "MB": round(sum(each.rss - each.shared for each in memory) / 1e6, 1),
        "tasks": (await member.ask()).tasks,
        "sockets": len(process.net_connections("all")),
    }

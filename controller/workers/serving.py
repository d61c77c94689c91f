"""The worker's side: one job from standard input, one result to standard output, and again.

The kernel enforces the limits, so they hold inside C code too. Passing one ends the process.
"""

import os
import resource
import signal
import sys
from collections.abc import Callable
from typing import Any

import msgspec

from .protocol import HEADER, MIB, OUT_OF_MEMORY, Limits, frame

_INTERPRETERS = 64 * MIB
_GROWTH = 24
"""How much larger than its JSON an object can be, as Python values and as Lua tables together."""


class Worker:
    """What a job can ask of the process that it runs in."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._largest = self._allowed = 0

    def restart_timer(self) -> None:
        """Grant the whole time limit anew, for the next part of a job that has several."""
        # SIGPROF kills. It counts CPU time, so a busy node does not fail a sound job.
        signal.setitimer(signal.ITIMER_PROF, self.limits.seconds)

    def ask(self, question: object) -> Any:
        """What the `consult` of `Pool.run` answers. The wait counts against no limit."""
        _send(frame(question, question=True))
        return msgspec.msgpack.decode(self._receive())

    def _serve(self, jobs: msgspec.msgpack.Decoder[Any], work: Callable[[Any, "Worker"], object]) -> None:
        while True:
            self._largest = 0
            job = jobs.decode(self._receive())
            self.restart_timer()
            _send(frame(work(job, self)))

    def _receive(self) -> bytes:
        if not (header := sys.stdin.buffer.read(HEADER.size)):
            sys.exit()
        size, _ = HEADER.unpack(header)
        self._largest = max(self._largest, size)
        # In whole MiB, so that a run of small jobs sets it once.
        allowed = _INTERPRETERS + self.limits.memory + _GROWTH * self._largest // MIB * MIB
        if allowed != self._allowed:
            self._allowed = allowed
            _limit_memory(allowed)
        return sys.stdin.buffer.read(size)


def _send(message: bytes) -> None:
    sys.stdout.buffer.write(message)
    sys.stdout.buffer.flush()


def _limit_memory(size: int) -> None:
    if sys.platform != "linux":
        return  # Elsewhere this limit leaves out mapped memory.
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    allowed = size if ceiling == resource.RLIM_INFINITY else min(size, ceiling)
    resource.setrlimit(resource.RLIMIT_DATA, (allowed, ceiling))


def serve(jobs: Any, work: Callable[[Any, Worker], object]) -> None:
    """Be a worker until the pool closes: decode each job as the type `jobs`, and send what `work` returns."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the objects.
    os.nice(5)  # The controller has Leases to renew.
    try:
        Worker(msgspec.json.decode(sys.argv[1], type=Limits))._serve(msgspec.msgpack.Decoder(jobs), work)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)  # An orderly exit needs memory too.

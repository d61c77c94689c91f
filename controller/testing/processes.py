"""Child processes that never outlive their parent, however it ends."""

import os
import random
import signal
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_random = random.SystemRandom()


def free_port() -> int:
    """A loopback port below the range that the system gives to outgoing connections.

    It is left in TIME_WAIT, so that no other call takes it before its server has, with `SO_REUSEADDR`.
    """
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(address := ("127.0.0.1", _random.randrange(10_000, 32_000)))
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
            probe.listen()
            with socket.create_connection(address):
                probe.accept()[0].close()
            return address[1]


class Process:
    """Runs `command` with its output appended to `log`. `env` adds to the environment."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        self._lock = threading.Lock()
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                start_new_session=True,  # Ctrl-C reaches us alone, and we stop things in order
            )
        self.pid = self._child.pid
        # If we die, its input ends with no line, and it kills the child.
        self._guard = subprocess.Popen(
            ["sh", "-c", 'read _ || kill -9 "$0"', str(self.pid)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    @property
    def exit_code(self) -> int | None:
        """`None` while it runs."""
        if self._child.poll() is not None:
            self._dismiss_guard()
        return self._child.returncode

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()
        self._dismiss_guard()

    def stop(self, timeout: float = 30) -> int | None:
        """Send SIGTERM and wait; kill it after `timeout` seconds. Returns its exit code."""
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout)
        self.kill()
        return self.exit_code

    def _dismiss_guard(self) -> None:
        with self._lock:  # `stop` blocks, so it often runs in a thread
            if self._guard.returncode is None:
                self._guard.communicate(b"\n")

"""Times a whole `quiesce` command."""

import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path


def command_cpu(folder: str, *arguments: str, runs: int, exit_code: int = 0) -> float:
    """The median of its CPU seconds in `folder`, with bytecode compiled, as after an installation."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    command = [Path(sys.executable).with_name("quiesce"), *arguments]

    def run() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == exit_code, done.stderr
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return statistics.median(run() for _ in range(runs))

"""The controllers that `bench.compare` runs, each as a command."""

import compileall
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from quiesce.controller.testing import free_port
from quiesce.controller.testing.programs import conda_programs, program

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "bench" / "peers"


@dataclass(frozen=True)
class Launch:
    kubeconfig: Path
    ca_file: Path
    metrics_address: str


Command = list[str | Path]
Contender = Callable[[Launch], Command]


@dataclass(frozen=True)
class Quiesce:
    """Default settings, but for listening on loopback."""

    file: str
    checkout: Path | None = None
    """Another one, which has its own `.venv`."""

    def __call__(self, launch: Launch) -> Command:
        root = self.checkout or ROOT
        scripts = root / ".venv" / "bin" if self.checkout else Path(sys.executable).parent
        for part in ("controller", "queues", "metrics"):  # as an install does
            compileall.compile_dir(root / part, quiet=1)
        return [
            *(scripts / "quiesce", "run", root / self.file),
            f"--metrics-bind-address={launch.metrics_address}",
            f"--health-probe-bind-address=127.0.0.1:{free_port()}",
        ]


@dataclass(frozen=True)
class ControllerRuntime:
    """It needs Go."""

    job: str

    def __call__(self, launch: Launch) -> Command:
        return [_go_peer(), self.job]


def kube_controller_manager(launch: Launch) -> Command:
    return [
        program("kube-controller-manager"),
        *(f"--kubeconfig={launch.kubeconfig}", f"--root-ca-file={launch.ca_file}"),
        "--controllers=root-ca-certificate-publisher-controller",
        *("--kube-api-qps=10000", "--kube-api-burst=10000", "--leader-elect=false", "--secure-port=0"),
    ]


def cloudcoil(launch: Launch) -> Command:
    return [_peer_python(), PEERS / "cloudcoil_publisher.py"]


def kopf(launch: Launch) -> Command:
    return [_peer_python(), "-m", "kopf", "run", "--standalone", "--quiet", "-A", PEERS / "kopf_publisher.py"]


@cache
def _go_peer() -> Path:
    peer = ROOT / "build" / "go-peer"
    subprocess.run(["go", "build", "-p", "1", "-o", peer, "."], cwd=PEERS / "go", check=True)
    return peer


@cache
def _peer_python() -> Path:
    python = conda_programs("bench-peers", ["python 3.14.*", "pip"]) / "python"
    install: Command = [python, "-m", "pip", "install", "--quiet"]
    # The models still name cloudcoil 0.7 as their ceiling, and work on 0.8.
    for arguments in (
        ["-r", PEERS / "requirements.txt"],
        ["--no-deps", "cloudcoil.models.kubernetes==1.34.11.1"],
    ):
        subprocess.run([*install, *arguments], check=True, capture_output=True)
    return python

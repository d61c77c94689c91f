"""A real etcd and kube-apiserver on loopback, with RBAC, random tokens and an audit log."""

import base64
import http.client
import json
import secrets
import shutil
import signal
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from quiesce.controller.errors import QuiesceError
from quiesce.controller.testing import audit
from quiesce.controller.testing.audit import CONTROLLER_USER, AuditLog
from quiesce.controller.testing.processes import Process, free_port
from quiesce.controller.testing.programs import program

START_TIMEOUT = 120.0
USERS = ("admin", CONTROLLER_USER, "other")
"""All may do anything. They are apart so that the audit log can tell whose a write was."""


class ControlPlane:
    """Use it in a `with` block. There is no kubelet, so Pods never run.

    `controllers` are kube-controller-manager's, such as `garbage-collector-controller`, or `*`.
    """

    def __init__(self, controllers: Sequence[str] = (), apiserver_flags: Sequence[str] = ()) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="quiesce-"))
        self.port, self._etcd_port, self._peer_port = free_port(), free_port(), free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.tokens = {user: secrets.token_hex(24) for user in USERS}
        self.ca_file = self.folder / "certs" / "apiserver.crt"
        self.audit = AuditLog(self.folder / "audit.log")
        self.kubeconfig = self.folder / "admin.kubeconfig"
        self.processes: dict[str, Process] = {}
        self._controllers = controllers
        self._flags = apiserver_flags
        self._started_with: dict[str, Sequence[str]] = {}

    def __enter__(self) -> Self:
        try:
            self._prepare()
            self.start_etcd()
            self.start_apiserver()
            self.kubeconfig_for("admin").rename(self.kubeconfig)
            if self._controllers:
                self.start_controller_manager(self._controllers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes.values()):
            process.kill()  # nothing here is worth a graceful stop
        shutil.rmtree(self.folder, ignore_errors=True)

    def kubeconfig_for(
        self, user: str | dict[str, Any] = CONTROLLER_USER, *, server: str = "", namespace: str = "default"
    ) -> Path:
        """A new kubeconfig file for one of `USERS`, or for a kubeconfig's `user` entry such as `{"token": ...}`."""
        cluster = {
            "server": server or self.server,
            "certificate-authority-data": base64.b64encode(self.ca_file.read_bytes()).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [
                {"name": "local", "user": {"token": self.tokens[user]} if isinstance(user, str) else user}
            ],
            "contexts": [
                {"name": "local", "context": {"cluster": "local", "user": "local", "namespace": namespace}}
            ],
            "current-context": "local",
        }
        path = self.folder / f"{secrets.token_hex(6)}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def kubectl(
        self, *arguments: str, input: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run kubectl as the administrator. It blocks: from async code, use `Cluster.kubectl`."""
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}"]
        result = subprocess.run(
            [program("kubectl"), *own, *arguments], input=input, capture_output=True, text=True
        )
        if check and result.returncode:
            raise QuiesceError(f"kubectl {' '.join(arguments)}: {result.stderr.strip()}")
        return result

    def start_etcd(self) -> None:
        """Start etcd, or kill it and start it again on the same data."""
        clients, peers = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{self._peer_port}"
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
            f"--initial-cluster=default={peers}",
            *("--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=200"),
            f"--quota-backend-bytes={8 << 30}",
        )
        self._await(
            "etcd", lambda: http.client.HTTPConnection("127.0.0.1", self._etcd_port, timeout=5), "/health"
        )

    def start_apiserver(self) -> None:
        """Start the API server, or kill it and start it again on the same port."""
        key = self.folder / "service-account.key"
        self._start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self.port}"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/16"),
            *(f"--cert-dir={self.ca_file.parent}", f"--token-auth-file={self.folder / 'tokens.csv'}"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *("--service-account-issuer=https://kubernetes.default.svc", "--authorization-mode=RBAC"),
            "--disable-admission-plugins=ServiceAccount",  # nothing here makes default accounts
            *(f"--audit-policy-file={self.folder / 'audit.json'}", f"--audit-log-path={self.audit.path}"),
            "--audit-log-maxsize=100000",
            *self._flags,
        )

        def connect() -> http.client.HTTPConnection:
            tls = ssl.create_default_context(cafile=self.ca_file)
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=5, context=tls)

        self._await("kube-apiserver", connect, "/readyz")
        self._await("kube-apiserver", connect, "/api/v1/namespaces/default")

    def start_controller_manager(self, controllers: Sequence[str], *flags: str) -> Process:
        """Start kube-controller-manager with these controllers, in place of one that runs."""
        return self._start(
            "kube-controller-manager",
            *(f"--kubeconfig={self.kubeconfig_for('other')}", f"--controllers={','.join(controllers)}"),
            *("--leader-elect=false", "--secure-port=0", "--kube-api-qps=10000", "--kube-api-burst=10000"),
            f"--flex-volume-plugin-dir={self.folder / 'volume-plugins'}",
            *flags,
        )

    def back_up(self) -> Path:
        """Copy etcd's data as it is now."""
        backup, etcd = self.folder / f"backup-{secrets.token_hex(4)}", self.processes["etcd"]
        etcd.signal(signal.SIGSTOP)
        try:
            return shutil.copytree(self.folder / "etcd", backup)
        finally:
            etcd.signal(signal.SIGCONT)

    def restore(self, backup: Path) -> None:
        """Start etcd and the API server again on a backup, so that versions go back.

        kube-controller-manager is restarted too, for it would go on with caches from the future.
        """
        for process in reversed(self.processes.values()):
            process.kill()
        shutil.rmtree(self.folder / "etcd")
        shutil.copytree(backup, self.folder / "etcd")
        self.start_etcd()
        self.start_apiserver()
        if (name := "kube-controller-manager") in self.processes:
            self._start(name, *self._started_with[name])

    def compact(self, revision: int) -> None:
        """Have etcd forget its history before a resource version."""
        with closing(http.client.HTTPConnection("127.0.0.1", self._etcd_port, timeout=30)) as etcd:
            etcd.request("POST", "/v3/kv/compaction", json.dumps({"revision": revision}))
            reply = etcd.getresponse()
            if reply.status != 200 and b"has been compacted" not in (cause := reply.read()):
                raise QuiesceError(f"etcd did not compact: {cause.decode()}")

    def _prepare(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self.folder / "service-account.key").write_bytes(key)
        rows = (f"{token},{user},{user},system:masters\n" for user, token in self.tokens.items())
        (self.folder / "tokens.csv").write_text("".join(rows))
        (self.folder / "audit.json").write_text(json.dumps(audit.POLICY))
        self.audit.path.touch()

    def _start(self, name: str, *flags: str) -> Process:
        if name in self.processes:
            self.processes[name].kill()
        self._started_with[name] = flags
        self.processes[name] = Process([program(name), *flags], self.folder / f"{name}.log")
        return self.processes[name]

    def _await(self, name: str, connect: Callable[[], http.client.HTTPConnection], path: str) -> None:
        process, deadline = self.processes[name], time.monotonic() + START_TIMEOUT
        while process.exit_code is None and time.monotonic() < deadline:
            with suppress(OSError, http.client.HTTPException), closing(connect()) as connection:
                connection.request("GET", path, headers={"Authorization": f"Bearer {self.tokens['admin']}"})
                if connection.getresponse().status == 200:
                    return
            time.sleep(0.05)
        raise QuiesceError(f"{name} did not start: {' '.join(process.output.splitlines()[-3:])}")

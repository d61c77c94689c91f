"""Exec credential plugins: the ExecCredential protocol. It blocks, so it runs on the loader's thread."""

import atexit
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import msgspec

from quiesce.controller.api.kubeconfig import Choice, Exec, document_of
from quiesce.controller.errors import ConfigError

VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
EXTENSION = "client.authentication.k8s.io/exec"
TIMEOUT = 300.0
"""Long enough to sign in with a browser. A plugin that has the terminal may take as long as it likes."""


@dataclass(frozen=True, repr=False)
class Grant:
    """Who we are, from a source whose answers expire."""

    token: str = ""
    certificate: bytes = b""
    key: bytes = b""
    renew_at: float = float("inf")
    """On the monotonic clock."""


class _Status(msgspec.Struct, rename="camel"):
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None


class _Credential(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = ""
    status: _Status | None = None


@dataclass(frozen=True, repr=False)
class Plugin:
    """Equal plugins give the same credentials."""

    config: Exec
    command: str
    cluster: dict[str, Any] | None

    @classmethod
    def of(cls, choice: Choice, config: Exec, authority: bytes) -> "Plugin":
        subject = f"the exec of user {choice.user.name!r}"
        if not config.command:
            raise ConfigError(f"{subject} has no command")
        if config.api_version not in VERSIONS:
            raise ConfigError(f"{subject} needs the apiVersion {' or '.join(VERSIONS)}")
        modes = ("Never", "IfAvailable", "Always", *([""] if config.api_version == VERSIONS[1] else []))
        if config.interactive_mode not in modes:
            raise ConfigError(f"{subject} needs an interactiveMode of Never, IfAvailable or Always")
        if not all(variable.name for variable in config.env):
            raise ConfigError(f"{subject} has an env entry with no name")
        command = str(choice.user.path(config.command)) if os.sep in config.command else config.command
        return cls(config, command, _cluster_info(choice, authority) if config.provide_cluster_info else None)

    def run(self) -> Grant:
        subject = f"the output of the credential plugin {self.command}"
        try:
            credential = msgspec.convert(document_of(self._output(), subject), _Credential)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{subject} is no ExecCredential: {error}") from None
        if credential.api_version != self.config.api_version or credential.kind not in ("", "ExecCredential"):
            raise ConfigError(f"{subject} is no ExecCredential of {self.config.api_version}")
        status = credential.status or _Status()
        certificate, key = status.client_certificate_data or "", status.client_key_data or ""
        if bool(certificate) != bool(key) or not (status.token or key):
            raise ConfigError(f"{subject} needs a token, or both clientCertificateData and clientKeyData")
        expiry = status.expiration_timestamp.timestamp() if status.expiration_timestamp else float("inf")
        renew_at = time.monotonic() + max(1.0, 0.8 * (expiry - time.time()))
        return Grant(status.token or "", certificate.encode(), key.encode(), renew_at)

    def _output(self) -> bytes:
        config, subject = self.config, f"the credential plugin {self.command}"
        interactive = config.interactive_mode != "Never" and os.isatty(0)
        if config.interactive_mode == "Always" and not interactive:
            raise ConfigError(f"{subject} has the interactiveMode Always, and standard input is no terminal")
        spec = {"interactive": interactive} | ({"cluster": self.cluster} if self.cluster else {})
        info = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": config.api_version, "spec": spec})
        added = {variable.name: variable.value for variable in config.env}
        try:
            # Standard error stays ours: that is where a plugin prompts, and says why it failed.
            process = subprocess.Popen(
                [self.command, *config.args],
                executable=self._executable(),
                env={**os.environ, **added, "KUBERNETES_EXEC_INFO": info.decode()},
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot run {subject}: {getattr(error, 'strerror', error)}") from None
        atexit.register(process.kill)
        with process:
            try:
                output, _ = process.communicate(timeout=None if interactive else TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()
                raise ConfigError(f"{subject} gave no answer in {TIMEOUT:g} s") from None
            finally:
                atexit.unregister(process.kill)
        if process.returncode:
            raise ConfigError(f"{subject} failed with exit code {process.returncode}; see its standard error")
        return output

    def _executable(self) -> str:
        """Looked up on our `PATH`, not on the plugin's, and never in a folder relative to where we stand."""
        found = self.command if os.sep in self.command else shutil.which(self.command)
        if not found or not os.path.isabs(found) or not os.path.exists(found):  # noqa: PTH110, PTH117
            hint = " ".join(self.config.install_hint.split())
            raise ConfigError(f"the credential plugin {self.command} is not installed{hint and ': '}{hint}")
        return found


def _cluster_info(choice: Choice, authority: bytes) -> dict[str, Any]:
    cluster = choice.cluster.value
    optional = {
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": bytes(authority),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((each.extension for each in cluster.extensions if each.name == EXTENSION), None)
    return {
        "server": cluster.server,
        **{name: value for name, value in optional.items() if value},
        "config": config,
    }

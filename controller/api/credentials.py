"""Where the API server is and who we are, on kubernetes-asyncio's loaders.

Its loaders read credentials once. `Credentials` runs them again when a token nears its end, when the
server rejects it, and each minute for files that rotate on disk.
"""

import importlib
import importlib.util
import os
import re
import ssl
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import anyio
import yaml

from quiesce.controller.errors import ConfigError
from quiesce.controller.manifests.reading import ManifestError, parse_yaml

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_AFTER = 60.0
LOAD_TIMEOUT = 60.0
MAX_KUBECONFIG = 1 << 20

# All that a kubeconfig from a Secret may hold: none of it names a program or a file.
_INERT = {
    "cluster": {
        *("server", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"),
        *("proxy-url", "disable-compression", "extensions"),
    },
    "user": {"token", "client-certificate-data", "client-key-data", "username", "password", "extensions"},
}


@dataclass(frozen=True)
class Access:
    """One loaded set of credentials."""

    host: str
    namespace: str
    authorization: str = field(repr=False)
    tls: ssl.SSLContext
    tls_digest: bytes = field(repr=False)
    server_name: str | None
    proxy: str | None = field(repr=False)
    reload_at: float


@dataclass
class _Loaded:
    """What a loader fills in, named as in kubernetes-asyncio's `Configuration`."""

    host: str = ""
    api_key: dict[str, str] = field(default_factory=dict)
    ssl_ca_cert: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    verify_ssl: bool = True
    tls_server_name: str | None = None
    proxy: str | None = None
    namespace: str = "default"
    lasts: float = field(default_factory=lambda: REREAD_AFTER)


class Credentials:
    def __init__(self, origin: str, load: Callable[[_Loaded], Awaitable[None]]) -> None:
        self._origin = origin
        self._load = load
        self._lock = anyio.Lock()
        self.access: Access | None = None

    @classmethod
    def find(
        cls, kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None
    ) -> "Credentials":
        """Use `kubeconfig`, else `$KUBECONFIG`, else the Pod's service account, else `~/.kube/config`."""
        paths = os.fspath(kubeconfig or os.environ.get("KUBECONFIG", ""))
        if not paths and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
            return cls.in_cluster()
        paths = paths or "~/.kube/config"

        async def load(loaded: _Loaded) -> None:
            if not any(path and Path(path).expanduser().exists() for path in paths.split(os.pathsep)):
                raise ConfigError(
                    f"no kubeconfig at {paths}: pass --kubeconfig or set KUBECONFIG; "
                    "`quiesce cluster` starts a local control plane"
                )
            merged = _loaders().kubeconfig.KubeConfigMerger(paths)
            await _from_kubeconfig(loaded, merged.config, context, merged.save_changes)

        return cls(f"kubeconfig {paths}", load)

    @classmethod
    def in_cluster(cls, folder: Path = SERVICE_ACCOUNT) -> "Credentials":
        async def load(loaded: _Loaded) -> None:
            files = str(folder / "token"), str(folder / "ca.crt")
            _loaders().in_cluster.InClusterConfigLoader(*files, try_refresh_token=False).load_and_set(loaded)
            loaded.namespace = (folder / "namespace").read_text().strip()

        return cls(f"the service account in {folder}", load)

    @classmethod
    def untrusted(cls, kubeconfig: bytes) -> "Credentials":
        """Use a kubeconfig that somebody else wrote. It may run no program and read no file."""

        async def load(loaded: _Loaded) -> None:
            if len(kubeconfig) > MAX_KUBECONFIG:
                raise ConfigError(f"the kubeconfig is over the limit of {MAX_KUBECONFIG} bytes")
            (config,) = parse_yaml(kubeconfig, "kubeconfig")
            for part, allowed in _INERT.items():
                for entry in config.get(f"{part}s") or ():
                    if refused := (entry.get(part) or {}).keys() - allowed:
                        raise ConfigError(
                            f"the kubeconfig sets {min(refused)!r}, which is refused in an untrusted one: "
                            "embed a token or certificate data"
                        )
            await _from_kubeconfig(loaded, config, None, None)
            loaded.lasts = float("inf")

        return cls("the kubeconfig", load)

    async def reload(self, stale: Access | None) -> Access:
        """Replace `stale`. All who found it stale at the same time share one load."""
        async with self._lock:
            if self.access is None or self.access is stale:
                self.access = await self._read()
            return self.access

    async def _read(self) -> Access:
        loaded = _Loaded()
        try:
            with anyio.fail_after(LOAD_TIMEOUT):
                await self._load(loaded)
            return self._access(loaded)
        except ConfigError:
            raise
        except Exception as error:
            raise ConfigError(f"cannot use {self._origin}: {_without_secrets(error)}") from None
        finally:
            _loaders().kubeconfig._cleanup_temp_files()  # private keys stay on disk no longer than needed

    def _access(self, loaded: _Loaded) -> Access:
        if not loaded.host.startswith(("https://", "http://")):
            raise ConfigError(f"{self._origin} names no http or https server")
        authorization = loaded.api_key.get("BearerToken", "").strip()
        if not authorization.isprintable():
            raise ConfigError(f"the token in {self._origin} has a line break or another control character")
        files = loaded.ssl_ca_cert, loaded.cert_file, loaded.key_file
        contents = [Path(file).read_bytes() if file else b"" for file in files]
        digest = sha256(repr((contents, loaded.verify_ssl)).encode()).digest()
        if self.access and self.access.tls_digest == digest:
            tls = self.access.tls  # pooled connections belong to their context
        else:
            tls = ssl.create_default_context(cafile=loaded.ssl_ca_cert)
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many cluster CAs lack the key identifiers
            if not loaded.verify_ssl:
                tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            if loaded.cert_file:
                tls.load_cert_chain(loaded.cert_file, loaded.key_file, password="")
        return Access(
            host=loaded.host,
            namespace=loaded.namespace,
            authorization=authorization,
            tls=tls,
            tls_digest=digest,
            server_name=loaded.tls_server_name,
            proxy=loaded.proxy,
            reload_at=time.monotonic() + loaded.lasts,
        )


async def _from_kubeconfig(loaded: _Loaded, config: Any, context: str | None, save: Any) -> None:
    loader = _loaders().kubeconfig.KubeConfigLoader(
        config, context, config_base_path=None, config_persister=save and (lambda _: save())
    )
    await loader.load_and_set(loaded)
    loaded.namespace = loader.current_context["context"].get("namespace") or "default"
    if expiry := getattr(loader, "exec_plugin_expiry", None):
        loaded.lasts = max(1.0, 0.8 * (expiry.timestamp() - time.time()))


def _without_secrets(error: Exception) -> str:
    """The cause of `error`. The loaders and the YAML parser quote what they read, tokens included."""
    if isinstance(error, ManifestError):
        return f"it is not valid YAML at line {error.line or 1}"
    if isinstance(error, yaml.YAMLError):
        mark = getattr(error, "problem_mark", None)
        return f"it is not valid YAML at line {mark.line + 1}" if mark else "it is not UTF-8 text"
    if isinstance(error, TimeoutError):
        return f"its credential plugin gave no answer in {LOAD_TIMEOUT:g} s"
    if isinstance(error, OSError) or type(error).__name__ == "ConfigException":
        return re.sub(r"\{.*\}", "...", str(error), flags=re.DOTALL)
    return "it is empty, or not laid out as a kubeconfig"


@cache
def _loaders() -> SimpleNamespace:
    """Import the two loader modules alone.

    A plain import loads the package's 900 model modules too: 0.3 s and 40 MB that nothing here uses. The
    stand-ins are withdrawn afterwards, so a program that imports kubernetes-asyncio gets all of it.
    """
    package = "kubernetes_asyncio"

    def withdraw() -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == package}

    earlier = withdraw()
    try:
        spec = importlib.util.find_spec(package)
        assert spec
        client: Any = SimpleNamespace(ApiClient=_Loaded, Configuration=_Loaded)
        sys.modules.update({package: importlib.util.module_from_spec(spec), f"{package}.client": client})
        return SimpleNamespace(
            kubeconfig=importlib.import_module(f"{package}.config.kube_config"),
            in_cluster=importlib.import_module(f"{package}.config.incluster_config"),
        )
    finally:
        withdraw()
        sys.modules.update(earlier)

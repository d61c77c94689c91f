"""The kubeconfig format: reading files, merging them, and choosing a context, as kubectl does.

No message here quotes a value that could be a secret.
"""

import os
import re
from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import field

from quiesce.controller.errors import ConfigError
from quiesce.controller.manifests.reading import ManifestError, parse_yaml

MAX_FILE_BYTES = 64 << 20


class Data(bytes):
    """A field in base64."""


class _Extension(msgspec.Struct):
    name: str = ""
    extension: Any = None


class Cluster(msgspec.Struct, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: Data = Data()
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[_Extension] = []


class _Variable(msgspec.Struct):
    name: str = ""
    value: str = ""


class Exec(msgspec.Struct, rename="camel"):
    command: str = ""
    args: list[str] = []
    env: list[_Variable] = []
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(msgspec.Struct):
    name: str = ""
    config: dict[str, str] = {}


class User(msgspec.Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: Data = Data()
    client_key: str = ""
    client_key_data: Data = Data()
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None
    extensions: list[_Extension] = []


class Context(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""
    extensions: list[_Extension] = []


class _NamedCluster(msgspec.Struct):
    name: str = ""
    cluster: Cluster = field(default_factory=Cluster)


class _NamedUser(msgspec.Struct):
    name: str = ""
    user: User = field(default_factory=User)


class _NamedContext(msgspec.Struct):
    name: str = ""
    context: Context = field(default_factory=Context)


class _Config(msgspec.Struct, rename="kebab"):
    kind: Literal["Config", ""] = ""
    api_version: Literal["v1", ""] = field(default="", name="apiVersion")
    preferences: dict[str, Any] = {}
    clusters: list[_NamedCluster] = []
    users: list[_NamedUser] = []
    contexts: list[_NamedContext] = []
    current_context: str = ""
    extensions: list[_Extension] = []


T = TypeVar("T", Cluster, User, Context)


@dataclass(frozen=True, repr=False)
class Entry(Generic[T]):
    """A cluster, user or context, and the file that it came from."""

    name: str
    value: T
    file: Path | None = None
    unknown: str = ""
    """A field of it that the format lacks. That is a fault only in an entry that is used."""

    def path(self, text: str) -> Path:
        """A path that the entry names. A relative one starts at its file's folder."""
        return Path(os.path.normpath(self.file.parent / text) if self.file else text)

    def content(self, name: str, path: str, data: bytes) -> bytes:
        """What the field `name` gives, either as a `path` or as the `data` of `name-data`."""
        if path and data:
            raise ConfigError(f"{self.name!r} sets both {name} and {name}-data: remove one")
        return read_file(self.path(path), f"the {name} of {self.name!r}") if path else data


@dataclass(frozen=True, repr=False)
class Choice:
    """What one context comes to."""

    context: str
    namespace: str
    cluster: Entry[Cluster]
    user: Entry[User]


class Kubeconfig:
    """Files merged in the order that they are added. The first to set a name, or the current context, wins."""

    def __init__(self) -> None:
        self.current_context = ""
        self._entries: dict[str, dict[str, Entry[Any]]] = {"cluster": {}, "user": {}, "context": {}}

    @classmethod
    def read(cls, files: list[Path]) -> "Kubeconfig":
        """Files that do not exist are passed over."""
        merged = cls()
        for file in files:
            if os.path.exists(file):  # noqa: PTH110 (pathlib's raises in a folder that may not be entered)
                merged.add(read_file(file, "the kubeconfig"), file, str(file) if len(files) > 1 else "it")
            elif not os.access(next(filter(os.path.exists, file.parents)), os.X_OK):
                raise ConfigError(f"cannot read the kubeconfig at {file}: Permission denied")
        return merged

    def add(self, text: bytes, file: Path | None = None, subject: str = "it") -> None:
        document = _without_nulls(document_of(text, subject))
        try:
            config = msgspec.convert(document, _Config, dec_hook=_decode_data)
        except msgspec.ValidationError as error:
            cause = re.sub(
                r"Invalid enum value .*(?= - at)", "Expected `kind: Config` and `apiVersion: v1`", str(error)
            )
            raise ConfigError(f"{subject} is not laid out as a kubeconfig: {cause}") from None
        if unknown := _unknown_field(document, config):
            raise ConfigError(f"{subject} has the unknown field {unknown!r}")
        self.current_context = self.current_context or config.current_context
        for part, entries in self._entries.items():
            names = set()
            for given, named in zip(document.get(f"{part}s", ()), getattr(config, f"{part}s"), strict=True):
                if named.name in names:
                    raise ConfigError(f"{subject} has two {part}s named {named.name!r}")
                names.add(named.name)
                entry = Entry(named.name, getattr(named, part), file, _unknown_field(given, named))
                entries.setdefault(named.name, entry)

    def choose(self, name: str | None) -> Choice | None:
        """The context of that name, or else the current one. `None` if neither is set."""
        name = name or self.current_context
        if not name and "" not in self._entries["context"]:
            return None
        context: Context = self._entry("context", name).value
        # A server over plain HTTP needs no user, and kubectl takes one that is missing for none.
        known = context.user in self._entries["user"]
        user = self._entry("user", context.user) if known else Entry(context.user, User())
        return Choice(name, context.namespace, self._entry("cluster", context.cluster), user)

    def _entry(self, part: str, name: str) -> Entry[Any]:
        if not (entry := self._entries[part].get(name)):
            others = ", ".join(map(repr, sorted(self._entries[part])[:10])) or "none"
            raise ConfigError(f"it has no {part} named {name!r}; it has {others}")
        if entry.unknown:
            raise ConfigError(f"the {part} {name!r} has the unknown field {entry.unknown!r}")
        return entry


def read_file(path: Path, subject: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = b""
            while len(content) <= MAX_FILE_BYTES and (more := file.read(max(len(content), 1 << 16))):
                content += more
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot read {subject} at {path}: {getattr(error, 'strerror', error)}") from None
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(f"{subject} at {path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    return content


def document_of(text: bytes, subject: str) -> Any:
    """The one document in a YAML or JSON text that may hold secrets. An empty text is an empty map."""
    try:
        documents = parse_yaml(text, subject)
    except ManifestError as error:
        cause = "" if re.search(r"""['"*]|JSON number""", error.cause) else f": {error.cause}"
        cause = ": a key is repeated" if error.cause.endswith("is repeated") else cause
        raise ConfigError(f"{subject} is not valid YAML at line {error.line or 1}{cause}") from None
    if len(documents) > 1:
        raise ConfigError(f"{subject} holds {len(documents)} YAML documents: give each a file of its own")
    return documents[0] if documents else {}


def decode_base64(text: str) -> bytes:
    """Raises `ValueError`."""
    return b64decode(text.replace("\r", "").replace("\n", ""), validate=True)


def _decode_data(_: type, value: Any) -> Data:
    try:
        return Data(decode_base64(value))
    except (ValueError, AttributeError):
        raise ValueError("Expected base64") from None


def _without_nulls(value: Any) -> Any:
    """To Go, a field that is null is a field that is not set."""
    if isinstance(value, list):
        return [_without_nulls(each) for each in value]
    if isinstance(value, dict):
        kept = {name: each for name, each in value.items() if each is not None}
        return {name: each if name == "extension" else _without_nulls(each) for name, each in kept.items()}
    return value


def _unknown_field(given: dict[str, Any], read: msgspec.Struct) -> str:
    """The first field in `given` that reading it left out. Named entries are not looked into."""
    attributes = dict(zip(read.__struct_encode_fields__, read.__struct_fields__, strict=True))
    for name, value in given.items():
        if name not in attributes:
            return re.split(r"[\s:=]", name)[0][:40] or "?"  # `token:abc`, with no space, is all one key
        inner = getattr(read, attributes[name])
        pairs = zip(value, inner, strict=True) if name == "env" else [(value, inner)]
        for part, part_read in pairs:
            if isinstance(part_read, msgspec.Struct) and (unknown := _unknown_field(part, part_read)):
                return unknown
    return ""

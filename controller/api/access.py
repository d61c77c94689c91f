"""What a connection needs: where the server is, how to get there, and who we are."""

import ipaddress
import re
from base64 import b64encode
from dataclasses import dataclass, field
from ssl import SSLContext
from urllib.parse import quote, unquote, urlsplit

from quiesce.controller.errors import ConfigError

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True)
class Address:
    """The URL of a server or a proxy. As text, it leaves out the user and the password."""

    scheme: str
    host: str
    port: int
    path: str = ""
    login: tuple[str, str] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def parse(cls, url: str, subject: str, schemes: tuple[str, ...] = ("https", "http")) -> "Address":
        try:
            parts = urlsplit(url)
            host, port = host_name(parts.hostname or ""), parts.port
        except ValueError:
            host = ""
        if not host or not url.isprintable() or url.startswith(" ") or parts.scheme not in schemes:
            raise ConfigError(f"{subject} is not a URL that starts with {' or '.join(schemes)}://")
        login = None if parts.username is None else (unquote(parts.username), unquote(parts.password or ""))
        path = quote(parts.path, safe="/%:@!$&'()*+,;=").rstrip("/")
        return cls(parts.scheme, host, _PORTS[parts.scheme] if port is None else port, path, login)

    @property
    def host_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def authority(self) -> str:
        """As in a `Host` header."""
        return self.host_port.removesuffix(f":{_PORTS[self.scheme]}")

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            ip = ipaddress.ip_address(self.host)
        except ValueError:
            return None
        return getattr(ip, "ipv4_mapped", None) or ip

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" or bool(self.ip and self.ip.is_loopback)

    def __str__(self) -> str:
        return self.origin + self.path


@dataclass(frozen=True, eq=False)
class Access:
    """One loaded set of credentials."""

    server: Address
    tls: SSLContext | None = None
    """For the server and for an `https` proxy alike, as in kubectl."""
    server_name: str = ""
    proxy: Address | None = None
    headers: str = field(default="", repr=False)
    """The lines that say who we are."""
    compress: bool = False
    namespace: str = "default"
    reload_at: float = float("inf")


def host_name(text: str) -> str:
    """`text` as it goes on the wire. Raises `ValueError` for what cannot be a host."""
    name = text.encode("idna").decode()
    if not re.fullmatch(r"[\w:%-][\w.:%-]*", name):
        raise ValueError("not a host name")
    return name


def header(name: str, value: str, subject: str) -> str:
    """One line of a request. `subject` is what an error calls the value."""
    if _CONTROL.search(name + value):
        raise ConfigError(f"{subject} has a line break or another control character")
    return f"{name}: {value}\r\n"


def basic(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"

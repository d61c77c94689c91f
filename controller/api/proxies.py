"""Which proxy leads to a server, by the rules that kubectl follows."""

import ipaddress
import os
import re
from contextlib import suppress

from quiesce.controller.api.access import Address
from quiesce.controller.errors import ConfigError

_SCHEMES = ("http", "https", "socks5")
_ENTRY = re.compile(r"\[(?P<v6>.*)\]:(?P<v6_port>\d+)|(?P<host>[^:]*):(?P<port>\d*)")


def proxy_for(server: Address, proxy_url: str = "") -> Address | None:
    """A kubeconfig's `proxy-url`, else the one that the environment gives for this server."""
    if proxy_url:
        return Address.parse(proxy_url, "proxy-url", _SCHEMES)
    name = f"{server.scheme.upper()}_PROXY"
    url = _variable(name)
    if not url or server.is_loopback:
        return None
    if any(_covers(entry.strip().lower(), server) for entry in _variable("NO_PROXY").split(",")):
        return None
    if name == "HTTP_PROXY" and os.environ.get("REQUEST_METHOD"):
        raise ConfigError("$HTTP_PROXY is not trusted under CGI, where a request can set it")
    return Address.parse(url if "://" in url else f"http://{url}", f"${name}", (*_SCHEMES, "socks5h"))


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _covers(entry: str, server: Address) -> bool:
    """Whether one entry of `NO_PROXY` does: `*`, a CIDR, or an address or a domain with an optional port."""
    if entry == "*":
        return True
    ip = server.ip
    if "/" in entry:
        with suppress(ValueError):
            return ip is not None and ip in ipaddress.ip_network(entry, strict=False)
    host, port = entry, ""
    if split := _ENTRY.fullmatch(entry):
        host, port = split["v6"] or split["host"], split["v6_port"] or split["port"]
    if not host or port not in ("", str(server.port)):
        return False
    if ip:
        return Address(server.scheme, host, server.port).ip == ip
    if host.startswith((".", "*.")):
        return server.host.endswith(host.removeprefix("*"))
    return server.host == host or server.host.endswith(f".{host}")

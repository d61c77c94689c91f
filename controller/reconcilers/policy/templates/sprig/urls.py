"""URLs, as Go's `net/url` splits and joins them. It refuses more than `urllib` does."""

import re
from urllib.parse import quote, unquote_to_bytes

from ..go import strconv
from ..go.values import GoError, Map, kind_of, to_bytes, to_text
from .registry import Functions

FUNCTIONS = Functions()
named = FUNCTIONS.named

_PARTS = ("scheme", "host", "path", "query", "opaque", "fragment", "userinfo")
_HOST = re.compile(
    r"(?:\[([^]]*:[^]]*)\]|((?:[-\w.~!$&'()*+,;=<>\"\]\x80-\U0010ffff]|%[89a-fA-F].|%25)*))(?::[0-9]*)?"
)


def _unescaped(text: str) -> str:
    if found := re.search("%(?![0-9a-fA-F]{2}).{0,2}", text):
        raise GoError(f"invalid URL escape {strconv.quote(found[0])}")
    return to_text(unquote_to_bytes(to_bytes(text)))


def _escaped(text: str, safe: str) -> str:
    return quote(to_bytes(text), safe)


def _userinfo(text: str) -> str:
    if not re.fullmatch(r"[-\w.:~!$&'()*+,;=%@]*", text, re.ASCII):
        raise GoError("net/url: invalid userinfo")
    return ":".join(_escaped(_unescaped(part), "$&+,;=") for part in text.split(":", 1))


@named("urlParse")
def parse(url: str) -> Map:
    try:
        return dict.fromkeys((*_PARTS, "hostname"), "") | _split(url)
    except GoError as error:
        raise GoError(f"unable to parse url: parse {strconv.quote(url)}: {error}") from None


def _split(url: str) -> dict[str, str]:
    rest, _, fragment = url.partition("#")
    if re.search("[\0-\x1f\x7f]", rest):
        raise GoError("net/url: invalid control character in URL")
    rest, _, query = rest.partition("?")
    parts = {"query": query, "fragment": _unescaped(fragment)}
    if scheme := re.match("([a-zA-Z][-+.a-zA-Z0-9]*):", rest):
        parts["scheme"], rest = scheme[1].lower(), rest[scheme.end() :]
        if not rest.startswith("/"):
            return parts | {"opaque": rest}
    elif ":" in rest.partition("/")[0]:
        raise GoError(
            "missing protocol scheme" if rest[0] == ":" else "first path segment in URL cannot contain colon"
        )
    if rest.startswith("//") and (scheme or not rest.startswith("///")):
        authority, slash, path = rest[2:].partition("/")
        userinfo, _, host = authority.rpartition("@")
        if not (found := _HOST.fullmatch(host)):
            raise GoError(f"invalid host {strconv.quote(host)}")
        name, rest = found[1] or found[2], slash + path
        parts |= {"host": _unescaped(host), "hostname": _unescaped(name), "userinfo": _userinfo(userinfo)}
    return parts | {"path": _unescaped(rest)}


@named("urlJoin")
def join(parts: Map) -> str:
    for name in _PARTS:
        if not isinstance(value := parts.get(name, ""), str):
            raise GoError(f"unable to parse {name} key, must be of type string, but {kind_of(value)} found")
    scheme, host, path, query, opaque, fragment, userinfo = (parts.get(name, "") for name in _PARTS)
    userinfo = userinfo and _userinfo(userinfo) + "@"
    path = path if path == "*" else _escaped(path, "$&+,/:;=@")
    if opaque:
        middle = opaque
    elif host or userinfo or (scheme and path):
        slash = "/" if host and path and path[0] != "/" else ""
        middle = "//" + userinfo + _escaped(host, "!$&'()*+,;=:[]<>\"") + slash + path
    else:
        middle = "./" + path if ":" in path.partition("/")[0] else path
    fragment = fragment and "#" + _escaped(fragment, "$&+,/:;=?@!()*")
    return f"{scheme and scheme + ':'}{middle}{query and '?' + query}{fragment}"

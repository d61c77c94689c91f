"""Base64, base32, JSON and checksums."""

import base64
import hashlib
import re
import zlib
from typing import Any

from ..go.calls import Callee
from ..go.jsontext import marshal, unmarshal
from ..go.values import GoError, to_bytes, to_text
from .registry import Functions

FUNCTIONS = Functions()
named, lenient = FUNCTIONS.named, FUNCTIONS.lenient


@named("b64enc")
def base64_encode(text: str) -> str:
    return base64.b64encode(to_bytes(text)).decode()


@named("b32enc")
def base32_encode(text: str) -> str:
    return base64.b32encode(to_bytes(text)).decode()


def base64_bytes(text: str) -> bytes:
    """Go names the byte at which it gave up, and a template may print that."""
    data = to_bytes(text)
    found = re.match(rb"([A-Za-z0-9+/\r\n]*)((?:=[\r\n]*)?)((?:=[\r\n]*)?)", data)
    assert found
    digits, first, second = found.groups()
    odd, at = len(digits.translate(None, b"\r\n")) % 4, len(digits)
    if not first:
        bad = at if at < len(data) else at - odd if odd else None
    elif odd < 2:
        bad = at
    elif odd == 2 and not second:
        bad = at + len(first) - (at + len(first) < len(data))
    else:
        end = found.end(2 if odd == 3 else 3)
        bad = end if end < len(data) else None
    if bad is not None:
        raise GoError(f"illegal base64 data at input byte {bad}")
    return base64.b64decode(data)


@named("b64dec")
def base64_decode(text: str) -> str:
    """The text of an error is the result."""
    try:
        return to_text(base64_bytes(text))
    except GoError as error:
        return str(error)


@named("b32dec")
def base32_decode(text: str) -> str:
    data = to_bytes(text).translate(None, b"\r\n")
    try:
        return to_text(base64.b32decode(data))
    except ValueError:
        valid = len(data) - len(data.lstrip(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"))
        if data[valid : valid + 1] == b"=" and valid % 8 >= 2 and len(data) < valid + 8 - valid % 8:
            valid = len(data)
        elif valid == len(data):
            valid -= valid % 8
        return f"illegal base32 data at input byte {valid}"


@lenient("toJson", fallback=lambda _: "")
@named("mustToJson")
def to_json(value: Any) -> str:
    return marshal(value)


@lenient("toPrettyJson", fallback=lambda _: "")
@named("mustToPrettyJson")
def to_pretty_json(value: Any) -> str:
    return marshal(value, indent="  ")


@named("toRawJson", "mustToRawJson")
def to_raw_json(value: Any) -> str:
    return marshal(value, html=False)


@lenient("fromJson", fallback=lambda _: None)
@named("mustFromJson")
def from_json(text: str) -> Any:
    return unmarshal(text)


@named("adler32sum")
def adler32(text: str) -> str:
    return str(zlib.adler32(to_bytes(text)))


def _checksum(algorithm: str) -> Callee:
    def checksum(text: str) -> str:
        return hashlib.new(algorithm, to_bytes(text)).hexdigest()

    return checksum


FUNCTIONS.update({f"{algorithm}sum": _checksum(algorithm) for algorithm in ("sha1", "sha256", "sha512")})

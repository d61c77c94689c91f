"""The least that the data path decodes of an object's bytes."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from quiesce.controller.kinds.objects import OwnerReference

SAFE_NESTING = 1000
TOO_DEEP = b"1e9999"
"""A decoder can pass over this number but not read it, so nobody takes what is left for the whole object."""


class Identity(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class Meta(Identity, gc=False):
    uid: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    finalizers: list[str] = []
    owner_references: list[OwnerReference] = []
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: int | None = None


class _Identified(msgspec.Struct, gc=False):
    metadata: Identity


class _Described(msgspec.Struct, gc=False):
    metadata: Meta


class _RawMetadata(msgspec.Struct, gc=False):
    metadata: msgspec.Raw


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class _ListMeta(msgspec.Struct, rename={"version": "resourceVersion", "token": "continue"}):
    version: str = ""
    token: str = ""


class Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


decode: Callable[[bytes], dict[str, Any]] = msgspec.json.Decoder().decode
encode = msgspec.json.Encoder(order="deterministic").encode
_decode_events = msgspec.json.Decoder(WatchEvent).decode_lines
_decode_page = msgspec.json.Decoder(Page).decode
identify = msgspec.json.Decoder(_Identified).decode
_describe = msgspec.json.Decoder(_Described).decode


def decode_events(lines: bytes) -> list[WatchEvent]:
    try:
        return _decode_events(lines)
    except RecursionError:
        return _decode_events(_shallow(lines))


def decode_page(body: bytes) -> Page:
    try:
        return _decode_page(body)
    except RecursionError:
        return _decode_page(_shallow(body))


def _shallow(data: bytes) -> bytes:
    """`data` with `TOO_DEEP` for what is nested too deeply, so that one object does not stall its watch.

    The API server allows 10,000 levels. Python 3.12 and 3.13 parse fewer, whatever their recursion limit.
    """
    kept, depth, start = [], 0, 0
    for token in re.finditer(rb'"[^"\\]*(?:\\.[^"\\]*)*"|([\[{])|([\]}])', data):
        if token[1] and (depth := depth + 1) == SAFE_NESTING + 1:
            kept.append(data[start : token.start()])
        elif token[2] and (depth := depth - 1) == SAFE_NESTING:
            start = token.end()
    return TOO_DEEP.join([*kept, data[start:]])


def meta_of(raw: bytes) -> Meta:
    return _describe(raw).metadata


def only_metadata(raw: bytes) -> bytes:
    return msgspec.json.encode(msgspec.json.decode(raw, type=_RawMetadata))


def ordinal(resource_version: str) -> int:
    """The place of a version among those of its resource, or 0 if the server's versions have no order."""
    return int(resource_version) if resource_version.isdecimal() else 0


def newest(objects: Iterable[Identity]) -> int:
    """The highest `ordinal` among them."""
    return max(map(int, filter(str.isdecimal, [each.resource_version for each in objects])), default=0)

"""The least that the data path decodes of an object's bytes."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import msgspec

from quiesce.controller.errors import QuiesceError
from quiesce.controller.kinds.objects import OwnerReference
from quiesce.controller.kinds.openapi import fields_of

T = TypeVar("T")
Data: TypeAlias = bytes | memoryview

SAFE_NESTING = 800
"""What parses under Python's default recursion limit, with room for the callers' frames."""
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
encode = msgspec.json.Encoder(order="deterministic", enc_hook=fields_of).encode
encode_unsorted = msgspec.json.Encoder(enc_hook=fields_of).encode
"""Quicker, for what holds no set and is not compared as bytes."""


def reader(parse: Callable[[Data], T], subject: str) -> Callable[[Data], T]:
    """`parse`, made to pass over what is nested too deeply and to say what it could not read."""

    def read(data: Data) -> T:
        try:
            try:
                return parse(data)
            except RecursionError:
                return parse(_shallow(data))
        except msgspec.DecodeError as error:
            cause = str(error)
        except UnicodeDecodeError:
            cause = "it is not UTF-8"
        except RecursionError:
            cause = "it is nested too deeply"
        raise QuiesceError(f"cannot read {subject} from the API server: {cause}")

    return read


decode_events = reader(msgspec.json.Decoder(WatchEvent).decode_lines, "a watch event")
decode_page = reader(msgspec.json.Decoder(Page).decode, "a list")
identify = reader(msgspec.json.Decoder(_Identified).decode, "an object")
_describe = reader(msgspec.json.Decoder(_Described).decode, "an object")
_raw_metadata = reader(msgspec.json.Decoder(_RawMetadata).decode, "an object")


def _shallow(data: Data) -> bytes:
    """`data` with `TOO_DEEP` for what is nested too deeply, so that one object does not stall its watch.

    The API server allows 10,000 levels. Python parses fewer, by its version and its recursion limit.
    """
    kept, depth, start = [], 0, 0
    for token in re.finditer(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|([\[{])|([\]}])', data):
        if token[1] and (depth := depth + 1) == SAFE_NESTING + 1:
            kept.append(data[start : token.start()])
            start = len(data)
        elif token[2] and (depth := depth - 1) == SAFE_NESTING:
            start = token.end()
    return TOO_DEEP.join([*kept, data[start:]])


def identify_all(raws: list[bytes]) -> tuple[list[str], list[Identity]]:
    """The key of each, and what it is made of."""
    metas = [each.metadata for each in map(identify, raws)]
    return [f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name for meta in metas], metas


def meta_of(raw: bytes) -> Meta:
    return _describe(raw).metadata


def only_metadata(raw: bytes) -> bytes:
    return msgspec.json.encode(_raw_metadata(raw))


def ordinal(resource_version: str) -> int:
    """The place of a version among those of its resource, or 0 if the server's versions have no order."""
    return int(resource_version) if resource_version.isdecimal() and len(resource_version) < 100 else 0


def newest(objects: Iterable[Identity]) -> int:
    """The highest `ordinal` among them."""
    versions = [each.resource_version for each in objects]
    return ordinal(max(zip(map(len, versions), versions, strict=True), default=(0, ""))[1])

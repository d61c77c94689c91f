"""Compresses the objects that an audit holds, each of which it reads only once more: when it changes."""

from typing import Any

import msgspec
import zstandard

from quiesce.controller.kinds import wire

MAX_SAMPLE = 32 << 10


class _Metadata(wire.Identity, omit_defaults=True, gc=False):
    uid: str = ""


class _Head(msgspec.Struct, gc=False):
    metadata: _Metadata


class _Packed(_Head, gc=False):
    """Still an object to the informer, which reads only this much of the metadata."""

    zstd: bytes


_decode_head = msgspec.json.Decoder(_Head).decode
_decode_packed = msgspec.json.Decoder(_Packed).decode


class Packer:
    """For one kind. Its objects are much alike, so the first serves as the dictionary for all."""

    def __init__(self) -> None:
        self._compressor: zstandard.ZstdCompressor | None = None
        self._decompressor = zstandard.ZstdDecompressor()

    def pack(self, raw: Any) -> bytes:
        if self._compressor is None:
            sample = zstandard.ZstdCompressionDict(bytes(raw)[:MAX_SAMPLE], zstandard.DICT_TYPE_RAWCONTENT)
            self._compressor = zstandard.ZstdCompressor(level=1, dict_data=sample)
            self._decompressor = zstandard.ZstdDecompressor(sample)
        packed = _Packed(_decode_head(raw).metadata, self._compressor.compress(raw))
        return bytes(memoryview(wire.encode(packed)))  # a copy, without the encoder's spare room

    def unpack(self, packed: bytes) -> bytes:
        return self._decompressor.decompress(_decode_packed(packed).zstd)

"""The forms in which a store holds an object. `packing.py` makes and opens them."""

from typing import TypeAlias

import msgspec

Base: TypeAlias = tuple[bytes, ...]
"""Frames, each the dictionary of the next: one for the kind's base, and two for a family's."""


class Trained(tuple[bytes]):
    """A base that is one whole zstd dictionary, with its own tables, and no frame."""

    __slots__ = ()


class Packed(msgspec.Struct, gc=False):
    base: Base
    data: bytes
    """A frame, less the bytes that all frames start with."""


class Block(msgspec.Struct, eq=False, gc=False):
    """Several objects, packed together. Each of their keys holds it."""

    pieces: tuple[bytes, ...]
    spare: int
    """How many more of them may change or go before it is broken up."""


Held: TypeAlias = bytes | Packed | Block

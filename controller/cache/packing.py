"""Compresses the objects of one kind, most of them each on its own, with a similar one as zstd's dictionary: its base.

Objects whose names differ only after the last dash, as the Pods of one owner do, are a family. A family's second
object becomes its base. Until then the kind's own base serves, which packs under half as well. As objects
drift from a base they pack worse, and once that has wasted several times what a base costs, the family takes a
new one. A wrong guess at a family costs only room.

A family's base is itself packed against the kind's, so that even a family of two loses nothing by it. It lives as
long as anything is packed against it.

A base does little for a bulky family, whose objects are mostly their own content. Its small ones are packed in
blocks as they come in a list, which takes under half the time and less room. But a read opens the whole block,
and a block keeps old versions until it is broken up. So changes go into no block: where they never end, that
would take more time and more room. They get a trained base, which spares zstd from building tables for each.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache

import msgspec
import zstandard

from quiesce.controller.cache.packed import Base, Block, Held, Packed, Trained

MAX_BASE = 32 << 10
"""Of a larger object, only this much becomes a base."""
WORTHWHILE = 2 / 3
"""What does not shrink to this stays as it is. Random data in base64 shrinks to 3/4."""
REST = 15
"""For each of a family that did not shrink, so many more are left alone."""
BULKY = 1 / 3
"""A family is bulky while it does not shrink to this."""
BLOCK = 24
"""The objects in a block, at most. It has at least a third as many."""
MAX_IN_BLOCK = 4 << 10
"""A larger object would make its neighbours slow to read."""
PIECE = 4000
"""A block is held in such pieces, to fill the holes that a list leaves in the heap. Whole, it took a tenth more."""
REBASE_AFTER = 4
"""The waste at which a family takes a new base, in sizes of a base."""
TRAIN_AFTER = 1000
"""The objects that a bulky family packs before each training, which costs what it saves on a quarter as many."""
SAMPLES = 16
MAX_TRAINED = 2 << 10
"""Of the samples, on average. Larger objects pack worse on a trained base."""
FAMILY_BYTES = 200
MAX_FAMILIES_BYTES = 2 << 20
"""Then all families are forgotten, for some will have gone. Those that live on find their bases again."""
_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(
    1, source_size=MAX_BASE, min_match=7, hash_log=13, window_log=17
)
"""Shorter matches are mostly chance ones within IDs, which cost time and save nothing. The window holds a block."""
_TRAINED_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(
    1, min_match=7, hash_log=10, window_log=10
)
"""zstd trusts a dictionary's tables only for a kilobyte at a time."""
_HEADER = len(zstandard.FRAME_HEADER)
_decode_block = msgspec.msgpack.Decoder(dict[str, bytes]).decode


class _Family(msgspec.Struct, gc=False):
    first: str
    """The key of the first object that was met."""
    base: Base = ()
    least: int = sys.maxsize
    """The smallest that siblings of the base have packed to, on average over a run. More is waste."""
    waste: int = 0
    since_training: int = 0
    resting: int = 0
    bulky: bool = False


class Packer:
    def __init__(self) -> None:
        self._kind = _Family("")
        self._families: dict[str, _Family] = {}
        self._families_bytes = 0
        self._plain_decompressor = zstandard.ZstdDecompressor()
        # Each takes 100 to 200 kB, and longer to make than to use.
        self._compressor = lru_cache(2)(self._new_compressor)
        self._decompressor: zstandard.ZstdDecompressor | None = None
        self._last_read: Base = ()
        self.open_block = lru_cache(4)(self._open_block)  # several families may be interleaved

    def pack(
        self, raws: Mapping[str, bytes], earlier_base: Callable[[str], Base], blocks: bool = False
    ) -> dict[str, Held]:
        """Those that compress, by key."""
        packed: dict[str, Held] = {}
        for family, run in self._runs(raws, earlier_base):
            if family.resting > 0:
                family.resting -= len(run)
                continue
            family.since_training += len(run)
            if family.bulky and blocks:
                packed |= self._in_blocks(family, run)
            elif family.bulky and family.since_training > TRAIN_AFTER and len(run) >= SAMPLES:
                self._train(family, list(run.values())[:SAMPLES])
            if run:
                packed |= self._one_by_one(family, run)
        return packed

    def unpack(self, packed: Packed) -> bytes:
        frame = zstandard.FRAME_HEADER + packed.data
        if packed.base is not self._last_read:
            self._last_read, self._decompressor = packed.base, None
            if type(packed.base) is not Trained:
                return self._plain_decompressor.decompress_content_dict_chain([*packed.base, frame])
        if not self._decompressor:  # a second of one family: more are likely to follow
            self._decompressor = zstandard.ZstdDecompressor(self._dictionary(packed.base))
        return self._decompressor.decompress(frame)

    def _open_block(self, block: Block) -> dict[str, bytes]:
        return _decode_block(self._plain_decompressor.decompress(b"".join(block.pieces)))

    def _runs(
        self, raws: Mapping[str, bytes], earlier_base: Callable[[str], Base]
    ) -> list[tuple[_Family, dict[str, bytes]]]:
        """The objects by family. The kind stands in for a family of which only one has been met."""
        relatives: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        for key, raw in raws.items():
            name = key.rpartition("/")[2]
            relatives[name.rpartition("-")[0] or name][key] = raw
        strangers: dict[str, bytes] = {}
        runs = [(self._kind, strangers)]
        for name, run in relatives.items():
            key = next(iter(run))
            family = self._families.get(name) or self._new_family(name, key)
            if not family.base and len(base := earlier_base(key)) > 1:
                family.base = base
                self._families_bytes += len(base[-1])
            if not family.base and family.first == key:
                strangers[key] = run.pop(key)
            runs.append((family, run))
        return runs

    def _one_by_one(self, family: _Family, run: dict[str, bytes]) -> dict[str, Packed]:
        raws = list(run.values())
        if rebased := not family.base or family.waste > REBASE_AFTER * len(family.base[-1]):
            self._rebase(family, raws[0][:MAX_BASE])
        frames = list(map(self._compressor(family.base).compress, raws))
        if siblings := frames[rebased:]:
            size = sum(map(len, siblings))
            if type(family.base) is not Trained:
                family.least = min(family.least, size // len(siblings))
            family.waste = max(0, family.waste + size - family.least * len(siblings))
            self._judge(family, len(siblings), size / sum(map(len, raws[rebased:])))
        return {
            key: Packed(family.base, frame[_HEADER:])
            for key, raw, frame in zip(run, raws, frames, strict=True)
            if len(frame) <= WORTHWHILE * len(raw)
        }

    def _in_blocks(self, family: _Family, run: dict[str, bytes]) -> dict[str, Block]:
        """Takes those that suit blocks out of `run`, if they are enough."""
        keys, packed = [key for key, raw in run.items() if len(raw) <= MAX_IN_BLOCK], dict[str, Block]()
        count = -(-len(keys) // BLOCK) if len(keys) >= BLOCK // 3 else 0
        for place in range(count):
            members = keys[len(keys) * place // count : len(keys) * (place + 1) // count]
            frame = self._compressor(()).compress(
                msgspec.msgpack.encode({key: run.pop(key) for key in members})
            )
            self._judge(family, len(members), shrunk_to := len(frame) / zstandard.frame_content_size(frame))
            if shrunk_to <= WORTHWHILE:
                pieces = tuple(frame[start : start + PIECE] for start in range(0, len(frame), PIECE))
                packed |= dict.fromkeys(members, Block(pieces, len(members) // 3))
        return packed

    def _judge(self, family: _Family, count: int, shrunk_to: float) -> None:
        family.bulky = shrunk_to > BULKY
        if shrunk_to > WORTHWHILE and family is not self._kind:
            family.resting += REST * count

    def _rebase(self, family: _Family, sample: bytes) -> None:
        under = () if family is self._kind else self._kind.base
        family.base = *under, _trimmed(self._compressor(under).compress(sample))
        family.least, family.waste = sys.maxsize, 0
        self._families_bytes += len(family.base[-1])

    def _train(self, family: _Family, samples: list[bytes]) -> None:
        """The new base lasts while it packs at most a tenth worse than the old one packs these."""
        family.since_training, size = 0, sum(map(len, samples)) // len(samples)
        if size > MAX_TRAINED or family is self._kind or type(family.base) is Trained:
            return
        with suppress(zstandard.ZstdError):  # they are too small
            trained = zstandard.train_dictionary(2 * size, [*samples], k=size, d=8, f=12, level=1, steps=1)
            packed = sum(map(len, map(self._compressor(family.base).compress, samples)))
            family.base, family.waste = Trained([trained.as_bytes()]), 0
            family.least = int(1.1 * packed / len(samples))
            self._families_bytes += len(trained)

    def _new_family(self, name: str, first: str) -> _Family:
        if self._families_bytes > MAX_FAMILIES_BYTES:
            self._families, self._families_bytes = {}, 0
        self._families_bytes += FAMILY_BYTES
        return self._families.setdefault(name, _Family(first))

    def _new_compressor(self, base: Base) -> zstandard.ZstdCompressor:
        dictionary = self._dictionary(base) if base else None
        parameters = _TRAINED_PARAMETERS if type(base) is Trained else _PARAMETERS
        return zstandard.ZstdCompressor(dict_data=dictionary, compression_params=parameters)

    def _dictionary(self, base: Base) -> zstandard.ZstdCompressionDict:
        if type(base) is Trained:
            return zstandard.ZstdCompressionDict(base[0], zstandard.DICT_TYPE_FULLDICT)
        content = self._plain_decompressor.decompress_content_dict_chain(list(base))
        return zstandard.ZstdCompressionDict(content, zstandard.DICT_TYPE_RAWCONTENT)


def _trimmed(data: bytes) -> bytes:
    """A copy without the compressor's spare room, which is the size of its input."""
    return bytes(memoryview(data))

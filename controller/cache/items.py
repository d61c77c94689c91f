"""A store's objects, as a mapping from key to the bytes that arrived. Most of a large store is held packed.

Packing costs at least as much CPU as all else that a watch event needs, so these stay as they came:

- All, until a list or the changes bring `LARGE` bytes. So a small store spends no CPU, and zstd is not even loaded.
- The object that changed last, up to `HOT_BYTES` of those before it, and as much again of what was read last.
- Objects under `SMALL` bytes, which would save too little, until the store has `MANY` objects.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from quiesce.controller.cache.packed import Base, Block, Held, Packed

if TYPE_CHECKING:
    from quiesce.controller.cache.packing import Packer

HOT_BYTES = 1 << 17
LARGE = 1 << 21
"""What lay unpacked until then is packed too, and the rest of the store grows into its room."""
SMALL = 512
MANY = 1 << 16


class Items(Mapping[str, bytes]):
    """Only the store changes it. With `frugal`, small objects are packed too, and little is kept hot."""

    def __init__(self, frugal: bool = False) -> None:
        self.held: dict[str, Held] = {}
        self.is_large = False
        self._small = 0 if frugal else SMALL
        self._hot_bytes = HOT_BYTES // 4 if frugal else HOT_BYTES
        self._list_room = self._room = self._hot_bytes if frugal else LARGE
        self._changed: dict[str, Base] = {}  # with the base that each had before
        self._changed_bytes = 0
        self._read: dict[str, bytes] = {}
        self._read_bytes = 0

    def __len__(self) -> int:
        return len(self.held)

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __contains__(self, key: object) -> bool:
        return key in self.held

    def __getitem__(self, key: str) -> bytes:
        held = self.held[key]
        return held if isinstance(held, bytes) else self._read.get(key) or self._unpack(key, held)

    def get(self, key: str, default: bytes | None = None) -> bytes | None:  # type: ignore[override]
        held = self.held.get(key, default)
        return held if held is None or isinstance(held, bytes) else self[key]

    def opened(self, key: str, held: Held) -> bytes:
        if isinstance(held, Block):
            return self._packer.open_block(held)[key]
        return held if isinstance(held, bytes) else self._packer.unpack(held)

    def prepare(self, raws: dict[str, bytes], count: int, blocks: bool = True) -> Mapping[str, Held]:
        """What to hold for these objects, in a store or a list that has `count` others."""
        small = self._small if count < MANY else 0
        worth_it = {key: raw for key, raw in raws.items() if len(raw) >= small}
        if not self.is_large:
            self._list_room -= sum(map(len, worth_it.values()))
            self.is_large = self._list_room < 0
        if not (self.is_large and worth_it):
            return raws
        return raws | self._packer.pack(worth_it, self._base_of, blocks)

    def put(self, key: str, new: Held) -> None:
        if self._changed_bytes > self._hot_bytes:  # first, since the new one is about to be read
            self._cool()
        old = self.held.get(key, b"")
        self.held[key] = new
        if not self.is_large:  # so all is unpacked
            self._room -= len(new) - len(old)  # type: ignore[arg-type]
            if self._room < 0:
                self._pack_all()
            return
        if old:
            self._let_go(key, old)
        if isinstance(new, bytes) and (len(new) >= self._small or len(self.held) > MANY):
            self._changed[key] = old.base if type(old) is Packed else ()
            self._changed_bytes += len(new)

    def put_cold(self, raws: dict[str, bytes]) -> None:
        """As `put` for each, in a large store. They are packed at once, for nobody is about to read them."""
        olds = list(map(self.held.get, raws))
        self.held.update(self.prepare(raws, len(self.held), blocks=False))
        for key, old in zip(raws, olds, strict=True):
            self._let_go(key, old)

    def remove(self, key: str) -> None:
        held = self.held.pop(key)
        if self.is_large:
            self._let_go(key, held)
        else:
            self._room += len(held)  # type: ignore[arg-type]

    @cached_property
    def _packer(self) -> "Packer":
        from quiesce.controller.cache.packing import Packer

        return Packer()

    def _pack_all(self) -> None:
        self.is_large = True
        for key, raw in list(self.held.items()):
            self.put(key, raw)

    def _cool(self) -> None:
        """Pack many at once, while zstd is in the processor's cache."""
        held, cold = self.held, self._changed
        self._changed, self._changed_bytes = {}, 0
        raws = {key: raw for key in cold if isinstance(raw := held.get(key), bytes)}
        held.update(self._packer.pack(raws, cold.__getitem__))

    def _let_go(self, key: str, old: Held | None) -> None:
        self._read.pop(key, None)
        if type(old) is Block:  # quicker than `isinstance` to say no
            old.spare -= 1
            if old.spare <= 0:
                self._break_up(old)

    def _break_up(self, block: Block) -> None:
        left = {
            key: raw for key, raw in self._packer.open_block(block).items() if self.held.get(key) is block
        }
        self.held.update(left | self._packer.pack(left, self._base_of))

    def _base_of(self, key: str) -> Base:
        held = self.held.get(key)
        return held.base if isinstance(held, Packed) else ()

    def _unpack(self, key: str, packed: Held) -> bytes:
        if self._read_bytes > self._hot_bytes:  # all at once, so that a hit costs no bookkeeping
            self._read, self._read_bytes = {}, 0
        raw = self._read[key] = self.opened(key, packed)
        self._read_bytes += len(raw)
        return raw

"""Which partition each key of a controller belongs to."""

import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from quiesce.controller.coordination.partitions import PARTITIONS, partition_of
from quiesce.controller.errors import USER_ERRORS, InvalidObject
from quiesce.controller.runtime.controller import Controller

NOWHERE = PARTITIONS
"""The partition of a key that belongs to another static shard. No mask has this bit."""
REMEMBER_DELETED = 600.0
"""Seconds, and so longer than a backoff."""


class Placement:
    """With `partition_by` or `shard_key`, it is the object that decides.

    A key whose object was deleted stays where that was for a while, so that `gone` follows its last reconcile on
    one replica. `failed` is told when the user's function raises.
    """

    def __init__(
        self, controller: Controller[Any], shard_key: str, failed: Callable[[str, BaseException], None]
    ) -> None:
        self.by_object = bool(controller.partition_by or controller.shard_key)
        self._controller = controller
        self._shard_key = shard_key
        self._failed = failed
        self._placed: dict[str, int] = {}
        self._deleted: OrderedDict[str, tuple[int, float]] = OrderedDict()  # the partition, and until when

    def partition(self, key: str) -> int:
        if not self.by_object:
            return partition_of(key)
        if key in self._placed:
            return self._placed[key]
        if self.was_deleted(key):
            return self._deleted[key][0]
        return NOWHERE if self._shard_key else partition_of(key)

    def was_deleted(self, key: str) -> bool:
        while self._deleted and next(iter(self._deleted.values()))[1] < time.monotonic():
            self._deleted.popitem(last=False)
        return key in self._deleted

    def remember_deleted(self, key: str) -> None:
        """Keep it where it is for a while longer."""
        partition = self.partition(key)
        self._deleted.pop(key, None)
        self._deleted[key] = partition, time.monotonic() + REMEMBER_DELETED

    def place(self, key: str, raw: bytes | None) -> bool:
        """Note where a changed object belongs. Returns whether that is somewhere new."""
        if not self.by_object:
            return False
        if raw is None:
            if key in self._placed and self._controller.gone_handler:
                self.was_deleted(key)
                self.remember_deleted(key)
            self._placed.pop(key, None)
            return False
        before = self.partition(key)
        self._deleted.pop(key, None)
        self._placed[key] = self._partition_of_object(key, raw)
        return before != self._placed[key]

    def _partition_of_object(self, key: str, raw: bytes) -> int:
        controller = self._controller
        try:
            obj = controller.kind.decode(raw)
            shard_key = (controller.shard_key and controller.shard_key(obj)) or ""
            if not isinstance(shard_key, str):  # it would match no replica's
                raise TypeError(f"a shard key is text, not {type(shard_key).__name__}")
            text = controller.partition_by(obj) if controller.partition_by else key
            return partition_of(text) if shard_key == self._shard_key else NOWHERE
        except USER_ERRORS as error:
            if not isinstance(error, InvalidObject):
                self._failed(key, error)
            # All replicas fail alike, so they still agree on one owner, which reports the object.
            return NOWHERE if self._shard_key else partition_of(key)

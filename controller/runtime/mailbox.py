"""Passes keys to whichever replica owns them, through a Lease that all watch.

A watch delivers every version of the Lease. After a list some may have been missed, so then every key runs.
"""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from quiesce.controller.errors import QuiesceError
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.builtin import Lease
from quiesce.controller.runtime.controller import Controller
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.runner import Runner
from quiesce.controller.runtime.triggers import refuse_bare_names
from quiesce.controller.runtime.why.history import ENQUEUE

ANNOTATION = "quiesce.dev/enqueued"
BATCH = 400
"""Keys in one write. An object's annotations may take 256 kB."""
MAX_KEY = 512


class _Message(msgspec.Struct):
    keys: list[str]
    nonce: str
    """A write that changed nothing would reach nobody."""


class Mailbox:
    """One controller's. Replicas with other shard keys share it."""

    def __init__(self, controller: Controller[Any], env: Environment) -> None:
        self._controller = controller
        self._name = f"{env.options.ring}.{controller.name}.enqueued"
        self._namespace = env.own_namespace
        self.informer = env.cache.everywhere(Lease.named(self._name, self._namespace))
        self._client = env.client
        self._runner: Runner | None = None
        self._watching_since = 0.0
        self.informer.on_state.append(self._on_state)
        self.informer.store.observers.append(self._receive)

    def connect(self, runner: Runner) -> None:
        self._runner = runner

    async def send(self, keys: Sequence[str]) -> None:
        if not all(isinstance(key, str) and 0 < len(key.encode()) <= MAX_KEY for key in keys):
            raise ValueError("enqueue takes keys, such as obj.key or key_of(name, namespace)")
        if not all("/" in key for key in keys) and await self._is_namespaced():
            refuse_bare_names(self._controller, keys, "enqueue was given")
        foreign = []
        for key in dict.fromkeys(keys):
            # Whoever owns it next starts later than this, and runs every key.
            if self._runner and self._runner.surely_owns(key):
                self._runner.wake(key, *ENQUEUE)
            else:
                foreign.append(key)
        for start in range(0, len(foreign), BATCH):
            message = msgspec.json.encode(_Message(foreign[start : start + BATCH], secrets.token_hex(8)))
            metadata = {"annotations": {ANNOTATION: message.decode()}}
            await self._client.apply(
                Lease.new(self._name, self._namespace, metadata=metadata), field_manager="quiesce"
            )

    async def _is_namespaced(self) -> bool:
        with suppress(QuiesceError):  # nothing is lost then: once the kind is watched, every key runs
            return (await self._client.discovery.resolve(self._controller.kind)).namespaced
        return False

    @property
    def _listed_at(self) -> float:
        return max((each.listed_at for each in self.informer.watchers.values()), default=0.0)

    def _on_state(self) -> None:
        self._watching_since = self._listed_at

    def _receive(self, _: str, old: bytes | None, raw: bytes | None) -> None:
        if not (self._runner and raw):
            return
        if self._watching_since != self._listed_at:
            self._runner.resync()
        with suppress(KeyError, ValueError):  # somebody else may have edited it
            text = wire.decode(raw)["metadata"]["annotations"][ANNOTATION]
            for key in msgspec.json.decode(text, type=_Message).keys:
                self._runner.wake(key, *ENQUEUE)

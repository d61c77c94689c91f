"""Watches for the signs of one rival, and says when its controllers must hold back.

- They are held from the start, until the first look is complete.
- A sign holds them before any worker can act on the event that brought it.
- A write is dated by the API server, in `managedFields`, and aged by that server's clock. No other clock counts.
- A sign does not age while the server cannot be reached: the rival could not renew it either.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import count
from math import inf
from typing import Any

import anyio
import msgspec

from quiesce.controller.cache.cache import Cache
from quiesce.controller.cache.discovered import RETRY
from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.watcher import WatchSettings
from quiesce.controller.coordination.records import RING_LABEL
from quiesce.controller.errors import USER_ERRORS, Forbidden, QuiesceError
from quiesce.controller.kinds.builtin import Deployment, Lease
from quiesce.controller.kinds.objects import Object
from quiesce.controller.logs import log
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.health import Check
from quiesce.controller.runtime.rivals import SIGNS, Rival

CLOCK_EVERY = 60.0
LONGEST_LEASE = 300.0
"""So that a Lease that was left behind ends, whatever duration it claims."""


class _Entry(msgspec.Struct):
    manager: str = ""
    time: datetime | None = None
    fields: msgspec.Raw = msgspec.field(default=msgspec.Raw(b"{}"), name="fieldsV1")

    def owns(self, path: str) -> bool:
        return Object(msgspec.json.decode(self.fields)).at(*(f"f:{s}" for s in path.split("."))) is not None


class _Metadata(msgspec.Struct, rename="camel"):
    managed_fields: list[_Entry] = []


class _Managed(msgspec.Struct):
    metadata: _Metadata


_decode = msgspec.json.Decoder(_Managed).decode


class _Sign(msgspec.Struct):
    text: str
    lasts: float
    until: float


class Lookout:
    """`ours` are this replica's field managers. `changed` is called when `holding` has."""

    def __init__(
        self, rival: Rival, env: Environment, ours: Collection[str], changed: Callable[[], None]
    ) -> None:
        self.holding = True
        self._rival = rival
        self._env = env
        self._ours = ours
        self._changed = changed
        self._signs: dict[tuple[str, str], _Sign] = {}
        self._named: list[Informer] = []
        """Of its Leases and Deployments. These span the cluster, whatever `--namespace` says."""
        self._doubt = "the first look is not complete"
        self._server_ahead = 0.0
        """Its clock, less our monotonic one."""
        self._news = asyncio.Event()

    def checks(self) -> Iterator[Check]:
        """Holding back leaves the replica ready: its webhooks and other controllers must go on."""
        name = f"rival {self._rival.name}"
        if sign := next(iter(self._signs.values()), None):
            yield Check(name, f"holding back while it is at work: {sign.text}", advisory=True)
        else:
            yield Check(name, f"cannot tell whether it is at work: {self._doubt}" if self.holding else "")
        for each in self._named:
            if isinstance(each.error, Forbidden):
                yield Check(name, f"going by its other signs: {each.error}", advisory=True)

    async def run(self) -> None:
        env, rival, signs = self._env, self._rival, self._env.flags[SIGNS]
        await self._first_clock_reading()
        async with anyio.create_task_group() as tasks:
            cache = Cache(env.client, tasks, settings=WatchSettings(env.options.watch_timeout))
            for name in rival.leases if "leases" in signs else ():
                self._follow(cache.informer(Lease.named(name)), self._on_lease)
            for name in rival.deployments if "deployments" in signs else ():
                self._follow(cache.informer(Deployment.named(name)), self._on_deployment)
            self._named = cache.informers
            written = {env.cache.informer(k): paths for k, paths in rival.writes.items() if "writes" in signs}
            for informer, paths in written.items():
                self._follow(informer, partial(self._on_write, paths))
            while not all(each.readable or each.error for each in written):
                await self._wait(inf)
            while True:
                await self._outlast(cache)
                self.holding = False
                self._changed()
                await self._keep_clock()

    async def _outlast(self, cache: Cache) -> None:
        """Wait until no sign stands, on a list that is newer than the last one's end."""
        ended = 0.0
        while True:
            now = time.monotonic()
            blind = [each for each in self._named if _is_behind(each)]
            for key, sign in list(self._signs.items()):
                if blind:
                    sign.until = now + sign.lasts
                elif sign.until <= now:
                    del self._signs[key]
                    ended = now
            if blind:
                self._doubt = str(blind[0].error or f"the cache of {blind[0].kind!r} is still filling")
            if blind or self._signs:
                await self._wait(min([1.0, *(sign.until - now for sign in self._signs.values())]))
                continue
            await cache.catch_up({}, ended)
            if not self._signs and not any(map(_is_behind, self._named)):
                if ended:
                    log.info("the rival has gone; starting", rival=self._rival.name)
                return

    async def _wait(self, seconds: float) -> None:
        self._news.clear()
        with anyio.move_on_after(seconds):
            await self._news.wait()

    async def _first_clock_reading(self) -> None:
        for failures in count():
            try:
                return await self._read_clock()
            except QuiesceError as error:
                self._doubt = str(error)
                await anyio.sleep(RETRY.delay(failures))

    async def _keep_clock(self) -> None:
        """Until the next sign."""
        while not self.holding:
            await self._wait(CLOCK_EVERY)
            with suppress(QuiesceError):
                await self._read_clock()

    async def _read_clock(self) -> None:
        # In this order, a slow answer makes no write look older than it is.
        self._server_ahead = await self._env.client.clock() - time.monotonic()

    def _follow(self, informer: Informer, look: Callable[..., None]) -> None:
        def observe(key: str, old: bytes | None, new: bytes | None) -> None:
            try:
                look(informer, key, old, new)
            except USER_ERRORS as error:
                informer.callback_failed("rival", key, error)

        for key, raw in informer.store.items.items():
            observe(key, None, raw)
        informer.pinned = True
        informer.store.observers.append(observe)
        informer.on_state.append(self._news.set)

    def _on_lease(self, informer: Informer, key: str, old: bytes | None, new: bytes | None) -> None:
        """Deleting a Lease ends nothing: its holder would make it again."""
        if new is None or RING_LABEL in (lease := self._object(informer, new)).labels:
            return
        renewed = _last_write(new, lambda manager: manager not in self._ours, ["spec.renewTime"])
        # A heartbeat is renewed only once in its duration, and a leader that lets go makes that 1 s.
        lasts = 2 * min(lease.at("spec", "leaseDurationSeconds", default=60), LONGEST_LEASE)
        if renewed and self._concerns(lease):
            self._note(("Lease", key), f"it renews the Lease {key}", lasts, self._left(renewed, lasts))

    def _on_deployment(self, informer: Informer, key: str, old: bytes | None, new: bytes | None) -> None:
        deployment = new and self._object(informer, new)
        if (
            deployment
            and deployment.at("status", "replicas")
            and not self._env.identity.startswith(
                f"{deployment.name}-"
            )  # a Pod is named after its Deployment
            and self._concerns(deployment)
        ):
            self._note(("Deployment", key), f"its Deployment {key} has Pods", inf, inf)
        elif sign := self._signs.get(("Deployment", key)):
            sign.lasts = sign.until = 0
            self._news.set()

    def _on_write(
        self, paths: Collection[str], informer: Informer, key: str, old: bytes | None, new: bytes | None
    ) -> None:
        manager, lasts = self._rival.field_manager, self._rival.quiet_after
        if not (new and manager.encode() in new):
            return
        written = _last_write(new, manager.__eq__, paths)
        if not written or (left := self._left(written, lasts)) <= 0:
            return
        # Without this, a date in the future would count anew at each write of ours.
        if old and written == _last_write(old, manager.__eq__, paths):
            return
        name, kind = (informer.kind.group_kind, ""), informer.kind.kind
        latest = name not in self._signs or self._signs[name].until < time.monotonic() + left
        if latest and self._concerns(self._object(informer, new)):
            self._note(name, f"the field manager {manager!r} has lately written {kind} {key}", lasts, left)

    def _left(self, written: float, lasts: float) -> float:
        """Dates are cut to the second. One in the future counts as now."""
        return lasts - max(0.0, time.monotonic() + self._server_ahead - written - 1)

    def _concerns(self, obj: Object) -> bool:
        return self._rival.when is None or self._rival.when(obj, self._env.options)

    def _note(self, name: tuple[str, str], text: str, lasts: float, left: float) -> None:
        if left <= 0:
            return
        if not self._signs:
            log.warning(
                "holding back while a rival is at work",
                rival=self._rival.name,
                sign=text,
                cure="stop it; if it serves other objects than we do, see --rival-signs",
            )
        self._signs[name] = _Sign(text, lasts, time.monotonic() + left)
        if not self.holding:
            self.holding = True
            self._changed()
            self._news.set()

    @staticmethod
    def _object(informer: Informer, raw: bytes) -> Object:
        api_version, kind = informer.kind.gvk
        fields: dict[str, Any] = msgspec.json.decode(raw)
        return Object(fields, apiVersion=api_version, kind=kind)


def _is_behind(informer: Informer) -> bool:
    """A role that may not read it never will, and that must not stop a controller which ran under it before."""
    return not isinstance(informer.error, Forbidden) and bool(informer.error or not informer.readable)


def _last_write(raw: bytes, is_theirs: Callable[[str], bool], paths: Collection[str]) -> float:
    """When a manager that owns one of these fields last wrote, or 0."""
    times = [
        entry.time.timestamp()
        for entry in _decode(raw).metadata.managed_fields
        if entry.time and is_theirs(entry.manager) and any(map(entry.owns, paths))
    ]
    return max(times, default=0.0)

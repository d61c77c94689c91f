"""Posts Events in the background. They never block or fail a reconcile.

An Event's name is a hash of what it says, so a repeat finds the first one, also after a restart. A repeat
is counted in the Event's series only if its reconcile changed something or failed, and at most every five
minutes: a converged controller that announces itself on each pass stays quiet.
"""

import asyncio
import time
from collections import OrderedDict
from hashlib import sha256
from typing import Any, TypeAlias

import anyio
import msgspec

from quiesce.controller.api.client import Client
from quiesce.controller.errors import Conflict
from quiesce.controller.kinds.builtin import Event
from quiesce.controller.kinds.kind import kind_of
from quiesce.controller.kinds.objects import AnyObject, Object
from quiesce.controller.kinds.units import timestamp
from quiesce.controller.logs import log
from quiesce.controller.writes.classify import Outcome
from quiesce.controller.writes.counter import WriteCounter

LANES = 8
"""Events posted at once, to keep up with the workers. An object's all take one lane, and so stay in order."""
MAX_QUEUED = 20_000
MAX_REMEMBERED = 10_000
MAX_NOTE_BYTES = 1024
REPEAT_AFTER = 300.0

_Lane: TypeAlias = asyncio.Queue[tuple[Object, WriteCounter, int]]


class _Sent(msgspec.Struct):
    at: float
    repeats: int = 0


def new_event(obj: AnyObject, reason: str, note: str, warning: bool, action: str, controller: str) -> Object:
    kind = kind_of(obj)
    said = repr((controller, obj.uid, obj.generation, reason, note, warning, action))
    regarding = {"apiVersion": kind.api_version, "kind": kind.kind, "name": obj.name, "uid": obj.uid}
    if obj.namespace:
        regarding["namespace"] = obj.namespace
    return Event.new(
        f"{kind.kind.lower()}.{sha256(said.encode()).hexdigest()[:24]}",
        obj.namespace or "default",
        eventTime=timestamp(micro=True),
        type="Warning" if warning else "Normal",
        reportingController=f"quiesce/{controller}",
        action=action[:128],
        reason=reason[:128],
        note=note.encode(errors="replace")[:MAX_NOTE_BYTES].decode(errors="ignore"),
        regarding=regarding,
    )


class Recorder:
    def __init__(self, client: Client, instance: str) -> None:
        self.backlog = 0
        self._lanes = [_Lane() for _ in range(LANES)]
        self._overflowed = False
        self._client = client
        self._instance = instance[:128]
        self._sent: OrderedDict[str, _Sent] = OrderedDict()

    def record(self, event: Object, counter: WriteCounter, newsworthy: bool) -> None:
        sent = self._sent.get(event.name)
        repeats = int(newsworthy) + (sent.repeats if sent else 0)
        if sent and not (newsworthy and time.monotonic() > sent.at + REPEAT_AFTER):
            sent.repeats = repeats
            counter.count(Event, "skipped")
        elif self.backlog >= MAX_QUEUED:
            counter.count(Event, "error")
            if not self._overflowed:
                log.warning(
                    "dropping Events: they come faster than the API server takes them", waiting=MAX_QUEUED
                )
            self._overflowed = True
        else:
            self._overflowed &= self.backlog > 0
            self.backlog += 1
            self._lanes[hash(event["regarding"]["uid"]) % LANES].put_nowait((event, counter, repeats))
            self._sent[event.name] = _Sent(time.monotonic())
            if len(self._sent) > MAX_REMEMBERED:
                self._sent.popitem(last=False)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for lane in self._lanes:
                tasks.start_soon(self._serve, lane)

    async def flush(self) -> None:
        """Wait for the Events recorded so far."""
        for lane in self._lanes:
            await lane.join()

    async def _serve(self, lane: _Lane) -> None:
        while True:
            event, counter, repeats = await lane.get()
            try:
                counter.count(Event, await self._post(event, repeats))
            except Conflict:
                counter.count(Event, "conflict")
            except Exception as error:  # also one that cannot be encoded
                counter.count(Event, "error")
                self._sent.pop(event.name, None)
                log.warning("cannot post an Event", reason=event["reason"], error=str(error))
            finally:
                self.backlog -= 1
                lane.task_done()

    async def _post(self, event: Object, repeats: int) -> Outcome:
        live = await self._client.get(Event, event.name, event.namespace)
        if live is None:
            await self._client.create({**event, "reportingInstance": self._instance})
        elif repeats:
            series: dict[str, Any] = {"count": live.at("series", "count", default=1) + repeats}
            await self._client.patch(live, {"series": series | {"lastObservedTime": event["eventTime"]}})
        else:
            return "skipped"
        return "changed"

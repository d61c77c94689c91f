"""Two controllers that run beside those under test, and make the runtime's faults easy to see.

One is `async def` and the other plain `def`. Each reconcile is a slow run of unguarded writes, so that a hand-off or
a freeze finds one half done, and reads each write back. Their functions misbehave for an object that asks them to.
"""

import asyncio
import secrets
import time

import anyio
import anyio.to_thread

from quiesce.controller import (
    ConfigMap,
    Context,
    Controller,
    Index,
    Model,
    Object,
    Resource,
    SyncContext,
    resource,
    split_key,
)
from quiesce.controller.testing.chaos.mischief import misbehave, note_overlap

STEPS = 5
PLAIN_STEPS = 3
PAUSE = 0.15
TIMEOUT = 6.0
LABEL = "chaos.quiesce.dev/role"
CONTESTED = "chaos.quiesce.dev/contested"
"""An annotation of each child, for a rival to fight over."""

Child = ConfigMap.where(labels={LABEL: "child"})
PlainChild = ConfigMap.where(labels={LABEL: "plain-child"})
Note = ConfigMap.where(labels={LABEL: "note"})


class CanarySpec(Model):
    revision: int


class CanaryStatus(Model):
    revision: int


@resource("chaos.quiesce.dev/v1")
class Canary(Resource):
    spec: CanarySpec
    status: CanaryStatus | None = None


canary = Controller("canary", Canary, owns=[Child], timeout=TIMEOUT)
plain = Controller("plain-canary", Canary, owns=[PlainChild], timeout=TIMEOUT)
NAMES = (canary.name, plain.name)


def child_data(revision: int, step: int = STEPS) -> dict[str, str]:
    return {"revision": str(revision), "step": str(step)}


def plain_name(name: str) -> str:
    return f"{name}-plain"


@canary.reconcile
async def reconcile(obj: Canary, ctx: Context) -> None:
    note_overlap(canary.name, obj.key)
    asked = misbehave(obj, "reconciler")
    if asked and asked.deed == "hang":
        await anyio.sleep_forever()
    if asked and asked.deed == "anyio":
        await anyio.to_thread.run_sync(asked.occupy, canary.name, obj.key)
    if asked and asked.deed == "asyncio":
        await asyncio.to_thread(asked.occupy, canary.name, obj.key)
    if asked and asked.deed == "loop":
        await ctx.apply(_child(obj.name, "child", {"random": secrets.token_hex(8)}), owned=True)
        return
    await ctx.keys(NOTES, obj.name)
    for data in _steps(obj, await ctx.get(Child, obj.name), STEPS):
        written = await ctx.apply(_child(obj.name, "child", data), owned=True)
        if alarm := _stale_read(written, await ctx.get(Child, obj.name)):
            await ctx.apply(alarm)
        if data != child_data(obj.spec.revision):
            await anyio.sleep(PAUSE)
    await ctx.set_status(obj, CanaryStatus(obj.spec.revision))


@canary.finalize("chaos.quiesce.dev/child")
async def finalize(obj: Canary, ctx: Context) -> None:
    await remove_child(obj.key, ctx)


@canary.gone
async def remove_child(key: str, ctx: Context) -> None:
    """A late write can make the child again after its owner has gone."""
    if child := await ctx.get(Child, *split_key(key)):
        await ctx.delete(child)


@plain.reconcile
def reconcile_plainly(obj: Canary, ctx: SyncContext) -> None:
    note_overlap(plain.name, obj.key)
    if asked := misbehave(obj, "plain"):
        asked.occupy(plain.name, obj.key)
    name = plain_name(obj.name)
    for data in _steps(obj, ctx.get(PlainChild, name), PLAIN_STEPS):
        written = ctx.apply(_child(name, "plain-child", data), owned=True)
        if alarm := _stale_read(written, ctx.get(PlainChild, name)):
            ctx.apply(alarm)
        if data != child_data(obj.spec.revision):
            time.sleep(PAUSE)


@plain.finalize("chaos.quiesce.dev/plain-child")
def finalize_plainly(obj: Canary, ctx: SyncContext) -> None:
    remove_plain_child(obj.key, ctx)


@plain.gone
def remove_plain_child(key: str, ctx: SyncContext) -> None:
    if child := ctx.get(PlainChild, *split_key(plain_name(key))):
        ctx.delete(child)


@canary.watches(Note)
def _mapper(note: Object) -> None:
    misbehave(note, "mapper")


def _index(note: Object) -> list[str]:
    misbehave(note, "index")
    return []


NOTES = Index(Note, _index)


def _steps(obj: Canary, child: Object | None, count: int) -> list[dict[str, str]]:
    """The child's data, write by write."""
    steps = [child_data(obj.spec.revision, step) for step in range(STEPS - count + 1, STEPS + 1)]
    return steps[-1:] if child and child["data"] == steps[-1] else steps


def _child(name: str, role: str, data: dict[str, str]) -> Object:
    metadata = {"labels": {LABEL: role}, "annotations": {CONTESTED: "canary"}}
    return ConfigMap.new(name, metadata=metadata, data=data)


def _stale_read(written: Object, seen: Object | None) -> Object | None:
    """The object that tells the judge, if a write was not read back."""
    if seen and int(seen.resource_version) >= int(written.resource_version):
        return None
    return ConfigMap.new(f"stale-{written.name}", metadata={"labels": {LABEL: "stale-read"}})

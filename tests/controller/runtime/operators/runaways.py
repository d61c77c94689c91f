"""Reconcilers that never converge, and honest ones that write much. Each takes the ConfigMaps with its label."""

import secrets
import time

from quiesce.controller import ConfigMap, Controller, Requeue, Secret, as_kind
from tests.controller.support import Widget


def case(name, kind=Widget, label="", **arguments):
    made = globals()[f"{name}_controller"] = Controller(
        name, as_kind(kind).where(labels={"case": label or name}), **arguments
    )
    return made.reconcile


@case("random", owns=[Secret])
async def random_child(obj, ctx):
    await ctx.apply(Secret.new(obj.name, stringData={"password": secrets.token_hex()}), owned=True)


@case("red", label="fight")
async def red(obj, ctx):
    await ctx.apply(ConfigMap.new("fight", data={"colour": "red"}))


@case("blue", label="fight")
async def blue(obj, ctx):
    await ctx.apply(ConfigMap.new("fight", data={"colour": "blue"}))


@case("measure")
async def measure(obj, ctx):
    await ctx.set_status(obj, {"count": time.monotonic_ns()})
    return Requeue(after=60)


@case("failing")
async def failing(obj, ctx):
    await ctx.list(Widget)
    await ctx.set_status(obj, {"details": {"error": f"no luck at {time.time()}"}})
    raise RuntimeError("no luck")


@case("phases")
async def phases(obj, ctx):
    await ctx.set_status(obj, {"count": min(10, obj.status.count + 1 if obj.status else 1)})


@case("mirror")
async def mirror(obj, ctx):
    if source := await ctx.get(ConfigMap, "mirror"):
        await ctx.apply(Secret.new("mirror", stringData=source["data"]))


@case("many", owns=[ConfigMap])
async def many(obj, ctx):
    for number in range(obj.spec.size):
        await ctx.apply(ConfigMap.new(f"many-{number}"), owned=True)
    await ctx.set_status(obj, {"count": obj.spec.size})

"""Another team's operator, whose controller happens to have the canary's name and kind."""

import os

from quiesce.controller import ConfigMap, Context, Controller
from quiesce.controller.testing.chaos.canary import LABEL, Canary

Receipt = ConfigMap.where(labels={LABEL: "receipt"})

namesake = Controller("canary", Canary, writes=[Receipt])


@namesake.reconcile
async def reconcile(obj: Canary, ctx: Context) -> None:
    data = {"pid": str(os.getpid())}
    await ctx.apply(Receipt.new(f"{obj.name}-receipt", metadata={"labels": {LABEL: "receipt"}}, data=data))

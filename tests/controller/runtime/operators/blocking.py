"""Copies `wanted` to `seen` after a blocking call, and proves by a file lock that nobody else has its key.

`$HOW` says where the call is made, and each object for how many `seconds`.
"""

import asyncio
import fcntl
import os
import time
from pathlib import Path

import anyio.to_thread

from quiesce.controller import ConfigMap, Controller

FOLDER, HOW = Path(os.environ["FOLDER"]), os.environ["HOW"]

blocking = Controller("blocking", ConfigMap)


def call(obj):
    with (FOLDER / obj.name).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            (FOLDER / "overlap").touch()
        print(os.getpid(), file=lock, flush=True)
        if obj["data"].get("seen") != obj["data"]["wanted"] or "ALWAYS" in os.environ:
            time.sleep(float(obj["data"]["seconds"]))  # blocks here


def plain(obj, ctx):
    call(obj)
    ctx.patch(obj, {"data": {"seen": obj["data"]["wanted"]}})


async def awaiting(obj, ctx):
    if HOW == "loop":
        call(obj)
    else:
        await {"anyio": anyio.to_thread.run_sync, "asyncio": asyncio.to_thread}[HOW](call, obj)
    await ctx.patch(obj, {"data": {"seen": obj["data"]["wanted"]}})


blocking.reconcile(plain if HOW == "def" else awaiting)

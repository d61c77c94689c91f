"""An operator as the released docs describe one. A file lock proves that nobody else has its key."""

import fcntl
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from quiesce.controller import Condition, Conditions, ConfigMap, Controller, Model, Resource, resource


class SiteSpec(Model):
    revision: int
    replicas: int = 1


class SiteStatus(Model):
    revision: int = 0
    conditions: Conditions = []


@resource("released.example.com/v1")
class Site(Resource):
    spec: SiteSpec
    status: SiteStatus | None = None


sites = Controller("sites", Site, owns=[ConfigMap])


@sites.reconcile
async def publish(site, ctx):
    async with locked(site):
        data = {"revision": str(site.spec.revision), "replicas": str(site.spec.replicas)}
        await ctx.apply(ConfigMap.new(site.name, site.namespace, data=data), owned=True)
        ready = Condition.of("Ready", True, "Published")
        await ctx.set_status(site, SiteStatus(site.spec.revision), conditions=[ready])


@sites.finalize("released.example.com/cleanup")
async def clean_up(site, ctx):
    async with locked(site):
        witness(f"{site.name}.cleaned").touch()


def witness(name):
    return Path(os.environ["WITNESS_FOLDER"], name)


@asynccontextmanager
async def locked(site):
    if not (source := witness(f"{os.getpid()}.source")).exists():
        modules = [module for name, module in sys.modules.items() if name.startswith("quiesce.")]
        source.write_text("\n".join(filter(None, (module.__spec__.origin for module in modules))))
    with witness(site.uid).open("w") as lock:  # the system drops the lock of a process that is killed
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            witness("overlap").touch()
        await anyio.sleep(0.03)
        yield

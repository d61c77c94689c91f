"""One life of the controller: a reconcile's context, and the informers that it reads through."""

import asyncio
from contextlib import asynccontextmanager, suppress

from quiesce.controller import ServiceAccount
from tests.controller.support import outcomes, reconciling
from tests.controller.writes.model.fields import differences, metadata_of
from tests.controller.writes.model.shape import SELECTED
from tests.controller.writes.model.subject import Read

WATCH_TIMEOUT = 10
VIEWS = ("whole", "label-scoped", "metadata-only")


def _scoped(kind, view):
    if view == "label-scoped":
        return kind.where(labels=SELECTED)
    return kind.metadata_only() if view == "metadata-only" else kind


class Session:
    def __init__(self, ctx, manager, owner, written):
        self.ctx = ctx
        self.owner = owner
        """The reconciled object."""
        self._manager = manager
        self._written = written
        self._views = {shape: {} for shape in written}
        self._news = news = asyncio.Event()

        class Listener:
            def update(self, key, obj):
                news.set()

        self._listener = Listener

    @classmethod
    @asynccontextmanager
    async def start(cls, cluster, shapes, rng):
        """Most kinds get all three informers, in any order. Some get fewer, or none."""
        views = {shape: rng.sample(VIEWS, rng.choice([0, 1, 2, 3, 3, 3, 3])) for shape in shapes}
        written = {shape: [view for view in views[shape] if rng.random() < 0.3] for shape in shapes}
        reads = [_scoped(shape.kind, view) for shape in shapes for view in views[shape]]
        writes = [_scoped(shape.kind, view) for shape in shapes for view in written[shape]]
        async with reconciling(cluster, reads=reads, writes=writes) as (ctx, manager):
            owner = await cluster.client.get(ServiceAccount, "anchor", cluster.namespace)
            session = cls(ctx, manager, owner, written)
            for shape in shapes:
                for view in views[shape]:
                    await session.watch(shape, view)
            yield session

    async def watch(self, shape, view):
        if view not in self._views[shape]:
            kind = self._views[shape][view] = _scoped(shape.kind, view)
            await self.ctx.view(kind, self._listener)

    def describe(self, shape):
        return f"start with informers {list(self._views[shape])}, `writes` naming {self._written[shape]}"

    def skips(self, shape):
        return outcomes(self._manager, kind=shape.kind.kind)["skipped"]

    async def read(self, subject, rng):
        """Read the object in one of the ways that this session can."""
        shape, views = subject.shape, self._views[subject.shape]
        reader = self.ctx if "whole" in views else self.ctx.live
        form, kind = "whole", shape.kind
        if "metadata-only" in views and rng.random() < 0.25:
            form, kind, reader = "metadata-only", views["metadata-only"], self.ctx
        elif shape.model and _fits(shape, subject.stored) and rng.random() < (0.7 if subject.typed else 0.1):
            form, kind = "typed", shape.model
        return Read(await reader.get(kind, subject.name, subject.namespace), form, len(subject.history))

    async def cached(self, subject):
        """What each informer holds. It does not wait, so no watch moves meanwhile."""
        views = self._views[subject.shape].items()
        return {view: await self.ctx.get(kind, subject.name, subject.namespace) for view, kind in views}

    async def catch_up(self, subject):
        """Wait until the informers agree with the last fresh read. Returns the differences if they never do."""
        with suppress(TimeoutError):
            async with asyncio.timeout(WATCH_TIMEOUT):
                while stale(subject, await self.cached(subject)):
                    self._news.clear()
                    await self._news.wait()
        return stale(subject, await self.cached(subject))


def stale(subject, cached):
    """The first informer that differs from the last fresh read, and where."""
    for view, held in cached.items():
        expected = None if view == "label-scoped" and not subject.selected else subject.stored
        if expected and held and view == "metadata-only":
            identity = {name: expected[name] for name in ("apiVersion", "kind")}
            expected, held = (
                identity | {"metadata": metadata_of(expected)},
                held | {"metadata": metadata_of(held)},
            )
        if found := differences(expected, held):
            return view, found
    return None


def _fits(shape, stored):
    """The server drops a `spec` that an apply has emptied, and the types require one."""
    return not stored or "spec" in stored or "spec" not in shape.model.__struct_fields__

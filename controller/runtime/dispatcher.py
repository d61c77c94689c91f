"""Decides which of a controller's functions a key needs, and calls it with a context."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from quiesce.controller.cache.reader import Reader
from quiesce.controller.coordination.partitions import partition_of
from quiesce.controller.errors import InvalidObject
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import AnyObject, split_key
from quiesce.controller.logs import log
from quiesce.controller.runtime.context import Context
from quiesce.controller.runtime.controller import Controller
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.finalizer import Step
from quiesce.controller.runtime.record import Reconcile
from quiesce.controller.runtime.results import Requeue, Result
from quiesce.controller.runtime.stragglers import with_stragglers
from quiesce.controller.runtime.sync_context import SyncContext
from quiesce.controller.runtime.threads import in_thread, is_plain
from quiesce.controller.runtime.triggers import Triggers
from quiesce.controller.writes.counter import WriteCounter
from quiesce.controller.writes.events import new_event
from quiesce.controller.writes.owners import Owner
from quiesce.controller.writes.pruning import Pruner
from quiesce.controller.writes.rewrites import is_builtin
from quiesce.controller.writes.sender import Author, Sender
from quiesce.controller.writes.writer import Writer

KOPF_FINALIZER = b"kopf.zalando.org/KopfFinalizerMarker"
CACHE_LAG = 1.0
"""Seconds to wait when two watches disagree."""


class Dispatcher:
    """The `Work` of one controller's runner. `user_agent` may give one for each write.

    `author` is the field manager, and labels the writes' metrics.
    """

    def __init__(
        self,
        controller: Controller[Any],
        triggers: Triggers,
        env: Environment,
        user_agent: Callable[[Reconcile], str] | None,
        author: str,
    ) -> None:
        scopes: defaultdict[tuple[str, str], list[Kind[Any]]] = defaultdict(list)
        for kind in controller.writes:
            if not kind.scope.metadata_only:
                scopes[kind.gvk].append(kind)
        self.partition = triggers.placement.partition if triggers.placement.by_object else partition_of
        self._controller = controller
        self._triggers = triggers
        self._objects = triggers.primary.store.items
        self._env = env
        self._user_agent = user_agent
        self._author = Author(author, WriteCounter(author, env.registry), controller.sets, dict(scopes))
        self._finalizer = triggers.finalizer
        self._pruner = (
            Pruner(controller.name, controller.owns, controller.optional) if controller.prune else None
        )
        self._plain = {id(each) for each in controller.functions() if is_plain(each)}
        ours = self._finalizer and self._finalizer.name.encode()
        self._warn_of_kopf = not is_builtin(controller.kind.api_version) and ours != KOPF_FINALIZER
        for kind in (controller.kind, *controller.writes):
            self._author.counter.cells(kind.kind)

    def keys(self) -> Iterator[str]:
        return self._triggers.keys()

    def exists(self, key: str) -> bool:
        return key in self._objects.held

    def is_runnable(self, key: str) -> bool:
        primary = self._triggers.primary
        if not primary.readable and primary.problem(split_key(key)[1])[0]:
            return False
        if self._triggers.selected and self._triggers.is_left_alone(key):
            return False
        return key in self._objects.held or bool(self._triggers.stored(key) or self._controller.gone_handler)

    def is_living(self, key: str) -> bool:
        """Whether the key has an object that is not leaving, and that has the finalizer if there is one."""
        raw = self._objects.get(key)
        if not (raw and self.is_runnable(key)):
            return False
        meta = self._triggers.primary.meta_of(raw)
        return not meta.deletion_timestamp and (
            not self._finalizer or self._finalizer.name in meta.finalizers
        )

    def open(self, reconcile: Reconcile) -> tuple[Context, Sender, Owner, Reader, Writer]:
        """The context of a reconcile, and the parts behind it."""
        env, key = self._env, reconcile.record.key
        namespace = key.rpartition("/")[0]
        fence = self._stamping(reconcile, self._user_agent) if self._user_agent else reconcile.fence
        sender = Sender(env.client, env.cache, fence, self._author, reconcile.journal)
        reader = Reader(env.cache, reconcile.record.reads, namespace)
        owner = Owner(key, None, sender, env.cache)
        writer = Writer(sender, reader, owner, namespace)
        return Context(self._controller.name, reconcile, env, reader, writer), sender, owner, reader, writer

    async def reconcile(self, reconcile: Reconcile) -> Result:
        key, journal = reconcile.record.key, reconcile.journal
        ctx, sender, owner, reader, writer = self.open(reconcile)
        if self._pruner:
            journal.kept, reader.reads.incomplete = set(), False
        failed = True
        try:
            if self._triggers.selected and (wait := self._wait_for_other_selectors(key)):
                result: Result = Requeue(wait)
            elif (raw := self._objects.get(key)) is None:
                result = await self._absent(ctx, sender, owner)
            else:
                obj = owner.obj = self._controller.kind.decode(raw)
                if self._warn_of_kopf and KOPF_FINALIZER in raw:
                    self._report_kopf(obj)
                step = self._finalizer and self._finalizer.step(obj, raw)
                if step and step in (Step.NOTHING, Step.CLEAN_UP):
                    result = await self._clean_up(obj, ctx) if step is Step.CLEAN_UP else None
                else:
                    if step and step is Step.ADD:
                        obj = await self._add_finalizer(obj, reconcile, writer)
                    if not self._pruner:
                        result = await self.call(self._controller.reconciler, obj, ctx)
                    else:
                        call = partial(self.call, self._controller.reconciler, obj, ctx)
                        if (result := await with_stragglers(call, ctx, writer)) is None:
                            await self._pruner.prune(owner, journal.kept or (), reader, writer)
            failed = False
            return result
        except InvalidObject as error:
            if error.about is not None:
                self._report_invalid(error)
            raise
        finally:
            if journal.events:
                self.post_events(reconcile, failed)

    def load(self, owner: Owner) -> Any:
        """The key's object, which must exist."""
        owner.obj = self._controller.kind.decode(self._objects[owner.key])
        return owner.obj

    def call(self, function: Any, subject: AnyObject | str, ctx: Context) -> Awaitable[Result]:
        if id(function) in self._plain:
            return in_thread(function, subject, SyncContext(ctx))
        return function(subject, ctx)  # type: ignore[no-any-return]

    def post_events(self, reconcile: Reconcile, failed: bool) -> None:
        journal = reconcile.journal
        while journal.events:  # a thread may be adding more
            event = journal.events.pop(0)
            if reconcile.cancelled is None:
                self._env.recorder.record(event, self._author.counter, journal.changed or failed)

    def _wait_for_other_selectors(self, key: str) -> float:
        """Outside the selected namespaces there is only clean-up, and another copy may be doing that."""
        if self._triggers.is_selected(key):
            return 0.0
        raw = self._triggers.stored(key)
        wait = self._finalizer.wait_unselected(raw) if self._finalizer and raw else None
        return CACHE_LAG if wait is None else wait

    async def _add_finalizer(self, obj: AnyObject, reconcile: Reconcile, writer: Writer) -> Any:
        finalizer = self._finalizer
        assert finalizer
        if finalizer.manager:
            obj = await writer.apply_finalizer(obj, finalizer.name, finalizer.manager)
        else:
            obj = await writer.add_finalizer(obj, finalizer.name)
        # The reconciler is about to see this version.
        reconcile.news.difference_update(each.change for each in reconcile.journal.landed)
        return obj

    async def _absent(self, ctx: Context, sender: Sender, owner: Owner) -> Result:
        """The cache is not enough here: a clean-up cannot be undone, and another watch may be ahead of ours."""
        controller, placement, (name, namespace) = (
            self._controller,
            self._triggers.placement,
            split_key(ctx.key),
        )
        holder = self._triggers.stored(ctx.key)
        wait = self._finalizer.wait_outside(holder) if holder and self._finalizer else None
        if wait:
            return Requeue(wait)
        live = None if wait is None else await sender.fetch(controller.kind, namespace, name)
        if placement.was_deleted(ctx.key):
            placement.remember_deleted(ctx.key)
        # Where the object decides the partition, another replica may already be at work on one that is new.
        unsure = controller.gone_handler and placement.by_object and not placement.was_deleted(ctx.key)
        watched = self._triggers.primary.watcher_of(namespace)  # a mapper may name a key anywhere
        if (live or (unsure and watched)) and await ctx.live.list(
            controller.kind.named(name, namespace).metadata_only()
        ):
            return None  # its watch is about to say so
        if live and self._finalizer and self._finalizer.wait_outside(live.raw) == 0:
            obj = owner.obj = controller.kind.decode(live.raw)
            if result := await self._clean_up(obj, ctx):
                return result
            owner.obj = None
        return await self.call(controller.gone_handler, ctx.key, ctx) if controller.gone_handler else None

    async def _clean_up(self, obj: AnyObject, ctx: Context) -> Result:
        assert self._controller.finalizer
        finalizer, function = self._controller.finalizer
        if (result := await with_stragglers(partial(self.call, function, obj, ctx), ctx)) is None:
            await ctx.remove_finalizer(obj, finalizer)
        return result

    def _report_kopf(self, obj: AnyObject) -> None:
        """It is not removed unasked: kopf may still be running, with a clean-up that has not been ported."""
        if (name := KOPF_FINALIZER.decode()) in obj.finalizers:
            self._warn_of_kopf = False
            log.warning(
                "objects have kopf's finalizer, and their deletion will wait for kopf",
                controller=self._controller.name,
                example=obj.key,
                cure=f'to take its place, register the clean-up with finalize("{name}")',
            )

    def _report_invalid(self, error: InvalidObject) -> None:
        note = f"Controller {self._controller.name} cannot read it: {error}."
        if self._finalizer and self._finalizer.name in error.about.finalizers:
            note += f" Until that is mended, the finalizer {self._finalizer.name} holds its deletion."
        event = new_event(error.about, "InvalidObject", note, True, "Read", self._controller.name)
        self._env.recorder.record(event, self._author.counter, newsworthy=False)

    @staticmethod
    def _stamping(reconcile: Reconcile, user_agent: Callable[[Reconcile], str]) -> Callable[[], str]:
        def fence() -> str:
            reconcile.fence()
            return user_agent(reconcile)

        return fence

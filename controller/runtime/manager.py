"""Wires controllers and runnables together as one replica.

It starts the probes, the watch of the Leases, runnables, lifespans, and then caches and controllers. On `stop` it
drains, hands its partitions over, and then takes the rest down.
"""

import asyncio
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import anyio
from anyio.abc import TaskGroup

from quiesce.controller.api.client import Client
from quiesce.controller.cache.cache import Cache, sample_informers
from quiesce.controller.cache.remote import Remotes
from quiesce.controller.cache.watcher import WatchSettings
from quiesce.controller.coordination import messages
from quiesce.controller.coordination.keeper import Keeper, Tenure
from quiesce.controller.coordination.records import Contact, Seat, Timing, new_identity, ring_name
from quiesce.controller.errors import sole_cause
from quiesce.controller.kinds.defaults import models_in
from quiesce.controller.logs import default_logging, log
from quiesce.controller.runtime.background import BackgroundLoop
from quiesce.controller.runtime.component import Component
from quiesce.controller.runtime.controller import Controller, check_controllers
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.health import Health, call_on
from quiesce.controller.runtime.lifespan import Lifespan
from quiesce.controller.runtime.options import FlagValues, Options
from quiesce.controller.runtime.pages import Page, serving
from quiesce.controller.runtime.runnable import Host, Runnable
from quiesce.controller.runtime.shared import Shared
from quiesce.controller.runtime.subjects import own_pod
from quiesce.controller.runtime.supervisor import Inbox, Supervisor
from quiesce.controller.runtime.threads import track_default_executor
from quiesce.controller.runtime.turns import Turns
from quiesce.controller.runtime.unawaited import notice_forgotten_awaits
from quiesce.controller.runtime.watchdog import Watchdog
from quiesce.controller.runtime.why.history import History
from quiesce.controller.runtime.why.spans import exporting
from quiesce.controller.runtime.why_page import WhyPages
from quiesce.controller.writes.events import Recorder
from quiesce.metrics import Registry

SWEEP_EVERY = 30.0
SHUTDOWN_HOOKS = 2.0
CLOSE_SHARED = 5.0
"""Seconds that each gets."""


class Manager:
    """Runs components as one replica of a ring, in which each key has one writer.

    Mistakes in the definitions and flags raise `ConfigError` here, before anything starts.
    """

    def __init__(self, components: Iterable[Component], options: Options | None = None) -> None:
        default_logging()
        self.components = list(components)
        self.options = options or Options()
        self.identity = new_identity()
        self.registry = Registry()
        self.flags = FlagValues.read([flag for each in self.components for flag in each.flags], self.options)
        self.addresses: dict[str, str] = {}
        """Where each page is served, by path."""
        self.host: Host | None = None
        """The running parts, once it has connected."""
        self._health = Health()
        self._history = History()
        self._controllers = [each for each in self.components if isinstance(each, Controller)]
        self._lifespans: list[Lifespan] = []
        self._stopping = anyio.Event()
        if "pydantic" in sys.modules:  # else the walk, which refuses its models, would only cost time
            for kind in (kind for each in self.components for kind in each.kinds()):
                models_in(kind.model)
        check_controllers(self._controllers)
        for controller in [
            each for each in self._controllers if self.options.shard_key and not each.shard_key
        ]:
            self._controllers.remove(controller)
            log.info(
                "controller is off: it declares no shard_key, so it runs only under the empty key",
                controller=controller.name,
                shard_key=self.options.shard_key,
            )

    @property
    def idle(self) -> bool:
        """It owns what it should, and has nothing ready, in progress, failing or slowed."""
        if not self.host or self.problems():
            return False
        return self.host.supervisor.settled and all(runner.idle for runner in self.host.supervisor.runners)

    def problems(self) -> list[str]:
        """Why `/readyz` fails, if it does."""
        return self._health.problems()

    def stop(self) -> None:
        """Make `run` drain, hand over and return."""
        self._stopping.set()

    async def run(self) -> None:
        """Run until `stop`. If it is cancelled instead, others wait out its Lease, as after a crash.

        Raises `ConfigError` for what retrying cannot cure. All else is retried, and shown in the probes.
        """
        options, loop, inbox, turns = self.options, asyncio.get_running_loop(), Inbox(), Turns()
        watchdog = Watchdog(self.components, self.registry, turns, options.stuck_after)
        why = WhyPages(self.identity)
        track_default_executor()
        notice_forgotten_awaits()

        def tell(action: messages.Action, tenure: Tenure) -> None:
            loop.call_soon_threadsafe(inbox.put_nowait, (action, tenure))

        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            client = await enter(
                Client.connect(
                    options.kubeconfig, options.context, registry=self.registry, paced=bool(options.selector)
                )
            )
            background = await enter(BackgroundLoop.start("leases"))
            for address, pages in self._pages(watchdog).items():
                self.addresses |= dict.fromkeys(pages, await enter(background.hold(serving(address, pages))))
            if options.why_bind_address != "0":
                self.addresses["/why"] = await enter(background.hold(serving(options.why_bind_address, why)))
            self._history.log_runs()
            await enter(
                exporting(
                    self._history.observers,
                    options.leader_election_id or options.operator_name,
                    self.identity,
                )
            )
            keeper = await enter(background.hold(self._keeper(client, tell)))
            try:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(background.run, keeper.watch)
                    tasks.start_soon(
                        background.run, partial(watchdog.run, lambda s: keeper.post(messages.Stuck(s)))
                    )
                    async with anyio.create_task_group() as resources:
                        env = self._environment(client, keeper, tasks, resources)
                        stack.push_async_callback(env.remotes.close)
                        host = Host(env, Supervisor(env, keeper, inbox, turns), self._health, self.addresses)
                        self._health.checks += host.supervisor.checks, env.shared.checks
                        self.host, why.replica = host, (env, host.supervisor)
                        if await self._prepare(host, tasks, resources, background, keeper):
                            await self._operate(host, background, keeper)
                        env.shared.close()
                        for each in self._lifespans:
                            each.close()
                        resources.cancel_scope.deadline = anyio.current_time() + CLOSE_SHARED
                    tasks.cancel_scope.cancel()
            except ExceptionGroup as errors:
                raise sole_cause(errors) from None
        if failure := next((each.failure for each in self._lifespans if each.failure), None):
            raise failure

    def _pages(self, watchdog: Watchdog) -> dict[str, dict[str, Page]]:
        loop = asyncio.get_running_loop()
        pages: defaultdict[str, dict[str, Page]] = defaultdict(dict)
        pages[self.options.metrics_bind_address]["/metrics"] = lambda: call_on(
            loop, lambda: (200, self.registry.render())
        )
        pages[self.options.health_probe_bind_address] |= self._health.probes(lambda: watchdog.culprit)
        pages.pop("0", None)
        return pages

    @asynccontextmanager
    async def _keeper(
        self, client: Client, tell: Callable[[messages.Action, Tenure], None]
    ) -> AsyncIterator[Keeper]:
        options = self.options
        seat = Seat(
            options.leader_election_namespace or client.namespace,
            ring_name(options.ring, options.shard_key),
            self.identity,
            Timing(options.lease_duration),
            (str(options.selector),) if options.selector else tuple(sorted(options.namespaces)),
            Contact(int(why.rpartition(":")[2]), own_pod()) if (why := self.addresses.get("/why")) else None,
        )
        listeners = {path.strip("/"): address for path, address in self.addresses.items()}
        log.info("starting", identity=self.identity, ring=f"{seat.namespace}/{seat.ring}", **listeners)
        async with Client.connect(client.transport.credentials, registry=self.registry) as own_client:
            yield Keeper(own_client, seat, options.watch_timeout, tell)

    def _environment(
        self, client: Client, keeper: Keeper, tasks: TaskGroup, resources: TaskGroup
    ) -> Environment:
        settings = WatchSettings(self.options.watch_timeout, note_change=self._history.diffs.note)
        cache, remotes = (
            Cache(client, tasks, self.options.selector or self.options.namespaces, settings),
            Remotes(tasks, self.registry, settings),
        )
        self.registry.sample_with(
            lambda: sample_informers(self.registry, keeper.informers + cache.informers, remotes.informers)
        )
        recorder, shared = Recorder(client, self.identity), Shared(resources)
        return Environment(
            self.options,
            self.flags,
            self.identity,
            self.registry,
            client,
            cache,
            remotes,
            shared,
            recorder,
            self._history,
        )

    async def _prepare(
        self, host: Host, tasks: TaskGroup, resources: TaskGroup, background: BackgroundLoop, keeper: Keeper
    ) -> bool:
        """Start what must precede the caches. Returns false if `stop` came first."""

        async def start() -> None:
            by_class: defaultdict[type[Runnable], list[Runnable]] = defaultdict(list)
            for each in self.components:
                if isinstance(each, Runnable):
                    by_class[type(each)].append(each)
            # Lists may depend on a conversion webhook.
            for cls, runnables in by_class.items():
                await tasks.start(cls.serve, runnables, host)
            await background.run(keeper.watching)
            host.caches_may_start.set()
            for controller in self._controllers:
                if controller.lifespan_function:
                    lifespan = Lifespan(controller, controller.lifespan_function, host.env, self.stop)
                    self._lifespans.append(lifespan)
                    self._health.checks.append(lifespan.checks)
                    await resources.start(lifespan.run)
            race.cancel_scope.cancel()

        async with anyio.create_task_group() as race:
            race.start_soon(start)
            await self._stopping.wait()
            race.cancel_scope.cancel()
        return not self._stopping.is_set()

    async def _operate(self, host: Host, background: BackgroundLoop, keeper: Keeper) -> None:
        async with anyio.create_task_group() as work:
            host.supervisor.start(self._controllers, work)
            runners = {each.name: each for each in host.supervisor.runners}
            for each in self._lifespans:
                each.mailbox.connect(runners[each.controller])
            work.start_soon(host.env.recorder.run)
            work.start_soon(_sweep, host.env)
            async with anyio.create_task_group() as membership:
                membership.start_soon(background.run, keeper.run)
                await self._stopping.wait()
                log.info("stopping")
                keeper.post(messages.Leave())
            with anyio.move_on_after(SHUTDOWN_HOOKS):
                async with anyio.create_task_group() as hooks:
                    for hook in (host.env.recorder.flush, *host.shutdown_hooks):
                        hooks.start_soon(hook)
            work.cancel_scope.cancel()


async def _sweep(env: Environment) -> None:
    while True:
        await anyio.sleep(SWEEP_EVERY)
        env.cache.sweep()
        await env.remotes.sweep()

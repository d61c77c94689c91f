"""Runs controllers and services as one replica.

It starts probes, services, the Lease watches, caches and controllers, in that order. On `stop` it drains,
hands its partitions over, and then takes the rest down.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import AsyncExitStack
from typing import Any, TypeVar, cast

import anyio
from anyio.abc import TaskGroup

from quiesce.controller.api.client import Client
from quiesce.controller.api.transport import Transport
from quiesce.controller.cache.cache import Cache, sample_informers
from quiesce.controller.cache.remote import Remotes
from quiesce.controller.coordination.leases import Leases
from quiesce.controller.coordination.records import Timing, new_identity, ring_name
from quiesce.controller.coordination.ring import Ring, Share
from quiesce.controller.errors import ConfigError, NotServed, sole_cause
from quiesce.controller.logs import default_logging, log
from quiesce.controller.runtime.component import Component, Service
from quiesce.controller.runtime.controller import Controller
from quiesce.controller.runtime.health import Check, Page, probe, serving
from quiesce.controller.runtime.options import Flag, Options
from quiesce.controller.runtime.runner import Runner
from quiesce.controller.runtime.shared import Shared
from quiesce.controller.writes.events import Recorder
from quiesce.metrics import Registry

V = TypeVar("V")

SWEEP_EVERY = 30.0
FAREWELL = 2.0
STUCK_AFTER = 30.0
"""A reconcile that runs this long after it was cancelled will not end by itself."""


class Manager:
    client: Client
    cache: Cache
    remotes: Remotes
    ring: Ring
    recorder: Recorder
    shared: Shared

    def __init__(self, components: Iterable[Component], options: Options | None = None) -> None:
        default_logging()
        self.components = list(components)
        self.options = options or Options()
        self.identity = new_identity()
        self.registry = Registry()
        self.flags = _read_flags(self.components, self.options)
        self.runners: list[Runner[Any]] = []
        self.addresses: dict[str, str] = {}
        """Where each page is served, by path."""
        self.farewells: list[Callable[[], Coroutine[Any, Any, None]]] = []
        """They get `FAREWELL` seconds after the hand-over, while the caches still run."""
        self.checks: list[Callable[[], Iterable[Check]]] = [self._own_checks]
        """Services add theirs."""
        self._controllers = [each for each in self.components if isinstance(each, Controller)]
        self._started = False
        self._stopping = anyio.Event()
        for name, count in Counter(each.name for each in self._controllers).items():
            if count > 1:
                raise ConfigError(f"two controllers are called {name}: rename one")
        for controller in self._controllers:
            if not controller.reconciler:
                raise ConfigError(f"controller {controller.name} has no function marked with its .reconcile")

    @property
    def idle(self) -> bool:
        """It owns what it should, and has nothing ready, in progress or failing."""
        return (
            self._started
            and not self.problems()
            and self.ring.settled
            and all(runner.queue.idle for runner in self.runners)
        )

    def problems(self) -> list[str]:
        """Why `/readyz` fails, if it does."""
        return [f"{check.name}: {check.problem}" for check in self._checks() if check.problem]

    def flag(self, flag: Flag[V]) -> V:
        if flag not in self.flags:
            raise ConfigError(f"--{flag.name} is not declared: add it to `flags`")
        return cast(V, self.flags[flag])

    def stop(self) -> None:
        """Make `run` drain, hand over and return."""
        self._stopping.set()

    async def run(self) -> None:
        """Run until `stop`. If it is cancelled instead, others wait out its Lease, as after a crash.

        Raises `ConfigError` for what retrying cannot cure. All else is retried, and shown in the probes.
        """
        options = self.options
        async with AsyncExitStack() as stack:
            connecting = Client.connect(options.kubeconfig, options.context, registry=self.registry)
            self.client = await stack.enter_async_context(connecting)
            await self._listen(stack)
            lease_client = Client(Transport(self.client.transport.credentials, self.registry))
            stack.push_async_callback(lease_client.transport.close)
            try:
                async with anyio.create_task_group() as tasks:
                    self._assemble(tasks, lease_client)
                    stack.push_async_callback(self.remotes.close)
                    if await self._prepare(tasks):
                        await self._operate()
                    tasks.cancel_scope.cancel()
            except ExceptionGroup as errors:
                raise sole_cause(errors) from None

    def _assemble(self, tasks: TaskGroup, lease_client: Client) -> None:
        options = self.options
        self.cache = Cache(self.client, tasks, options.namespaces)
        self.remotes = Remotes(tasks, self.registry)
        self.recorder = Recorder(self.client, self.identity)
        namespace = options.leader_election_namespace or self.client.namespace
        ring = ring_name(options.leader_election_id, options.shard_key)
        leases = Leases(lease_client, namespace, ring, self.identity, Timing(options.lease_duration))
        self.ring = Ring(leases, self.cache, options.namespaces)
        self.registry.sample_with(self._sample)
        listeners = {path.strip("/"): address for path, address in self.addresses.items()}
        log.info("starting", identity=self.identity, ring=f"{namespace}/{ring}", **listeners)

    async def _prepare(self, tasks: TaskGroup) -> bool:
        """Start what must precede the caches. Returns false if `stop` came first."""

        async def start() -> None:
            by_class: defaultdict[type[Service], list[Service]] = defaultdict(list)
            for service in self.components:
                if isinstance(service, Service):
                    by_class[type(service)].append(service)
            # Lists may depend on a conversion webhook.
            for cls, services in by_class.items():
                await tasks.start(cls.serve, services, self)
            # Caches must be newer than the Lease watch, or they could miss a member's parting marks.
            tasks.start_soon(self.ring.watch)
            while not self.ring.membership.informer.readable:
                await self.ring.membership.informer.changed()
            race.cancel_scope.cancel()

        async with anyio.create_task_group() as race:
            race.start_soon(start)
            await self._stopping.wait()
            race.cancel_scope.cancel()
        return not self._stopping.is_set()

    async def _operate(self) -> None:
        async with anyio.create_task_group() as resources, anyio.create_task_group() as work:
            self.shared = Shared(resources)
            for controller in self._controllers:
                if self.options.shard_key and not controller.shard_key:
                    log.info(
                        "controller is off: it declares no shard_key, so it runs only under the empty key",
                        controller=controller.name,
                        shard_key=self.options.shard_key,
                    )
                    continue
                runner = Runner(controller, self)
                self.runners.append(runner)
                share = self.ring.shares.setdefault(
                    controller.group, Share(controller.group, controller.sharded)
                )
                share.participants.append(runner)
                work.start_soon(runner.run)
            work.start_soon(self.recorder.run)
            work.start_soon(self._sweep)
            self._started = True
            async with anyio.create_task_group() as membership:
                membership.start_soon(self.ring.run)
                await self._stopping.wait()
                log.info("stopping")
                self.ring.leave()
                membership.cancel_scope.deadline = anyio.current_time() + self.options.lease_duration
            with anyio.move_on_after(FAREWELL):
                async with anyio.create_task_group() as farewells:
                    for farewell in (self.recorder.flush, *self.farewells):
                        farewells.start_soon(farewell)
            work.cancel_scope.cancel()
            self.shared.close()
            resources.cancel_scope.deadline = anyio.current_time() + 5

    async def _listen(self, stack: AsyncExitStack) -> None:
        pages: defaultdict[str, dict[str, Page]] = defaultdict(dict)
        pages[self.options.metrics_bind_address]["/metrics"] = lambda: (200, self.registry.render())
        pages[self.options.health_probe_bind_address] |= {
            "/healthz": lambda: probe(self._checks(), liveness=True),
            "/readyz": lambda: probe(self._checks(), liveness=False),
        }
        pages.pop("0", None)
        for address, served in pages.items():
            self.addresses |= dict.fromkeys(served, await stack.enter_async_context(serving(address, served)))

    async def _sweep(self) -> None:
        while True:
            await anyio.sleep(SWEEP_EVERY)
            self.cache.sweep()
            await self.remotes.sweep()

    def _checks(self) -> list[Check]:
        return [check for checks in self.checks for check in checks()]

    def _own_checks(self) -> Iterator[Check]:
        if not hasattr(self, "ring"):
            yield Check("manager", "starting")
            return
        membership = self.ring.membership
        watch_error = membership.informer.error or self.ring.election.informer.error
        absent = "" if membership.fresh else self.ring.leases.error or "not a member of the ring now"
        yield Check("lease", str(watch_error or absent))
        for runner in self.runners:
            problems = [
                str(informer.error or f"the cache of {informer.kind!r} is still filling")
                for informer in runner.informers
                if informer.error or not informer.readable
                if not (
                    isinstance(informer.error, NotServed) and informer.kind.gvk in runner.controller.optional
                )
            ]
            yield Check(f"controller {runner.name}", "; ".join(dict.fromkeys(problems)))
            for key, ctx in runner.running.items():
                if ctx._cancelled and time.monotonic() > ctx._cancelled + STUCK_AFTER:
                    yield Check(
                        f"controller {runner.name}", f"the reconcile of {key} ignores cancellation", True
                    )

    def _sample(self) -> None:
        informers = [self.ring.membership.informer, self.ring.election.informer, *self.cache.informers]
        sample_informers(self.registry, informers, self.remotes.informers)


def _read_flags(components: list[Component], options: Options) -> dict[Flag[Any], Any]:
    flags = {flag: flag.value(options) for component in components for flag in component.flags}
    if unknown := options.flags.keys() - {flag.name for flag in flags}:
        known = ", ".join(sorted({f"--{flag.name}" for flag in flags})) or "none"
        raise ConfigError(
            f"unknown flag --{min(unknown)}: see `quiesce run --help`; the controllers add {known}"
        )
    return flags

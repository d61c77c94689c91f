"""The controllers of one replica, started and stopped in each partition as the ring says."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from anyio.abc import TaskGroup

from quiesce.controller.coordination import messages as m
from quiesce.controller.coordination.keeper import Keeper, Tenure
from quiesce.controller.coordination.partitions import PARTITIONS
from quiesce.controller.coordination.records import Offer
from quiesce.controller.errors import NotServed
from quiesce.controller.logs import log
from quiesce.controller.runtime.assembly import Assembly, assemble
from quiesce.controller.runtime.controller import Controller
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.health import Check
from quiesce.controller.runtime.lookout import Lookout
from quiesce.controller.runtime.record import Reconcile
from quiesce.controller.runtime.rivals import Rival
from quiesce.controller.runtime.runner import Runner
from quiesce.controller.runtime.subjects import subject_of
from quiesce.controller.runtime.threads import may_be_in_thread
from quiesce.controller.runtime.turns import Turns
from quiesce.controller.runtime.work import Surroundings
from quiesce.controller.writes.runaway import Chains
from quiesce.metrics import definitions as metrics

STUCK_AFTER = 30.0
"""A reconcile that runs this long after it was cancelled will not end by itself, unless it is in a thread."""

Inbox = asyncio.Queue[tuple[m.Action, Tenure]]


class _Group(msgspec.Struct):
    """A controller and those that run beside it."""

    offer: Offer
    members: list[Assembly] = msgspec.field(default_factory=list)
    active: int = 0
    draining: int = 0
    tenure: Tenure = msgspec.field(default_factory=Tenure)

    @property
    def runners(self) -> list[Runner]:
        return [runner for each in self.members for runner in each.runners]

    @property
    def ready(self) -> bool:
        """A missing CRD, or one namespace that is denied, holds up only the reconciles that need it."""
        return all(informer.settled for each in self.members for informer in each.informers)


class Supervisor:
    """`inbox` brings what the keeper's thread tells it."""

    def __init__(self, env: Environment, keeper: Keeper, inbox: Inbox, turns: Turns) -> None:
        self.user_agent: Callable[[str, str, Reconcile], str] | None = None
        """If set before `start`, it gives each write's, from the names of the controller and of its partitions."""
        self._env = env
        self._keeper = keeper
        self._inbox = inbox
        self._turns = turns
        self._chains = Chains()
        self._groups: dict[str, _Group] = {}
        self._offered: dict[str, Offer] = {}
        self._lookouts: dict[Rival | None, Lookout] = {}
        env.registry.sample_with(self._sample)

    @property
    def runners(self) -> list[Runner]:
        return [runner for group in self._groups.values() for runner in group.runners]

    @property
    def assemblies(self) -> list[Assembly]:
        return [each for group in self._groups.values() for each in group.members]

    @property
    def owned(self) -> dict[str, int]:
        return {name: group.active for name, group in self._groups.items()}

    @property
    def leading(self) -> bool:
        return time.monotonic() < self._keeper.status.leading_until

    @property
    def settled(self) -> bool:
        """Every ready controller has been dealt its partitions, and works on just those."""
        status = self._keeper.status
        return status.settled and status.active == {name: self._groups[name].active for name in self._offered}

    def start(self, controllers: Sequence[Controller[Any]], tasks: TaskGroup) -> None:
        for controller in controllers:
            alone = sum(each.group is controller.group for each in controllers) == 1
            for runner in self._add(controller, alone).runners:
                tasks.start_soon(runner.run)
        for rival in dict.fromkeys(each.rival for each in controllers if each.rival):
            ours = {runner.name for runner in self.runners}
            self._lookouts[rival] = Lookout(rival, self._env, ours, partial(self._heed, rival))
            tasks.start_soon(self._lookouts[rival].run)
        self._offer()
        tasks.start_soon(self._obey, tasks)

    def resync(self) -> None:
        for runner in self.runners:
            runner.resync()

    def checks(self) -> Iterator[Check]:
        status = self._keeper.status
        absent = "" if time.monotonic() < status.valid_until else "not a member of the ring now"
        yield Check("lease", status.problem or absent)
        for lookout in self._lookouts.values():
            yield from lookout.checks()
        for outage in sorted(self._env.remotes.outages()):
            yield Check("another cluster", outage, advisory=True)
        for each in (each for group in self._groups.values() for each in group.members):
            name = f"controller {each.controller.name}"
            problems = [
                str(informer.error or f"the cache of {informer.kind!r} is still filling")
                for informer in each.informers
                if informer.error or not informer.readable
                if not (
                    isinstance(informer.error, NotServed) and informer.kind.gvk in each.controller.optional
                )
            ]
            yield Check(name, "; ".join(dict.fromkeys(problems)))
        for runner in self.runners:
            for reconcile in runner.running:
                if reconcile.cancelled is not None and time.monotonic() > reconcile.cancelled + STUCK_AFTER:
                    waits = may_be_in_thread(reconcile)
                    why = "was cancelled, and waits for a thread" if waits else "ignores cancellation"
                    yield Check(
                        f"controller {runner.name}",
                        f"the reconcile of {reconcile.record.key} {why}",
                        fatal=not waits,
                    )

    def _add(self, controller: Controller[Any], alone: bool) -> Assembly:
        env, name = self._env, controller.group.name
        if name not in self._groups:
            subject = subject_of(controller.group, env.options, alone and controller is controller.group)
            self._groups[name] = _Group(Offer(controller.sharded, subject))
        user_agent = self.user_agent and partial(self.user_agent, controller.name, name)
        around = Surroundings(
            env.registry, self._turns, self._chains, partial(self._report_drained, name), history=env.history
        )
        assembly = assemble(controller, env, around, user_agent)
        for informer in assembly.informers:
            informer.on_state.append(self._offer)
        self._groups[name].members.append(assembly)
        return assembly

    def _offer(self) -> None:
        offers = {name: group.offer for name, group in self._groups.items() if group.ready}
        if offers != self._offered:
            self._offered = offers
            self._keeper.post(m.Offered(offers))

    async def _obey(self, tasks: TaskGroup) -> None:
        while True:
            action, tenure = await self._inbox.get()
            match action:
                case m.CatchUp():
                    tasks.start_soon(self._catch_up, action)
                case m.Gain():
                    self._gain(action, tenure)
                case m.Release():
                    self._release(action)
                case m.Lapse():
                    for reconcile in (each for runner in self.runners for each in runner.running):
                        reconcile.cancel()
                case m.StartOver():
                    self._env.cache.start_over()

    async def _catch_up(self, action: m.CatchUp) -> None:
        await self._env.cache.catch_up(action.versions, action.listed_after)
        if action.share is not None:
            self._keeper.post(m.CaughtUp(action.share))

    def _gain(self, gain: m.Gain, tenure: Tenure) -> None:
        group = self._groups[gain.share]
        group.active |= gain.mask
        group.tenure = tenure
        for each in group.members:
            held = (lookout := self._lookouts.get(each.controller.rival)) and lookout.holding
            for runner in () if held else each.runners:
                runner.gain(gain.mask, tenure)
            self._env.registry.series(metrics.HANDOFF_TIME, each.controller.name).observe(gain.waited)
        self._moved(gain.share, gain.mask, "acquired")

    def _release(self, release: m.Release) -> None:
        group = self._groups[release.share]
        group.active &= ~release.mask
        group.draining |= release.mask
        for runner in group.runners:
            runner.release(release.mask, release.grace)
        self._moved(release.share, release.mask, "released" if release.grace else "lost")
        self._report_drained(release.share)

    def _heed(self, rival: Rival) -> None:
        """A controller that holds back keeps its partitions, and works in none."""
        for group in self._groups.values():
            for runner in (
                r for each in group.members if each.controller.rival is rival for r in each.runners
            ):
                if self._lookouts[rival].holding:
                    runner.release(group.active | group.draining, grace=0)
                else:
                    runner.gain(group.active, group.tenure)

    def _report_drained(self, name: str) -> None:
        group = self._groups[name]
        drained = group.draining
        for runner in group.runners:
            drained &= ~runner.busy()
        if drained:
            group.draining &= ~drained
            self._keeper.post(m.Drained(name, drained, self._env.cache.versions()))

    def _moved(self, name: str, mask: int, direction: str) -> None:
        group = self._groups[name]
        for each in group.members:
            self._env.registry.series(
                metrics.HANDOFFS, each.controller.name, direction
            ).value += mask.bit_count()
        log.info(
            "partitions moved",
            controller=name,
            **{direction: mask.bit_count()},
            owned=group.active.bit_count(),
        )

    def _sample(self) -> None:
        series, status, ring = self._env.registry.series, self._keeper.status, self._keeper.seat.ring
        fresh = time.monotonic() < status.valid_until
        series(metrics.RING, ring).value = 1
        series(metrics.LEADER, ring).value = int(self.leading)
        series(metrics.LEASE_FRESH).value = int(fresh)
        series(metrics.MEMBERS).value = status.members + fresh
        for group in self._groups.values():
            for each in group.members:
                series(metrics.PARTITIONS, each.controller.name).value = PARTITIONS
                owned = each.runners[0].active  # none, while it holds back for a rival
                series(metrics.PARTITIONS_OWNED, each.controller.name).value = owned.bit_count()
                for direction in ("acquired", "released", "lost"):
                    series(metrics.HANDOFFS, each.controller.name, direction)

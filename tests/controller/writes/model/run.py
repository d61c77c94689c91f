"""Seeded sequences of writes, other managers' edits and restarts, judged after each step."""

import random
import traceback
from itertools import count

from quiesce.controller import NotFound, ServiceAccount
from tests.controller.writes.model import writes
from tests.controller.writes.model.builtin import BUILTIN
from tests.controller.writes.model.custom import CRDS, CUSTOM
from tests.controller.writes.model.judge import Fault, carry_out
from tests.controller.writes.model.others import interfere
from tests.controller.writes.model.report import Report
from tests.controller.writes.model.session import Session, stale
from tests.controller.writes.model.subject import Subject

SHAPES = BUILTIN + CUSTOM
KINDS_PER_SESSION = 8
STEPS_PER_SESSION = 200
STEPS_PER_OBJECT = 25
"""On average. Short lives give short reproductions, and many choices of fields."""


class Run:
    """It goes on after a fault, with a new object in place of the one that showed it."""

    def __init__(self, cluster, seed):
        self.report = Report()
        self._cluster = cluster
        self._rng = random.Random(seed)
        self._numbers = count()
        self._subjects = {}
        self._waiting = []

    async def take(self, steps):
        await self._cluster.install(*CRDS)
        try:
            while self.report.steps < steps:
                await self._session(min(steps, self.report.steps + STEPS_PER_SESSION))
        finally:
            for shape in list(self._subjects):
                await self._retire(shape)
        return self.report

    async def _session(self, until):
        shapes = self._next_shapes()
        for shape in [each for each in self._subjects if each not in shapes]:
            await self._retire(shape)
        async with Session.start(self._cluster, shapes, self._rng) as session:
            self.report.count("restart", "", "sent")
            for subject in self._subjects.values():
                subject.read = None
                subject.history.append(f"re{session.describe(subject.shape)}")
            while self.report.steps < until:
                await self._step(session, self._rng.choice(shapes))
            if self._rng.random() < 0.2:
                await self._apply_to_the_deleted_owner(session)

    def _next_shapes(self):
        """A custom kind, two kinds whose objects live through the restart, and the next ones in turn."""
        shapes = {self._rng.choice(CUSTOM): None}
        shapes |= dict.fromkeys(self._rng.sample(list(self._subjects), min(2, len(self._subjects))))
        while len(shapes) < KINDS_PER_SESSION:
            self._waiting = self._waiting or self._rng.sample(SHAPES, len(SHAPES))
            shapes[self._waiting.pop()] = None
        return list(shapes)

    async def _step(self, session, shape):
        if shape not in self._subjects:
            cluster = self._cluster
            name = f"{cluster.namespace}-{next(self._numbers)}"
            self._subjects[shape] = Subject(cluster.client, shape, name, cluster.namespace, self._rng)
            self._subjects[shape].history.append(session.describe(shape))
        subject = self._subjects[shape]
        try:
            name, fault = await self._act(session, subject)
        except Exception as error:  # a long run must not lose what it has found
            name, fault = "step", Fault(f"failed with {type(error).__name__}", detail=traceback.format_exc())
            self.report.count(name, shape.kind.kind, "raised")
        if fault:
            self.report.add(name, fault, shape.kind.kind, subject.history)
        if fault or self._rng.random() < 1 / STEPS_PER_OBJECT:
            await self._retire(shape)

    async def _act(self, session, subject):
        # By now the watch has delivered the last step's events, which must have undone nothing.
        if found := stale(subject, await session.cached(subject)):
            return "later", Fault.at(f"the {found[0]} cache differs from a fresh read", found[1])
        return await (self._interfere if self._rng.random() < 0.2 else self._write)(session, subject)

    async def _interfere(self, session, subject):
        verb, refused = await interfere(session, subject, self._rng)
        self.report.count(f"other's {verb}", subject.shape.kind.kind, "refused" if refused else "sent")
        found = await session.catch_up(subject)
        return "other's write", found and Fault.at(f"the {found[0]} cache does not catch up", found[1])

    async def _write(self, session, subject):
        rng, shape = self._rng, subject.shape
        if subject.stored and (not subject.read or rng.random() < 0.7):
            subject.read = await session.read(subject, rng)
        weights = _weights(subject)
        write = rng.choices(list(weights), list(weights.values()))[0](session, subject, rng)
        outcome, fault = await carry_out(session, subject, write)
        if write.verb == "apply":  # it may have started this informer, which must then be waited for too
            await session.watch(shape, "whole")
        self.report.count(f"{write.verb} ({write.form})", shape.kind.kind, outcome)
        # The form in which the object was read seldom makes for another kind of fault.
        by_form = write.verb in ("apply", "create", "update", "set_status")
        return f"{write.verb} ({write.form})" if by_form else write.verb, fault

    async def _apply_to_the_deleted_owner(self, session):
        client, owner = self._cluster.client, session.owner
        await client.delete(owner)
        labelled = ServiceAccount.new(owner.name, owner.namespace, metadata={"labels": {"a": "b"}})
        try:
            await session.ctx.apply(labelled)
            fault = Fault("did not raise NotFound")
        except NotFound:
            came_back = await client.get(ServiceAccount, owner.name, owner.namespace)
            fault = came_back and Fault("raised, and yet brought it back")
        except Exception as error:
            fault = Fault(f"raised {type(error).__name__}", detail=str(error))
        self.report.count("apply (reconciled)", "", "raised")
        if fault:
            history = ["other: delete the reconciled object", "apply a label to it"]
            self.report.add("apply (reconciled)", fault, "ServiceAccount", history)

    async def _retire(self, shape):
        subject = self._subjects.pop(shape)
        if subject.stored:
            await subject.purge()


def _weights(subject):
    """How likely each write is. Those that need an object are seldom tried on one that is gone."""
    shape = subject.shape
    weights = {writes.apply: 40, writes.create: 0.5 if subject.stored else 12}
    if not subject.read:
        return weights
    on_a_read = {
        writes.update: 10,
        writes.patch: 14,
        writes.patch_status: 4 * bool(shape.status),
        writes.patch_scale: 6 * (shape.scale and "spec" in (subject.stored or shape.base)),
        writes.set_status: 16 * bool(shape.status or shape.conditions),
        writes.add_finalizer: 3,
        writes.remove_finalizer: 25 if subject.stored and subject.stored.deleting else 3,
        writes.delete: 3,
    }
    return weights | {write: weight * (1 if subject.stored else 0.3) for write, weight in on_a_read.items()}

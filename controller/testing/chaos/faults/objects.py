"""Faults of objects, and of the functions that they are given to."""

from contextlib import suppress
from functools import partial
from typing import Any

import anyio

from quiesce.controller import CustomResourceDefinition, NotServed, Object, Resource, kind_of
from quiesce.controller.testing.chaos import canary
from quiesce.controller.testing.chaos.faults.turn import Turn
from quiesce.controller.testing.chaos.waits import persist
from quiesce.controller.testing.chaos.workload import Workload
from quiesce.controller.testing.waiting import eventually


async def recreate(turn: Turn) -> bool:
    """An object of each workload is deleted, and made again under its old name as soon as it has gone."""

    async def one(workload: Workload, number: int) -> None:
        async with turn.chaos.changes.locks[workload][number]:
            workload.removing(number)
            await _remove(turn, workload.subject(number))
            await persist(partial(workload.restore, number))

    async with anyio.create_task_group() as tasks:
        for workload in turn.chaos.workloads:
            tasks.start_soon(one, workload, turn.random.randrange(len(workload.revisions)))
    return True


async def reinstall_crd(turn: Turn) -> bool:
    """A workload's CRD is deleted with all its objects; later both come back."""
    workload = turn.random.choice(turn.chaos.workloads)
    async with turn.holding(turn.chaos.changes.locks[workload]):
        kind = kind_of(workload.subject(0))
        crd = await persist(partial(turn.client.get, CustomResourceDefinition, f"{kind.plural}.{kind.group}"))
        if not crd:
            return False  # a built-in kind
        for number in range(len(workload.revisions)):
            workload.removing(number)
        await _remove(turn, crd)
        await anyio.sleep(turn.lease / 2)
        metadata = {"labels": crd.labels, "annotations": crd.annotations}
        again = CustomResourceDefinition.new(crd.name, metadata=metadata, spec=crd["spec"])
        await persist(partial(turn.client.apply, again))
        await turn.chaos.changes.for_all(workload, workload.restore)
    return True


async def misfit(turn: Turn) -> bool:
    """A canary gets a field of the wrong type."""
    async with turn.canary() as number:
        obj = turn.chaos.canaries.subject(number)
        await persist(partial(turn.client.patch, obj, {"spec": {"revision": {"not": ["a", "number"]}}}))
        await turn.last()
        await persist(partial(turn.client.patch, obj, {"spec": {"revision": obj.spec.revision}}))
    return True


async def spoil_reconciler(turn: Turn, deed: str) -> bool:
    async with turn.canary() as number:
        return await _spoil(turn, turn.chaos.canaries.subject(number), 0, "reconciler", deed)


async def spoil_callback(turn: Turn, place: str, deed: str) -> bool:
    async with turn.victim() as member, turn.canary():  # a restore, which would take the note, waits for that
        pid, labels = member.replica.pid, {canary.LABEL: "note"}
        note = canary.Note.new(f"note-{pid}", turn.chaos.cluster.namespace, metadata={"labels": labels})
        await persist(partial(turn.client.apply, note))
        return await _spoil(turn, note, pid, place, deed)


async def _spoil(turn: Turn, obj: Object | Resource, pid: int, place: str, deed: str) -> bool:
    seconds = {"block": turn.lease * turn.random.uniform(0.5, 1.5), "hang": canary.TIMEOUT}.get(deed, 1)
    async with turn.mischief(obj, pid, place, deed) as begun:
        await anyio.sleep(seconds)
    return begun


async def _remove(turn: Turn, obj: Any) -> None:
    async def read() -> Object | None:
        with suppress(NotServed):
            return await turn.client.get(kind_of(obj).metadata_only(), obj.name, obj.namespace)
        return None

    async def gone() -> bool:
        live = await persist(read)
        assert not live, f"stuck finalizer: {kind_of(obj).kind} {obj.key} has {live.finalizers}"
        return True

    await persist(partial(turn.client.delete, obj))
    await eventually(gone, turn.chaos.plan.patience)

"""A second operator, with its Leases in the same namespace and a controller of the same name."""

from functools import partial

import anyio
import anyio.to_thread

from quiesce.controller import Lease
from quiesce.controller.coordination import records
from quiesce.controller.coordination.partitions import ALL
from quiesce.controller.testing.chaos import second_operator
from quiesce.controller.testing.chaos.faults.turn import Turn
from quiesce.controller.testing.chaos.waits import happens, persist
from quiesce.controller.testing.replica import Replica
from quiesce.controller.testing.waiting import eventually


async def run_second_operator(turn: Turn) -> bool:
    """Each must claim every partition, and reconcile every canary. Then the second stops, or crashes."""
    cluster, patience = turn.chaos.cluster, turn.chaos.plan.patience
    async with turn.chaos.neighbour_lock:
        second = cluster.spawn(
            second_operator.__name__,
            f"--lease-duration={turn.lease}s",
            f"--watch-timeout={turn.chaos.plan.silence}s",
            kubeconfig=cluster.control_plane.kubeconfig_for("other"),
        )
        second.reachable = False
        identity = (await eventually(lambda: second.logs("starting"), patience))[0]["identity"]
        try:
            await eventually(partial(_both_claim_all, turn, identity), patience)
            await eventually(partial(_second_reconciled_all, turn, second), patience)
            await _first_reconciles_all(turn)
        except AssertionError as error:
            turn.violation(f"keys taken: {error}")
        if turn.random.random() < 0.5:
            await anyio.to_thread.run_sync(second.stop)
        second.kill()
    return True


async def _both_claim_all(turn: Turn, identity: str) -> bool:
    claims = {"first": 0, "second": 0}
    for lease in await persist(partial(turn.client.list, Lease, turn.chaos.cluster.namespace)):
        if records.MEMBER_ANNOTATION in lease.annotations:
            record = records.read_member(lease)
            if records.holder_of(lease) == identity:
                claims["second"] |= record.claimed(second_operator.namesake.name)
            elif len(record.runs) > 1:  # not an earlier second operator, which crashed
                claims["first"] |= record.claimed(second_operator.namesake.name)
    for operator, mask in claims.items():
        assert mask == ALL, f"the {operator} operator claims only {mask.bit_count()} partitions"
    return True


async def _second_reconciled_all(turn: Turn, second: Replica) -> bool:
    receipts = await persist(partial(turn.client.list, second_operator.Receipt, turn.chaos.cluster.namespace))
    count = sum(each["data"]["pid"] == str(second.pid) for each in receipts)
    assert count == len(turn.chaos.canaries.revisions), f"the second operator reconciled only {count} keys"
    return True


async def _first_reconciles_all(turn: Turn) -> None:
    """Change each canary that no other fault is at work on."""
    canaries, changes = turn.chaos.canaries, turn.chaos.changes
    missed = []

    async def one(number: int) -> None:
        async with changes.locks[canaries][number]:
            await changes.advance(canaries, number)
            if not await happens(partial(canaries.is_done, number), turn.chaos.plan.patience):
                missed.append(canaries.subject(number).key)

    async with anyio.create_task_group() as tasks:
        for number, lock in enumerate(changes.locks[canaries]):
            if not lock.locked():
                tasks.start_soon(one, number)
    assert not missed, f"the first operator no longer reconciles {missed}"

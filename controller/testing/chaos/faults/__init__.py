"""Every fault, by name. Each mends what it broke before it returns, and returns whether it took effect."""

from collections.abc import Awaitable, Callable
from functools import partial

from quiesce.controller.testing.chaos.faults import (
    blocking,
    neighbour,
    network,
    objects,
    processes,
    server,
    write_loops,
)
from quiesce.controller.testing.chaos.faults.turn import Turn

FAULTS: dict[str, Callable[[Turn], Awaitable[bool]]] = {
    **{
        f"{name}-{role}": partial(fault, leader=role == "leader")
        for name, fault in (("kill", processes.kill), ("term", processes.term), ("freeze", processes.freeze))
        for role in ("leader", "member")
    },
    "crash-between-writes": processes.crash_between_writes,
    "rolling-restart": processes.rolling_restart,
    "clock-jump": processes.clock_jump,
    "leases-deleted": server.delete_leases,
    "apiserver-restart": partial(server.restart, program="kube-apiserver"),
    "etcd-restart": partial(server.restart, program="etcd"),
    "etcd-restore": server.restore,
    "compaction": server.compact,
    "token-expired": server.expire_token,
    "permission-removed": server.remove_permission,
    "storm-429": partial(network.storm, code=429),
    "storm-500": partial(network.storm, code=500),
    "lost-reply": network.lose_replies,
    "late-write": network.delay_write,
    "watch-lag": network.lag_watches,
    "watch-cut": network.cut_watches,
    "watch-silent": network.silence_watches,
    "cut-off": network.cut_off,
    "second-operator": neighbour.run_second_operator,
    "loop-blocked": blocking.block_loop,
    "loop-stuck": blocking.stick_loop,
    "long-anyio-thread": partial(blocking.outlast_hand_off, place="reconciler", deed="anyio"),
    "long-asyncio-thread": partial(blocking.outlast_hand_off, place="reconciler", deed="asyncio"),
    "long-plain-def": partial(blocking.outlast_hand_off, place="plain", deed="occupy"),
    "write-loop": write_loops.random_child,
    "write-fight": write_loops.fight,
    "crd-reinstalled": objects.reinstall_crd,
    "object-recreated": objects.recreate,
    "object-misfit": objects.misfit,
    **{
        f"reconciler-{deed}s": partial(objects.spoil_reconciler, deed=deed)
        for deed in ("raise", "hang", "block")
    },
    **{
        f"{place}-{deed}s": partial(objects.spoil_callback, place=place, deed=deed)
        for place in ("mapper", "index")
        for deed in ("raise", "block")
    },
}
